"""The market's past as a book would have lived it: every move of every asset, with estimates where there is none."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from odni_torch.analyses.risk.history.peers import estimated
from odni_torch.data.calendars import runs
from odni_torch.data.kinds import usable
from odni_torch.market import Market

# A longer run of rows without a return is no holiday.
_LONGEST_HOLIDAY = 10


@dataclass(frozen=True, eq=False)
class PastMoves:
    """Log returns, or changes of levels, which add up over any span to the change in price.

    Attributes
    ----------
    moves
        A row per row of the market, and a column per usable asset. A holiday is NaN.
    is_estimate
        Marks the moves that are taken from peers, since the asset had no prices.
    """

    moves: pd.DataFrame
    is_estimate: np.ndarray

    @classmethod
    def of(cls, market: Market) -> Self:
        returns = market.returns
        moves = np.array(market.meaning.to_log(returns.to_numpy()), order="F")
        is_bridged = _add_lost_moves(moves, market)
        is_empty = np.isnan(moves)
        absences, lacking = _absences(is_empty), np.zeros_like(is_empty)
        for column, start, stop in absences:
            lacking[start:stop, column] = True
        lacking[is_empty.all(1)] = False
        moves = estimated(moves, lacking, range(moves.shape[1]))
        # The first price after a gap gives the whole gap's move, of which the estimates have taken a part.
        for column, start, stop in absences:
            if start > 0 and stop < len(moves) and is_bridged[stop, column]:
                moves[stop, column] -= np.nansum(moves[start:stop, column])
        return cls(pd.DataFrame(moves, returns.index, returns.columns, copy=False), lacking)


def _add_lost_moves(moves: np.ndarray, market: Market) -> np.ndarray:
    """Put into `moves` what the prices did over nights and long gaps, where a model's returns are left empty.

    A single return that is empty between two prices stays so: the reader took it for a split or a slip.
    Gives the cells whose move runs from the asset's previous price, however long ago that was.
    """
    dataset, returns = market.dataset, market.returns
    is_levels = (
        dataset.kind == "levels" and dataset.table is not dataset.returns and dataset.reading is not None
    )
    if not (dataset.kind == "prices" or is_levels) or not dataset.table.index.is_unique:
        return np.zeros(moves.shape, bool)
    table = dataset.table[returns.columns]
    table = table.where(usable(table.to_numpy(), dataset.kind))
    if dataset.kind == "prices":
        table = np.log(table)
    earlier = table[table.index < returns.index[0]].ffill().tail(1).reindex(columns=table.columns)
    levels = pd.concat([earlier if len(earlier) else table.head(1) * np.nan, table.reindex(returns.index)])
    has_level = levels.notna().to_numpy()
    steps = np.diff(levels.ffill().to_numpy(), axis=0)
    is_empty = np.isnan(moves)
    is_lost = is_empty & has_level[1:] & (~has_level[:-1] | is_empty.all(1, keepdims=True))
    if moves.shape[1] == 1 and not market.clock.is_intraday:
        is_lost &= ~has_level[:-1]
    moves[is_lost] = steps[is_lost]
    return has_level[1:]


def _absences(is_empty: np.ndarray) -> np.ndarray:
    """The runs of empty cells that are no holiday: those before an asset's first return, and the long ones.

    Each is a row of three: the asset's column, the run's first row, and the row after its last.
    """
    column, start, stop = runs(is_empty.T)
    return np.column_stack([column, start, stop])[(start == 0) | (stop - start > _LONGEST_HOLIDAY)]
