"""Jumps in prices that may be no returns: share splits, changes of unit and bad prints.

A crash can look just like one of these, so a jump is deleted only if the user asks, or if the file itself takes it
back. Otherwise it stays, and the series' losses are in doubt.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from odni_torch.data.calendars import LONGEST_GAP, row_unit
from odni_torch.data.labels import Doubt
from odni_torch.data.notes import Notes, label, listing
from odni_torch.options.reading import Splits

# Log moves: splits of two and three for one; then those that real moves often match, of three for two and reverse.
_SPLITS, _SMALL_SPLITS = np.log([1 / 2, 1 / 3, 3]), np.log([2 / 3, 2])
_UNITS, _UNIT_SLACK = np.log([10, 100, 1000]), 0.15
# From about a factor of four, every ratio is near some split's. No market moves by a factor of 50.
_ANY_RATIO, _NO_MOVE = np.log(3.7), np.log(50)
# Just below a split of three for two, and between that and one of two for one.
_SMALLEST, _LARGE = 0.37, 0.55
# In usual moves: the least jump, the asset's own move on a split's day, the rows after a crash, and a market's fall.
_LEAST_JUMP, _OWN_MOVE, _AFTERSHOCKS, _SHARED = 8, 5, 5, 4
_USUAL_ROWS, _WILDEST_USUAL, _FREE_FALL = 60, 0.06, np.log(0.6)
_REMEDY = "Pass --splits drop to leave such jumps out, or --splits keep if they are real moves."


class Jumps(NamedTuple):
    """The `returns` as settled, the `doubts` that remain, and the `refusal` of plainly unadjusted prices."""

    returns: pd.DataFrame
    doubts: list[Doubt]
    refusal: str | None = None


def settle_jumps(
    returns: pd.DataFrame, dates: pd.Index, finest: pd.DataFrame, splits: Splits | None, notes: Notes
) -> Jumps:
    """Apply the user's choice of `splits` to the log `returns` of the prices on `dates`.

    `finest` are the returns before any change of frequency.
    """
    # Over a month, a price may well halve.
    if returns.empty or row_unit(finest.index) in ("month", "quarter", "year") or splits == "keep":
        return Jumps(returns, [])
    if not (moves := _large_moves(finest.to_numpy())):
        return Jumps(returns, [])
    found = pd.DataFrame(moves, columns=["row", "column", "move", "sort"])
    found["series"], found["date"] = finest.columns[found["column"]], finest.index[found["row"]]
    if returns is not finest:
        # A day, a week or a month goes under its last date. A jump before the first of those is in no return.
        days = pd.DatetimeIndex(found["date"]).tz_localize(None).normalize()
        found = found.assign(row=returns.index.searchsorted(days))[(days > dates[0]) & (days <= dates[-1])]
    slips, suspects = found[found["sort"] == "slip"], found[found["sort"] == "suspect"]
    if len(slips):
        notes.warn(
            f"Prices that slip by a power of ten and come back: {_named(slips)}. Those jumps count as missing."
        )
        returns = _without(returns, slips)
    if suspects.empty:
        return Jumps(returns, [])
    if splits == "drop":
        notes.warn(f"Left out jumps that look like splits or changes of unit: {_named(suspects)}.")
        return Jumps(_without(returns, suspects), [])
    cause = "may be a split, a change of unit or a bad print"
    doubts = [
        Doubt(str(series), str(returns.index[row]), f"{_named(own)} {cause}. {_REMEDY}")
        for series, own in suspects.groupby("series", sort=False)
        for row in own["row"]
    ]
    is_plain = (suspects["move"].abs() > _LARGE) & (suspects["date"] != finest.index[-1])
    are_spread = suspects["column"].nunique() >= returns.shape[1] / 20
    if are_spread and is_plain.sum() > max(2, (found["sort"] == "crash").sum()):
        refusal = f"The prices seem not to be adjusted for splits: {_named(suspects, 12)}. {_REMEDY}"
        return Jumps(returns, doubts, refusal)
    notes.warn(f"Kept, with those series' losses in doubt, since each {cause}: {_named(suspects)}. {_REMEDY}")
    return Jumps(returns, doubts)


def _large_moves(values: np.ndarray) -> list[tuple[int, int, float, str]]:
    """The row, column, move and sort of each move as large as the smallest split. See `_sort_of` for the sorts."""
    found = []
    largest = np.fmax(np.fmax.reduce(values, axis=0, initial=0), -np.fmin.reduce(values, axis=0, initial=0))
    for column in np.flatnonzero(largest > _SMALLEST).tolist():
        rows = np.flatnonzero(np.abs(values[:, column]) > _SMALLEST)
        slips = _slips(rows, values[rows, column])
        for row in rows.tolist():
            sort = "slip" if row in slips else _sort_of(values, row, column)
            found.append((row, column, values[row, column], sort))
    return found


def _slips(rows: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The `rows` of jumps by a power of ten that the next undoes, as when some prices are in pence.

    A tenfold jump may be a split, and much later a reverse one, so it must be undone within days.
    """
    is_unit = np.abs(np.abs(moves)[:, None] - _UNITS).min(axis=1) < _UNIT_SLACK
    rows, moves, slips = rows[is_unit], moves[is_unit], []
    for out in range(len(rows) - 1):
        is_soon = rows[out + 1] - rows[out] <= LONGEST_GAP or abs(moves[out]) > _NO_MOVE
        if is_soon and abs(moves[out] + moves[out + 1]) < 2 * _UNIT_SLACK and rows[out] not in slips:
            slips += [rows[out], rows[out + 1]]
    return np.array(slips, int)


def _sort_of(values: np.ndarray, row: int, column: int) -> str:
    """Sort a move: "suspect" if it looks like a split, "crash" if it is as large and as sudden, or else "".

    A split is sudden: it needs no halt in trading, and a firm whose price is in free fall makes none. It also
    leaves the rest of the market and the next rows as they were, though no turmoil explains a tenfold move.
    """
    series, move = values[:, column], values[row, column]
    if abs(move) > _NO_MOVE:
        return "suspect"
    nearby = slice(max(row - _USUAL_ROWS, 0), max(row, 10))
    usual = _usual_move(series[nearby])
    earlier_moves = np.flatnonzero(np.abs(series[:row]) > 0)
    was_halted = len(earlier_moves) > 0 and row - earlier_moves[-1] > LONGEST_GAP + 1
    is_failing = move < 0 and np.nansum(series[nearby.start : row]) < _FREE_FALL
    if abs(move) < _LEAST_JUMP * usual or usual > _WILDEST_USUAL or is_failing or was_halted:
        return ""
    if abs(move) > _UNITS[0] - _UNIT_SLACK:
        return "suspect"
    slack = np.clip(_OWN_MOVE * usual, 0.03, 0.09)
    fits = np.abs(move - _SPLITS).min() < slack or np.abs(move - _SMALL_SPLITS).min() < slack / 2
    # A bad print has any size, and on the last row no later price tells it from a crash.
    fits |= abs(move) > (_LARGE if row == len(series) - 1 else _ANY_RATIO)
    later = series[row + 1 : row + 6]
    is_wild = np.isfinite(later).sum() >= 3 and _usual_move(later) > _AFTERSHOCKS * usual > 0
    if is_wild or not fits:
        return "crash" if abs(move) > _LARGE else ""
    # Share classes split together, so other jumps by the same ratio say nothing of the market.
    others = np.flatnonzero(np.abs(values[row] - move) > 0.02)
    usual_sizes = np.nansum(np.abs(values[nearby, others]), axis=0) / (nearby.stop - nearby.start)
    follows = (np.sign(move) * values[row, others] > _SHARED * usual_sizes) & (usual_sizes > 0)
    return "" if follows.sum() > len(others) / 4 else "suspect"


def _usual_move(moves: np.ndarray) -> float:
    """The median size of the moves that there are, or 0."""
    sizes = np.abs(moves)
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0.0


def _without(returns: pd.DataFrame, jumps: pd.DataFrame) -> pd.DataFrame:
    """`returns` with the rows of `jumps` missing, but for a week in which they cancel."""
    net = np.zeros(returns.shape)
    np.add.at(net, (jumps["row"], jumps["column"]), jumps["move"])
    return returns.mask(np.abs(net) > _SMALLEST)


def _named(jumps: pd.DataFrame, most: int = 6) -> str:
    named = zip(jumps["series"], jumps["move"], jumps["date"], strict=True)
    return listing(
        (f"{series} ({np.expm1(move):+.0%} on {label(date)})" for series, move, date in named), most
    )


def failure_dates(prices: pd.DataFrame) -> dict[str, str]:
    """The date on which each price dropped to 0 for good. The zeros count as missing, so no return shows it."""
    if not (
        isinstance(prices.index, pd.DatetimeIndex) and (has_zero := (prices.to_numpy() == 0).any(0)).any()
    ):
        return {}
    prices = prices.loc[:, has_zero]
    is_positive = prices > 0
    is_gone = (prices == 0) & is_positive.cummax() & ~is_positive[::-1].cummax()[::-1]
    dates = is_gone.loc[:, is_gone.any()].tz_localize(None).idxmax()
    return {str(series): str(date) for series, date in dates.items()}


def doubt_last_prices(table: pd.DataFrame, returns: pd.DataFrame) -> list[Doubt]:
    """The series whose price has just fallen to zero or below. It counts as missing, which would hide a failure."""
    recent = table.iloc[-LONGEST_GAP - 2 :]
    if returns.empty or not (recent <= 0).any(axis=None):
        return []
    last = recent.ffill().iloc[-1]
    return [
        Doubt(
            str(series),
            str(returns.index[-1]),
            f"The last price of {label(series)} is {last[series]:g}, on {label(recent[series].last_valid_index())}, "
            "which is a bad print or a total loss. Correct it, end the data before it with --end, "
            f"or pass --missing {last[series]:g} if it marks a missing price.",
        )
        for series in table.columns[(last <= 0) & (recent > 0).any()]
    ]
