"""`walk_forward`: how the forecasts would have done on days that the model had not seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from odni_torch.analyses.risk.backtest.result import WalkForward
from odni_torch.analyses.risk.backtest.walk import Walk
from odni_torch.analyses.risk.fit.training import DOUBTED, needs_of, train
from odni_torch.analyses.risk.slots import leaves_out_nights
from odni_torch.data import as_dataset
from odni_torch.data.dataset import Closes
from odni_torch.data.notes import listing
from odni_torch.errors import require
from odni_torch.execution.chunks import require_memory
from odni_torch.execution.progress import progress_bar
from odni_torch.execution.verbs import verb
from odni_torch.market import Market, describe, prepare
from odni_torch.market.book import PORTFOLIO, Portfolio, read_book
from odni_torch.options.book import BookOptions, Pairs, PositionKind
from odni_torch.options.risk import WalkForwardOptions

# In the rows that `min_events` needs, so that thresholds are firm: the first fit takes at least this many, and an
# asset is scored once it has that many returns, which leaves room for its holidays.
_FIRST_FIT, _SCORED = 4, 3
# Memory for a row of the tables, with the copies that scoring it takes. Half of that is held during the walk.
_ROW_BYTES = 170
_REMEDY = "Name a series with a longer history that moves alike (--proxy HOLDING=SERIES)."


@verb(WalkForwardOptions, BookOptions)
def walk_forward(
    returns: Any,
    *,
    first: int | None = None,
    refit: int = WalkForwardOptions.refit,
    portfolio: Portfolio | None = None,
    position_column: str | None = None,
    position_kind: PositionKind | None = None,
    proxy: Pairs = (),
    leave_out: str | Sequence[str] = (),
    exchange_rates: Pairs = (),
    horizon: int = WalkForwardOptions.horizon,
    levels: float | Sequence[float] = WalkForwardOptions.levels,
    paths: int = WalkForwardOptions.paths,
    seed: int = WalkForwardOptions.seed,
    tail: float | str | Sequence[float] = WalkForwardOptions.tail,
    upper: float | None = None,
    lower: float | None = None,
    adaptive: bool = False,
    lag: int | str | Sequence[int] = WalkForwardOptions.lag,
    fdr: float = WalkForwardOptions.fdr,
    min_events: int = WalkForwardOptions.min_events,
    window: int = WalkForwardOptions.window,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> WalkForward:
    """Forecast past days from earlier rows alone, and score the probabilities and the value at risk.

    Parameters
    ----------
    portfolio
        Positions, as `predict` takes them. The same amounts are held on every row, in the assets that trade on it and
        can be forecast, and are scored against their true profit.
    horizon
        Rows over which losses add up. The spans that are scored do not overlap.
    controls
        Series that help to forecast, such as the VIX: a table of returns or levels, or names of columns of
        `returns`, which then get no forecast.
    closes
        Trading hours, as in `infer`. The network's forecast of one asset's day then also knows the markets that
        closed before it opened.

    Returns
    -------
    WalkForward
        Printing it gives the finding. `verdict` says whether the value at risk held, `breaches` when it did not, and
        `risk` and `forecasts` hold every forecast.

    Examples
    --------
    >>> scores = odni.walk_forward(odni.load_indices(), portfolio={"London": 0.6, "Tokyo": 0.4})
    >>> tests = scores.coverage()
    """
    options, book_options = WalkForwardOptions.among(locals()), BookOptions.among(locals())
    dataset = as_dataset(returns, controls=controls, closes=closes, cross_sessions=cross_sessions)
    if portfolio is None:
        book_options.refuse(book_options.keywords(), "without a portfolio")
    book = None if portfolio is None else read_book(portfolio, dataset, book_options)
    market = prepare(dataset, needs_of(options), device, memory)
    held = market.returns.columns[:0] if book is None else book.amounts.index
    market.require_sound_losses(held)
    absent = {name: why for name, why in market.set_aside.items() if name in held}
    require(not absent, f"the portfolio holds assets that cannot be forecast: {describe(absent)}. {_REMEDY}")

    days, needed = len(market.returns), _SCORED * market.needs.rows
    fewest = max(_FIRST_FIT * market.needs.rows, options.of_links().lags[-1] + 1)
    first = options.first or max(days // 2, fewest)
    require(
        fewest <= first <= days - options.horizon,
        f"the first fit needs at least {fewest} rows, and must leave some of the {days} to forecast, so it cannot "
        f"take {first}. Change first, or give more rows.",
    )
    options = replace(options, first=first)
    memory_bytes = _working_memory(market, days - first, options)

    walk = Walk(market, None if book is None else book.amounts, options, needed, memory_bytes // 5)
    with progress_bar(days - first, "Walking forward") as bar:
        for known in range(first, days, options.refit):
            stop = min(known + options.refit, days)
            if trained := train(market, options, known, memory_bytes):
                walk.score(trained, known, stop)
            bar.update(stop - known)
    forecasts, rivals = walk.tables()

    assets, problems, remarks = market.returns.columns, list(market.problems), list(market.remarks)
    if doubts := market.loss_doubts:
        problems.append(f"Never scored, since {DOUBTED}: {listing(doubts)}. {market.explain_doubts(doubts)}")
    if len(never := assets[~assets.isin([*forecasts["asset"].unique(), *doubts])]):
        problems.append(f"Never scored, for want of {needed} earlier returns: {listing(never)}.")
    if book is not None:
        require(
            (rivals["asset"] == PORTFOLIO).any(),
            f"the portfolio cannot be scored: none of its holdings has {needed} returns before a fit. {_REMEDY}",
        )
        problems += book.problems()
        remarks += book.notes()
        if len(late := held[held.isin(assets[~walk.always_scored])]):
            remarks.append(
                f"The portfolio leaves out each asset while it cannot be forecast: {listing(late)}."
            )
    if leaves_out_nights(market.clock, market.returns):
        remarks.append(
            "Moves over the night are left out. To score them, read the prices with --cross-sessions."
        )
    return WalkForward(
        options=options,
        provenance=market.provenance,
        problems=tuple(problems),
        remarks=tuple(remarks),
        forecasts=forecasts,
        rivals=rivals,
        weights=None if book is None else book.amounts,
        unit=market.clock.step.name,
        log_returns=market.meaning.kind == "log_returns",
    )


def _working_memory(market: Market, days: int, options: WalkForwardOptions) -> int:
    """What is left of the market's memory beside the tables, which on a CPU share it."""
    if market.device.type != "cpu":
        return market.memory_bytes
    assets = market.returns.shape[1]
    tables = int(_ROW_BYTES * assets * days * (2 + len(options.levels) / options.horizon))
    require_memory(tables, market.memory_bytes, f"a backtest of {assets:,} assets over {days:,} rows")
    return market.memory_bytes - tables // 2
