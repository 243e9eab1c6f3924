"""Which dates count, and where the record breaks."""

import numpy as np
import pandas as pd

from odni_torch.errors import require
from odni_torch.options.reading import Calendar

# A return across more missing dates than this is missing.
LONGEST_GAP = 5
# An asset is recently traded if it has a value in this many rows before today's, or today.
RECENT_ROWS = 20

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


def _steps(index: pd.Index) -> tuple[np.ndarray, np.timedelta64] | None:
    """The time from each row to the next and the usual such step, or None for undated data."""
    if not isinstance(index, pd.DatetimeIndex) or len(index) < 2:
        return None
    steps = np.diff(
        index.tz_localize(None).to_numpy() if index.tz is None else index.tz_convert(None).to_numpy()
    )
    # Not the median, since with two bars a session every other step is a night.
    return steps, np.sort(steps)[len(steps) * 2 // 5]


def row_unit(index: pd.Index) -> str:
    """What one row spans, in plain words: trading day, week, month, quarter, year, bar, or else row."""
    spacing = _steps(index)
    if spacing is None:
        return "row"
    hours = spacing[1] / _HOUR
    return next((unit for unit, (least, most) in _UNIT_HOURS.items() if least <= hours < most), "row")


def is_intraday(index: pd.Index) -> bool:
    """Whether rows are usually less than a day apart."""
    return row_unit(index) == "bar"


def session_starts(index: pd.Index) -> np.ndarray:
    """Mark the first bar of each intraday session; all False for daily or undated data.

    A session ends at a pause of more than five bars, or of at least eight hours and more than two bars.
    """
    spacing = _steps(index)
    if spacing is None or not is_intraday(index):
        return np.zeros(len(index), bool)
    steps, bar = spacing
    return np.r_[True, (steps > (LONGEST_GAP + 1) * bar) | ((steps >= 8 * _HOUR) & (steps > 2 * bar))]


def long_closures(index: pd.Index, rows: np.ndarray) -> np.ndarray:
    """Mark the kept `rows` of `index` that follow more than five dates with no kept row at all."""
    kept = index[rows]
    spacing = _steps(kept)
    if spacing is None:
        skipped = np.diff(rows) - 1
    elif is_intraday(kept):
        return np.zeros(len(rows), bool)
    elif spacing[1] < 48 * _HOUR:
        days = kept.tz_localize(None).to_numpy().astype("datetime64[D]")
        skipped = np.busday_count(days[:-1] + 1, days[1:])
    else:
        skipped = np.round(spacing[0] / spacing[1]) - 1
    return np.r_[False, skipped > LONGEST_GAP][: len(rows)]
