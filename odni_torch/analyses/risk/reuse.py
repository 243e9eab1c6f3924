"""Checking that new returns fit a saved model."""

from pathlib import Path

import numpy as np
import pandas as pd

from odni_torch.analyses.risk.dynamics import WARM_UP
from odni_torch.analyses.risk.risk_model import RiskModel
from odni_torch.data import Dataset, row_unit
from odni_torch.data.notes import count, label, listing
from odni_torch.errors import InputError, require
from odni_torch.options.risk import RiskOptions
from odni_torch.results import load

_FEWEST_ROWS, _ENOUGH_ROWS, _OLD_ROWS = 20, 100, 500
# No market's typical asset is this many times calmer or wilder for months. Percent against fractions is 100.
_OTHER_UNITS = 15


def as_model(model: RiskModel | str | Path) -> RiskModel:
    """`model`, or the one saved in that folder."""
    found = load(model) if isinstance(model, str | Path) else model
    if not isinstance(found, RiskModel):
        raise InputError(
            f"model is a {getattr(found, 'kind', type(found).__name__)}, not a risk model. "
            "Give what fit_risk returned, or a folder that its save or --save-model wrote."
        )
    return found


def require_same_options(options: RiskOptions, model: RiskModel) -> None:
    for name, fitted in model.options.keywords().items():
        require(
            getattr(options, name) in (fitted, getattr(RiskOptions, name)),
            f"{name} has no effect on a fitted model, whose {name} is {fitted}. Leave it out, or fit again.",
        )


def check_fit(dataset: Dataset, model: RiskModel) -> list[str]:
    """Refuse returns that the model cannot forecast. Gives sentences on lesser problems."""
    returns, fitted = dataset.returns, model.fitted
    _require_same_names(returns.columns, fitted, model.assets, "assets")
    controls = pd.Index(model.provenance.controls)
    _require_same_names(
        controls[:0] if dataset.controls is None else dataset.controls.columns, controls, controls, "controls"
    )
    require(
        len(returns) >= _FEWEST_ROWS,
        f"{len(returns)} rows are too few to tell today's volatility. Give {WARM_UP}.",
    )
    unit, fitted_unit = row_unit(returns.index), row_unit(model.dates)
    require(
        unit == fitted_unit or "row" in (unit, fitted_unit),
        f"the model has a row per {fitted_unit}, and the returns a row per {unit}. Fit a model on these returns.",
    )
    size = returns.iloc[-_ENOUGH_ROWS:][fitted].abs().mean()
    ratio = (size / model.summary().set_index("asset")["usual_move"]).replace(0, np.nan).median()
    require(
        not (ratio > _OTHER_UNITS or ratio < 1 / _OTHER_UNITS),
        f"the latest returns are {ratio:.3g} times as large as those that the model was fitted on. "
        "Give returns in the same units, not prices or percentages, or fit again.",
    )

    problems = []
    if len(returns) < _ENOUGH_ROWS:
        problems.append(
            f"With only {count(len(returns), unit)}, today's volatility is known poorly. Give {WARM_UP}."
        )
    if unit != "row" and fitted_unit != "row":
        dates, end = returns.index.tz_localize(None), model.dates.tz_localize(None)[-1]
        if dates[-1] < end:
            problems.append(
                f"The model was fitted up to {label(end)}, after these returns end, so it has seen what came next."
            )
        elif (age := int((dates > end).sum())) > _OLD_ROWS:
            problems.append(f"The model was fitted up to {label(end)}, {count(age, unit)} ago. Fit it again.")
    return problems


def _require_same_names(given: pd.Index, needed: pd.Index, known: pd.Index, what: str) -> None:
    absent, extra = needed.difference(given, sort=False), given.difference(known, sort=False)
    faults = [f"the data lack {listing(absent)}"] if len(absent) else []
    faults += [f"the model does not know {listing(extra)}"] if len(extra) else []
    require(
        not faults,
        f"the {what} do not match the model's: {', and '.join(faults)}. Give the same {what}, or fit a new model.",
    )
