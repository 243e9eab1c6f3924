"""Rows to longer rows: trades to bars, and bars to days, weeks and months."""

from collections.abc import Hashable
from datetime import timedelta

import numpy as np
import pandas as pd

from odni_torch.data.calendars import grid_step, regular_unit, row_unit, runs
from odni_torch.data.kinds import added_up, usable
from odni_torch.data.notes import Notes, count, label, listing
from odni_torch.errors import require
from odni_torch.options.reading import DAY, RETURN_KINDS, Kind, ReadOptions

# Weeks end on Friday, so that a Sunday session opens the next one.
PERIODS = {"weekly": "W-FRI", "monthly": "M"}
_TICK = timedelta(microseconds=1)
_ENOUGH_STAMPS = 10_000
_LONGEST_PAUSE = np.timedelta64(30, "m")


def require_bars(moments: np.ndarray, where: str = "") -> None:
    """Refuse intraday `moments`, on the local clock, that are trades or that mix whole days with parts of one."""
    moments = np.unique(moments)
    days, rows = np.unique(moments.astype("datetime64[D]"), return_counts=True)
    if (rows > 1).sum() < 3 and rows.max(initial=0) < 3:
        return
    _, start, stop = runs(rows[None] == 1)
    require(
        (stop - start).max(initial=0) < 5,
        f"{where}some dates have one row and others several, such as {days[rows.argmin()]} and "
        f"{days[rows.argmax()]}, so daily and intraday rows are mixed. Pass --frequency daily to take each day's "
        "last price, or choose one sort with --start and --end.",
    )
    require(
        rows.max() < 10 or grid_step(moments) is not None,
        f"{where}the rows come at irregular times, as trades do, and a lag would have no length. "
        "Pass --frequency to make bars of them, such as 1s or 5min, and --session 09:30-16:00 to keep regular hours.",
    )


def check_sessions(options: ReadOptions, notes: Notes, *, has_times: bool, in_utc: bool) -> None:
    """Speak up where the options on sessions would do nothing, or may keep other hours than were meant."""
    require(has_times or not options.session, "session has no effect without times of day. Leave it out.")
    if options.cross_sessions and not has_times:
        notes.warn("cross_sessions has no effect without times of day.")
    if options.session and in_utc and not options.hours().zone:
        notes.warn(
            f"The times are in UTC, so the session is {options.session} UTC. For a market's own hours, "
            f"name its zone, as in --session '{options.session} America/New_York'."
        )


def bar_starts(moments: pd.DatetimeIndex, options: ReadOptions) -> tuple[np.ndarray, pd.DatetimeIndex]:
    """Which `moments` are in the session, and the start of each one's bar, counted from the session's opening."""
    opens, length, zone = options.hours()
    require(
        moments.tz is not None or not zone,
        f"the times have no time zone, so they cannot be turned into {zone}'s. Give the session in their own hours.",
    )
    moments = (moments.tz_convert(zone) if zone else moments).as_unit("us")
    clock = moments.tz_localize(None).to_numpy()
    # In whole microseconds and in place, since there may be millions.
    since_open = clock.view(np.int64) - opens // _TICK
    since_open %= DAY // _TICK
    inside = since_open < length // _TICK
    require(
        inside.any(), f"no row falls within the session {options.session}. Check the hours and the time zone."
    )
    if (bar := options.bar()) is None:
        return inside, moments
    if bar == DAY:
        # A session that runs past midnight belongs to the day on which it ends.
        closes = clock + (length // _TICK - 1 - since_open)
        return inside, pd.DatetimeIndex(closes.astype("datetime64[D]").astype(clock.dtype), name=moments.name)
    stamps = np.unique(clock[:_ENOUGH_STAMPS])
    if len(stamps) > 1 and (step := grid_step(stamps)) is not None:
        ratio = np.timedelta64(bar) / step
        require(
            ratio > 10 or (round(ratio) and abs(ratio - round(ratio)) < 0.05 * ratio),
            f"the rows are {pd.Timedelta(step).to_pytimedelta()} apart, so they make no bars of {options.frequency}. "
            "Give a multiple of that.",
        )
    since_open %= bar // _TICK
    return inside, moments - since_open.view("timedelta64[us]")


def in_bars(table: pd.DataFrame, kind: Kind, options: ReadOptions) -> pd.DataFrame:
    """`table` in the session's hours, with a row per bar or day. A bar with no value is missing."""
    if not (options.frequency or options.session):
        return table
    require(isinstance(table.index, pd.DatetimeIndex), "a frequency or a session needs dates. Leave it out.")
    if table.index.is_normalized and not options.makes_bars():
        return table
    inside, starts = bar_starts(table.index, options)
    table = _gathered(table[inside], starts[inside], kind)
    if (bar := options.bar()) is None or bar == DAY:
        return table
    # A pause is no break in the session, and its empty bars keep every lag the same length.
    pauses = (table.index[1:] - table.index[:-1]).to_numpy()
    rows = np.r_[np.where(pauses <= _LONGEST_PAUSE, pauses // np.timedelta64(bar), 1).clip(1), 1]
    require(
        rows.sum() * table.shape[1] <= max(20_000_000, 100 * table.count().sum()),
        f"over 99% of the bars of {options.frequency} would be empty. Give a longer frequency.",
    )
    steps = np.arange(rows.sum()) - np.repeat(np.cumsum(rows) - rows, rows)
    return table.reindex(table.index.repeat(rows) + steps * np.timedelta64(bar))


def _gathered(table: pd.DataFrame, groups: pd.Index, kind: Kind) -> pd.DataFrame:
    """A row for each of the rows' `groups`: the last price or level, the total return, or the mean value."""
    if groups.is_unique:
        return table.set_axis(groups)
    table = table.where(usable(table.to_numpy(), kind))
    if kind in RETURN_KINDS:
        return added_up(table, groups, kind)
    return table.groupby(groups).agg("mean" if kind == "values" else "last")


def at_frequency(
    table: pd.DataFrame, kind: Kind, options: ReadOptions, notes: Notes
) -> tuple[pd.DataFrame, str | None]:
    """`table`, already `in_bars`, in any longer periods; and any reason why its series cannot share a calendar."""
    if options.frequency in PERIODS:
        table = _in_periods(table, kind, str(options.frequency), notes)
    if options.frequency:
        notes.say(
            f"Made {options.frequency}{' bars' * options.makes_bars()}, which gives {count(len(table), 'row')}."
        )
    if options.calendar == "common" or options.makes_bars():
        return table, None
    return _lined_up(table, kind, notes)


def _in_periods(table: pd.DataFrame, kind: Kind, frequency: str, notes: Notes) -> pd.DataFrame:
    """A row per whole week or month, under its last date."""
    unit = row_unit(table.index)
    require(
        unit not in ("quarter", "year") and (unit, frequency) != ("month", "weekly"),
        f"the data has a value each {unit}, so it cannot be made {frequency}. Leave the frequency out.",
    )
    table = table[usable(table.to_numpy(), kind).any(axis=1)]
    days = table.index.tz_localize(None).normalize()
    periods = days.to_period(PERIODS[frequency])
    table = _gathered(table, periods, kind).set_axis(days[~periods.duplicated(keep="last")])
    noun = frequency.removesuffix("ly")
    if unit in (noun, "month"):
        return table
    # Of the first period, prices and levels use only the end.
    for end in (-1,) if kind in ("prices", "levels") else (-1, 0):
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


def _lined_up(table: pd.DataFrame, kind: Kind, notes: Notes) -> tuple[pd.DataFrame, str | None]:
    """`table` with one row a period, where weekly or monthly series date a few periods differently.

    Also gives the reason, if there is one, why the series cannot share a calendar.
    """
    if not (isinstance(table.index, pd.DatetimeIndex) and np.isnan(table.to_numpy().min(initial=0))):
        return table, None
    present = ~np.isnan(table.to_numpy().T)
    if mixture := _doubt_frequencies(table, present):
        return table, mixture
    own = table.index[present[present.sum(axis=1).argmax()]]
    if row_unit(own) == "trading day" and row_unit(table.index) == "bar":
        return table, (
            "Daily series are stamped at different times of day, so each day has several rows. "
            "Give each its local dates, as tz_localize(None).normalize() does, before joining them."
        )
    if (unit := regular_unit(own)) not in ("week", "month"):
        return table, None
    frequency = "weekly" if unit == "week" else "monthly"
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
    return _in_periods(table, kind, frequency, notes), None


def _doubt_frequencies(table: pd.DataFrame, present: np.ndarray) -> str | None:
    """Why the series cannot share a calendar, if some are weekly or slower and others are not."""
    counts = present.sum(axis=1)
    usual = row_unit(table.index[present[counts.argmax()]])
    by_unit: dict[str, list[Hashable]] = {usual: []}
    days = (table.index - table.index[0]).days.to_numpy()
    spans = days[-1 - present[:, ::-1].argmax(axis=1)] - days[present.argmax(axis=1)]
    is_sparse = (counts < 0.6 * len(table)) & (spans > 3 * counts)
    for column, name in zip(np.flatnonzero(counts), table.columns[counts > 0].tolist(), strict=True):
        unit = regular_unit(table.index[present[column]]) if is_sparse[column] else None
        by_unit.setdefault(unit or usual, []).append(name)
    if not (others := sorted(by_unit.keys() - {usual})):
        return None
    spelled = {"bar": "intraday", "trading day": "daily", "row": "irregular"}
    groups = "; ".join(
        f"{listing(by_unit[unit], 4)} {'is' if len(by_unit[unit]) == 1 else 'are'} {spelled.get(unit, f'{unit}ly')}"
        for unit in [usual, *others]
    )
    remedy = "Choose one sort with --assets"
    if set(others) <= {"week", "month"}:
        remedy += f", or pass --frequency {'monthly' if 'month' in others else 'weekly'}"
    return f"The series differ in frequency: {groups}. {remedy}."
