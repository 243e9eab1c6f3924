"""Each row's place in the timetable that volatility may follow, and the places of the rows to come."""

import numpy as np
import pandas as pd

from odni_torch.market import Clock

# A slot is a regular one if it has returns at least this often, beside the commonest.
_REGULAR = 0.25


def slots_of(clock: Clock) -> np.ndarray:
    """Each row's minute of the day; its weekday, in daily data; and otherwise 0. These name a slot in any sample."""
    if (minutes := clock.minute_of_day) is not None:
        return minutes.astype(np.int64)
    if isinstance(clock.dates, pd.DatetimeIndex) and clock.step.unit == "trading day":
        return clock.dates.day_of_week.to_numpy(np.int64)
    return np.zeros(len(clock.dates), np.int64)


def slots_ahead(slots: np.ndarray, traded: np.ndarray, rows: int) -> np.ndarray:
    """The slots of the next `rows` rows: the regular ones in turn, going by the rows so far that `traded`."""
    known, counts = np.unique(slots[traded], return_counts=True)
    regular = known[counts >= _REGULAR * counts.max()]
    return regular[(np.searchsorted(regular, slots[-1], side="right") + np.arange(rows)) % len(regular)]


def leaves_out_nights(clock: Clock, returns: pd.DataFrame) -> bool:
    """Whether intraday `returns` have breaks between their sessions, and no moves across them."""
    nights = np.flatnonzero(clock.session_starts)[1:]
    return len(nights) > 0 and returns.iloc[nights].isna().to_numpy().mean() > 0.5
