"""What one scenario does to the book, as the rows that it adds to each of a result's tables."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.risk.history.comovement import EXTREME_DAYS, comovement, profit_by_holding
from odni_torch.analyses.risk.history.past_moves import PastMoves
from odni_torch.analyses.stress.replay import ends_of
from odni_torch.data.notes import label, listing
from odni_torch.market import Market
from odni_torch.market.book import Book


@dataclass(frozen=True, eq=False)
class Outcome:
    """One scenario.

    Attributes
    ----------
    facts
        Its row of the summary.
    rows
        The log moves of every asset, with a row for each row of the market that it takes.
    holdings, moves, path, precedents
        Its rows of the result's tables, without its name.
    """

    name: str
    facts: dict[str, Any]
    rows: pd.DataFrame
    holdings: pd.DataFrame
    moves: pd.DataFrame
    path: pd.DataFrame = field(default_factory=pd.DataFrame)
    precedents: pd.DataFrame = field(default_factory=pd.DataFrame)


class Outcomes:
    """Works out scenarios for one book in one market."""

    def __init__(self, market: Market, book: Book) -> None:
        self.market, self.book, self.meaning = market, book, market.meaning
        self.past, self.amounts = PastMoves.of(market), book.amounts
        # What today's book would have made on each past row.
        self.past_profits = self._simple(self.past.moves[self.amounts.index].fillna(0)) @ self.amounts

    def of_shock(self, name: str, shocks: pd.Series) -> Outcome:
        """`shocks` are log moves by asset."""
        found = comovement(self.past, shocks)
        holdings = self._holdings(found.moves["assumed"], found.estimated)
        real, moves = (
            found.extreme_days(self.meaning),
            found.evidence(self.meaning).rename(columns={"assumed": "move"}),
        )
        profits = self.amounts @ moves.loc[self.amounts.index, ["historical", "recent"]]
        facts = {"kind": "shock", **profits.add_prefix("pnl_"), **found.facts()}
        precedents = pd.DataFrame(
            {
                "date": real.index,
                "move": real[shocks.index[0]].to_numpy(),
                "asset": [shocks.index[0]] * len(real),
                "pnl": self.past_profits.iloc[found.like_days[:EXTREME_DAYS]].to_numpy(),
            }
        )
        written = [f"{label(asset)} {self._move_text(size)}" for asset, size in self._simple(shocks).items()]
        rows = found.moves["assumed"].to_frame().T
        return Outcome(
            name or listing(written, 4), facts, rows, holdings, _by_asset(moves), precedents=precedents
        )

    def of_replay(self, name: str, span: range) -> Outcome:
        rows = self.past.moves.iloc[span.start : span.stop]
        start, end = ends_of(span, self.market)
        is_estimate = self.past.is_estimate[span.start : span.stop].any(0)
        # The book's profit since the start, after each row.
        path = self._simple(rows[self.amounts.index].fillna(0).cumsum()) @ self.amounts
        facts = {
            "kind": "replay",
            "start": start,
            "end": end,
            "rows": len(span),
            "worst_pnl": min(path.min(), 0.0),
            "worst_date": path.idxmin() if path.min() < 0 else start,
        }
        name = name or (label(end) if len(span) == 1 else f"{label(start)} to {label(end)}")
        totals = rows.sum()
        holdings = self._holdings(totals, rows.columns[is_estimate])
        moves = _by_asset(self._simple(totals).mask(is_estimate).to_frame("move"))
        path = pd.DataFrame({"date": path.index.insert(0, start), "pnl": np.r_[0, path]})
        return Outcome(name, facts, rows, holdings, moves, path=path)

    def of_loss(
        self, name: str, loss: float, moves: pd.Series, chance: float, estimated: Sequence[Hashable]
    ) -> Outcome:
        """`moves` are the likeliest log moves that lose `loss`, and `chance` that of losing as much."""
        moves = moves.reindex(self.past.moves.columns)
        facts = {"kind": "reverse", "chance": chance, "days_as_far": int((self.past_profits <= -loss).sum())}
        holdings = self._holdings(moves, pd.Index(estimated))
        name = name or f"A loss of {self.book.text(loss)}"
        return Outcome(
            name, facts, moves.to_frame().T, holdings, _by_asset(self._simple(moves).to_frame("move"))
        )

    def _holdings(self, moves: pd.Series, estimated: pd.Index) -> pd.DataFrame:
        return profit_by_holding(self.book, moves, self.meaning, estimated)

    def _simple(self, moves: Any) -> Any:
        return self.meaning.log_to_simple(moves)

    def _move_text(self, size: float) -> str:
        return f"{100 * size:+.4g}%" if self.meaning.is_returns else f"{size:+.4g}"


def _by_asset(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename_axis("asset").reset_index()
