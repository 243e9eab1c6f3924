"""Which column dates the rows, and which rows are data."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from odni_torch.data.notes import label
from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.cells import Cell
from odni_torch.reading.dates import Stamps, is_date, parse_number_dates, parse_text_dates
from odni_torch.reading.structure import Block

IN_UTC = ", intraday, in UTC"

_PARTS = ("year", "month", "day")
_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class Timeline:
    """The columns that date the rows, and each row's place among their distinct `cells`."""

    columns: tuple[int, ...]
    codes: np.ndarray
    cells: pa.Array
    numeric: bool


def find_timeline(block: Block, options: ReadOptions) -> Timeline | None:
    """The dates, else a count of steps, else None."""
    if options.date_column is not None:
        if options.date_column.lower() == "none":
            return None
        return timeline_at(block, block.find(options.date_column, "--date-column"))
    if dated := block.of_sort(Cell.DATE):
        keys = {column: words.key(block.headings[column]) for column in dated}
        best = min(dated, key=lambda c: (keys[c] not in words.DATES, not words.names_dates(keys[c])))
        return timeline_at(block, best)
    keys = {column: words.key(name) for column, name in enumerate(block.headings)}
    parts = [next((column for column in keys if keys[column] == part), None) for part in _PARTS]
    if parts[0] is not None and parts[1] is not None:
        columns = tuple(column for column in parts if column is not None)
        return _timeline(columns, pc.binary_join_element_wise(*map(block.text, columns), "-"), False)
    named = [column for column, word in keys.items() if words.names_dates(word)]
    for column in named:
        if block.sorts[column] is Cell.NUMBER and (keys[column] != "data" or _runs_one_way(block, column)):
            return timeline_at(block, column)
    numbers = block.of_sort(Cell.NUMBER)
    for column in numbers if len(numbers) > 1 else ():
        timed = keys[column] in words.TIMES or keys[column].endswith("time")
        if (timed or column in numbers[:2]) and _runs_one_way(block, column):
            sample = _sample(block, column)
            stamps = parse_number_dates(sample, options)
            unnamed = keys[column] in words.COUNTERS and (sample % 1 == 0).all()
            if timed or (stamps is not None and (unnamed or sample[0] > 1e7)):
                return timeline_at(block, column)
    _refuse_unread_dates(block, named)
    return None


def _refuse_unread_dates(block: Block, named: list[int]) -> None:
    """Dates in an unknown form must not pass for no dates: the rows may be newest first."""
    for column in block.of_sort(Cell.TEXT, Cell.CLOCK, Cell.EMPTY):
        cells = block.text(column)[:200].drop_null().to_pylist()
        varied = len(set(cells)) > max(2, len(cells) / 2) and any(map(str.isdigit, cells[0]))
        if column in named or varied:
            example = f"holds {label(cells[0])!r}, which is no known form of date" if cells else "is empty"
            raise InputError(
                f"{block.where}: column {label(block.title(column))} {example}. "
                "Pass a --date-format such as %d/%m/%Y, or --date-column none to take the rows as oldest first."
            )


def _sample(block: Block, column: int) -> np.ndarray:
    cells = pd.Series(block.text(column)[:500].to_pylist(), dtype=object)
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
    """Whether a column only numbers the rows."""
    counts = words.key(block.headings[column]) in words.COUNTERS and block.names is not None
    if not counts and column > 0:
        return False
    sample = _sample(block, column)
    if len(sample) < 2 or (sample % 1).any():
        return False
    return (counts and _runs_one_way(block, column)) or (sample[0] in (0, 1) and (np.diff(sample) == 1).all())


def timeline_at(block: Block, column: int) -> Timeline:
    """The timeline of one column, joined to the time of day where that has a column of its own."""
    cells, numeric = block.text(column), block.sorts[column] is Cell.NUMBER
    for clock in (column + 1, column - 1):
        if not 0 <= clock < len(block.columns) or ":" in block.cell(0, column):
            continue
        times = pc.utf8_trim_whitespace(block.text(clock))
        compact = words.key(block.headings[clock]) in words.CLOCKS and block.cell(0, clock).isdigit()
        if compact and len(block.cell(0, clock)) <= 6:
            times = pc.utf8_lpad(times, 6 if pc.max(pc.utf8_length(times)).as_py() > 4 else 4, "0")
            times = pc.replace_substring_regex(times, r"^(\d\d)(\d\d)(\d\d)?$", r"\1:\2:\3")
            times = pc.utf8_rtrim(times, ":")
        elif block.sorts[clock] is not Cell.CLOCK:
            continue
        return _timeline((column, clock), pc.binary_join_element_wise(cells, times.fill_null(""), " "), False)
    return _timeline((column,), cells, numeric)


def _timeline(columns: tuple[int, ...], cells: pa.ChunkedArray, numeric: bool) -> Timeline:
    encoded = cells.fill_null("").combine_chunks().dictionary_encode()
    return Timeline(columns, encoded.indices.to_numpy(), encoded.dictionary, numeric)


def dated_cells(timeline: Timeline, options: ReadOptions) -> np.ndarray:
    """Which of the distinct cells have the shape of a date."""
    if timeline.numeric:
        return np.abs(_numbers(timeline)) < 2.0**63
    if _iso(timeline.cells, options) is not None:
        return np.ones(len(timeline.cells), bool)
    return np.array([is_date(cell, options) for cell in timeline.cells.to_pylist()])


def _numbers(timeline: Timeline) -> np.ndarray:
    cells = pc.replace_substring(pc.utf8_normalize(timeline.cells, "NFKC"), ",", ".")
    return pd.to_numeric(cells.to_numpy(zero_copy_only=False), errors="coerce").astype(float)


def _iso(cells: pa.Array, options: ReadOptions) -> Stamps | None:
    """The quick way, for ISO stamps that all have an offset or all have none."""
    if options.date_format:
        return None
    try:
        if not re.search(r":.*[-+Z]", cells[0].as_py()):
            local = cells.cast(pa.timestamp("us")).to_numpy()
            return Stamps(local, np.full(len(local), "NaT", "timedelta64[m]"), "year-first")
        utc = cells.cast(pa.timestamp("us", "UTC")).to_numpy()
        # Strip the offset's digits and then its sign, or the Z.
        local = (
            pc.ascii_rtrim(pc.ascii_rtrim(cells, "0123456789:"), "+-Z").cast(pa.timestamp("us")).to_numpy()
        )
        return Stamps(local, (local - utc).astype("timedelta64[m]"), "year-first")
    except pa.ArrowInvalid:
        return None


def read_timeline(
    block: Block, timeline: Timeline, rows: np.ndarray, assets: np.ndarray | None, options: ReadOptions
) -> tuple[np.ndarray, str]:
    """The date or step of each of the data `rows`, and a few words on their form."""
    codes, used = pd.factorize(timeline.codes[rows])
    timeline = replace(timeline, cells=timeline.cells.take(used))
    name = label(block.title(timeline.columns[0]))
    if timeline.numeric:
        numbers = _numbers(timeline)
        stamps = parse_number_dates(numbers, options)
        if stamps is None:
            require(
                np.median(numbers) < 1e5 or not words.names_dates(name),
                f"{block.where}: column {name} holds {timeline.cells[0]}, which is no known form of date. "
                "Pass a --date-format such as %d%m%Y.",
            )
            return (numbers if (numbers % 1).any() else numbers.astype(np.int64))[
                codes
            ], f"in the order of {name}"
    else:
        stamps = _iso(timeline.cells, options) or parse_text_dates(
            timeline.cells.to_pylist(), block.where, options
        )
    if (wrong := np.isnat(stamps.local)[codes]).any():
        raise InputError(
            f"{block.where}: {block.line(rows[wrong.argmax()])}: {timeline.cells[codes[wrong.argmax()]]} is not a "
            f"date ({stamps.form}). Correct it, or pass --date-order or --date-format."
        )
    moments, remark = _settle(stamps, codes, assets, block.where)
    return moments, f"dates from {name} ({stamps.form}{remark})"


def _settle(
    stamps: Stamps, codes: np.ndarray, assets: np.ndarray | None, where: str
) -> tuple[np.ndarray, str]:
    """Daily stamps become local dates, so that markets line up. Intraday stamps become UTC."""
    days = stamps.local.astype("datetime64[D]").astype(stamps.local.dtype)
    if (days == stamps.local).all():
        return days[codes], ""
    owner = np.zeros(len(codes), np.int64) if assets is None else assets.astype(np.int64)
    day_codes = pd.factorize(days)[0]
    if len(pd.unique(owner * len(days) + day_codes[codes])) > 0.9 * len(pd.unique(owner * len(days) + codes)):
        # Tokyo's midnight written in UTC falls on the day before, which shows as trading on Sundays.
        nearest = days + _DAY * (stamps.local - days >= np.timedelta64(12, "h"))
        weekends = [
            np.bincount(owner, ~np.is_busday(d.astype("datetime64[D]"))[codes]) for d in (days, nearest)
        ]
        early = ((weekends[0] > 0.05 * np.bincount(owner)) & (weekends[1] < weekends[0] / 4))[owner]
        # So does midnight written with the other season's offset.
        if (days == stamps.local).any():
            early |= (stamps.local - days >= np.timedelta64(23, "h"))[codes]
        remark = ", evening stamps moved to the next day" if early.any() else ", times of day dropped"
        return np.where(early, nearest[codes], days[codes]), remark
    zoned = ~np.isnat(stamps.offset)
    require(
        zoned.all() or not zoned.any(),
        f"{where}: some time stamps give their offset from UTC and some do not. Write them all one way.",
    )
    return (
        ((stamps.local - stamps.offset)[codes], IN_UTC)
        if zoned.all()
        else (stamps.local[codes], ", intraday")
    )
