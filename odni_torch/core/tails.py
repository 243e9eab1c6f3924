"""Returns to tail events (Eqs. 5-7)."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

# Keeps a product such as 100 * 0.29 from rounding below its whole number.
_NUDGE = 1e-9


def tail_events(
    y: Float[Tensor, "*batch time asset"], upper: float, lower: float, known: int | None = None
) -> Bool[Tensor, "*batch time channel"]:
    """Upper tails, then lower tails, holding the shares `upper` and `lower` of each asset's observations.

    NaN is missing, and is never an event. The thresholds come from the first `known` rows, or from all.
    """
    series = y.mT
    high, low = thresholds(*ascending(series[..., :known]), upper, lower)
    # Each channel's days lie together in memory, which is how the fit and the link test read them.
    events = torch.empty(*series.shape[:-2], 2, *series.shape[-2:], dtype=torch.bool, device=y.device)
    torch.ge(series, high, out=events[..., 0, :, :])
    torch.le(series, low, out=events[..., 1, :, :])
    return events.flatten(-3, -2).mT


def ascending(
    series: Float[Tensor, "*batch time"],
) -> tuple[Float[Tensor, "*batch time"], Int[Tensor, "*batch 1"]]:
    """Each series' observations in ascending order, then infinity for each NaN; and how many are observed."""
    # Devices disagree on where NaN sorts, so none is sorted.
    ordered = torch.nan_to_num(series, torch.inf, out=series.new_empty(series.shape))
    if ordered.device.type == "cpu":
        # NumPy sorts with vector instructions, fifteen times as fast as torch, and here in the same memory.
        ordered.numpy().sort()
    else:
        ordered = ordered.sort().values
    return ordered, torch.searchsorted(ordered, ordered.new_full((*ordered.shape[:-1], 1), torch.inf))


def thresholds(
    ordered: Float[Tensor, "*batch time"], counts: Int[Tensor, "*batch 1"], upper: float, lower: float
) -> tuple[Float[Tensor, "*batch 1"], Float[Tensor, "*batch 1"]]:
    """The least value of the upper tail and the greatest of the lower, from what `ascending` gives.

    No value is in both tails. A series with no observations gets NaN, which no value reaches.
    """
    last, infinity = (counts - 1).clamp(min=0), ordered.new_full((), torch.inf)

    def depth(share: float) -> Tensor:
        # The values at or beyond the interpolated quantile are those up to this order statistic.
        return (last.double() * share + _NUDGE).long()

    def joins(beyond: Tensor, through: Tensor, share: float) -> Tensor:
        # A block of ties joins whole or not at all, whichever leaves the rate nearer the share.
        return (through == beyond + 1) | (through + beyond <= 2 * share * counts.double() + _NUDGE)

    ends = ordered.gather(-1, torch.cat([last - depth(upper), depth(lower)], -1))
    below, through = torch.searchsorted(ordered, ends), torch.searchsorted(ordered, ends, right=True)
    high, low = ends.chunk(2, -1)
    high = high.where(
        joins(counts - through[..., :1], counts - below[..., :1], upper), high.nextafter(infinity)
    )
    low = low.where(joins(below[..., 1:], through[..., 1:], lower), low.nextafter(-infinity))
    high, low = high.maximum(low.nextafter(infinity)), low.minimum(high.nextafter(-infinity))
    return high.where(counts > 0, torch.nan), low.where(counts > 0, torch.nan)
