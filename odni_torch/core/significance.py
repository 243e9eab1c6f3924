"""Which sources add to a target's volatility baseline: stepwise score tests.

Each source tail gets one normal score against the size model and one against the sign model. Every test is
a fixed combination of those four scores.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.baselines import PER_PARENT, Baselines, Designs, Parents
from odni_torch.core.indicators import Indicators
from odni_torch.core.logistic import score_tests
from odni_torch.core.weights import CHANNELS

# The four channels; both same-tail ones; both cross-tail ones; sign either way; size alone.
TESTS_PER_DEPTH = 9
MAX_PARENTS = 12
_ENTRY_LEVEL = 0.05
# No baseline tracks a hidden volatility perfectly, and with enough days any shortfall becomes significant.
# So a source must raise the log odds of a tail event by more than this.
SIZE_MARGIN = 0.04


class Scores(NamedTuple):
    """Each source asset's best normal score at each lag; minus infinity where there is no test.

    `expected` counts the events that the baseline alone predicts in the best channel at the best depth.
    """

    best: Float[Tensor, "problem lag asset"]
    depth: Int[Tensor, "problem lag asset"]
    channel: Int[Tensor, "problem lag asset"]
    expected: Float[Tensor, "problem lag asset"]
    by_channel: Float[Tensor, "problem lag asset 4"]


class Stepwise:
    """Scores every source given the target's stronger ones, without which a true source's twins are flagged.

    Forward: while a target's best source is clearly significant, it joins the baseline as a parent and the
    rest are tested again. Backward: each parent is tested given the others, and the weakest leaves if it no
    longer passes.
    """

    def __init__(self, baselines: Baselines, sources: list[Indicators]) -> None:
        self.baselines, self.sources, history = baselines, sources, baselines.history
        tests = TESTS_PER_DEPTH * len(sources) * len(history.timing.lags) * (history.assets - 1)
        self.entry = -torch.special.ndtri(history.x.new_tensor(_ENTRY_LEVEL / tests))
        self.everyone = torch.arange(len(baselines.run), device=baselines.run.device)
        self.parents = self.everyone.new_full((len(self.everyone), MAX_PARENTS, 3), -1)
        self.failed = self.everyone < 0
        # Each depth's latest size and sign coefficients, with room for every slot, to start the next fit from.
        self.coefficients: dict[int, list[Tensor]] = {}
        self.scores = self._score(self.everyone, self.parents[:, :0])

    def run(self) -> Scores:
        """The final scores. A problem marked in `failed` has none."""
        self._backward(self._forward())
        self.scores.best.masked_fill_(self.failed[:, None, None], -torch.inf)
        self.scores.by_channel.masked_fill_(self.failed[:, None, None, None], -torch.inf)
        return self.scores

    def _forward(self) -> int:
        which, assets = self.everyone, self.baselines.history.assets
        for slot in range(MAX_PARENTS):
            best, place = (
                self.scores.best[which].masked_fill(self._held(which), -torch.inf).flatten(1).max(-1)
            )
            if len(passing := (best > self.entry).nonzero()[:, 0]) == 0:
                return slot
            which, lag, asset = which[passing], place[passing] // assets, place[passing] % assets
            self.parents[which, slot] = torch.stack([lag, asset, self.scores.depth[which, lag, asset]], -1)
            self._retest_others(which, slot + 1)
        return MAX_PARENTS

    def _backward(self, slots: int) -> None:
        which, filled = self.everyone, self.parents[..., 1] >= 0
        # The newest parent was scored given all the others already.
        stale = filled & (filled.cumsum(-1) < filled.sum(-1, keepdim=True))
        while len(pending := stale.nonzero()):
            owner, slot = which[pending[:, 0]], pending[:, 1]
            for depth in range(len(self.sources)):
                carried = (self.parents[owner, slot, 2] == depth).nonzero()[:, 0]
                for piece in carried.split(len(self.everyone)) if len(carried) else ():
                    self._retest_parent(owner[piece], slot[piece], depth)
            lag, asset, _ = self.parents[which].unbind(-1)
            weakest, slot = (
                self.scores.best[which[:, None], lag, asset].masked_fill(asset < 0, torch.inf).min(-1)
            )
            if len(leaving := (weakest <= self.entry).nonzero()[:, 0]) == 0:
                break
            which = which[leaving]
            self.parents[which, slot[leaving]] = -1
            self._retest_others(which, slots)
            stale = self.parents[which, :, 1] >= 0

    def _held(self, which: Tensor) -> Bool[Tensor, "problem lag asset"]:
        (_, lags, assets), (lag, asset, _) = self.scores.best.shape, self.parents[which].unbind(-1)
        mask = torch.zeros(len(which), lags * assets + 1, dtype=torch.bool, device=which.device)
        mask.scatter_(1, torch.where(asset >= 0, lag * assets + asset, lags * assets), True)
        return mask[:, :-1].unflatten(1, (lags, assets))

    def _retest_others(self, which: Tensor, slots: int) -> None:
        held = self._held(which)
        for old, new in zip(self.scores, self._score(which, self.parents[which, :slots]), strict=True):
            old[which] = torch.where(held if new.ndim == 3 else held[..., None], old[which], new)

    def _retest_parent(self, which: Tensor, slot: Tensor, depth: int) -> None:
        """Test the parent in each `slot` at the depth that carries it, given the other parents."""
        problem, others = torch.arange(len(which), device=which.device), self.parents[which]
        lag, asset, _ = others[problem, slot].unbind(-1)
        others[problem, slot] = -1
        others = others[:, : int((others[..., 1] >= 0).any(0).cumsum(0).argmax()) + 1]
        tested = self._test(which, others, self.baselines.designs(which, others), depth, remember=False)
        for old, new in zip(self.scores, tested, strict=True):
            old[which, lag, asset] = new[problem, lag, asset]

    def _score(self, which: Tensor, parents: Parents) -> Scores:
        designs = self.baselines.designs(which, parents)
        scores = self._test(which, parents, designs, 0)
        for depth in range(1, len(self.sources)):
            new = self._test(which, parents, designs, depth)
            better = new.best > scores.best
            firsts = (torch.where(better, *pair) for pair in zip(new[:-1], scores[:-1], strict=True))
            scores = Scores(*firsts, torch.maximum(new.by_channel, scores.by_channel))  # type: ignore[call-arg]
        return scores

    def _test(
        self, which: Tensor, parents: Parents, designs: Designs, depth: int, remember: bool = True
    ) -> Scores:
        baselines, history = self.baselines, self.baselines.history
        run, target, usable = baselines.run[which], baselines.target[which], baselines.usable[which]
        fits = baselines.fit(which, designs, depth, usable, self._starts(which, parents, designs, depth))
        self.failed.index_put_((which,), ~(fits[0].converged & fits[1].converged), accumulate=True)
        if remember:
            room = (0, PER_PARENT * (MAX_PARENTS - parents.shape[1]))
            padded = [torch.nn.functional.pad(fit.coefficients, room) for fit in fits]
            for stored, new in zip(self.coefficients.setdefault(depth, padded), padded, strict=True):
                stored[which] = new.clone()

        size, sign = (
            score_tests(fit, self.sources[depth].sums_for(run, fit.daily), history.assets, margin)
            for fit, margin in zip(fits, (SIZE_MARGIN, 0), strict=True)
        )
        best, by_channel = _combine(*size, *sign)
        channel = by_channel.max(-1).indices
        quiet = history.timing.shifted(~baselines.tails(which, depth).mT, history.timing.first).mT
        chances = designs.chances(*(fit.coefficients for fit in fits)) * usable[:, None] * quiet
        expected = self.sources[depth].sums_for(run, chances).unflatten(-1, (-1, 2, history.assets))
        expected = torch.stack([expected[:, to, :, source] for source, to in CHANNELS.values()], -1)

        allowed = history.timing.allowed(target, history.assets)
        allowed &= (target[:, None] != torch.arange(history.assets, device=target.device))[:, None]
        return Scores(
            best.masked_fill_(~allowed, -torch.inf),
            torch.full_like(channel, depth),
            channel,
            expected.gather(-1, channel[..., None])[..., 0],
            by_channel.masked_fill_(~allowed[..., None], -torch.inf),
        )

    def _starts(self, which: Tensor, parents: Parents, designs: Designs, depth: int) -> list[Tensor] | None:
        if depth not in self.coefficients:
            return None
        filled = (parents[..., 1] >= 0).repeat_interleave(PER_PARENT, 1)
        starts = [
            stored[which, : d.shape[1]] for stored, d in zip(self.coefficients[depth], designs, strict=True)
        ]
        for start in starts:
            start[:, start.shape[1] - filled.shape[1] :] *= filled
        return starts


def _combine(size: Tensor, size_link: Tensor, sign: Tensor, sign_link: Tensor) -> tuple[Tensor, Tensor]:
    """The largest of the nine tests, and the four channels'. A link is two scores' correlation."""
    (size_up, size_down), (sign_up, sign_down) = size.unbind(-2), sign.unbind(-2)
    channels = torch.stack(
        [size_up + sign_up, size_down - sign_down, size_up - sign_up, size_down + sign_down], -1
    ).mul_(0.5**0.5)
    unsigned = (size_up + size_down) * (2 + 2 * size_link).rsqrt()
    signed = (sign_up - sign_down).abs() * (2 - 2 * sign_link).rsqrt()
    pooled = torch.maximum(torch.maximum(signed, unsigned), (signed + unsigned) * 0.5**0.5)
    return torch.maximum(pooled, channels.amax(-1)), channels
