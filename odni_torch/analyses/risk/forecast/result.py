"""The result of `predict`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from odni_torch.analyses.risk.forecast import words
from odni_torch.analyses.risk.forecast.columns import at_level, columns
from odni_torch.analyses.risk.forecast.scenarios import Scenarios
from odni_torch.errors import InputError
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.market import Meaning, Step
from odni_torch.market.book import Book
from odni_torch.options.risk import PredictOptions
from odni_torch.results import Column, Result

_TABLES = (
    "probabilities",
    "sources",
    "risk",
    "risk_actual",
    "contributions",
    "best_trades",
    "last_row",
    "on_the_day",
    "moves",
    "history",
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Prediction(Result):
    """Probabilities of a crash and of a surge on the row after `date`, and the losses over the horizon.

    Losses are positive, and they and the moves are in the units of the returns given. The portfolio's are
    profit and loss, in the units of its amounts.

    Attributes
    ----------
    date
        The last row that was used.
    probabilities
        Each asset's `upper` (a surge) and `lower` (a crash), and both from volatility alone. Under a what-if, also
        both for the day as it really was.
    sources
        A row per link: the source's `state`, and how much its day adds to the target's probabilities.
    risk
        Value at risk (`var`) and expected shortfall (`es`) at each `level`, for each asset and the portfolio.
    contributions
        With a portfolio: each holding's part of its `var` and `es`, its `share` of `es`, and `marginal_es`, the
        change in `es` for each further unit held. A part is the amount times the derivative. `adverse_move` is
        the change in price against the holding that has the chance `level`: a rise, for a short.
    best_trades
        With a portfolio: at each level, the `trade` in one `asset`, from closing the holding to doubling it, that
        cuts `es` most, to `es_after`.
    last_row
        With a portfolio and no what-if: its profit (`pnl`) on the last row, and its `var` from the rows before.
    on_the_day
        With a portfolio and a what-if: each holding's `amount`, `move` and `pnl` on the supposed day.
    risk_actual
        Under a what-if: `risk` for the day as it really was.
    moves
        Under a what-if: each asset's `actual` and `assumed` move, and the `threshold` of a named crash or surge.
    history
        Under a what-if: on how many `days` each asset traded right after such a day, and how often it then
        surged (`upper`) and crashed (`lower`).
    likeness
        The share of the supposed moves that all those days reached: 1, unless under ten went as far.
    waiting
        In a morning run, the assets that have yet to close on `date`. Their forecast is for that date.
    meaning, step
        What the data's numbers are, and what a row spans.
    book
        The portfolio, as it was read.
    estimated
        The holdings whose figures rest partly on their peers, since their history is short.
    """

    kind = "prediction"
    files = tuple(f"{name}.csv" for name in _TABLES)

    options: PredictOptions
    date: Hashable
    probabilities: pd.DataFrame
    sources: pd.DataFrame
    risk: pd.DataFrame
    contributions: pd.DataFrame | None = None
    best_trades: pd.DataFrame | None = None
    last_row: pd.DataFrame | None = None
    on_the_day: pd.DataFrame | None = None
    risk_actual: pd.DataFrame | None = None
    moves: pd.DataFrame | None = None
    history: pd.DataFrame | None = None
    likeness: float = 1.0
    waiting: tuple[Hashable, ...] = ()
    meaning: Meaning
    step: Step
    book: Book | None = None
    estimated: tuple[Hashable, ...] = ()
    _scenarios: Scenarios | None = None

    @property
    def log_returns(self) -> bool:
        """Whether the assets' losses and moves are log returns, as those of prices are."""
        return self.meaning.kind == "log_returns"

    @property
    def fractions(self) -> bool:
        """Whether the assets' figures are shares of a price, so that 0.01 is 1%."""
        return self.meaning.is_returns

    @property
    def unit(self) -> str:
        """What a row is, such as a trading day."""
        return self.step.name

    def finding(self) -> str:
        return words.finding(self)

    def notes(self) -> list[str]:
        """The problems, then what the finding leaves unsaid, then the other remarks."""
        return [*self.problems, *words.explanations(self), *self.remarks]

    def columns(self) -> dict[str, Column]:
        return columns(self)

    def summary(self) -> pd.DataFrame:
        """`probabilities`, the likeliest crash first."""
        return self.probabilities.sort_values("lower", ascending=False, kind="stable", ignore_index=True)

    def scenarios(self) -> pd.DataFrame:
        """Equally likely simple returns over the horizon: a row a scenario, and a column an asset.

        A book's profit in each is ``scenarios()[amounts.index] @ amounts``, and the portfolio's figures are read off
        that. Under a what-if they follow the supposed day. For data of levels they are changes in the level.
        """
        if self._scenarios is None:
            raise InputError("this prediction was stored without scenarios. Run predict again.")
        return self._scenarios.frame(memory_budget(resolve_device("cpu"), None))

    def overview(self) -> pd.DataFrame:
        """`summary` with each asset's losses beside it: `var_1`, `es_1`, `var_5` and `es_5`.

        A what-if adds the `actual` and `assumed` moves, `var_1_actual`, and `lower_history` and `upper_history`.
        Here alone, moves and losses that are log returns are turned into changes in price.
        """
        table = self.summary().set_index("asset")
        actual, moves, history = self.risk_actual, self.moves, self.history
        as_change, first = self.meaning.to_simple, self.options.levels[0]
        for level, rows in self.risk.set_index("asset").groupby("level"):
            table[[at_level("var", level), at_level("es", level)]] = -as_change(-rows[["var", "es"]])
        if actual is not None and moves is not None and history is not None:
            table[at_level("var", first) + "_actual"] = -as_change(
                -actual[actual["level"] == first].set_index("asset")["var"]
            )
            table[["actual", "assumed"]] = as_change(moves.set_index("asset")[["actual", "assumed"]])
            # A market that has yet to close is forecast for the shock's own date, not for the row after.
            followed = history.set_index("asset").drop(list(self.waiting), errors="ignore")
            table[["upper_history", "lower_history"]] = followed[["upper", "lower"]]
        return table.reset_index()

    def holdings(self) -> pd.DataFrame | None:
        """`contributions` at the first level, the largest first, with each one's chance of a move against it."""
        if (held := self.contributions) is None:
            return None
        held = held[held["level"] == self.options.levels[0]].sort_values(
            "share", ascending=False, ignore_index=True
        )
        chances = self.probabilities.set_index("asset").loc[held["asset"]].reset_index()
        held["adverse_chance"] = chances["lower"].where(held["weight"] > 0, chances["upper"])
        return held.drop(columns=["level", "horizon", "marginal_es"], errors="ignore")

    def leading_tail(self) -> str:
        """``"upper"`` if a what-if supposes only rises, and otherwise ``"lower"``."""
        if (moves := self.moves) is None:
            return "lower"
        named = moves[moves["cause"] != ""]
        return "upper" if ((named["cause"] == "surge") | (named["assumed"] > 0)).all() else "lower"

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {name: getattr(self, name) for name in _TABLES}
        return {name: table for name, table in tables.items() if table is not None}

    def facts(self) -> dict[str, Any]:
        tables = self.tables()
        del tables["probabilities"]
        named = {cause: self.named(cause) for cause in ("shock", "crash", "surge")}
        facts = {"date": self.date, **named, "waiting": self.waiting, "log_returns": self.log_returns}
        if (book := self.book) is not None:
            facts["book"] = book.facts()
        return super().facts() | facts | tables

    def named(self, cause: str) -> list[Hashable]:
        """The assets that were given as a ``"shock"``, a ``"crash"`` or a ``"surge"``."""
        moves = self.moves
        return [] if moves is None else moves.loc[moves["cause"] == cause, "asset"].tolist()
