"""Returns to tail events (Eqs. 5-7)."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor


def tail_events(
    y: Float[Tensor, "*batch time asset"], upper: float, lower: float, known: int | None = None
) -> Bool[Tensor, "*batch time channel"]:
    """Upper tails, then lower tails, holding the shares `upper` and `lower` of each asset's observations.

    NaN is missing, and is never an event. The thresholds come from the first `known` rows, or from all.
    """
    series = y.mT.contiguous()
    counts = _count(~series[..., :known].isnan())
    up, down = (
        side <= _threshold(side[..., :known], counts, share)
        for side, share in ((-series, upper), (series, lower))
    )
    both = up & down
    return torch.cat([up ^ both, down ^ both], -2).mT.contiguous()


def _threshold(series: Tensor, counts: Tensor, share: float) -> Tensor:
    """The largest value that belongs to the lower tail."""
    # Values at or below the interpolated quantile are those up to this order statistic.
    # The nudge keeps a product such as 100 * 0.29 from rounding below its whole number.
    position = ((counts - 1).clamp(min=0) * share + 1e-9).long()
    depth = int((series.shape[-1] - 1) * share + 1e-9) + 1
    smallest = series.topk(depth, largest=False).values  # NaN sorts last
    threshold = smallest.gather(-1, position)
    below, through = _count(smallest < threshold), _count(series <= threshold)
    # A block of ties joins whole or not at all, whichever leaves the rate nearer the share.
    joins = (through == below + 1) | (through + below <= 2 * share * counts + 1e-9)
    just_under = threshold.nextafter(threshold.new_full((), -torch.inf))
    return torch.where(joins, threshold, just_under)


def _count(flags: Tensor) -> Tensor:
    return flags.view(torch.uint8).sum(-1, keepdim=True, dtype=torch.int32).double()
