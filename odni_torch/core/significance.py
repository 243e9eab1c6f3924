"""Score tests of each source's tail events against what a target's null model leaves unexplained.

A source tail's *score* is the sum of a response's residuals over its event days, turned into the normal deviate
that has the same tail probability. Each of its two tails gets one for each of the four responses, and every test
is a fixed combination of those eight. The error rate is cut into equal shares, and a pair's p-value is that of its
best test times their number (Bonferroni). A test that holds several shares has its score raised to match.
"""

import math
from functools import cache
from itertools import product
from typing import NamedTuple

import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from odni_torch.core.moments import Totals, Unexplained
from odni_torch.core.responses import EXCESS, SIZE

# A pair's tests, in the order of `combined`: four in which the target follows the source's sign, four in which
# it opposes it, and size and excess alone. Four graded tests of one channel each come after them.
PAIR_TESTS = 10
_SAME, _CROSS, _EITHER_WAY, _EXCESS_ALONE = slice(0, 4), slice(4, 8), slice(8, 10), 9
# The places of graded alone, in each direction. With several depths, one test across them takes these.
ACROSS_DEPTHS = 3, 7
# The shares of the error rate, which `shares_held` deals out.
TESTS_PER_DEPTH = 12
TESTS_PER_CHANNEL = 2
# No null model tracks a hidden volatility perfectly, and with enough days any shortfall becomes significant.
# So a source must raise the log odds of a tail event by more than this.
SIZE_MARGIN = 0.04
# The same shortfall in the scale raises the mean excess half as much again.
EXCESS_MARGIN = 0.06
# The first days of a sudden crisis raise it further, which only a long sample can show. So the margin grows in
# proportion to the days between these two counts.
_LONG_SAMPLE = (10_000, 25_000)
# A source that the covariates all but repeat has nothing left to test, and must not divide 0 by 0.
_LEAST_UNEXPLAINED = 0.02
# The scores are not exactly linear, so a contrast that nearly cancels two of them must not be magnified.
_MOST_CORRELATED = 0.6
# The fourth moment of a graded response over its variance squared is at least this.
_GRADED_KURTOSIS = 2.4

_SCORES = list(product(("size", "excess", "sign", "graded"), ("up", "down", "both")))
# Each test is the sum of some scores, which are uncorrelated, with these signs.
_TESTS = (
    {("size", "up"): 1, ("sign", "up"): 1},  # POS->POS
    {("size", "down"): 1, ("sign", "down"): -1},  # NEG->NEG
    {("size", "both"): 1, ("sign", "both"): 1},  # either of those
    {("graded", "both"): 1},
    {("size", "up"): 1, ("sign", "up"): -1},  # POS->NEG
    {("size", "down"): 1, ("sign", "down"): 1},  # NEG->POS
    {("size", "both"): 1, ("sign", "both"): -1},  # either of those
    {("graded", "both"): -1},
    {("size", "both"): 1},
    {("excess", "both"): 1},
    {("graded", "up"): 1},  # the four channels again
    {("graded", "down"): -1},
    {("graded", "up"): -1},
    {("graded", "down"): 1},
)
Tests = Float[Tensor, "problem depth test source"]


def size_scores(totals: Totals, left: Unexplained) -> Float[Tensor, "problem depth 6 source"]:
    """Scores of size and of excess: after up events, after down events, and after both.

    Size counts tail days, so it is tested against the binomial law, at the mean probability that the regression
    gives the column's days. Excess is in a unit that makes it as skewed as such a count. Given its mean m, its
    variance is m (r - m), where r is its mean square over its mean; for size, r is 1.
    """
    overall = totals.overall[:, :, :2].clamp(min=0.5)
    ratio = (totals.squares[:, :, :2] / overall).clamp_(0.3, 1)
    ratio[:, :, SIZE] = 1
    mean = (totals.on_events[:, :, :2] - left.sums).div_(totals.events.clamp(min=1))
    # A linear model's means can stray, and one that is too low would overstate the score.
    mean.clamp_(max=0.9 * ratio).clamp_(min=0.75 * overall / totals.days)

    days, correlation = _columns_left(totals, left)
    variance = (ratio - mean).mul_(mean).mul_(days).add_(1e-6)
    margin = torch.full_like(ratio, SIZE_MARGIN)
    margin[:, :, EXCESS] = totals.days[:, :, 0].clamp(*_LONG_SAMPLE) * (EXCESS_MARGIN / _LONG_SAMPLE[0])
    scores = normal_score(left.sums.addcmul(variance, margin, value=-1), variance, mean)
    return _with_both(scores, correlation, 1)


def direction_scores(totals: Totals, left: Unexplained) -> Float[Tensor, "problem depth 6 source"]:
    """Scores of sign and of graded: after up events, after down events, and the first against the second.

    Their variance is the sum of their own squares on the column's days, so turbulent days are allowed for whatever
    made them so. One mean square is added, so that a few quiet days cannot shrink it to nothing.
    """
    own_squares, all_squares = totals.on_events[:, :, ::2], totals.overall[:, :, ::2].clamp(min=1e-6)
    mean_square = left.squares.clamp(min=0) / left.freedom.clamp(min=1)
    variance = torch.addcmul(mean_square, own_squares, mean_square * totals.days / all_squares)

    events = totals.events.clamp(min=1)
    days, correlation = _columns_left(totals, left)
    scores = variance.mul_(days.div_(events)).add_(1e-6).rsqrt_().mul_(left.sums)
    # A sum over the root of its own squares has lighter tails than a normal, the more so the fewer its
    # terms. This is the first term of the saddlepoint expansion for signs that fall at random.
    terms = torch.cat([own_squares[:, :, :1].clamp(min=0).add_(1), events.div_(_GRADED_KURTOSIS)], 2)
    scores *= scores.square().div_(terms).clamp_(max=2).div_(6).add_(1).sqrt_()
    return _with_both(scores, correlation, -1)


def _columns_left(totals: Totals, left: Unexplained) -> tuple[Tensor, Tensor]:
    """Each column's unexplained sum of squares, and the correlation of what is left of a source's two."""
    days = torch.maximum(left.days, _LEAST_UNEXPLAINED * totals.events)
    up, down = days.chunk(2, -1)
    correlation = (up * down).add_(1e-9).rsqrt_().mul_(left.overlap)
    return days, correlation.clamp_(-_MOST_CORRELATED, _MOST_CORRELATED)


def _with_both(scores: Tensor, correlation: Tensor, side: int) -> Tensor:
    """Each response's scores after up events, after down events, and their standardised sum or difference."""
    by_tail = scores.unflatten(-1, (2, -1))
    both = torch.add(*by_tail.unbind(3), alpha=side).mul_(correlation.mul_(2 * side).add_(2).rsqrt_())
    return torch.cat([by_tail, both[:, :, :, None]], 3).flatten(2, 3)


def shares_held(depths: tuple[float, ...]) -> dict[int, int]:
    """The places of the tests that hold more than one share of the error rate, and how many they hold.

    Each of a depth's ten tests has one, which leaves two. They go to excess, the only test that sees rare jumps
    of either sign. With several depths they go to the graded test across them, for whose sake a scan is run.
    """
    return {_EXCESS_ALONE: 3} if len(depths) == 1 else dict.fromkeys(ACROSS_DEPTHS, 2 * len(depths))


def combined(size: Tensor, direction: Tensor, depths: tuple[float, ...]) -> Tests:
    """All the tests, from `size_scores` and `direction_scores`.

    With several depths, one graded test across them all takes the place of each depth's own.
    """
    tests = _combinations(size.device) @ torch.cat([size, direction], 2)
    if len(depths) > 1:
        for side, place in zip((1, -1), ACROSS_DEPTHS, strict=True):
            tests[:, :, place] = _across_depths(side * direction[:, :, -1], depths)
    for place, shares in shares_held(depths).items():
        tests[:, :, place] = with_p_divided(tests[:, :, place], shares)
    return tests


@cache
def _combinations(device: torch.device) -> Float[Tensor, "test score"]:
    weights = [[test.get(score, 0) / math.sqrt(len(test)) for score in _SCORES] for test in _TESTS]
    return torch.tensor(weights, dtype=torch.float32, device=device)


def _across_depths(scores: Float[Tensor, "problem depth source"], depths: tuple[float, ...]) -> Tensor:
    """The score of a source that counts once for every depth that its move reaches, at its best depth."""
    # Tails are nested, so two depths share the days of the deeper.
    variance = sum(min(pair) for pair in product(depths, repeat=2))
    weights = scores.new_tensor(depths).div_(variance).sqrt_()
    total = (scores * weights[:, None]).sum(1, keepdim=True)
    behind = scores.amax(1, keepdim=True) - scores
    return total.sub(behind, alpha=1e-3)


def with_p_divided(scores: Tensor, divisor: int) -> Tensor:
    """The scores whose p-values are `divisor` times smaller, by Mills' ratio, and erring on the safe side."""
    positive = scores.clamp(min=0)
    square, gain = positive.square(), 2 * math.log(divisor)
    raised = (square + gain - (gain / (square + 1)).log1p_()).sqrt_()
    return raised.add_(scores - positive)


def _with_p_multiplied(scores: Tensor, factor: int) -> Tensor:
    """The inverse of `with_p_divided`, by iterating its formula."""
    gain = 2 * math.log(factor)
    raised = scores.clamp(min=math.sqrt(gain - math.log1p(gain)))  # what a score of 0 becomes
    square = raised.square()
    for _ in range(4):
        square = (raised.square() - gain + (gain / (square + 1)).log1p_()).clamp_(min=0)
    return square.sqrt_().add_(scores - raised)


def taken_alone(tests: Tests, depths: tuple[float, ...]) -> Float[Tensor, "problem depth pair_test source"]:
    """A pair's tests as they stand when one of them is named in advance, and so shares the error rate with none."""
    scores = tests[:, :, :PAIR_TESTS].clone()
    for place, shares in shares_held(depths).items():
        scores[:, :, place] = _with_p_multiplied(scores[:, :, place], shares)
    return scores


def best_score(tests: Tests) -> Float[Tensor, "problem depth source"]:
    """The largest of a pair's tests."""
    return tests[:, :, :PAIR_TESTS].amax(2)


class Summary(NamedTuple):
    """The best of all tests, and of those that ignore the target's direction; and the evidence by channel.

    A channel's score is the better of its two tests, in the order of `CHANNELS`. The `leading` one is the stronger
    of the two in the direction that the best test found.
    """

    best: Float[Tensor, "problem depth source"]
    size: Float[Tensor, "problem depth source"]
    channels: Float[Tensor, "problem depth 4 source"]
    leading: UInt8[Tensor, "problem depth source"]


def summarise(tests: Tests) -> Summary:
    same, cross, size = (tests[:, :, places].amax(2) for places in (_SAME, _CROSS, _EITHER_WAY))
    by_tails = tests[:, :, : _CROSS.stop].unflatten(2, (2, -1))[:, :, :, :2]
    channels = torch.maximum(by_tails, tests[:, :, PAIR_TESTS:].unflatten(2, (2, 2)))
    opposed = cross > same
    if_same, if_opposed = (channels[:, :, :, 1] > channels[:, :, :, 0]).unbind(2)
    after_fall = (opposed & if_opposed) | (~opposed & if_same)
    leading = 2 * opposed.view(torch.uint8) + after_fall.view(torch.uint8)
    return Summary(same.clamp_(min=cross).clamp_(min=size), size, channels.flatten(2, 3), leading)


def normal_score(excess: Tensor, variance: Tensor, chance: Tensor) -> Tensor:
    """The z whose normal tail is the mid-p of a count that exceeds its mean by `excess`.

    The count is taken as the binomial with the same variance and skewness, whose success probability is
    `chance`. Its signed root deviance, corrected for skewness, is the saddlepoint approximation, and stays
    accurate for small counts in the far tail, where ``excess / sqrt(variance)`` does not.
    """
    hits, misses = variance / (1 - chance), variance / chance
    # At either end of its range a count has half its own probability beyond it; 0.35 reproduces that.
    excess = excess.clamp(min=(0.35 - hits).clamp_(max=0), max=(misses - 0.35).clamp_(min=0))
    deviance = (excess / hits).log1p_().mul_(hits.add_(excess))
    deviance.addcmul_((excess / misses).neg_().log1p_(), misses.sub_(excess))
    deviance /= (
        variance.reciprocal().mul_(0.125).add_(0.5)
    )  # twice it, less its small-count excess (Bartlett)
    skew = variance.clamp(min=1).add_(excess.abs()).rsqrt_()
    return deviance.clamp_(min=0).sqrt_().copysign_(excess).addcmul_(skew, 0.5 - chance, value=1 / 3)
