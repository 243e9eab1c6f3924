"""Small side files keyed by asset, such as sectors and closing times."""

from collections import Counter
from pathlib import Path

import pandas as pd

from odni_torch.data.notes import listing
from odni_torch.errors import require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.cells import as_name
from odni_torch.reading.formats import grids_of
from odni_torch.reading.sources import read_bytes, unpack

_HEADINGS = words.TICKERS | words.LABELS | {"", "assets", "index", "market", "sector", "industry", "country"}
_HEADINGS |= {"group", "region", "close", "closes", "closetime", "closingtime", "time", "timezone", "zone"}


def read_asset_table(path: str | Path) -> pd.DataFrame:
    """A table of text indexed by asset, with NaN for empty cells, from any format that prices come in.

    The assets are in the column headed ticker, symbol or the like, else the first. A file whose first row
    has no usual heading and looks like the rest is taken to have none; its columns are then "1", "2" and so on.
    """
    path = Path(path)
    grids = (grid for source in unpack(path, read_bytes(path)) for grid in grids_of(source, ReadOptions()))
    tables = ([[as_name(cell) for cell in row] for row in grid.rows()] for grid in grids)
    rows = next((rows for rows in map(_trimmed, tables) if len(rows) > 1 and len(rows[0]) > 1), [])
    require(rows, f"{path}: expected a column of assets with more beside it, such as ticker,sector.")
    keys = [words.key(name) for name in rows[0]]
    headed = _HEADINGS.intersection(keys) or not any(_alike(rows[0][-1], row[-1]) for row in rows[1:])
    names = rows.pop(0) if headed else [str(number) for number in range(len(keys))]
    require(len(set(names)) == len(names), f"{path}: two columns have the same heading. Rename one.")
    place = next((place for place, word in enumerate(keys) if headed and word in words.TICKERS), 0)
    table = pd.DataFrame(rows, columns=names).drop_duplicates().set_index(names[place]).rename_axis("asset")
    table = table[table.index != ""]
    twice = table.index[table.index.duplicated()]
    require(twice.empty, f"{path}: {listing(twice.unique())} has two different rows. Keep one.")
    return table.where(table != "")


def _alike(first: str, later: str) -> bool:
    return first == later or (first[:1].isdigit() and later[:1].isdigit())


def _trimmed(rows: list[list[str]]) -> list[list[str]]:
    """The rows of the table proper, without titles, comments and empty columns."""
    rows = [row for row in rows if any(row) and not row[0].startswith(("#", "sep="))]
    usual = Counter(min(sum(map(bool, row)), 2) for row in rows)
    while usual[2] and sum(map(bool, rows[0])) < 2 and not (rows[0][0] == "" and len(rows[0]) == 2):
        rows.pop(0)
    used = sorted({column for row in rows for column, cell in enumerate(row) if cell})
    return [[row[column] if column < len(row) else "" for column in used] for row in rows]
