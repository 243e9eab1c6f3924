"""Where the table lies in a grid: titles above, heading rows, then the data."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from odni_torch.data.notes import label, listing
from odni_torch.errors import require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.cells import Cell, as_name, classify, prevailing
from odni_torch.reading.grids import Grid, NoTable, cell_text
from odni_torch.reading.limits import require_shape
from odni_torch.reading.numbers import Numbers, decimal_mark, parse_numbers

# In a very wide file only this many columns at each end are searched for dates and labels.
_EDGE = 16
_SAMPLE = 12
_MOST_HEAD_ROWS, _MOST_HEAD_CELLS = 1000, 500_000


@dataclass(frozen=True)
class Block:
    """The data rows by column, with the rows `above` them. `names` is the main heading row, if any."""

    grid: Grid
    first: int
    above: list[list[str]]
    names: list[str] | None
    columns: list[pa.ChunkedArray]
    sorts: list[Cell]
    widths: np.ndarray | None
    typed: dict[int, np.ndarray]
    matrix: np.ndarray | None

    @property
    def where(self) -> str:
        return self.grid.where

    @cached_property
    def headings(self) -> list[str]:
        headings = _on_one_line(self.names or [""] * len(self.columns))
        # pandas puts the dates' heading alone in a last row, below those of the other columns.
        if self.above and words.names_dates(self.above[-1][0]) and not any(self.above[-1][1:]):
            headings[0] = self.above[-1][0]
        return headings

    def title(self, column: int) -> str:
        return self.headings[column] or f"column {column + 1}"

    def line(self, row: int) -> str:
        return f"row {self.first + int(row) + 1:,}"

    def text(self, column: int, rows: int | None = None) -> pa.ChunkedArray:
        cells = self.columns[column][:rows]
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        return cells if cells.type == pa.string() else cells.cast(pa.string())

    def cell(self, row: int, column: int) -> str:
        return as_name(cell_text(self.columns[column][int(row)].as_py()))

    def distinct(self, column: int, *, fill: bool = False) -> tuple[np.ndarray, list[str]]:
        """Each row's place in the column's distinct cells. With `fill`, an empty cell repeats its neighbour."""
        cells = self.text(column)
        cells = pc.fill_null_backward(pc.fill_null_forward(cells)) if fill else cells
        encoded = (cells.fill_null("") if cells.null_count else cells).dictionary_encode().combine_chunks()
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()

    def numbers(self, columns: list[int], names: list[str], options: ReadOptions) -> Numbers:
        """The values of these columns. Neighbouring ones are read into the matrix that already holds most."""
        span = slice(columns[0], columns[-1] + 1)
        matrix = None
        if self.matrix is not None and columns == list(range(len(self.matrix))[span]):
            matrix = self.matrix[span]
        cells, typed = [self.columns[c] for c in columns], [self.typed.get(c) for c in columns]
        return parse_numbers(cells, typed, names, self.grid.separator, self.where, options, matrix)

    def of_sort(self, *sorts: Cell) -> list[int]:
        return [column for column, sort in enumerate(self.sorts) if sort in sorts]

    def find(self, wanted: str, flag: str) -> int:
        """The column that an option names, by heading or by number."""
        for fold in (str, words.key):
            for row in (self.headings, *self.above[::-1]):
                found = [column for column, name in enumerate(row) if name and fold(name) == fold(wanted)]
                require(
                    len(found) < 2,
                    f"{self.where}: {len(found)} columns are named {label(wanted)}. Give {flag} a number.",
                )
                if found:
                    return found[0]
        require(
            wanted.isdecimal() and 0 < int(wanted) <= len(self.columns),
            f"{self.where}: no column is named {label(wanted)!r}. Give {flag} a number, "
            f"or one of {listing(map(self.title, range(len(self.columns))), 12)}.",
        )
        return int(wanted) - 1


def _on_one_line(headings: list[str]) -> list[str]:
    """Of headings of several lines, the lines that tell them apart: the others are captions, such as a unit."""
    stacked = [heading.splitlines() for heading in headings if "\n" in heading]
    shared = set.intersection(*map(set, stacked)) if len(stacked) > 1 else set()
    # "Adj" above "Close" is one heading, however many others begin so.
    own = (
        " ".join(line.strip() for line in heading.splitlines() if line not in shared)
        if "\n" in heading and not words.field_of(heading)
        else heading
        for heading in headings
    )
    return [name or heading for name, heading in zip(own, headings, strict=True)]


def find_block(grid: Grid, options: ReadOptions) -> Block:
    """Find the first data row from the sorts of the top cells, read the rows from there, and pick their heading."""
    given = grid.header_rows or options.header_row
    skip = max((given or 0) - 1, 0)
    head = _head(grid, skip, options)
    width = max(map(len, head), default=0)
    edges = [column for column in range(width) if column < _EDGE or column >= width - _EDGE]
    cells = [[row[column] if column < len(row) else "" for column in edges] for row in head]
    sorts = [[classify(cell, options) for cell in row] for row in cells]
    if given is None and _dates_run_across(sorts):
        if not grid.is_transposed:
            return find_block(grid.transposed(), options)
        start = None
    else:
        start = 1 if grid.header_rows else _first_data_row(cells, sorts, 1 if given else 0, given is None)
    if start is None or start >= len(head):
        raise NoTable(
            f"{grid.where}: found no rows of numbers. Check the file; if it has them, pass --separator or --header-row."
        )
    sample = [cell for row in cells[start : start + 8] for cell in row] if width > 2 * _EDGE else []
    decimal = (options.decimal or decimal_mark(sample)) if sample else None
    body = grid.body(skip + start, range(_EDGE, width - _EDGE) if decimal else range(0), decimal or ".")
    height = len(body.columns[0])
    above = [[as_name(cell) for cell in row] for row in (head[:start] if given != 0 else [])]
    column_sorts = [_sort_of(column, options) for column in body.columns]
    names = above[0] if given else _heading_row(above, column_sorts, options)
    if names:
        names[0] = names[0].removeprefix("# ")
        if len(names) == len(column_sorts) - 1 and _lacks_row_label(names, body.columns, column_sorts):
            names.insert(0, "")
    width = max(len(body.columns), len(names or ()))
    for row in above:
        row[:] = (row + [""] * width)[:width]
    absent = width - len(body.columns)
    columns = body.columns + [pa.chunked_array([pa.nulls(height, pa.string())])] * absent
    column_sorts += [Cell.EMPTY] * absent
    return Block(
        grid, skip + start, above, names, columns, column_sorts, body.widths, body.typed, body.matrix
    )


def _head(grid: Grid, skip: int, options: ReadOptions) -> list[list[str]]:
    """Enough rows, after the first `skip`, to show the layout."""
    rows, numeric, cells = [], 0, 0
    for row in islice(grid.rows(), skip, skip + _MOST_HEAD_ROWS):
        require_shape(grid.where, 1, len(row))
        rows.append(row)
        cells += len(row)
        numeric += any(classify(cell, options) is Cell.NUMBER for cell in row[:_EDGE] + row[-_EDGE:])
        if numeric >= 2 * _SAMPLE or (cells > _MOST_HEAD_CELLS and len(rows) > 2 * _SAMPLE):
            break
    return rows


def _dates_run_across(sorts: list[list[Cell]]) -> bool:
    dated = [row for row in sorts if Cell.DATE in row]
    across = [row for row in dated if row.count(Cell.DATE) >= 3 and Cell.NUMBER not in row]
    return len(across) == 1 and 2 * sum(Cell.NUMBER in row for row in dated) < sum(
        Cell.NUMBER in r for r in sorts
    )


def _first_data_row(cells: list[list[str]], sorts: list[list[Cell]], top: int, guess: bool) -> int | None:
    numeric = [row for row in range(top, len(sorts)) if Cell.NUMBER in sorts[row]]
    # A series that starts late may leave a long run of dates with nothing beside them.
    numeric = numeric or [row for row in range(top, len(sorts)) if Cell.DATE in sorts[row]][1:]
    if not numeric:
        return None
    columns = [prevailing([sorts[row][column] for row in numeric]) for column in range(len(sorts[0]))]
    values = [column for column, sort in enumerate(columns) if sort is Cell.NUMBER]
    dated = [
        column
        for column, sort in enumerate(columns)
        if sort is Cell.DATE and 2 * sum(sorts[row][column] is Cell.DATE for row in numeric) >= len(numeric)
    ]
    if not dated and not values:
        return None

    def has_fraction(row: int) -> bool:
        return any(sorts[row][c] is Cell.NUMBER and re.search(r"[.,]\d", cells[row][c]) for c in values)

    def is_data(row: int) -> bool:
        if any(sorts[row][column] is Cell.DATE for column in dated):
            return True
        anchor = (dated or values)[0]
        # A mistyped first date is still data, and must be refused rather than taken for a heading.
        if sorts[row][anchor] is Cell.TEXT and has_fraction(row):
            return (not dated and len(values) > 1) or sum(map(str.isdigit, cells[row][anchor])) > 3
        found = [sorts[row][column] for column in values]
        return not dated and Cell.NUMBER in found and (Cell.TEXT not in found or has_fraction(row))

    start = next((row for row in numeric if is_data(row)), None)
    if start is None:
        return None
    if not dated and guess and _is_numbered_heading(cells, start, values):
        later = numeric[numeric.index(start) + 1 :]
        first_heading = not any(sorts[row][values[-1]] is Cell.TEXT for row in range(start))
        if first_heading and later and np.mean([has_fraction(row) for row in later]) > 0.9:
            return start + 1
    while dated and start > top and (is_data(start - 1) or not "".join(cells[start - 1]).strip()):
        start -= 1
    return next(row for row in range(start, len(sorts)) if is_data(row))


def _is_numbered_heading(cells: list[list[str]], row: int, values: list[int]) -> bool:
    """Whether a row could be tickers such as 7203, or the 0, 1, 2 that pandas writes."""
    names = [name for column in values if (name := cells[row][column].strip())]
    return all(map(str.isdigit, names)) and len(set(names)) == len(names)


def _sort_of(column: pa.ChunkedArray, options: ReadOptions) -> Cell:
    if not pa.types.is_string(held := column.type):
        filled = Cell.DATE if pa.types.is_timestamp(held) else Cell.NUMBER
        return filled if column.null_count < len(column) else Cell.EMPTY
    for _ in range(2):
        step = max(1, len(column) // _SAMPLE)
        sample = column.take(np.arange(0, len(column), step)).to_pylist()
        sorts = [classify(cell, options) for cell in sample if cell]
        if step == 1 or len(sorts) - sorts.count(Cell.EMPTY) > 4:
            break
        column = column.unique()
    return prevailing(sorts)


def _heading_row(above: list[list[str]], sorts: list[Cell], options: ReadOptions) -> list[str] | None:
    """The row that names the columns, rather than a title, a unit or a group of columns."""
    values = [column for column, sort in enumerate(sorts) if sort in (Cell.NUMBER, Cell.EMPTY)]
    dates = [column for column, sort in enumerate(sorts) if sort is Cell.DATE] or values[:1]
    best, best_score = None, None
    for row in above:
        names = [row[column] for column in values if column < len(row) and row[column]]
        labels = [row[column] for column in dates if column < len(row) and row[column]]
        dated = any(words.names_dates(name) or words.key(name) in words.TIMES for name in labels)
        filled = sum(map(bool, row))
        # One heading over two fields is a column of decimal commas, and is refused later.
        title = filled < 2 and len(values) > 1 and not (row is above[-1] and len(sorts) == 2)
        if not names or title or row[0].startswith("sep="):
            continue
        if len(names) == 1 and classify(names[0], options) is Cell.DATE:
            continue
        score = (dated and 2 * len(names) >= len(values), len(set(names)), filled)
        if best_score is None or score >= best_score:
            best, best_score = row, score
    return best


def _lacks_row_label(names: list[str], columns: list[pa.ChunkedArray], sorts: list[Cell]) -> bool:
    """R writes no heading over its row names, which are dates or 1, 2, 3."""
    if sorts[-1] is Cell.EMPTY or not names[0]:
        return False
    if sorts[0] is Cell.DATE:
        return not words.names_dates(names[0]) and words.key(names[0]) not in words.TIMES | words.COUNTERS
    return columns[0][:3].to_pylist() == ["1", "2", "3"]
