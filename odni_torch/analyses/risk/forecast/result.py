"""The result of `predict`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.risk.forecast import words
from odni_torch.analyses.risk.forecast.scenarios import Scenarios
from odni_torch.errors import InputError
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.options.risk import PredictOptions
from odni_torch.results import Result

_TABLES = (
    "probabilities",
    "sources",
    "risk",
    "risk_actual",
    "contributions",
    "best_trades",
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
        change in `es` for each further unit held. A part is the amount times the derivative.
    best_trades
        With a portfolio: at each level, the `trade` in one `asset`, from closing the holding to doubling it, that
        cuts `es` most, to `es_after`.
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
    unit
        What a row is, such as a trading day.
    log_returns
        Whether the returns were taken from prices, and so are log returns.
    fractions
        Whether a return of 0.01 is about 1%, as it is for a file in percent once that is read.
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
    risk_actual: pd.DataFrame | None = None
    moves: pd.DataFrame | None = None
    history: pd.DataFrame | None = None
    likeness: float = 1.0
    waiting: tuple[Hashable, ...] = ()
    unit: str = "row"
    log_returns: bool = False
    fractions: bool = False
    _scenarios: Scenarios | None = None

    def finding(self) -> str:
        return words.finding(self)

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
        as_change = np.expm1 if self.log_returns else np.positive
        for level, rows in self.risk.set_index("asset").groupby("level"):
            table[[f"var_{100 * level:g}", f"es_{100 * level:g}"]] = -as_change(-rows[["var", "es"]])
        if actual is not None and moves is not None and history is not None:
            table["var_1_actual"] = -as_change(
                -actual[actual["level"] == self.options.levels[0]].set_index("asset")["var"]
            )
            table[["actual", "assumed"]] = as_change(moves.set_index("asset")[["actual", "assumed"]])
            # A market that has yet to close is forecast for the shock's own date, not for the row after.
            followed = history.set_index("asset").drop(list(self.waiting), errors="ignore")
            table[["upper_history", "lower_history"]] = followed[["upper", "lower"]]
        return table.reset_index()

    def holdings(self) -> pd.DataFrame | None:
        """`contributions` at the 1% level, the largest first, in the units in which `finding` gives the whole."""
        if (held := self.contributions) is None:
            return None
        held = held[held["level"] == self.options.levels[0]].sort_values(
            "share", ascending=False, ignore_index=True
        )
        return held[["asset", "weight", "var", "es", "share"]]

    def is_invested(self) -> bool:
        """Whether the portfolio is long only, in prices, and adds up to 1, so that a loss is a share of its value."""
        if (held := self.contributions) is None or not self.log_returns:
            return False
        weights = held.loc[held["level"] == self.options.levels[0], "weight"]
        return bool(abs(weights.sum() - 1) <= 0.005 and (weights > 0).all())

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
        return super().facts() | facts | tables

    def named(self, cause: str) -> list[Hashable]:
        """The assets that were given as a ``"shock"``, a ``"crash"`` or a ``"surge"``."""
        moves = self.moves
        return [] if moves is None else moves.loc[moves["cause"] == cause, "asset"].tolist()
