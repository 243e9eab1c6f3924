"""Least-squares score tests of each source's tail events, from sums of products alone.

A source's score is the sum of a target's residuals over the source's event days. Each of its two tails gets a
normal score for each of the three responses, and every test is a fixed combination of those six.
"""

import math
from functools import cache
from itertools import product
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.core.null_model import GRADED_SQUARE, IN_TAIL, whitening
from odni_torch.core.responses import SIGN, SIZE

# A pair's tests, in the order of `combined`: five in which the target follows the source's sign, five
# in which it opposes it, and size alone. Four graded tests of one channel each come after them.
TESTS_PER_DEPTH = 11
TESTS_PER_CHANNEL = 2
SIZE_MODEL, DIRECTION_MODEL = slice(SIZE, SIGN), slice(SIGN, 3)
_SAME, _CROSS = slice(0, 5), slice(5, 10)
# The places of sign and graded alone, in each direction. With several depths, one test across them takes these.
ACROSS_DEPTHS = slice(3, 5), slice(8, 10)
# No null model tracks a hidden volatility perfectly, and with enough days any shortfall becomes significant.
# So a source must raise the log odds of a tail event by more than this.
SIZE_MARGIN = 0.04
# A source that the covariates all but repeat has nothing left to test, and must not divide 0 by 0.
_LEAST_UNEXPLAINED = 0.02
# The fourth moment of a graded response over its variance squared is at least this.
_GRADED_KURTOSIS = 2.4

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


class Unexplained(NamedTuple):
    """What some covariates leave of the responses, and of each column: a source's upper tail, or its lower."""

    sums: Float[Tensor, "problem depth response column"]  # of the residuals, over the column's days
    squares: Float[
        Tensor, "problem depth response 1"
    ]  # of the residuals, over all days, corrected for the fit
    days: Float[Tensor, "problem depth 1 column"]  # the column's own sum of squares
    correlation: Tensor  # between a source's two columns


class Moments(NamedTuple):
    """The sums that the tests of some problems need. Covariate 0 is the constant."""

    gram: Float[Tensor, "problem covariate covariate"]
    covariate_sums: Float[Tensor, "problem covariate depth column"]
    covariate_residuals: Float[Tensor, "problem covariate depth 3"]
    daily_sums: Float[Tensor, "problem depth row column"]
    squares: Float[Tensor, "problem depth 3 1"]
    totals: Float[Tensor, "problem depth 2 1"]  # the rows that are no residuals, over all days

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
            squares=self.squares + (products * coefficients).sum(-1, keepdim=True),
        )

    def given(
        self,
        responses: slice,
        covariates: Tensor | None = None,
        used: Bool[Tensor, "problem covariate"] | None = None,
    ) -> Unexplained:
        """Project out some `covariates`, or all, leaving out those that a problem has not `used`."""
        gram, sums, residuals = self.gram, self.covariate_sums, self.covariate_residuals[..., responses]
        if covariates is not None:
            gram, sums, residuals = (
                gram[:, covariates[:, None], covariates],
                sums[:, covariates],
                residuals[:, covariates],
            )
            used = None if used is None else used[:, covariates]
        whiten = whitening(gram, used).float()
        columns, residuals = (
            (whiten @ part.flatten(2)).view(part.shape).transpose(1, 2) for part in (sums, residuals)
        )
        fitted = residuals.mT @ columns
        spare = self._days - (gram.shape[-1] if used is None else used.sum(-1)[:, None, None, None])
        squares = self.squares[:, :, responses] - residuals.square().sum(2)[..., None]

        up, down = columns.chunk(2, -1)
        overlap = (up * down).sum(2, keepdim=True)
        days = torch.maximum(
            self._count - columns.square_().sum(2, keepdim=True), _LEAST_UNEXPLAINED * self._count
        )
        up, down = days.chunk(2, -1)
        # The scores are not exactly linear, so a contrast that nearly cancels them must not be magnified.
        correlation = overlap.mul_((up * down).add_(1e-9).rsqrt_()).neg_().clamp_(-0.6, 0.6)
        squares = squares.clamp(min=0) * self._days / spare.clamp(min=1)
        return Unexplained(self.daily_sums[:, :, responses] - fitted, squares, days, correlation)

    def given_constant(self, responses: slice) -> Unexplained:
        """`given` the constant alone, which overstates the variances, at a fraction of the cost."""
        share = self._count / self._days
        up, down = share.chunk(2, -1)
        days = torch.addcmul(self._count, self._count, share, value=-1)
        return Unexplained(
            self.daily_sums[:, :, responses], self.squares[:, :, responses], days, (up + down) * -0.5
        )

    @property
    def _count(self) -> Tensor:
        return self.covariate_sums[:, 0, :, None]

    @property
    def _days(self) -> Tensor:
        return self.gram[:, :1, :1, None].clamp(min=1)

    def size_scores(self, left: Unexplained) -> Float[Tensor, "problem depth 3 source"]:
        """Scores against the binomial law with the probability that the null model gives each column's days."""
        rate = self.totals[:, :, :1].clamp(min=0.5) / self._days
        probability = (self.daily_sums[:, :, IN_TAIL, None] - left.sums).div_(self._count.clamp(min=1))
        # A linear model's probabilities can stray, and one that is too low would overstate the score.
        probability.clamp_(max=0.9).clamp_(min=0.75 * rate)
        variance = (1 - probability).mul_(probability).mul_(left.days).add_(1e-6)
        scores = normal_score(left.sums.sub(variance, alpha=SIZE_MARGIN), variance, probability)
        return _with_pooled(scores, left.correlation, 1)

    def direction_scores(self, left: Unexplained) -> Float[Tensor, "problem depth 6 source"]:
        """Scores of sign and graded, against their own squares on each column's days plus one mean square."""
        own, count = self.daily_sums[:, :, IN_TAIL : GRADED_SQUARE + 1], self._count.clamp(min=1)
        variance = torch.addcmul(left.squares / self._days, own, left.squares / self.totals.clamp(min=1e-6))
        scores = variance.mul_(left.days / count).add_(1e-6).rsqrt_().mul_(left.sums)
        # A sum over the root of its own squares has lighter tails than a normal, the more so the fewer its
        # terms. This is the first term of the saddlepoint expansion for signs that fall at random.
        terms = torch.cat([own[:, :, :1].clamp(min=0) + 1, count / _GRADED_KURTOSIS], 2)
        scores *= scores.square().div_(terms).clamp_(max=2).div_(6).add_(1).sqrt_()
        return _with_pooled(scores, left.correlation, -1)


def _with_pooled(scores: Tensor, correlation: Tensor, side: int) -> Tensor:
    """Each response's scores after up events, after down events, and their sum or difference."""
    up, down = scores.chunk(2, -1)
    pooled = up.add(down, alpha=side).mul_((correlation * (2 * side)).add_(2).rsqrt_())
    return torch.stack([up, down, pooled], 3).flatten(2, 3)


def combined(size: Tensor, direction: Tensor, depths: tuple[float, ...]) -> Tests:
    """All the tests, from `Moments.size_scores` and `Moments.direction_scores`.

    With several depths, one graded test across them all takes the places of each depth's sign and graded tests.
    """
    tests = _combinations(size.device) @ torch.cat([size, direction], 2)
    if len(depths) > 1:
        for side, places in zip((1, -1), ACROSS_DEPTHS, strict=True):
            tests[:, :, places] = _across_depths(side * direction[:, :, -1:], depths)
    return tests


def _across_depths(scores: Float[Tensor, "problem depth 1 source"], depths: tuple[float, ...]) -> Tensor:
    """The score of a source that counts once for every depth that its move reaches, at its best depth."""
    # Tails are nested, so two depths share the days of the deeper.
    variance = sum(min(pair) for pair in product(depths, repeat=2))
    weights = scores.new_tensor(depths).div_(variance).sqrt_()
    total = (scores * weights[:, None, None]).sum(1, keepdim=True)
    behind = scores.amax(1, keepdim=True) - scores
    return with_p_divided(total, 2 * len(depths)).sub(behind, alpha=1e-3)


def with_p_divided(scores: Tensor, divisor: int) -> Tensor:
    """The scores whose p-values are `divisor` times smaller, by Mills' ratio, and erring on the safe side."""
    positive = scores.clamp(min=0)
    square, gain = positive.square(), 2 * math.log(divisor)
    raised = (square + gain - (gain / (square + 1)).log1p_()).sqrt_()
    return raised.add_(scores - positive)


@cache
def _combinations(device: torch.device) -> Tensor:
    return torch.tensor(_COMBINATIONS, dtype=torch.float32, device=device)


def best_score(tests: Tests) -> Float[Tensor, "problem depth source"]:
    """The largest of a pair's tests."""
    return tests[:, :, :TESTS_PER_DEPTH].amax(2)


def channel_scores(tests: Tests) -> Float[Tensor, "problem depth 4 source"]:
    """The better of each channel's two tests, in the order of `CHANNELS`."""
    return torch.maximum(torch.cat([tests[:, :, :2], tests[:, :, 5:7]], 2), tests[:, :, TESTS_PER_DEPTH:])


def leading_channel(tests: Tests, channels: Tensor) -> Tensor:
    """The stronger of the two channels in the direction that the best test found, as ``uint8``."""
    opposed = tests[:, :, _CROSS].amax(2) > tests[:, :, _SAME].amax(2)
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
