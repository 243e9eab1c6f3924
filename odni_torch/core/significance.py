"""Least-squares score tests of each source's tail events, from sums of products alone.

A source's score is the sum of a target's residuals over the source's event days. Each of its two tails gets a
normal score for each of the three responses, and every test is a fixed combination of those six.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.core.null_model import factorised, models

# A pair's tests, in the order of `Moments.tests`: five in which the target follows the source's sign, five
# in which it opposes it, and size alone. Four graded tests of one channel each come after them.
TESTS_PER_DEPTH = 11
TESTS_PER_CHANNEL = 2
SAME, CROSS = slice(0, 5), slice(5, 10)
# No null model tracks a hidden volatility perfectly, and with enough days any shortfall becomes significant.
# So a source must raise the log odds of a tail event by more than this.
SIZE_MARGIN = 0.04
# A source that the covariates all but repeat has nothing left to test, and must not divide 0 by 0.
_LEAST_UNEXPLAINED = 0.02

_H = 0.5**0.5
# Columns: size, sign and graded, each after up events, after down events, and pooled.
_COMBINATIONS = (
    (_H, 0, 0, _H, 0, 0, 0, 0, 0),  # POS->POS
    (0, _H, 0, 0, -_H, 0, 0, 0, 0),  # NEG->NEG
    (0, 0, _H, 0, 0, _H, 0, 0, 0),
    (0, 0, 0, 0, 0, 1, 0, 0, 0),
    (0, 0, 0, 0, 0, 0, 0, 0, 1),
    (_H, 0, 0, -_H, 0, 0, 0, 0, 0),  # POS->NEG
    (0, _H, 0, 0, _H, 0, 0, 0, 0),  # NEG->POS
    (0, 0, _H, 0, 0, -_H, 0, 0, 0),
    (0, 0, 0, 0, 0, -1, 0, 0, 0),
    (0, 0, 0, 0, 0, 0, 0, 0, -1),
    (0, 0, 1, 0, 0, 0, 0, 0, 0),
    (0, 0, 0, 0, 0, 0, 1, 0, 0),  # the four channels again, graded
    (0, 0, 0, 0, 0, 0, 0, -1, 0),
    (0, 0, 0, 0, 0, 0, -1, 0, 0),
    (0, 0, 0, 0, 0, 0, 0, 1, 0),
)
Tests = Float[Tensor, "problem depth 15 source"]


class Moments(NamedTuple):
    """The sums that the tests of some problems need. A column is a source's upper tail, or after all those, its lower."""

    gram: Float[Tensor, "problem covariate covariate"]
    covariate_sums: Float[Tensor, "problem covariate depth column"]
    covariate_residuals: Float[Tensor, "problem covariate depth 3"]
    daily_sums: Float[Tensor, "problem depth 5 column"]
    squares: Float[Tensor, "problem depth 3"]  # each residual's sum of squares
    totals: Float[Tensor, "problem depth 2"]  # the last two daily rows, summed over all days

    def take(self, problems: Tensor) -> "Moments":
        return Moments(*(part.index_select(0, problems) for part in self))

    def unfitted(self, coefficients: Float[Tensor, "problem depth 3 covariate"]) -> "Moments":
        """The moments of the responses themselves, from those of their residuals."""
        products = coefficients @ self.gram[:, None]
        daily_sums = self.daily_sums.clone()
        daily_sums[:, :, :3] += coefficients @ self.covariate_sums.transpose(1, 2)
        return self._replace(
            covariate_residuals=products.permute(0, 3, 1, 2),
            daily_sums=daily_sums,
            squares=self.squares + (products * coefficients).sum(-1),
        )

    def tests(self, directed: Bool[Tensor, " covariate"], used: Bool[Tensor, "problem covariate"]) -> Tests:
        """The normal scores of all tests, given the covariates that are `used`."""
        problems, _, depths, columns = self.covariate_sums.shape
        used = used[:, None] & models(directed)
        factor = factorised(self.gram[:, None], used)
        identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
        whiten = torch.linalg.solve_triangular(factor, identity, upper=False).float() * used[:, :, None]
        whiten = whiten.flatten(1, 2)
        # Both are [problem, model, depth, covariate, ...], in coordinates that make the covariates orthonormal.
        sources, residuals = (
            (whiten @ part.flatten(2)).view(problems, 2, -1, depths, part.shape[-1]).transpose(2, 3)
            for part in (self.covariate_sums, self.covariate_residuals)
        )
        fitted = _by_response((residuals.mT @ sources).transpose(1, 2))
        excess = self.daily_sums[:, :, :3] - fitted
        squares = self.squares - _by_response(residuals.square().sum(3).transpose(1, 2)[..., None])[..., 0]

        count = self.covariate_sums[:, 0, :, None]
        up, down = sources.chunk(2, -1)
        overlap = (up * down).sum(3).transpose(1, 2)
        left = torch.maximum(count - sources.square_().sum(3).transpose(1, 2), _LEAST_UNEXPLAINED * count)
        # The scores are not exactly linear, so a contrast that nearly cancels them must not be magnified.
        correlation = (
            overlap * -(left[..., : columns // 2] * left[..., columns // 2 :] + 1e-9).rsqrt_()
        ).clamp_(-0.6, 0.6)

        count, days = count.clamp(min=1), self.gram[:, :1, :1, None].clamp(min=1)
        rate = self.totals[..., :1, None].clamp(min=0.5) / days
        chance = (
            (self.daily_sums[:, :, 3:4] - excess[:, :, :1])
            .div_(count)
            .clamp_(max=0.9)
            .clamp_(min=0.75 * rate)
        )
        variance = (chance * (1 - chance)).mul_(left[:, :, :1]).add_(1e-6)
        size = normal_score(excess[:, :, :1] - SIZE_MARGIN * variance, variance, chance)

        # Sign and graded use their own squares on the source's days, as a share of all, plus one day's worth.
        totals = self.totals[..., None].clamp(min=1e-6)
        freedom = days / (days - used[:, 1].sum(-1)[:, None, None, None]).clamp(min=1)
        variance = torch.addcdiv(1 / days, self.daily_sums[:, :, 3:], totals)
        variance.mul_(squares[:, :, 1:, None].clamp(min=0) * freedom).mul_(left[:, :, 1:] / count).add_(1e-6)
        scores = torch.cat([size, excess[:, :, 1:] * variance.rsqrt_()], 2)

        # Pooled, size adds the two tails and the others subtract them.
        up, down = scores.chunk(2, -1)
        side = scores.new_tensor([[1], [-1], [-1]])
        spread = (correlation[:, :, [0, 1, 1]] * side).add_(1).mul_(2).rsqrt_()
        parts = torch.stack([up, down, torch.addcmul(up, down, side).mul_(spread)], 3).flatten(2, 3)
        return scores.new_tensor(_COMBINATIONS) @ parts


def _by_response(
    values: Float[Tensor, "problem depth 2 3 column"],
) -> Float[Tensor, "problem depth 3 column"]:
    """Size from the first model, and sign and graded from the second."""
    return torch.cat([values[:, :, 0, :1], values[:, :, 1, 1:]], 2)


def best_score(tests: Tests) -> Float[Tensor, "problem depth source"]:
    """The largest of a pair's tests."""
    return tests[:, :, :TESTS_PER_DEPTH].amax(2)


def channel_scores(tests: Tests) -> Float[Tensor, "problem depth 4 source"]:
    """The better of each channel's two tests, in the order of `CHANNELS`."""
    return torch.maximum(torch.cat([tests[:, :, :2], tests[:, :, 5:7]], 2), tests[:, :, TESTS_PER_DEPTH:])


def leading_channel(tests: Tests, channels: Tensor) -> Tensor:
    """The stronger of the two channels in the direction that the best test found, as ``uint8``."""
    opposed = tests[:, :, CROSS].amax(2) > tests[:, :, SAME].amax(2)
    second = channels[:, :, 1::2] > channels[:, :, ::2]
    after_fall = (opposed & second[:, :, 1]) | (~opposed & second[:, :, 0])
    return 2 * opposed.view(torch.uint8) + after_fall.view(torch.uint8)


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
