"""Which column dates the rows, and which rows are data."""

import re
from dataclasses import dataclass, replace
from datetime import timezone, tzinfo
from enum import Enum
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from odni_torch.data.calendars import grid_step
from odni_torch.data.notes import label
from odni_torch.data.periods import require_bars
from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.cells import Cell
from odni_torch.reading.dates import Stamps, is_date, parse_number_dates, parse_text_dates
from odni_torch.reading.structure import Block

_PARTS = ("year", "month", "day")
_DAY = np.timedelta64(1, "D")
_GLANCE = 10_000
# An offset that changes with the seasons names no zone, so these stand for the markets that have one.
_SEASONAL_ZONES = (
    "America/New_York America/Chicago America/Denver America/Los_Angeles America/Sao_Paulo Europe/London "
    "Europe/Berlin Europe/Helsinki Asia/Jerusalem Australia/Sydney Pacific/Auckland"
)


class Dating(Enum):
    """How a table's rows are labelled. Files that are read together must agree."""

    NONE = "no dates"
    DAYS = "dates"
    LOCAL = "intraday times in an unknown zone"
    UTC = "intraday times in a known zone"

    @property
    def has_times(self) -> bool:
        return self in (Dating.LOCAL, Dating.UTC)


@dataclass(frozen=True)
class Timeline:
    """The columns that date the rows, and each row's place among their distinct `cells`.

    The stamps `of_trades` seldom repeat, so each row has its own cell. `quick` are the cells' `iso_stamps`.
    """

    columns: tuple[int, ...]
    codes: np.ndarray
    cells: pa.Array
    numeric: bool
    of_trades: bool
    quick: Stamps | None

    @cached_property
    def numbers(self) -> np.ndarray:
        """The cells of a `numeric` timeline, with NaN for any that is no number."""
        return _numbers(self.cells)


def find_timeline(block: Block, options: ReadOptions) -> Timeline | None:
    """The dates, else a count of steps, else None."""
    if options.date_column is not None:
        if options.date_column.lower() == "none":
            return None
        return timeline_at(block, block.find(options.date_column, "--date-column"), options)
    if dated := block.of_sort(Cell.DATE):
        keys = {column: words.key(block.headings[column]) for column in dated}
        best = min(dated, key=lambda c: (keys[c] not in words.DATES, not words.names_dates(keys[c])))
        return timeline_at(block, best, options)
    keys = {column: words.key(name) for column, name in enumerate(block.headings)}
    parts = [next((column for column in keys if keys[column] == part), None) for part in _PARTS]
    if parts[0] is not None and parts[1] is not None:
        columns = tuple(column for column in parts if column is not None)
        return _timeline(columns, pc.binary_join_element_wise(*map(block.text, columns), "-"), False, options)
    named = [column for column, word in keys.items() if words.names_dates(word)]
    for column in named:
        if block.sorts[column] is Cell.NUMBER and (keys[column] != "data" or _runs_one_way(block, column)):
            return timeline_at(block, column, options)
    numbers = block.of_sort(Cell.NUMBER)
    for column in numbers if len(numbers) > 1 else ():
        timed = keys[column] in words.TIMES or keys[column].endswith("time")
        if (timed or column in numbers[:2]) and _runs_one_way(block, column):
            sample = _sample(block, column)
            stamps = parse_number_dates(sample, options)
            unnamed = keys[column] in words.COUNTERS and (sample % 1 == 0).all()
            if timed or (stamps is not None and (unnamed or sample[0] > 1e7)):
                return timeline_at(block, column, options)
    _refuse_unread_dates(block, named)
    return None


def _refuse_unread_dates(block: Block, named: list[int]) -> None:
    """Dates in an unknown form must not pass for no dates: the rows may be newest first."""
    for column in block.of_sort(Cell.TEXT, Cell.CLOCK, Cell.EMPTY):
        cells = block.text(column, 200).drop_null().to_pylist()
        varied = len(set(cells)) > max(2, len(cells) / 2) and any(map(str.isdigit, cells[0]))
        if column in named or varied:
            example = f"holds {label(cells[0])!r}, which is no known form of date" if cells else "is empty"
            raise InputError(
                f"{block.where}: column {label(block.title(column))} {example}. "
                "Pass a --date-format such as %d/%m/%Y, or --date-column none to take the rows as oldest first."
            )


def _sample(block: Block, column: int) -> np.ndarray:
    cells = pd.Series(block.text(column, 500).to_pylist(), dtype=object)
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    # A blank or a title ends the first table, and a second may count in other units.
    ends = np.flatnonzero(~np.isfinite(numbers))
    numbers = numbers[: ends[0]] if len(ends) and ends[0] >= 5 else numbers
    return numbers[np.isfinite(numbers)]


def _runs_one_way(block: Block, column: int) -> bool:
    steps = np.diff(_sample(block, column))
    steps = steps[steps != 0]
    return len(steps) > 0 and max(np.mean(steps > 0), np.mean(steps < 0)) >= 0.9


def is_counter(block: Block, column: int) -> bool:
    """Whether a column only numbers the rows. The count may run backwards, or start again each year."""
    if not block.cell(0, column).isdigit():
        return False
    sample = _sample(block, column)
    if len(sample) < 2 or (sample % 1).any():
        return False
    if words.key(block.headings[column]) in words.COUNTERS and block.names is not None:
        return _runs_one_way(block, column)
    steps = np.diff(sample)
    if len(sample) < 20:
        return bool(column == 0 and sample[0] in (0, 1) and (steps == 1).all())
    return bool(max(np.mean(steps == 1), np.mean(steps == -1)) > 0.9)


def timeline_at(block: Block, column: int, options: ReadOptions) -> Timeline:
    """The timeline of one column, joined to the time of day where that has a column of its own."""
    cells = block.columns[column]
    is_typed = pa.types.is_timestamp(cells.type)
    has_time = ":" in block.cell(0, column).removesuffix("00:00:00" * is_typed)
    for clock in () if has_time else (column + 1, column - 1):
        if not 0 <= clock < len(block.columns):
            continue
        first = block.cell(0, clock)
        compact = words.key(block.headings[clock]) in words.CLOCKS and first.isdigit() and len(first) <= 6
        if not compact and block.sorts[clock] is not Cell.CLOCK:
            continue
        times = pc.utf8_trim_whitespace(block.text(clock))
        if compact:
            times = pc.utf8_lpad(times, 6 if pc.max(pc.utf8_length(times)).as_py() > 4 else 4, "0")
            times = pc.replace_substring_regex(times, r"^(\d\d)(\d\d)(\d\d)?$", r"\1:\2:\3")
            times = pc.utf8_rtrim(times, ":")
        days = cells.cast(pa.date32()).cast(pa.string()) if is_typed else block.text(column)
        if not options.date_format and block.sorts[column] is Cell.NUMBER:
            # In ISO form, millions of trades dated 20200131 at 9:30:00 can be read the quick way.
            days = pc.replace_substring_regex(days, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
            times = pc.replace_substring_regex(times, r"^\d:", r"0\0")
        cells = pc.binary_join_element_wise(days, times.fill_null(""), " ")
        return _timeline((column, clock), cells, False, options)
    is_numeric = block.sorts[column] is Cell.NUMBER
    return _timeline((column,), cells if is_typed else block.text(column), is_numeric, options)


def _timeline(
    columns: tuple[int, ...], cells: pa.ChunkedArray, numeric: bool, options: ReadOptions
) -> Timeline:
    cells = cells.fill_null("") if cells.null_count else cells
    first = cells[: _GLANCE if options.frequency else 1]
    glance = (
        parse_number_dates(np.nan_to_num(_numbers(first)), options) if numeric else iso_stamps(first, options)
    )
    if of_trades := glance is not None and are_trades(glance.local):
        codes = np.arange(len(cells), dtype=np.int32)
    else:
        encoded = cells.combine_chunks().dictionary_encode()
        codes, cells = encoded.indices.to_numpy(), encoded.dictionary
    is_read = numeric or (of_trades and pa.types.is_timestamp(cells.type))
    return Timeline(
        columns, codes, cells, numeric, of_trades, None if is_read else iso_stamps(cells, options)
    )


def are_trades(moments: np.ndarray) -> bool:
    """Whether the first stamps keep to no grid, or to one of single seconds, within which trades share a stamp."""
    moments = np.unique(moments[:_GLANCE])
    if len(moments) < 2 or np.median(np.diff(moments)) >= np.timedelta64(1, "h"):
        return False
    return (step := grid_step(moments)) is None or bool(step <= np.timedelta64(1, "s"))


def dated_cells(timeline: Timeline, options: ReadOptions) -> np.ndarray:
    """Which of the distinct cells have the shape of a date."""
    if timeline.numeric:
        return np.abs(timeline.numbers) < 2.0**63
    if timeline.quick is not None or pa.types.is_timestamp(timeline.cells.type):
        return np.ones(len(timeline.cells), bool)
    return np.array([is_date(cell, options) for cell in timeline.cells.to_pylist()])


def _numbers(cells: pa.Array) -> np.ndarray:
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), ",", ".")
    return pd.to_numeric(cells.to_numpy(zero_copy_only=False), errors="coerce").astype(float)


def iso_stamps(cells: pa.Array, options: ReadOptions) -> Stamps | None:
    """The quick way, for typed stamps, and for ISO stamps that all have an offset or all have none."""
    is_typed = pa.types.is_timestamp(cells.type)
    form = "stored as dates" if is_typed else "year-first"
    if options.date_format and not is_typed:
        return None
    if not is_typed and re.search(r"\.\d{7}", cells[0].as_py()):
        cells = pc.replace_substring_regex(cells, r"(\.\d{6})\d+", r"\1")
    try:
        if not (cells.type.tz if is_typed else re.search(r":.*[-+Z]", cells[0].as_py())):
            local = cells.cast(pa.timestamp("us")).to_numpy()
            return Stamps(local, np.broadcast_to(np.timedelta64("NaT", "us"), len(local)), form)
        utc = cells.cast(pa.timestamp("us", "UTC")).to_numpy()
        # Strip the offset's digits and then its sign, or the Z.
        bare = (
            pc.local_timestamp(cells)
            if is_typed
            else pc.ascii_rtrim(pc.ascii_rtrim(cells, "0123456789:"), "+-Z")
        )
        local = bare.cast(pa.timestamp("us")).to_numpy()
        return Stamps(local, local - utc, form)
    except pa.ArrowInvalid:
        return None


def read_timeline(
    block: Block, timeline: Timeline, rows: np.ndarray, assets: np.ndarray | None, options: ReadOptions
) -> tuple[pd.Index, str, Dating]:
    """The date or step of each of the data `rows`, a few words on their form, and their sort."""
    codes = timeline.codes
    if len(rows) < len(codes):
        codes, used = pd.factorize(codes[rows])
        cells = timeline.cells.take(used)
        timeline = replace(
            timeline, cells=cells, quick=None if timeline.numeric else iso_stamps(cells, options)
        )
    name = label(block.title(timeline.columns[0]))
    if timeline.of_trades and pa.types.is_timestamp(timeline.cells.type):
        dates = pd.DatetimeIndex(timeline.cells.to_pandas(), copy=False).as_unit("us")
        about = f"dates from {name} (stored as dates, intraday{f', in {dates.tz}' if dates.tz else ''})"
        return dates, about, Dating.UTC if dates.tz else Dating.LOCAL
    if timeline.numeric:
        numbers = timeline.numbers
        stamps = parse_number_dates(numbers, options)
        if stamps is None:
            require(
                np.median(numbers) < 1e5 or not words.names_dates(name),
                f"{block.where}: column {name} holds {timeline.cells[0]}, which is no known form of date. "
                "Pass a --date-format such as %d%m%Y or %y%m%d.",
            )
            steps = numbers if (numbers % 1).any() else numbers.astype(np.int64)
            return pd.Index(steps[codes]), f"in the order of {name}", Dating.NONE
    else:
        stamps = timeline.quick or parse_text_dates(timeline.cells.to_pylist(), block.where, options)
    if (wrong := np.isnat(stamps.local)[codes]).any():
        raise InputError(
            f"{block.where}: {block.line(rows[wrong.argmax()])}: {timeline.cells[codes[wrong.argmax()]]} is not a "
            f"date ({stamps.form}). Correct it, or pass --date-order or --date-format."
        )
    moments, remark, dating = (
        _intraday(stamps, block.where) if timeline.of_trades else _settle(stamps, codes, assets, block.where)
    )
    dates = pd.DatetimeIndex(moments, copy=False)
    if dating is not Dating.DAYS and not options.frequency:
        require_bars(stamps.local, f"{block.where}: ")
    # Time since 1970 is in UTC, but says nothing of the market's zone.
    if dating is Dating.UTC and (not timeline.numeric or options.hours().zone):
        zone = getattr(timeline.cells.type, "tz", None) or zone_of(stamps.local, stamps.offset)
        dates = dates.tz_localize("UTC").tz_convert(zone)
        remark += f", in {dates.tz}"
    return dates, f"dates from {name} ({stamps.form}{remark})", dating


def zone_of(local: np.ndarray, offset: np.ndarray) -> str | tzinfo:
    """A time zone in which `local` times have this `offset` from UTC; else UTC, as for markets in several zones."""
    if (offset == offset[0]).all():
        return timezone(pd.Timedelta(offset[0]))
    some = slice(None, None, len(local) // _GLANCE + 1)
    moments = pd.DatetimeIndex(local[some] - offset[some], tz="UTC")
    for zone in _SEASONAL_ZONES.split():
        if (moments.tz_convert(zone).tz_localize(None) == local[some]).all():
            return zone
    return "UTC"


def _settle(
    stamps: Stamps, codes: np.ndarray, assets: np.ndarray | None, where: str
) -> tuple[np.ndarray, str, Dating]:
    """Daily stamps become trading dates, so that markets line up. Intraday stamps become UTC."""
    days = stamps.local.astype("datetime64[D]").astype(stamps.local.dtype)
    if (days == stamps.local).all():
        return days[codes], "", Dating.DAYS
    owner = np.zeros(len(codes), np.int64) if assets is None else assets.astype(np.int64, copy=False)
    # Counting pairs is slow, and needless where there are more stamps than days for all the assets.
    may_be_daily = 0.9 * len(days) < (owner.max() + 1) * (np.ptp(days) / _DAY + 1)
    if may_be_daily and _are_daily(owner * len(days), pd.factorize(days)[0][codes], codes):
        moves = _days_to_move(stamps.local[codes], stamps.offset[codes], owner)
        remark = ", stamps moved to their trading day" if moves.any() else ", times of day dropped"
        return days[codes] + moves * _DAY, remark, Dating.DAYS
    moments, remark, dating = _intraday(stamps, where)
    return moments[codes], remark, dating


def _intraday(stamps: Stamps, where: str) -> tuple[np.ndarray, str, Dating]:
    zoned = ~np.isnat(stamps.offset)
    require(
        zoned.all() or not zoned.any(),
        f"{where}: some time stamps give their offset from UTC and some do not. Write them all one way.",
    )
    if zoned.all():
        return stamps.local - stamps.offset, ", intraday", Dating.UTC
    return stamps.local, ", intraday", Dating.LOCAL


def _are_daily(owners: np.ndarray, days: np.ndarray, stamps: np.ndarray) -> bool:
    """Whether an asset's day nearly always has one stamp, and never more than two, as around midnight."""
    per_day = pd.Series(owners + days)[~pd.Index(owners + stamps).duplicated()].value_counts()
    return bool(len(per_day) > 0.9 * per_day.sum() and per_day.max() <= 2)


def _days_to_move(local: np.ndarray, offset: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """For each daily bar of the assets `owner`, the days from its stamp's date to its trading date."""
    days = local.astype("datetime64[D]")
    hours = (local - days) / np.timedelta64(1, "h")

    def share(chosen: np.ndarray) -> np.ndarray:
        return (np.bincount(owner, chosen) / np.maximum(np.bincount(owner), 1))[owner]

    # A bar that opens at midnight in UTC belongs to that day, in whatever zone it is written.
    utc_hours = hours - offset / np.timedelta64(1, "h")
    moves = np.where((share(utc_hours == 24) > 0.9) & (utc_hours == 24), 1, 0)
    # A market seen from another zone seems to trade on Sunday evenings or Saturday mornings.
    weekends = share(~np.is_busday(days))
    for way, side in ((1, hours >= 12), (-1, (hours > 0) & (hours < 12))):
        moves[side & (weekends > 0.05) & (share(~np.is_busday(days + way * side)) < weekends / 4)] = way
    # Among midnights, 23:00 is midnight in the other season, and a day's second stamp is the next day's first.
    keys = owner * 2**20 + days.astype(np.int64)
    at_midnight = keys[hours == 0]
    is_next = (hours > 0) & (((hours == 23) & (share(hours == 0) > 0)) | np.isin(keys, at_midnight))
    moves[is_next & ~np.isin(keys + 1, at_midnight)] = 1
    return moves
