"""`predict`: what may be lost next, and what a shock today would do to that."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from odni_torch.analyses.risk.desk import Desk
from odni_torch.analyses.risk.dynamics import WARM_UP
from odni_torch.analyses.risk.latest import Latest, split_last_row, staleness, stopped_assets
from odni_torch.analyses.risk.portfolios import portfolio_weights, require_forecasts
from odni_torch.analyses.risk.prediction import Prediction
from odni_torch.analyses.risk.reuse import as_model, check_fit, require_same_options
from odni_torch.analyses.risk.risk_model import RiskModel, fit_dataset
from odni_torch.analyses.risk.shocks import Names, Shocks, in_fractions, named_shocks
from odni_torch.data import as_dataset, row_unit
from odni_torch.data.dataset import Closes
from odni_torch.data.names import Weights
from odni_torch.data.notes import label, listing
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.execution.verbs import verb
from odni_torch.options.risk import PredictOptions, RiskOptions
from odni_torch.results import Provenance

_LONG_HORIZON = 20


@verb(PredictOptions)
def predict(
    returns: Any,
    *,
    model: RiskModel | str | Path | None = None,
    shock: Shocks | None = None,
    crash: Names = (),
    surge: Names = (),
    portfolio: Weights | None = None,
    horizon: int = PredictOptions.horizon,
    paths: int = PredictOptions.paths,
    seed: int = PredictOptions.seed,
    tail: float | str | Sequence[float] = PredictOptions.tail,
    upper: float | None = None,
    lower: float | None = None,
    adaptive: bool = False,
    lag: int | str | Sequence[int] = PredictOptions.lag,
    fdr: float = PredictOptions.fdr,
    min_events: int = PredictOptions.min_events,
    window: int = PredictOptions.window,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Prediction:
    """Forecast each asset's probability of a crash and of a surge, and what it or a portfolio may lose.

    Parameters
    ----------
    model
        What `fit_risk` returned, or its folder. Without it, a model is fitted on `returns`.
    shock
        What if these assets had moved so on the last row: ``{"SPX": -0.07}`` in the units of the returns, or
        ``{"SPX": "-7%"}`` as a change in price. The other assets move with them, by their same-day dependence.
    crash
        Assets to shock by their mean crash, or by their real move if that was worse.
    surge
        Assets to shock by their mean surge, or by their real move if that was greater.
    portfolio
        Weights by asset, as a mapping or a file: shares or amounts of money, and negative for a short position.
    controls
        Series that help to forecast, such as the VIX: a table of returns or levels, or names of columns of
        `returns`, which then get no forecast.
    closes
        Trading hours, as in `infer`. With them, a last row that holds only the markets that have closed is used.

    Returns
    -------
    Prediction
        Printing it gives the finding; `probabilities` and `risk` hold the figures.

    Examples
    --------
    >>> returns = odni.load_indices()
    >>> what_if = odni.predict(returns, crash="New York", portfolio={"London": 0.6, "Tokyo": 0.4}, horizon=5)
    >>> losses = what_if.risk
    """
    options = PredictOptions.among(locals())
    dataset = as_dataset(returns, controls=controls, closes=closes, cross_sessions=cross_sessions)
    device = resolve_device(device)
    shocks = named_shocks(shock, crash, surge, dataset)
    weights = portfolio_weights(portfolio, dataset.returns.columns)
    latest = split_last_row(dataset)
    if model is None:
        model = fit_dataset(latest.dataset, RiskOptions.among(options.keywords()), device, memory)
        problems = []
    else:
        model = as_model(model)
        require_same_options(options, model)
        options, problems = replace(options, **model.options.keywords()), check_fit(latest.dataset, model)

    table = latest.dataset.returns
    without = dict(model.set_aside)
    for reason, names in stopped_assets(table.iloc[-WARM_UP:][model.fitted]).items():
        without |= dict.fromkeys(names, reason)
        problems.append(f"{reason.capitalize()}, and so no forecast: {listing(names)}.")
    stopped = model.fitted[model.fitted.isin(without)]
    require_forecasts(shocks.index, without, "the what-if")
    if weights is not None:
        require_forecasts(weights.index, without, "the portfolio")

    desk = Desk(model, latest, stopped, weights, options, device, memory_budget(device, memory))
    tables = desk.what_if(shocks) if len(shocks) else desk.forecast()
    dates = table.index if latest.morning is None else table.index.insert(len(table), latest.morning.name)
    remarks = _remarks(latest, model.fitted.difference(stopped, sort=False))
    if dataset.kind == "levels":
        remarks.append(
            "A loss or a crash is a fall in the level. A bond loses when its yield rises: read the surges, and "
            "weight it by its change in value when the yield rises by 1, which is negative."
        )
    if options.horizon > _LONG_HORIZON:
        remarks.append(
            "Over so long a horizon, simulated turmoil feeds on itself, and the losses are on the high side."
        )
    if stale := staleness(dates):
        # A table in memory is often cut short on purpose, to look at a past day.
        (problems if dataset.inputs else remarks).append(stale)
    return Prediction(
        options=options,
        provenance=Provenance.of(dataset, device=device),
        problems=(*latest.problems, *model.problems, *problems),
        remarks=tuple(remarks),
        date=dates[-1],
        unit=row_unit(dates),
        log_returns=dataset.kind == "prices",
        fractions=in_fractions(table.iloc[-WARM_UP:].abs().mean().median(), dataset.kind),
        **tables,
    )


def _remarks(latest: Latest, trading: pd.Index) -> list[str]:
    last = latest.dataset.returns.iloc[-1]
    absent = trading[last[trading].isna()]
    if latest.morning is not None or absent.empty:
        return []
    return [
        f"No return on {label(last.name)}, which is taken as a holiday: {listing(absent)}. If those markets have yet "
        "to close, give closing times (--closes)."
    ]
