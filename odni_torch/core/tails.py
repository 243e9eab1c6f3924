"""Returns to tail events (Eqs. 5-7): the one rule for what a tail day is.

A tail with the share s of n observations holds the floor((n - 1) s) + 1 most extreme, which are those at or
beyond the interpolated quantile. Rounded prices give many equal returns, and a block of them at the tail's edge
joins whole or not at all, whichever leaves the tail's rate nearer to s.
"""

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
    ends = ordered.gather(-1, torch.cat([last - edge_rank(counts, upper), edge_rank(counts, lower)], -1))
    below, through = torch.searchsorted(ordered, ends), torch.searchsorted(ordered, ends, right=True)
    high, low = ends.chunk(2, -1)
    high_joins = edge_joins(counts - through[..., :1], counts - below[..., :1], counts, upper)
    high = high.where(high_joins, high.nextafter(infinity))
    low = low.where(edge_joins(below[..., 1:], through[..., 1:], counts, lower), low.nextafter(-infinity))
    high, low = high.maximum(low.nextafter(infinity)), low.minimum(high.nextafter(-infinity))
    return high.where(counts > 0, torch.nan), low.where(counts > 0, torch.nan)


def edge_rank(counts: Tensor, share: float) -> Tensor:
    """The rank, from 0 for the most extreme, of the value at the edge of a tail among `counts` observations."""
    return ((counts - 1).clamp(min=0).double() * share + _NUDGE).long()


def edge_joins(beyond: Tensor, through: Tensor, counts: Tensor, share: float) -> Tensor:
    """Whether the values that equal a tail's edge belong to it: `beyond` lie past them, and `through` include them."""
    return (through == beyond + 1) | (through + beyond <= 2 * share * counts.double() + _NUDGE)


def quantiles(
    ordered: Float[Tensor, "*batch time"], counts: Int[Tensor, "*batch 1"], levels: tuple[float | Tensor, ...]
) -> Float[Tensor, "*batch level"]:
    """Interpolated quantiles, as NumPy's, from what `ascending` gives."""
    last = (counts - 1).clamp(min=0).to(ordered.dtype)
    position = torch.cat([level * last for level in levels], -1)
    low, high = (ordered.gather(-1, end.long()) for end in (position.floor(), position.ceil()))
    return low.lerp(high, position.frac())
