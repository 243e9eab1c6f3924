"""Scores of every source alone and given the target's stronger ones, which are its *parents*.

A score is the smaller of the two, test by test. Without the parents, whatever moves with a true source would
be flagged. Without the test alone, so would a source that only subtracts what a parent has already priced.
"""

from statistics import NormalDist
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.history import History, as_floats
from odni_torch.core.null_model import EXPECTED, IN_TAIL, NullModel, extended, footprint
from odni_torch.core.significance import TESTS_PER_DEPTH, Moments, Tests, best_score

MAX_PARENTS = 12
MAX_TWINS = 3
PER_PARENT = 7
ENTRY_LEVEL = 0.05
# In the parent's place, a near twin reaches this share of its score.
TWIN_SHARE = 0.85
# In the target's scales.
PARENT_CLIP = 5.0
# With this many sources, a first pass that overstates their variances picks the targets worth testing in full:
# those that come within the slack of a parent.
_SCREEN_FROM, _SCREEN_SLACK = 100, 0.5


class Search(NamedTuple):
    """Tests are minus infinity where a source cannot lead. Parents and twins are assets, padded with -1."""

    tests: Tests
    expected: Float[Tensor, "problem depth 2 column"]
    parents: Int[Tensor, "problem slot"]
    twins: Int[Tensor, "problem slot twin"]


def entry_score(history: History) -> float:
    """The score at which a source is significant among all of one target's."""
    tests = TESTS_PER_DEPTH * len(history.depths) * len(history.timing.lags) * (history.assets - 1)
    return -NormalDist().inv_cdf(ENTRY_LEVEL / tests)


def search(history: History, null: NullModel, testable: Bool[Tensor, " problem"]) -> Search:
    """Test every source of the problems that are `testable`."""
    allowed = history.timing.allowed(null.target, history.assets) & testable[:, None, None]
    allowed &= (null.target[:, None] != torch.arange(history.assets, device=allowed.device))[:, None]
    ceiling = as_floats(allowed).flatten(1).sub_(0.5).mul_(torch.inf)[:, None, None]

    sums = torch.stack(
        [_sums(history, null.run, rows, depth) for depth, rows in enumerate(null.daily.unbind(1))], 1
    )
    daily_sums, expected = sums[:, :, : EXPECTED.start], sums[:, :, EXPECTED]
    if ceiling.shape[-1] < _SCREEN_FROM:
        stepwise = _Stepwise(history, null, daily_sums, ceiling)
        return Search(stepwise.run(), expected, *stepwise.named())

    used = torch.ones_like(testable)[:, None]
    tests = _moments(history, null, daily_sums, 1).tests(null.directed[:1], used).clamp_(max=ceiling)
    parents = null.run.new_full((len(tests), MAX_PARENTS), -1)
    twins = null.run.new_full((len(tests), MAX_PARENTS, MAX_TWINS), -1)
    close = (best_score(tests).amax((1, 2)) > entry_score(history) - _SCREEN_SLACK).nonzero()[:, 0]
    if len(close):
        stepwise = _Stepwise(history, null.take(close), daily_sums[close], ceiling[close])
        tests[close] = stepwise.run()
        parents[close], twins[close] = stepwise.named()
    return Search(tests, expected, parents, twins)


def _sums(history: History, run: Tensor, rows: Tensor, depth: int) -> Float[Tensor, "problem row column"]:
    """Each row's sum over each source column's events: all upper tails, then all lower ones."""
    sums = history.sources[depth].sums_for(run, rows)
    return sums.unflatten(-1, (-1, 2, history.assets)).transpose(-2, -3).flatten(-3)


def _sums_by_depth(history: History, run: Tensor, rows: Tensor) -> Float[Tensor, "problem row depth column"]:
    return torch.stack([_sums(history, run, rows, depth) for depth in range(len(history.depths))], 2)


def _moments(history: History, null: NullModel, daily_sums: Tensor, covariates: int) -> Moments:
    """The moments of the first few covariates. The residuals are orthogonal to all of them already."""
    sums = _sums_by_depth(history, null.run, null.covariates[:, :covariates])
    squares = torch.linalg.vector_norm(null.daily[:, :, :3], dim=-1).square()
    gram, totals = null.gram[:, :covariates, :covariates], null.daily[:, :, IN_TAIL : EXPECTED.start].sum(-1)
    return Moments(gram, sums, sums.new_zeros(*sums.shape[:3], 3), daily_sums, squares, totals)


class _Stepwise:
    """Forward: while a target's best source is significant, it becomes a parent and the rest are tested again.

    Backward: each parent is tested given the others, and the weakest leaves if it no longer passes. A parent
    only adds rows to the moments, so nothing is refitted.
    """

    def __init__(self, history: History, null: NullModel, daily_sums: Tensor, ceiling: Tensor) -> None:
        self.history, self.null, self.entry = history, null, entry_score(history)
        self.everyone = torch.arange(len(null.run), device=null.run.device)
        self.parents = self.everyone.new_full((len(null.run), 0), -1)
        self.twins = self.everyone.new_full((len(null.run), MAX_PARENTS, MAX_TWINS), -1)
        self.moments = _moments(history, null, daily_sums, len(null.directed))
        everything = torch.ones_like(null.directed).expand(len(null.run), -1)
        plain = self.moments.unfitted(null.coefficients).tests(null.directed & ~null.own_past, everything)
        self.alone = self.moments.tests(null.directed, everything).clamp_(max=plain).clamp_(max=ceiling)
        self.tests = self.alone.clone()

    def run(self) -> Tests:
        self._forward()
        if self.parents.shape[1]:
            self._backward()
        return self.tests

    def named(self) -> tuple[Tensor, Tensor]:
        """The parents and their twins, as assets."""
        parents = torch.nn.functional.pad(self.parents, (0, MAX_PARENTS - self.parents.shape[1]), value=-1)
        return parents.fmod(self.history.assets), self.twins.masked_fill_(parents[..., None] < 0, -1)

    def _given(self, moments: Moments, parents: Tensor) -> Tests:
        held, directed = (parents >= 0).repeat_interleave(PER_PARENT, 1), self.null.directed
        used = torch.nn.functional.pad(held, (len(directed), 0), value=True)
        return moments.tests(torch.nn.functional.pad(directed, (0, held.shape[1]), value=True), used)

    def _tested(self, which: Tensor, parents: Tensor) -> Tests:
        return self._given(self.moments.take(which), parents).clamp_(max=self.alone[which])

    def _others(self, scores: Float[Tensor, "problem source"], parents: Tensor) -> Tensor:
        """`scores`, with minus infinity for the parents."""
        sources = scores.shape[-1]
        padded = torch.nn.functional.pad(scores, (0, 1))
        return padded.scatter_(1, parents % (sources + 1), -torch.inf)[:, :sources]

    def _forward(self) -> None:
        which, tests = self.everyone, self.tests
        blocks = [self.null.covariates, self.null.daily[:, :, :3].flatten(1, 2)]
        for _ in range(MAX_PARENTS):
            score, depth = best_score(tests).max(1)
            best, source = self._others(score, self.parents[which]).max(-1)
            if len(passing := (best > self.entry).nonzero()[:, 0]) == 0:
                return
            if len(passing) < len(which):
                for position, block in enumerate(blocks):
                    blocks[position] = block.index_select(0, passing)
            which, source = which[passing], source[passing]
            blocks.append(self._parent_rows(which, source, depth[passing, source], blocks[0]))
            self._extend(which, blocks)
            self.parents = torch.nn.functional.pad(self.parents, (0, 1), value=-1)
            self.parents[which, -1] = source
            self.tests[which] = tests = self._tested(which, self.parents[which])

    def _parent_rows(self, which: Tensor, source: Tensor, depth: Tensor, covariates: Tensor) -> Tensor:
        """A parent's footprint, and its events and return over the target's scale.

        A trigger of a given size counts for more in calm times. Without the scaled rows, that misfit would
        be credited to the assets that move with the parent.
        """
        history, run = self.history, self.null.run[which]
        usable, weight = covariates[:, 0], covariates[:, -1]
        upper = source + source // history.assets * history.assets
        up, down = (
            as_floats(history.source_events[depth, run, tail]) for tail in (upper, upper + history.assets)
        )
        x = history.source_returns[run, source]
        rows = x.new_empty(len(x), PER_PARENT, x.shape[-1])
        for position, row in enumerate(footprint(x, up, down)):
            torch.mul(row, usable, out=rows[:, position])
        for position, row in enumerate((up, down, x), 4):
            torch.mul(row, weight, out=rows[:, position])
        rows[:, -1].clamp_(-PARENT_CLIP, PARENT_CLIP)
        return rows

    def _extend(self, which: Tensor, blocks: list[Tensor]) -> None:
        """Add the newest block's products to the moments. Problems outside `which` get zeros."""
        covariates, residuals, *parents = (blocks[-1] @ block.mT for block in blocks)
        new = (
            torch.cat([covariates, *parents], -1),
            _sums_by_depth(self.history, self.null.run[which], blocks[-1]),
            residuals.unflatten(-1, (-1, 3)),
        )
        products, sums, residuals = (
            part.new_zeros(len(self.everyone), *part.shape[1:]).index_copy_(0, which, part) for part in new
        )
        self.moments = self.moments._replace(
            gram=extended(self.moments.gram, products),
            covariate_sums=torch.cat([self.moments.covariate_sums, sums], 1),
            covariate_residuals=torch.cat([self.moments.covariate_residuals, residuals], 1),
        )

    def _backward(self) -> None:
        which = self.everyone
        while True:
            owner, slot = (self.parents[which] >= 0).nonzero().unbind(-1)
            scores = self.tests.new_full(self.parents.shape, torch.inf)
            rest = best_score(self.tests).amax(1)
            # Moments grow with the sources as daily rows do with the days, so pieces take no more room than those did.
            columns = self.moments.covariate_sums[0, 0].numel() + 16 * self.moments.gram.shape[1]
            size = len(self.everyone) * max(1, self.null.daily.shape[-1] // (6 * columns))
            for piece in zip(which[owner].split(size), slot.split(size), strict=True) if len(slot) else ():
                scores[piece] = self._retest_parent(*piece, rest)
            weakest, slot = scores.min(-1)
            if len(which := (weakest <= self.entry).nonzero()[:, 0]) == 0:
                return
            self.parents[which, slot[which]] = -1
            self.tests[which] = self._tested(which, self.parents[which])

    def _retest_parent(self, which: Tensor, slot: Tensor, rest: Tensor) -> Tensor:
        """Test the parent in each `slot` given the others, and find its twins. `rest` is given all of them."""
        parents, assets = self.parents[which], self.history.assets
        problem, source = torch.arange(len(which), device=which.device), self.parents[which, slot]
        tests = self._tested(which, parents.scatter(1, slot[:, None], -1))
        self.tests[which, :, :, source] = tests[problem, :, :, source]

        scores = best_score(tests).amax(1)
        own = scores[problem, source]
        rivals = self._others(scores, parents).masked_fill_(rest[which] > self.entry, -torch.inf)
        rivals = rivals.unflatten(1, (-1, assets)).amax(1).scatter_(1, source[:, None] % assets, -torch.inf)
        best, twin = rivals.topk(min(MAX_TWINS, assets))
        needed = (TWIN_SHARE * own).clamp(min=self.entry)[:, None]
        self.twins[which, slot, : twin.shape[1]] = twin.masked_fill_(best < needed, -1)
        return own
