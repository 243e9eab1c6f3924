"""Tail events to the data of one likelihood problem per target (Eqs. 8 and 10)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.indicators import Indicators
from odni_torch.core.timing import Timing


class Rows(NamedTuple):
    """Maximise ``sum(count * log(active @ rates)) - exposure @ rates`` over rates >= 0.

    Column 0 is the spontaneous rate. Padding rows have count 0.
    """

    active: Float[Tensor, "problem row column"]
    count: Float[Tensor, "problem row"]
    exposure: Float[Tensor, "problem column"]

    def take(self, problems: Tensor) -> "Rows":
        return Rows(*(part.index_select(0, problems) for part in self))

    def intensity(self, rates: Tensor) -> Float[Tensor, "problem row"]:
        """Eq. 11, with 1 added on padding rows so that they divide safely."""
        return (self.active @ rates[..., None])[..., 0] + (self.count == 0)

    def credit(self, intensity: Tensor) -> Float[Tensor, "problem column"]:
        """Events per unit rate that Eq. 12 credits to each column. At the optimum it is at most `exposure`."""
        return ((self.count / intensity)[:, None] @ self.active)[:, 0]


@dataclass(frozen=True)
class Counts:
    """Whole numbers for a tile of targets. Column 0 counts all days at risk; the rest, each source's."""

    fired: Bool[Tensor, "run target time"]
    exposed: Float[Tensor, "run target column"]
    followed: Float[Tensor, "run target column"]

    @cached_property
    def p_cond(self) -> Float[Tensor, "run target column"]:
        """Eq. 8; column 0 is the target's plain rate. A pair that is never at risk gets 0."""
        # Both are whole counts and followed <= exposed, so the clamp only alters 0/0.
        return self.followed / self.exposed.clamp(min=1)


class Lagged:
    """Events lined up with the sources that precede them."""

    def __init__(
        self,
        events: Bool[Tensor, "run time channel"],
        observed: Bool[Tensor, "run time asset"] | None,
        timing: Timing,
    ) -> None:
        self.timing, self.assets = timing, events.shape[-1] // 2
        quiet = ~events
        if observed is not None:
            seen = observed.repeat(1, 1, 2)
            events, quiet = events & seen, quiet & seen
        self._events, self._observed = events, observed
        at_risk = timing.shifted(quiet, timing.first)
        if observed is not None:
            at_risk = at_risk & seen[:, timing.first :]
        self.at_risk = at_risk.mT.contiguous()
        self.fired = (at_risk & events[:, timing.first :]).mT.contiguous()
        sources = timing.stacked(events)
        self.sources = torch.cat([sources.new_ones(*sources.shape[:2], 1), sources], -1)

    @cached_property
    def rate(self) -> Float[Tensor, "run channel"]:
        """Each channel's share of observed days: the paper's baseline for a lift."""

        def total(flags: Tensor) -> Tensor:
            return flags.view(torch.uint8).sum(1, dtype=torch.int32).double()

        days = self._events.shape[1] if self._observed is None else total(self._observed).repeat(1, 2)
        return total(self._events) / days

    @cached_property
    def indicators(self) -> Indicators:
        return Indicators(self.sources)

    @cached_property
    def _counter(self) -> Indicators:
        # Products of zeros and ones accumulate in float32 even under TF32, so they are exact to 2**24.
        return Indicators(self.sources, torch.float32 if self.sources.shape[1] < 2**24 else torch.float64)

    def counts(self, targets: Int[Tensor, " target"]) -> Counts:
        """The counts of Eq. 8 for these target channels."""
        at_risk, fired = self.at_risk, self.fired
        if len(targets) < fired.shape[1]:
            at_risk, fired = at_risk[:, targets], fired[:, targets]
        with torch.autocast(fired.device.type, enabled=False):
            exposed, followed = (
                self._counter.sums(days.view(torch.uint8).to(self._counter.matrix.dtype)).double()
                for days in (at_risk, fired)
            )
        if self.timing.closes is not None:
            allowed = self.timing.allowed(targets % self.assets, self.assets).repeat(1, 1, 2).flatten(1)
            exposed[..., 1:] *= allowed
            followed[..., 1:] *= allowed
        return Counts(fired, exposed, followed)

    def merged_rows(self, counts: Counts) -> Rows:
        """Each target's event days. Those with one active source or none become one row per source."""
        runs, targets, columns = counts.followed.shape
        crowded = self.sources.view(torch.uint8).sum(-1, dtype=torch.int32) > 2
        days, real = event_days(counts.fired & crowded[:, None])
        usable = counts.followed.flatten(0, 1) > 0
        shared = self.sources.flatten(0, 1).index_select(0, days.flatten()).view(*days.shape, columns)
        shared &= real[..., None] & usable[:, None]
        lone = torch.eye(columns, dtype=torch.bool, device=days.device)
        lone[:, 0] = True
        active = torch.cat([lone.expand(runs * targets, -1, -1), shared], 1).view(torch.uint8).double()
        alone = counts.followed.flatten(0, 1) - active[:, columns:].sum(1)
        alone[:, 0] -= alone[:, 1:].sum(-1)
        return Rows(active, torch.cat([alone, real.double()], 1), counts.exposed.flatten(0, 1).clamp(min=1))


def event_days(
    fired: Bool[Tensor, "run target time"],
) -> tuple[Int[Tensor, "problem row"], Bool[Tensor, "problem row"]]:
    """Each target's event days as positions in the flattened (run, time) axes, and which are not padding."""
    runs, targets, length = fired.shape
    found = fired.flatten().nonzero()[:, 0]
    problem = torch.arange(runs * targets + 1, device=fired.device)
    starts = torch.searchsorted(found, problem * length)
    position = starts[:-1, None] + torch.arange(max(int(starts.diff().max()), 1), device=fired.device)
    real = position < starts[1:, None]
    day = torch.cat([found, found.new_zeros(1)])[position * real] - problem[:-1, None] * length
    return day * real + (problem[:-1, None] // targets) * length, real
