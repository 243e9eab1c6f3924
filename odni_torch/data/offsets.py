"""Series whose dates are a row apart, which would make one seem to trigger the other."""

from collections.abc import Collection, Hashable
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from odni_torch.data.calendars import row_unit
from odni_torch.data.names import positions_of
from odni_torch.data.notes import label, listing

# New York leads Tokyo and Sydney by 0.5 to 0.6, and one asset from two sources is above 0.9.
_TIME_ZONE_LIMIT = 0.7
_STANDARD_ERRORS = 3
_LEAST_ROWS = 20
# Prices that are filled over weekends move on two thirds of their days.
_MOVING_SHARE = 0.6
_SCREEN = 0.5
_SCREEN_ROWS = (160, 4000)
_SCREEN_WORK = 10**8
_BLOCK = 512
_MOST_SIDE_SERIES = 100


class Offset(NamedTuple):
    """`late` moves as `early` did a row before."""

    early: Hashable
    late: Hashable
    correlation: float


def find_offsets(returns: pd.DataFrame, confirmed: Collection[Hashable] = ()) -> list[Offset]:
    """The pairs whose lagged correlation is surely beyond what time zones give, strongest first.

    Moves are clipped, so that a trigger, which acts on tail days alone, never counts. A pair with a `confirmed`
    series is left alone.
    """
    series = returns.to_numpy().T
    unconfirmed = np.delete(np.arange(len(series)), [p for p in positions_of(confirmed, returns) if p >= 0])
    if len(unconfirmed) < 2 or series.shape[1] <= _LEAST_ROWS:
        return []
    found = []
    choices = [np.ones(len(returns) - 1, bool)]
    if row_unit(returns.index) == "trading day":
        # Where a coin's weekend counts on Monday, a copy that is a day late shows fully only in midweek.
        is_one_day = np.diff(returns.index.tz_localize(None).to_numpy()) < np.timedelta64(36, "h")
        choices.append(is_one_day & np.r_[False, is_one_day[:-1]])
    for early, late in _candidates(series, unconfirmed):
        leader, follower = series[early], series[late]
        correlation = max((_beyond_limit(leader[:-1][rows], follower[1:][rows]) for rows in choices), key=abs)
        # Levels and volatilities resemble each other at every lag.
        if correlation and abs(_correlation(leader[:-1], leader[1:])[0]) < 0.5:
            found.append(Offset(returns.columns[early], returns.columns[late], correlation))
    return sorted(found, key=lambda offset: -abs(offset.correlation))


def _beyond_limit(leader: np.ndarray, follower: np.ndarray) -> float:
    """The correlation if it is surely more than time zones give, else 0."""
    correlation, rows = _correlation(leader, follower)
    limit = np.tanh(np.arctanh(_TIME_ZONE_LIMIT) + _STANDARD_ERRORS / np.sqrt(max(rows - 3, 1)))
    return correlation if rows >= _LEAST_ROWS and abs(correlation) > limit else 0.0


def _candidates(series: np.ndarray, assets: np.ndarray) -> list[tuple[int, int]]:
    """Each asset's likeliest leader where that is worth a look, from a sample of the rows of `series`."""
    size = min(int(np.clip(_SCREEN_WORK // len(assets) ** 2, *_SCREEN_ROWS)), series.shape[1] - 1)
    rows = np.linspace(0, series.shape[1] - 2, size).astype(int)
    now, later = (_clipped(series[np.ix_(assets, rows + lag)]).astype(np.float32) for lag in (0, 1))
    seen_now, seen_later = (np.isfinite(each).astype(np.float32) for each in (now, later))
    now, later = np.nan_to_num(now), np.nan_to_num(later)
    pairs: list[tuple[int, int]] = []
    for start in range(0, len(assets), _BLOCK):
        late = np.arange(start, min(start + _BLOCK, len(assets)))
        sums = np.abs(later[late] @ now.T)
        sums[late - start, late] = 0
        # A sum over more shared rows is surer, so the largest sum is the best lead.
        early = sums.argmax(axis=1)
        shared = (seen_later[late] * seen_now[early]).sum(axis=1)
        likely = sums[late - start, early] > _SCREEN * np.maximum(shared, 10)
        pairs += zip(assets[early[likely]].tolist(), assets[late[likely]].tolist(), strict=True)
    return pairs


def _clipped(series: np.ndarray) -> np.ndarray:
    """Each row of `series` centred, clipped at twice its mean size, and scaled to a mean square of 1."""
    seen = np.maximum(np.isfinite(series).sum(axis=1, keepdims=True), 1)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.nansum(values, axis=1, keepdims=True) / seen

    with np.errstate(all="ignore"):
        centred = series - mean(series)
        clipped = np.clip(centred / mean(np.abs(centred)), -2, 2)
        clipped -= mean(clipped)
        return clipped / np.sqrt(mean(clipped**2))


def _correlation(first: np.ndarray, second: np.ndarray) -> tuple[float, int]:
    """The correlation of clipped moves, and the number of rows on which both series move."""
    products = first * second
    shared, moving = ~np.isnan(products), np.abs(products) > 0
    # Series that often stand still move only on tail days, where a trigger looks like a copy.
    if moving.sum() <= _MOVING_SHARE * shared.sum():
        return 0.0, 0
    clipped = _clipped(np.stack([first[shared], second[shared]]))
    return float(clipped[0] @ clipped[1] / shared.sum()), int(moving.sum())


def describe_offsets(offsets: list[Offset], index: pd.Index, *, from_files: bool) -> str:
    """The cause and the remedy, for the strongest pair and in brief for the rest."""
    early, late = label(offsets[0].early), label(offsets[0].late)
    unit = row_unit(index).removeprefix("trading ")
    cause = (
        f"{late} repeats the moves that {early} made a {unit} before (correlation {offsets[0].correlation:.2f}). "
        f"That is more than time zones give, so their dates are probably a {unit} apart, which makes false links."
    )
    if len(offsets) > 1:
        cause += f" Likewise {listing((f'{each.late} after {each.early}' for each in offsets[1:]), 3)}."
    if from_files:
        return f"{cause} Pass --shift {late}=-1 or --shift {early}=1, or --shift {late}=0 if the dates are right."
    return f"{cause} If so, move {late} a row earlier, as with shift(-1), or read its file with --shift {late}=-1."


def doubt_side_dates(side: pd.DataFrame, returns: pd.DataFrame) -> str | None:
    """A sentence if the moves of a `side` table, such as a market index, seem dated a row off the `returns`.

    An index resembles the assets' mean far more than any one of them, so that is compared too.
    """
    step = max(side.shape[1], returns.shape[1]) // _MOST_SIDE_SERIES + 1
    own = side.iloc[:, ::step].reindex(returns.index)
    main = returns.iloc[:, ::step].assign(**{"the assets' mean": returns.mean(axis=1)})
    names = [*own.columns, *main.columns]
    for early, late, correlation in find_offsets(pd.DataFrame(np.c_[own, main], returns.index)):
        if (is_late := late in range(own.shape[1])) != (early in range(own.shape[1])):
            first, second = (label(names[cast(int, place)]) for place in (early, late))
            unit = row_unit(returns.index).removeprefix("trading ")
            return (
                f"its dates seem a {unit} {'late' if is_late else 'early'}: {second} repeats the moves that {first} "
                f"made a {unit} before (correlation {correlation:.2f}). Correct its dates."
            )
    return None
