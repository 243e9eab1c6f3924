"""A file of trades, cut down to each asset's last trade in each bar before any table is built."""

import math
from datetime import timedelta

import numpy as np
import pandas as pd

from odni_torch.data.notes import Notes, count, label
from odni_torch.data.periods import bar_starts
from odni_torch.errors import require
from odni_torch.options.reading import DAY, ReadOptions
from odni_torch.reading import words
from odni_torch.reading.structure import Block

_SAMPLE, _PIECE = 20_000, 2**16


def are_prices(values: np.ndarray, options: ReadOptions) -> bool:
    """Whether a bar's last value is all that it needs, as it is not of returns."""
    return (
        options.kind in ("prices", "levels") if options.kind else bool(np.mean(values[:_SAMPLE] <= 0) < 0.1)
    )


def flagged_trades(block: Block, rows: np.ndarray, notes: Notes) -> np.ndarray:
    """Mark the `rows` that the vendor flags as suspicious or cancelled."""
    flagged = np.zeros(len(rows), bool)
    for column, heading in enumerate(block.headings):
        if words.key(heading) in words.BAD_TRADES:
            codes, cells = block.distinct(column)
            is_set = np.array([words.key(cell) in ("true", "1", "y", "yes") for cell in cells])[codes[rows]]
            flagged |= is_set
            if is_set.any():
                notes.warn(f"{block.where}: left out {count(is_set.sum(), 'trade')} marked {label(heading)}.")
    return flagged


def last_trades(
    prices: np.ndarray,
    moments: pd.DatetimeIndex,
    assets: np.ndarray,
    flagged: np.ndarray,
    where: str,
    options: ReadOptions,
) -> tuple[np.ndarray, pd.DatetimeIndex, np.ndarray]:
    """The price, the bar's start and the asset of each last trade. Within one stamp, the file's order counts."""
    stamps, glance = moments.asi8, np.diff(moments.asi8[:_SAMPLE])
    way = -1 if (glance < 0).sum() > (glance > 0).sum() else 1
    # Every bar and session is made of whole units, so only each unit's last trade counts. Pieces stay in the cache.
    unit = math.gcd((options.bar() or DAY) // timedelta(microseconds=1), 60_000_000)
    counts = ~flagged & (np.isfinite(prices) if options.kind == "levels" else prices > 0)
    require(counts.any(), f"{where}: no trade is left. Check the choice of assets and dates.")
    pieces = []
    for start in range(0, len(counts), _PIECE)[::way]:
        rows = _by_time(start + np.flatnonzero(counts[start : start + _PIECE])[::way], stamps)
        pieces.append(_last_of_each(rows, stamps[rows] // unit, assets))
    rows = _by_time(np.concatenate(pieces), stamps)

    some = np.unique(np.random.default_rng(0).integers(len(counts), size=_SAMPLE))
    some = _by_time(some[counts[some]], stamps)
    moves = pd.Series(prices[some]).groupby(assets[some]).pct_change().abs()
    require(
        options.kind == "levels" or not (moves > 0.1).mean() > 0.1,
        f"{where}: prices leap from one trade to the next, as if of different assets. "
        "Name the column that tells them apart with --ticker-column.",
    )
    inside, starts = bar_starts(moments[rows] - (stamps[rows] % unit).view("timedelta64[us]"), options)
    last = _last_of_each(np.flatnonzero(inside), starts.asi8[inside], assets[rows])
    return prices[rows[last]], starts[last], assets[rows[last]]


def _by_time(rows: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    return rows[np.argsort(stamps[rows], kind="stable")]


def _last_of_each(rows: np.ndarray, periods: np.ndarray, assets: np.ndarray) -> np.ndarray:
    """Of `rows` in order of time, each asset's last in each of their `periods`."""
    own, numbers = assets[rows], np.cumsum(np.diff(periods, prepend=periods[:1]) != 0)
    return rows[~pd.Index(numbers * (own.max(initial=0) + 1) + own).duplicated(keep="last")]
