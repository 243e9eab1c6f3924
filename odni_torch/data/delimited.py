"""CSV and its kin."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from odni_torch.data.cells import Cell, classify
from odni_torch.data.grids import Body, Grid, NoTable
from odni_torch.data.limits import MOST_COLUMNS, require_shape
from odni_torch.data.numbers import MISSING
from odni_torch.data.sources import Source
from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions

_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_NULLS = sorted({spelling for word in MISSING for spelling in (word, word.upper())} | {"NaN", "None"})
_LONGEST_LINE = 160 * MOST_COLUMNS
_SAMPLE_BYTES = 2**17


@dataclass
class _Delimited(Grid):
    data: bytes = b""

    def body(self, first: int, floats: range = range(0), decimal: str = ".") -> Body:
        lines = _count_lines(self.data)
        row = next(islice(self.rows(), first, None), [])
        require_shape(self.where, lines, len(row), len(self.data) - lines)
        # Arrow takes only rectangular text, and no padding before a quote.
        if row and self.separator != " " and f'{self.separator} "'.encode() not in self.data[:_SAMPLE_BYTES]:
            for typed in dict.fromkeys((floats, range(0))):
                try:
                    table = self._arrow(first, len(row), typed, decimal)
                except pa.ArrowInvalid:
                    continue
                if table.num_rows == lines - first:
                    return Body(table.columns)
        return super().body(first)

    def _arrow(self, first: int, width: int, floats: range, decimal: str) -> pa.Table:
        names = [str(column) for column in range(width)]
        number, text = pa.float64(), pa.string()
        # Each block costs time for every column, so blocks grow with the width.
        block = max(2**22, 10_000 * width)
        return arrow_csv.read_csv(
            pa.BufferReader(self.data),
            arrow_csv.ReadOptions(
                column_names=names, skip_rows=first, block_size=block, use_threads=len(self.data) > block
            ),
            arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types={name: number if place in floats else text for place, name in enumerate(names)},
                null_values=_NULLS if floats else [""],
                # With the markers as nulls, the ticker NA would be lost.
                strings_can_be_null=not floats,
                decimal_point=decimal,
                check_utf8=False,
            ),
        )


def _count_lines(data: bytes) -> int:
    # Several times faster than bytes.count, in pieces that stay in the cache.
    codes, piece = np.frombuffer(data, np.uint8), 2**18
    breaks = sum(
        np.count_nonzero(codes[start : start + piece] == 10) for start in range(0, len(codes), piece)
    )
    return int(breaks) + (not data.endswith(b"\n"))


def text_grid(source: Source, options: ReadOptions) -> Grid:
    data = _utf8(source, options)
    if not data or data.isspace():
        raise NoTable(f"{source.where}: the file is empty. Fetch or save it again.")
    require(
        b"\0" not in data[:_SAMPLE_BYTES],
        f"{source.where}: not CSV, Excel or Parquet. Save it as one, or pass --encoding utf-16-le if it is text.",
    )
    if re.match(rb"\s*(<[!?a-zA-Z][^>]*>\s*<|\[\s*[\[{]|\{\s*\")", data):
        raise NoTable(f"{source.where}: this is HTML, XML or JSON, not a table. Export it as CSV or Excel.")
    named = {name: mark for mark, name in _SEPARATORS.items()}
    declared = re.match(rb'"?sep=([ -~\t])"?[\r\n]', data)
    separator = options.separator or (declared[1].decode() if declared else _find_separator(data, options))
    separator = named.get(separator, separator)
    form = f"{_SEPARATORS.get(separator, separator)}-separated"
    rows = partial(_rows, data, separator, source.where)
    return _Delimited(source.where, source.stem, form, rows, separator, data=data)


def _utf8(source: Source, options: ReadOptions) -> bytes:
    data = source.data
    if options.encoding is None and data.isascii():
        return data
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else options.encoding
    try:
        return data.decode(encoding or "utf-8").encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{source.where}: line {line:,} is not {encoding or 'UTF-8'} text. "
            "Pass its --encoding, such as cp1252 for Western Windows, or save it as UTF-8."
        ) from None


def _rows(data: bytes, separator: str, where: str) -> Iterator[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")

    def lines() -> Iterator[str]:
        while line := text.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise InputError(
                    f"{where}: a line is past the limit of {_LONGEST_LINE:,} characters. Split it."
                )
            yield line

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for row in reader:
            # A name may hold a line break; a cell that holds whole rows has swallowed them.
            if reader.line_num > done + 1 and any(
                re.search(r"[\r\n].*\d[,;\t|] ?-?\d", cell) for cell in row
            ):
                raise csv.Error
            done = reader.line_num
            yield row
    except csv.Error:
        raise InputError(
            f"{where}: line {done + 1:,} opens a quote that it never closes, or has an overlong cell. Correct it."
        ) from None


def _find_separator(data: bytes, options: ReadOptions) -> str:
    """The separator that cuts the most lines into dates and numbers."""
    whole = data[: _SAMPLE_BYTES // 8].splitlines()
    whole = whole if len(whole) > 40 else data[: 8 * _SAMPLE_BYTES].splitlines()
    whole = [line for line in whole if line.strip()]
    lines = [line[:300].decode(errors="ignore") for line in whole[:: max(1, len(whole) // 12)]]

    def score(separator: str) -> float:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True))[:8] for line in lines]
        # Smoothed, so that a lone cell of text counts for a little.
        shares = [
            (sum(classify(cell, options) is not Cell.TEXT for cell in row) + 0.1) / (len(row) + 0.1)
            for row in rows
            if len(row) > 1
        ]
        return sum(shares) if 3 * len(shares) >= len(rows) else 0

    found = [mark for mark in "\t;|," if any(mark in line for line in lines)]
    if found == [","] and all("," in line for line in lines):
        return ","
    scores = {mark: score(mark) for mark in found}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    one_column = 2 * sum(classify(line, options) is not Cell.TEXT for line in lines) >= len(lines)
    return " " if not one_column and score(" ") > len(lines) / 3 else ","
