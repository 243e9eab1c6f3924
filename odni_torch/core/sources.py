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

    Sources are numbered ``lag position * assets + asset``. `numbers` says which of them have their `events` here.
    """

    numbers: Int[Tensor, " source"]
    returns: Float[Tensor, "run number day"]
    events: Bool[Tensor, "depth run 2 source day"]

    def take(self, positions: Int[Tensor, " kept"]) -> "Sources":
        tails = [tail.index_select(0, positions) for tail in self.events.flatten(0, 2)]
        events = torch.stack(tails).unflatten(0, self.events.shape[:3])
        return Sources(self.numbers[positions], self.returns, events)

    def returns_of(self, run: Int[Tensor, " chosen"], source: Int[Tensor, " chosen"]) -> Float[Tensor, "chosen day"]:
        """The standardised returns of the sources at these positions, each in its run."""
        return self.returns.flatten(0, 1).index_select(0, run * self.returns.shape[1] + self.numbers[source])

    def events_of(
        self, run: Int[Tensor, " chosen"], source: Int[Tensor, " chosen"], depth: Int[Tensor, " chosen"]
    ) -> Bool[Tensor, "chosen 2 day"]:
        """Their upper and lower events, each at its depth."""
        _, runs, _, sources, days = self.events.shape
        upper = (depth * runs + run) * 2 * sources + source
        tails = torch.stack([upper, upper + sources], 1).flatten()
        return self.events.reshape(-1, days).index_select(0, tails).view(-1, 2, days)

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
