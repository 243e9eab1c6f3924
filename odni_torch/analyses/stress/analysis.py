"""`stress`: what a book would lose in given scenarios, holding by holding."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from odni_torch.analyses.risk import RiskModel
from odni_torch.analyses.risk.history.shocks import Shocks, read_shocks
from odni_torch.analyses.stress.next_day import NextDay
from odni_torch.analyses.stress.outcomes import Outcome, Outcomes
from odni_torch.analyses.stress.replay import span_of, worst_spans
from odni_torch.analyses.stress.result import COLUMNS, Stress
from odni_torch.analyses.stress.reverse import likeliest_moves, require_reachable
from odni_torch.analyses.stress.scenarios import Request, Scenarios, loss_amount, requests
from odni_torch.data import as_dataset
from odni_torch.data.dataset import Closes
from odni_torch.data.notes import label, listing
from odni_torch.errors import InputError, require
from odni_torch.execution.verbs import verb
from odni_torch.market import Market, Needs, describe, prepare
from odni_torch.market.book import Portfolio, read_book
from odni_torch.options.book import Pairs, PositionKind
from odni_torch.options.risk import RiskOptions
from odni_torch.options.stress import StressOptions


@verb(StressOptions)
def stress(
    returns: Any,
    *,
    portfolio: Portfolio,
    shock: Shocks | None = None,
    replay: Any = None,
    loss: float | str | None = None,
    scenarios: Scenarios | None = None,
    next_day: bool = StressOptions.next_day,
    model: RiskModel | str | Path | None = None,
    seed: int = StressOptions.seed,
    position_column: str | None = None,
    position_kind: PositionKind | None = None,
    proxy: Pairs = (),
    leave_out: str | Sequence[str] = (),
    exchange_rates: Pairs = (),
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Stress:
    """Give a book's profit, holding by holding, under a shock, a replay of the past, or the likeliest way to a loss.

    With no scenario, it replays the day, the week and the month on which today's book would have lost most.

    Parameters
    ----------
    portfolio
        Money or weights by asset, negative for a short: a mapping, a table, or a broker's or a fund's file.
    shock
        Moves of some assets in one day: ``{"SPY": "-10%"}`` as a change in price, or a plain number in the units of
        the returns. The other assets move as they do on such days.
    replay
        ``(start, end)``: the book is bought at the close of `start` and held to that of `end`. One date replays that
        day, and ``"2020-03"`` that month.
    loss
        Find the likeliest moves of one day that lose this amount, or this share of the net value, as in ``"10%"``.
    scenarios
        A TOML file or a mapping, which gives each scenario's name one of the three above, as in
        ``{"Covid": {"replay": ("2020-02-19", "2020-03-23")}}``.
    model
        What `fit_risk` returned, or its folder. Without it, a model is fitted if the next day or a `loss` needs one.
    controls
        Series that help to forecast the next day, as in `predict`.

    Returns
    -------
    Stress
        Printing it gives the finding; `summary()` has a row a scenario, and `holdings` the profit of each holding.

    Examples
    --------
    >>> book = {"London": 600_000, "Tokyo": 400_000}
    >>> result = odni.stress(odni.load_indices(), portfolio=book, shock={"New York": "-7%"})
    >>> profit, by_holding = result.pnl, result.holdings
    """
    options = StressOptions.among(locals())
    dataset = as_dataset(returns, controls=controls, closes=closes, cross_sessions=cross_sessions)
    book = read_book(portfolio, dataset, options)
    wanted = requests(shock, replay, loss, scenarios)
    has_loss = any(request.kind == "loss" for request in wanted)
    uses_model = next_day or has_loss
    require(uses_model or model is None, "model has no effect without the next day or a loss. Leave it out.")
    needs = Needs(analysis="a stress test", assets=1, controls=uses_model, closes=uses_model)
    market = prepare(dataset, needs, device, memory)
    book.require_usable(market.set_aside, "say nothing of its losses")
    market.require_sound_losses(book.amounts.index)

    outcomes, forecast = Outcomes(market, book), NextDay(market, book, model, seed, memory)
    found = [_outcome(request, outcomes, forecast) for request in wanted]
    if not wanted:
        spans = worst_spans(outcomes.past, book.amounts, market)
        found = [outcomes.of_replay(name, span) for name, span in spans.items()]
    names = pd.Index([outcome.name for outcome in found])
    require(names.is_unique, f"two scenarios are called {listing(names[names.duplicated()])}. Rename one.")

    summary = [{"scenario": each.name, "pnl": each.holdings["pnl"].sum(), **each.facts} for each in found]
    tables = {
        "holdings": [each.holdings for each in found],
        "moves": [each.moves for each in found],
        "paths": [each.path for each in found],
        "precedents": [each.precedents for each in found],
        "next_day": [],
    }
    remarks: list[str] = []
    if next_day and (obstacle := forecast.obstacle()):
        remarks.append(f"There is no forecast for the next day: {obstacle}")
    elif next_day:
        for row, outcome in zip(summary, found, strict=True):
            facts, by_asset = forecast.after(outcome.rows)
            row |= facts
            tables["next_day"].append(by_asset)
        remarks += forecast.prepared.remarks
    problems = forecast.prepared.problems if has_loss or tables["next_day"] else ()
    of_model = forecast.prepared.predictor.options if tables["next_day"] else RiskOptions()
    surge_rate, crash_rate = of_model.usual_rates()
    stale_problems, stale_remarks = market.freshness()
    return Stress(
        options=options,
        provenance=market.provenance,
        problems=tuple(dict.fromkeys([*book.problems(), *market.problems, *stale_problems, *problems])),
        remarks=tuple(dict.fromkeys([*market.remarks, *_night_remarks(market), *remarks, *stale_remarks])),
        date=market.clock.dates[-1],
        book=book,
        meaning=market.meaning,
        step=market.clock.step,
        scenarios=_summary(summary, market),
        var=forecast.today.var if tables["next_day"] else math.nan,
        surge_rate=surge_rate,
        crash_rate=crash_rate,
        **{name: _stacked(parts, names, COLUMNS[name]) for name, parts in tables.items()},
    )


def _outcome(request: Request, outcomes: Outcomes, forecast: NextDay) -> Outcome:
    market, book = outcomes.market, outcomes.book
    try:
        if request.kind == "replay":
            return outcomes.of_replay(request.name, span_of(request.value, market))
        if request.kind == "shock":
            shocks = read_shocks(request.value, market.dataset.returns, market.meaning)
            require(len(shocks), "shock names no asset. Write it as SPY=-10%.")
            unusable = {name: market.set_aside[name] for name in shocks.index if name in market.set_aside}
            require(not unusable, f"shock names {describe(unusable)}. Shock a series that moves.")
            return outcomes.of_shock(request.name, market.meaning.to_log(shocks))
        loss = loss_amount(request.value, book)
        require_reachable(loss, book, market.meaning)
        draws = forecast.scenarios()
        profits = market.meaning.log_to_simple(draws[book.amounts.index]) @ book.amounts
        moves = likeliest_moves(draws, book, loss, market.meaning)
        return outcomes.of_loss(
            request.name, loss, moves, float((profits <= -loss).mean()), forecast.prepared.estimated
        )
    except InputError as error:
        if not request.name:
            raise
        raise InputError(f"the scenario {label(request.name)!r}: {error}") from None


def _night_remarks(market: Market) -> tuple[str, ...]:
    if market.clock.sessions is None or market.dataset.kind == "prices":
        return ()
    return ("These returns leave out the nights, and so do the replays. Give prices to include them.",)


def _summary(rows: list[dict[str, Any]], market: Market) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=COLUMNS["scenarios"])
    if market.clock.dates.dtype.kind == "i":
        # Beside empty cells, the rows' numbers would turn into fractions.
        labels = ["start", "end", "worst_date", "since"]
        table[labels] = table[labels].map("{:.0f}".format, na_action="ignore")
    return table


def _stacked(parts: list[pd.DataFrame], names: pd.Index, columns: list[str]) -> pd.DataFrame:
    """The scenarios' tables as one, each row under its scenario's name."""
    named = [part.assign(scenario=name) for part, name in zip(parts, names, strict=False) if len(part)]
    return (
        pd.concat(named, ignore_index=True).reindex(columns=columns)
        if named
        else pd.DataFrame(columns=columns)
    )
