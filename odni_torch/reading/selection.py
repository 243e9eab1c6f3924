"""The user's choice of assets and dates."""

import difflib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.calendars import row_unit
from odni_torch.data.notes import Notes, count, label, listing
from odni_torch.errors import InputError, require
from odni_torch.options.reading import Kind, ReadOptions

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
# A series of weekdays that moves by one row may have to pass a weekend.
_ROWS_A_MOVE = 3


def _named(entries: Sequence[str], known: Collection[str]) -> list[str]:
    """Entries split at commas, except where a comma is part of a name."""
    parts = ([entry] if entry in known else entry.split(",") for entry in entries)
    return list(dict.fromkeys(name.strip() for names in parts for name in names if name.strip()))


def resolve(entries: Sequence[str], known: Collection[str], flag: str) -> list[str]:
    """The assets that an option names. Each must be `known`."""
    names = _named(entries, known)
    for name in names:
        if name not in known:
            folded = {each.upper(): each for each in known}
            close = [folded[match] for match in difflib.get_close_matches(name.upper(), folded)]
            raise InputError(f"{flag}: no series is named {label(name)!r}. Try {listing(close or known)}.")
    return names


def is_wanted(names: Sequence[str], options: ReadOptions) -> np.ndarray:
    known = set(names)
    wanted = set(_named(options.assets, known)) if options.assets else known
    wanted = wanted - set(_named(options.exclude, known))
    return np.array([name in wanted for name in names], bool)


def invert(table: pd.DataFrame, kind: Kind, options: ReadOptions, notes: Notes) -> list[str]:
    """Turn over, in place, the series that `--invert` names, and give their names."""
    names = dict.fromkeys(table.columns.tolist())
    is_all = options.invert == ("all",) and "all" not in names
    if inverted := list(names) if is_all else resolve(options.invert, names, "--invert"):
        series = table[inverted]
        table[inverted] = 1 / series.where(series != 0) if kind == "prices" else -series
        notes.say(f"Inverted {listing(inverted)}.")
    return inverted


def rows_to_read(moments: pd.Index, where: str, options: ReadOptions) -> np.ndarray:
    """The rows from `--start` to `--end`, and those that `--shift` may move there."""
    keep = _in_range(moments, where, options)
    if keep.all() or not keep.any() or not (spare := _ROWS_A_MOVE * _longest_shift(options)):
        return keep
    place = pd.factorize(moments, sort=True)[0]
    return (place >= place[keep].min() - spare) & (place <= place[keep].max() + spare)


def _in_range(moments: pd.Index, where: str, options: ReadOptions) -> np.ndarray:
    keep = np.ones(len(moments), bool)
    if options.start or options.end:
        require(
            moments.dtype.kind == "M", f"{where}: there are no dates for --start or --end. Leave them out."
        )
    if options.start:
        keep &= moments >= _moment(options.start, moments)
    if options.end:
        # A date with no time takes in the whole day.
        end = _moment(options.end, moments)
        keep &= moments <= end if end != end.normalize() else moments < end + pd.DateOffset(days=1)
    return keep


def shifted(table: pd.DataFrame, options: ReadOptions, notes: Notes) -> pd.DataFrame:
    """`table` with the series that `--shift` names moved along its dates, which grow at the ends as needed."""
    shifts = options.shifts()
    resolve(list(shifts), dict.fromkeys(table.columns.tolist()), "--shift")
    if not (shifts := {name: rows for name, rows in shifts.items() if rows}):
        return table
    table = table.dropna(how="all")
    index, reach = table.index, _longest_shift(options)
    require(
        reach < len(index), f"--shift {reach} is past the {count(len(index), 'row')} of data. Give fewer."
    )
    unit = row_unit(index)
    step = _step(index, unit)
    ends = [
        end + step * way * rows
        for end, way in ((index[0], -1), (index[-1], 1))
        for rows in range(1, _ROWS_A_MOVE * reach + 1)
    ]
    table = table.reindex(index.union(pd.Index(ends, dtype=index.dtype, name=index.name)))
    weekend = table.index.day_of_week > 4 if unit == "trading day" else np.zeros(len(table), bool)
    for name, rows in shifts.items():
        # Beside series that trade all week, one that never does moves from Monday to Friday.
        series = table[name]
        table[name] = (series if series[weekend].count() else series[~weekend]).shift(rows)
    moves = (
        f"{name} ({count(abs(rows), 'row')} {'later' if rows > 0 else 'earlier'})"
        for name, rows in shifts.items()
    )
    notes.say(f"Shifted {listing(moves)}.")
    return table[_in_range(table.index, "", options)].dropna(how="all").copy()


def _longest_shift(options: ReadOptions) -> int:
    return max(map(abs, options.shifts().values()), default=0)


def _step(index: pd.Index, unit: str) -> Any:
    """What leads from one row's label to the next."""
    if months := _MONTHS.get(unit):
        return pd.offsets.MonthEnd(months) if index.is_month_end.all() else pd.DateOffset(months=months)
    if unit == "trading day" and index.day_of_week.max() < 5:
        return pd.offsets.BDay()
    return pd.Series(index).diff().mode()[0]


def _moment(text: str, moments: pd.Index) -> pd.Timestamp:
    """The time that `text` gives, on the clock of `moments` unless it has an offset of its own."""
    moment = pd.Timestamp(text)
    if moment.tz:
        return moment.tz_convert(moments.tz)
    return moment.tz_localize(moments.tz, ambiguous=True, nonexistent="shift_forward")
