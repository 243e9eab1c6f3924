"""Lifts: how many times likelier a target's tail event is after a source's than on any day."""

from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.core.problems import Lagged
from odni_torch.core.timing import Timing
from odni_torch.core.weights import by_channel


def lift(probability: Any, rate: Any) -> Any:
    """A probability given the source's event (Eq. 8) over the target's plain rate; for arrays or tensors."""
    return probability / rate


class PairCounts(NamedTuple):
    """The source's events while the target was quiet, those that the target's followed, and its plain rate."""

    exposed: Float[Tensor, "run lag 4 asset asset"]
    followed: Float[Tensor, "run lag 4 asset asset"]
    rate: Float[Tensor, "run 1 4 asset 1"]

    @property
    def probability(self) -> Tensor:
        """Eq. 8, and NaN where a pair is never at risk."""
        return self.followed / self.exposed

    @property
    def lift(self) -> Tensor:
        return lift(self.probability, self.rate)


def pair_counts(
    events: Bool[Tensor, "run time channel"], observed: Bool[Tensor, "run time asset"] | None, timing: Timing
) -> PairCounts:
    lagged, channels = Lagged(events, observed, timing), events.shape[-1]
    counts = lagged.counts(torch.arange(channels, device=events.device))
    exposed, followed = (
        by_channel(each[..., lagged.columns].double().unflatten(-1, (-1, channels)).transpose(1, 2))
        for each in (counts.exposed, counts.followed)
    )
    return PairCounts(exposed, followed, target_rates(lagged.rate))


def target_rates(rate: Float[Tensor, "run channel"]) -> Float[Tensor, "run 1 4 asset 1"]:
    """Each channel's rate of events, laid out to divide probabilities by lag, channel, target and source."""
    return by_channel(rate[..., None].expand(-1, -1, 2))[:, None]
