"""A broker's or a fund's table to its positions: which rows are holdings, and each one's side and currency."""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.names import match_holdings
from odni_torch.data.notes import label, listing
from odni_torch.errors import InputError, require
from odni_torch.options.book import BookOptions, PositionKind
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import position_words as terms
from odni_torch.reading.asset_tables import AssetTable
from odni_torch.reading.numbers import CURRENCY
from odni_torch.reading.position_columns import PositionColumns, choose_column

_SIGNS = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "円": "JPY", "GBp": "GBX"}


@dataclass(frozen=True)
class Positions:
    """The rows of a portfolio, before they are matched to prices.

    Attributes
    ----------
    rows
        Indexed by name, which repeats for lots. `amount` is signed money or weight, and NaN where only the `count`
        of units is known. `price` is the file's own, `rate` its exchange rate, and `currency` "" where none is
        given. `is_cash` says what the file calls the row.
    where
        The file, for messages.
    column
        The heading of the positions.
    kind
        What they are, where that is known.
    notes
        What else was read off the table.
    """

    rows: pd.DataFrame
    where: str
    column: str | None = None
    kind: PositionKind | None = None
    notes: tuple[str, ...] = ()


def positions_written(text: str, where: str, options: BookOptions) -> Positions:
    """The positions of text such as ``SPX=0.6,NKX=40%``. A comma inside a number groups its thousands."""
    entries = re.split(r",(?!\d{3}(?:\.\d*)?\s*(?:,|$))", text)
    pairs = [entry.rpartition("=") for entry in entries if entry.strip()]
    for name, _, value in pairs:
        require(
            name.strip(), f"{where}: {label(value)!r} is not an asset and its position. Write it as SPX=0.6."
        )
    return positions_given(
        [(name.strip(), value.replace(",", "")) for name, _, value in pairs], where, options
    )


def positions_given(pairs: list[tuple[Any, Any]], where: str, options: BookOptions) -> Positions:
    """The positions of a mapping's items. A value is a number, or text such as "25%"."""
    require(pairs, f"{where} is empty. Give each asset a position, such as SPX=0.6.")
    options.refuse(["position_column"], "on positions that are no table")
    names = [name for name, _ in pairs]
    figures = [_number(name, value, where) for name, value in pairs]
    in_percent = all(isinstance(value, str) and "%" in value for _, value in pairs)
    kind = options.position_kind or ("weights" if in_percent else None)
    columns = {
        "amount": math.nan if kind == "counts" else figures,
        "count": figures if kind == "counts" else math.nan,
        "is_cash": [terms.names_cash(str(name)) for name in names],
    }
    rows = pd.DataFrame(columns, pd.Index(names, object, tupleize_cols=False))
    return Positions(rows.assign(price=math.nan, rate=math.nan, currency=""), where, kind=kind)


def _number(name: Hashable, value: Any, where: str) -> float:
    try:
        is_percent = isinstance(value, str) and value.strip().endswith("%")
        number = float(value.strip()[:-1]) / 100 if is_percent else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise _not_a_number(name, value, where)
    return number


def _not_a_number(name: Hashable, value: Any, where: str) -> InputError:
    return InputError(
        f"{where}: the position in {label(name)} is {label(value)!r}. Write it as a number, such as 5000, 0.25 or 25%."
    )


def positions_in(
    table: AssetTable, assets: list[Hashable], options: BookOptions, reading: ReadOptions | None
) -> Positions:
    """The positions of a table. Totals, titles and notes are dropped, and a short position is negative."""
    columns = PositionColumns(table, reading)
    heading, kind = choose_column(columns, options)
    names, is_asset = _names(columns, assets)
    is_cash = _is_cash(columns, names)
    figures = columns.numbers(heading, kind)
    counts = columns.numbers(columns.first("count"), "counts")
    amounts, counts = (np.full(len(names), np.nan), figures) if kind == "counts" else (figures, counts)
    rows = pd.DataFrame(
        {"amount": _with_futures(columns, amounts), "count": counts, "is_cash": is_cash}, names
    )
    rows["price"] = columns.numbers(columns.first("price"))
    rows["rate"] = columns.numbers(columns.first("rate"))
    rows["count"] *= np.nan_to_num(columns.numbers(columns.first("multiplier"), "counts"), nan=1)

    is_kept = ~_is_lot_of_summary(columns) & ~_is_total(columns, names, is_asset, figures)
    # A count can stand in for a missing value, but not for a missing weight.
    has_figure = (rows["amount"].notna() | (rows["count"].notna() & (kind in ("money", "counts")))).to_numpy()
    cells = columns.text(heading)
    # Inside the table, a word in place of a number is a mistake. Below it, it is a note.
    is_mistake = np.isnan(figures) & (cells != "") & ~table.is_apart & ~is_cash & (names != "")
    for row in np.flatnonzero(is_kept & (is_asset | is_mistake) & ~has_figure & ~is_cash):
        raise _not_a_number(names[row], cells[row], table.where)
    skipped = names[is_kept & ~has_figure & ~is_cash & ~table.is_apart & (names != "")]
    is_kept &= has_figure
    require(is_kept.any(), f"{table.where}: no row holds a position. Give each asset one, such as SPX,0.6.")
    for row in np.flatnonzero(is_kept & (names == "") & ~is_cash & (figures != 0)):
        raise InputError(
            f"{table.where}: the position of {label(cells[row])} has no name. Give it its ticker."
        )
    _require_one_date(columns, names, is_kept)

    rows, notes = _signed(rows[is_kept], columns, is_kept)
    rows, kind = _as_fractions(rows, columns, heading, kind, is_kept)
    rows["currency"] = "" if kind == "weights" else _currencies(columns, heading, kind)[is_kept]
    if len(skipped):
        notes.append(f"These rows have no position, and are skipped: {listing(skipped, 4)}.")
    if table.unread:
        notes.append(f"A further table in {table.where}, headed {listing(table.unread, 4)}, is not read.")
    return Positions(rows, table.where, heading if table.is_headed else None, kind, tuple(notes))


def _names(columns: PositionColumns, assets: list[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's ticker, or else its description, and whether that is one of the assets.

    An option that is listed under its underlying's ticker gets a name of its own, since it is not that asset.
    """
    names = columns.cells.index.to_numpy(object)
    for heading in columns.having("description"):
        names = np.where(names == "", columns.text(heading), names)
    sorts = columns.text(columns.first("right")) + " " + columns.text(columns.first("class"))
    is_option = np.array([bool(re.search(r"(?i)^[pc] |\b(put|call|opt|options?)\b", sort)) for sort in sorts])
    is_asset = match_holdings(names, assets) >= 0
    return np.where(is_option & is_asset, names + " option", names), is_asset


def _is_cash(columns: PositionColumns, names: np.ndarray) -> np.ndarray:
    is_cash = np.array([terms.names_cash(name) for name in names])
    is_cash |= (names == columns.text(columns.first("currency"))) & (names != "")
    for heading in columns.having("description") + columns.having("class"):
        is_cash |= [terms.says_cash(text) for text in columns.text(heading)]
    return is_cash


def _with_futures(columns: PositionColumns, amounts: np.ndarray) -> np.ndarray:
    """`amounts`, with the notional value of what has no market value. A future is worth 0, and is not riskless."""
    values, notionals = (columns.numbers(columns.first(role), "money") for role in ("value", "notional"))
    is_future = (values == 0) & (amounts == 0) & (np.nan_to_num(notionals) != 0)
    if not is_future.any() or not np.nansum(np.abs(values)):
        return np.where(is_future, notionals, amounts)
    return np.where(is_future, notionals * np.nansum(np.abs(amounts)) / np.nansum(np.abs(values)), amounts)


def _is_lot_of_summary(columns: PositionColumns) -> np.ndarray:
    """The lots that a statement lists under the row that already adds them up."""
    detail = np.array([text.lower() for text in columns.text(columns.first("detail"))])
    return (detail != "summary") & (detail == "summary").any()


def _is_total(
    columns: PositionColumns, names: np.ndarray, is_asset: np.ndarray, figures: np.ndarray
) -> np.ndarray:
    """The rows that are called nothing but a total, and those without a ticker that are the sum of their neighbours."""
    is_total = np.zeros(len(names), bool)
    texts = columns.cells.to_numpy(object)
    tickers = columns.cells.index
    for row in np.flatnonzero(~is_asset):
        labels = [names[row]] if tickers[row] else list(texts[row])
        if any(map(terms.is_only_total, labels)):
            is_total[row] = True
        elif not names[row] or any(map(terms.mentions_total, labels)):
            others = np.where(is_total, 0, np.nan_to_num(figures))
            sums = np.r_[others[:row][::-1].cumsum(), others[row + 1 :].cumsum()]
            is_total[row] = np.isclose(sums, figures[row], rtol=0.002).any()
    return is_total


def _require_one_date(columns: PositionColumns, names: np.ndarray, is_kept: np.ndarray) -> None:
    """A history of positions must not be added up as if its dates were lots."""
    heading = columns.first("date")
    dates = pd.Series(columns.text(heading)[is_kept]).groupby(names[is_kept]).nunique()
    require(
        dates.max() <= 1,
        f"{columns.where}: {label(dates.idxmax())} has rows of several dates in the column {label(heading)}. "
        "Keep the rows of one date; or, if they are lots to add up, head that column Acquired.",
    )


def _signed(
    rows: pd.DataFrame, columns: PositionColumns, is_kept: np.ndarray
) -> tuple[pd.DataFrame, list[str]]:
    """`rows` with each short position negative, whether a column of sides, a title or a negative count says so."""
    is_short, notes = (rows["count"] < 0).to_numpy(), []
    if (under_title := _is_in_short_section(columns)[is_kept] & ~rows["is_cash"].to_numpy()).any():
        is_short = is_short | under_title
        notes.append(f"Under a title of short positions, and so short: {listing(rows.index[under_title])}.")
    figures = rows["amount"].fillna(rows["count"]).to_numpy()
    for heading, role in columns.roles.items():
        sides = np.array([text.lower() for text in columns.text(heading)[is_kept]], object)
        found = set(sides[~rows["is_cash"]]) - {""}
        says_short = (
            "short" in found
            and not terms.is_tax_term(heading)
            and found <= {"long", "short", "cash", "margin"}
        )
        if role != "side" and not says_short:
            continue
        require(
            says_short or found <= terms.LONG | terms.SHORT,
            f"{columns.where}: the column {label(heading)} holds {listing(sorted(found - terms.LONG - terms.SHORT))}. "
            "Write each side as long or short.",
        )
        clash = np.isin(sides, list(terms.LONG)) & (figures < 0) & ~rows["is_cash"].to_numpy()
        require(
            not clash.any(),
            f"{columns.where}: {listing(rows.index[clash])} is long in the column {label(heading)}, but its position "
            "is negative. Correct one of them.",
        )
        is_short = is_short | np.isin(sides, list(terms.SHORT))
        notes.append(f"The column {label(heading)} says which positions are short.")
    signed = {name: rows[name].mask(is_short, -rows[name].abs()) for name in ("amount", "count")}
    return rows.assign(**signed), notes


def _is_in_short_section(columns: PositionColumns) -> np.ndarray:
    """The rows under a title such as "Short positions", up to the next title."""
    is_short, flags = False, []
    for ticker, *cells in columns.cells.itertuples():
        filled = [cell for cell in (ticker, *cells) if cell]
        if len(filled) == 1:
            is_short = terms.titles_shorts(filled[0])
        flags.append(is_short)
    return np.array(flags, bool)


def _as_fractions(
    rows: pd.DataFrame, columns: PositionColumns, heading: str, kind: PositionKind | None, is_kept: np.ndarray
) -> tuple[pd.DataFrame, PositionKind | None]:
    """`rows` with percentages as fractions, and the kind "weights" if that is what they turn out to be."""
    if kind in ("money", "counts"):
        return rows, kind
    cells, amounts = columns.text(heading)[is_kept], rows["amount"]
    has_sign = np.array(["%" in cell for cell in cells])
    # Funds head their percentages Weight, and only the sum shows what they are.
    is_share = kind == "weights" or columns.roles[heading] in ("weight", "share of book")
    adds_to_100 = is_share and min(abs(amounts.sum() - 100), abs(amounts.abs().sum() - 100)) <= 10
    # A workbook's cell that shows 25% holds 0.25, whatever the heading.
    if is_share and abs(amounts.sum() - 1) <= 0.1 and amounts.abs().max() <= 1:
        return rows, "weights"
    if re.search("(?i)%|percent|pct", heading) or adds_to_100:
        return rows.assign(amount=amounts.where(has_sign, amounts / 100)), "weights"
    if has_sign.any():
        bare = ~has_sign & (amounts.abs() > 1).to_numpy()
        require(
            not bare.any(),
            f"{columns.where}: the column {label(heading)} holds percentages, but {listing(rows.index[bare])} has "
            "no % sign. Write all positions one way.",
        )
        return rows, "weights"
    return rows, kind


def _currencies(columns: PositionColumns, heading: str, kind: PositionKind | None) -> np.ndarray:
    """Each row's currency: that of a column of them, else that of the amount's own sign."""
    found = (re.search(CURRENCY, cell) for cell in columns.text(heading))
    currencies = np.array([sign[0] if sign else "" for sign in found], object)
    if kind == "counts":
        stated = columns.text(columns.first("local currency") or columns.first("currency"))
    elif terms.names_one_currency(heading):
        stated = columns.text(None)
    else:
        stated = columns.text(columns.first("currency") or columns.first("local currency"))
    return np.array(
        [_SIGNS.get(each, each.upper()) for each in np.where(stated != "", stated, currencies)], object
    )
