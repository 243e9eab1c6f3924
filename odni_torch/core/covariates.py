"""What is known of a market's volatility at each day's close: the covariates of the scale model.

Every covariate looks only backwards. All that it remembers is a few moving means, so a market can be stepped
forward one simulated day at a time.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.indicators import as_floats
from odni_torch.core.volatility import exponential_means

# In mean absolute returns. One bad print must not pass for a month of turmoil.
LARGEST = 12.0
_FLOOR = 0.05

# The last value of each moving mean, in the order in which the covariates use them.
State = tuple[Tensor, ...]


@dataclass(frozen=True)
class HalfLives:
    """In rows: those of the moving means of an asset's `own` sizes, of a `group`'s, and of the market's `falls`."""

    own: tuple[float, ...] = (3.0, 25.0, 150.0)
    group: tuple[float, ...] = (3.0, 25.0)
    falls: float = 10.0


HALF_LIVES = HalfLives()


class Units(NamedTuple):
    """Each asset's mean return, and its mean absolute deviation from that."""

    centre: Float[Tensor, "*batch asset 1"]
    unit: Float[Tensor, "*batch asset 1"]

    @classmethod
    def of(cls, returns: Float[Tensor, "*batch asset time"]) -> "Units":
        days = as_floats(returns == returns).sum(-1, keepdim=True)
        centre = returns.nansum(-1, keepdim=True) / days
        return cls(centre, (returns - centre).abs_().nansum(-1, keepdim=True) / days)

    def standardise(self, returns: Tensor) -> Tensor:
        """Returns ``[..., asset, time]`` in these units, bounded. NaN stays missing."""
        return (returns - self.centre).div_(self.unit).clamp_(-LARGEST, LARGEST)


class Moves(NamedTuple):
    """Standardised returns without gaps: a missing asset is flat, and as turbulent as the rest."""

    x: Float[Tensor, "*batch asset time"]
    size: Float[Tensor, "*batch asset time"]
    market: Float[Tensor, "*batch 1 time"]  # the mean return
    breadth: Float[Tensor, "*batch 1 time"]  # the mean size

    @classmethod
    def of(cls, standardised: Float[Tensor, "*batch asset time"]) -> "Moves":
        x = standardised.nan_to_num(0)
        size = x.abs()
        missing = standardised.clamp(0, 0).nan_to_num_(1)
        trading = x.shape[-2] - missing.sum(-2, keepdim=True)
        breadth = torch.where(trading > 0, size.sum(-2, keepdim=True) / trading, 1)
        market = x.sum(-2, keepdim=True) / trading.clamp(min=1)
        return cls(x, size.addcmul_(missing, breadth), market, breadth)

    def market_unit(self) -> Float[Tensor, "*batch 1 1"]:
        """The root mean square of the market's return."""
        return self.market.square().mean(-1, keepdim=True).sqrt().clamp(min=1e-6)

    def surprises(self) -> Float[Tensor, "*batch asset time"]:
        """Each asset's size beside the market's, centred and of length 1, so that products are correlations."""
        surprise = (self.size / (self.breadth + _FLOOR)).clamp_(max=6)
        surprise -= surprise.mean(-1, keepdim=True)
        return surprise.div_(torch.linalg.vector_norm(surprise, dim=-1, keepdim=True).clamp(min=1e-6))


def peer_weights(
    surprises: Float[Tensor, "*batch asset time"], targets: Int[Tensor, " target"]
) -> Float[Tensor, "*batch target asset"]:
    """Weights, adding to 1, on the assets whose turbulent days are the target's too, such as its sector."""
    likeness = surprises.index_select(-2, targets) @ surprises.mT
    return weights_by_likeness(likeness, targets, surprises.shape[-1])


def weights_by_likeness(
    likeness: Float[Tensor, "*batch target asset"], targets: Int[Tensor, " target"], days: int
) -> Float[Tensor, "*batch target asset"]:
    """`peer_weights`, in the place of the correlations of the targets' `Moves.surprises` with all assets'.

    A weight is how far the correlation stands above the target's average one, less two standard errors.
    """
    assets, own = likeness.shape[-1], targets[:, None].expand(*likeness.shape[:-1], 1)
    likeness.scatter_(-1, own, 0)
    noise = 2 * days**-0.5
    # Shares of one total are negatively correlated, so likeness counts from its average.
    typical = likeness.sum(-1, keepdim=True) / max(assets - 1, 1)
    weights = likeness.sub_(typical + noise).clamp_(min=0).scatter_(-1, own, 0)
    # An asset with no peers falls back on the whole market.
    weights += noise / assets
    return weights.div_(weights.sum(-1, keepdim=True))


def asset_covariates(
    x: Tensor, size: Tensor, peers: Tensor, state: State | None = None, half_lives: HalfLives = HALF_LIVES
) -> tuple[list[Tensor], State]:
    """Covariates ``[..., asset, time]`` from assets' returns, their sizes, and their peers' mean size."""
    starts = state or (1.0, 1.0)
    own = exponential_means(size, half_lives.own, starts[0])
    group = exponential_means(peers, half_lives.group, starts[1])
    state = own[..., -1:].clone(), group[..., -1:].clone()
    levels = [*log_plus(own, _FLOOR), *log_plus(group, _FLOOR)]
    return [*tamed(x), *levels, log_size(peers)], state


def market_covariates(
    market: Tensor, breadth: Tensor, state: State | None = None, half_lives: HalfLives = HALF_LIVES
) -> tuple[list[Tensor], State]:
    """Covariates ``[..., 1, time]`` from the market's return, in its own unit, and the mean size of all assets."""
    starts = state or (1.0, 1.0, 0.0)
    sizes = exponential_means(torch.stack([breadth, market.square()]), half_lives.group, starts[0])
    # Falls raise volatility more than rises do.
    falls = exponential_means(2 * market.clamp(max=0).square(), (half_lives.falls,), starts[1])
    trend = exponential_means(market, half_lives.group[:1], starts[2])
    levels = log_plus(torch.cat([sizes.flatten(0, 1), falls]), _FLOOR)
    state = tuple(means[..., -1:].clone() for means in (sizes, falls, trend))
    return [*tamed(market), *levels, *trend, log_size(breadth)], state


def tamed(x: Tensor) -> tuple[Tensor, Tensor]:
    """A return and its size, each bent so that no single day dominates a regression."""
    # The first is tanh(x / 2), which a CPU computes far faster this way.
    return x.sigmoid().mul_(2).sub_(1), x.abs().log1p_()


def log_size(size: Tensor) -> Tensor:
    """The logarithm of one day's mean size, kept off zero."""
    return log_plus(size.clone(), 4 * _FLOOR)


def log_plus(values: Tensor, floor: float) -> Tensor:
    """``log(values + floor)`` in place, by `log1p`, which some processors compute almost twice as fast."""
    return values.add_(floor - 1).log1p_()
