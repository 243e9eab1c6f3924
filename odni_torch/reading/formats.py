"""A file's bytes to grids: workbooks, Parquet and the files of statistical programs, or else delimited text."""

import io
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from odni_torch.data.notes import label, listing
from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import limits
from odni_torch.reading.delimited import text_grid
from odni_torch.reading.grids import Body, Grid, cell_text
from odni_torch.reading.programs import stored_frame
from odni_torch.reading.sources import Source, open_archive

_DAMAGE = (pa.ArrowException, OSError, EOFError, zipfile.BadZipFile, zlib.error, UnicodeError)


def grids_of(source: Source, options: ReadOptions) -> list[Grid]:
    """One grid, or one for each visible sheet. The content tells the format, whatever the file is called."""
    try:
        if source.data.startswith(b"PAR1"):
            return [_parquet(source)]
        if source.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _workbook(source, options)
        if (stored := stored_frame(source)) is not None:
            return [_typed_grid(source, *stored)]
    except _DAMAGE as error:
        raise InputError(
            f"{source.where}: damaged or locked ({label(error)}). Fetch or save it again."
        ) from None
    return [text_grid(source, options)]


def _workbook(source: Source, options: ReadOptions) -> list[Grid]:
    # Imported here, so that the library runs on a GPU image that has no Excel reader.
    from python_calamine import CalamineError

    if source.data.startswith(b"PK"):
        _require_extent(source)
    try:
        return _sheets(source, options)
    except CalamineError as error:
        raise OSError(str(error)) from error


def _sheets(source: Source, options: ReadOptions) -> list[Grid]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if options.sheet is not None:
        known = {str(number): sheet.name for number, sheet in enumerate(sheets, 1)}
        known |= {sheet.name: sheet.name for sheet in sheets}
        require(
            options.sheet in known,
            f"{source.where}: no sheet is called {options.sheet!r}. Use {listing(sheet.name for sheet in sheets)}.",
        )
        names = [known[options.sheet]]
    grids = []
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        where = f"{source.where}, sheet {label(name)}"
        last_row, last_column = sheet.end or (0, 0)
        _require_sheet(where, last_row + 1, last_column + 1)
        grids.append(_sheet(where, name, sheet.to_python(skip_empty_area=False)))
    return grids


def _require_extent(source: Source) -> None:
    """A sheet is held as a full rectangle, so one stray cell far away could take all the memory."""
    archive = open_archive(source.where, source.data)
    for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
        with archive.open(name) as sheet:
            stated = re.findall(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
        if not stated or math.prod(_extent(stated)) > limits.MOST_SHEET_CELLS:
            # The stated extent also counts cells that are only formatted.
            filled = re.finditer(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>', archive.read(name))
            _require_sheet(source.where, *_extent(cell.groups() for cell in filled))


def _extent(cells: Iterable[tuple[bytes, ...]]) -> tuple[int, int]:
    """The rows and columns that reach these cells, each given as its letters and its number."""
    rows, letters = 0, b""
    for column, row in cells:
        rows, letters = max(rows, int(row)), max(letters, column.rjust(3, b"@"))
    return rows, sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _require_sheet(where: str, rows: int, columns: int) -> None:
    require(
        rows * columns <= limits.MOST_SHEET_CELLS,
        f"{where}: a sheet spans {rows:,} rows by {columns:,} columns, past the limit of "
        f"{limits.MOST_SHEET_CELLS:,} cells. Clear stray cells, or save the table as CSV.",
    )


@dataclass
class _Sheet(Grid):
    cells: list[list[Any]] = field(default_factory=list)

    def body(self, first: int, floats: range = range(0), decimal: str = ".") -> Body:
        body = Body([])
        for place, cells in enumerate(zip(*self.cells[first:], strict=True)):
            sorts = set(map(type, cells))
            if sorts <= {date, datetime}:
                body.columns.append(pa.chunked_array([pd.DatetimeIndex(cells).to_numpy("datetime64[us]")]))
                continue
            numbers = np.array([cell if type(cell) in (float, int) else np.nan for cell in cells], float)
            known = np.count_nonzero(~np.isnan(numbers))
            if known and known + cells.count("") == len(cells):
                body.columns.append(pa.chunked_array([pa.array(numbers, from_pandas=True)]))
                continue
            body.columns.append(pa.chunked_array([[cell_text(cell) or None for cell in cells]], pa.string()))
            if known:
                body.typed[place] = numbers
        return body

    def transposed(self) -> Grid:
        turned = _sheet(
            f"{self.where} (transposed)", self.stem, list(map(list, zip(*self.cells, strict=True)))
        )
        return replace(turned, is_transposed=True)


def _sheet(where: str, name: str, cells: list[list[Any]]) -> Grid:
    return _Sheet(where, name, "workbook", lambda: (list(map(cell_text, row)) for row in cells), cells=cells)


@dataclass
class _Typed(Grid):
    columns: list[pa.ChunkedArray] = field(default_factory=list)

    def body(self, first: int, floats: range = range(0), decimal: str = ".") -> Body:
        return Body([column[first - 1 :] for column in self.columns])


def _parquet(source: Source) -> Grid:
    from pyarrow import parquet

    about = parquet.read_metadata(pa.BufferReader(source.data))
    limits.require_shape(source.where, about.num_rows, about.num_columns)
    stored = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
    limits.require_unpacked(
        source.where, max(stored, 8 * about.num_rows * about.num_columns), len(source.data)
    )
    # Text is stored once for each distinct value, so its full size shows only when it is counted.
    texts = [column.path for column in about.schema if column.physical_type == "BYTE_ARRAY"]
    table = parquet.ParquetFile(pa.BufferReader(source.data), read_dictionary=texts).read()
    coded = (
        part for column in table.columns if pa.types.is_dictionary(column.type) for part in column.chunks
    )
    spelled = sum(pc.sum(pc.binary_length(part.dictionary).take(part.indices)).as_py() or 0 for part in coded)
    limits.require_unpacked(source.where, spelled, len(source.data))
    return _typed_grid(source, table, "Parquet")


def _typed_grid(source: Source, table: pa.Table, form: str) -> Grid:
    limits.require_shape(source.where, table.num_rows, table.num_columns)
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    columns = [_known_type(column) for column in table.columns]

    def rows() -> Iterator[list[str]]:
        yield names
        for row in range(table.num_rows):
            yield [cell_text(column[row].as_py()) for column in columns]

    return _Typed(source.where, source.stem, form, rows, header_rows=1, columns=columns)


def _known_type(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """`column` as floats, integers, time stamps or text."""
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return column.cast(pa.float64())
    if pa.types.is_integer(column.type):
        return column
    if (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)) and not column.null_count:
        return column.cast(pa.timestamp("us", getattr(column.type, "tz", None)), safe=False)
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.chunked_array([pa.nulls(len(column), pa.string())])
