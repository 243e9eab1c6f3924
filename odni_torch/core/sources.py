"""The candidate sources of a batch of markets, lined up with the days on which they could move a target."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.indicators import Indicators


class Sources(NamedTuple):
    """A *source* is an asset at a lag, and a *column* is one of its two tails: all upper tails, then all lower.

    Sources are numbered ``lag position * assets + asset``. `returns` and `events` hold all of them, and `numbers`
    says which are being tested: only those have columns. Methods take sources by their position among `numbers`.
    """

    numbers: Int[Tensor, " source"]
    returns: Float[Tensor, "run number day"]
    events: Bool[Tensor, "depth run 2 number day"]
    indicators: list[Indicators]  # by depth

    @classmethod
    def of(cls, returns: Tensor, events: Tensor) -> "Sources":
        indicators = [Indicators(flags.flatten(1, 2).mT) for flags in events]
        return cls(torch.arange(returns.shape[1], device=returns.device), returns, events, indicators)

    def take(self, positions: Int[Tensor, " kept"]) -> "Sources":
        columns = torch.cat([positions, positions + len(self.numbers)])
        indicators = [each.take(columns) for each in self.indicators]
        return self._replace(numbers=self.numbers[positions], indicators=indicators)

    def returns_of(
        self, run: Int[Tensor, " chosen"], source: Int[Tensor, " chosen"]
    ) -> Float[Tensor, "chosen day"]:
        """The standardised returns of some sources, each in its run."""
        return self.returns.flatten(0, 1).index_select(0, run * self.returns.shape[1] + self.numbers[source])

    def events_of(
        self, run: Int[Tensor, " chosen"], source: Int[Tensor, " chosen"], depth: Int[Tensor, " chosen"]
    ) -> Bool[Tensor, "chosen 2 day"]:
        """Their upper and lower events, each at its depth."""
        _, runs, _, count, days = self.events.shape
        upper = (depth * runs + run) * 2 * count + self.numbers[source]
        tails = torch.stack([upper, upper + count], 1).flatten()
        return self.events.reshape(-1, days).index_select(0, tails).view(-1, 2, days)

    def sums_at(self, rows: Float[Tensor, "run row day"], depth: int) -> Float[Tensor, "run row column"]:
        """Each row's sum over the event days of each column of its run, at one depth of the tails."""
        return self.indicators[depth].sums(rows)

    def sums(self, rows: Float[Tensor, "run row day"]) -> Float[Tensor, "run row depth_column"]:
        """`sums_at` every depth, side by side."""
        blocks = [each.sums(rows) for each in self.indicators]
        return blocks[0] if len(blocks) == 1 else torch.cat(blocks, -1)
