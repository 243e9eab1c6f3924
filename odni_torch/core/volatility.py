"""Moving averages that look only backwards and step over gaps."""

import math
from functools import lru_cache

import torch
from jaxtyping import Float
from torch import Tensor

_BLOCK = 32
SCALE_HALF_LIFE = 11.0
_RISKMETRICS_DECAY = 0.94


def decayed_sum(values: Float[Tensor, "*batch time"], decay: float) -> Float[Tensor, "*batch time"]:
    """``s[t] = values[t] + decay * s[t - 1]``, by products over blocks instead of a loop over time."""
    length = values.shape[-1]
    kernel, fading = _decay_kernel(decay, _BLOCK, values.dtype, values.device)
    blocks = torch.nn.functional.pad(values, (0, -length % _BLOCK)).unflatten(-1, (-1, _BLOCK)) @ kernel
    if length > _BLOCK:
        carried = decayed_sum(blocks[..., :-1, -1], decay**_BLOCK)
        blocks[..., 1:, :].addcmul_(carried[..., None], fading)
    return blocks.flatten(-2)[..., :length]


def exponential_means(
    values: Float[Tensor, "*batch time"], half_lives: tuple[float, ...], start: Tensor | float
) -> Float[Tensor, "half_life *batch time"]:
    """``m[t] = (1 - decay) * values[t] + decay * m[t - 1]`` at each half-life, from ``m[-1] = start``."""
    *batch, length = values.shape
    width = min(_BLOCK, length)
    padded = torch.nn.functional.pad(values, (0, -length % width)).reshape(-1, width)
    means = values.new_empty(len(half_lives), *batch, math.ceil(length / width), width)
    starts = (values.new_zeros(()) + start).expand(len(half_lives), *batch, 1)
    for blocks, half_life, first in zip(means, half_lives, starts, strict=True):
        decay = 0.5 ** (1 / half_life)
        kernel, fading = _decay_kernel(decay, width, values.dtype, values.device)
        torch.mm(padded, kernel * (1 - decay), out=blocks.view(-1, width))
        carried = torch.cat([first, blocks[..., :-1, -1]], -1)
        if length > width:
            carried = decayed_sum(carried, decay**width)
        blocks.addcmul_(carried[..., None], fading)
    return means.flatten(-2)[..., :length]


@lru_cache(maxsize=128)
def _decay_kernel(
    decay: float, width: int, dtype: torch.dtype, device: torch.device
) -> tuple[Tensor, Tensor]:
    """The weights within a block, and those on the value carried into it."""
    step = torch.arange(width + 1, dtype=dtype, device=device)
    # Subnormal numbers are slow to multiply.
    weights = torch.nn.functional.hardshrink(decay ** (step - step[:, None]).clamp(min=0), 1e-25).triu()
    return weights[:-1, :-1].contiguous(), weights[0, 1:]


def moving_mean(values: Tensor, seen: Tensor, half_life: float, prior: Tensor | float) -> Tensor:
    """Exponential mean up to each day of the `values` that were `seen`; the others must be 0.

    `prior` counts as one fresh observation, so the mean is defined at the start and after a long gap.
    """
    decay = 0.5 ** (1 / half_life)
    return (decayed_sum(values, decay) + prior / 4) / (decayed_sum(seen, decay) + 1 / 4)


def riskmetrics_volatility(returns: Float[Tensor, "*batch time"]) -> Float[Tensor, "*batch time"]:
    """RiskMetrics' standard deviation at each row's close: the root of an exponential mean of squared returns.

    It is pandas' ``ewm(alpha=0.06).mean()`` of the squares. It holds through a gap, and is missing before the
    first return.
    """
    seen, squares = (~returns.isnan()).to(returns.dtype), returns.nan_to_num(0).square_()
    return (decayed_sum(squares, _RISKMETRICS_DECAY) / decayed_sum(seen, _RISKMETRICS_DECAY)).sqrt_()


def past_volatility(y: Float[Tensor, "*batch time asset"]) -> Float[Tensor, "*batch time asset"]:
    """The mean absolute return before each day; missing until ten returns have moved."""
    size = torch.nn.functional.pad(y.mT.double().abs(), (1, -1), value=torch.nan)
    seen, size = (size == size).double(), size.nan_to_num(0)
    scale = moving_mean(size, seen, SCALE_HALF_LIFE, size.cumsum(-1) / seen.cumsum(-1))
    return torch.where((size > 0).cumsum(-1) >= 10, scale, torch.nan).mT


def over_past_volatility(y: Float[Tensor, "*batch time asset"]) -> Float[Tensor, "*batch time asset"]:
    """Returns in units of their `past_volatility`."""
    return y / past_volatility(y)
