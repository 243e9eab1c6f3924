"""Ranks, with intervals from a block bootstrap of the days."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.core.tails import ascending
from odni_torch.execution.seeds import Streams
from odni_torch.options.systemic import SystemicOptions

CONFIDENCE = 0.95
# What a table holds of each measure, after the measure's name.
FIGURES = ("", "_rank", "_rank_low", "_rank_high")


def extra_draws(
    blocks: int, options: SystemicOptions, device: torch.device
) -> Float[Tensor, "resample block"]:
    """How many more times than once each resample holds each block of days. All assets share the resamples.

    Its product with the blocks' influences on a measure is the measure's error in each resample, to first order.
    """
    draws = Streams.of(options.seed, [0], device).uniform(options.resamples, blocks)[0]
    drawn = (draws * blocks).long()
    return torch.full_like(drawn, -1).scatter_add_(1, drawn, torch.ones_like(drawn)).double()


def by_block(daily: Float[Tensor, "*batch time"], length: int) -> Float[Tensor, "*batch block"]:
    """Sums over blocks of `length` days."""
    return torch.nn.functional.pad(daily, (0, -daily.shape[-1] % length)).unflatten(-1, (-1, length)).sum(-1)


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
    variance = (field - field.nanmean(1, keepdim=True)).square().nanmean(1, keepdim=True)
    # The estimates lie further apart than the truths, by their own errors. Resampling about them as they are
    # would tell equal assets apart, so they are first drawn in to the dispersion that the errors leave unexplained.
    reliability = (1 - noise / variance).nan_to_num(0).clamp(min=0)
    resampled = _ranks(errors.add_((reliability.sqrt() * values)[:, None]), established[:, None])
    ordered, _ = ascending(resampled.mT)
    outside = int((1 - CONFIDENCE) / 2 * errors.shape[1])
    rank = _ranks(values, established)
    ends = [rank, ordered[..., outside].minimum(rank), ordered[..., -1 - outside].maximum(rank)]
    return torch.stack(ends, -1).to(values.dtype).where(known[..., None], torch.nan)


def _ranks(values: Tensor, established: Tensor) -> Tensor:
    """One more than the number of established assets with a larger value."""
    # Each value carries its asset in its last bits, since sorting values is far quicker than finding their order.
    # The assets count down, so that of two equal losses the earlier ranks first.
    assets = values.shape[-1]
    last_bits = 2 ** assets.bit_length() - 1
    keys = values.neg().nan_to_num_(torch.finfo(values.dtype).max).view(torch.int64)
    keys.bitwise_and_(~last_bits).bitwise_or_(torch.arange(assets, device=values.device).flip(0))
    order = assets - 1 - (ascending(keys.view(torch.float64))[0].view(torch.int64) & last_bits)
    counted = established.float().expand_as(order).gather(-1, order)
    return torch.empty_like(counted).scatter_(-1, order, counted.cumsum(-1).sub_(counted).add_(1))
