"""A monitor's indicators and an index's returns, checked and put on one calendar."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from odni_torch.data.calendars import LONGEST_GAP, is_intraday
from odni_torch.data.notes import count, label, listing
from odni_torch.errors import InputError, require
from odni_torch.options.forecast import ForecastOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.results import load
from odni_torch.results.archive import reporting_damage
from odni_torch.results.exports import read_csv
from odni_torch.results.ownership import read_header, sha256

_STAND_INS = {"density": "triggered_share", "distance": "breadth"}
# How a monitor's indicators.csv begins, until a spreadsheet rewrites it.
_OWN_START = re.compile(rb"date,assets,.*\n(\d{4}-\d\d-\d\d|\d+,)")


class Aligned(NamedTuple):
    returns: pd.Series  # on the index's own calendar, with NaN through long gaps
    days: pd.DataFrame  # index_return, density and distance on shared dates; all NaN through long gaps
    notes: list[str]


def indicator_table(indicators: Any) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """The table that the caller means, and a record of the file that it came from."""
    if isinstance(indicators, str | Path):
        path = Path(indicators)
        # The archive has the whole history, while indicators.csv starts at the monitor's `since`.
        if (read_header(path) or {}).get("kind") == "monitor":
            monitor = load(path)
            return monitor.history().table, [_record(path / monitor.archive_name())]
        file = path / "indicators.csv" if path.is_dir() else path
        require(file.is_file(), f"{file}: no such file. Give the folder that odni monitor wrote.")
        return _read(file), [_record(file)]
    table = indicators.history().table if hasattr(type(indicators), "history") else indicators
    require(
        isinstance(table, pd.DataFrame), "indicators must be a Monitor, its folder, a file or a DataFrame."
    )
    return table, []


def _record(file: Path) -> dict[str, Any]:
    return {"path": str(file), "sha256": sha256(file), "bytes": file.stat().st_size}


def _read(file: Path) -> pd.DataFrame:
    with reporting_damage(file), file.open("rb") as stream:
        if _OWN_START.match(stream.read(4096)):
            return read_csv(file)
    from odni_torch.reading import loading

    # The numbers as they stand. A cell that is not one is missing, and `align` reports its date.
    table = loading.load(file, ReadOptions(kind="prices", layout="wide")).table
    return table.rename(columns=str.lower).reset_index(names="date")


def with_stand_ins(table: pd.DataFrame, options: ForecastOptions) -> tuple[ForecastOptions, tuple[str, ...]]:
    """`options` with the market-wide indicators where a monitor skipped its pairwise fits, and a remark on it."""
    filled = table.count()
    if filled.get("density", 0) >= filled.get("triggered_share", 0):
        return options, ()
    used = {role: name for role, name in _STAND_INS.items() if getattr(options, role) == role}
    names = " and ".join(name.replace("_", " ") for name in used.values())
    remark = f"The tests use {names}, since the monitor did not measure {' and '.join(used)} on every date."
    return ForecastOptions.among(options.keywords() | used), (remark,) * bool(used)


def align(indicators: pd.DataFrame, returns: pd.DataFrame, options: ForecastOptions, where: str) -> Aligned:
    """`where` names the indicators in messages."""
    table = _indicator_columns(indicators, options, where)
    series = _index_returns(returns)
    shared = table.index.intersection(series.index)
    require(
        len(shared),
        f"{where} ({_span(table.index)}) and the index ({_span(series.index)}) share no date. "
        "Give the index over the period that the monitor covered.",
    )
    both = table.join(series.rename("index_return"), how="outer")[["index_return", "density", "distance"]]
    usable = both.notna().all(axis=1)
    require(usable.any(), f"{where}: no date has both indicators and an index return. Check the columns.")
    period = both.loc[usable.idxmax() : usable[::-1].idxmax()]
    days = _close_gaps(period.where(usable, axis=0))
    lacking = period.index[period["index_return"].notna() & ~usable.loc[period.index]]
    require(
        len(lacking) < usable.sum(),
        f"{where}: {len(lacking):,} of the index's days have no indicators, and one-day forecasts need them "
        "daily. Run the monitor on every day.",
    )
    longest = usable.loc[days.index].groupby(days["index_return"].isna().cumsum()).sum().max()
    require(
        longest > options.window,
        f"{where} and the index share at most {count(longest, 'day')} in a row, and a window of "
        f"{options.window} needs {options.window + 1}. Give a longer history, or lower window.",
    )
    unmatched = period.index[period["index_return"].isna()]
    notes = [
        f"Left out {count(len(dates), 'date')} with no {what}: {listing(dates, 3)}."
        for what, dates in (("indicators", lacking), ("index return", unmatched))
        if len(dates)
    ]
    return Aligned(_close_gaps(both[["index_return"]])["index_return"], days, notes)


def _close_gaps(table: pd.DataFrame) -> pd.DataFrame:
    """Windows close up over a short gap, such as a holiday on one side only; none spans a long one."""
    missing = table["index_return"].isna()
    return table[~missing | (missing.groupby((~missing).cumsum()).transform("sum") > LONGEST_GAP)]


def _indicator_columns(indicators: pd.DataFrame, options: ForecastOptions, where: str) -> pd.DataFrame:
    require(
        "date" in indicators or not isinstance(indicators.index, pd.RangeIndex),
        f"{where}: no column 'date' among {listing(indicators.columns)}. Give a monitor's indicators.",
    )
    table = indicators.set_index("date") if "date" in indicators else indicators
    columns = {}
    for role, name in (("density", options.density), ("distance", options.distance)):
        name = name if name in table else name.lower()
        require(
            name in table,
            f"{where}: no column '{name}' among {listing(table.columns)}. Name one with the {role} option.",
        )
        columns[role] = _numbers(table[name], f"{where}, column '{name}'")
    return _dated(pd.DataFrame(columns), where)


def _index_returns(table: pd.DataFrame) -> pd.Series:
    require(
        table.shape[1] == 1,
        f"the index has {table.shape[1]} series ({listing(table.columns)}). Pass one, or choose it with --assets.",
    )
    series = _dated(table, "the index").iloc[:, 0]
    require(
        (series < 0).any(),
        "the index has no negative return, so these may be prices. Pass returns, as to_returns gives them.",
    )
    return series


def _numbers(column: pd.Series, where: str) -> pd.Series:
    values = pd.to_numeric(column, errors="coerce").astype(float)
    bad = column[(column.notna() & ~np.isfinite(values)).to_numpy()]
    if len(bad):
        raise InputError(
            f"{where}: '{label(bad.iloc[0])}' on {label(bad.index[0])} is not a finite number. "
            "Correct it or leave it empty."
        )
    return values


def _dated(table: pd.DataFrame, where: str) -> pd.DataFrame:
    """In time order, as files are read: local dates, intraday stamps in UTC, or row numbers."""
    dates = table.index
    if getattr(dates, "tz", None) and is_intraday(dates):
        dates = dates.tz_convert(None)
    if not pd.api.types.is_integer_dtype(dates):
        # Dropping an offset from the text keeps local time even where daylight saving changes it.
        text = dates.astype(str).str.replace(r"(?<=:\d\d)(Z|[+-]\d\d:\d\d)$", "", regex=True)
        dates = pd.to_datetime(text, format="ISO8601", errors="coerce")
        if dates.hasnans:
            bad = label(table.index[dates.isna()][0])
            raise InputError(f"{where}: '{bad}' is not a date. Write dates as YYYY-MM-DD.")
    require(
        dates.is_unique,
        f"{where}: {listing(dates[dates.duplicated()], 3)} occurs twice. Keep one row a date.",
    )
    return table.set_axis(dates.rename("date")).sort_index()


def _span(dates: pd.Index) -> str:
    return f"{label(dates[0])} to {label(dates[-1])}" if len(dates) else "empty"
