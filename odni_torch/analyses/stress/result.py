"""The result of `stress`."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from odni_torch.analyses.stress import words
from odni_torch.analyses.stress.columns import columns
from odni_torch.market import Meaning, Step
from odni_torch.market.book import Book
from odni_torch.options.stress import StressOptions
from odni_torch.results import Column, Result

COLUMNS = {
    "scenarios": [
        *("scenario", "kind", "pnl", "start", "end", "rows", "worst_pnl", "worst_date"),
        *("pnl_historical", "pnl_recent", "like_days", "since", "days_as_far", "chance"),
        *("next_mean", "next_var", "next_es"),
    ],
    "holdings": ["scenario", "asset", "amount", "move", "pnl", "basis"],
    "moves": [
        *("scenario", "asset", "move", "shocked", "historical", "recent"),
        *("extreme_mean", "extreme_rose", "extreme_days"),
    ],
    "paths": ["scenario", "date", "pnl"],
    "precedents": ["scenario", "date", "asset", "move", "pnl"],
    "next_day": ["scenario", "asset", "mean", "lower", "lower_actual", "upper", "upper_actual"],
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Stress(Result):
    """A book's profit in each scenario. A loss is negative, and a move is a simple return or a change of level.

    Attributes
    ----------
    date
        The last row of the data.
    book
        What is held.
    scenarios
        A row a scenario, which `summary` gives without the columns that no scenario uses.
    holdings
        Each holding's `amount`, `move` and `pnl` in each scenario, the worst first. Its `basis` is "own prices",
        "proxy", or "estimated" from its peers.
    moves
        The `move` of every asset, held or not. For a shock, also its `historical` and `recent` halves, and what the
        asset really did on the ten most extreme such days: `extreme_mean`, and `extreme_rose` of `extreme_days`.
    paths
        For a replay: the profit since its start on each date.
    precedents
        For a shock: those ten days, with the `move` of the first shocked `asset` and the profit of today's book.
    next_day
        After each scenario: every asset's expected move (`mean`), and its probability of a crash (`lower`) and of a
        surge (`upper`). The `_actual` columns are those without the scenario.
    var
        The book's 1% value at risk for the next row, without any scenario.
    surge_rate, crash_rate
        The shares of an asset's moves that the next day's model counts as surges, and as crashes.
    """

    kind = "stress"
    files = tuple(f"{name}.csv" for name in COLUMNS)

    options: StressOptions
    date: Hashable
    book: Book
    meaning: Meaning
    step: Step
    scenarios: pd.DataFrame
    holdings: pd.DataFrame
    moves: pd.DataFrame
    paths: pd.DataFrame
    precedents: pd.DataFrame
    next_day: pd.DataFrame
    var: float = math.nan
    surge_rate: float
    crash_rate: float

    @property
    def pnl(self) -> float | pd.Series:
        """The scenario's signed profit; or, of several, a Series by name."""
        profits = self.scenarios.set_index("scenario")["pnl"]
        return float(profits.iloc[0]) if len(profits) == 1 else profits

    def finding(self) -> str:
        return words.finding(self)

    def notes(self) -> list[str]:
        """The problems, what the book holds, what each scenario rests on, and the other remarks."""
        return [*self.problems, *self.book.notes(), *words.grounds(self), *self.remarks]

    def summary(self) -> pd.DataFrame:
        """A row a scenario, with its profit (`pnl`)."""
        return self.scenarios.dropna(axis=1, how="all")

    def columns(self) -> dict[str, Column]:
        return columns(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {name: getattr(self, name).dropna(axis=1, how="all") for name in COLUMNS}
        return {name: table for name, table in tables.items() if len(table)}

    def facts(self) -> dict[str, Any]:
        facts = {"date": self.date, "book": self.book.facts(), "var": self.var, "holdings": self.holdings}
        return super().facts() | facts
