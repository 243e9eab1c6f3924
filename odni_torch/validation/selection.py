"""The two ways to select channel links, and the lifts that they are judged by."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.core.discoveries import by_weight, share_of
from odni_torch.core.problems import Lagged
from odni_torch.core.timing import Timing
from odni_torch.core.weights import by_channel, without_diagonal
from odni_torch.network.fitting import estimate
from odni_torch.network.links import find_links
from odni_torch.options.infer import InferOptions
from odni_torch.options.validation import PAPER_SHARE

SELECTIONS = ("top", "fdr")
Mask = Bool[Tensor, "run lag 4 target source"]
Values = Float[Tensor, "run lag 4 target source"]


@dataclass(frozen=True)
class Selector:
    """Selects links in any batch of markets. A link is a pair, a channel and the pair's best lag."""

    options: InferOptions
    timing: Timing
    budget: int

    def top(self, y: Float[Tensor, "run time asset"]) -> tuple[Mask, Values]:
        """The paper's selection, by weight within each channel; and every pair's lift."""
        fit, assets = estimate(y, self.options, self.budget, timing=self.timing), y.shape[-1]
        shape = (len(y), len(fit.lags), 4, assets, assets)
        weight, lag = fit.channels.view(shape).max(1, keepdim=True)
        count = self.options.top or share_of(assets * (assets - 1), self.options.share or PAPER_SHARE)
        chosen = without_diagonal(by_weight(weight, self.options.threshold, count))
        lifts = by_channel(fit.p_cond).view(shape) / _per_target(fit.rate)
        return chosen & (lag == self._positions(y)), lifts

    def fdr(self, y: Float[Tensor, "run time asset"], controls: Tensor | None) -> tuple[Mask, Tensor]:
        """The channel links that pass the false discovery rate; and the asset pairs that do."""
        links = find_links(y, self.options, self.budget, timing=self.timing, controls=controls)
        lags = links.lag.new_tensor(self.timing.lags)[self._positions(y)]
        chosen = without_diagonal(links.channel_q_value <= self.options.fdr)
        return chosen[:, None] & (links.lag[:, None, None] == lags), links.selected

    def _positions(self, y: Tensor) -> Tensor:
        return torch.arange(len(self.timing.lags), device=y.device)[:, None, None, None]


def conditionals(events: Tensor, observed: Tensor, timing: Timing) -> tuple[Values, Values]:
    """Eq. 8 and the target's plain rate, for every pair; NaN where a pair is never at risk."""
    lagged, channels = Lagged(events, observed, timing), events.shape[-1]
    counts = lagged.counts(torch.arange(channels, device=events.device))
    chance = (
        (counts.followed / counts.exposed)[..., lagged.columns].unflatten(-1, (-1, channels)).transpose(1, 2)
    )
    chance = by_channel(chance)
    return chance, _per_target(lagged.rate).expand_as(chance)


def _per_target(rate: Float[Tensor, "run channel"]) -> Tensor:
    return by_channel(rate[..., None].expand(-1, -1, 2))[:, None]


def mean_over(values: Values, chosen: Mask) -> Float[Tensor, "run 4"]:
    """Each channel's mean over the chosen links that have a value; NaN if there are none."""
    chosen = chosen & values.isfinite()
    return torch.where(chosen, values, 0).sum((1, 3, 4)) / chosen.sum((1, 3, 4))
