"""One grid to one clean table."""

import re
from bisect import bisect
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from odni_torch.data.kinds import guess_kind
from odni_torch.data.notes import Notes, count, label, listing
from odni_torch.errors import require
from odni_torch.options.reading import Kind, ReadOptions
from odni_torch.reading import words
from odni_torch.reading.assembly import arrange_long, arrange_rows, join
from odni_torch.reading.cells import Cell
from odni_torch.reading.layouts import Layout, find_layout, refuse_unlabelled_bars
from odni_torch.reading.numbers import Numbers, parse_numbers
from odni_torch.reading.rows import data_rows, require_aligned
from odni_torch.reading.selection import in_range, is_wanted
from odni_torch.reading.structure import Block
from odni_torch.reading.tickers import read_tickers
from odni_torch.reading.timelines import Timeline, find_timeline, read_timeline, timeline_at

# A saved table whose names or values would mislead the guesses says what it is in its first heading.
_DECLARED = re.compile(r"(?:date|row) \[(prices|returns)\]")
_KINDS = {"prices": "prices", "returns": "returns", "percent": "percent returns, divided by 100"}


@dataclass(frozen=True)
class Table:
    """What one file or sheet gave. Percent returns are already fractions.

    `offered` names all its assets, wanted or not, and `captions` holds what the heading rows say of each.
    `headed` marks a lone series that is named after its heading.
    """

    where: str
    stem: str
    frame: pd.DataFrame
    kind: Kind | None
    reading: str
    offered: list[str]
    captions: dict[str, str]
    headed: bool


@dataclass(frozen=True)
class _Part:
    frame: pd.DataFrame
    offered: list[str]
    remarks: list[str]
    percent: list[str]


def read_table(block: Block, options: ReadOptions, notes: Notes) -> Table:
    if declared := _DECLARED.fullmatch(block.headings[0]):
        kind: Kind = "prices" if declared[1] == "prices" else "returns"
        options = replace(options, layout=options.layout or "wide", kind=options.kind or kind)
    timeline = find_timeline(block, options)
    layout = find_layout(block, timeline, options, notes)
    parts = [
        _read_part(block, *pair, options, notes) for pair in _by_timeline(block, timeline, layout, options)
    ]
    frame = join([part.frame for part in parts], [block.where] * len(parts), options)
    frame, found, about = _settle_kind(
        frame, [name for part in parts for name in part.percent], block, layout, options, notes
    )
    remarks = dict.fromkeys([block.grid.form, layout.description, *parts[0].remarks, about])
    captions = {}
    if len(block.above) > 1:
        captions = {
            name: "|".join(row[c] for row in block.above)
            for name, c in zip(layout.names, layout.columns, strict=True)
        }
    offered = [name for part in parts for name in part.offered]
    headed = layout.ticker is None and offered == [block.headings[layout.columns[0]]]
    return Table(block.where, block.grid.stem, frame, found, "; ".join(remarks), offered, captions, headed)


def _by_timeline(
    block: Block, timeline: Timeline | None, layout: Layout, options: ReadOptions
) -> list[tuple[Timeline | None, Layout]]:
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
    return [
        (
            timeline_at(block, date),
            replace(
                layout, columns=[layout.columns[p] for p in places], names=[layout.names[p] for p in places]
            ),
        )
        for date, places in groups.items()
    ]


def _read_part(
    block: Block, timeline: Timeline | None, layout: Layout, options: ReadOptions, notes: Notes
) -> _Part:
    offered = layout.names
    # A lone series is always read, since it may yet be renamed after its file.
    if len(offered) > 1 and (options.assets or options.exclude):
        wanted = is_wanted(offered, options)
        if not wanted.any():
            wanted[0] = True
        places = np.flatnonzero(wanted)
        layout = replace(
            layout, columns=[layout.columns[p] for p in places], names=[offered[p] for p in places]
        )
    columns = [block.columns[column] for column in layout.columns]
    room = block.room_for(layout.columns)
    numbers = parse_numbers(columns, room, layout.names, block.grid.separator, block.where, options)
    if options.layout is None:
        refuse_unlabelled_bars(block, layout, numbers.values)
    rows = data_rows(block, timeline, numbers, options, notes)
    require_aligned(block, rows)
    assets, names = None, layout.names
    if layout.ticker is not None:
        assets, names = read_tickers(block, layout.ticker, timeline, rows, notes)
    if timeline is not None:
        moments, about = read_timeline(block, timeline, rows, assets, options)
    else:
        moments = (
            np.arange(len(rows))
            if assets is None
            else pd.Series(assets).groupby(assets).cumcount().to_numpy()
        )
        about = "no dates, so rows are taken as oldest first"
    remarks = [about, *(["decimal commas"] if numbers.decimal_comma else [])]
    if assets is None and len(moments) > 1 and (backward := np.mean(moments[1:] < moments[:-1])):
        remarks.append("newest first" if backward > 0.9 else "rows put in order")
    keep = in_range(moments, block.where, options)
    if assets is not None:
        offered = names
        keep &= is_wanted(names, options)[assets]
    if not keep.all():
        rows, moments = rows[keep], moments[keep]
    values = numbers.values if len(rows) == numbers.values.shape[1] else numbers.values.take(rows, axis=1)
    _report_faults(block, layout, numbers, rows, notes)
    if assets is None:
        frame, repeats = arrange_rows(values, moments, names, block.where, options)
    else:
        assets, used = pd.factorize(assets[keep])
        names = [names[asset] for asset in used]
        frame, repeats = arrange_long(values[0], moments, assets, names, block.where, options)
    if repeats:
        notes.say(f"{block.where}: merged {count(repeats, 'repeated row')}.")
    percent = np.broadcast_to(numbers.percent, len(names))
    return _Part(
        frame, offered, remarks, [name for name, marked in zip(names, percent, strict=True) if marked]
    )


def _report_faults(block: Block, layout: Layout, numbers: Numbers, rows: np.ndarray, notes: Notes) -> None:
    faults = []
    for place, unread in numbers.unread.items():
        if len(unread := np.intersect1d(unread, rows, assume_unique=True)):
            name = layout.names[place] if layout.ticker is None else block.cell(unread[0], layout.ticker)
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
    frame: pd.DataFrame, marked: list[str], block: Block, layout: Layout, options: ReadOptions, notes: Notes
) -> tuple[pd.DataFrame, Kind | None, str]:
    """Decide what the numbers are. Columns `marked` with percent signs are fractions already."""
    field = words.field_of(block.headings[layout.columns[0]]) if len(layout.columns) == 1 else None
    priced = field in ("adjusted", "close")
    kind, odd = (options.kind, []) if options.kind else guess_kind(frame, block.where, priced)
    if kind == "prices" and field == "return" and not options.kind and frame.median().median() < 0.5:
        kind = "returns"
    if odd:
        other = "returns among prices" if kind == "prices" else "prices among returns"
        notes.warn(f"{block.where}: set aside {listing(odd)}: {other}. Pass --kind to keep every column.")
        frame = frame.drop(columns=odd)
    if kind is None:
        return frame, None, "no values"
    if kind == "percent" or (kind == "returns" and marked):
        bare = ~frame.columns.isin(marked)
        if marked and bare.any() and not options.kind:
            kind = guess_kind(frame.loc[:, bare], block.where)[0]
        return frame / np.where(bare & (kind == "percent"), 100, 1), "returns", _KINDS["percent"]
    return frame, kind, _KINDS[kind]
