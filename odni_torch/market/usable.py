"""Which series an analysis can use. Every verb states its `Needs`, and the rules here are the same for all."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from odni_torch.data.frames import require_returns
from odni_torch.market.reasons import Reason
from odni_torch.options.infer import InferOptions

if TYPE_CHECKING:
    from torch import Tensor

EMPTY = Reason("empty", "no values")
CONSTANT = Reason("constant")
PRICE_LEVELS = Reason("looks like price levels, not returns")
FEW_EVENTS = "too few tail events"
SELDOM_MOVES = Reason("cannot be tested", "it hardly ever moves on two dates in a row, like a weekly series")

# A series has stopped trading if it has no return in this many last rows, or no move in that many.
_RECENT_ROWS, _FROZEN_ROWS = 6, 20
ABSENT = Reason(f"no return in the last {_RECENT_ROWS} rows")
FROZEN = Reason(f"an unchanged price for the last {_FROZEN_ROWS} rows")

_USUAL_ROWS, _CHANCE = 500, 1e-4

# A series can be tested if this share of its returns, and this many, are moves that follow a move.
_CONSECUTIVE_SHARE, _CONSECUTIVE_ROWS = 0.02, 50


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What an analysis asks of its market. Empty and constant series are always set aside.

    Attributes
    ----------
    analysis
        What messages call it, such as "a network".
    assets
        The fewest usable series.
    moves
        Whether the numbers must be returns or changes. Columns of price levels are then set aside.
    tails
        The shares of rows in the upper and the lower tail, if it reads tail events.
    tail_events
        A series is set aside if both of those tails have fewer events than this.
    adaptive
        Whether the tails are those of returns over their past volatility.
    consecutive
        Whether it relates one row to the next, so that a series must often move on two rows running.
    controls, closes
        Whether it uses control series, and closing times. If it is given them and does not, its result says so.
    """

    analysis: str
    assets: int = 2
    moves: bool = True
    tails: tuple[float, float] | None = None
    tail_events: int = 0
    adaptive: bool = False
    consecutive: bool = False
    controls: bool = False
    closes: bool = False

    @property
    def rows(self) -> int:
        """The fewest returns that give a series `tail_events` events in a tail."""
        return (
            int((self.tail_events - 1) / max(self.tails) + 1e-9) + 1 if self.tails and self.tail_events else 1
        )

    @classmethod
    def of_links(cls, options: InferOptions, analysis: str = "a network", assets: int = 2) -> Self:
        """The needs of the link test under these options."""
        return cls(
            analysis=analysis,
            assets=assets,
            tails=options.fit_sides,
            tail_events=options.min_events,
            adaptive=options.adaptive,
            consecutive=True,
            controls=True,
            closes=True,
        )


def unusable(table: pd.DataFrame, needs: Needs, events: np.ndarray | None) -> dict[Hashable, Reason]:
    """The series of `table` that fall short of `needs`. `events` are what `count_tail_events` gave."""
    values = table.to_numpy()
    counts = (values == values).sum(0)
    is_constant = (np.fmax.reduce(values) == np.fmin.reduce(values)) & (counts > 1)
    is_levels = require_returns(table, tolerated=0.5) if needs.moves else np.zeros(len(counts), bool)
    is_seldom = _seldom_moves(values, counts) if needs.consecutive else np.zeros(len(counts), bool)
    reasons: dict[Hashable, Reason] = {}
    for column, name in enumerate(table.columns.tolist()):
        if counts[column] == 0:
            reasons[name] = EMPTY
        elif is_constant[column]:
            reasons[name] = CONSTANT
        elif is_levels[column]:
            reasons[name] = PRICE_LEVELS
        elif events is not None and events[column] < needs.tail_events:
            detail = f"{events[column]} in {counts[column]} returns, and {needs.tail_events} are needed"
            reasons[name] = Reason(FEW_EVENTS, detail)
        elif is_seldom[column]:
            reasons[name] = SELDOM_MOVES
    return reasons


def count_tail_events(
    y: "Tensor", tails: tuple[float, float], adaptive: bool, memory_bytes: int
) -> np.ndarray:
    """The events in the fuller tail of each column of `y`, under the one rule of `core.tails`."""
    import torch

    from odni_torch.core.tails import tail_events
    from odni_torch.core.volatility import over_past_volatility
    from odni_torch.execution.chunks import chunk_size, in_chunks

    def work(columns: slice) -> "Tensor":
        series = over_past_volatility(y[:, columns]) if adaptive else y[:, columns]
        return tail_events(series, *tails).sum(0, dtype=torch.int32).view(2, -1).amax(0)

    # A GPU's sort holds the values and their positions, twice over.
    size = chunk_size(len(y) * (80 if adaptive else 48), memory_bytes, y.device, "one asset's tail events")
    return torch.cat(list(in_chunks(work, y.shape[1], size))).cpu().numpy()


def stopped(returns: pd.DataFrame) -> dict[Hashable, Reason]:
    """The series that no longer trade. Some vendors repeat the last price, which looks riskless."""
    (is_absent,), (is_frozen,) = stopped_on(returns.to_numpy(), np.array([len(returns) - 1]))
    names = returns.columns
    return dict.fromkeys(names[is_absent], ABSENT) | dict.fromkeys(names[is_frozen], FROZEN)


def stopped_on(values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``[row, asset]``, as of each of these `rows` of `values`: which series are absent, and which are frozen."""
    recent = values[(rows[:, None] + np.arange(1 - _FROZEN_ROWS, 1)).clip(min=0)]
    is_absent = np.isnan(recent[:, -_RECENT_ROWS:]).all(1)
    return is_absent, ~(abs(recent) > 0).any(1) & ~is_absent


def just_frozen(returns: pd.DataFrame) -> pd.Index:
    """The series whose last prices repeat for longer than chance explains, given how often they repeat at all."""
    values = returns.to_numpy()[-_USUAL_ROWS:]
    is_unchanged = values == 0
    run = np.logical_and.accumulate(is_unchanged[::-1]).sum(0)
    usual_share = (is_unchanged.sum(0) - run + 1) / ((values == values).sum(0) - run + 2)
    # One repeat may be a holiday that the vendor filled.
    return returns.columns[(run > 1) & (usual_share**run < _CHANCE)]


def _seldom_moves(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    moved = (values > 0) | (values < 0)
    consecutive = (moved[1:] & moved[:-1]).sum(0)
    return consecutive < np.maximum(_CONSECUTIVE_SHARE * counts, np.minimum(_CONSECUTIVE_ROWS, counts / 2))
