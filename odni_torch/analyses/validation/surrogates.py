"""Markets made from a real one: nulls that break its lagged links, and resamples that keep them."""

import math

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.tails import ascending
from odni_torch.execution.seeds import Streams
from odni_torch.network.fitting import encode_runs
from odni_torch.options.infer import InferOptions

# `NullEvents` is for tails that each hold at most this share of the days.
_THIN_TAIL = 0.2
# It looks at this many standard deviations more days than it expects to need.
_MARGIN = 8


def shuffle(y: Float[Tensor, "time asset"], streams: Streams) -> Float[Tensor, "run time asset"]:
    """The paper's null: each asset's returns in their own random order. Gaps stay where they are."""
    series, missing = y.T.contiguous(), y.T.isnan()
    # Each key carries its day in its low digits, since sorting values is far quicker than finding their order.
    days = len(y)
    keys = streams.uniform(*series.shape).mul_(2**53 // days).floor_().mul_(days)
    keys = keys.masked_fill_(missing, 2**53 // days * days - days).add_(torch.arange(days, device=y.device))
    # Both orders end with the gaps, so an observed day is given an observed value.
    order = ascending(keys)[0].long() % days
    place = _observed_first(missing).argsort(-1).expand_as(order)
    return series.expand_as(order).gather(-1, order.gather(-1, place)).mT


def sign_flip(y: Float[Tensor, "time asset"], streams: Streams) -> Float[Tensor, "run time asset"]:
    """Each day's signs flipped together by a coin. Volatility and same-day correlation survive."""
    centre = _medians(y)
    return centre + (y - centre) * torch.where(_coins(len(y), streams), -1, 1)[..., None]


NULLS = {"shuffle": shuffle, "sign_flip": sign_flip}


class NullEvents:
    """The tail events of null markets, made without their returns: only the few extreme days need a place.

    Each asset has as many events in each tail as it has in `events`, which are those of `y` at fixed thresholds.
    """

    def __init__(self, y: Float[Tensor, "time asset"], events: Bool[Tensor, "time channel"]) -> None:
        self._days, missing = len(y), y.T.isnan().contiguous()
        self.observed = ~missing.T
        self._count = self._days - missing.sum(-1, keepdim=True)
        self._ups, self._downs = events.sum(0, dtype=torch.int32)[:, None].chunk(2)
        self._observed_days = _observed_first(missing)

        both = (self._ups + self._downs).double()
        largest_tail = self._ups.maximum(self._downs)
        # Drawing days at random until `both` differ wastes this many draws on repeats, on average.
        repeats = -self._count * torch.log1p(-both / self._count) - both
        self._draws = int(both.max()) + _with_margin(float(repeats.max()))
        # Half of the largest moves go to each side.
        moves = (y - _medians(y)).T.nan_to_num(0)
        largest = moves.abs().argsort(dim=-1, descending=True, stable=True)
        self._largest = largest[:, : _with_margin(2 * int(largest_tail.max()))]
        self._moves = moves.gather(-1, self._largest)

    def shuffle(self, streams: Streams) -> Bool[Tensor, "run time channel"]:
        """Events as those of `shuffle` are distributed: on the first different days in a run of random ones."""
        drawn = (streams.uniform(len(self._ups), self._draws) * self._count).long()
        turn = torch.arange(self._draws, dtype=torch.int32, device=drawn.device).expand_as(drawn)
        first_turn = turn.new_full((*drawn.shape[:2], self._days), self._draws)
        first_turn.scatter_reduce_(-1, drawn, turn, "amin")
        fresh = first_turn.gather(-1, drawn) == turn
        rank = fresh.cumsum(-1, dtype=torch.int32)
        up, either = fresh & (rank <= self._ups), fresh & (rank <= self._ups + self._downs)
        days = self._observed_days.expand(len(drawn), -1, -1).gather(-1, drawn)
        return self._placed(days, up, either ^ up)

    def sign_flip(self, streams: Streams) -> Bool[Tensor, "run time channel"]:
        """The events of `sign_flip` under the same streams, but for ties: the largest moves on each side."""
        coins = _coins(self._days, streams)
        flipped = coins.index_select(1, self._largest.flatten()).view(-1, *self._moves.shape)
        rose, moved = (self._moves > 0) ^ flipped, self._moves != 0
        up, down = rose & moved, ~rose & moved
        up &= up.cumsum(-1, dtype=torch.int32) <= self._ups
        down &= down.cumsum(-1, dtype=torch.int32) <= self._downs
        return self._placed(self._largest.expand_as(up), up, down)

    def _placed(self, days: Tensor, up: Tensor, down: Tensor) -> Bool[Tensor, "run time channel"]:
        runs, assets, _ = days.shape
        events = up.new_zeros(runs, 2, assets, self._days)
        # A day may be listed twice, so flags are added: a later false must not undo an earlier true.
        for tail, chosen in zip(events.unbind(1), (up, down), strict=True):
            tail.view(torch.uint8).scatter_add_(-1, days, chosen.view(torch.uint8))
        return events.flatten(1, 2).mT


def null_events(
    y: Float[Tensor, "time asset"], options: InferOptions, memory_bytes: int
) -> NullEvents | None:
    """The shortcut, unless thresholds follow the returns' order, or the tails are too wide for it."""
    if options.adaptive:
        return None
    events = encode_runs(y, options, memory_bytes)[0]
    thin = events.sum(0).view(2, -1) <= _THIN_TAIL * (y == y).sum(0)
    return NullEvents(y, events) if thin.all() else None


def _coins(days: int, streams: Streams) -> Bool[Tensor, "run time"]:
    return streams.uniform(days) < 0.5


def _medians(y: Float[Tensor, "time asset"]) -> Float[Tensor, " asset"]:
    ordered, counts = ascending(y.T)
    return ordered.gather(-1, (counts - 1).clamp(min=0) // 2)[:, 0]


def _observed_first(missing: Bool[Tensor, "asset time"]) -> Int[Tensor, "asset time"]:
    return missing.byte().argsort(dim=-1, stable=True)


def _with_margin(expected: float) -> int:
    return math.ceil(expected + _MARGIN * math.sqrt(expected) + _MARGIN**2)


def block_rows(days: int, block: int, streams: Streams) -> Int[Tensor, "run time"]:
    """Rows of a circular block bootstrap."""
    starts = (streams.uniform(-(-days // block), 1) * days).long()
    return (starts + torch.arange(block, device=starts.device)).flatten(1)[:, :days] % days
