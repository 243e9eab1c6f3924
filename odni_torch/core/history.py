"""What is known about a market before each day: the features of the baseline that links must beat."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.timing import Timing
from odni_torch.core.volatility import moving_mean

FOOTPRINT = 4
# Skewed returns tilt to one tail as volatility changes, so the first volatility features also enter the sign.
TILTING = 3
HALF_LIVES = (3.0, 25.0)
# In mean absolute returns. One bad print must not pass for a month of turmoil.
_LARGEST = 12.0
_FLOOR = 0.05


def standardised(y: Float[Tensor, "run time asset"], known: int | None = None) -> Tensor:
    """Returns as [run, asset, time], centred and scaled on the first `known` days, and bounded."""
    x = y.mT.to(torch.float64, memory_format=torch.contiguous_format, copy=True)
    x -= x[..., :known].nanmean(-1, keepdim=True)
    return x.div_(x[..., :known].abs().nanmean(-1, keepdim=True)).clamp_(-_LARGEST, _LARGEST)


def footprint(x: Float[Tensor, "*batch time"], up: Tensor, down: Tensor) -> Float[Tensor, "*batch 4 time"]:
    """How one series enters a baseline: its return and size, both tamed, and its two tail events."""
    return torch.stack([(x / 2).tanh(), x.abs().log1p(), up.to(x.dtype), down.to(x.dtype)], -2)


class History:
    """A panel's returns and volatilities, each as known at the close of its day. It takes `x` over."""

    def __init__(
        self,
        x: Float[Tensor, "run asset time"],
        events: Bool[Tensor, "depth run channel time"],
        timing: Timing,
        controls: Float[Tensor, "run feature time"] | None = None,
        known: int | None = None,
    ) -> None:
        self.events, self.timing, self.controls, self.known = events, timing, controls, known
        self.assets = x.shape[1]
        self.seen, self.x = (x == x).to(x.dtype), x.nan_to_num_(0)
        self.size = self.x.abs()
        trading = self.seen.sum(1, keepdim=True)
        self.open = (trading > 0).to(x.dtype)
        self.breadth = self.size.sum(1, keepdim=True) / trading.clamp(min=1)
        market = self.x.sum(1, keepdim=True) / trading.clamp(min=1)
        market = market / market[..., :known].square().mean(-1, keepdim=True).sqrt().clamp(min=1e-9)
        self.market = torch.cat(
            [
                *_levels(self.breadth, self.open),
                *_levels(market.square(), self.open),
                _today(self.breadth, self.open),
                market.abs().log1p(),
                # Falls raise volatility more than rises do. These features never say which tail comes.
                (market / 2).tanh(),
                moving_mean(market, self.open, HALF_LIVES[0], 0.0),
                *_levels(2 * market.clamp(max=0).square(), self.open, (10.0,)),
            ],
            1,
        )
        surprise = (self.size / (self.breadth + _FLOOR)).clamp_(max=6)[..., :known]
        seen = self.seen[..., :known]
        surprise.addcmul_(seen, -surprise.sum(-1, keepdim=True) / seen.sum(-1, keepdim=True).clamp(min=1))
        self.surprise = surprise.div_(surprise.norm(dim=-1, keepdim=True).clamp(min=1e-12))

    def volatility(self, targets: Int[Tensor, " target"]) -> Float[Tensor, "problem feature time"]:
        """Features that say how likely either tail is, for every run's `targets`, before each target day."""
        own, peers = self.size[:, targets], self._peers(targets)
        columns = [*_levels(own, self.seen[:, targets]), *_levels(peers, self.open)]
        today = _today(peers, self.open)
        columns = [torch.stack(columns).mean(0) + today / 8, today, *columns[:3]]
        # The chance of a tail event levels off as volatility grows, which a straight line would overshoot.
        # A cubic extrapolates wildly, so it stops at the range that it is fitted on.
        level = columns[0].clamp(*columns[0][..., : self.known].aminmax(dim=-1, keepdim=True))
        columns += [level**2, level**3, level * today, (columns[2] + columns[3]) ** 2 / 4]
        columns += _levels(own, self.seen[:, targets], (150.0,))
        shared = self.market[:, None].expand(-1, len(targets), -1, -1)
        features = torch.cat([torch.stack(columns, 2), shared], 2)[..., self.timing.first - 1 : -1]
        if self.timing.earlier is not None:
            features = torch.cat([features, self._earlier_today(targets)[..., self.timing.first :]], 2)
        return features.flatten(0, 1)

    def _peers(self, targets: Tensor) -> Tensor:
        """Mean size of the assets whose turbulent days are the target's too, such as its sector."""
        likeness = self.surprise[:, targets] @ self.surprise.mT
        noise = 2 * self.surprise.shape[-1] ** -0.5
        others = targets[:, None] != torch.arange(self.assets, device=targets.device)
        # Shares of one total are negatively correlated, so likeness counts from its average.
        typical = (likeness * others).sum(-1, keepdim=True) / (self.assets - 1)
        weights = (likeness - typical - noise).clamp_(min=0) * others
        # An asset with no peers falls back on the whole market.
        return (weights @ self.size + noise * self.breadth) / (weights @ self.seen + noise)

    def _earlier_today(self, targets: Tensor) -> Tensor:
        earlier = self.timing.allowed(targets, self.assets)[:, 0].to(self.x.dtype)
        trading = earlier @ self.seen
        in_tail = self.events[0].unflatten(1, (2, -1)).any(1).to(self.x.dtype)
        size, share = (earlier @ each / trading.clamp(min=1) for each in (self.size, in_tail))
        return torch.stack([_today(size, trading > 0), size, share], 2)

    def footprints(
        self, run: Tensor, asset: Tensor, depth: Tensor, lag: Int[Tensor, " problem"]
    ) -> Float[Tensor, "problem 4 time"]:
        """The `footprint` of one asset per problem, as it stood at a lag (a position) before each target day."""
        marks = self._marks(run, asset, depth)
        total = self.timing.shifted(marks, self.timing.lags[0])
        for position, each in enumerate(self.timing.lags[1:], 1):
            total = torch.where((lag == position)[:, None, None], self.timing.shifted(marks, each), total)
        return total.mT

    def _marks(self, run: Tensor, asset: Tensor, depth: Tensor | int) -> Float[Tensor, "problem time 4"]:
        up, down = self.events[depth, run, asset], self.events[depth, run, asset + self.assets]
        return footprint(self.x[run, asset], up, down).mT

    def direction(self, run: Tensor, target: Tensor, depth: int) -> Float[Tensor, "problem feature time"]:
        """Features that may also say which tail comes: a constant, the target's own past, and controls."""
        marks = self._marks(run, target, depth)
        own = [self.timing.shifted(marks, lag).mT for lag in sorted({1, *self.timing.asked})]
        blocks = [torch.ones_like(own[0][:, :1]), *own]
        if self.controls is not None:
            blocks.append(self.timing.stacked(self.controls[run].mT, self.timing.asked).mT)
        return torch.cat(blocks, 1)

    def usable(self, run: Tensor, target: Tensor) -> Float[Tensor, "problem time"]:
        """Target days that count. A return that spans a gap overlaps the day before it, so it does not."""
        seen = self.seen[run, target][..., None]
        before = self.timing.shifted(seen, 1) * self.timing.shifted(seen, self.timing.first)
        return (seen[:, self.timing.first :] * before)[..., 0]


def _levels(values: Tensor, seen: Tensor, half_lives: tuple[float, ...] = HALF_LIVES) -> list[Tensor]:
    return [(moving_mean(values, seen, half_life, 1.0) + _FLOOR).log() for half_life in half_lives]


def _today(size: Tensor, seen: Tensor) -> Tensor:
    return (size + 4 * _FLOOR).log() * seen
