"""Tail events to the data of one likelihood problem per target (Eqs. 8 and 10)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.indicators import FLOAT32_COUNTS_UP_TO, Indicators
from odni_torch.core.timing import Timing


class Rows(NamedTuple):
    """Maximise ``sum(repeats * log(intensity)) - exposure @ rates`` over rates >= 0.

    Column 0 is the spontaneous rate. `repeats` may begin with one entry per column that has no row in `active`:
    the days on which that source alone was active, or for column 0, none. Padding repeats 0 times.
    """

    active: Float[Tensor, "problem day column"]
    repeats: Float[Tensor, "problem row"]
    exposure: Float[Tensor, "problem column"]

    @property
    def lone(self) -> int:
        return self.repeats.shape[1] - self.active.shape[1]

    def take(self, problems: Tensor) -> "Rows":
        return Rows(*(part.index_select(0, problems) for part in self))

    def total(self, rates: Tensor) -> Float[Tensor, "problem row"]:
        """The sum of each row's active rates."""
        shared = (rates[:, None] @ self.active.mT)[:, 0]
        return torch.cat([rates[:, :1], rates[:, 1:] + rates[:, :1], shared], 1) if self.lone else shared

    def intensity(self, rates: Tensor) -> Float[Tensor, "problem row"]:
        """Eq. 11, with 1 added on padding rows so that they divide safely."""
        return self.total(rates) + (self.repeats == 0)

    def credit(self, intensity: Tensor) -> Float[Tensor, "problem column"]:
        """Events per unit rate that Eq. 12 credits to each column. At the optimum it is at most `exposure`."""
        weight = self.repeats / intensity
        credit = (weight[:, None, self.lone :] @ self.active)[:, 0]
        return credit + _with_total_first(weight[:, : self.lone]) if self.lone else credit

    def curvature(self, intensity: Tensor) -> Float[Tensor, "problem column column"]:
        """Minus the objective's Hessian."""
        weight = self.repeats / intensity**2
        matrix = (self.active * weight[:, self.lone :, None]).mT @ self.active
        if self.lone:
            matrix.diagonal(dim1=1, dim2=2).add_(_with_total_first(weight[:, : self.lone]))
            matrix[:, 0, 1:] += weight[:, 1 : self.lone]
            matrix[:, 1:, 0] += weight[:, 1 : self.lone]
        return matrix


def _with_total_first(weight: Tensor) -> Tensor:
    return torch.cat([weight.sum(-1, keepdim=True), weight[:, 1:]], 1)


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
        # A constant column comes first. Idle ones come last, since small products run twice as fast in fours.
        self.columns = slice(1, 1 + sources.shape[-1])
        self.sources = torch.nn.functional.pad(sources, (1, -self.columns.stop % 4))
        self.sources[..., 0] = True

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
        exact = self.sources.shape[1] < FLOAT32_COUNTS_UP_TO
        return Indicators(self.sources, torch.float32 if exact else torch.float64)

    def counts(self, targets: Int[Tensor, " target"]) -> Counts:
        """The counts of Eq. 8 for these target channels."""
        at_risk, fired = self.at_risk, self.fired
        if len(targets) < fired.shape[1]:
            at_risk, fired = at_risk[:, targets], fired[:, targets]
        with torch.autocast(fired.device.type, enabled=False):
            exposed, followed = (
                self._counter.sums(days.view(torch.uint8).to(self._counter.dtype)).double()
                for days in (at_risk, fired)
            )
        if self.timing.earlier is not None:
            allowed = self.timing.allowed(targets % self.assets, self.assets).repeat(1, 1, 2).flatten(1)
            exposed[..., self.columns] *= allowed
            followed[..., self.columns] *= allowed
        return Counts(fired, exposed, followed)

    def merged_rows(self, counts: Counts) -> Rows:
        """Each target's event days. Those with one active source or none become counts."""
        columns = counts.followed.shape[-1]
        crowded = self.sources.view(torch.uint8).sum(-1, dtype=torch.int32) > 2
        days, real = event_days(counts.fired & crowded[:, None])
        usable = counts.followed.flatten(0, 1) > 0
        shared = self.sources.flatten(0, 1).index_select(0, days.flatten()).view(*days.shape, columns)
        shared &= real[..., None] & usable[:, None]
        active = shared.view(torch.uint8).double()
        alone = counts.followed.flatten(0, 1) - (real.double()[:, None] @ active)[:, 0]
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
