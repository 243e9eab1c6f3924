"""The columns of a table of positions: what each holds, its numbers, and which is the positions' own."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from odni_torch.data.names import positions_of
from odni_torch.data.notes import label, listing
from odni_torch.errors import require
from odni_torch.options.book import BookOptions, PositionKind
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import position_words as terms
from odni_torch.reading.asset_tables import AssetTable
from odni_torch.reading.cells import is_number
from odni_torch.reading.numbers import decimal_mark, parse_numbers
from odni_torch.reading.position_words import Role

# The columns that may hold positions, the most trusted first. None leaves the kind to the numbers' size.
_KINDS: dict[Role, PositionKind | None] = {
    "weight": None,
    "value": "money",
    "notional": "money",
    "amount": None,
    "share of book": None,
    "count": "counts",
}
_OF_KIND: dict[PositionKind, list[Role]] = {
    "money": ["value", "notional", "amount"],
    "weights": ["weight", "share of book"],
    "counts": ["count"],
}
_DASHED_ZERO = re.compile(r"^[$€£]\s*-$")


class PositionColumns:
    """A table's columns by what their headings say, as text or as numbers."""

    def __init__(self, table: AssetTable, reading: ReadOptions | None) -> None:
        self.table, self.where, self.cells = table, table.where, table.cells
        self.roles: dict[str, Role | None] = {
            heading: terms.role_of(heading) or ("local currency" if terms.are_currencies(cells) else None)
            for heading, cells in self.cells.items()
        }
        # A column of nothing but failed formulas must be refused, and not passed over for another.
        self.numeric = [
            heading
            for heading, cells in self.cells.items()
            if any(is_number(cell) or terms.is_error(cell) for cell in cells)
        ]
        self.decimal = reading.decimal if reading else None

    def having(self, role: Role | None) -> list[str]:
        return [heading for heading, own in self.roles.items() if own == role]

    def first(self, role: Role) -> str | None:
        return next(iter(self.having(role)), None)

    def text(self, heading: str | None) -> np.ndarray:
        return (
            np.full(len(self.cells), "", object) if heading is None else self.cells[heading].to_numpy(object)
        )

    def numbers(self, heading: str | None, kind: PositionKind | None = None) -> np.ndarray:
        """A column as numbers, with NaN where it holds none. 25% is 0.25."""
        if heading is None or heading not in self.numeric:
            return np.full(len(self.cells), np.nan)
        # An accountant's format writes 0 as a currency's sign and a dash.
        cells = ["" if terms.is_error(cell) else _DASHED_ZERO.sub("0", cell) for cell in self.cells[heading]]
        column = pa.chunked_array([pa.array(cells, pa.string())])
        options = ReadOptions(decimal=self._decimal_mark(heading, kind))
        separator = self.table.separator or ","
        numbers = parse_numbers([column], [None], [heading], separator, self.where, options, sentinels=False)
        return np.where(np.isfinite(numbers.values[0]), numbers.values[0], np.nan)

    def _decimal_mark(self, heading: str, kind: PositionKind | None) -> Any:
        """The mark that the column proves, else the user's, else that which the table proves, else its custom's."""
        if self._proven([heading]):
            return None
        if mark := (self.decimal if self.table.separator else None) or self._table_mark:
            return mark
        cells = " ".join(self.cells[heading])
        if (
            self.table.separator == ""
            or re.search("[$£]", cells)
            or (self.table.separator == "," and "€" not in cells)
        ):
            return "."
        example = re.search(r"\d+[.,]\d{3}\b", cells)
        require(
            not (example and kind in ("money", "counts")),
            f"{self.where}: in column {label(heading)}, {example and example[0]} fits both a decimal mark and a "
            "thousands separator. Pass --decimal . or --decimal , to name the decimal mark.",
        )
        return None

    @cached_property
    def _table_mark(self) -> str | None:
        return self._proven(self.numeric)

    def _proven(self, headings: list[str]) -> str | None:
        cells = " ".join(self.cells[headings].to_numpy().ravel())
        return decimal_mark(re.findall(r"\d[\d.,]*\d", cells))


def choose_column(
    columns: PositionColumns, options: BookOptions, *, takes_counts: bool
) -> tuple[str, PositionKind | None]:
    """The heading of the positions, and what they are. Refuses to choose between columns that are as likely."""
    where, numeric = columns.where, columns.numeric
    require(numeric, f"{where}: no column holds numbers. Give each asset a weight, such as SPX,0.6.")
    if options.position_column is not None:
        place = positions_of([options.position_column], numeric)[0]
        require(
            place >= 0,
            f"{where}: no column of numbers is headed {label(options.position_column)}. Use {listing(numeric, 20)}.",
        )
        chosen = [numeric[place]]
    else:
        chosen = _likeliest_columns(columns, options.position_kind, takes_counts)
    require(
        len(chosen) == 1,
        f"{where}: {listing(chosen or numeric, 20)} "
        f"{'could each be the positions' if chosen else 'holds no weights, values or counts, by the heading'}. "
        + (
            "Name the right column with --position-column." if takes_counts else "Keep only the right column."
        ),
    )
    heading, role = chosen[0], columns.roles[chosen[0]]
    require(
        options.position_kind or not takes_counts or not _may_be_counts(columns, heading),
        f"{where}: the column {label(heading)} may hold money or counts of shares. Say which with "
        "--position-kind money or --position-kind counts.",
    )
    if options.position_kind is None and role == "count":
        # Shares that add up to exactly 1 are shares of the book.
        counts = columns.numbers(heading)
        if np.nanmax(counts, initial=0) < 1 and abs(np.nansum(counts) - 1) < 1e-6:
            return heading, "weights"
    return heading, options.position_kind or (_KINDS.get(role) if role else None)


def _may_be_counts(columns: PositionColumns, heading: str) -> bool:
    """Whether neither a column's heading nor its cells tell money from counts, which may be a hundred times more."""
    role, text = columns.roles[heading], " ".join([heading, *columns.text(heading)])
    if role == "amount":
        # Brokers use the word for counts, and people use it for money.
        return columns.first("price") is not None
    # A file without headings, and a Series' file, are read as a mapping is.
    if role not in ("position", None) or heading.isdigit() or re.search("[%$€£¥]", text):
        return False
    return bool((np.abs(columns.numbers(heading)) > 1).any())


def _likeliest_columns(columns: PositionColumns, kind: PositionKind | None, takes_counts: bool) -> list[str]:
    wanted = list(_KINDS) if kind is None else _OF_KIND[kind]
    if not takes_counts:
        wanted = [role for role in wanted if role != "count"]
    roles: list[Role | None] = [*wanted, "position", "reference", None, *_KINDS, "short"]
    # Each account's percentages add up to 100, so those of several accounts cannot be added.
    accounts = [heading for heading in columns.having("other") if "account" in heading.lower()]
    if any(columns.cells[heading].replace("", np.nan).nunique() > 1 for heading in accounts):
        roles = [role for role in roles if role not in ("weight", "share of book")] + ["weight"]
    for role in roles:
        if found := [heading for heading in columns.having(role) if heading in columns.numeric]:
            in_one_currency = [heading for heading in found if terms.names_one_currency(heading)]
            return in_one_currency if len(in_one_currency) == 1 else found
    return []
