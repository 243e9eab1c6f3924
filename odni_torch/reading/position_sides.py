"""Which positions are short. A file that speaks of shorts in any way that is not understood is refused."""

import re

import numpy as np
import pandas as pd

from odni_torch.data.notes import label
from odni_torch.errors import require
from odni_torch.reading import words
from odni_torch.reading.position_columns import PositionColumns

_BOOKS = "( (equity|equities|stocks?|positions?|holdings|book|sales?|sell))?"
_LONG = re.compile(f"longs?{_BOOKS}")
_SHORT = re.compile(f"(total )?([a-z]+ )?(sold|sell) short|(total )?shorts?{_BOOKS}( total)?")
# These are sides under a heading that says so. Elsewhere they may be trades, ratings, sizes or flags.
_BUY = {"l", "b", "buy", "bought", "kauf", "achat", "1", "+1", "+"}
_SELL = {"s", "sell", "sold", "verkauf", "vente", "-1"}
_YES, _NO = {"true", "yes", "y", "x", "1"}, {"false", "no", "n", "0"}
# Fidelity's types of position are Cash, Margin and Short.
_SILENT = {"", "cash", "margin"}
# Tax lots are held for the long or the short term, and analysts say buy or sell.
_NO_SIDE = re.compile(
    "term|period|duration|maturity|horizon|tax|gain|rating|recommend|analyst|consensus|signal|view"
)
_REMEDY = "Give each row long or short in a column headed Side, or write the shorts as negative numbers."


def signed(rows: pd.DataFrame, columns: PositionColumns, chosen: str) -> tuple[pd.Series, list[str]]:
    """The amounts of `rows` with each short one negative, and a note for each column that gave sides.

    `chosen` is the heading that the amounts were read from.
    """
    risky, notes = rows[~rows["is_cash"]], []
    is_short = (risky["count"] < 0).to_numpy() | (columns.roles[chosen] == "short")
    # Some funds give weights without their signs.
    if columns.roles[chosen] in ("weight", "share of book"):
        is_short |= columns.numbers(columns.first("value"))[risky.index] < 0
    is_signed = bool(is_short.any() or (risky["amount"] < 0).any())
    for heading in columns.cells.columns.drop(chosen):
        if sides := _sides(risky, columns, heading, is_signed):
            is_short |= np.array(sides) == -1
            notes.append(f"The column {label(heading)} says which positions are short.")

    if not (is_signed or is_short.any()):
        others = columns.cells.drop(columns=chosen).reset_index().drop(rows.index).to_numpy().ravel()
        for text in (*columns.table.titles, *others):
            require(
                not _SHORT.fullmatch(text.lower().rstrip(":")),
                f"{columns.where} has a row that says {label(text)!r}, but no position is negative. {_REMEDY}",
            )
    amounts = rows["amount"]
    return amounts.mask(rows.index.isin(risky.index[is_short]), -amounts.abs()), notes


def _sides(rows: pd.DataFrame, columns: PositionColumns, heading: str, is_signed: bool) -> list[int | None]:
    """If a column gives sides, by its heading or its cells: 1 for each long row, -1 for a short, 0 if silent."""
    role, cells = columns.roles[heading], [cell.lower() for cell in columns.text(heading)[rows.index]]
    is_headed = role in ("side", "short")
    if not is_headed:
        # A lone S may be a size or a sector's code.
        speaks = (
            any(map(_SHORT.fullmatch, cells)) or {"sell", "sold"} & set(cells) or {"l", "s"} <= set(cells)
        )
        if not speaks or _NO_SIDE.search(words.key(heading)):
            return []
    sides = [_side(cell, role) for cell in cells]
    if is_signed and not is_headed and None in sides:
        return []
    marks_longs = 1 in sides
    for name, amount, cell, side in zip(rows["name"], rows["amount"], cells, sides, strict=True):
        # Where some rows are marked long, an unmarked one is not long by default.
        require(
            side is not None and (side or not marks_longs or amount <= 0),
            f"{columns.where}: the column {label(heading)} seems to give sides, but holds {label(cell) or 'nothing'} "
            f"for {label(name)}. {_REMEDY}{'' if is_headed else ' If it gives no sides, delete it.'}",
        )
        require(
            not (side == 1 and amount < 0),
            f"{columns.where}: {label(name)} is long in the column {label(heading)}, but its position is "
            "negative. Correct one of them.",
        )
    return sides


def _side(cell: str, role: str | None) -> int | None:
    if cell in _SILENT or (role == "short" and cell in _NO):
        return 0
    if _SHORT.fullmatch(cell) or cell in {"side": _SELL, "short": _YES}.get(role or "", ()):
        return -1
    return 1 if _LONG.fullmatch(cell) or (role == "side" and cell in _BUY) else None
