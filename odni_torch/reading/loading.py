"""Many files to one clean table."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.dataset import Dataset
from odni_torch.data.kinds import doubt_prices, doubt_unit
from odni_torch.data.labels import Doubt, Label
from odni_torch.data.notes import Notes, count, listing
from odni_torch.data.periods import check_sessions
from odni_torch.data.returns import to_dataset
from odni_torch.errors import InputError, listed, require
from odni_torch.options.reading import RETURN_KINDS, Kind, ReadOptions
from odni_torch.reading.assembly import Conflict, join
from odni_torch.reading.cells import Cell
from odni_torch.reading.formats import grids_of
from odni_torch.reading.grids import NoTable
from odni_torch.reading.known_layouts import KnownLayouts
from odni_torch.reading.quoting import report_quoting
from odni_torch.reading.selection import invert, is_wanted, resolve, shifted
from odni_torch.reading.sources import Paths, Source, fingerprint, list_files, read_bytes, unpack
from odni_torch.reading.structure import find_block
from odni_torch.reading.tables import KINDS, FileTable, read_table
from odni_torch.reading.timelines import Dating, zone_of

_FLAGS = (
    "Every value is -1, 0 or 1. These look like event flags, not returns, so no series has a tail event to find. "
    "Pass the returns behind them, or fit the flags in Python with odni.fit."
)
_NOT_PRICES = (
    "Pass --kind levels for their differences, --kind values to take them as they are in connectedness, "
    "or --kind prices if they are prices."
)


@dataclass(frozen=True)
class Loaded:
    """The files' values, what is `known` of them, and the `doubts` for which every analysis refuses them.

    Dates that are written `in_months`, with no day, stand on the first.
    """

    table: pd.DataFrame
    kind: Kind
    known: Label
    notes: Notes
    doubts: list[str]
    inputs: list[dict[str, Any]]
    in_months: bool

    def dataset(
        self, options: ReadOptions, *, health: bool = False, dates: np.ndarray | None = None
    ) -> Dataset:
        """The returns of these values, with the whole account of their reading. See `to_dataset`."""
        dataset = to_dataset(
            self.table, self.kind, options, self.notes, self.known, health=health, dates=dates
        )
        empty = np.isnan(np.fmax.reduce(dataset.table.to_numpy(), axis=0))
        if empty.any():
            self.notes.warn(f"Set aside {listing(dataset.table.columns[empty])}: no values.")
        return replace(
            dataset,
            returns=dataset.returns.loc[:, ~empty] if empty.any() else dataset.returns,
            notes=self.notes.sentences,
            warnings=self.notes.warnings,
            doubts=self.doubts + dataset.doubts,
            inputs=self.inputs,
            reading=options,
        )


def load(
    paths: Paths,
    options: ReadOptions,
    *,
    hashed: bool = False,
    unsure: Kind | None = None,
    is_side: bool = False,
) -> Loaded:
    """One table from all the files. `unsure` is the kind to take for what is neither prices nor returns.

    A file that `is_side` data only borrows the options, so it may be daily although they name a session.
    """
    notes = Notes()
    tables, inputs = _read_files(paths, options, notes, hashed)
    zone = _shared_zone(tables)
    if not is_side:
        in_utc = str(zone) == "UTC" or any(each.in_utc for each in tables)
        check_sessions(options, notes, has_times=any(each.dating.has_times for each in tables), in_utc=in_utc)
    tables = _name_by_file(tables, options)
    table, kind = _combine(tables, options, notes)

    is_stated = options.kind is not None or all(each.declared for each in tables)
    percentages = [name for each in tables for name in each.percentages]
    doubt = None if is_stated else _doubt_kind(table, kind, percentages, notes)
    holds = "neither prices nor returns" if doubt else ""
    # Yields, and prices among them, wander too far to be taken as they are on a guess.
    if doubt and unsure and not (unsure == "values" and (table.diff().std() < 0.1 * table.std()).any()):
        kind, doubt, holds = unsure, None, f"not prices but {KINDS[unsure]}"
    notes.sentences[:0] = _readings(tables, holds)
    is_bare = kind in RETURN_KINDS and not is_stated and not percentages
    unit_doubt = doubt_unit(table, tables[0].holds == KINDS["percent"]) if is_bare else None

    inverted = invert(table, kind, options, notes)
    captions = {name: caption for each in tables for name, caption in each.captions.items()}
    report_quoting(table.columns.tolist(), captions, set(inverted), notes)
    table = shifted(table.tz_localize("UTC").tz_convert(zone) if zone else table, options, notes)
    kind = "values" if doubt else kind
    known = Label(
        kind=None if kind == "returns" and not is_stated else kind,
        doubts=[Doubt(name, None, unit_doubt) for name in table.columns] if unit_doubt else [],
        inverted=tuple(inverted),
    )
    in_months = all(each.in_months for each in tables)
    return Loaded(table, kind, known, notes, [doubt] if doubt else [], inputs, in_months)


def _shared_zone(tables: list[FileTable]) -> str | tzinfo | None:
    """The files' time zone. A winter's file and a summer's have different offsets, and may still share one."""
    zoned = [each for each in tables if each.zone and len(each.frame)]
    if len({each.zone for each in zoned}) < 2:
        return zoned[0].zone if zoned else None
    clocks = [each.frame.index.tz_localize("UTC").tz_convert(each.zone) for each in zoned]
    local = np.concatenate([moments.tz_localize(None) for moments in clocks])
    return zone_of(local, local - np.concatenate([each.frame.index for each in zoned]))


def _doubt_kind(table: pd.DataFrame, guess: Kind, percentages: list[str], notes: Notes) -> str | None:
    """Why the analyses should not go by the `guess`, and what settles it."""
    if guess == "values":
        return _FLAGS
    cause = doubt_prices(table, notes, percentages) if guess == "prices" else None
    return cause and f"{cause} {_NOT_PRICES}"


def _read_files(
    paths: Paths, options: ReadOptions, notes: Notes, hashed: bool
) -> tuple[list[FileTable], list[dict[str, Any]]]:
    tables, inputs, layouts, left_out = [], [], KnownLayouts(options), []
    for path, named in list_files(paths).items():
        data = read_bytes(path)
        if hashed:
            inputs.append(fingerprint(path, data))
        for source in unpack(path, data):
            if (alike := layouts.read(source)) is not None:
                tables.append(alike)
                continue
            said = len(notes.sentences)
            try:
                found = _tables_of(source, options, notes)
            except NoTable as error:
                # A folder or an archive may hold a README or a failed download beside the prices.
                if named and source.where == str(path):
                    raise
                left_out.append(str(error))
                continue
            tables += found
            if len(found) == 1 and len(notes.sentences) == said:
                layouts.learn(source, found[0])
    require(tables, f"no file holds a table of numbers. {' '.join(left_out[:1])}")
    if options.sheet and not any(table.remarks[0] == "workbook" for table in tables):
        notes.warn("sheet has no effect, since no file is a workbook.")
    for reason in left_out:
        notes.warn(f"Left out {reason}")
    return tables, inputs


def _tables_of(source: Source, options: ReadOptions, notes: Notes) -> list[FileTable]:
    """A file's table. Of a workbook's sheets, those with tables must each hold one asset, or be only one."""
    grids = grids_of(source, options)
    blocks = []
    for grid in grids:
        try:
            blocks.append(find_block(grid, options))
        except NoTable:
            if len(grids) == 1:
                raise
    blocks = [block for block in blocks if Cell.NUMBER in block.sorts] or blocks
    blocks = [block for block in blocks if Cell.DATE in block.sorts and len(block.columns[0]) > 2] or blocks
    if not blocks:
        raise NoTable(f"{source.where}: no sheet holds rows of numbers. Check the file.")
    if len(blocks) == 1:
        if options.sheet is None or options.sheet.isdigit():
            blocks[0].grid.stem = source.stem
        return [read_table(blocks[0], options, notes)]
    sheets = listing(block.grid.stem for block in blocks)
    choice = f"{source.where}: the sheets {sheets} all hold tables. Choose one with --sheet."
    try:
        tables = [read_table(block, options, notes) for block in blocks]
    except InputError as error:
        raise InputError(f"{choice} ({error})") from None
    require(all(len(table.offered) == 1 for table in tables), choice)
    return tables


def _name_by_file(tables: list[FileTable], options: ReadOptions) -> list[FileTable]:
    """Where lone series share a heading but not their values, the heading was no name: use the files' names."""
    groups: dict[str, list[FileTable]] = {}
    for table in tables:
        if table.headed and table.frame.shape[1] == 1:
            groups.setdefault(table.offered[0], []).append(table)
    generic = set()
    for name, group in groups.items():
        frames = [table.frame for table in group if table.dating is group[0].dating]
        try:
            join(frames, [""] * len(frames), options)
        except Conflict:
            generic.add(name)
    return [
        replace(table, frame=table.frame.set_axis([table.stem], axis=1), offered=[table.stem])
        if table.headed and table.offered[0] in generic
        else table
        for table in tables
    ]


def _readings(tables: list[FileTable], holds: str) -> list[str]:
    """A sentence for each way of reading that was used. `holds` overrides what each file seemed to hold."""
    groups: dict[str, list[str]] = {}
    for table in tables:
        groups.setdefault("; ".join([*table.remarks, holds or table.holds]), []).append(table.where)
    return [f"{listed(files, 2)}: {reading}." for reading, files in groups.items()]


def _combine(tables: list[FileTable], options: ReadOptions, notes: Notes) -> tuple[pd.DataFrame, Kind]:
    """The chosen series of all the files side by side, and their kind. Files that differ in sort are refused."""
    where = tables[0].where + " and the other files" * (len(tables) > 1)
    offered = dict.fromkeys(name for table in tables for name in table.offered)
    order = resolve(options.assets, offered, "--assets")
    resolve(options.exclude, offered, "--exclude")
    if options.assets or options.exclude:
        tables = [
            replace(t, frame=t.frame.loc[:, is_wanted(t.frame.columns.tolist(), options)]) for t in tables
        ]
    tables = [table for table in tables if table.frame.shape[1]]
    kinds = {table.kind: table.where for table in tables if table.kind}
    chosen = options.assets or options.exclude or options.start or options.end
    require(
        kinds and any(not np.isnan(series).all() for table in tables for series in table.frame.to_numpy().T),
        f"{where}: no values are left. "
        + ("Check the choice of assets and dates." if chosen else "Check the file."),
    )
    _require_alike(
        {str(kind): file for kind, file in kinds.items()},
        "Read them apart, or pass --kind if both hold the same.",
    )
    datings = {table.dating: table.where for table in tables if len(table.frame) > 1}
    _require_alike(
        {dating.value: file for dating, file in datings.items()},
        "Read them apart, or give both the same sort of dates.",
    )
    tables = [table for table in tables if len(table.frame)] if len(tables) > 1 else tables
    _require_alike({t.frame.index.name + " labels": t.where for t in tables}, "Give both a column of dates.")
    if Dating.NONE in datings:
        lengths = {f"{count(len(table.frame), 'row')} and no dates": table.where for table in tables}
        _require_alike(lengths, "Add dates, so that the rows can be matched.")
    table = join([each.frame for each in tables], [each.where for each in tables], options)
    shared = Counter(name for each in tables for name in each.frame.columns.tolist())
    if joined := [name for name, files in shared.items() if files > 1]:
        notes.say(f"Joined from several files: {listing(joined)}.")
    table.columns = pd.Index(table.columns.tolist())
    return table[[name for name in order if name in table]] if order else table, next(iter(kinds))


def _require_alike(found: dict[str, str], remedy: str) -> None:
    """Refuse files that differ. `found` maps each thing seen to a file that shows it."""
    if len(found) > 1:
        (first, one), (second, other) = list(found.items())[:2]
        raise InputError(f"{one} has {first}, but {other} has {second}. {remedy}")
