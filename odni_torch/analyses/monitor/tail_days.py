"""Each asset's most extreme days in every rolling window, without sorting each window afresh."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor


class TailDays(NamedTuple):
    """Events as days of their window, the lower tail first. Padding is not `real`, and points at other days."""

    day: Int[Tensor, "window tail asset event"]
    real: Bool[Tensor, "window tail asset event"]


def tail_size(observations: int, share: float) -> int:
    """How many of this many observations lie at or beyond their quantile `share`."""
    return int((observations - 1) * share + 1e-9) + 1


def tail_days(
    spans: Float[Tensor, "span asset time"], counts: Int[Tensor, "window asset"], days: int, share: float
) -> TailDays:
    """The share `share` of lowest and of highest values in every window of `days` rows within each span.

    `counts` are the windows' numbers of observations, and 0 for an asset that takes no part. Values that tie
    with the first one outside a tail stay outside, so a frozen price has no events.
    """
    per_span, depth = spans.shape[-1] - days + 1, tail_size(days, share)
    signed = torch.stack([spans, -spans], 1).nan_to_num_(torch.inf)
    # A window lacks per_span - 1 of its span's days, so these hold its tail and the next value.
    values, times = signed.topk(min(depth + per_span, signed.shape[-1]), largest=False)
    offsets = torch.arange(per_span, device=spans.device, dtype=torch.int32)[:, None, None, None]
    day = times.int()[:, None] - offsets
    rank = ((day >= 0) & (day < days)).cumsum(-1, dtype=torch.int32)
    wanted = torch.arange(1, depth + 2, device=spans.device, dtype=torch.int32)
    places = torch.searchsorted(rank, wanted.expand(*rank.shape[:-1], -1).contiguous())
    ordered = values[:, None].expand_as(day).gather(-1, places).flatten(0, 1)
    sizes = (((counts - 1).double() * share + 1e-9).long() + 1) * (counts > 0)
    first_outside = ordered.gather(-1, sizes[:, None, :, None].expand(-1, 2, -1, 1))
    return TailDays(day.gather(-1, places[..., :-1]).flatten(0, 1).long(), ordered[..., :-1] < first_outside)
