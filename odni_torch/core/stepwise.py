"""Scores of every source, alone and given the target's stronger ones, which are its *parents*.

A score is the smaller of the two, test by test. Without the parents, whatever moves with a true source would be
flagged. Without the test alone, so would a source that only subtracts what a parent has already priced.

The parents are chosen as in stepwise regression. Forward: while a target's best source is significant, it becomes
a parent and the rest are tested again. Backward: each parent is tested given the others, and the weakest leaves
if it no longer passes.

That search is most of a test's cost, so it is run only for the *contested* targets: those with a source whose score
the parents could change. The others' parents are simply their significant sources.
"""

from statistics import NormalDist
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.history import History
from odni_torch.core.moments import moments_of, rough_moments
from odni_torch.core.null_model import NullModel
from odni_torch.core.parents import Parents, retest_floats
from odni_torch.core.significance import (
    ACROSS_DEPTHS,
    TESTS_PER_DEPTH,
    Tests,
    best_score,
    combined,
    direction_scores,
    size_scores,
)
from odni_torch.core.sources import Sources

MAX_PARENTS = 12
MAX_TWINS = 3
ENTRY_LEVEL = 0.05
# Parents take noise out, which may raise a scan's test across depths this far above its score alone.
# A larger rise is a source subtracting from them: it counts for less and less, and from twice this, for nothing.
SMALL_RISE = 0.6
# In the parent's place, a near twin reaches this share of its score.
TWIN_SHARE = 0.85
# A source contests its target's parents if they could account for this share of its score.
BORROWED_FROM = 0.2
# With this many sources, a first pass that overstates their variances picks what is worth testing in full: the
# targets whose best score comes within the first slack of a parent's, and their sources within the second.
SCREEN_FROM, _TARGET_SLACK, _SOURCE_SLACK = 100, 0.4, 1.2


class Search(NamedTuple):
    """Tests are minus infinity where a source cannot lead.

    Parents are sources, numbered ``lag position * assets + asset``, and twins are assets. Empty places hold -1.
    """

    tests: Tests
    parents: Int[Tensor, "problem slot"]
    twins: Int[Tensor, "problem slot twin"]


def entry_score(history: History) -> float:
    """The score at which a source is significant among all of one target's."""
    tests = TESTS_PER_DEPTH * len(history.depths) * len(history.timing.lags) * (history.assets - 1)
    return -NormalDist().inv_cdf(ENTRY_LEVEL / tests)


def search(
    history: History,
    null: NullModel,
    testable: Bool[Tensor, " problem"],
    given: Int[Tensor, "problem slot"] | None = None,
) -> Search:
    """Test every source of the problems that are `testable`.

    `given` are the parents of an earlier search, as of earlier days. They enter first whatever their scores and
    never leave, and every source is then tested in full.
    """
    allowed = history.timing.allowed(null.target, history.assets) & testable[:, None, None]
    allowed &= (null.target[:, None] != torch.arange(history.assets, device=allowed.device))[:, None]
    allowed = allowed.flatten(1)
    if given is not None or allowed.shape[-1] < SCREEN_FROM:
        stepwise = _Stepwise(history, null, history.sources, allowed, given)
        # In a scan a parent can also raise another source's score, and a given parent may not be significant.
        if given is None and len(history.depths) == 1:
            stepwise.settle_uncontested(history.likeness)
        return stepwise.run()

    totals, size, direction = rough_moments(null, history.sources)
    tests = combined(size_scores(totals, size), direction_scores(totals, direction), history.depths)
    found = Search(tests.clamp_(max=_ceiling(allowed)), *_nobody(null.run))
    scores, entry = best_score(tests).amax(1), entry_score(history)
    close = (scores.amax(1) > entry - _TARGET_SLACK).nonzero()[:, 0]
    if len(close):
        listed = scores[close] > entry - _SOURCE_SLACK
        shortlist = listed.any(0).nonzero()[:, 0]
        listed = listed[:, shortlist]
        full = _Stepwise(history, null.take(close), history.sources.take(shortlist), listed).run()
        found.parents[close], found.twins[close] = full.parents, full.twins
        problem, place = listed.nonzero().unbind(1)
        tests[close[problem], :, :, shortlist[place]] = full.tests[problem, :, :, place]
    return found


def _ceiling(allowed: Bool[Tensor, "problem source"]) -> Float[Tensor, "problem 1 1 source"]:
    return torch.where(allowed, torch.inf, -torch.inf).float()[:, None, None]


def _nobody(run: Tensor) -> tuple[Tensor, Tensor]:
    return run.new_full((len(run), MAX_PARENTS), -1), run.new_full((len(run), MAX_PARENTS, MAX_TWINS), -1)


class _Stepwise:
    """The search of some problems among some `sources`. Until it ends, parents are positions among those."""

    def __init__(
        self,
        history: History,
        null: NullModel,
        sources: Sources,
        allowed: Bool[Tensor, "problem source"],
        given: Int[Tensor, "problem slot"] | None = None,
    ) -> None:
        self.depths, self.entry, self.assets = history.depths, entry_score(history), history.assets
        self.sources, self.null = sources, null
        self.parents, self.twins = _nobody(null.run)
        self.given = self.parents.clone()
        if given is not None:
            self.given[:, : given.shape[1]] = given.gather(1, (given < 0).byte().argsort(stable=True))

        moments = moments_of(null, sources)
        self.totals, self.regressions = moments.totals, Parents(null, sources, moments)
        # The own past can hide a link, and can also feign one: a rounded or bouncing price reverses part of its
        # last move, and whatever moved with it then tells which part. So a link must hold both ways.
        size = size_scores(self.totals, moments.size)
        with_past, without_past = (
            combined(size, direction_scores(self.totals, left), self.depths)
            for left in (moments.direction, moments.without_past)
        )
        self.alone = with_past.clamp_(max=without_past).clamp_(max=_ceiling(allowed))
        self.tests = self.alone.clone()

    def settle_uncontested(self, likeness: Float[Tensor, "run source source"]) -> None:
        """Take out of the search the problems whose scores it would barely change.

        A source that is correlated with a parent borrows about that share of the parent's score. Sources that are
        far from significant do not matter, since the parents can only lower their scores.
        """
        scores = best_score(self.alone)[:, 0]
        of_parents = scores.where(scores > self.entry, 0)
        borrowed = (of_parents.unflatten(0, (len(likeness), -1)) @ likeness).flatten(0, 1)
        contested = ((scores > self.entry - _SOURCE_SLACK) & (borrowed > BORROWED_FROM * scores)).any(-1)
        strongest, source = of_parents.topk(min(MAX_PARENTS, scores.shape[1]))
        self.parents[:, : source.shape[1]] = source.masked_fill_((strongest == 0) | contested[:, None], -1)
        self.regressions.keep(contested.nonzero()[:, 0])

    def run(self) -> Search:
        searched = self.regressions.growing
        if slots := self._forward():
            self._backward(searched, slots)
        empty = self.parents < 0
        parents = self.sources.numbers[self.parents].masked_fill_(empty, -1)
        return Search(self.tests, parents, self.twins.masked_fill_(empty[..., None], -1))

    def _tested(self, which: Tensor, parents: Tensor) -> Tests:
        """The tests of some problems, alone and given these `parents`."""
        held, totals = parents >= 0, self.totals.take(which)
        size, direction = self.regressions.unexplained(which, held)
        tests = combined(size_scores(totals, size), direction_scores(totals, direction), self.depths)
        alone = self.alone[which]
        for place in ACROSS_DEPTHS if len(self.depths) > 1 else ():
            rise = (alone[:, :, place] - tests[:, :, place]).add_(2 * SMALL_RISE).clamp_(min=0)
            alone[:, :, place] += rise.mul_(held.any(-1)[:, None, None])
        return tests.clamp_(max=alone)

    def _forward(self) -> int:
        """Add parents while any problem has a significant source left. Returns how many slots that took."""
        for slot in range(MAX_PARENTS):
            which = self.regressions.growing
            scores, depths = best_score(self.tests[which]).max(1)
            best, source = _without(scores, self.parents[which]).max(-1)
            given = self.given[which, slot]
            going = ((best > self.entry) | (given >= 0)).nonzero()[:, 0]
            if len(going) == 0:
                return slot
            self.regressions.keep(going)
            which, source = which[going], given.where(given >= 0, source)[going]
            self.regressions.add(source, depths[going, source])
            self.parents[which, slot] = source
            self.tests[which] = self._tested(which, self.parents[which])
        return MAX_PARENTS

    def _backward(self, which: Tensor, slots: int) -> None:
        """Score each parent given the others, and drop each problem's weakest until all of them pass."""
        self.regressions.keep(self.regressions.growing[:0])
        # Each test of a parent copies its problem's sums. This many copies fit in the room of the daily rows.
        copies = 24 * self.null.usable.shape[-1] // retest_floats(self.tests[0, :, 0].numel(), slots)
        at_once = len(self.parents) * max(1, copies)
        while True:
            held = (self.parents[which] >= 0).nonzero()
            scores = self.tests.new_full(self.parents.shape, torch.inf)
            given_all = best_score(self.tests).amax(1)
            for start in range(0, len(held), at_once):
                owner, slot = held[start : start + at_once].unbind(-1)
                scores[which[owner], slot] = self._retest_parent(which[owner], slot, given_all)
            weakest, slot = scores.masked_fill_(self.given >= 0, torch.inf).min(-1)
            if len(which := (weakest <= self.entry).nonzero()[:, 0]) == 0:
                return
            self.parents[which, slot[which]] = -1
            self.tests[which] = self._tested(which, self.parents[which])

    def _retest_parent(self, which: Tensor, slot: Tensor, given_all: Tensor) -> Tensor:
        """Test the parent in each `slot` given the others, and find its twins.

        A twin is an asset that passes in the parent's place with nearly its score, and does not pass beside it.
        """
        parents = self.parents[which]
        problem, source = torch.arange(len(which), device=which.device), self.parents[which, slot]
        tests = self._tested(which, parents.scatter(1, slot[:, None], -1))
        self.tests[which, :, :, source] = tests[problem, :, :, source]

        scores, asset = best_score(tests).amax(1), self.sources.numbers % self.assets
        own = scores[problem, source]
        no_twin = (given_all[which] > self.entry) | (asset == asset[source, None])
        rivals = _without(scores, parents).masked_fill_(no_twin, -torch.inf)
        by_asset = rivals.new_full((len(which), self.assets), -torch.inf)
        by_asset.scatter_reduce_(1, asset.expand_as(rivals), rivals, "amax")
        best, twin = by_asset.topk(min(MAX_TWINS, self.assets))
        needed = (TWIN_SHARE * own).clamp(min=self.entry)[:, None]
        self.twins[which, slot, : twin.shape[1]] = twin.masked_fill_(best < needed, -1)
        return own


def _without(scores: Float[Tensor, "problem source"], parents: Int[Tensor, "problem slot"]) -> Tensor:
    """`scores`, with minus infinity for the parents."""
    sources = scores.shape[-1]
    padded = torch.nn.functional.pad(scores, (0, 1))
    return padded.scatter_(1, parents % (sources + 1), -torch.inf)[:, :sources]
