"""Exact quantile regressions on one variable, thousands at a time.

The best line passes through two of the points. The best line through one point has a weighted quantile of the
slopes to the others, so each step turns the line about the point that the last step reached (Wesolowsky, 1981).
Only the lowest points take part: the rest enter as one sum, provided that they end up above the line (Portnoy
and Koenker, 1997).
"""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.core.tails import ascending, quantiles

_MOST_TURNS = 60
# As a share of the mean size. With three points on one line, turning about two of them could miss a way down.
_JITTER = 1e-10


def quantile_lines(
    x: Float[Tensor, "problem time"],
    y: Float[Tensor, "problem time"],
    seen: Bool[Tensor, "problem time"],
    level: float,
) -> tuple[Float[Tensor, "problem 1"], Float[Tensor, "problem time"]]:
    """The slope and the residuals of the line with the share `level` of the `seen` points below it.

    `x` and `y` are 0 where they are not seen, and the residuals infinite. A constant `x` gets NaN.
    """
    days = x.shape[1]
    count = seen.sum(1, keepdim=True).clamp(min=1)
    x = (x - x.sum(1, keepdim=True) / count).mul_(seen)
    squares = x.square().sum(1, keepdim=True).clamp(min=1e-300)
    slope = (x * y).sum(1, keepdim=True) / squares
    jitter = torch.arange(days, dtype=y.dtype, device=y.device).square_().sin_()
    y = torch.addcmul(y, _JITTER * y.abs().sum(1, keepdim=True) / count, jitter).masked_fill_(
        ~seen, torch.inf
    )
    # The line is least certain far from the centre, so points there are kept more readily.
    reach = x.abs().div_((squares / count).sqrt()).add_(2)
    kept = min(days, int(2.5 * level * days) + 24)
    slope, residuals, solved = _solve(x, y, torch.addcmul(y, slope, x, value=-1), reach, count, level, kept)
    while kept < days and len(again := (~solved).nonzero()[:, 0]):
        kept = min(days, 3 * kept)
        guess = residuals[again].nan_to_num(torch.inf, torch.inf)
        found = _solve(x[again], y[again], guess, reach[again], count[again], level, kept)
        slope[again], residuals[again], solved[again] = found
    return slope.where(slope.isfinite(), torch.nan), residuals


def _solve(
    x: Tensor, y: Tensor, residuals: Tensor, reach: Tensor, count: Tensor, level: float, kept: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Fit on the `kept` points lowest by the `residuals` of a first guess. Says where that gave the optimum."""
    guess = quantiles(*ascending(residuals), (level,))
    lowest = ((residuals - guess) / reach).nan_to_num_(torch.inf).topk(kept, largest=False, sorted=False)
    near_x, near_y = x.gather(1, lowest.indices), y.gather(1, lowest.indices)
    present, pivot = near_y.isfinite(), lowest.values.abs().argmin(1, keepdim=True)
    slope, bounded = torch.full_like(guess, torch.inf), torch.zeros_like(guess, dtype=torch.bool)
    turning = torch.arange(len(x), device=x.device)
    for _turn in range(_MOST_TURNS):
        points = (part[turning] for part in (near_x, near_y, present, pivot, count))
        turned, pivot[turning], bounded[turning] = _turn_about(level, *points)
        moved = (turned != slope[turning])[:, 0]
        slope[turning] = turned
        if len(turning := turning[moved]) == 0:
            break
    residuals = torch.addcmul(y, slope, x, value=-1)
    residuals -= residuals.gather(1, lowest.indices.gather(1, pivot))
    below = residuals < 0
    solved = bounded[:, 0] & (below.sum(1) == below.gather(1, lowest.indices).sum(1))
    return slope, residuals, solved


def _turn_about(
    level: float, x: Tensor, y: Tensor, present: Tensor, pivot: Tensor, count: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The best slope through the point `pivot`, the other point on that line, and whether there is a best."""
    origin = x.gather(1, pivot)
    run = (x - origin).mul_(present)
    slopes, order = (y - y.gather(1, pivot)).div_(run).masked_fill_(run == 0, torch.inf).sort()
    # The loss falls at this rate at the lowest slope, as all x sum to 0. Passing a point slows that by its run.
    descent = -level * count * origin - run.clamp(max=0).sum(1, keepdim=True)
    passed = run.abs_().gather(1, order).cumsum_(1)
    total = passed[:, -1:]
    stop = torch.searchsorted(passed, descent.minimum(total)).clamp_(max=x.shape[1] - 1)
    return slopes.gather(1, stop), order.gather(1, stop), (descent > 0) & (descent <= total)
