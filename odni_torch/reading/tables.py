"""One grid to one clean table."""

import re
from bisect import bisect
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from typing import cast

import numpy as np
import pandas as pd

from odni_torch.data.dataset import Dataset
from odni_torch.data.kinds import guess_kind, without_crsp_codes
from odni_torch.data.notes import Notes, count, label, listing
from odni_torch.errors import require
from odni_torch.options.reading import Kind, ReadOptions
from odni_torch.reading import words
from odni_torch.reading.adjustments import adjusted
from odni_torch.reading.assembly import arrange_long, arrange_rows, join
from odni_torch.reading.cells import Cell
from odni_torch.reading.layouts import SeriesColumns, find_layout, may_name_a_figure, refuse_unlabelled_bars
from odni_torch.reading.numbers import Numbers
from odni_torch.reading.rows import data_rows, require_aligned
from odni_torch.reading.selection import is_wanted, rows_to_read
from odni_torch.reading.structure import Block
from odni_torch.reading.tickers import read_tickers
from odni_torch.reading.timelines import (
    Dating,
    Timeline,
    are_trades,
    find_timeline,
    read_timeline,
    timeline_at,
)
from odni_torch.reading.trades import are_prices, flagged_trades, last_trades

# A saved table whose names or values would mislead the guesses says what it is in its first heading.
_DECLARED = re.compile(r"(?:date|row) \[(prices|returns|log_returns|levels|values)\]")
NEWEST_FIRST = "newest first"
KINDS = {
    "prices": "prices",
    "returns": "returns",
    "log_returns": "log returns",
    "percent": "percent returns, divided by 100",
    "levels": "levels, whose differences are taken",
    "values": "values, taken as they are",
}


@dataclass(frozen=True)
class FileTable:
    """What one file or sheet gave. Percent returns are already fractions.

    `remarks` and `holds` say how it was read and what its numbers are.
    `offered` names all its assets, wanted or not, and `captions` holds what the heading rows say of each.
    `headed` marks a lone series that is named after its heading, and `declared` a file that states its kind.
    `places` gives the columns of the dates and the values, and the width, where the heading alone settles them.
    """

    where: str
    stem: str
    frame: pd.DataFrame
    remarks: list[str]
    offered: list[str]
    percentages: list[str]
    dating: Dating
    zone: tzinfo | None
    in_utc: bool
    kind: Kind | None = None
    holds: str = ""
    captions: dict[str, str] = field(default_factory=dict)
    headed: bool = False
    declared: bool = False
    places: tuple[int, int, int] | None = None

    @property
    def in_months(self) -> bool:
        return any(remark.endswith(("(monthly)", "(YYYYMM)")) for remark in self.remarks)


def read_table(block: Block, options: ReadOptions, notes: Notes) -> FileTable:
    """Find the dates and the layout, read the series of each column of dates, and settle what they hold."""
    if declared := _DECLARED.fullmatch(block.headings[0]):
        options = replace(
            options, layout=options.layout or "wide", kind=options.kind or cast(Kind, declared[1])
        )
    timeline = find_timeline(block, options)
    layout = find_layout(block, timeline, options, notes)
    parts = [
        _read_part(block, *pair, options, notes) for pair in _by_timeline(block, timeline, layout, options)
    ]
    frame = join([part.frame for part in parts], [block.where] * len(parts), options)
    percentages = [name for part in parts for name in part.percentages]
    frame, kind, holds = _settle_kind(frame, percentages, block, layout, options, notes)
    captioned = zip(layout.names, layout.columns, strict=True) if len(block.above) > 1 else ()
    offered = [name for part in parts for name in part.offered]
    is_plain = layout.ticker is None and len(layout.columns) == 1 and Cell.EMPTY not in block.sorts
    is_plain &= not any(words.key(heading) in words.ADJUSTMENTS for heading in block.headings)
    return replace(
        parts[0],
        frame=frame,
        offered=offered,
        percentages=percentages,
        kind=kind,
        holds=holds,
        captions={name: "|".join(row[column] for row in block.above) for name, column in captioned},
        headed=layout.ticker is None and offered == [block.headings[layout.columns[0]]],
        declared=bool(declared),
        places=(timeline.columns[0], layout.columns[0], len(block.columns))
        if timeline and is_plain
        else None,
    )


def first_heading(dataset: Dataset) -> str:
    """The heading over a saved table's dates, which states its kind where names or values might mislead."""
    table, options = dataset.table, dataset.reading or ReadOptions()
    heading = str(table.index.name)
    is_told = options.kind or options.layout or dataset.kind in ("log_returns", "levels", "values")
    # Returns above 15% a row would pass for percentages, and short rises for prices.
    is_odd = dataset.kind == "returns" and not (
        table.abs().median().max() < 0.15 and table.min().between(-1, 0).all()
    )
    is_plain = heading == "date" and not (is_told or is_odd or any(map(may_name_a_figure, table.columns)))
    return heading if is_plain or dataset.doubts else f"{heading} [{dataset.kind}]"


def _by_timeline(
    block: Block, timeline: Timeline | None, layout: SeriesColumns, options: ReadOptions
) -> list[tuple[Timeline | None, SeriesColumns]]:
    """Terminals export each asset beside its own column of dates."""
    dates = block.of_sort(Cell.DATE)
    groups: dict[int, list[int]] = {}
    for place, column in enumerate(layout.columns if len(dates) > 1 and options.date_column is None else ()):
        groups.setdefault(dates[max(bisect(dates, column) - 1, 0)], []).append(place)
    if len(groups) < 2:
        return [(timeline, layout)]
    require(
        dates[0] < layout.columns[0],
        f"{block.where}: there are {len(dates)} columns of dates. Put each to the left of its prices, "
        "or pass --date-column.",
    )
    return [(timeline_at(block, date, options), layout.only(places)) for date, places in groups.items()]


def _read_part(
    block: Block, timeline: Timeline | None, layout: SeriesColumns, options: ReadOptions, notes: Notes
) -> FileTable:
    """The series that share one column of dates, before anything is known of their kind."""
    offered = layout.names
    # A lone series is always read, since it may yet be renamed after its file.
    if len(offered) > 1 and (options.assets or options.exclude):
        layout = layout.only(np.flatnonzero(is_wanted(offered, options)).tolist() or [0])
    numbers = block.numbers(layout.columns, layout.names, options)
    # CRSP gives a price a minus sign where it is the mean of the bid and the ask.
    if layout.field(block) == "quote":
        np.abs(numbers.values, out=numbers.values)
    if options.layout is None:
        refuse_unlabelled_bars(block, layout, numbers.values)
    rows = data_rows(block, timeline, numbers, options, notes)
    require_aligned(block, rows)
    assets, names = None, layout.names
    if layout.ticker is not None:
        assets, names = read_tickers(block, layout.ticker, timeline, rows, numbers.values[0], notes)
    if timeline is not None:
        dates, about, dating = read_timeline(block, timeline, rows, assets, options)
    else:
        dates = pd.Index(
            np.arange(len(rows)) if assets is None else pd.Series(assets).groupby(assets).cumcount()
        )
        about, dating = "no dates, so rows are taken as oldest first", Dating.NONE
    in_utc = dating is Dating.UTC and str(dates.tz or "UTC") == "UTC"
    remarks = [block.grid.form, layout.description, about, *["decimal commas"] * numbers.decimal_comma]
    backward = np.mean(dates[1:] < dates[:-1]) if assets is None and len(dates) > 1 else 0
    if backward:
        remarks.append(NEWEST_FIRST if backward > 0.9 else "rows put in order")
    keep = rows_to_read(dates, block.where, options)
    if assets is not None:
        offered = names
        keep &= is_wanted(names, options)[assets]
    if not keep.all():
        rows, dates, assets = rows[keep], dates[keep], None if assets is None else assets[keep]
    values = numbers.values if len(rows) == numbers.values.shape[1] else numbers.values.take(rows, axis=1)
    _report_faults(block, layout, numbers, rows, notes)
    owners = np.zeros(len(rows), int) if assets is None else assets
    if len(offered) == 1 or assets is not None:
        values = adjusted(block, layout, values[0], rows, (_moments(dates), owners), options, notes)[None]
    if options.frequency and dating.has_times and are_trades(_moments(dates[:10_000])):
        if len(values) == 1 and are_prices(values[0], options):
            flagged = flagged_trades(block, rows, notes)
            prices, dates, owners = last_trades(values[0], dates, owners, flagged, block.where, options)
            values, assets = prices[None], None if assets is None else owners
        options = replace(
            options, duplicates=options.duplicates or ("first" if dates[0] > dates[-1] else "last")
        )
    if assets is None:
        frame, repeats = arrange_rows(values, _moments(dates), names, block.where, options)
    else:
        assets, used = pd.factorize(assets)
        names = [names[asset] for asset in used]
        frame, repeats = arrange_long(values[0], _moments(dates), assets, names, block.where, options)
    if repeats:
        notes.say(f"{block.where}: merged {count(repeats, 'repeated row')}.")
    percent = np.broadcast_to(numbers.percent, len(names))
    marked = [name for name, has_sign in zip(names, percent, strict=True) if has_sign]
    zone = getattr(dates, "tz", None)
    return FileTable(block.where, block.grid.stem, frame, remarks, offered, marked, dating, zone, in_utc)


def _moments(dates: pd.Index) -> np.ndarray:
    """Zoned times in UTC, so that files of different zones can be joined."""
    return (dates.tz_convert(None) if getattr(dates, "tz", None) else dates).to_numpy()


def _report_faults(
    block: Block, layout: SeriesColumns, numbers: Numbers, rows: np.ndarray, notes: Notes
) -> None:
    faults = []
    for place, unread in numbers.unread.items():
        if len(unread := np.intersect1d(unread, rows, assume_unique=True)):
            is_alone = layout.ticker is not None and len(unread) == 1
            name = block.cell(unread[0], layout.ticker or 0) if is_alone else layout.names[place]
            example = label(block.cell(unread[0], layout.columns[place]))[:24]
            more = f" and {len(unread) - 1:,} more" if len(unread) > 1 else ""
            faults.append(f"{label(name)[:24]} ({example!r} in {block.line(unread[0])}{more})")
    if faults:
        notes.warn(f"{block.where}: cells that are not numbers count as missing: {listing(faults)}.")
    if block.widths is None or not len(rows):
        return
    widths, needed = block.widths[rows], max(layout.columns) + 1
    usual = max(np.bincount(widths).argmax(), sum(map(bool, block.headings)) + 1 - bool(block.headings[0]))
    for odd, amount in ((rows[widths < needed], "few"), (rows[widths > usual], "many")):
        if len(odd):
            notes.warn(
                f"{block.where}: {count(len(odd), 'row')} with too {amount} fields, from {block.line(odd[0])}. "
                "Fields were matched to columns from the left; check that none has slipped."
            )


def _settle_kind(
    frame: pd.DataFrame,
    marked: list[str],
    block: Block,
    layout: SeriesColumns,
    options: ReadOptions,
    notes: Notes,
) -> tuple[pd.DataFrame, Kind | None, str]:
    """Decide what the numbers are. Columns `marked` with percent signs are fractions already."""
    if options.kind in (None, "returns"):
        frame = without_crsp_codes(frame, notes)
    kind, odd = (cast(Kind, options.kind), []) if options.kind else guess_kind(frame, block.where)
    if not options.kind and (figure := layout.field(block)):
        if kind == "prices" and figure in words.RETURNS and frame.median().median() < 0.5:
            kind = "returns"
        if kind == "returns" and "log" in block.headings[layout.columns[0]].lower():
            kind = "log_returns"
    if odd:
        other = "returns among prices" if kind == "prices" else "prices among returns"
        notes.warn(f"{block.where}: set aside {listing(odd)}: {other}. Read them apart with --assets.")
        frame = frame.drop(columns=odd)
    if kind is None:
        return frame, None, "no values"
    if kind == "percent" or (kind == "returns" and marked):
        bare = ~frame.columns.isin(marked)
        if marked and bare.any() and not options.kind:
            kind = guess_kind(frame.loc[:, bare], block.where)[0]
        return frame / np.where(bare & (kind == "percent"), 100, 1), "returns", KINDS["percent"]
    if kind in ("levels", "values") and marked:
        frame = frame * np.where(frame.columns.isin(marked), 100, 1)
    return frame, kind, KINDS[kind]
