"""The steps from a portfolio's lots to its holdings: matching, valuing, proxies, currencies and adding up.

Each step but the last changes the lots in place, and some return the sentences that say what they did.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data import Dataset
from odni_torch.data.kinds import usable
from odni_torch.data.lots import Lot
from odni_torch.data.names import locate, match_holdings, positions_of
from odni_torch.data.notes import label, listing, together
from odni_torch.errors import InputError, require
from odni_torch.market.usable import stopped
from odni_torch.options.book import BookOptions

PRICED, PROXY, CASH, LEFT_OUT = "priced", "proxy", "cash", "left out"
_EVERY_UNPRICED = "unpriced"
# A price in the portfolio that is this many times the data's, or as far below, is not the same price.
_OTHER_PRICE = 1.5


def match(lots: list[Lot], assets: pd.Index) -> None:
    """Give each lot its `place` among the assets and its `status`, which stays "" if it has no prices."""
    places = match_holdings([lot.name for lot in lots], assets).tolist()
    for lot, place in zip(lots, places, strict=True):
        # CASH and USD are tickers too, but "Cash" is not that company.
        name = str(lot.name)
        if place >= 0 and (not lot.is_cash or name.isupper() or name == str(assets[place])):
            lot.status, lot.place = PRICED, place
        elif lot.is_cash:
            lot.status = CASH


def find_cash_series(lots: list[Lot], dataset: Dataset) -> None:
    """A lot that is called cash is riskless even if the data have a series for it, so long as that never falls."""
    for lot in lots:
        if lot.is_cash and lot.status == PRICED and not (dataset.returns.iloc[:, lot.place] < 0).any():
            lot.status = CASH


def value_counts(lots: list[Lot], dataset: Dataset) -> list[str]:
    """Turn counts into money at the data's last prices, or else at the file's own."""
    last_prices = _last_prices(dataset, {lot.place for lot in lots} - {-1})
    disputed, by_own_price = [], []
    for lot in lots:
        price = last_prices.get(lot.place, math.nan)
        if price > _OTHER_PRICE * lot.price or lot.price > _OTHER_PRICE * price:
            disputed.append(lot)
        if math.isnan(price):
            price = lot.price
            if lot.status != CASH and not math.isnan(price):
                by_own_price.append(lot)
        if math.isnan(price) and (lot.status == CASH or lot.amount == 0):
            price = 1
        lot.amount *= price

    notes = []
    if last_prices:
        notes.append(f"Counts are valued at the data's last prices, up to {label(dataset.table.index[-1])}.")
    if disputed:
        notes.append(
            f"The portfolio's own prices of {listing(_names(disputed))} are far from the data's. If the data are "
            "rebased or old, give market values in place of counts."
        )
    if by_own_price:
        notes.append(
            f"The counts of {listing(_names(by_own_price))} are valued at the portfolio's own prices."
        )
    return notes


def _last_prices(dataset: Dataset, places: set[int]) -> dict[int, float]:
    if dataset.kind != "prices":
        return {}
    prices = dataset.table[dataset.returns.columns[list(places)]]
    last = prices.where(usable(prices.to_numpy(), dataset.kind)).ffill().iloc[-1]
    return dict(zip(places, last, strict=True))


def apply_choices(lots: list[Lot], dataset: Dataset, options: BookOptions) -> None:
    """Give lots the user's proxies, and mark those that the user leaves out. A name comes before "unpriced"."""
    assets, held = dataset.returns.columns, _names(lots)
    choices: list[tuple[str, str, str | None]] = [("proxy", *pair) for pair in options.pairs("proxy").items()]
    for text in options.leave_out:
        names = [text] if text in held else text.split(",")
        choices += [("leave_out", name.strip(), None) for name in names]
    for option, name, series in sorted(choices, key=lambda choice: choice[1] == _EVERY_UNPRICED):
        chosen = _unpriced(lots, dataset) if name == _EVERY_UNPRICED else _lots_of(name, lots, assets, option)
        if series is None:
            status, place = LEFT_OUT, -1
        elif series.lower() == CASH and series not in assets:
            status, place = CASH, -1
        else:
            status, place = PROXY, int(locate(assets, [series], "proxy")[0])
        for lot in chosen:
            lot.status, lot.place = status, place


def _unpriced(lots: list[Lot], dataset: Dataset) -> list[Lot]:
    """The lots that have no prices, or none any more."""
    has_stopped = dataset.returns.columns.isin(list(stopped(dataset.returns)))
    return [lot for lot in lots if not lot.status or (lot.status == PRICED and has_stopped[lot.place])]


def _lots_of(name: str, lots: list[Lot], assets: pd.Index, option: str) -> list[Lot]:
    """The lots of the holding that the user names, as the portfolio or as the data spell it."""
    names = _names(lots)
    held, place = positions_of([name], names)[0], positions_of([name], assets)[0]
    chosen = [
        lot
        for lot in lots
        if (held >= 0 and lot.name == names[held]) or (lot.status, lot.place) == (PRICED, place)
    ]
    require(chosen, f"{option}: no holding is called {label(name)}. The holdings are {listing(names, 12)}.")
    return chosen


def convert(lots: list[Lot], where: str, options: BookOptions | None) -> tuple[str, list[str]]:
    """Put the lots into the book's currency, and return that. Without `options` the user can give no rates."""
    written = {} if options is None else options.pairs("exchange_rates")
    given = {name.upper(): _rate(name, text) for name, text in written.items()}
    held = _currencies(lots)
    if unused := sorted(given.keys() - {*held, "ALL"}):
        raise InputError(
            f"exchange_rates: {where} has no position in {listing(unused)}. Leave that rate out."
        )
    if len(held) <= 1 and not given:
        return "".join(held), []

    # The file's own rates lead to its base currency, so a row that lacks one cannot be taken to be in that.
    base = _currencies(lot for lot in lots if lot.rate == 1)[:1]
    for lot in lots:
        lot.rate = given.get(lot.currency, given.get("ALL", math.nan) if math.isnan(lot.rate) else lot.rate)
    unrated = _currencies(lot for lot in lots if math.isnan(lot.rate))
    candidates = list(dict.fromkeys(base + unrated))
    if len(candidates) > 1:
        own, other = candidates[:2]
        remedy = (
            f"Give --exchange-rates for all but one, as {other}=RATE, the worth of one {other} in {own}; "
            "or all=1 if the amounts are in one currency already."
        )
        raise InputError(
            f"{where}: the positions are in {together(held)}, which cannot be added up. "
            + (remedy if options else "Give them in one currency.")
        )
    for lot in lots:
        lot.rate = 1 if math.isnan(lot.rate) else lot.rate
        lot.amount *= lot.rate
    unchanged = _currencies(lot for lot in lots if lot.rate == 1)
    currency = unchanged[0] if len(unchanged) == 1 else ""
    if converted := [name for name in held if name not in unchanged]:
        return currency, [
            f"Amounts in {listing(converted)} are converted at fixed rates, so the figures omit currency risk."
        ]
    return currency, []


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


def add_lots(lots: list[Lot], assets: pd.Index) -> pd.DataFrame:
    """A row a holding, in the assets' order. One that has its own prices takes its asset's name."""
    holdings: dict[Hashable, dict[str, Any]] = {}
    for lot in sorted(lots, key=lambda lot: lot.place if lot.status in (PRICED, PROXY) else len(assets)):
        asset = assets[lot.place] if lot.status in (PRICED, PROXY) else None
        name = asset if lot.status == PRICED else lot.name
        holding = holdings.setdefault(name, {"asset": asset, "amount": 0.0, "status": lot.status})
        holding["amount"] += lot.amount
    rows = holdings.values()
    columns = {
        "asset": pd.Series([row["asset"] for row in rows], dtype=object),
        "amount": np.array([row["amount"] for row in rows], float),
        "status": [row["status"] for row in rows],
    }
    return pd.DataFrame(columns).set_axis(pd.Index(list(holdings)))


def matching_notes(lots: list[Lot], assets: pd.Index) -> list[str]:
    """What was inferred from the names: lots, other spellings and cash."""
    notes = []
    priced = [lot for lot in lots if lot.status == PRICED]
    numbers = Counter(lot.place for lot in priced)
    if several := [assets[place] for place, number in numbers.items() if number > 1]:
        notes.append(f"The lots of {listing(several)} are added up.")
    spellings = {str(lot.name): str(assets[lot.place]) for lot in priced}
    if others := [f"{name} is {asset}" for name, asset in spellings.items() if name.lower() != asset.lower()]:
        notes.append(f"In the data, {listing(others)}.")
    if cash := _names(lot for lot in lots if lot.status == CASH and str(lot.name).lower() != CASH):
        notes.append(f"Taken as cash: {listing(name or 'a row without a name' for name in cash)}.")
    return notes


def _names(lots: Iterable[Lot]) -> list[Hashable]:
    return list(dict.fromkeys(lot.name for lot in lots))


def _currencies(lots: Iterable[Lot]) -> list[str]:
    return list(dict.fromkeys(lot.currency for lot in lots if lot.currency))
