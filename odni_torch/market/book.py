"""A portfolio as amounts of the market's assets, whether it was given as a mapping, a table or a broker's file."""

import math
import os
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from odni_torch.data import Dataset
from odni_torch.data.lots import Positions, positions_given, positions_written
from odni_torch.data.names import Matched, locate
from odni_torch.data.notes import count, label, listing
from odni_torch.errors import InputError, require
from odni_torch.market import holdings as steps
from odni_torch.market.holdings import CASH, LEFT_OUT, PRICED, PROXY
from odni_torch.market.meaning import Meaning
from odni_torch.market.reasons import Reason, describe
from odni_torch.market.usable import CONSTANT
from odni_torch.options.book import BookOptions
from odni_torch.options.reading import ReadOptions

Portfolio: TypeAlias = str | Path | Mapping[Any, float | str] | pd.Series | pd.DataFrame

# What a result's tables call the whole book.
PORTFOLIO = "portfolio"
# Numbers that nothing names are weights up to this gross sum, which is ample leverage, and money beyond it.
_MOST_WEIGHT = 10


@dataclass(frozen=True, eq=False)
class Book:
    """What is held. Its profit in a scenario is `amounts` times the assets' simple returns.

    Attributes
    ----------
    holdings
        A row for each holding, with its lots added up: the signed `amount`; its `status`, which is "priced", "proxy",
        "cash" or "left out"; and the `asset` whose returns it takes, if any.
    is_money
        Whether the amounts are money. Otherwise they are weights, in which 1 is the whole book.
    currency
        The money's currency, or "" if nothing said.
    column
        The heading that the positions were read from, if they had one.
    remarks
        Sentences on how they were read.
    """

    _holdings: pd.DataFrame
    is_money: bool
    currency: str = ""
    column: str | None = None
    remarks: tuple[str, ...] = ()

    @property
    def holdings(self) -> pd.DataFrame:
        return self._holdings.copy()

    @property
    def at_risk(self) -> pd.DataFrame:
        """The `holdings` that move with an asset."""
        return self._holdings[self._is(PRICED) | self._is(PROXY)]

    @property
    def amounts(self) -> pd.Series:
        """The amount in each asset, with what it stands in for, in the data's order. None is 0."""
        return self._amounts.copy()

    @cached_property
    def _amounts(self) -> pd.Series:
        held, amounts = self.at_risk, defaultdict[Hashable, float](float)
        for asset, amount in zip(held["asset"], held["amount"], strict=True):
            amounts[asset] += amount
        return pd.Series({asset: amount for asset, amount in amounts.items() if amount}, dtype=float)

    @cached_property
    def cash(self) -> float:
        return float(self._having(CASH).sum())

    @property
    def left_out(self) -> pd.Series:
        return self._having(LEFT_OUT)

    @cached_property
    def gross(self) -> float:
        """Longs plus shorts, without cash. What was left out counts."""
        return float(self._holdings["amount"][~self._is(CASH)].abs().sum())

    @cached_property
    def net(self) -> float:
        """Longs less shorts, plus cash: what the book is worth."""
        return float(self._holdings["amount"].sum())

    @property
    def decimals(self) -> int:
        """Digits after the point of an amount: none for money, unless the book is small."""
        if not self.is_money:
            return 2
        return 0 if self.gross >= 5000 else 2 if self.gross > _MOST_WEIGHT else 4

    def text(self, amount: float, *, signed: bool = False) -> str:
        """An amount or a profit as sentences and tables give it: 12,345 of money, or 2.10% of the book."""
        sign = "+" if signed else ""
        if math.isnan(amount):
            return "-"
        if not self.is_money:
            return f"{amount:{sign}z.2%}"
        return f"{amount:{sign}z,.{self.decimals}f}"

    def description(self) -> str:
        """The book in one sentence: where it was read from, and its gross and net value."""
        held = count(int((~self._is(CASH)).sum()), "holding")
        source = f", read from the column {label(self.column)}" if self.column else ""
        unit = f" {self.currency}" if self.currency else ""
        cash = f", with {self.text(self.cash)} of cash, which has no risk" if self.cash else ""
        return f"The book has {held}{source}: {self.text(self.gross)}{unit} gross and {self.text(self.net)} net{cash}."

    def notes(self) -> tuple[str, ...]:
        """What a result must say of the book."""
        return (self.description(), *self.remarks)

    def problems(self) -> tuple[str, ...]:
        """What a result must warn of: the part of the book that its figures omit, or take from a proxy."""
        problems = []
        if len(absent := self.left_out):
            problems.append(
                f"Left out: {listing(absent.index)}, {self.share(absent)}. The figures omit that risk."
            )
        if len(proxied := self._having(PROXY)):
            pairs = [f"{label(self._holdings['asset'][name])} for {label(name)}" for name in proxied.index]
            problems.append(
                f"Proxies stand in for {self.share(proxied)}: {listing(pairs)}. "
                "The figures omit those holdings' own risk."
            )
        return tuple(problems)

    def facts(self) -> dict[str, Any]:
        """What run.json says of the book."""
        return {"gross": self.gross, "net": self.net, "cash": self.cash, "column": self.column}

    def require_usable(self, reasons: Mapping[Hashable, Reason], verdict: str) -> None:
        """Refuse to hold any asset that an analysis cannot use, for its entry in `reasons`."""
        unusable = {name: reasons[name] for name in self.amounts.index if name in reasons}
        if unusable:
            name, reason = next(iter(unusable.items()))
            first = label(name)
            or_cash = f", or, if it is cash, say so (--proxy '{first}=cash')" * (str(reason) == str(CONSTANT))
            raise InputError(
                f"the portfolio holds assets that {verdict}: {describe(unusable)}, "
                f"{self.share(self.amounts[list(unusable)])}. Name a series that moves alike "
                f"(--proxy '{first}=SERIES'){or_cash}. The name unpriced covers all that have stopped trading."
            )

    def held_first(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows whose `asset` is held, and then the others, each in the order given."""
        return table.iloc[np.argsort(~table["asset"].isin(self.amounts.index), kind="stable")]

    def share(self, amounts: pd.Series) -> str:
        """How much of the book some of its `amounts` are, in words."""
        if amounts.hasnans:
            return "an unknown share of the book"
        share = amounts.abs().sum() / self.gross
        return f"{'under 0.1%' if share < 0.0005 else f'{share:.1%}'} of the book's gross value"

    def _having(self, status: str) -> pd.Series:
        return self._holdings["amount"][self._is(status)]

    def _is(self, status: str) -> np.ndarray:
        return self._holdings["status"].to_numpy() == status


def read_book(portfolio: Portfolio, dataset: Dataset, options: BookOptions | None = None) -> Book:
    """Match a portfolio to the dataset's assets.

    Lots of one holding add up, counts are valued at the last prices, and cash is riskless. Nothing is dropped
    unasked: a holding that the data lacks needs a proxy or must be left out by name, and several currencies need
    exchange rates.
    """
    assets, options = dataset.returns.columns, options or BookOptions()
    require(
        PORTFOLIO not in assets, f"an asset is called {PORTFOLIO}, as the portfolio's rows are. Rename it."
    )
    positions = _positions(portfolio, assets, PORTFOLIO, options, dataset.reading, takes_counts=True)
    where, lots = positions.where, positions.lots
    steps.match(lots, assets)
    steps.find_cash_series(lots, dataset)
    valuation = steps.value_counts(lots, dataset) if positions.kind == "counts" else []
    lots = [lot for lot in lots if lot.amount != 0]
    steps.apply_choices(lots, dataset, options)
    currency, conversion = steps.convert(lots, where, options)
    holdings = steps.add_lots(lots, assets)
    if any(not lot.status or (math.isnan(lot.amount) and lot.status != LEFT_OUT) for lot in lots):
        raise _no_prices(holdings, positions, assets)

    if not Meaning.of(dataset).is_returns:
        # The amount of a yield is its profit for a rise of 1, which is no share of anything.
        is_money = True
    elif positions.kind is None:
        is_money = Book(holdings, is_money=True).gross > _MOST_WEIGHT
    else:
        is_money = positions.kind != "weights"
    remarks = (*positions.notes, *valuation, *conversion, *steps.matching_notes(lots, assets))
    book = Book(holdings, is_money, currency, positions.column, remarks)
    require(
        len(book.amounts),
        f"{where}: nothing is at risk, since every weight is 0, cash or left out. Give some asset a weight.",
    )
    return book


def asset_weights(
    weights: Portfolio,
    assets: pd.Index,
    what: str,
    *,
    allow_unknown: bool = False,
    column: str | None = None,
    reading: ReadOptions | None = None,
) -> Matched:
    """Weights or market values by asset, from whatever a portfolio may be given as. They are not rescaled.

    Cash is dropped. A name that fits no asset is refused, unless `allow_unknown` is set. `column` is the
    heading to read, where a table has several.
    """
    positions = _positions(
        weights, assets, what, BookOptions(position_column=column), reading, takes_counts=False
    )
    where = positions.where
    require(
        positions.kind != "counts",
        f"{where}: the column {label(positions.column)} holds counts of shares. Give weights or market values.",
    )
    steps.match(positions.lots, assets)
    lots = [lot for lot in positions.lots if lot.status != CASH]
    steps.convert(lots, where, None)
    holdings = steps.add_lots(lots, assets)
    is_known = holdings["status"] == PRICED
    require(
        is_known.any(),
        f"{where} names none of the assets: it has {listing(holdings.index, 4) or 'no entry'}, "
        f"and the assets are {listing(assets, 4)}. Check the names.",
    )
    values, unknown = holdings.loc[is_known, "amount"].rename(None), holdings.index[~is_known].tolist()
    if not allow_unknown:
        locate(assets, unknown, where)
    require(values.any(), f"{where}: every weight is 0. Give some asset a weight.")
    return Matched(values, unknown, assets.difference(values.index, sort=False).tolist())


def _positions(
    portfolio: Portfolio,
    assets: pd.Index,
    what: str,
    options: BookOptions,
    reading: ReadOptions | None,
    *,
    takes_counts: bool,
) -> Positions:
    # Unlike pathlib, os.path takes text that is too long for a file's name.
    if isinstance(portfolio, str) and "=" in portfolio and not os.path.exists(portfolio):  # noqa: PTH110
        return positions_written(portfolio, what, options)
    if isinstance(portfolio, Mapping | pd.Series):
        return positions_given(list(portfolio.items()), what, options)

    from odni_torch.reading import asset_tables, positions

    if isinstance(portfolio, pd.DataFrame):
        table = asset_tables.table_in_frame(portfolio, list(assets), what)
    elif isinstance(portfolio, str | os.PathLike):
        table = asset_tables.table_in_file(Path(portfolio), list(assets), reading)
    else:
        raise InputError(
            f"{what} must give a number for each asset's name: pass a mapping, a table or a file."
        )
    return positions.positions_in(table, list(assets), options, reading, takes_counts=takes_counts)


def _no_prices(holdings: pd.DataFrame, positions: Positions, assets: pd.Index) -> InputError:
    """The refusal of a holding that has no returns to take, or no value."""
    where, unknown = positions.where, holdings.loc[holdings["status"] == "", "amount"]
    if len(unknown):
        first = label(unknown.abs().fillna(0).idxmax())
        share = Book(holdings, is_money=True).share(unknown)
        return InputError(
            f"{where}: no asset is called {listing(unknown.abs().sort_values(ascending=False).index)}, {share}. "
            f"The assets are {listing(assets, 12)}. Add the prices, or name a series that moves alike "
            f"(--proxy '{first}=SERIES'). Leaving a holding out (--leave-out '{first}') omits its risk. "
            "Both options take unpriced for all of them, and a proxy may be cash."
        )
    unvalued = holdings.index[holdings["amount"].isna() & (holdings["status"] != LEFT_OUT)]
    source = f"the column {label(positions.column)} holds" if positions.column else "the positions are"
    return InputError(
        f"{where}: {source} counts of shares, and there is no price to value {listing(unvalued)} at. Give prices "
        "rather than returns (in Python, what read_panel gives), or a column of market values."
    )
