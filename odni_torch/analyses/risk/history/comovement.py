"""How the other assets move on a day on which some make a given move.

There are two good answers, and they often differ. Over the whole history, bonds rose on most of the days on which
stocks fell furthest; in some years the two fall together. The assumed move is the mean of both, which on later
extreme days is as accurate as the better of them. A result shows the two beside it.
"""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.risk.history.past_moves import PastMoves
from odni_torch.market import Meaning
from odni_torch.market.book import Book
from odni_torch.market.holdings import PROXY

# Days like the shock are this share of all, and the most extreme few of them are shown one by one.
_LIKE_SHARE, EXTREME_DAYS = 0.05, 10
RECENT_HALF_LIFE = 60
OWN_PRICES, ESTIMATED = "own prices", "estimated"
# Keeps near twins that are told to move apart from throwing every other asset about.
_RIDGE = 0.02
_FARTHEST = 20


@dataclass(frozen=True, eq=False)
class Comovement:
    """The day of a shock. All moves are log returns, or changes of levels.

    Attributes
    ----------
    moves
        By asset: the `assumed` move, which is the mean of the `historical` and the `recent` one.
    like_days
        The positions of the rows that went furthest in the shock's direction, the furthest first.
    as_far
        On how many rows every shocked asset went as far as its shock.
    """

    moves: pd.DataFrame
    like_days: np.ndarray
    as_far: int
    shocks: pd.Series
    past: PastMoves

    @property
    def estimated(self) -> pd.Index:
        """The assets, but for the shocked ones, that had no prices on most of the `like_days`."""
        is_estimate = self.past.is_estimate[self.like_days].sum(0) > len(self.like_days) / 2
        return self.moves.index[is_estimate & ~self.moves.index.isin(self.shocks.index)]

    def extreme_days(self, meaning: Meaning) -> pd.DataFrame:
        """The assets' real changes in price on the days that went furthest."""
        rows = self.like_days[:EXTREME_DAYS]
        return meaning.log_to_simple(self.past.moves.iloc[rows].mask(self.past.is_estimate[rows]))

    def evidence(self, meaning: Meaning) -> pd.DataFrame:
        """By asset: `moves` as changes in price, whether it is `shocked`, and what it did on the `extreme_days`."""
        real = self.extreme_days(meaning)
        return meaning.log_to_simple(self.moves).assign(
            shocked=self.moves.index.isin(self.shocks.index),
            extreme_mean=real.mean(),
            extreme_rose=(real > 0).sum(),
            extreme_days=real.count(),
        )

    def facts(self) -> dict[str, Any]:
        """How many days the historical moves rest on, the earliest of them, and how many went as far as the shock."""
        since = self.past.moves.index[self.like_days.min()] if len(self.like_days) else None
        return {"like_days": len(self.like_days), "since": since, "days_as_far": self.as_far}


def comovement(past: PastMoves, shocks: pd.Series) -> Comovement:
    """Every asset's move on a day with these `shocks`, which are by asset.

    The historical answer takes the 5% of days that went furthest in the shock's direction, and scales each asset's
    mean move on them up to the shock's size. Being a ratio of means, it is not decided by one crash, as a regression
    on those days would be. Where several assets are shocked, the scaled day misses each by a little, and a regression
    on all days passes on what is missing. The recent answer is that regression with weights that halve every 60 rows.
    """
    table = past.moves
    named, sizes = table.columns.get_indexer(shocks.index), shocks.to_numpy(float)
    traded = table.notna().to_numpy()
    values = np.where(traded, table.to_numpy(), 0)
    is_real = (traded[:, named] & ~past.is_estimate[:, named]).all(1)
    # Assets that never traded together leave only the estimates to go by.
    rows = np.flatnonzero(is_real if is_real.sum() >= EXTREME_DAYS else traded[:, named].any(1))
    known = values[rows][:, named]

    precision = 1 / np.maximum((known**2).mean(0), np.finfo(float).tiny)
    # The share of the shock that each day made, measured in the shocked assets' own deviations.
    reach = known @ (precision * sizes) / ((precision * sizes) @ sizes or 1)
    order = np.argsort(-reach, kind="stable")[: max(EXTREME_DAYS, round(_LIKE_SHARE * len(rows)))]
    order = order[reach[order] > 0]
    like_days = rows[order]
    with np.errstate(invalid="ignore"):
        scaled_day = np.nan_to_num(values[like_days].sum(0) / (reach[order] @ traded[like_days]))

    def regression(weights: np.ndarray, moves: np.ndarray) -> np.ndarray:
        by_row = np.zeros(len(values))
        by_row[rows] = _row_weights(known, weights, moves)
        return by_row @ values

    historical = scaled_day + regression(np.ones(len(rows)), sizes - scaled_day[named])
    recent = regression(0.5 ** ((rows[-1] - rows) / RECENT_HALF_LIFE), sizes)
    carried = _carried_share(values, traded, named, sizes)
    historical, recent = carried * historical, carried * recent
    historical[named] = recent[named] = sizes
    moves = {"assumed": (historical + recent) / 2, "historical": historical, "recent": recent}
    as_far = (known * np.sign(sizes) >= np.abs(sizes)).all(1).sum()
    return Comovement(pd.DataFrame(moves, table.columns), like_days, int(as_far), shocks, past)


def _carried_share(
    values: np.ndarray, traded: np.ndarray, named: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """The share of each asset's scaled move that stands. It is 1, unless the shock is beyond all experience.

    A peg that breaks moves by hundreds of its usual moves, and the others will not. So the part of a shock beyond
    20 usual moves reaches a more volatile asset by their correlation alone.
    """
    usual = np.abs(values).sum(0) / traded.sum(0)
    times = np.abs(sizes) / usual[named]
    within = _FARTHEST / max(times.max(), _FARTHEST)
    return within + (1 - within) * np.minimum(usual[named[times.argmax()]] / usual, 1)


def _row_weights(known: np.ndarray, weights: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Weights on the rows whose weighted sum is any asset's least-squares forecast, given these `moves` of `known`."""
    gram = known.T @ (weights[:, None] * known)
    rows = weights.sum() ** 2 / (weights**2).sum()
    ridge = _RIDGE + len(moves) / rows
    # The diagonal stays as it is, so that one shocked asset gets the plain slope.
    shrunk = (gram + ridge * np.diag(gram.diagonal())) / (1 + ridge)
    return weights * (known @ np.linalg.lstsq(shrunk, moves)[0])


def profit_by_holding(
    book: Book, moves: pd.Series, meaning: Meaning, estimated: Collection[Hashable]
) -> pd.DataFrame:
    """A row a holding, the worst first: its `amount`, the simple return of its asset's log move, and their product.

    `basis` says whether the move is the holding's own, a proxy's, or that of one of the `estimated` assets.
    """
    held = book.at_risk
    move = meaning.log_to_simple(moves.reindex(held["asset"]).to_numpy(float))
    amount = held["amount"].to_numpy()
    basis = np.select(
        [held["asset"].isin(estimated), held["status"] == PROXY], [ESTIMATED, PROXY], OWN_PRICES
    )
    table = pd.DataFrame(
        {"asset": held.index, "amount": amount, "move": move, "pnl": amount * move, "basis": basis}
    )
    return table.sort_values("pnl", kind="stable", ignore_index=True)
