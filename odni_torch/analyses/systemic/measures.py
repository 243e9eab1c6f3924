"""MES, ΔCoVaR and exposure CoVaR, with each day's influence on them.

A day's influence is how much a measure changes, to first order, when the day is counted once more. Summed over
blocks of days, it turns a block bootstrap into one matrix product.
"""

from statistics import NormalDist
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.analyses.systemic.quantile_regression import quantile_regression, quantiles
from odni_torch.core.tails import ascending

MEASURES = ("mes", "delta_covar", "exposure_covar")
# What one day of one problem takes while it is measured.
BYTES_PER_DAY = 200
_ON_THE_LINE = 1e-12


class Estimate(NamedTuple):
    value: Float[Tensor, "problem 1"]
    influence: Float[Tensor, "problem time"]


def block_length(days: int) -> int:
    return round(2 * days ** (1 / 3))


def tail_measures(
    asset: Float[Tensor, "problem time"], market: Float[Tensor, "problem time"], level: float, needed: int
) -> tuple[Float[Tensor, "problem 3"], Float[Tensor, "problem 3 block"], Int[Tensor, " problem"]]:
    """The `MEASURES` as positive losses, each block's influence on them, and the days that both series have.

    A problem with fewer than `needed` days gets NaN.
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
    values = torch.cat([each.value for each in estimates], 1)
    influence = torch.stack([_by_block(each.influence) for each in estimates], 1)
    # A resample with more of an asset's days than usual says no more about it.
    influence -= influence.sum(2, keepdim=True) * (_by_block(seen) / days)[:, None]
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
    slope, residuals = quantile_regression(x, y, seen, level)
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


def _by_block(daily: Tensor) -> Tensor:
    length = block_length(daily.shape[1])
    return torch.nn.functional.pad(daily, (0, -daily.shape[1] % length)).unflatten(1, (-1, length)).sum(2)
