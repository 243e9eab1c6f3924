"""MES, ΔCoVaR and exposure CoVaR, with each day's influence on them.

A day's influence is how much a measure changes, to first order, when the day is counted once more. Summed over
blocks of days, it turns a block bootstrap into one matrix product.
"""

from statistics import NormalDist
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.analyses.systemic.quantile_lines import quantile_lines
from odni_torch.analyses.systemic.ranks import by_block, extra_draws, rank_intervals
from odni_torch.core.tails import ascending, quantiles
from odni_torch.execution.chunks import CACHE_BYTES, chunk_size, in_chunks
from odni_torch.options.systemic import SystemicOptions

TAIL_MEASURES = ("mes", "delta_covar", "exposure_covar")
# What one day of one problem takes while it is measured.
_BYTES_PER_DAY = 200
# A history is short with fewer tail days than this, unless it is at least half as long as the longest.
_FEWEST_TAIL_DAYS = 25
_ON_THE_LINE = 1e-12


class Estimate(NamedTuple):
    value: Float[Tensor, "problem 1"]
    influence: Float[Tensor, "problem time"]


class RankedMeasures(NamedTuple):
    """`figures` holds each measure's value, its rank, and the two ends of the rank's interval."""

    figures: Float[Tensor, "window asset 3 4"]
    days: Int[Tensor, "window asset"]
    established: Bool[Tensor, "window asset"]


def ranked_measures(
    y: Float[Tensor, "window asset time"],
    market: Float[Tensor, "window time"],
    ranked: Bool[Tensor, "window asset"],
    options: SystemicOptions,
    memory_bytes: int,
) -> RankedMeasures:
    """Measure every asset within each window, and rank those that are `ranked`. Rank 1 is the largest loss."""
    _, assets, length = y.shape
    blocks = -(-length // block_length(length))
    extra, half = extra_draws(blocks, options, y.device), memory_bytes // 2
    problems = chunk_size(_BYTES_PER_DAY * length, half, y.device, "One asset's measures", 2 * CACHE_BYTES)

    def some_windows(windows: slice) -> RankedMeasures:
        def measure(rows: slice) -> tuple[Tensor, Tensor, Tensor]:
            problem = torch.arange(rows.start, rows.stop, device=y.device)
            window, asset = windows.start + problem // assets, problem % assets
            return tail_measures(y[window, asset], market[window], options.level, options.days_needed)

        total = (windows.stop - windows.start) * assets
        parts = zip(*in_chunks(measure, total, problems, "Measuring"), strict=True)
        values, influence, days = (torch.cat(part).unflatten(0, (-1, assets)) for part in parts)
        established = days >= (days.amax(1, keepdim=True) / 2).clamp(max=_FEWEST_TAIL_DAYS / options.level)
        ranks = [
            rank_intervals(value.where(ranked[windows], torch.nan), extra @ of_blocks.mT, established)
            for value, of_blocks in zip(values.unbind(2), influence.unbind(2), strict=True)
        ]
        return RankedMeasures(torch.cat([values[..., None], torch.stack(ranks, 2)], -1), days, established)

    each = 8 * assets * (6 * options.resamples + 6 * blocks)
    size = chunk_size(each, half, y.device, "Resampling the ranks", 2 * CACHE_BYTES)
    pieces = in_chunks(some_windows, len(y), size, "Windows" if len(y) > 1 else None)
    return RankedMeasures(*map(torch.cat, zip(*pieces, strict=True)))


def block_length(days: int) -> int:
    """Days in a block of the bootstrap: enough to keep a spell of turmoil together."""
    return round(2 * days ** (1 / 3))


def tail_measures(
    asset: Float[Tensor, "problem time"], market: Float[Tensor, "problem time"], level: float, needed: int
) -> tuple[Float[Tensor, "problem 3"], Float[Tensor, "problem 3 block"], Int[Tensor, " problem"]]:
    """The `TAIL_MEASURES` as positive losses, each block's influence on them, and the days that both series have.

    MES is the asset's mean loss on the market's worst `level` of days. ΔCoVaR is how far the market's quantile at
    `level` drops when the asset goes from its median to its own quantile, by quantile regression, and exposure CoVaR
    is the same with the two exchanged. A problem with fewer than `needed` days gets NaN.
    """
    seen = (asset + market).isfinite()
    asset, market = (series.where(seen, 0) for series in (asset, market))
    days = seen.sum(1, keepdim=True)
    width = _bandwidth(level, days)
    (own_fall, _), (market_fall, threshold) = (
        _fall(series, seen, level, width) for series in (asset, market)
    )
    estimates = (
        _shortfall(asset, market, seen, threshold),
        _product(_slope(asset, market, seen, level, width), own_fall),
        _product(_slope(market, asset, seen, level, width), market_fall),
    )
    length = block_length(seen.shape[1])
    values = torch.cat([each.value for each in estimates], 1)
    influence = torch.stack([by_block(each.influence, length) for each in estimates], 1)
    # A resample with more of an asset's days than usual says no more about it.
    influence -= influence.sum(2, keepdim=True) * (by_block(seen.double(), length) / days)[:, None]
    values = values.where((days >= needed) & values.isfinite(), torch.nan)
    return values, influence.nan_to_num_(0, 0, 0), days[:, 0]


def _shortfall(asset: Tensor, market: Tensor, seen: Tensor, threshold: Tensor) -> Estimate:
    """The asset's mean loss on the days when the market is below `threshold`."""
    worst = (market < threshold) & seen
    count = worst.sum(1, keepdim=True)
    own, markets = ((series * worst).sum(1, keepdim=True) / count for series in (asset, market))
    # A further bad day pushes out one at the threshold, where the asset loses in proportion.
    pushed_out = own * (threshold / markets).clamp(0, 1)
    return Estimate(-own, (pushed_out - asset).mul_(worst).div_(count))


def _fall(series: Tensor, seen: Tensor, level: float, width: Tensor) -> tuple[Estimate, Tensor]:
    """The distance from the median down to the quantile at `level`, and that quantile."""
    ordered, days = ascending(series.where(seen, torch.nan))
    levels = (level - width, level, level + width, 0.4, 0.5, 0.6)
    below, tail, above, under, median, over = quantiles(ordered, days, levels).split(1, 1)
    tail_gap, median_gap = (above - below) / (2 * width * days), (over - under) / (0.2 * days)
    influence = ((series <= tail) * tail_gap).sub_((series <= median) * median_gap).mul_(seen)
    return Estimate(median - tail, influence), tail


def _slope(x: Tensor, y: Tensor, seen: Tensor, level: float, width: Tensor) -> Estimate:
    """The quantile regression's slope. Its Hessian is Powell's, from a kernel on the residuals."""
    slope, residuals = quantile_lines(x, y, seen, level)
    below, above = quantiles(*ascending(residuals), (level - width, level + width)).split(1, 1)
    scale = (above - below) / 2
    distance = (residuals / scale).abs_()
    # The line passes through two points, often the furthest out. Counting them would overstate its precision.
    near = (1.5 - distance).clamp_(min=0).mul_(distance > _ON_THE_LINE)
    centred = x - (near * x).sum(1, keepdim=True) / near.sum(1, keepdim=True)
    hessian = (near * centred.square()).sum(1, keepdim=True) / (1.5**2 * scale)
    return Estimate(slope, centred.mul_(level * seen - (residuals < 0).double()).div_(hessian))


def _product(first: Estimate, second: Estimate) -> Estimate:
    influence = (first.influence * second.value).addcmul_(second.influence, first.value)
    return Estimate(first.value * second.value, influence)


def _bandwidth(level: float, days: Tensor) -> Tensor:
    """How far either side of `level` a density is read (Hall and Sheather, 1988)."""
    normal = NormalDist()
    z = normal.inv_cdf(level)
    constant = 1.96**2 * 1.5 * normal.pdf(z) ** 2 / (2 * z**2 + 1)
    return (constant / days.double()).pow(1 / 3).clamp(max=0.8 * level)
