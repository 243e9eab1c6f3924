"""Small side files keyed by asset, such as sectors, closing times and positions."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from odni_torch.data.names import match_holdings, positions_of
from odni_torch.data.notes import listing
from odni_torch.errors import require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.cells import as_name, is_number
from odni_torch.reading.formats import grids_of
from odni_torch.reading.grids import cell_text
from odni_torch.reading.position_words import is_error, names_assets, role_of
from odni_torch.reading.sources import Source, read_bytes, unpack

Rows = list[list[str]]

# These also name groups, as in "EURUSD,Currency", so they prove a heading only in the first column.
_FIRST_HEADINGS = words.TICKERS | words.LABELS | {"", "assets", "index", "market", "company", "firm"}
_HEADINGS = {"ticker", "symbol", "sector", "industry", "country", "group", "region", "weight", "timezone"}
# Fewer than a price file's markers, since NA is a ticker and a region.
_EMPTY = {"-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "n/a", "null"}
_MOST_TITLE_ROWS = 60
_FIGURES = ("weight", "value", "count")


@dataclass(frozen=True)
class AssetTable:
    """A table of text with a row per entry, as it stands in a file.

    Attributes
    ----------
    cells
        The text, with "" for an empty cell. The index is the column of assets, and may repeat or be "".
    where
        The file, for messages.
    separator
        The character between fields, or "" where the cells had types, as in a workbook.
    is_apart
        The rows that come after an empty line, as footnotes do.
    is_headed
        Whether the file names the columns. Otherwise they are "1", "2" and so on.
    unread
        The headings of any further table in the file, or on its next sheet.
    titles
        The text of each row that holds nothing else, above the table or in it.
    """

    cells: pd.DataFrame
    where: str
    separator: str
    is_apart: np.ndarray
    is_headed: bool = True
    unread: tuple[str, ...] = ()
    titles: tuple[str, ...] = ()


class _Sheet(NamedTuple):
    """A sheet's rows from its table's first on, its separator, and its titles."""

    rows: Rows
    separator: str
    titles: tuple[str, ...]


def read_asset_table(
    path: str | Path, assets: Iterable[Hashable] = (), reading: ReadOptions | None = None
) -> pd.DataFrame:
    """A table of text indexed by asset, with NaN for empty cells, from any format that prices come in.

    The assets are in the column headed ticker, symbol or the like, else the first. Where the first row is
    not a heading, the columns are "1", "2" and so on. Knowing the `assets` settles both questions. Of the
    user's `reading` options, the encoding applies.
    """
    assets = list(assets)
    table = table_in_file(Path(path), assets, reading).cells
    table = table.mask(table.map(is_error), "").rename(index=lambda name: "" if is_error(name) else name)
    table = table[(table.index != "") & ~table.reset_index().duplicated().to_numpy()]
    twice = table.index[table.index.duplicated()].unique()
    if assets:
        twice = twice[positions_of(twice, assets) >= 0]
    require(twice.empty, f"{path}: {listing(twice)} has two different rows. Give each asset one.")
    return table[~table.index.duplicated()].replace("", np.nan)


def table_in_file(path: Path, assets: list[Hashable], reading: ReadOptions | None) -> AssetTable:
    """The table of a file, or of the first of its sheets that names one of the `assets`."""
    encoding = reading.encoding if reading else None
    sheets = [sheet for source in unpack(path, read_bytes(path)) for sheet in _sheets(source, encoding)]
    sheets = [sheet for sheet in sheets if sheet.rows and len(sheet.rows[0]) > 1]
    require(sheets, f"{path}: expected a column of assets with more beside it, such as ticker,sector.")
    if len(sheets) > 1:
        with_assets = [sheet for sheet in sheets if _count_assets(chain(*sheet.rows), assets)]
        sheets = with_assets or sheets[:1]
    rows, separator, titles = sheets[0]
    is_headed = _is_heading([row for row in rows if any(row)], assets)
    if not is_headed:
        rows.insert(0, [str(number) for number in range(len(rows[0]))])
    cells, is_apart, unread = _joined_sections(rows)
    if len(sheets) > 1 and not unread:
        unread = tuple(filter(None, sheets[1].rows[0]))
    require(len(cells), f"{path}: there is a heading, but no row under it. Add a row for each asset.")
    return AssetTable(_keyed(cells, assets), str(path), separator, is_apart, is_headed, unread, titles)


def table_in_frame(frame: pd.DataFrame, assets: list[Hashable], where: str) -> AssetTable:
    """A data frame as the table that its file would hold. The assets may be its index."""
    if not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(allow_duplicates=True)
    require(frame.shape[1] > 1 and len(frame), f"{where} needs a column of assets, and one of their amounts.")
    rows = [
        [_text(cell_text(None if pd.isna(cell) else cell)) for cell in row] for row in frame.to_numpy(object)
    ]
    cells = pd.DataFrame(rows, columns=_distinct([str(name) for name in frame.columns]))
    return AssetTable(_keyed(cells, assets), where, "", np.zeros(len(cells), bool))


def _sheets(source: Source, encoding: str | None) -> list[_Sheet]:
    def read(separator: str | None) -> list[_Sheet]:
        sheets = []
        for grid in grids_of(source, ReadOptions(encoding=encoding, separator=separator)):
            rows = [list(map(_text, row)) for row in grid.rows()]
            titles = tuple("".join(row) for row in rows if sum(map(bool, row)) == 1)
            sheets.append(_Sheet(_without_titles(rows), grid.separator, titles))
        return sheets

    sheets = read(None)
    if len(sheets) != 1 or not sheets[0].separator:
        return sheets
    # A price file's numbers show its separator. Here most cells are text, so the headings may show it better.
    rows, separator, _ = sheets[0]
    if rows and _known_headings(rows[0]) > 1:
        return sheets
    lines = source.data.splitlines()[:_MOST_TITLE_ROWS]
    for mark in ",;\t|".replace(separator, ""):
        if any(_known_headings(line.decode(errors="ignore").split(mark)) > 1 for line in lines):
            return read(mark)
    return sheets


def _text(cell: str) -> str:
    name = as_name(cell)
    return "" if name.lower() in _EMPTY else name


def _count_assets(names: Iterable[str], assets: list[Hashable]) -> int:
    """How many different assets are among `names`."""
    return len(set(match_holdings(set(names), assets).tolist()) - {-1})


def _keyed(cells: pd.DataFrame, assets: list[Hashable]) -> pd.DataFrame:
    """`cells` indexed by the column headed as tickers, if that names an asset; else by the one that names most."""
    tickers = list(filter(names_assets, cells.columns))

    def merit(heading: str) -> tuple[bool, int, bool, bool]:
        # A fund's file repeats the fund's own ticker on every row.
        is_constant = cells[heading].nunique() == 1 and any(cells[other].nunique() > 1 for other in tickers)
        found = 0 if is_constant else _count_assets(cells[heading], assets)
        return (
            bool(found) and names_assets(heading),
            found,
            names_assets(heading),
            role_of(heading) == "description",
        )

    return cells.set_index(max(cells.columns, key=merit)).rename_axis("asset")


def _known_headings(row: list[str]) -> int:
    """How many different cells of a row read as headings."""
    cells = {cell for cell in row if cell and not cell[0].isdigit()}
    known = _HEADINGS | _FIRST_HEADINGS
    return sum(
        words.key(cell) in known or names_assets(cell) or role_of(cell) not in (None, "other")
        for cell in cells
    )


def _is_heading(rows: Rows, assets: list[Hashable]) -> bool:
    first = rows[0]
    keys = [words.key(cell) for cell in first]
    # NAME and COST are headings, and may be tickers too.
    if any(map(names_assets, first)) and _known_headings(first) > 1:
        return True
    if first[0] and (match_holdings(first, assets) >= 0).any():
        return False
    if keys[0] in _FIRST_HEADINGS or _HEADINGS.intersection(keys) or _known_headings(first) > 1:
        return True
    last = [row[-1] for row in rows]
    if last[0] in last[1:] or last[0][:1].isdigit() or is_number(last[0]):
        return False
    if any(cell[:1].isdigit() or is_number(cell) for cell in last[1:]):
        return True
    # An unknown ticker must stay, so that it is named as unmatched. A heading in capitals is so throughout.
    is_ticker = first[0] == first[0].upper() and (not last[0].isupper() or not first[0].isalpha())
    return bool(assets) and not (is_ticker and first[0].isascii())


def _without_titles(rows: Rows) -> Rows:
    """The rows from the table's first on, without comments and empty columns, and all of one width."""
    rows = [row for row in rows if not _is_comment(row)]
    # Interactive Brokers' statements hold many tables, and each row starts with its table's name.
    statement = [
        row[2:] for row in rows if row and row[0].lower().endswith("open positions") and len(row) > 2
    ]
    rows = statement or rows
    known = [_known_headings(row) for row in rows[:_MOST_TITLE_ROWS]]
    with_tickers = [n for n, count in enumerate(known) if count > 1 and any(map(names_assets, rows[n]))]
    # A broker may list its filters, under headings such as Symbol, above the positions.
    with_tickers.sort(key=lambda n: not any(role_of(cell) in _FIGURES for cell in rows[n]))
    headings = (n for n, count in enumerate(known) if count > 1 and not _has_number(rows[n]))
    # The corner above a Series' index is empty.
    starts = (n for n, row in enumerate(rows) if sum(map(bool, row)) > 1 or (len(row) == 2 and row[1]))
    rows = rows[next(iter(with_tickers), next(headings, next(starts, 0))) :]
    used = sorted({column for row in rows for column, cell in enumerate(row) if cell})
    return [[row[column] if column < len(row) else "" for column in used] for row in rows]


def _is_comment(row: list[str]) -> bool:
    """A lone # heads a column of row numbers, and #N/A is a ticker that a formula failed to find."""
    if not row or is_error(row[0]) or (row[0] == "#" and _known_headings(row) > 1):
        return False
    return row[0].startswith(("#", "sep="))


def _has_number(row: list[str]) -> bool:
    return any(is_number(cell) for cell in row if any(map(str.isdigit, cell)))


def _joined_sections(rows: Rows) -> tuple[pd.DataFrame, np.ndarray, tuple[str, ...]]:
    """The rows under the first heading and under its repeats, as a broker writes one section for each account.

    Also gives the rows that come after an empty line, and the headings of the first table of another sort.
    """
    first = headings = _distinct(rows[0])
    entries, is_apart = [], []
    unread: tuple[str, ...] = ()
    after_gap, is_wanted = False, True
    essential = {cell for cell in rows[0] if names_assets(cell) or role_of(cell) in _FIGURES}
    spellings = {words.key(cell): cell for cell in rows[0]}
    for row in rows[1:]:
        if not any(row):
            after_gap = True
        elif row == rows[0] or _is_further_heading(row, after_gap):
            # Sections may spell a heading differently.
            row = [cell if cell in first else spellings.get(words.key(cell), cell) for cell in row]
            headings, after_gap = _distinct(row), False
            is_wanted = essential <= set(row)
            unread = unread if is_wanted else unread or tuple(filter(None, row))
        elif is_wanted:
            entries.append(dict(zip(headings, row, strict=True)))
            is_apart.append(after_gap)
    cells = pd.DataFrame(entries, columns=first).fillna("")
    # A title or another table may be wider than this one.
    used = [
        name for name, heading in zip(first, rows[0], strict=True) if heading or (cells[name] != "").any()
    ]
    return cells[used], np.array(is_apart, bool), unread


def _is_further_heading(row: list[str], after_gap: bool) -> bool:
    return not _has_number(row) and (after_gap or any(map(names_assets, row))) and _known_headings(row) > 2


def _distinct(headings: list[str]) -> list[str]:
    """`headings`, with each repeat followed by its column's number."""
    return [
        f"{heading} ({place + 1})".strip() if heading in headings[:place] else heading
        for place, heading in enumerate(headings)
    ]
