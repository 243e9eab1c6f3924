"""The measures of every asset in every window, ranked, with block-bootstrap intervals for the ranks."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.analyses.systemic.measures import BYTES_PER_DAY, block_length, tail_measures
from odni_torch.core.tails import ascending
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.execution.seeds import Streams
from odni_torch.options.systemic import SystemicOptions

CONFIDENCE = 0.95
# A history is short with fewer tail days than this, unless it is at least half as long as the longest.
_TAIL_DAYS = 25
_CPU_BYTES = 48 * 2**20


class Ranked(NamedTuple):
    """`figures` holds each measure's value, its rank, and the two ends of the rank's interval."""

    figures: Float[Tensor, "window asset 3 4"]
    days: Int[Tensor, "window asset"]
    established: Bool[Tensor, "window asset"]


def ranked_measures(
    y: Float[Tensor, "window asset time"],
    market: Float[Tensor, "window time"],
    options: SystemicOptions,
    budget: int,
) -> Ranked:
    """Measure and rank the assets within each window. Rank 1 is the largest loss."""
    _, assets, length = y.shape
    blocks = -(-length // block_length(length))
    draws = Streams.of(options.seed, [0], y.device).uniform(options.resamples, blocks)[0]
    # How many more times than once each resample holds each block. All assets share the resamples.
    extra = torch.full_like(draws, -1).scatter_add_(1, (draws * blocks).long(), torch.ones_like(draws))
    problems = chunk_size(BYTES_PER_DAY * length, budget // 2, y.device, "One asset's measures", _CPU_BYTES)

    def some_windows(windows: slice) -> Ranked:
        def measure(rows: slice) -> tuple[Tensor, Tensor, Tensor]:
            problem = torch.arange(rows.start, rows.stop, device=y.device)
            window, asset = windows.start + problem // assets, problem % assets
            return tail_measures(y[window, asset], market[window], options.level, options.days_needed)

        total = (windows.stop - windows.start) * assets
        parts = zip(*in_chunks(measure, total, problems, "Measuring"), strict=True)
        values, influence, days = (torch.cat(part).unflatten(0, (-1, assets)) for part in parts)
        established = days >= (days.amax(1, keepdim=True) / 2).clamp(max=_TAIL_DAYS / options.level)
        ranked = [
            rank_intervals(value, extra @ by_block.mT, established)
            for value, by_block in zip(values.unbind(2), influence.unbind(2), strict=True)
        ]
        return Ranked(torch.cat([values[..., None], torch.stack(ranked, 2)], -1), days, established)

    each = 8 * assets * (6 * options.resamples + 6 * blocks)
    size = chunk_size(each, budget // 2, y.device, "Resampling the ranks", max(each, _CPU_BYTES))
    pieces = in_chunks(some_windows, len(y), size, "Windows" if len(y) > 1 else None)
    return Ranked(*map(torch.cat, zip(*pieces, strict=True)))


def rank_intervals(
    values: Float[Tensor, "window asset"],
    errors: Float[Tensor, "window resample asset"],
    established: Bool[Tensor, "window asset"],
) -> Float[Tensor, "window asset 3"]:
    """Ranks and the ends of their intervals, from each resample's `errors`. A missing value has none.

    An asset that is not `established` is placed among those that are, and pushes none of them down.
    """
    known = values.isfinite()
    established = established & known
    errors = errors - errors.where(established[:, None], torch.nan).nanmean(2, keepdim=True)
    noise = errors.square().mean(1).where(established, torch.nan).nanmean(1, keepdim=True)
    field = values.where(established, torch.nan)
    spread = (field - field.nanmean(1, keepdim=True)).square().nanmean(1, keepdim=True)
    # The estimates lie further apart than the truths, by their own errors. Resampling about them as they are
    # would tell equal assets apart, so they are first drawn in to the spread that the errors leave unexplained.
    reliability = (1 - noise / spread).nan_to_num(0).clamp(min=0)
    resampled = _ranks(errors.add_((reliability.sqrt() * values)[:, None]), established[:, None])
    ordered, _ = ascending(resampled.mT)
    outside = int((1 - CONFIDENCE) / 2 * errors.shape[1])
    rank = _ranks(values, established)
    ends = [rank, ordered[..., outside].minimum(rank), ordered[..., -1 - outside].maximum(rank)]
    return torch.stack(ends, -1).to(values.dtype).where(known[..., None], torch.nan)


def _ranks(values: Tensor, established: Tensor) -> Tensor:
    """One more than the number of established assets with a larger value."""
    order = values.nan_to_num(-torch.inf).argsort(dim=-1, descending=True, stable=True)
    counted = established.float().expand_as(order).gather(-1, order)
    return torch.empty_like(counted).scatter_(-1, order, counted.cumsum(-1).sub_(counted).add_(1))
