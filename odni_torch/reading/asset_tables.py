"""Small side files keyed by asset, such as sectors, closing times and weights."""

from collections.abc import Hashable, Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from odni_torch.data.names import positions_of
from odni_torch.data.notes import label, listing
from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.cells import Cell, as_name, classify
from odni_torch.reading.formats import grids_of
from odni_torch.reading.numbers import parse_numbers
from odni_torch.reading.sources import read_bytes, unpack

# These also name groups, as in "EURUSD,Currency", so they prove a heading only in the first column.
_FIRST_HEADINGS = words.TICKERS | words.LABELS | {"", "assets", "index", "market", "company", "firm"}
_HEADINGS = {"ticker", "symbol", "sector", "industry", "country", "group", "region", "weight", "timezone"}


def read_asset_table(path: str | Path, assets: Iterable[Hashable] = ()) -> pd.DataFrame:
    """A table of text indexed by asset, with NaN for empty cells, from any format that prices come in.

    The assets are in the column headed ticker, symbol or the like, else the first. Where the first row is
    not a heading, the columns are "1", "2" and so on. Knowing the `assets` settles both questions.
    """
    table = _keyed(Path(path), list(assets))[0]
    table = table[~table.reset_index().duplicated().to_numpy()]
    twice = table.index[table.index.duplicated()]
    require(twice.empty, f"{path}: {listing(twice.unique())} has two different rows. Keep one.")
    return table.where(table != "")


def read_weights(path: str | Path, assets: Iterable[Hashable] = ()) -> pd.Series:
    """Each asset's number, from the column of weights or the only column of numbers. 25% is 0.25."""
    table, separator = _keyed(Path(path), list(assets))
    options = ReadOptions()
    are_notes = table.index.map(words.key).isin(words.TOTALS) | (table == "").all(axis=1).to_numpy()
    table = table[~are_notes | (positions_of(table.index, assets) >= 0)]
    numeric = [name for name in table if any(classify(cell, options) is Cell.NUMBER for cell in table[name])]
    chosen = [name for name in numeric if "weight" in words.key(name)] or numeric
    require(chosen, f"{path}: no column holds numbers. Give each asset a weight, such as SPX,0.6.")
    require(len(chosen) == 1, f"{path}: {listing(chosen)} all hold numbers. Head just one of them weight.")
    cells = table[chosen[0]]
    column = pa.chunked_array([pa.array(cells.tolist(), pa.string())])
    numbers = parse_numbers([column], [None], chosen, separator or ",", str(path), options)
    weights = pd.Series(numbers.values[0], table.index)
    if weights.hasnans:
        name, cell = next(iter(cells[weights.isna().to_numpy()].items()))
        raise InputError(f"{path}: the weight of {label(name)} is {label(cell)!r}. Write it as 0.25 or 25%.")
    return weights / 100 if "%" in chosen[0] and not numbers.percent[0] else weights


def _keyed(path: Path, assets: list[Hashable]) -> tuple[pd.DataFrame, str]:
    """The file's first table as text, indexed by asset, and the file's separator."""
    grids = (grid for source in unpack(path, read_bytes(path)) for grid in grids_of(source, ReadOptions()))
    tables = ((_trimmed([[as_name(cell) for cell in row] for row in grid.rows()]), grid) for grid in grids)
    rows, separator = next(((r, grid.separator) for r, grid in tables if r and len(r[0]) > 1), ([], ""))
    require(rows, f"{path}: expected a column of assets with more beside it, such as ticker,sector.")
    headed = _is_heading(rows, assets)
    names = rows.pop(0) if headed else [str(number) for number in range(len(rows[0]))]
    require(rows, f"{path}: there is a heading, but no row under it. Add a row for each asset.")
    require(len(set(names)) == len(names), f"{path}: two columns have the same heading. Rename one.")
    table = pd.DataFrame(rows, columns=names)
    matches = {name: (positions_of(table[name], assets) >= 0).sum() for name in names}
    key = max(names, key=lambda name: (matches[name], words.key(name) in words.TICKERS))
    table = table.set_index(key).rename_axis("asset")
    return table[table.index != ""], separator


def _is_heading(rows: list[list[str]], assets: list[Hashable]) -> bool:
    first, options = rows[0], ReadOptions()
    keys = [words.key(cell) for cell in first]
    if first[0] and (positions_of(first, assets) >= 0).any():
        return False
    if keys[0] in _FIRST_HEADINGS or _HEADINGS.intersection(keys):
        return True
    last = [row[-1] for row in rows]
    if last[0] in last[1:] or last[0][:1].isdigit() or classify(last[0], options) is Cell.NUMBER:
        return False
    if any(cell[:1].isdigit() for cell in last[1:]):
        return True
    # An unknown ticker must stay, so that it is named as unmatched. A heading in capitals is so throughout.
    is_ticker = first[0] == first[0].upper() and (not last[0].isupper() or not first[0].isalpha())
    return bool(assets) and not (is_ticker and first[0].isascii())


def _trimmed(rows: list[list[str]]) -> list[list[str]]:
    """The rows of the table proper, without titles, comments and empty columns."""
    rows = [row for row in rows if any(row) and not row[0].startswith(("#", "sep="))]
    known = _HEADINGS | _FIRST_HEADINGS - {""}
    headings = (n for n, row in enumerate(rows[:30]) if len(known.intersection(map(words.key, row))) > 1)
    # The corner above a Series' index is empty.
    starts = (n for n, row in enumerate(rows) if sum(map(bool, row)) > 1 or (len(row) == 2 and not row[0]))
    rows = rows[next(headings, next(starts, 0)) :]
    used = sorted({column for row in rows for column, cell in enumerate(row) if cell})
    return [[row[column] if column < len(row) else "" for column in used] for row in rows]
