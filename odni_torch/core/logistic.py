"""Ridge logistic regressions in a batch, and score tests against them."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

# Just enough to keep a separable fit finite: a test needs a baseline that is not shrunk.
RIDGE = 0.1
# In squared standard errors. The score test corrects to first order for what is left.
_CLOSE_ENOUGH = 1e-3
_MAX_STEPS = 30
_STEPS_PER_INFORMATION = 3


class Logistic(NamedTuple):
    """A fit, with what a score test needs. `factor` is the Cholesky factor of the information."""

    coefficients: Float[Tensor, "problem feature"]
    converged: Bool[Tensor, " problem"]
    factor: Float[Tensor, "problem feature feature"]
    gradient: Float[Tensor, "problem feature"]
    overfit: Float[Tensor, " problem"]  # the share by which the fitted variances fall short of the true ones
    daily: Float[Tensor, "problem row time"]  # variance * each feature, then residual, then variance * mean


def fit_logistic(
    design: Float[Tensor, "problem feature time"],
    outcome: Float[Tensor, "problem time"],
    used: Float[Tensor, "problem time"],
    start: Float[Tensor, "problem feature"] | None = None,
    penalty: float = RIDGE,
) -> Logistic:
    """Fit `outcome` on the `used` days. Feature 0 is the constant."""
    problems, features, days = design.shape
    if start is None:
        start = ((outcome.sum(-1, keepdim=True) + 0.5) / (used.sum(-1, keepdim=True) + 1)).logit()
    coefficients = torch.nn.functional.pad(start, (0, features - start.shape[1]))
    ridge = design.new_full((features,), penalty)
    ridge[0] = 1e-3
    daily = design.new_empty(problems, features + 2, days)
    index = (coefficients[:, None] @ design)[:, 0]
    for steps_left in reversed(range(_MAX_STEPS)):
        mean = index.sigmoid().mul_(used)
        variance = torch.addcmul(mean, mean, mean, value=-1)
        torch.mul(design, variance[:, None], out=daily[:, :features])
        torch.sub(outcome, mean, out=daily[:, features])
        moments = daily[:, : features + 1] @ design.mT
        gradient = moments[:, features] - ridge * coefficients
        factor, broken = torch.linalg.cholesky_ex(moments[:, :features] + ridge.diag())
        move = torch.cholesky_solve(gradient[..., None], factor)[..., 0]
        converged = ((move * gradient).sum(-1) < _CLOSE_ENOUGH) & (broken == 0)
        if not steps_left or converged.all():
            break
        # The information costs far more than a gradient, so each one serves a few steps.
        for reuse in range(_STEPS_PER_INFORMATION):
            if reuse:
                residual = torch.addcmul(outcome, index.sigmoid(), used, value=-1)
                gradient = (residual[:, None] @ design.mT)[:, 0] - ridge * coefficients
                move = torch.cholesky_solve(gradient[..., None], factor)[..., 0]
            change = (move[:, None] @ design)[:, 0]
            length = _step_length(change * used, index, move, gradient, ridge) * ~converged[:, None]
            coefficients = coefficients + length * move
            index.addcmul_(change, length)
    torch.mul(variance, mean, out=daily[:, -1])
    # Each fitted variance is too small by that day's leverage, whose mean is features over effective days.
    information = moments.diagonal(dim1=1, dim2=2)
    effective = information[:, 0] ** 2 / variance.square().sum(-1).clamp(min=1e-300)
    overfit = ((information / (information + ridge)).sum(-1) / effective.clamp(min=1)).clamp(max=0.75)
    return Logistic(coefficients, converged, factor, gradient, overfit, daily)


def _step_length(change: Tensor, index: Tensor, move: Tensor, gradient: Tensor, ridge: Tensor) -> Tensor:
    """Newton's length along `move`, cut to what is sure to gain because the loss is self-concordant."""
    mean = index.sigmoid()
    curvature = torch.addcmul(mean, mean, mean, value=-1).mul_(change).mul_(change).sum(-1, keepdim=True)
    slope = (move * gradient).sum(-1, keepdim=True)
    length = slope / (curvature + (ridge * move**2).sum(-1, keepdim=True))
    reach = change.abs().amax(-1, keepdim=True) * length
    return (length * ((0.7 + reach.log1p()) / reach).clamp(max=1)).nan_to_num(0)


def score_tests(
    fit: Logistic, sums: Float[Tensor, "problem row column"], assets: int, margin: float
) -> tuple[Float[Tensor, "problem lag 2 asset"], Float[Tensor, "problem lag asset"]]:
    """Normal scores for adding each source's upper or lower tail to `fit`, and the two tails' correlation.

    `sums` holds `fit.daily` summed over each source column's active days. The null hypothesis is that a
    source adds `margin` to the log odds.
    """
    sums = sums.unflatten(-1, (-1, 2, assets))
    identity = torch.eye(fit.factor.shape[-1], dtype=sums.dtype, device=sums.device)
    whiten = torch.linalg.solve_triangular(fit.factor, identity, upper=False)
    # Taking each source's projection on the features out of its score and variance residualises it.
    projection = whiten @ sums[:, :-2].flatten(2)
    unfitted = ((whiten @ fit.gradient[..., None]).mT @ projection).view_as(sums[:, 0])
    projection = projection.unflatten(-1, (-1, 2, assets))
    covariance = -(projection[..., 0, :] * projection[..., 1, :]).sum(1)
    variance = (sums[:, 0] - projection.square_().sum(1)).clamp_(min=1e-9)
    chance = (sums[:, -1] / sums[:, 0].clamp(min=1e-300)).clamp_(1e-6, 1 - 1e-6)
    correlation = covariance * variance.prod(-2).rsqrt()
    variance /= 1 - fit.overfit[:, None, None, None]
    excess = sums[:, -2] - unfitted - margin * variance
    # The scores are not exactly linear, so a contrast that nearly cancels them must not be magnified.
    return normal_score(excess, variance, chance), correlation.clamp_(-0.6, 0.6)


def normal_score(excess: Tensor, variance: Tensor, chance: Tensor) -> Tensor:
    """The z whose normal tail is the mid-p of a count that exceeds its mean by `excess`.

    The count is taken as the binomial with the same variance and skewness, whose success probability is
    `chance`. Its signed root deviance, corrected for skewness, is the saddlepoint approximation, and stays
    accurate for small counts in the far tail, where ``excess / sqrt(variance)`` does not.
    """
    hits, misses = variance / (1 - chance), variance / chance
    # At either end of its range a count has half its own probability beyond it; 0.35 reproduces that.
    excess = excess.clamp(min=(0.35 - hits).clamp_(max=0), max=(misses - 0.35).clamp_(min=0))
    deviance = (hits + excess) * (excess / hits).log1p_() + (misses - excess) * (-excess / misses).log1p_()
    deviance /= 0.5 + 0.125 / variance  # twice the deviance, less its small-count excess (Bartlett)
    skew = (1 - 2 * chance) * (variance.clamp(min=1) + excess.abs()).rsqrt_() / 6
    return deviance.clamp_(min=0).sqrt_().copysign_(excess).add_(skew)
