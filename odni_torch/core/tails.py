"""Returns to tail events (Eqs. 5-7)."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor


def tail_events(
    y: Float[Tensor, "*batch time asset"], upper: float, lower: float
) -> Bool[Tensor, "*batch time channel"]:
    """Upper tails, then lower tails, holding the shares `upper` and `lower` of each asset's observations.

    NaN is missing, and is never an event.
    """
    series = y.mT.contiguous()
    counts = _count(series == series)
    up, down = _lower_tail(-series, counts, upper), _lower_tail(series, counts, lower)
    both = up & down
    return torch.cat([up ^ both, down ^ both], -2).mT.contiguous()


def _lower_tail(series: Tensor, counts: Tensor, share: float) -> Tensor:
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
    return series <= torch.where(joins, threshold, just_under)


def _count(flags: Tensor) -> Tensor:
    return flags.view(torch.uint8).sum(-1, keepdim=True, dtype=torch.int32).double()
