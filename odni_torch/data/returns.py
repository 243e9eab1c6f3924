"""Prices to log returns. Missing stays missing: nothing is filled, and no gap becomes a zero."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd

from odni_torch.data.calendars import (
    LONGEST_GAP,
    bridged_gaps,
    holes,
    kept_dates,
    regular_unit,
    row_unit,
    session_starts,
)
from odni_torch.data.dataset import remembering
from odni_torch.data.frames import as_table
from odni_torch.data.health import doubt_frequencies, report_dropped
from odni_torch.data.jumps import without_false_jumps
from odni_torch.data.kinds import doubt_prices, series_kinds, usable
from odni_torch.data.notes import Notes, listing
from odni_torch.errors import require
from odni_torch.options.reading import Calendar, Frequency, Kind, ReadOptions

# Weeks end on Friday, so that a Sunday session opens the next one.
_PERIODS = {"weekly": "W-FRI", "monthly": "M"}


def to_returns(
    prices: Any,
    calendar: Calendar = "majority",
    *,
    cross_sessions: bool = False,
    kind: Literal["prices", "levels"] | None = None,
    frequency: Frequency | None = None,
) -> pd.DataFrame:
    """Log returns of a table of prices.

    Dates are dropped before differencing, with a warning. A return spans at most five dates that its asset
    missed, or a whole market's holiday. Prices that are not positive and finite count as missing, and so do
    slipped decimal points and the splits of plainly unadjusted prices.

    Parameters
    ----------
    prices
        A pandas, polars or Arrow table, or an array, with a row per date and a column per asset. Of yfinance's
        two levels of columns, the adjusted close is taken, else the close.
    calendar
        Dates to keep: those with a ``"majority"`` of the traded assets, ``"all"``, or those ``"common"`` to
        all, which is the paper's rule and differences the complete dates as they stand.
    cross_sessions
        Keep the return across each break in intraday data.
    kind
        ``"levels"`` gives first differences, for yields and spreads. ``"prices"`` confirms values that do not
        look like prices, which otherwise warn.
    frequency
        ``"weekly"`` or ``"monthly"`` takes the last price of each period.

    Returns
    -------
    DataFrame
        A row per date, oldest first, and a column per asset.

    Examples
    --------
    >>> returns = odni.to_returns(odni.load_fx(), frequency="weekly")
    """
    require(kind in (None, "prices", "levels"), f"kind is {kind!r}, and must be 'prices' or 'levels'.")
    options = ReadOptions(calendar=calendar, cross_sessions=cross_sessions, frequency=frequency)
    table, notes = as_table(prices, "prices"), Notes()
    values = table.to_numpy()
    if kind is None:
        kinds = series_kinds(values)
        require(
            "prices" in kinds or "returns" not in kinds,
            "these values change sign from row to row, so they are returns already. Use them as they are.",
        )
        if doubt := doubt_prices(table, notes):
            notes.warn(f"{doubt} Pass kind='levels' for differences, or kind='prices' if they are prices.")
    held: Kind = kind or "prices"
    unusable = (~np.isnan(values) & ~usable(values, held)).any(axis=0)
    if unusable.any():
        rule = "Prices that are not positive and finite" if held == "prices" else "Infinite values"
        notes.warn(f"{rule} count as missing: {listing(table.columns[unusable])}.")
    table = resampled(table, held, frequency)
    table, mixture = lined_up(table, held, notes) if calendar != "common" else (table, None)
    if mixture:
        notes.warn(mixture)
    returns, kept = returns_of(table, held, options)
    report_dropped(table, kept, held, options, notes)
    returns, _ = without_false_jumps(returns, held, notes)
    notes.issue()
    return remembering(returns, held)


def returns_of(table: pd.DataFrame, kind: Kind, options: ReadOptions) -> tuple[pd.DataFrame, np.ndarray]:
    """What the analyses take from a clean table of this kind, and which of its rows the calendar kept."""
    # Asset by asset in memory, as pandas holds it.
    series = table.to_numpy().T
    present = usable(series, kind)
    kept = kept_dates(present.T, options.calendar)
    rows = np.flatnonzero(kept)
    index = table.index[rows]
    whole = series = series if present.all() else np.where(present, series, np.nan)
    if not kept.all():
        series, present = series.take(rows, axis=1), present.take(rows, axis=1)
    void = np.zeros(len(rows), bool) if options.cross_sessions else session_starts(index)
    if kind in ("prices", "levels"):
        if options.calendar != "common":
            void |= holes(table.index, rows)
        series, index = _changes(series, ~present, void, index, kind), index[1:]
    else:
        series = series.copy()
        if kind != "values":
            _carry_dropped(series, whole, kept)
            series[:, 1:][:, void[1:]] = np.nan
    return pd.DataFrame(series.T, index, table.columns, copy=False), kept


def _changes(
    series: np.ndarray, absent: np.ndarray, void: np.ndarray, index: pd.Index, kind: Kind
) -> np.ndarray:
    """Changes along `series` [asset, date], over short gaps and holidays but never over a `void` step."""
    asset, start, stop = bridged_gaps(absent, index)
    stretch = np.cumsum(void)
    unbroken = stretch[start - 1] == stretch[stop]
    asset, before, after = asset[unbroken], start[unbroken] - 1, stop[unbroken]
    compare = np.divide if kind == "prices" else np.subtract
    with np.errstate(all="ignore"):
        changes = compare(series[:, 1:], series[:, :-1])
        changes[:, void[1:]] = np.nan
        changes[asset, after - 1] = compare(series[asset, after], series[asset, before])
        # Equal moves must give equal returns, or rounding error would decide which of them are in the tail.
        if kind == "prices":
            return np.log(changes, out=changes)
        largest = np.fmax.reduce(np.abs(series), axis=1, initial=1e-100, keepdims=True)
        scale = 10 ** (12 - np.ceil(np.log10(largest)))
        return np.round(changes * scale) / scale


def _compounding(returns: np.ndarray) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The map under which returns add up, and its inverse. Values below -1 are logs or differences already."""
    is_simple = np.fmin.reduce(returns, axis=None, initial=0) >= -1
    return (np.log1p, np.expm1) if is_simple else (np.positive, np.positive)


def _carry_dropped(series: np.ndarray, whole: np.ndarray, kept: np.ndarray) -> None:
    """Compound the returns of `whole` [asset, date] on dropped dates into the next ones of the kept `series`."""
    dropped = np.flatnonzero(~kept & (np.cumsum(kept) > 0))
    asset, place = np.nonzero(~np.isnan(whole[:, dropped]))
    if not len(asset):
        return
    following = np.cumsum(kept)[dropped[place], None] + np.arange(LONGEST_GAP + 1)
    inside = following < series.shape[1]
    traded = inside & ~np.isnan(series[asset[:, None], following * inside])
    lands = traded.any(axis=1)
    date = following[lands, traded[lands].argmax(axis=1)]
    to_sum, from_sum = _compounding(whole)
    with np.errstate(divide="ignore"):
        carried = pd.Series(to_sum(whole[asset, dropped[place]][lands])).groupby([asset[lands], date]).sum()
        cells = carried.index.get_level_values(0), carried.index.get_level_values(1)
        series[cells] = from_sum(to_sum(series[cells]) + carried.to_numpy())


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
    ends = days.groupby(days.dt.to_period(_PERIODS[frequency])).agg(["first", "last"])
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
    return resampled(table, kind, frequency), None


def resampled(table: pd.DataFrame, kind: Kind, frequency: Frequency | None) -> pd.DataFrame:
    """A row per week or month, under its last date: the last price, the compounded return or the mean value."""
    if frequency is None:
        return table
    require(isinstance(table.index, pd.DatetimeIndex), f"a {frequency} frequency needs dates. Leave it out.")
    unit = row_unit(table.index)
    require(
        unit not in ("quarter", "year") and (unit, frequency) != ("month", "weekly"),
        f"the data has a value each {unit}, so it cannot be made {frequency}. Leave the frequency out.",
    )
    table = table.where(usable(table.to_numpy(), kind)).dropna(how="all")
    days = table.index.tz_localize(None).normalize()
    periods = days.to_period(_PERIODS[frequency])
    if kind == "returns":
        to_sum, from_sum = _compounding(table.to_numpy())
        with np.errstate(divide="ignore"):
            table = from_sum(to_sum(table).groupby(periods).sum(min_count=1))
    else:
        table = table.groupby(periods).agg("mean" if kind == "values" else "last")
    return table.set_axis(days[~periods.duplicated(keep="last")])
