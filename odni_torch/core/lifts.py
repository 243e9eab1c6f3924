"""Lifts: how many times likelier a target's tail event is after a source's than on any day."""

from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.core.problems import Lagged
from odni_torch.core.timing import Timing
from odni_torch.core.weights import by_channel


def lift(probability: Any, rate: Any) -> Any:
    """A probability given the source's event (Eq. 8) over the target's plain rate; for arrays or tensors."""
    return probability / rate


def conditional_probabilities(
    events: Bool[Tensor, "run time channel"], observed: Bool[Tensor, "run time asset"] | None, timing: Timing
) -> tuple[Float[Tensor, "run lag 4 asset asset"], Float[Tensor, "run 1 4 asset 1"]]:
    """Eq. 8 for every pair, NaN where it is never at risk; and each target's plain rate."""
    lagged, channels = Lagged(events, observed, timing), events.shape[-1]
    counts = lagged.counts(torch.arange(channels, device=events.device))
    probability = (counts.followed / counts.exposed)[..., lagged.columns].unflatten(-1, (-1, channels))
    return by_channel(probability.transpose(1, 2)), target_rates(lagged.rate)


def target_rates(rate: Float[Tensor, "run channel"]) -> Float[Tensor, "run 1 4 asset 1"]:
    """Each channel's rate of events, laid out to divide probabilities by lag, channel, target and source."""
    return by_channel(rate[..., None].expand(-1, -1, 2))[:, None]
