"""CSV and its kin."""

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading.cells import Cell, classify
from odni_torch.reading.grids import Body, Grid, NoTable
from odni_torch.reading.limits import MOST_COLUMNS, require_shape
from odni_torch.reading.numbers import MARKERS
from odni_torch.reading.sources import Source

_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_MOST_NOTES = 20
_BATCH_CELLS = 100_000
_MOST_THREADS = 4
_NULLS = ["", " ", ".", "-", "NA", "N/A", "#N/A", "#N/A N/A", "n/a", "ND", "NaN", "null", "NULL", "None"]
_LONGEST_LINE = 160 * MOST_COLUMNS
_SAMPLE_BYTES = 2**17


@dataclass
class _Delimited(Grid):
    data: bytes = b""

    def body(self, first: int, floats: range = range(0), decimal: str = ".") -> Body:
        """Arrow reads whatever is rectangular. Python's reader takes ragged rows, and padding before quotes."""
        lines = _count_lines(self.data)
        width = len(next(islice(self.rows(), first, None), []))
        require_shape(self.where, lines, width, len(self.data) - lines)
        if (
            width
            and lines > first
            and self.separator != " "
            and f'{self.separator} "'.encode() not in self.data[:_SAMPLE_BYTES]
        ):
            data, last_widths = self._with_notes_padded(width, min(lines - first - 1, _MOST_NOTES))
            widths = np.r_[np.full(lines - first - len(last_widths), width), last_widths].astype(int)
            # One word among the numbers makes them all text, which costs time but loses nothing.
            if floats and floats.stop < width:
                with suppress(pa.ArrowInvalid):
                    return _wide_body(data, self.separator, first, widths, width, floats, decimal)
            with suppress(pa.ArrowInvalid):
                columns = arrow_columns(data, self.separator, first, width)
                if len(columns[0]) == len(widths):
                    return Body(columns, widths)
        return super().body(first)

    def _with_notes_padded(self, width: int, most: int) -> tuple[bytes, list[int]]:
        """The text with the short lines at its end filled out to `width` fields, and their own widths."""
        mark, end = self.separator.encode(), len(self.data) - self.data.endswith(b"\n")
        notes: list[bytes] = []
        while len(notes) < most:
            start = self.data.rfind(b"\n", 0, end)
            if self.data.count(mark, start + 1, end) >= width - 1:
                break
            notes.insert(0, self.data[start + 1 : end].rstrip(b"\r"))
            end = start
        widths = [note.count(mark) + 1 for note in notes]
        padded = [note + mark * (width - own) for note, own in zip(notes, widths, strict=True)]
        return b"\n".join([self.data[:end], *padded]) if notes else self.data, widths


def _count_lines(data: bytes) -> int:
    """In pieces that stay in the cache, this is several times faster than `bytes.count`."""
    codes, piece = np.frombuffer(data, np.uint8), 2**18
    breaks = sum(np.count_nonzero(codes[at : at + piece] == 10) for at in range(0, len(codes), piece))
    return int(breaks) + (data[-1] != 10)


def arrow_columns(
    data: bytes,
    separator: str,
    first: int,
    width: int,
    floats: Sequence[int] = (),
    only: Sequence[int] = (),
) -> list[pa.ChunkedArray]:
    """The rows from `first` on as columns of text, but for the `floats`. `only` chooses some of them."""
    names = [str(column) for column in range(width)]
    types = dict.fromkeys(names, pa.string()) | {str(c): pa.float64() for c in floats}
    # Each block costs time for every column, so blocks grow with the width.
    block = max(2**22, 5000 * width)
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(
            column_names=names, skip_rows=first, block_size=block, use_threads=len(data) > block
        ),
        arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(
            column_types=types,
            include_columns=[names[column] for column in only],
            null_values=_NULLS if floats else [""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return table.columns


def _wide_body(
    data: bytes, separator: str, first: int, widths: np.ndarray, width: int, floats: range, decimal: str
) -> Body:
    """Cast the inner columns a few rows at a time, straight into the matrix that becomes the table.

    Arrow's reader goes column by column, which on a wide file is slower and takes twice the memory.
    """
    mark, starts = separator.encode(), [0]
    while len(starts) <= first + len(widths):
        starts.append(data.find(b"\n", starts[-1]) + 1 or len(data))
    matrix, step = np.empty((width, len(widths))), max(16, _BATCH_CELLS // width)

    def read(top: int) -> bytes:
        """Fill one batch of rows, and give the text of their outer columns."""
        inner, outer = [], []
        for start, stop in pairwise(starts[first + top : first + top + step + 1]):
            *left, rest = data[start:stop].split(mark, floats.start)
            middle, *right = rest.rsplit(mark, width - floats.stop)
            inner.append(middle)
            outer.append(mark.join(left + right))
        matrix[floats.start : floats.stop, top : top + step] = _cast(inner, mark, len(floats), decimal).T
        return b"".join(outer)

    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
        edges = arrow_columns(
            b"".join(pool.map(read, range(0, len(widths), step))), separator, 0, width - len(floats)
        )
    if len(edges[0]) != len(widths):
        raise pa.ArrowInvalid("a row spans several lines")
    has_gaps = np.isnan(matrix.min(axis=1)).tolist()
    inner = [pa.chunked_array([pa.array(matrix[c], from_pandas=has_gaps[c])]) for c in floats]
    return Body(edges[: floats.start] + inner + edges[floats.start :], widths, matrix=matrix)


def _cast(lines: list[bytes], mark: bytes, width: int, decimal: str) -> np.ndarray:
    """Lines of bare numbers and missing markers as [line, field]."""
    if decimal == ",":
        swap = bytes.maketrans(b".,", b",.")
        lines, mark = [line.translate(swap) for line in lines], mark.translate(swap)
    fields = pc.split_pattern(pa.array(lines, pa.binary()), mark)
    if (fields.value_lengths().to_numpy() != width).any():
        raise pa.ArrowInvalid("the lines differ in length")
    cells = fields.flatten().view(pa.string())
    if (empty := pc.binary_length(cells).to_numpy() == 0).any():
        cells = pc.if_else(empty, None, cells)
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = pc.ascii_trim(cells, ' "')
        numbers = pc.if_else(pc.is_in(pc.ascii_lower(cells), MARKERS), None, cells).cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False).reshape(len(lines), width)


def text_grid(source: Source, options: ReadOptions) -> Grid:
    data = _utf8(source, options)
    if not data or data.isspace():
        raise NoTable(f"{source.where}: the file is empty. Fetch or save it again.")
    require(
        b"\0" not in data[:_SAMPLE_BYTES],
        f"{source.where}: not CSV, Excel or Parquet. Save it as one, or pass --encoding utf-16-le if it is text.",
    )
    if re.match(rb"(?s)\s*(<[!?]|<[a-zA-Z].{,4000}?(</|/>)|<html|\[\s*[\[{]|\{\s*\")", data):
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
