"""Score tests of groups' pooled events against one group's pooled residuals.

Pooling magnifies whatever a null model leaves behind, and every group's events echo the market's. So a source's
score is the least of several: given only the target's own past, given the rest of the market's events too, and
given the target's stronger sources.

Pooling also leaves the market's own move on the target's day as nearly all of the noise. So the tests in which
the target follows its source are made a second time, *relative* to what the other groups did on that day.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.ridge import ridge_inverse

# Each test's weights on the source's (upper, lower) tails, and on the target's (size, sign, graded) residuals.
_FOLLOWING = (
    ((1, 0), (0.5, 0.5, 0)),  # POS->POS
    ((0, 1), (0.5, -0.5, 0)),  # NEG->NEG
    ((1, -1), (0, 1, 0)),
    ((1, -1), (0, 0, 1)),
    ((1, 1), (1, 0, 0)),
)
# These have no relative test: a source that drags some groups down would seem to lift the others.
_OPPOSING = (
    ((1, 0), (0.5, -0.5, 0)),  # POS->NEG
    ((0, 1), (0.5, 0.5, 0)),  # NEG->POS
    ((1, -1), (0, -1, 0)),
    ((1, -1), (0, 0, -1)),
)
TESTS = 2 * len(_FOLLOWING) + len(_OPPOSING)
# A relative score may pass the plain one by this much, so the target itself must show some of the move.
_RELATIVE_GAIN = 2.5
# A whole source in its tails must raise the log odds of a target's tail day by more than this. The margin is wider
# than for one asset, since a group's events say more of a hidden volatility.
_SIZE_MARGIN = 0.15
_MOST_PARENTS = 3
# A source that keeps less of its variance than this is the whole of the market, and cannot be set against it.
_LEAST_UNEXPLAINED = 0.01


class Target(NamedTuple):
    """A group's residuals, summed over the `members` that count on each day, and those of all `others`."""

    residuals: Float[Tensor, "3 day"]
    others: Float[Tensor, "3 day"]
    members: Float[Tensor, " day"]
    own_past: Float[Tensor, "covariate day"]


def group_scores(
    target: Target,
    shares: Float[Tensor, "source 2 day"],
    market: Float[Tensor, "control day"],
    allowed: Bool[Tensor, " source"],
    tail: float,
) -> tuple[Float[Tensor, " source"], Int[Tensor, " source"]]:
    """Each source's best normal score, and its strongest channel as a position in `CHANNELS`.

    `shares` are those of each source's assets in their upper and lower tails, which hold the share `tail` of
    days. `market` is the same for all sources together.
    """
    tests = (*_FOLLOWING, *_OPPOSING, *_FOLLOWING)
    of_source, of_target = (shares.new_tensor(part) for part in zip(*tests, strict=True))
    following, plain = len(_FOLLOWING), len(_FOLLOWING) + len(_OPPOSING)
    counts = (target.members > 0).to(shares.dtype)
    readings, shares = of_target @ target.residuals, shares * counts
    (readings[plain:],) = _unexplained(target.others * counts, readings[plain:])
    margin = _SIZE_MARGIN * tail * (1 - tail) * of_target[:, :1] * target.members

    def scores_given(*blocks: Tensor) -> tuple[Tensor, Tensor]:
        covariates = torch.cat([counts[None], target.own_past, *blocks]) * counts
        sources, left = _unexplained(covariates, shares, readings)
        sources = of_source @ sources
        squares = sources.square()
        excess = (sources * left - squares * margin).sum(-1)
        # Turbulent days count for more, but a few quiet ones must not shrink the variance.
        even = squares.sum(-1) * left.square().sum(-1) / counts.sum().clamp(min=1)
        variance = torch.maximum((squares * left.square()).sum(-1), even)
        freedom = (1 - len(covariates) / counts.sum()).clamp(min=0)
        return excess * (freedom / (variance + 1e-12)).sqrt(), squares.sum(-1)

    scores, spread = scores_given()
    scores[:, plain:].clamp_(max=scores[:, :following] + _RELATIVE_GAIN)
    same = torch.maximum(scores[:, :2], scores[:, plain : plain + 2])
    channel = torch.cat([same, scores[:, following : following + 2]], 1).argmax(1)
    against_market, unexplained = scores_given(market)
    scores = scores.minimum(against_market.where(unexplained > _LEAST_UNEXPLAINED * spread, torch.inf))
    scores.masked_fill_(~allowed[:, None], -torch.inf)

    rivals, parents = allowed.clone(), []
    for _parent in range(_MOST_PARENTS):
        best = scores.amax(1).masked_fill(~rivals, -torch.inf).argmax(0, keepdim=True)
        parents.append((shares[best] * rivals[best])[0])
        rivals.index_fill_(0, best, False)
        scores = scores.minimum(scores_given(*parents)[0].where(rivals[:, None], torch.inf))
    return scores.amax(1), channel


def _unexplained(covariates: Float[Tensor, "covariate day"], *series: Tensor) -> list[Tensor]:
    """The least-squares residuals of each of `series`, whose last axis is the day."""
    # A covariate that is absent is all 0, and the shares are too small for the usual ridge.
    inverse = ridge_inverse(covariates @ covariates.mT, 1e-9)
    weights = (inverse @ covariates.double()).to(covariates.dtype).mT
    return [each - each @ weights @ covariates for each in series]
