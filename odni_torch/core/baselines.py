"""The volatility baselines of a tile of targets, refitted as parents come and go.

A target's day is up, down or quiet. That likelihood splits into two independent logistic regressions:
*size* (is there a tail event?) and *sign* (if so, which tail?).
"""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.history import FOOTPRINT, TILTING, History
from odni_torch.core.logistic import RIDGE, Logistic, fit_logistic
from odni_torch.core.problems import event_days

# A parent is (lag position, asset, depth position); an empty slot is all -1.
Parents = Int[Tensor, "problem slot 3"]
PER_PARENT = FOOTPRINT + 2


class Designs(NamedTuple):
    size: Float[Tensor, "problem feature time"]
    sign: Float[Tensor, "problem feature time"]

    def chances(self, size: Tensor, sign: Tensor) -> Float[Tensor, "problem 2 time"]:
        """Each day's probability of the upper and of the lower tail, given both models' coefficients."""
        either, up = (
            (weights[:, None] @ design).sigmoid_() for weights, design in zip((size, sign), self, strict=True)
        )
        return torch.cat([either * up, either * (1 - up)], 1)


class Baselines:
    """Problems run over runs, then targets. Methods take the positions `which` of some of them."""

    def __init__(self, history: History, targets: Int[Tensor, " target"], own_depth: int) -> None:
        runs = len(history.x)
        self.history = history
        self.run = torch.arange(runs, device=targets.device).repeat_interleave(len(targets))
        self.target = targets.repeat(runs)
        direction = history.direction(self.run, self.target, own_depth)
        self.directed = direction.shape[1] + TILTING
        self.features = torch.cat([direction, history.volatility(targets)], 1)
        self.usable = history.usable(self.run, self.target)

    def designs(self, which: Tensor, parents: Parents) -> Designs:
        """The features of both models, with each parent's footprint last."""
        if not parents.shape[1]:
            features = self.features if len(which) == len(self.run) else self.features.index_select(0, which)
            return Designs(features, features[:, : self.directed])
        lag, asset, depth = parents.flatten(0, 1).unbind(-1)
        run = self.run[which].repeat_interleave(parents.shape[1])
        marks = self.history.footprints(run, asset.clamp(min=0), depth, lag) * (asset >= 0)[:, None, None]
        marks, features = marks.unflatten(0, parents.shape[:2]), self.features.index_select(0, which)
        # A trigger that adds a fixed chance multiplies the odds more in calm times. Without this term the
        # misfit is credited to assets that move with the parent.
        level = features[:, None, self.directed - TILTING, None]
        marks = torch.cat([marks, marks[:, :, -2:] * level], 2).flatten(1, 2)
        return Designs(torch.cat([features, marks], 1), torch.cat([features[:, : self.directed], marks], 1))

    def tails(self, which: Tensor, depth: int) -> Tensor:
        """The targets' own events [problem, 2, time], over all rows."""
        return self.history.events[depth].unflatten(1, (2, -1))[self.run[which], :, self.target[which]]

    def fit(
        self,
        which: Tensor,
        designs: Designs,
        depth: int,
        usable: Tensor,
        starts: list[Tensor] | None = None,
        ridge: float = RIDGE,
    ) -> tuple[Logistic, Logistic]:
        """Both models at one depth, on the `usable` days."""
        tails = self.tails(which, depth)[..., self.history.timing.first :]
        up, down = (tails & (usable > 0)[:, None]).unbind(1)
        size = fit_logistic(designs.size, (up | down).double(), usable, starts[0] if starts else None, ridge)
        days, real = event_days((up | down)[None])
        on_events = designs.sign.gather(2, days[:, None].expand(-1, designs.sign.shape[1], -1))
        rose = (up.gather(1, days) & real).double()
        sign = fit_logistic(on_events, rose, real.double(), starts[1] if starts else None, ridge)
        daily = sign.daily.new_zeros(*sign.daily.shape[:2], usable.shape[1])
        return size, sign._replace(
            daily=daily.scatter_add_(2, days[:, None].expand_as(sign.daily), sign.daily)
        )
