"""The distribution of a return around its forecast: each asset's residual quantiles, and whole residual days."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from scipy.special import expit, logit, stdtrit
from torch import Tensor

from odni_torch.core.tails import ascending
from odni_torch.core.tails import quantiles as sample_quantiles
from odni_torch.execution.chunks import CACHE_BYTES, chunk_size, in_chunks

# In scales: a return counts as no larger than this in a fit.
OUTLIER = 5.0
# Quantiles are kept at evenly spaced log odds, between which a heavy tail is nearly straight.
_REACH, _SPACING = 9.0, 0.25
_LOG_ODDS = np.arange(-_REACH, _REACH + _SPACING, _SPACING)
# Student's t with four degrees of freedom, whose mean size is 1, stands in where a sample has no tail.
_STUDENT = stdtrit(4, expit(_LOG_ODDS))
# Residuals beyond a quantile at which an asset's own estimate, or the pool's, gets half the weight.
_OWN_HALF_WEIGHT, _POOL_HALF_WEIGHT = 25, 3
_MOST_POOLED = 100
# In mean sizes. A larger move is a split, a bad price or a broken peg, and says nothing of other assets' tails.
_LARGEST_POOLED = 25
# The shortfall averages so many quantiles. Where returns are converted, it is their means in so many groups that are.
_SHORTFALL_STEPS, _SHORTFALL_GROUPS = 200, 8
_RECENT_DAYS = 1000


class Forecast(NamedTuple):
    """Returns that are ``mean + scale * residual``, with the residuals' quantiles."""

    mean: Float[Tensor, "asset time"]
    scale: Float[Tensor, "asset time"]
    quantiles: Float[Tensor, "asset grid"]

    def returns(self, residuals: Tensor) -> Tensor:
        return torch.addcmul(self.mean, self.scale, residuals)

    def tail_probabilities(self, high: Tensor, low: Tensor) -> Float[Tensor, "2 asset time"]:
        """The probabilities of a return above `high`, and of one below `low`."""
        above, below = (
            _log_odds_below(self.quantiles, (bound - self.mean) / self.scale) for bound in (high, low)
        )
        return torch.stack([-above, below]).sigmoid_()

    def losses(
        self, levels: Sequence[float], convert: Callable[[Tensor], Tensor] | None = None
    ) -> Float[Tensor, "level 2 asset time"]:
        """Value at risk and expected shortfall: of the returns, or of an increasing function of them.

        The shortfall is the mean of the quantiles below the level. One asset's needs no scenarios.
        """
        # Squares crowd the steps into the far tail, where quantiles change fastest.
        root = (torch.arange(_SHORTFALL_STEPS, device=self.mean.device) + 0.5) / _SHORTFALL_STEPS
        groups = 1 if convert is None else _SHORTFALL_GROUPS
        weights = (2 * root / _SHORTFALL_STEPS).view(groups, -1)
        shares, losses = weights.sum(-1), []
        for level in levels:
            tail = _at_log_odds(self.quantiles, (level * root**2).logit()).unflatten(-1, (groups, -1))
            at_risk = _at_log_odds(self.quantiles, root.new_full((1,), level).logit())
            residuals = torch.cat([at_risk, (tail * weights).sum(-1) / shares], -1)
            returns = self.returns(residuals.T[..., None])
            returns = returns if convert is None else convert(returns)
            losses += [returns[0], returns[1:].mul_(shares[:, None, None]).sum(0)]
        return torch.stack(losses).neg_().unflatten(0, (-1, 2))


def residual_quantiles(residuals: Float[Tensor, "asset time"]) -> Float[Tensor, "asset grid"]:
    """Each asset's quantiles, shrunk to those of all assets where it has few residuals. NaN is missing."""
    log_odds, student = residuals.new_tensor(np.stack([_LOG_ODDS, _STUDENT]))
    size = residuals.abs().nanmean(-1, keepdim=True)
    relative = residuals / size

    def shrunk(values: Tensor, prior: Tensor, half_weight: float) -> Tensor:
        ordered, counts = ascending(values)
        # A new value falls below the k-th of n with the probability k / (n + 1).
        places = (log_odds.sigmoid() * (counts + 1) - 1) / (counts - 1)
        own = sample_quantiles(ordered, counts, (places.clamp_(0, 1),))
        beyond = counts * (-log_odds.abs()).sigmoid()
        return prior.lerp(own, beyond / (beyond + half_weight))

    pool = relative[:: len(relative) // _MOST_POOLED + 1].reshape(1, -1)
    pool = pool.where(pool.abs() < _LARGEST_POOLED, torch.nan)
    quantiles = shrunk(relative, shrunk(pool, student, _POOL_HALF_WEIGHT), _OWN_HALF_WEIGHT)
    return quantiles.sort().values * size


def residual_days(
    residuals: Float[Tensor, "asset time"], quantiles: Float[Tensor, "asset grid"], memory_bytes: int
) -> Float[Tensor, "asset day"]:
    """Recent days of residuals with no gap, in which each asset keeps its ranks and takes on its `quantiles`.

    Drawing whole days keeps the assets' same-day dependence, in the tails too.
    """
    traded = (~residuals.isnan().all(0)).nonzero()[:, 0]
    by_market = traded[_market(residuals)[traded].argsort(stable=True)]
    recent = by_market.argsort()[-_RECENT_DAYS:]

    def work(tile: slice) -> Tensor:
        # A gap takes the asset's residual from the day with the most similar market: the next worse one.
        ordered = residuals[tile].index_select(1, by_market)
        seen = ~ordered.isnan()
        donor = (seen * torch.arange(len(traded), device=seen.device)).cummax(-1).values[:, recent]
        filled = ordered.gather(-1, donor.maximum(seen.byte().argmax(-1, keepdim=True)))
        values = evenly_spaced(quantiles[tile], len(recent))
        return torch.empty_like(values).scatter_(-1, filled.argsort(stable=True), values)

    size = chunk_size(80 * len(traded), memory_bytes, residuals.device, "one asset's residuals", CACHE_BYTES)
    return torch.cat(list(in_chunks(work, len(residuals), size)))


def evenly_spaced(quantiles: Float[Tensor, "asset grid"], count: int) -> Float[Tensor, "asset count"]:
    """So many equally likely residuals, ascending."""
    # Each stands for the mean of its share of the distribution, which in the two end shares lies far out.
    positions = np.r_[1 / 3, np.arange(1, count - 1) + 0.5, count - 1 / 3]
    log_odds = quantiles.new_tensor(logit(positions / count))
    return _at_log_odds(quantiles, log_odds)


def _at_log_odds(quantiles: Tensor, log_odds: Tensor) -> Tensor:
    """The quantiles between those of the grid, continued in a straight line beyond it."""
    position = (log_odds + _REACH) / _SPACING
    left = position.floor().long().clamp_(0, len(_LOG_ODDS) - 2)
    return quantiles.index_select(1, left).lerp_(quantiles.index_select(1, left + 1), position - left)


def _log_odds_below(quantiles: Tensor, residual: Tensor) -> Tensor:
    """The log odds of a smaller residual: the inverse of `_at_log_odds`."""
    residual = residual.to(quantiles.dtype).contiguous()
    right = torch.searchsorted(quantiles, residual).clamp_(1, quantiles.shape[-1] - 1)
    low, high = quantiles.gather(-1, right - 1), quantiles.gather(-1, right)
    position = right - (high - residual) / (high - low).clamp(min=1e-6)
    # The tails are heavier than the straight line beyond the grid would make them.
    return (position.double() * _SPACING - _REACH).clamp_(-1.5 * _REACH, 1.5 * _REACH)


def _market(residuals: Float[Tensor, "asset time"]) -> Float[Tensor, " time"]:
    """Each day's summed residuals. Assets that move against the rest, as inverted quotes do, count upside down."""
    known = residuals.nan_to_num(0).clamp_(-OUTLIER, OUTLIER)
    return (known @ known.sum(0)).sign() @ known
