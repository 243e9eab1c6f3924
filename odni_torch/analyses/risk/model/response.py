"""How the last rows shift an asset's next return and widen it: a regression on all assets, and then the links."""

from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.analyses.risk.model.scale import Signals


@dataclass(frozen=True, eq=False)
class Parents:
    """The linked sources of the assets `target`, the best supported first. An empty slot has the source -1."""

    target: Int[Tensor, " target"]
    source: Int[Tensor, "target slot"]
    lag: Int[Tensor, "target slot"]

    def covariates(self, signals: Signals) -> Float[Tensor, "target slot 3 column"]:
        """Each parent's surge, crash, and return over the target's scale."""
        covariates = signals.lagged(self.source, self.lag).mul_((self.source >= 0)[..., None, None])
        covariates[:, :, 2] /= signals.scale[self.target, None]
        return covariates

    def take(self, part: slice) -> "Parents":
        return Parents(self.target[part], self.source[part], self.lag[part])


@dataclass(frozen=True, eq=False)
class Mean:
    """A regression on the last row: the asset's own return, the controls, and factors of all returns and sizes.

    Sizes enter beside returns because falls may spread more than rises do. `size_weight` is their weight.
    """

    loadings: Float[Tensor, "factor asset"]
    slopes: Float[Tensor, "asset covariate"]
    size_weight: float

    def shared(self, signals: Signals) -> Float[Tensor, "shared column"]:
        """The covariates that are the same for every asset."""
        surprise = (signals.moves.abs() - signals.scale).mul_(self.size_weight)
        return torch.cat([signals.controls, self.loadings @ signals.moves, self.loadings @ surprise])

    def of(self, signals: Signals) -> Float[Tensor, "asset column"]:
        return (self.slopes[:, 1:] @ self.shared(signals)).addcmul_(self.slopes[:, :1], signals.moves)

    def due_to(self, signals: Signals, target: Tensor, source: Tensor) -> Float[Tensor, "target slot"]:
        """What each source's last move adds to its target's mean, against no move."""
        on_factors = self.slopes[target, -2 * len(self.loadings) :].unflatten(1, (2, 1, len(self.loadings)))
        on_move, on_size = (on_factors * self.loadings.T[source][:, None]).sum(-1).unbind(1)
        move = signals.moves[source, -1]
        return on_move * move + on_size * self.size_weight * move.abs()


@dataclass(frozen=True, eq=False)
class Response:
    """The mean and the scale of the next standardised return.

    Each parent's surge, crash and return shift the target's return by `shifts`, in scales. Its surge and crash add
    `widenings` to the logarithm of the scale. Only a model saved in format 2 has a `doubt`: a share of the mean
    that it adds to the scale.
    """

    mean: Mean
    parents: Parents
    shifts: Float[Tensor, "target slot 3"]
    widenings: Float[Tensor, "target slot 2"]
    doubt: float = 0.0

    def effects(self, signals: Signals, part: slice = slice(None)) -> tuple[Tensor, Tensor]:
        """Each parent's shift and widening, ``[target, slot, column]``."""
        covariates = self.parents.take(part).covariates(signals)
        shift = (covariates * self.shifts[part, ..., None]).sum(-2)
        return shift, (covariates[..., :2, :] * self.widenings[part, ..., None]).sum(-2)

    def moments(self, signals: Signals) -> tuple[Tensor, Tensor]:
        """The mean and the scale, ``[asset, column]``."""
        mean, scale = self.sure_moments(signals)
        return mean, self.with_doubt(mean, scale)

    def sure_moments(self, signals: Signals) -> tuple[Tensor, Tensor]:
        """`moments` if the mean were known exactly."""
        mean, scale = self.mean.of(signals), signals.scale.clone()
        linked, slots = self.parents.source.shape
        # With as many parents at a time as there are assets, this takes no more memory than advancing does.
        size = max(scale.shape[-2] // max(slots, 1), 16)
        for start in range(0, linked, size):
            part = slice(start, start + size)
            target, (shift, widening) = self.parents.target[part], self.effects(signals, part)
            mean[target] += shift.sum(-2) * scale[target]
            scale[target] *= widening.sum(-2).exp_()
        return mean, scale

    def with_doubt(self, mean: Tensor, scale: Tensor) -> Tensor:
        """`scale`, widened where a large move is expected."""
        return scale.hypot(self.doubt * mean) if self.doubt else scale
