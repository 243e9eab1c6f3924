"""Scores of every source alone and given the target's stronger ones, which are its *parents*.

A score is the smaller of the two, test by test.
Without the parents, whatever moves with a true source would be flagged. Without the test alone, so would a
source that only subtracts what a parent has already priced.
"""

from statistics import NormalDist
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.history import History
from odni_torch.core.indicators import as_floats
from odni_torch.core.null_model import IN_TAIL, NullModel, extended, footprint
from odni_torch.core.significance import (
    ACROSS_DEPTHS,
    DIRECTION_MODEL,
    SIZE_MODEL,
    TESTS_PER_DEPTH,
    Moments,
    Tests,
    best_score,
    combined,
)

MAX_PARENTS = 12
MAX_TWINS = 3
PER_PARENT = 7
ENTRY_LEVEL = 0.05
# Parents take noise out, which may raise a scan's test across depths this far above its score alone.
# A larger rise is a source subtracting from them: it counts for less and less, and from twice this, for nothing.
SMALL_RISE = 0.6
# In the parent's place, a near twin reaches this share of its score.
TWIN_SHARE = 0.85
# In the target's scales.
PARENT_CLIP = 5.0
# With this many sources, a first pass that overstates their variances picks the targets worth testing in full:
# those that come within the slack of a parent.
_SCREEN_FROM, _SCREEN_SLACK = 100, 0.4


class Search(NamedTuple):
    """Tests are minus infinity where a source cannot lead. Parents and twins are assets, padded with -1."""

    tests: Tests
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
    ceiling = torch.where(allowed, torch.inf, -torch.inf).float().flatten(1)[:, None, None]

    daily_sums = torch.stack(
        [history.sums(rows, depth) for depth, rows in enumerate(null.daily.unbind(1))], 1
    )
    if ceiling.shape[-1] < _SCREEN_FROM:
        return _Stepwise(history, null, _moments(history, null, null.covariates, daily_sums), ceiling).run()

    rough = _moments(history, null, null.covariates[:, :1], daily_sums)
    size, direction = (rough.given_constant(model) for model in (SIZE_MODEL, DIRECTION_MODEL))
    tests = combined(rough.size_scores(size), rough.direction_scores(direction), history.depths).clamp_(
        max=ceiling
    )
    found = Search(tests, *_nobody(null.run))
    close = (best_score(tests).amax((1, 2)) > entry_score(history) - _SCREEN_SLACK).nonzero()[:, 0]
    if len(close):
        null = null.take(close)
        moments = _moments(history, null, null.covariates, daily_sums[close], null.run)
        for whole, part in zip(found, _Stepwise(history, null, moments, ceiling[close]).run(), strict=True):
            whole[close] = part
    return found


def _nobody(run: Tensor) -> tuple[Tensor, Tensor]:
    return run.new_full((len(run), MAX_PARENTS), -1), run.new_full((len(run), MAX_PARENTS, MAX_TWINS), -1)


def _sums_by_depth(
    history: History, rows: Tensor, run: Tensor | None
) -> Float[Tensor, "problem row depth column"]:
    return torch.stack([history.sums(rows, depth, run) for depth in range(len(history.depths))], 2)


def _moments(
    history: History, null: NullModel, covariates: Tensor, daily_sums: Tensor, run: Tensor | None = None
) -> Moments:
    """The moments of the first few `covariates`. The residuals are orthogonal to all of them already."""
    sums, count = _sums_by_depth(history, covariates, run), covariates.shape[1]
    squares = torch.linalg.vector_norm(null.daily[:, :, :3], dim=-1, keepdim=True).square()
    totals = null.daily[:, :, IN_TAIL:].sum(-1, keepdim=True)
    return Moments(
        null.gram[:, :count, :count], sums, sums.new_zeros(*sums.shape[:3], 3), daily_sums, squares, totals
    )


class _Stepwise:
    """Forward: while a target's best source is significant, it becomes a parent and the rest are tested again.

    Backward: each parent is tested given the others, and the weakest leaves if it no longer passes. A parent
    only adds rows to the moments, so nothing is refitted.
    """

    def __init__(self, history: History, null: NullModel, moments: Moments, ceiling: Tensor) -> None:
        self.history, self.null, self.moments, self.entry = history, null, moments, entry_score(history)
        self.everyone = torch.arange(len(null.run), device=null.run.device)
        self.parents, self.twins = _nobody(null.run)
        self.slots = 0

        size = moments.size_scores(moments.given(SIZE_MODEL))
        # The own past can hide a link, and can also feign one: a rounded or bouncing price reverses part of its
        # last move, and whatever moved with it then tells which part. So a link must hold both ways.
        with_past, without_past = (
            combined(
                size,
                each.direction_scores(each.given(DIRECTION_MODEL, self._directed(own_past))),
                history.depths,
            )
            for each, own_past in ((moments, True), (moments.unfitted(null.coefficients), False))
        )
        self.alone = with_past.clamp_(max=without_past).clamp_(max=ceiling)
        self.tests = self.alone.clone()

    def run(self) -> Search:
        self._forward()
        self._backward()
        twins = self.twins.masked_fill_(self.parents[..., None] < 0, -1)
        return Search(self.tests, self.parents.fmod(self.history.assets), twins)

    def _directed(self, own_past: bool = True) -> Tensor:
        layout = self.null.layout
        covariates = torch.arange(self.moments.gram.shape[-1], device=self.everyone.device)
        return torch.cat([covariates[layout.directed(own_past)], covariates[layout.scaled :]])

    def _tested(self, which: Tensor, parents: Tensor) -> Tests:
        """The tests of some problems, alone and given these `parents`."""
        held = (parents[:, : self.slots] >= 0).repeat_interleave(PER_PARENT, 1)
        used = torch.nn.functional.pad(held, (self.null.layout.total, 0), value=True)
        moments = self.moments.take(which)
        size = moments.size_scores(moments.given(SIZE_MODEL, used=used))
        direction = moments.direction_scores(moments.given(DIRECTION_MODEL, self._directed(), used))
        given, alone = combined(size, direction, self.history.depths), self.alone[which]
        for places in ACROSS_DEPTHS if len(self.history.depths) > 1 else ():
            rise = (alone[:, :, places] - given[:, :, places]).add_(2 * SMALL_RISE).clamp_(min=0)
            alone[:, :, places] += rise.mul_(held.any(-1)[:, None, None, None])
        return given.clamp_(max=alone)

    def _others(self, scores: Float[Tensor, "problem source"], parents: Tensor) -> Tensor:
        """`scores`, with minus infinity for the parents."""
        sources = scores.shape[-1]
        padded = torch.nn.functional.pad(scores, (0, 1))
        return padded.scatter_(1, parents % (sources + 1), -torch.inf)[:, :sources]

    def _forward(self) -> None:
        which, tests = self.everyone, self.tests
        blocks = [self.null.covariates, self.null.daily[:, :, :3].flatten(1, 2)]
        for slot in range(MAX_PARENTS):
            scores, depths = best_score(tests).max(1)
            scores = self._others(scores, self.parents[which])
            candidates = (scores > self.entry).sum(-1)
            passing = (candidates > 0).nonzero()[:, 0]
            if len(passing) == 0:
                return
            # Those with most candidates go first, so that later rounds can mostly slice in place of copying.
            kept: Tensor | slice = slice(end := int(passing[-1]) + 1)
            if end > 1.25 * len(passing):
                kept = candidates.argsort(descending=True, stable=True)[: len(passing)]
            for position, block in enumerate(blocks):
                blocks[position] = block[kept] if isinstance(kept, slice) else block.index_select(0, kept)
            which, (best, source) = which[kept], scores[kept].max(-1)
            depth = depths[kept].gather(1, source[:, None])[:, 0]
            blocks.append(self._parent_rows(which, source, depth, blocks[0]))
            self._extend(which, blocks)
            self.parents[which, slot], self.slots = source.masked_fill(best <= self.entry, -1), slot + 1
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
            _sums_by_depth(self.history, blocks[-1], self.null.run[which]),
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
        # Each test of a parent copies its problem's moments. This many fit in the room of the daily rows.
        _, covariates, depths, columns = self.moments.covariate_sums.shape
        copies = self.null.daily.shape[-1] // (6 * (depths * columns + 16 * covariates))
        at_once, which = len(self.everyone) * max(1, copies), self.everyone
        while self.slots:
            held = (self.parents[which] >= 0).nonzero()
            scores = self.tests.new_full(self.parents.shape, torch.inf)
            given_all = best_score(self.tests).amax(1)
            for start in range(0, len(held), at_once):
                owner, slot = held[start : start + at_once].unbind(-1)
                scores[which[owner], slot] = self._retest_parent(which[owner], slot, given_all)
            weakest, slot = scores.min(-1)
            if len(which := (weakest <= self.entry).nonzero()[:, 0]) == 0:
                return
            self.parents[which, slot[which]] = -1
            self.tests[which] = self._tested(which, self.parents[which])

    def _retest_parent(self, which: Tensor, slot: Tensor, given_all: Tensor) -> Tensor:
        """Test the parent in each `slot` given the others, and find its twins. A twin is one that it displaced."""
        parents, assets = self.parents[which], self.history.assets
        problem, source = torch.arange(len(which), device=which.device), self.parents[which, slot]
        tests = self._tested(which, parents.scatter(1, slot[:, None], -1))
        self.tests[which, :, :, source] = tests[problem, :, :, source]

        scores = best_score(tests).amax(1)
        own = scores[problem, source]
        rivals = self._others(scores, parents).masked_fill_(given_all[which] > self.entry, -torch.inf)
        rivals = rivals.unflatten(1, (-1, assets)).amax(1).scatter_(1, source[:, None] % assets, -torch.inf)
        best, twin = rivals.topk(min(MAX_TWINS, assets))
        needed = (TWIN_SHARE * own).clamp(min=self.entry)[:, None]
        self.twins[which, slot, : twin.shape[1]] = twin.masked_fill_(best < needed, -1)
        return own
