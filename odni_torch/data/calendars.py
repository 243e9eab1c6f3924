"""Which dates count, and where the record breaks."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from odni_torch.errors import require
from odni_torch.options.reading import Calendar, Kind

# A return spans this many missing rows, and in daily data a holiday or a halt.
LONGEST_GAP = 5
# Shanghai has closed for 13 weekdays at the lunar new year.
LONGEST_HOLIDAY = 15
# An asset is recently traded if it has a value in this many rows before today's, or today.
RECENT_ROWS = 20

# A row is no trading day if the chance that all its series stand still at once is below this.
# A day has thousands of bars, so a run of them needs far more.
_STILL_CHANCE, _STILL_BARS_CHANCE = 0.05, 1e-8
_SCREENED_SERIES = 8
_HOUR = np.timedelta64(1, "h")
_UNIT_HOURS = {
    "bar": (0, 20),
    "trading day": (20, 4 * 24),
    "week": (5 * 24, 9 * 24),
    "month": (26 * 24, 35 * 24),
    "quarter": (85 * 24, 96 * 24),
    "year": (360 * 24, 370 * 24),
}


def kept_dates(present: np.ndarray, calendar: Calendar) -> np.ndarray:
    """The rows of `present` [date, asset] that the calendar keeps. Assets with no value have no say."""
    if present.all():
        return np.full(len(present), present.size > 0)
    traded = present.sum(axis=1)
    if calendar == "common":
        complete = (traded == present.any(axis=0).sum()) & (traded > 0)
        require(
            complete.sum() > 1 or (traded > 0).sum() < 2,
            f"only {complete.sum()} of {len(present):,} dates have a value for every series. "
            "Leave out --calendar common, or choose series that overlap with --assets.",
        )
        return complete
    if calendar == "all":
        return traded > 0
    recent, reach = present.copy(), 0
    while reach < RECENT_ROWS:
        shift = min(reach + 1, RECENT_ROWS - reach)
        recent[shift:] |= recent[:-shift].copy()
        reach += shift
    return (traded > 0) & (2 * traded >= recent.sum(axis=1))


def runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The asset, the first date and the date past the end of each run of True in `mask` [asset, date]."""
    assets = np.flatnonzero(mask.any(axis=1))
    edges = np.flatnonzero(np.diff(mask[assets], axis=1, prepend=False, append=False))
    asset, date = np.divmod(edges, mask.shape[1] + 1)
    return assets[asset[::2]], date[::2], date[1::2]


def gaps(absent: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `runs` of missing dates that have a value on both sides."""
    asset, start, stop = runs(absent)
    inside = (start > 0) & (stop < absent.shape[1])
    return asset[inside], start[inside], stop[inside]


def repeated_rows(table: pd.DataFrame, kind: Kind) -> np.ndarray:
    """Mark the rows on which no price changed: filled weekends and holidays, or a feed that repeats itself.

    Where the series so often stand still that all may by chance, as with coarse ticks or short bars, such a row
    is a quiet one and stays. That chance is the product of each series' share of unchanged values on the other rows.
    """
    repeated, intraday = np.zeros(len(table), bool), is_intraday(table.index)
    if kind == "values" or (table.shape[1] < 2 and intraday):
        return repeated
    values, is_level = table.to_numpy(), kind in ("prices", "levels")
    # A few series clear nearly every row of a wide table.
    few = values[:, :: table.shape[1] // _SCREENED_SERIES + 1]
    with np.errstate(invalid="ignore"):
        rows = np.flatnonzero(~(np.abs(np.diff(few, axis=0) if is_level else few) > 0).any(axis=1)) + is_level
        rows = rows[~(np.abs(values[rows] - (values[rows - 1] if is_level else 0)) > 0).any(axis=1)]
    if not len(rows):
        return repeated
    present = ~np.isnan(values)
    still = values == (table.ffill().shift().to_numpy() if is_level else 0)
    # One series that stands still on the others' holiday proves nothing.
    enough = present[rows].sum(axis=1) >= np.clip(present.any(axis=0).sum(), 1, 2)
    rows = rows[(still[rows] == present[rows]).all(axis=1) & enough]
    unchanged, seen = (mask.sum(axis=0) - mask[rows].sum(axis=0) for mask in (still, present))
    chance = np.where(present[rows], unchanged / np.maximum(seen, 1), 1).prod(axis=1)
    if intraday:
        chance = pd.Series(chance).groupby(rows - np.arange(len(rows))).transform("prod").to_numpy()
    repeated[rows[chance < (_STILL_BARS_CHANCE if intraday else _STILL_CHANCE)]] = True
    return repeated


class _Spacing(NamedTuple):
    """The time from each row to the next, the usual such step, and the `row_unit` that it makes."""

    steps: np.ndarray
    usual: np.timedelta64
    unit: str


def usual_step(index: pd.Index) -> pd.Timedelta | None:
    """The usual time from one row to the next, such as a bar's length; None for undated data."""
    spacing = _spacing(index)
    return None if spacing is None else pd.Timedelta(spacing.usual)


def _spacing(index: pd.Index) -> _Spacing | None:
    """How far apart the rows are, or None for undated data."""
    if not isinstance(index, pd.DatetimeIndex) or len(index) < 2:
        return None
    steps = np.diff((index if index.tz is None else index.tz_convert(None)).to_numpy())
    # Not the median, since with two bars a session every other step is a night.
    usual = np.sort(steps.view(np.int64))[len(steps) * 2 // 5].astype(steps.dtype)
    hours = usual / _HOUR
    unit = next((unit for unit, (least, most) in _UNIT_HOURS.items() if least <= hours < most), "row")
    return _Spacing(steps, usual, unit)


def grid_step(moments: np.ndarray) -> np.timedelta64 | None:
    """The step of the grid that distinct, ascending `moments` keep to, if they do. Trades come at any time."""
    steps = np.diff(moments)
    step = np.sort(steps)[len(steps) // 10]
    share = np.mean(np.abs(steps / step - 1) <= 0.1)
    # Bursts of trades are often one tick of the clock apart.
    return step if share >= (0.25 if step >= np.timedelta64(1, "s") else 0.75) else None


def row_unit(index: pd.Index) -> str:
    """What one row spans, in plain words: trading day, week, month, quarter, year, bar, or else row."""
    spacing = _spacing(index)
    return "row" if spacing is None else spacing.unit


def is_intraday(index: pd.Index) -> bool:
    """Whether rows are usually less than a day apart."""
    return row_unit(index) == "bar"


def regular_unit(index: pd.Index) -> str | None:
    """The `row_unit` where it is a week or more and nearly every step keeps to it, as thin trading does not."""
    spacing = _spacing(index)
    if spacing is None or len(index) < 5 or spacing.unit in ("row", "bar", "trading day"):
        return None
    hours, (least, most) = spacing.steps / _HOUR, _UNIT_HOURS[spacing.unit]
    return spacing.unit if np.mean((hours >= least) & (hours < most)) > 0.8 else None


def session_starts(index: pd.Index) -> np.ndarray:
    """Mark the first bar of each intraday session; all False for daily or undated data.

    A session ends at a pause of more than five bars, or of at least eight hours and more than two bars.
    """
    spacing = _spacing(index)
    if spacing is None or spacing.unit != "bar":
        return np.zeros(len(index), bool)
    steps, bar = spacing.steps, spacing.usual
    return np.r_[True, (steps > (LONGEST_GAP + 1) * bar) | ((steps >= 8 * _HOUR) & (steps > 2 * bar))]


def holes(index: pd.Index, rows: np.ndarray) -> np.ndarray:
    """For each kept row of `index`: 1, or how many usual steps it spans if that is too many for a holiday."""
    kept, longest = index[rows], LONGEST_GAP
    spacing = _spacing(kept)
    if spacing is None:
        steps = np.diff(rows)
    elif spacing.unit == "bar":
        return np.ones(len(rows))
    elif spacing.usual < 48 * _HOUR:
        days = kept.tz_localize(None).to_numpy().astype("datetime64[D]")
        steps, longest = np.busday_count(days[:-1] + 1, days[1:]) + 1, LONGEST_HOLIDAY
    else:
        steps = np.round(spacing.steps / spacing.usual)
    return np.r_[1, np.where(steps > longest + 1, steps, 1)][: len(rows)]
