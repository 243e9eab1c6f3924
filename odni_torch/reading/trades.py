"""A file of trades, cut down to each asset's last trade in each bar before any table is built."""

import numpy as np
import pandas as pd

from odni_torch.data.notes import Notes, count, label
from odni_torch.data.periods import bar_starts
from odni_torch.errors import require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.structure import Block

_SAMPLE = 20_000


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
            marks = np.array([words.key(cell) in ("true", "1", "y", "yes") for cell in cells])[codes[rows]]
            flagged |= marks
            if marks.any():
                notes.warn(f"{block.where}: left out {count(marks.sum(), 'trade')} marked {label(heading)}.")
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
    inside, starts = bar_starts(moments, options)
    rows = np.flatnonzero(
        inside & ~flagged & (np.isfinite(prices) if options.kind == "levels" else prices > 0)
    )
    require(len(rows), f"{where}: no trade is left. Check the choice of assets, dates and hours.")
    steps = np.diff(moments.asi8[rows])
    if (steps < 0).any():
        rows = rows[::-1] if (steps < 0).sum() > (steps > 0).sum() else rows
        rows = rows[np.argsort(moments.asi8[rows], kind="stable")]
    some = rows[:: len(rows) // _SAMPLE + 1]
    moves = pd.Series(prices[some]).groupby(assets[some]).pct_change().abs()
    require(
        options.kind == "levels" or not (moves > 0.1).mean() > 0.1,
        f"{where}: prices leap from one trade to the next, as if of different assets. "
        "Name the column that tells them apart with --ticker-column.",
    )
    bars = np.cumsum(np.diff(starts.asi8[rows], prepend=0) != 0)
    last = rows[~pd.Index(bars * (assets.max() + 1) + assets[rows]).duplicated(keep="last")]
    return prices[last], starts[last], assets[last]
