"""The steps from a portfolio's rows to its holdings: matching, valuing, proxies, currencies and lots."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data import Dataset
from odni_torch.data.names import locate, match_holdings, positions_of
from odni_torch.data.notes import label, listing, together
from odni_torch.errors import InputError, require
from odni_torch.market.usable import stopped
from odni_torch.options.book import BookOptions

PRICED, PROXY, CASH, LEFT_OUT = "priced", "proxy", "cash", "left out"
_EVERY_UNPRICED = "unpriced"
# A price in the portfolio that is this many times the data's, or as far below, is not the same price.
_OTHER_PRICE = 1.5


def matched(rows: pd.DataFrame, assets: pd.Index) -> pd.DataFrame:
    """`rows` with each one's `place` among the assets, or -1, and its `status`, which is "" if it has no prices."""
    places = match_holdings(rows.index, assets)
    # CASH and USD are tickers too, but "Cash" is not that company.
    names = rows.index.map(str)
    is_ticker = (places >= 0) & (names.isin(assets.map(str)) | np.array([name.isupper() for name in names]))
    is_cash = rows["is_cash"].to_numpy() & ~is_ticker
    places = np.where(is_cash, -1, places)
    status = np.select([is_cash, places >= 0], [CASH, PRICED], "").astype(object)
    return rows.assign(place=places, status=status)


def is_cash_series(rows: pd.DataFrame, dataset: Dataset) -> np.ndarray:
    """The rows that are called cash and have a series in the data, which never falls."""
    is_cash = rows["is_cash"].to_numpy() & (rows["place"] >= 0).to_numpy()
    is_cash[is_cash] = ~(dataset.returns.iloc[:, rows["place"][is_cash]] < 0).any().to_numpy()
    return is_cash


def valued(rows: pd.DataFrame, dataset: Dataset) -> tuple[pd.DataFrame, list[str]]:
    """`rows` with counts valued at the data's last prices, or else at the file's own."""
    is_count = rows["amount"].isna().to_numpy()
    if not is_count.any():
        return rows, []
    last = np.full(len(rows), np.nan)
    if dataset.kind == "prices":
        wanted = is_count & (rows["place"] >= 0).to_numpy()
        prices = dataset.table[dataset.returns.columns[rows["place"][wanted]]]
        last[wanted] = prices.where((prices > 0) & np.isfinite(prices)).ffill().iloc[-1].to_numpy()
    own = rows["price"].mask(rows["price"].isna() & (rows["status"] == CASH), 1.0).to_numpy()
    amounts = np.where(is_count, rows["count"] * np.where(np.isnan(last), own, last), rows["amount"])
    notes = []
    if np.isfinite(last).any():
        notes.append(f"Counts are valued at the data's last prices, up to {label(dataset.table.index[-1])}.")
    if (differs := (last > _OTHER_PRICE * own) | (own > _OTHER_PRICE * last)).any():
        notes.append(
            f"The portfolio's own prices of {listing(rows.index[differs].unique())} are far from the data's. If the "
            "data are rebased or old, give market values in place of counts."
        )
    if (by_own := is_count & np.isnan(last) & np.isfinite(own) & (rows["status"] != CASH)).any():
        notes.append(
            f"The counts of {listing(rows.index[by_own].unique())} are valued at the portfolio's own prices."
        )
    return rows.assign(amount=np.where(is_count & (rows["count"] == 0), 0, amounts)), notes


def with_choices(rows: pd.DataFrame, dataset: Dataset, options: BookOptions) -> pd.DataFrame:
    """`rows` with the user's proxies, and without what the user leaves out. A name comes before "unpriced"."""
    rows, assets = rows.copy(), dataset.returns.columns
    choices: list[tuple[str, str, str | None]] = [("proxy", *pair) for pair in options.pairs("proxy").items()]
    for text in options.leave_out:
        names = [text] if text in rows.index else text.split(",")
        choices += [("leave_out", name.strip(), None) for name in names]
    for option, name, series in sorted(choices, key=lambda choice: choice[1] == _EVERY_UNPRICED):
        chosen = _unpriced(rows, dataset) if name == _EVERY_UNPRICED else _rows_of(name, rows, assets, option)
        if series is None:
            rows.loc[chosen, "status"] = LEFT_OUT
        elif series.lower() == CASH and series not in assets:
            rows.loc[chosen, "status"] = CASH
        else:
            rows.loc[chosen, "status"] = PROXY
            rows.loc[chosen, "place"] = locate(assets, [series], "proxy")[0]
    return rows


def _unpriced(rows: pd.DataFrame, dataset: Dataset) -> np.ndarray:
    """The rows that have no prices, or none any more."""
    has_stopped = rows["place"].isin(dataset.returns.columns.get_indexer(list(stopped(dataset.returns))))
    return ((rows["status"] == "") | ((rows["status"] == PRICED) & has_stopped)).to_numpy()


def _rows_of(name: str, rows: pd.DataFrame, assets: pd.Index, option: str) -> np.ndarray:
    """The lots of the holding that the user names, as the portfolio or as the data spell it."""
    names = rows.index.unique()
    held, place = positions_of([name], names)[0], positions_of([name], assets)[0]
    chosen = ((rows["place"] == place) & (rows["status"] == PRICED)).to_numpy()
    if held >= 0:
        chosen = chosen | (rows.index == names[held])
    require(
        chosen.any(), f"{option}: no holding is called {label(name)}. The holdings are {listing(names, 12)}."
    )
    return chosen


def in_one_currency(
    rows: pd.DataFrame, where: str, options: BookOptions | None
) -> tuple[pd.DataFrame, str, list[str]]:
    """`rows` in the book's currency, that currency, and a sentence if any were converted."""
    given = {
        name.upper(): _rate(name, text)
        for name, text in (options or BookOptions()).pairs("exchange_rates").items()
    }
    currencies = rows["currency"]
    held = [name for name in currencies.unique() if name]
    if unused := sorted(given.keys() - {*held, "ALL"}):
        raise InputError(
            f"exchange_rates: {where} has no position in {listing(unused)}. Leave that rate out."
        )
    if len(held) <= 1 and not given:
        return rows, "".join(held), []
    rates = currencies.map(given).astype(float).fillna(rows["rate"]).fillna(given.get("ALL", math.nan))
    unrated = [name for name in currencies[rates.isna()].unique() if name]
    if len(unrated) > 1:
        remedy = (
            f"Give --exchange-rates for all but one, such as {unrated[1]}=0.9 for what one {unrated[1]} is worth in "
            f"{unrated[0]}; or all=1 if the amounts are in one currency already."
        )
        raise InputError(
            f"{where}: the positions are in {together(held)}, which cannot be added up. "
            + (remedy if options else "Give them in one currency.")
        )
    rates = rates.fillna(1)
    own = [name for name in currencies[rates == 1].unique() if name]
    converted = [name for name in held if name not in own]
    note = f"Amounts in {listing(converted)} are converted at fixed rates, so the figures omit currency risk."
    return (
        rows.assign(amount=rows["amount"] * rates),
        own[0] if len(own) == 1 else "",
        [note] * bool(converted),
    )


def _rate(currency: str, text: str) -> float:
    numerator, _, denominator = text.partition("/")
    try:
        rate = float(numerator) / float(denominator or 1)
    except (ValueError, ZeroDivisionError):
        rate = math.nan
    require(
        0 < rate < math.inf,
        f"exchange_rates: {label(currency)}={label(text)} is not a rate. Write it as JPY=0.0067 or JPY=1/150.",
    )
    return rate


def with_lots_added(rows: pd.DataFrame, assets: pd.Index) -> pd.DataFrame:
    """A row a holding, in the assets' order. One that has its own prices takes its asset's name."""
    holdings: dict[Hashable, dict[str, Any]] = {}
    is_held = rows["status"].isin([PRICED, PROXY])
    ordered = rows.iloc[np.argsort(rows["place"].where(is_held, len(assets)).to_numpy(), kind="stable")]
    for row in ordered.itertuples():
        asset = assets[row.place] if row.status in (PRICED, PROXY) else None
        holding = holdings.setdefault(
            asset if row.status == PRICED else row.Index,
            {"asset": asset, "amount": 0.0, "status": row.status},
        )
        holding["amount"] += row.amount
    table = pd.DataFrame(
        list(holdings.values()), pd.Index(list(holdings)), ["asset", "amount", "status"], object
    )
    return table.astype({"amount": float, "status": str})


def matching_notes(rows: pd.DataFrame, assets: pd.Index) -> list[str]:
    """What was inferred from the names: lots, other spellings and cash."""
    notes = []
    risky = rows[rows["status"] == PRICED]
    if len(lots := risky.index[risky["place"].duplicated()].unique()):
        notes.append(f"The lots of {listing(lots)} are added up.")
    spellings = dict(zip(map(str, risky.index), map(str, assets[risky["place"]]), strict=True))
    if others := [f"{name} is {asset}" for name, asset in spellings.items() if name.lower() != asset.lower()]:
        notes.append(f"In the data, {listing(others)}.")
    if cash := [name for name in rows.index[rows["status"] == CASH].unique() if str(name).lower() != CASH]:
        notes.append(f"Taken as cash: {listing(name or 'a row without a name' for name in cash)}.")
    return notes
