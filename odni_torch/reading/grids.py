"""A grid is a file's cells before anything is known of their meaning."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa

from odni_torch.errors import InputError
from odni_torch.reading.limits import require_shape

_BATCH_CELLS = 200_000


class NoTable(InputError):
    """The file or sheet holds nothing like a table of numbers."""


def cell_text(value: object) -> str:
    """A typed cell as text, for the search for headings and for messages."""
    if value is None:
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


@dataclass(frozen=True)
class Body:
    """Columns of text, numbers or time stamps, null where empty.

    `widths` is each row's count of fields, where they may vary. `typed` holds, by column, the true numbers
    that a workbook has among text. `matrix` [column, row] is the memory of a wide file's columns of numbers.
    """

    columns: list[pa.ChunkedArray]
    widths: np.ndarray | None = None
    typed: dict[int, np.ndarray] = field(default_factory=dict)
    matrix: np.ndarray | None = None


@dataclass
class Grid:
    """`rows` reads the cells as text from the top. `header_rows` is set where the format fixes it."""

    where: str
    stem: str
    form: str
    rows: Callable[[], Iterator[list[str]]] = field(repr=False)
    separator: str = ""
    header_rows: int | None = None
    is_transposed: bool = False

    def body(self, first: int, floats: range = range(0), decimal: str = ".") -> Body:
        """The rows from `first` on. A format that can may read the columns `floats` straight to numbers."""
        return _columns_of(islice(self.rows(), first, None), self.where)

    def transposed(self) -> "Grid":
        rows = list(self.rows())
        require_shape(self.where, max(map(len, rows)), len(rows), sum(map(len, rows)))

        def turned() -> Iterator[list[str]]:
            return map(list, zip_longest(*rows, fillvalue=""))

        return Grid(
            f"{self.where} (transposed)", self.stem, self.form, turned, self.separator, is_transposed=True
        )


def _columns_of(rows: Iterable[list[str]], where: str) -> Body:
    """Rows of any lengths to columns, holding only a batch of Python strings at a time."""
    batches, lengths = [], []
    batch: list[str] = []
    for row in rows:
        lengths.append(len(row))
        batch += row
        if len(batch) > _BATCH_CELLS:
            batches.append(pa.array([cell or None for cell in batch], pa.large_string()))
            batch = []
    cells = pa.concat_arrays([*batches, pa.array([cell or None for cell in batch], pa.large_string())])
    widths = np.array(lengths, np.int64)
    width = int(widths.max(initial=0))
    require_shape(where, len(widths), width, len(cells))
    starts = np.cumsum(widths) - widths
    places = (pa.array(starts + column, mask=widths <= column) for column in range(width))
    return Body([pa.chunked_array([cells.take(each).cast(pa.string())]) for each in places], widths)
