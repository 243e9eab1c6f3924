"""A broker's or a fund's table to its positions: which rows are holdings, and each one's side and currency."""

import math
import re
from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from odni_torch.data.lots import Lot, Positions, names_cash, not_a_number, says_cash
from odni_torch.data.names import match_holdings
from odni_torch.data.notes import label, listing
from odni_torch.errors import InputError, require
from odni_torch.options.book import BookOptions, PositionKind
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import position_words as terms
from odni_torch.reading import words
from odni_torch.reading.asset_tables import AssetTable
from odni_torch.reading.numbers import CURRENCY
from odni_torch.reading.position_columns import PositionColumns, choose_column
from odni_torch.reading.position_sides import signed

_SIGNS = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "円": "JPY", "GBp": "GBX"}
# Under a heading of weights, fractions add up to no more than the first, and percentages to no more than the second.
_MOST_FRACTIONS, _MOST_PERCENTAGES = 4, 400
_NO_HEADING = re.compile(r"(\(\d+\))?")
_REPEATED = re.compile(r" \(\d+\)$")
_SPLIT_NUMBER = re.compile(r"(?<![\d.])\d{1,3}(,\d{3})+(?!\d)")


def positions_in(
    table: AssetTable,
    assets: list[Hashable],
    options: BookOptions,
    reading: ReadOptions | None,
    *,
    takes_counts: bool,
) -> Positions:
    """The positions of a table. Totals, titles and notes are dropped, and a short position is negative."""
    _require_one_table(table)
    columns = PositionColumns(table, reading)
    heading, kind = choose_column(columns, options, takes_counts=takes_counts)
    names, is_asset = _names(columns, assets)
    rows = pd.DataFrame(
        {
            "name": names,
            "is_asset": is_asset,
            "is_cash": _is_cash(columns, names),
            "cell": columns.text(heading),
            "amount": columns.numbers(heading, kind),
            "count": columns.numbers(columns.first("count") or columns.first("position")),
            "price": columns.numbers(columns.first("price")),
        }
    )
    is_repeat = _is_lot_of_summary(columns) | _is_total(columns, names, is_asset, rows["amount"].to_numpy())
    notes = []
    if kind != "counts":
        rows["amount"], is_future = _with_futures(columns, rows["amount"].to_numpy())
        notes += _note("These count at their notional value", names[is_future & ~is_repeat])
    if kind == "money":
        # A value of 0 beside a whole count is a price that the file lacked.
        is_unvalued = is_asset & (rows["amount"] == 0) & (rows["count"].abs() >= 1)
        rows.loc[is_unvalued, ["amount", "cell"]] = np.nan, ""
    rows, skipped = _holdings(rows[~is_repeat], table)
    _require_whole_numbers(rows, table)
    _require_like_lots(rows, columns)

    if kind == "counts":
        rows["amount"] *= _factors(rows, columns, "multiplier").fillna(1)
    rows["amount"], sides = signed(rows, columns, heading)
    rows["amount"], kind = _as_fractions(rows, columns, heading, kind)
    if kind != "weights":
        rows["rate"] = _factors(rows, columns, "rate")
        rows["currency"] = _currencies(rows, columns, heading, kind)
    notes += _note("These rows have no position, and are skipped", skipped)
    notes += _note("A further table is not read. Its headings are", table.unread)
    entries = rows.drop(columns=["is_asset", "cell", "count"]).to_dict("records")
    lots = [Lot(**entry) for entry in entries]
    return Positions(lots, table.where, heading if table.is_headed else None, kind, (*sides, *notes))


def _require_one_table(table: AssetTable) -> None:
    """Positions beside the first table, or in a later one under other headings, must not be passed over."""
    is_twin = any(terms.names_assets(heading) and _REPEATED.search(heading) for heading in table.cells)
    roles = set(map(terms.role_of, table.unread))
    # A list of trades has counts too, and always their dates.
    has_counts = "count" in roles and "date" not in " ".join(table.unread).lower()
    has_more = any(map(terms.names_assets, table.unread)) and (
        has_counts or roles & {"value", "notional", "weight"}
    )
    require(
        not (is_twin or has_more),
        f"{table.where} holds a second table of positions. Put them all under one row of headings.",
    )


def _note(text: str, names: Collection[Hashable]) -> list[str]:
    return [f"{text}: {listing(names, 4)}."] if len(names) else []


def _holdings(rows: pd.DataFrame, table: AssetTable) -> tuple[pd.DataFrame, list[str]]:
    """The `rows` that are no titles or notes, and the titles. A broken cell is refused: nothing stands in for it."""
    kept, skipped = [], []
    for row in rows.itertuples():
        is_inside = not table.is_apart[row.Index]
        if not math.isnan(row.amount):
            require(
                row.name or row.is_cash or not row.amount,
                f"{table.where}: the position of {label(row.cell)} has no name. Give it its ticker.",
            )
            kept.append(row.Index)
        elif not row.name or (not row.cell and (row.is_cash or row.count == 0)):
            continue
        # Inside the table, a word in place of a number is a mistake. Below it, it is a note.
        elif row.is_asset or terms.is_error(row.cell) or (row.cell and is_inside):
            raise not_a_number(row.name, row.cell, table.where, has_count=not math.isnan(row.count))
        # A broker has no value for a delisted share. It is held all the same, until the user leaves it out.
        elif not math.isnan(row.count):
            kept.append(row.Index)
        elif is_inside:
            skipped.append(row.name)
    require(kept, f"{table.where}: no row holds a position. Give each asset one, such as SPX,0.6.")
    return rows.loc[kept], skipped


def _require_whole_numbers(rows: pd.DataFrame, table: AssetTable) -> None:
    """In a file of commas, 12,000 without quotes falls into two cells, and its row overruns the headings."""
    if table.separator != "," or not _NO_HEADING.fullmatch(table.cells.columns[-1]):
        return
    unheaded = [heading for heading in table.cells if _NO_HEADING.fullmatch(heading)]
    for name, cells in table.cells.iloc[rows.index].iterrows():
        if cells[unheaded].any() and (split := _SPLIT_NUMBER.search(",".join(cells))):
            raise InputError(
                f"{table.where}: the row of {label(name)} has more cells than there are headings, and {split[0]} may "
                "be one number. Put such numbers in quotes, or write them without commas."
            )


def _factors(rows: pd.DataFrame, columns: PositionColumns, role: terms.Role) -> pd.Series:
    """Each row's multiplier or exchange rate, or NaN where its cell is empty."""
    heading = columns.first(role)
    factors, cells = columns.numbers(heading, "counts")[rows.index], columns.text(heading)[rows.index]
    for name, factor, cell in zip(rows["name"], factors, cells, strict=True):
        require(
            factor > 0 or not cell,
            f"{columns.where}: {label(name)} has {label(cell)!r} in the column {label(heading)}. Write a number there.",
        )
    return pd.Series(factors, rows.index)


def _names(columns: PositionColumns, assets: list[Hashable]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's ticker, or else its description, and whether that is one of the assets.

    An option that is listed under its underlying's ticker gets a name of its own, since it is not that asset.
    """
    names = columns.cells.index.to_numpy(object)
    for heading in columns.having("description"):
        names = np.where(names == "", columns.text(heading), names)
    is_option = columns.cells.map(terms.says_option).any(axis=1).to_numpy() | (
        columns.numbers(columns.first("strike")) > 0
    )
    is_asset = match_holdings(names, assets) >= 0
    return np.where(is_option & is_asset, names + " option", names), is_asset


def _is_cash(columns: PositionColumns, names: np.ndarray) -> np.ndarray:
    is_cash = np.array([names_cash(name) for name in names])
    is_cash |= (names == columns.text(columns.first("currency"))) & (names != "")
    for heading in columns.having("description") + columns.having("class"):
        is_cash |= [says_cash(text) for text in columns.text(heading)]
    return is_cash


def _with_futures(columns: PositionColumns, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`amounts` with the notional value of what is worth far less, and those rows. A future is worth about 0."""
    values, notionals = (columns.numbers(columns.first(role), "money") for role in ("value", "notional"))
    is_future = (np.abs(notionals) > 2 * np.abs(values)) & (amounts != notionals)
    # The amounts may be weights.
    per_value = np.nansum(np.abs(amounts)) / total if (total := np.nansum(np.abs(values))) else 1
    return np.where(is_future, notionals * per_value, amounts), is_future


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


def _require_like_lots(rows: pd.DataFrame, columns: PositionColumns) -> None:
    """A history of positions must not be added up as if it were lots, and nor must a firm's shares and its bonds."""
    lots = rows[rows["name"].duplicated(keep=False) & ~rows["is_cash"]]
    remedies = {
        "date": "Keep the rows of one date; or, if they are lots to add up, head that column Acquired.",
        "class": "Give each sort of security a name of its own.",
    }
    for heading, role in columns.roles.items():
        if role in remedies and len(lots):
            cells = pd.Series(columns.text(heading)[lots.index], lots["name"])
            numbers = (cells.map(words.key) if role == "class" else cells).groupby(level=0).nunique()
            require(
                numbers.max() == 1,
                f"{columns.where}: the rows of {label(numbers.idxmax())} differ in the column {label(heading)}. "
                f"{remedies[role]}",
            )


def _as_fractions(
    rows: pd.DataFrame, columns: PositionColumns, heading: str, kind: PositionKind | None
) -> tuple[pd.Series, PositionKind | None]:
    """The amounts with percentages as fractions, and the kind "weights" if that is what they turn out to be."""
    amounts, has_sign = rows["amount"], rows["cell"].map(lambda cell: "%" in cell)
    if kind not in ("money", "counts"):
        role = columns.roles[heading]
        is_share = kind == "weights" or role in ("weight", "share of book") or "weight" in heading.lower()
        gross = amounts.abs().sum()
        # A workbook's cell that shows 25% holds 0.25, whatever the heading.
        if is_share and gross <= _MOST_FRACTIONS and not has_sign.any():
            return amounts, "weights"
        # Funds head their percentages Weight, and only the sum shows what they are.
        are_percentages = is_share and gross <= _MOST_PERCENTAGES and not has_sign.any()
        if are_percentages or re.search("(?i)%|percent|pct", heading):
            return amounts.where(has_sign, amounts / 100), "weights"
    if not has_sign.any():
        return amounts, kind
    bare = ~has_sign & (amounts.abs() > 1)
    require(
        not bare.any(),
        f"{columns.where}: the column {label(heading)} holds percentages, but {listing(rows['name'][bare])} has "
        "no % sign. Write all positions one way.",
    )
    return amounts, "weights"


def _currencies(
    rows: pd.DataFrame, columns: PositionColumns, heading: str, kind: PositionKind | None
) -> pd.Series:
    """Each row's currency: that of a column of them, else that of the amount's own sign."""
    found = (re.search(CURRENCY, cell) for cell in columns.text(heading))
    signs = np.array([sign[0] if sign else "" for sign in found], object)
    if kind == "counts":
        stated = columns.text(columns.first("local currency") or columns.first("currency"))
    elif terms.names_one_currency(heading):
        stated = columns.text(None)
    else:
        stated = columns.text(columns.first("currency") or columns.first("local currency"))
    written = pd.Series(np.where(stated != "", stated, signs))[rows.index]
    currencies = written.map(lambda each: _SIGNS.get(each, each.upper()))
    # Accountants give the sign on the first row alone. On a later row alone, it marks that row as foreign.
    risky = currencies[~rows["is_cash"] & (rows["amount"] != 0)]
    if risky.any() and not risky.iloc[0]:
        names, other = rows["name"], (risky != "").idxmax()
        raise InputError(
            f"{columns.where}: {label(names[other])} is in {label(risky[other])}, but {label(names[risky.index[0]])} "
            "has no currency. Give every row its currency."
        )
    return currencies
