"""Tail events to the data of one likelihood problem per target (Eqs. 8 and 10).

In the paper's model a target that is quiet today has a tail event tomorrow at a spontaneous rate, plus a rate for
each source that has an event today. A *problem* is to find those rates for one tail of one asset in one run. Its
*columns* are the constant and the sources' tails, and its *rows* are the days on which the target fired.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int, Integer, UInt8
from torch import Tensor

from odni_torch.core.indicators import Indicators, positions
from odni_torch.core.timing import Timing

# Idle columns pad the sources to a multiple of this, which is what vector instructions take at once.
COLUMN_GROUP = 8
# From this many days a column, merging the event days that have one source or none removes more rows than it adds.
_MERGED_FROM = 50


class Rows(NamedTuple):
    """Maximise the log-likelihood ``sum(repeats * log(intensity)) - exposure @ rates`` over rates >= 0.

    A row is a day on which the target fired, or several such days with the same active sources. Column 0 is the
    spontaneous rate. Padding repeats 0 times.
    """

    active: Float[Tensor, "problem row column"]
    repeats: Float[Tensor, "problem row"]
    exposure: Float[Tensor, "problem column"]

    def take(self, problems: Int[Tensor, " kept"]) -> "Rows":
        by_column = self.active.mT.index_select(0, problems)
        return Rows(by_column.mT, self.repeats[problems], self.exposure[problems])

    def on(self, columns: Int[Tensor, "problem kept"]) -> "Rows":
        """The same problems with the other columns' rates held at 0."""
        problems, width = self.exposure.shape
        flat = columns + width * torch.arange(problems, device=columns.device)[:, None]
        by_column = self.active.mT.flatten(0, 1).index_select(0, flat.flatten()).unflatten(0, columns.shape)
        return Rows(by_column.mT, self.repeats, self.exposure.gather(1, columns))

    def to(self, dtype: torch.dtype) -> "Rows":
        return Rows(*(part.to(dtype) for part in self))

    def row_sums(self, rates: Float[Tensor, "problem column"]) -> Float[Tensor, "problem row"]:
        """The sum of each row's active rates."""
        return torch.bmm(rates[:, None], self.active.mT)[:, 0]

    def column_sums(self, weights: Float[Tensor, "problem row"]) -> Float[Tensor, "problem column"]:
        """The sum of `weights` over the rows in which each column is active."""
        return torch.bmm(weights[:, None], self.active)[:, 0]

    def intensity(self, rates: Float[Tensor, "problem column"]) -> Float[Tensor, "problem row"]:
        """Eq. 11, with 1 added on padding rows so that they divide safely."""
        return self.row_sums(rates) + (self.repeats == 0)

    def responsibility(self, intensity: Float[Tensor, "problem row"]) -> Float[Tensor, "problem column"]:
        """Each column's responsibilities (Eq. 12), summed, per unit rate. At the optimum it is at most `exposure`."""
        return self.column_sums(self.repeats / intensity)

    def em_factor(self, rates: Float[Tensor, "problem column"]) -> Float[Tensor, "problem column"]:
        """What a step of EM multiplies each rate by. At the optimum it is at most 1, and 1 on the support."""
        return self.responsibility(self.intensity(rates)) / self.exposure

    def hessian(self, intensity: Float[Tensor, "problem row"]) -> Float[Tensor, "problem column column"]:
        """The Hessian of minus the log-likelihood."""
        weights = self.repeats / intensity**2
        return torch.bmm(self.active.mT * weights[:, None], self.active)


@dataclass(frozen=True)
class Counts:
    """The counts of Eq. 8 for a tile of targets, as floats that hold them exactly.

    `exposed` counts the days on which a column is active and the target at risk, and `followed` those of them
    after which it `fired`. Column 0 is always active.
    """

    fired: Bool[Tensor, "run target time"]
    exposed: Float[Tensor, "run target column"]
    followed: Float[Tensor, "run target column"]

    @cached_property
    def exposure(self) -> Float[Tensor, "run target column"]:
        """`exposed` as a divisor. Both are whole counts and followed <= exposed, so this only alters 0/0."""
        return self.exposed.clamp(min=1)

    @cached_property
    def p_cond(self) -> Float[Tensor, "run target column"]:
        """Eq. 8; column 0 is the target's plain rate. A pair that is never at risk gets 0."""
        return self.followed.double() / self.exposure


class Lagged:
    """Events lined up with the sources that precede them.

    `sources` is ``[run, time, column]``: a constant, then the `columns` of each lag's channels, then idle ones.
    `at_risk` and `fired` are ``[run, channel, time]``. In all three a channel's days lie together in memory.
    """

    def __init__(
        self,
        events: Bool[Tensor, "run time channel"],
        observed: Bool[Tensor, "run time asset"] | None,
        timing: Timing,
    ) -> None:
        runs, days, channels = events.shape
        self.timing, self.assets = timing, channels // 2
        events = events.mT.contiguous()
        quiet, self._seen = ~events, None if observed is None else observed.mT.contiguous().repeat(1, 2, 1)
        if self._seen is not None:
            events, quiet = events & self._seen, quiet & self._seen
        self._events = events
        self.at_risk = timing.shifted(quiet.mT, timing.first).mT.contiguous()
        if self._seen is not None:
            self.at_risk &= self._seen[..., timing.first :]
        self.fired = self.at_risk & events[..., timing.first :]

        self.columns = slice(1, 1 + channels * len(timing.lags))
        width = self.columns.stop + -self.columns.stop % COLUMN_GROUP
        self.sources = events.new_zeros(runs, width, days - timing.first).mT
        self.sources[..., 0] = True
        for lag, block in zip(timing.lags, self.sources[..., self.columns].split(channels, -1), strict=True):
            block.copy_(timing.shifted(events.mT, lag))

    @cached_property
    def rate(self) -> Float[Tensor, "run channel"]:
        """Each channel's share of observed days: the paper's base rate for a lift."""
        days = self._events.shape[-1] if self._seen is None else count_true(self._seen, -1)
        return count_true(self._events, -1).double() / days

    @cached_property
    def indicators(self) -> Indicators:
        return Indicators(self.sources)

    @cached_property
    def crowd(self) -> Integer[Tensor, "run time"]:
        """How many columns are active on each day, the constant among them."""
        return count_true(self.sources, -1)

    @cached_property
    def _bits(self) -> Tensor:
        """`sources` as ``[run * column, byte]``, a bit a day, so that a whole market stays in cache."""
        days = self.sources.shape[1]
        eights = torch.nn.functional.pad(self.sources.mT, (0, -days % 8)).contiguous().view(torch.int64)
        # The product gathers the lowest bit of each byte in the top byte.
        return (eights * 0x0102040810204080 >> 56).to(torch.uint8).flatten(0, 1)

    def counts(self, targets: Int[Tensor, " target"]) -> Counts:
        """The counts of Eq. 8 for these target channels."""
        at_risk, fired = self.at_risk.index_select(1, targets), self.fired.index_select(1, targets)
        exposed, followed = self.indicators.counts(at_risk, fired)
        if self.timing.earlier is not None:
            allowed = self.timing.allowed(targets % self.assets, self.assets).repeat(1, 1, 2).flatten(1)
            exposed[..., self.columns] *= allowed
            followed[..., self.columns] *= allowed
        return Counts(fired, exposed, followed)

    def active(
        self,
        run: Int[Tensor, " problem"],
        columns: Int[Tensor, "problem column"],
        days: Int[Tensor, "problem row"],
    ) -> UInt8[Tensor, "problem column row"]:
        """1 where each problem's `columns` of its `run` are active on its `days`, else 0, in bytes."""
        chosen = self._bits.index_select(0, (run[:, None] * self.sources.shape[-1] + columns).flatten())
        found = chosen.unflatten(0, columns.shape).gather(-1, (days >> 3)[:, None].expand(*columns.shape, -1))
        return found.bitwise_and_((1 << (days & 7)).to(torch.uint8)[:, None]).clamp_(max=1)

    def rows(self, counts: Counts) -> Rows:
        """Each target's event days over all columns, in float32, which holds flags and counts exactly."""
        runs, length, width = self.sources.shape
        merged = length >= _MERGED_FROM * width
        days, real = event_days(counts.fired & (self.crowd > 2)[:, None] if merged else counts.fired)
        by_target = self.sources.mT[:, None].expand(-1, len(days) // runs, -1, -1)
        active = by_target.gather(
            -1, days.view(runs, -1, 1, days.shape[1]).expand(-1, -1, width, -1)
        ).flatten(0, 1)
        if merged:
            # A row for each source alone, and in place of the constant's, one for no source.
            alone = torch.eye(width, dtype=torch.bool, device=days.device)
            alone[0] = True
            active = torch.cat([active, alone.expand(len(days), -1, -1)], -1)
        followed, dtype = counts.followed.flatten(0, 1), self.indicators.dtype
        active = active.view(torch.uint8).mul_((followed > 0)[..., None]).to(dtype)
        repeats = real.to(dtype)
        if merged:
            rest = followed - torch.bmm(repeats[:, None], active[..., :-width].mT)[:, 0]
            rest[:, 0] -= rest[:, 1:].sum(-1)
            repeats = torch.cat([repeats, rest], -1)
        return Rows(active.mT, repeats, counts.exposure.flatten(0, 1))


def count_true(flags: Tensor, axis: int) -> Tensor:
    """How many flags are set along `axis`."""
    # A CPU first copies the flags into the type of their sum, so the narrowest that serves is the fastest.
    length = flags.shape[axis]
    narrowest = torch.uint8 if length < 2**8 else torch.int16 if length < 2**15 else torch.int32
    return flags.view(torch.uint8).sum(axis, dtype=narrowest).int()


def event_days(
    fired: Bool[Tensor, "run target time"],
) -> tuple[Int[Tensor, "problem row"], Bool[Tensor, "problem row"]]:
    """Each target's event days, padded with day 0, and which are not padding."""
    runs, targets, length = fired.shape
    found = positions(fired)
    first_day = torch.arange(runs * targets + 1, device=fired.device) * length
    starts = torch.searchsorted(found, first_day)
    # Never a single row: CUDA would need a compiler for products over it.
    position = starts[:-1, None] + torch.arange(max(int(starts.diff().max()), 2), device=fired.device)
    real = position < starts[1:, None]
    flat = torch.cat([found, found.new_zeros(1)]).take(position * real)
    return (flat - first_day[:-1, None]) * real, real
