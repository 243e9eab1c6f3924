"""Jumps in prices that are no returns, and would count as crashes: share splits and slipped decimal points."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from odni_torch.data.calendars import LONGEST_GAP, row_unit
from odni_torch.data.notes import Notes, count, label, listing
from odni_torch.options.reading import Kind

_RATIOS = np.log([2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50, 100, 1000])
_CLEAR_SPLITS = np.r_[-_RATIOS, _RATIOS[1:]]
# Three shares for two, and one for two. Among adjusted prices such moves are more often real.
_DOUBTFUL_SPLITS = np.log([2 / 3, 2])
_DECIMAL_SLIPS = np.log([10, 100, 1000])
_SPLIT_SLACK, _SLIP_SLACK = 0.04, 0.15
# In median moves.
_LEAST_JUMP = 12
_FEWEST_TO_BE_SURE = 3

# By column, the rows of some returns.
Places = dict[int, np.ndarray]


class _Series(NamedTuple):
    """One column's filled rows, their moves, and the median size of those."""

    column: int
    rows: np.ndarray
    moves: np.ndarray
    usual: float

    def jumps(self, least: float) -> np.ndarray:
        """Which of the moves are above `least`, and far beyond the usual."""
        return np.flatnonzero(np.abs(self.moves) > max(least, _LEAST_JUMP * self.usual))


def without_false_jumps(returns: pd.DataFrame, kind: Kind, notes: Notes) -> tuple[pd.DataFrame, np.ndarray]:
    """`returns` without the jumps that are plainly false, and how many splits each series is suspected of.

    A real crash can pass for a split, so a few suspects, or those among as many other jumps, are only named.
    """
    counts = np.zeros(returns.shape[1], int)
    # Over a month, a price may well halve.
    if kind != "prices" or row_unit(returns.index) in ("month", "quarter", "year"):
        return returns, counts
    candidates = _candidates(returns)
    if slips := _slips(candidates):
        notes.warn(
            f"Prices that slip by a power of ten and come back: {_named(returns, slips)}. Those jumps count as missing."
        )
        returns = _without(returns, slips)
        candidates = _candidates(returns)

    splits, other_jumps = _splits(candidates, _CLEAR_SPLITS)
    suspects = sum(map(len, splits.values()))
    if suspects >= _FEWEST_TO_BE_SURE and suspects > other_jumps:
        splits, _ = _splits(candidates, np.r_[_CLEAR_SPLITS, _DOUBTFUL_SPLITS])
        jumps = count(sum(map(len, splits.values())), "jump")
        notes.warn(
            f"The prices are not adjusted for splits, so {jumps} by a split's ratio count as missing: "
            f"{_named(returns, splits)}. Adjusted prices are safer."
        )
        returns = _without(returns, splits)
    elif splits:
        named = _named(returns, splits)
        notes.warn(f"Jumps that look like unadjusted splits were kept: {named}. If so, use adjusted prices.")
    counts[list(splits)] = [len(rows) for rows in splits.values()]
    return returns, counts


def _candidates(returns: pd.DataFrame) -> list[_Series]:
    """The series with a move as large as the smallest split."""
    values, found = returns.to_numpy(), []
    largest = np.fmax(np.fmax.reduce(values, axis=0, initial=0), -np.fmin.reduce(values, axis=0, initial=0))
    for column in np.flatnonzero(largest > np.abs(_DOUBTFUL_SPLITS).min() - _SPLIT_SLACK):
        rows = np.flatnonzero(~np.isnan(values[:, column]))
        moves = values[rows, column]
        found.append(_Series(int(column), rows, moves, float(np.median(np.abs(moves)))))
    return found


def _slips(candidates: list[_Series]) -> Places:
    """Jumps by a power of ten that another soon undoes, as when a few prices are in pence and the rest in pounds."""
    found = {}
    for series in candidates:
        moves, jumps = series.moves, series.jumps(_DECIMAL_SLIPS[0] - _SLIP_SLACK)
        jumps = jumps[_distance(np.abs(moves[jumps]), _DECIMAL_SLIPS) < _SLIP_SLACK]
        out, back = jumps[:-1], jumps[1:]
        undone = (back - out <= LONGEST_GAP) & (np.abs(moves[out] + moves[back]) < 2 * _SLIP_SLACK)
        if undone.any():
            found[series.column] = series.rows[np.union1d(out[undone], back[undone])]
    return found


def _splits(candidates: list[_Series], ratios: np.ndarray) -> tuple[Places, int]:
    """The jumps by one of the log `ratios` that come amid calm, and how many other jumps there are."""
    found, others, least = {}, 0, np.abs(ratios).min() - _SPLIT_SLACK
    for series in candidates:
        moves, jumps = series.moves, series.jumps(least)
        near = jumps[_distance(moves[jumps], ratios) < min(_SPLIT_SLACK, 4 * series.usual)]
        # A crash is followed by wild days, and a split is not.
        splits = [day for day in near if np.abs(moves[day + 1 : day + 4]).sum() < 9 * series.usual]
        others += len(jumps) - len(splits)
        if splits:
            found[series.column] = series.rows[splits]
    return found, others


def _distance(moves: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """From each move to the nearest of `ratios`."""
    return np.abs(moves[:, None] - ratios).min(axis=1)


def _without(returns: pd.DataFrame, places: Places) -> pd.DataFrame:
    false = np.zeros(returns.shape, bool)
    for column, rows in places.items():
        false[rows, column] = True
    return returns.mask(false)


def _named(returns: pd.DataFrame, places: Places) -> str:
    firsts = {returns.columns[column]: returns.index[rows[0]] for column, rows in places.items()}
    return listing((f"{name} ({label(date)})" for name, date in firsts.items()), 4)
