"""Each asset's most extreme days in every rolling window, without sorting each window afresh."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.tails import edge_joins, edge_rank


class WindowEvents(NamedTuple):
    """Events as days of their window, the lower tail first. Padding is not `real`, and points at other days."""

    day: Int[Tensor, "window tail asset event"]
    real: Bool[Tensor, "window tail asset event"]


def tail_days(
    spans: Float[Tensor, "span asset time"], counts: Int[Tensor, "window asset"], days: int, share: float
) -> WindowEvents:
    """The tail events of `core.tails`, each tail with this `share`, in every window of `days` rows of each span.

    `counts` are the windows' numbers of observations, and 0 for an asset that takes no part.
    """
    counts = counts[:, None, :, None]
    edges = edge_rank(counts, share).expand(-1, 2, -1, 1)
    usual = int(days * share) + 1
    # One value past the edge shows whether any tie with it. If so, ties can at most double the tail.
    for depth in (usual + 1, 2 * usual + 1):
        ordered, day = _most_extreme(spans, days, min(depth, days))
        edge = ordered.gather(-1, edges)
        if not ((ordered[..., -1:] == edge) & (counts > 0)).any():
            break
    beyond, through = ordered < edge, ordered <= edge
    joins = edge_joins(beyond.sum(-1, True), through.sum(-1, True), counts, share)
    real = through.where(joins, beyond) & (counts > 0)
    widest = max(int(real.sum(-1).max()), 1)
    return WindowEvents(day[..., :widest], real[..., :widest])


def _most_extreme(spans: Float[Tensor, "span asset time"], days: int, depth: int) -> tuple[Tensor, Tensor]:
    """The `depth` lowest values of each window and of its negative, in order, and their days in the window."""
    per_span = spans.shape[-1] - days + 1
    signed = torch.stack([spans, -spans], 1).nan_to_num_(torch.inf)
    # A window lacks per_span - 1 of its span's days, so these hold all that it needs.
    values, times = signed.topk(depth + per_span - 1, largest=False)
    offsets = torch.arange(per_span, device=spans.device, dtype=torch.int32)[:, None, None, None]
    day = times.int()[:, None] - offsets
    rank = ((day >= 0) & (day < days)).cumsum(-1, dtype=torch.int32)
    wanted = torch.arange(1, depth + 1, device=spans.device, dtype=torch.int32)
    places = torch.searchsorted(rank, wanted.expand(*rank.shape[:-1], -1).contiguous())
    ordered = values[:, None].expand_as(day).gather(-1, places)
    return ordered.flatten(0, 1), day.gather(-1, places).flatten(0, 1).long()
