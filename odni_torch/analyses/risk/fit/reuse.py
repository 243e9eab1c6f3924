"""Checking that new returns fit a saved model."""

from pathlib import Path

import numpy as np

from odni_torch.analyses.risk.fit.result import RiskModel
from odni_torch.analyses.risk.model.scale import WARM_UP
from odni_torch.data import Dataset
from odni_torch.data.notes import count, label, listing
from odni_torch.errors import InputError, require
from odni_torch.market import Meaning, Step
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
    """Refuse an option of the fit that differs from the model's, since it would be ignored."""
    for name, fitted in model.options.keywords().items():
        require(
            getattr(options, name) in (fitted, getattr(RiskOptions, name)),
            f"{name} has no effect on a fitted model, whose {name} is {fitted}. Leave it out, or fit again.",
        )


def meaning_for(model: RiskModel, meaning: Meaning) -> Meaning:
    """How numbers of this `meaning` enter the model. Those of which nothing was said are taken as its own were."""
    if model.meaning is None:
        # Such a model is one of the numbers themselves, so simple returns stay as they are.
        return Meaning("levels") if meaning.kind == "returns" else meaning
    return model.meaning if meaning.assumed else meaning


def check_fit(dataset: Dataset, model: RiskModel) -> list[str]:
    """Refuse returns that the model cannot forecast. Gives sentences on lesser problems."""
    returns = dataset.returns
    _require_same_series(dataset, model)
    require(
        len(returns) >= _FEWEST_ROWS,
        f"{len(returns)} rows are too few to tell today's volatility. Give {WARM_UP}.",
    )
    step, fitted_step = Step.of(returns.index), Step.of(model.dates)
    are_dated = "row" not in (step.unit, fitted_step.unit)
    require(
        step == fitted_step or not are_dated,
        f"the model has a row per {fitted_step.name}, and the returns a row per {step.name}. "
        "Fit a model on these returns.",
    )
    _require_same_numbers(dataset, model)

    problems = []
    if len(further := returns.columns.difference(model.assets, sort=False)):
        problems.append(f"The model does not know {listing(further)}, so there is no forecast for them.")
    if len(returns) < _ENOUGH_ROWS:
        problems.append(
            f"With only {count(len(returns), step.name)}, today's volatility is known poorly. Give {WARM_UP}."
        )
    if are_dated:
        dates, end = returns.index.tz_localize(None), model.dates.tz_localize(None)[-1]
        if dates[-1] < end:
            problems.append(
                f"The model was fitted up to {label(end)}, after these returns end, so it has seen what came next."
            )
        elif (age := int((dates > end).sum())) > _OLD_ROWS:
            problems.append(
                f"The model was fitted up to {label(end)}, {count(age, step.name)} ago. Fit it again."
            )
    return problems


def _require_same_series(dataset: Dataset, model: RiskModel) -> None:
    absent = model.fitted.difference(dataset.returns.columns, sort=False)
    require(
        absent.empty,
        f"the assets do not match the model's: the data lack {listing(absent)}. Add them, or fit a new model.",
    )
    fitted, given = model.provenance.controls, () if dataset.controls is None else dataset.controls.columns
    absent, further = (
        [name for name in one if name not in other] for one, other in ((fitted, given), (given, fitted))
    )
    fault = f"the data lack {listing(absent)}" if absent else f"the model does not know {listing(further)}"
    require(
        not (absent or further),
        f"the controls do not match the model's: {fault}. Give the same controls, or fit a new model.",
    )


def _require_same_numbers(dataset: Dataset, model: RiskModel) -> None:
    """Refuse numbers of another kind, another way up, or in other units."""
    meaning = Meaning.of(dataset)
    if model.meaning is not None and not (meaning.assumed or model.meaning.assumed):
        require(
            meaning.kind == model.meaning.kind,
            f"the model was fitted on {model.meaning.name}, and these are {meaning.name}. "
            "Read them with the same --kind, or fit again.",
        )
    if dataset.inverted is not None and model.inverted is not None:
        upside_down = [
            name for name in model.fitted if (name in dataset.inverted) != (name in model.inverted)
        ]
        then = f"--invert {listing(model.inverted)}" if model.inverted else "no --invert"
        require(
            not upside_down,
            f"{listing(upside_down)} would be upside down: the model was fitted with {then}. Read the file the same "
            "way, or fit again.",
        )
    size = dataset.returns.iloc[-_ENOUGH_ROWS:][model.fitted].abs().mean()
    ratio = (size / model._model.volatility.unit[:, 0].numpy()).replace(0, np.nan).median()
    require(
        not (ratio > _OTHER_UNITS or ratio < 1 / _OTHER_UNITS),
        f"the latest returns are {ratio:.3g} times as large as those that the model was fitted on. "
        "Give returns in the same units, not prices or percentages, or fit again.",
    )
