"""The candidate sources of a batch of markets, lined up with the days on which they could move a target."""

from dataclasses import dataclass
from functools import cached_property

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.indicators import Indicators


@dataclass(frozen=True)
class Sources:
    """A *source* is an asset at a lag, and a *column* is one of its two tails: all upper tails, then all lower.

    Sources are numbered ``lag position * assets + asset``, and `numbers` says which of them these are.
    """

    numbers: Int[Tensor, " source"]
    returns: Float[Tensor, "run source day"]
    events: Bool[Tensor, "depth run 2 source day"]

    def take(self, positions: Int[Tensor, " kept"]) -> "Sources":
        return Sources(
            self.numbers[positions],
            self.returns.index_select(1, positions),
            self.events.index_select(3, positions),
        )

    @cached_property
    def _indicators(self) -> list[Indicators]:
        return [Indicators(flags.flatten(1, 2).mT) for flags in self.events]

    def sums_at(self, rows: Float[Tensor, "run row day"], depth: int) -> Float[Tensor, "run row column"]:
        """Each row's sum over the event days of each column of its run, at one depth of the tails."""
        return self._indicators[depth].sums(rows)

    def sums(self, rows: Float[Tensor, "run row day"]) -> Float[Tensor, "run row depth_column"]:
        """`sums_at` every depth, side by side."""
        blocks = [each.sums(rows) for each in self._indicators]
        return blocks[0] if len(blocks) == 1 else torch.cat(blocks, -1)
