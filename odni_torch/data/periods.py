"""Rows to coarser rows: weeks and months."""

import numpy as np
import pandas as pd

from odni_torch.data.calendars import regular_unit, row_unit
from odni_torch.data.health import doubt_frequencies
from odni_torch.data.kinds import added_up, usable
from odni_torch.data.notes import Notes, count, label, listing
from odni_torch.errors import require
from odni_torch.options.reading import Frequency, Kind, ReadOptions

# Weeks end on Friday, so that a Sunday session opens the next one.
PERIODS = {"weekly": "W-FRI", "monthly": "M"}


def at_frequency(
    table: pd.DataFrame, kind: Kind, options: ReadOptions, notes: Notes
) -> tuple[pd.DataFrame, str | None]:
    """`table` at the chosen frequency, and the reason, if there is one, why its series cannot share a calendar."""
    if options.frequency:
        table = resampled(table, kind, options.frequency, notes)
        notes.say(f"Made {options.frequency}, which gives {count(len(table), 'row')}.")
    return lined_up(table, kind, notes) if options.calendar != "common" else (table, None)


def resampled(table: pd.DataFrame, kind: Kind, frequency: Frequency, notes: Notes) -> pd.DataFrame:
    """A row per whole week or month, under its last date: the last price, the total return or the mean value."""
    require(isinstance(table.index, pd.DatetimeIndex), f"a {frequency} frequency needs dates. Leave it out.")
    unit = row_unit(table.index)
    require(
        unit not in ("quarter", "year") and (unit, frequency) != ("month", "weekly"),
        f"the data has a value each {unit}, so it cannot be made {frequency}. Leave the frequency out.",
    )
    table = table.where(usable(table.to_numpy(), kind)).dropna(how="all")
    days = table.index.tz_localize(None).normalize()
    periods = days.to_period(PERIODS[frequency])
    if kind in ("returns", "log_returns"):
        table = added_up(table, periods, kind)
    else:
        table = table.groupby(periods).agg("mean" if kind == "values" else "last")
    table = table.set_axis(days[~periods.duplicated(keep="last")])
    noun = frequency.removesuffix("ly")
    # Of the first period, prices and levels use only the end.
    for end in () if unit in (noun, "month") else (-1,) if kind in ("prices", "levels") else (-1, 0):
        if len(table) > 1 and _next_trading_day(days, end).to_period(periods.freq) == periods[end]:
            notes.warn(f"Left out the {noun} to {label(table.index[end])}: the data cover only part of it.")
            table = table.drop(table.index[end])
    return table


def _next_trading_day(days: pd.DatetimeIndex, end: int) -> pd.Timestamp:
    """The day on which a row would come after the last of `days` (`end` is -1), or before the first (0)."""
    nearby = days.unique()[-60:] if end else days.unique()[:60]
    traded = np.bincount(nearby.day_of_week, minlength=7) > 0.1 * len(nearby)
    step = pd.offsets.CustomBusinessDay(weekmask=traded.tolist(), holidays=[f"{days[0].year}-01-01"])
    return days[-1] + step if end else days[0] - step


def lined_up(table: pd.DataFrame, kind: Kind, notes: Notes) -> tuple[pd.DataFrame, str | None]:
    """`table` with one row a period, where weekly or monthly series date a few periods differently.

    Also gives the reason, if there is one, why the series cannot share a calendar.
    """
    present = ~np.isnan(table.to_numpy().T)
    if present.all() or not isinstance(table.index, pd.DatetimeIndex):
        return table, None
    if mixture := doubt_frequencies(table, present):
        return table, mixture
    own = table.index[present[present.sum(axis=1).argmax()]]
    if row_unit(own) == "trading day" and row_unit(table.index) == "bar":
        return table, (
            "Daily series are stamped at different times of day, so each day has several rows. "
            "Give each its local dates, as tz_localize(None).normalize() does, before joining them."
        )
    if (unit := regular_unit(own)) not in ("week", "month"):
        return table, None
    frequency: Frequency = "weekly" if unit == "week" else "monthly"
    days = pd.Series(table.index[present.any(axis=0)].tz_localize(None))
    ends = days.groupby(days.dt.to_period(PERIODS[frequency])).agg(["first", "last"])
    apart = ends["last"] - ends["first"]
    # Holidays and weekends move a period's last day by a few days, and only now and then.
    wide = apart > pd.Timedelta(days=3 if unit == "week" else 4)
    if wide.mean() > 0.1 or apart.median() > pd.Timedelta(days=1):
        first, last = ends.loc[apart.idxmax()]
        return table, (
            f"The series are {frequency} but dated on different days, such as {listing([first, last])}. "
            f"Pass --frequency {frequency} if such dates stand for the same {unit}, or choose one sort with --assets."
        )
    if len(ends) == len(days) or wide.any():
        return table, None
    notes.say(f"Some {unit}s end on different days in different series, and each was made one row.")
    return resampled(table, kind, frequency, notes), None
