"""CSV and its kin."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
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
_BATCH_CELLS = 100_000
_MOST_THREADS = 4
_LONGEST_LINE = 160 * MOST_COLUMNS
_SAMPLE_BYTES = 2**17


@dataclass
class _Delimited(Grid):
    data: bytes = b""

    def body(self, first: int, floats: range = range(0), decimal: str = ".") -> Body:
        lines = sum(int(np.count_nonzero(ends)) for _, ends in _pieces(self.data)) + (self.data[-1] != 10)
        width = len(next(islice(self.rows(), first, None), []))
        require_shape(self.where, lines, width, len(self.data) - lines)
        # Arrow takes only rectangular text, and no padding before a quote.
        if (
            width
            and self.separator != " "
            and f'{self.separator} "'.encode() not in self.data[:_SAMPLE_BYTES]
        ):
            if floats and floats.stop < width and lines > first:
                with suppress(pa.ArrowInvalid):
                    return self._wide(first, _line_breaks(self.data), width, floats, decimal)
            with suppress(pa.ArrowInvalid):
                return Body(self._columns(self.data, first, lines - first, width))
        return super().body(first)

    def _columns(self, data: bytes, first: int, height: int, width: int) -> list[pa.ChunkedArray]:
        names = [str(column) for column in range(width)]
        # Each block costs time for every column, so blocks grow with the width.
        block = max(2**22, 5000 * width)
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                column_names=names, skip_rows=first, block_size=block, use_threads=len(data) > block
            ),
            arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        if table.num_rows != height:
            raise pa.ArrowInvalid("a row spans several lines")
        return table.columns

    def _wide(self, first: int, breaks: np.ndarray, width: int, floats: range, decimal: str) -> Body:
        """Cast the inner columns a few rows at a time, straight into the matrix that becomes the table.

        CSV readers pay for every column in every block, so they are slow or need much memory on wide files.
        """
        mark, height = self.separator.encode(), len(breaks) - 1 - first
        matrix, widths = np.empty((width, height)), np.full(height, width)
        step = max(16, _BATCH_CELLS // width)

        def read(start: int) -> bytes:
            """Fill one batch of rows, and give the text of its outer columns."""
            inner, outer = [], []
            for row, (begin, end) in enumerate(pairwise(breaks[first + start :][: step + 1].tolist()), start):
                *left, rest = self.data[begin + 1 : end - (self.data[end - 1] == 13)].split(
                    mark, floats.start
                )
                if len(left) < floats.start:
                    # A note or a blank line.
                    widths[row] = len(left) + 1
                    middle, right = (
                        mark * (len(floats) - 1),
                        [rest, *[b""] * (width - len(floats) - len(left) - 1)],
                    )
                else:
                    middle, *right = rest.rsplit(mark, width - floats.stop)
                inner.append(middle)
                outer.append(mark.join(left + right))
            matrix[floats.start : floats.stop, start : start + step] = _cast(
                inner, mark, len(floats), decimal
            ).T
            return b"\n".join(outer)

        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
            outer = b"\n".join(pool.map(read, range(0, height, step)))
        edges = self._columns(outer, 0, height, width - len(floats))
        gaps = np.isnan(matrix[floats.start : floats.stop].min(axis=1))
        columns = [
            pa.chunked_array([pa.array(matrix[c], from_pandas=gap)])
            for c, gap in zip(floats, gaps, strict=True)
        ]
        return Body(edges[: floats.start] + columns + edges[floats.start :], widths, matrix)


def _cast(lines: list[bytes], mark: bytes, width: int, decimal: str) -> np.ndarray:
    """Lines of bare numbers and missing markers as [line, field]."""
    if decimal == ",":
        swap = bytes.maketrans(b".,", b",.")
        lines, mark = [line.translate(swap) for line in lines], mark.translate(swap)
    fields = pc.split_pattern(pa.array(lines, pa.binary()), mark)
    if (fields.value_lengths().to_numpy() != width).any():
        raise pa.ArrowInvalid("the lines differ in length")
    cells = fields.flatten().view(pa.string())
    lengths = pc.binary_length(cells).to_numpy()
    if not lengths.all():
        cells = pc.if_else(lengths == 0, None, cells)
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = pc.ascii_trim(cells, ' "')
        numbers = pc.if_else(pc.is_in(pc.ascii_lower(cells), MARKERS), None, cells).cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False).reshape(len(lines), width)


def _pieces(data: bytes) -> Iterator[tuple[int, np.ndarray]]:
    """Where each piece of `data` starts and which of its bytes end a line. Small pieces stay in the cache."""
    codes = np.frombuffer(data, np.uint8)
    return ((start, codes[start : start + 2**18] == 10) for start in range(0, len(codes), 2**18))


def _line_breaks(data: bytes) -> np.ndarray:
    """The places of the line breaks, with one imagined at each end."""
    places = [start + np.flatnonzero(ends) for start, ends in _pieces(data)]
    return np.concatenate([[-1], *places, np.array([] if data.endswith(b"\n") else [len(data)], int)])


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
