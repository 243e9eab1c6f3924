"""From a dataset, a book and perhaps a saved model to a `Predictor`. `predict` and `stress` both start here."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.risk.fit.analysis import fit_market
from odni_torch.analyses.risk.fit.result import RiskModel
from odni_torch.analyses.risk.fit.reuse import as_model, check_fit, meaning_for, require_same_options
from odni_torch.analyses.risk.fit.training import describe_absent, in_doubt, needs_of
from odni_torch.analyses.risk.forecast.tables import Predictor
from odni_torch.analyses.risk.history.peers import estimated
from odni_torch.analyses.risk.latest import Latest, split_last_row
from odni_torch.analyses.risk.slots import leaves_out_nights
from odni_torch.core.covariates import LARGEST
from odni_torch.data import Dataset
from odni_torch.data.notes import count, label, listing
from odni_torch.market import Market, Meaning, Needs, Reason, prepare
from odni_torch.market.book import Book
from odni_torch.market.usable import FEW_EVENTS
from odni_torch.options.risk import PredictOptions, RiskOptions

_LONG_HORIZON = 20
_NOT_IN_MODEL = Reason("not in the saved model", "without one it is fitted")


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that a forecast needs.

    Attributes
    ----------
    market
        The whole rows, with an estimated past for the holdings in `estimated`.
    meaning
        What the data's numbers are.
    without
        Why each asset that gets no forecast gets none.
    """

    predictor: Predictor
    latest: Latest
    market: Market
    meaning: Meaning
    without: Mapping[Hashable, Reason]
    estimated: tuple[Hashable, ...]
    problems: tuple[str, ...]
    remarks: tuple[str, ...]


def prepare_forecast(
    dataset: Dataset,
    book: Book | None,
    model: RiskModel | str | Path | None,
    options: PredictOptions,
    device: Any,
    memory: str | int | None,
) -> Prepared:
    """Fit a model or check the given one, and refuse a book that it cannot forecast."""
    latest, young, problems = split_last_row(dataset), pd.Index([]), []
    if model is None:
        fitting = RiskOptions.among(options.keywords())
        market = prepare(latest.dataset, needs_of(fitting), device, memory)
        if book is not None and len(young := _too_young(market, book)):
            problems.append(_estimate_sentence(market, book, young))
            latest = replace(latest, dataset=_with_estimated_past(market, young, options.seed))
            market = prepare(latest.dataset, market.needs, device, memory)
        model = fit_market(market, fitting)
        without = {name: Reason(why) for name, why in model.set_aside.items()}
    else:
        model = as_model(model)
        require_same_options(options, model)
        options, problems = replace(options, **model.options.keywords()), check_fit(latest.dataset, model)
        market = prepare(
            latest.dataset, Needs(analysis="a forecast", assets=1, controls=True), device, memory
        )
        without = dict.fromkeys(dataset.returns.columns.difference(model.fitted, sort=False), _NOT_IN_MODEL)
        if market.loss_doubts:
            latest = replace(latest, dataset=_without_doubted_jumps(market))

    fitted = model.fitted
    unusable = market.set_aside | market.stopped | in_doubt(market)
    stopped = {name: why for name, why in unusable.items() if name in fitted}
    absent = (*model.problems, *([f"No forecast: {describe_absent(stopped, market)}"] if stopped else []))
    without |= stopped
    amounts = None if book is None else book.amounts
    market.require_sound_losses(() if amounts is None else amounts.index)
    if book is not None:
        book.require_usable(without, "cannot be forecast")

    meaning = meaning_for(model, market.meaning)
    unforecast = fitted[fitted.isin(stopped)]
    predictor = Predictor(model, meaning, unforecast, amounts, options, market.device, market.memory_bytes)
    stale, old = market.freshness()
    if book is not None and (doubt := dataset.unit_doubt):
        problems.append(doubt)
    # A book holds none of the assets that get no forecast, so they come last and are no warning.
    warned, remarked = (absent, ()) if book is None else ((), absent)
    return Prepared(
        predictor,
        latest,
        market,
        market.meaning if model.meaning is None else meaning,
        without,
        tuple(young),
        problems=(*latest.problems, *warned, *problems, *stale),
        remarks=(*old, *meaning.remarks, *_remarks(predictor, latest, market), *remarked),
    )


def _without_doubted_jumps(market: Market) -> Dataset:
    """The dataset with the jumps of the series in doubt missing. A saved model would pass them on to the others."""
    returns, doubted = market.dataset.returns.copy(), list(market.loss_doubts)
    sizes = returns[doubted].abs()
    returns[doubted] = returns[doubted].mask(sizes > LARGEST * sizes.mean())
    return replace(market.dataset, returns=returns)


def _too_young(market: Market, book: Book) -> pd.Index:
    """The held assets that the model sets aside for want of rows, and whose returns start late."""
    first_row = market.dataset.returns.iloc[0]
    held, reasons = book.amounts.index, market.set_aside
    return held[
        [name in reasons and reasons[name].cause == FEW_EVENTS and np.isnan(first_row[name]) for name in held]
    ]


def _with_estimated_past(market: Market, young: pd.Index, seed: int) -> Dataset:
    """The dataset with a past for the `young` assets, from their peers and with noise of their own size.

    Their own returns stay, so today's volatility is their own.
    """
    returns = market.dataset.returns.copy()
    columns = [*young, *market.returns.columns]
    moves = market.meaning.to_log(returns[columns].to_numpy())
    before_first = ~np.logical_or.accumulate(~np.isnan(moves))
    filled = estimated(moves, before_first, range(len(young)), np.random.default_rng(seed))
    returns[young] = market.meaning.from_log(filled[:, : len(young)])
    return replace(market.dataset, returns=returns)


def _estimate_sentence(market: Market, book: Book, young: pd.Index) -> str:
    counts = market.dataset.returns[young].count()
    names = [f"{label(name)} ({count(number, 'return')})" for name, number in counts.items()]
    return (
        f"Estimated from a short history and from the series that move most alike: {listing(names)}, "
        f"{book.share(book.amounts[young])}. Those figures are rough."
    )


def _remarks(predictor: Predictor, latest: Latest, market: Market) -> list[str]:
    remarks, table = [], latest.dataset.returns
    last, trading = table.iloc[-1], predictor.fitted.difference(predictor.stopped, sort=False)
    if latest.morning is None and len(absent := trading[last[trading].isna()]):
        remarks.append(
            f"No return on {label(last.name)}, which is taken as a holiday: {listing(absent)}. If those markets have "
            "yet to close, give closing times (--closes)."
        )
    slots, ahead = predictor.slots(latest)
    if market.clock.is_intraday and len(trading):
        remarks.append(_time_of_day(table[trading], slots, ahead[0]))
    if leaves_out_nights(market.clock, table) and (np.diff(ahead, prepend=slots[-1]) <= 0).any():
        remarks.append(
            "The horizon runs into the next session, and leaves out the move over the night. To count that move, "
            "read the prices with --cross-sessions."
        )
    if market.dataset.kind == "levels":
        remarks.append(
            "A loss or a crash is a fall in the level. A bond loses when its yield rises: read the surges, and "
            "weight it by its change in value when the yield rises by 1, which is negative."
        )
    if predictor.options.horizon > _LONG_HORIZON:
        remarks.append(
            "Over so long a horizon, simulated turmoil feeds on itself, and the losses are on the high side."
        )
    return remarks


def _time_of_day(returns: pd.DataFrame, slots: np.ndarray, slot: int) -> str:
    """Which bar comes next, and how the typical asset's mean move in it compares with its mean move in any bar."""
    sizes = returns.abs()
    ratio = (sizes[slots == slot].mean() / sizes.mean()).median()
    return (
        f"The forecast starts with the bar of {slot // 60:02}:{slot % 60:02}, whose moves are usually {ratio:.1f} "
        "times the size of the average bar's."
    )
