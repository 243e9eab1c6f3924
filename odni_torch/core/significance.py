"""Which sources add to a target's volatility baseline: stepwise score tests.

A target's day is up, down or quiet. That likelihood splits into two independent logistic regressions:
*size* (is there a tail event?) and *sign* (if so, which tail?). Each source tail gets one normal score from
each, and every test is a fixed combination of those four scores.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.history import History
from odni_torch.core.indicators import Indicators
from odni_torch.core.logistic import Logistic, fit_logistic, score_tests
from odni_torch.core.problems import event_days

# The four channels; both same-tail ones; both cross-tail ones; sign either way; size alone.
TESTS_PER_DEPTH = 9
MAX_PARENTS = 12
_ENTRY_LEVEL = 0.05
# No baseline tracks a hidden volatility perfectly, and with enough days any shortfall becomes significant.
# So a source must raise the odds of a tail event by more than this.
SIZE_MARGIN = 0.04


class Scores(NamedTuple):
    """Normal scores of each source asset at each lag; minus infinity where there is no test."""

    best: Float[Tensor, "problem lag asset"]
    depth: Int[Tensor, "problem lag asset"]
    channel: Int[Tensor, "problem lag asset"]
    by_channel: Float[Tensor, "problem lag asset 4"]


class Baselines:
    """The size and sign models of a tile of targets in every run, at every depth."""

    def __init__(self, history: History, targets: Int[Tensor, " target"], own_depth: int) -> None:
        runs = len(history.x)
        self.history = history
        self.run = torch.arange(runs, device=targets.device).repeat_interleave(len(targets))
        self.target = targets.repeat(runs)
        direction = history.direction(self.run, self.target, own_depth)
        self.directed = direction.shape[1]
        self.features = torch.cat([direction, history.volatility(targets)], 1)
        self.usable = history.usable(self.run, self.target)
        self.failed = torch.zeros_like(self.run, dtype=torch.bool)
        self._starts: dict[int, tuple[Tensor, Tensor]] = {}

    def designs(self, which: Tensor, parents: Int[Tensor, "problem parent 3"]) -> tuple[Tensor, Tensor]:
        """Size and sign features of the problems `which`, given parents as (lag position, asset, depth)."""
        features = (
            self.features if len(which) == len(self.run) and not parents.shape[1] else self.features[which]
        )
        if not parents.shape[1]:
            return features, features[:, : self.directed]
        lag, asset, depth = parents.flatten(0, 1).unbind(-1)
        lags = torch.tensor(self.history.timing.lags, device=lag.device)
        run = self.run[which].repeat_interleave(parents.shape[1])
        marks = (
            self.history.footprints(run, asset.clamp(min=0), depth, lags[lag]) * (asset >= 0)[:, None, None]
        )
        marks = marks.reshape(len(which), -1, marks.shape[-1])
        return torch.cat([features, marks], 1), torch.cat([features[:, : self.directed], marks], 1)

    def fit(
        self, which: Tensor, designs: tuple[Tensor, Tensor], depth: int, usable: Tensor
    ) -> tuple[Logistic, Logistic]:
        """Both models at one depth, on the `usable` days."""
        history, (size_design, sign_design) = self.history, designs
        tails = history.events[depth, :, :, history.timing.first :].unflatten(1, (2, -1))
        up, down = (tails[self.run[which], :, self.target[which]] & (usable > 0)[:, None]).unbind(1)
        starts = [start[which] for start in self._starts[depth]] if depth in self._starts else [None, None]
        size = fit_logistic(size_design, (up | down).double(), usable, starts[0])
        days, real = event_days((up | down)[None])
        on_events = sign_design.gather(2, days[:, None].expand(-1, sign_design.shape[1], -1))
        sign = fit_logistic(on_events, (up.gather(1, days) & real).double(), real.double(), starts[1])
        daily = size.daily.new_zeros(*sign.daily.shape[:2], usable.shape[1])
        daily.scatter_add_(2, days[:, None].expand_as(sign.daily), sign.daily)
        self._starts.setdefault(depth, (size.coefficients, sign.coefficients))
        self.failed[which] |= ~(size.converged & sign.converged)
        return size, sign._replace(daily=daily)


def select_sources(
    baselines: Baselines, sources: list[Indicators]
) -> tuple[Scores, Bool[Tensor, " problem"]]:
    """Score every source given the target's stronger ones. Also says which baselines failed.

    Forward: while a target's best source is clearly significant, it joins the baseline as a parent and the
    rest are tested again. Backward: each parent is tested given the others, and the weakest leaves if it no
    longer passes. Without both, assets that merely move with a true source would be flagged.
    """
    history, device = baselines.history, baselines.run.device
    tests = TESTS_PER_DEPTH * len(sources) * len(history.timing.lags) * (history.assets - 1)
    entry = -torch.special.ndtri(history.x.new_tensor(_ENTRY_LEVEL / tests))
    which = everyone = torch.arange(len(baselines.run), device=device)
    parents = torch.full((len(which), MAX_PARENTS, 3), -1, device=device)
    scores = _score(baselines, sources, which, parents[:, :0])

    for held in range(MAX_PARENTS):
        open_ = scores.best[which].masked_fill(_mask(parents[which], scores), -torch.inf)
        best, place = open_.flatten(1).max(-1)
        if len(passing := (best > entry).nonzero()[:, 0]) == 0:
            break
        which, lag, asset = which[passing], place[passing] // history.assets, place[passing] % history.assets
        parents[which, held] = torch.stack([lag, asset, scores.depth[which, lag, asset].long()], -1)
        _rescore(scores, baselines, sources, which, parents[which, : held + 1])

    # The newest parent was scored given all the others already.
    counts = (parents[..., 1] >= 0).sum(-1)
    which, stale = everyone, torch.arange(MAX_PARENTS, device=device) < counts[:, None] - 1
    while len(pending := stale.nonzero()):
        owner, slot = which[pending[:, 0]], pending[:, 1]
        width = int(counts[owner].max())
        for piece in torch.arange(len(owner), device=device).split(len(everyone)):
            _score_parents(
                scores, baselines, sources, owner[piece], slot[piece], parents[owner[piece], :width]
            )
        lag, asset, _ = parents[which].unbind(-1)
        weakest, slot = scores.best[which[:, None], lag, asset].masked_fill(asset < 0, torch.inf).min(-1)
        if len(leaving := (weakest <= entry).nonzero()[:, 0]) == 0:
            break
        which = which[leaving]
        parents[which, slot[leaving]] = -1
        _rescore(scores, baselines, sources, which, parents[which, :width])
        stale = parents[which, :, 1] >= 0

    scores.best.masked_fill_(baselines.failed[:, None, None], -torch.inf)
    scores.by_channel.masked_fill_(baselines.failed[:, None, None, None], -torch.inf)
    return scores, baselines.failed


def _mask(parents: Tensor, scores: Scores) -> Bool[Tensor, "problem lag asset"]:
    _, lags, assets = scores.best.shape
    place = torch.where(parents[..., 1] >= 0, parents[..., 0] * assets + parents[..., 1], lags * assets)
    mask = torch.zeros(len(parents), lags * assets + 1, dtype=torch.bool, device=parents.device)
    return mask.scatter_(1, place, True)[:, :-1].unflatten(1, (lags, assets))


def _rescore(
    scores: Scores, baselines: Baselines, sources: list[Indicators], which: Tensor, parents: Tensor
) -> None:
    """Test every source but the parents again, given the parents."""
    held = _mask(parents, scores)
    for old, new in zip(scores, _score(baselines, sources, which, parents), strict=True):
        old[which] = torch.where(held if new.ndim == 3 else held[..., None], old[which], new)


def _score_parents(
    scores: Scores,
    baselines: Baselines,
    sources: list[Indicators],
    which: Tensor,
    slot: Tensor,
    parents: Tensor,
) -> None:
    """Test the parent in each `slot`, given the other parents."""
    problem = torch.arange(len(which), device=which.device)
    lag, asset, _ = parents[problem, slot].unbind(-1)
    position = torch.arange(parents.shape[1] - 1, device=which.device)
    others = parents[problem[:, None], position + (position >= slot[:, None])]
    for old, new in zip(scores, _score(baselines, sources, which, others), strict=True):
        old[which, lag, asset] = new[problem, lag, asset]


def _score(baselines: Baselines, sources: list[Indicators], which: Tensor, parents: Tensor) -> Scores:
    history, target = baselines.history, baselines.target[which]
    designs = baselines.designs(which, parents)
    tested = []
    for depth, indicators in enumerate(sources):
        fits = baselines.fit(which, designs, depth, baselines.usable[which])
        size, sign = (
            score_tests(fit, indicators.sums_for(baselines.run[which], fit.daily), history.assets, margin)
            for fit, margin in zip(fits, (SIZE_MARGIN, 0), strict=True)
        )
        tested.append(_combine(*size, *sign))
    best, channels = (torch.stack(parts, -1) for parts in zip(*tested, strict=True))
    best, depth = best.max(-1)
    channel = channels.take_along_dim(depth[..., None, None], -1)[..., 0].argmax(-1)
    allowed = history.timing.allowed(target, history.assets)
    allowed &= (target[:, None] != torch.arange(history.assets, device=target.device))[:, None]
    return Scores(
        best.masked_fill(~allowed, -torch.inf),
        depth.to(torch.uint8),
        channel.to(torch.uint8),
        channels.amax(-1).masked_fill(~allowed[..., None], -torch.inf),
    )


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
