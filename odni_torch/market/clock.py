"""A market's clock: what one row spans, where sessions begin, and each row's place in the day or the week."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from odni_torch.data.calendars import row_unit, session_starts, usual_step
from odni_torch.data.notes import count

_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
# Daily or intraday data are out of date after this many weekdays, and slower data after this many steps.
_STALE_WEEKDAYS, _STALE_STEPS = 3, 2.5


@dataclass(frozen=True)
class Step:
    """What one row spans, and the words for it. A result can store it.

    Attributes
    ----------
    unit
        ``"trading day"``, ``"week"``, ``"month"``, ``"quarter"``, ``"year"``, ``"bar"``, or ``"row"`` if undated.
    seconds
        The length of a bar, where it is known.
    """

    unit: str
    seconds: float | None = None

    @classmethod
    def of(cls, dates: pd.Index) -> Self:
        unit, length = row_unit(dates), usual_step(dates)
        return cls(unit, length.total_seconds() if unit == "bar" and length else None)

    @property
    def name(self) -> str:
        """One row, as a noun that takes a plural: "trading day", "5-minute bar"."""
        if self.seconds is None:
            return self.unit
        number, unit = _in_whole_units(self.seconds)
        return f"{number:g}-{unit} bar"

    def span(self, rows: int) -> str:
        """The time that some rows take: "10 trading days", "50 minutes"."""
        if self.seconds is None:
            return count(rows, self.unit)
        number, unit = _in_whole_units(rows * self.seconds)
        return f"{number:g} {unit}{'s' * (number != 1)}"

    def ahead(self, rows: int = 1) -> str:
        """When a forecast applies: "on the next trading day", "over the next 5 minutes"."""
        if rows > 1 or self.seconds is not None:
            return f"over the next {self.span(rows).removeprefix('1 ')}"
        return f"{'on' if self.unit in ('trading day', 'bar', 'row') else 'in'} the next {self.unit}"

    def later(self, rows: int = 1) -> str:
        """When a move follows another: "the next trading day", "5 minutes later", "on the same date"."""
        if rows == 0:
            return "on the same date"
        return f"the next {self.unit}" if rows == 1 and self.seconds is None else f"{self.span(rows)} later"


@dataclass(frozen=True, eq=False)
class Clock:
    """The `dates` of a market's rows, in its own time zone. With `cross_sessions`, lags reach over the night."""

    dates: pd.Index
    cross_sessions: bool = False

    @cached_property
    def step(self) -> Step:
        return Step.of(self.dates)

    @property
    def is_intraday(self) -> bool:
        return self.step.unit == "bar"

    @cached_property
    def session_starts(self) -> np.ndarray:
        """Marks the first bar of each session. All False unless the data are intraday."""
        return session_starts(self.dates)

    @property
    def sessions(self) -> np.ndarray | None:
        """Each row's session, numbered; None where no lag is cut by a break."""
        starts = self.session_starts
        return starts.cumsum() if starts[1:].any() and not self.cross_sessions else None

    @cached_property
    def minute_of_day(self) -> np.ndarray | None:
        """Each bar's time of day on the local clock, which names its slot in any sample; None unless intraday."""
        return (60 * self.dates.hour + self.dates.minute).to_numpy() if self.is_intraday else None

    @cached_property
    def slots(self) -> np.ndarray | None:
        """``[calendar, row]``: each row's time of day, or else its weekday and its place in the quarter."""
        if not isinstance(self.dates, pd.DatetimeIndex):
            return None
        if (minutes := self.minute_of_day) is not None:
            return np.unique(minutes, return_inverse=True)[1][None]
        weekday = np.unique(self.dates.day_of_week, return_inverse=True)[1]
        months = self.dates.tz_localize(None).to_numpy().astype("datetime64[M]").astype(int)
        _, first_rows, quarter = np.unique(months // 3, return_index=True, return_inverse=True)
        return np.stack([weekday, np.arange(len(months)) - first_rows[quarter]])

    def days_overdue(self, now: pd.Timestamp | None = None) -> int | None:
        """The age of the last row in days, if newer rows should exist by `now`."""
        if not isinstance(self.dates, pd.DatetimeIndex):
            return None
        last, now = self.dates[-1].tz_localize(None), now or pd.Timestamp.now()
        if self.step.unit in ("trading day", "bar"):
            is_overdue = np.busday_count(last.date(), now.date()) > _STALE_WEEKDAYS
        else:
            is_overdue = now - last > _STALE_STEPS * self.dates.diff().median()
        return (now - last).days if is_overdue else None


def _in_whole_units(seconds: float) -> tuple[float, str]:
    unit = next((unit for unit, length in _SECONDS.items() if seconds % length == 0), "second")
    return seconds / _SECONDS[unit], unit
