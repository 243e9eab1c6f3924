"""`predict`: what may be lost next, and what a shock today would do to that."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.analyses.risk.fit.analysis import fit_market
from odni_torch.analyses.risk.fit.result import RiskModel
from odni_torch.analyses.risk.fit.reuse import as_model, check_fit, meaning_for, require_same_options
from odni_torch.analyses.risk.fit.training import needs_of
from odni_torch.analyses.risk.forecast.result import Prediction
from odni_torch.analyses.risk.forecast.shocks import Names, Shocks, in_fractions, named_shocks
from odni_torch.analyses.risk.forecast.tables import Predictor
from odni_torch.analyses.risk.forecast.what_if import what_if
from odni_torch.analyses.risk.latest import Latest, split_last_row
from odni_torch.analyses.risk.model.scale import WARM_UP
from odni_torch.analyses.risk.slots import leaves_out_nights
from odni_torch.data import as_dataset
from odni_torch.data.dataset import Closes
from odni_torch.data.notes import label, listing
from odni_torch.errors import require
from odni_torch.execution.verbs import verb
from odni_torch.market import Needs, Reason, Step, describe, prepare
from odni_torch.market.book import Portfolio, read_book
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
    portfolio: Portfolio | None = None,
    horizon: int = PredictOptions.horizon,
    levels: float | Sequence[float] = PredictOptions.levels,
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
    shocks = named_shocks(shock, crash, surge, dataset)
    book = None if portfolio is None else read_book(portfolio, dataset)
    latest = split_last_row(dataset)
    if model is None:
        fitting = RiskOptions.among(options.keywords())
        market = prepare(latest.dataset, needs_of(fitting), device, memory)
        model, problems = fit_market(market, fitting), []
    else:
        model = as_model(model)
        require_same_options(options, model)
        options, problems = replace(options, **model.options.keywords()), check_fit(latest.dataset, model)
        market = prepare(
            latest.dataset, Needs(analysis="a forecast", assets=1, controls=True), device, memory
        )

    table, stopped = latest.dataset.returns, market.set_aside | market.stopped
    stopped = {name: reason for name, reason in stopped.items() if name in model.fitted}
    if stopped:
        problems.append(f"No forecast: {describe(stopped)}.")
    without = stopped | {name: Reason(why) for name, why in model.set_aside.items()}
    without |= dict.fromkeys(table.columns.difference(model.assets), Reason("not in the model"))
    _require_forecasts(shocks.index, without, "the what-if")
    amounts = None if book is None else book.amounts
    if amounts is not None:
        _require_forecasts(amounts.index, without, "the portfolio")
    market.require_sound_losses(() if amounts is None else amounts.index)

    meaning = meaning_for(model, market.meaning)
    unforecast = model.fitted[model.fitted.isin(stopped)]
    predictor = Predictor(model, meaning, unforecast, amounts, options, market.device, market.memory_bytes)
    if len(shocks):
        tables, supposed = what_if(predictor, latest, shocks)
    else:
        tables, supposed = (
            predictor.after(latest),
            {"waiting": tuple(model.fitted[model.fitted.isin(latest.waiting)])},
        )
    dates = table.index if latest.morning is None else table.index.insert(len(table), latest.morning.name)
    stale, remarks = map(list, market.freshness())
    remarks += [*meaning.remarks, *_remarks(latest, tables.scenarios.assets)]
    if book is not None:
        problems += book.problems()
        remarks += book.notes()
    slots, ahead = predictor.slots(latest)
    if leaves_out_nights(market.clock, table) and (np.diff(ahead, prepend=slots[-1]) <= 0).any():
        remarks.append(
            "The horizon runs into the next session, and leaves out the move over the night. To count that move, "
            "read the prices with --cross-sessions."
        )
    if dataset.kind == "levels":
        remarks.append(
            "A loss or a crash is a fall in the level. A bond loses when its yield rises: read the surges, and "
            "weight it by its change in value when the yield rises by 1, which is negative."
        )
    if options.horizon > _LONG_HORIZON:
        remarks.append(
            "Over so long a horizon, simulated turmoil feeds on itself, and the losses are on the high side."
        )
    return Prediction(
        options=options,
        provenance=Provenance.of(dataset, device=market.device),
        problems=(*latest.problems, *model.problems, *problems, *stale),
        remarks=tuple(remarks),
        date=dates[-1],
        unit=Step.of(dates).name,
        log_returns=meaning.kind == "log_returns",
        fractions=in_fractions(table.iloc[-WARM_UP:].abs().mean().median(), dataset.kind),
        probabilities=tables.probabilities,
        sources=tables.sources,
        risk=tables.risk,
        contributions=tables.contributions,
        best_trades=tables.best_trades,
        _scenarios=tables.scenarios,
        **supposed,
    )


def _require_forecasts(assets: pd.Index, without: Mapping[Hashable, Reason], what: str) -> None:
    """Refuse to hold or to shock any of the assets `without` a forecast."""
    absent = {name: without[name] for name in assets if name in without}
    require(not absent, f"{what} names assets that cannot be forecast: {describe(absent)}.")


def _remarks(latest: Latest, trading: pd.Index) -> list[str]:
    last = latest.dataset.returns.iloc[-1]
    absent = trading[last[trading].isna()]
    if latest.morning is not None or absent.empty:
        return []
    return [
        f"No return on {label(last.name)}, which is taken as a holiday: {listing(absent)}. If those markets have yet "
        "to close, give closing times (--closes)."
    ]
