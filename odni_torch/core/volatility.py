"""Moving averages that look only backwards and step over gaps."""

from functools import lru_cache

import torch
from jaxtyping import Float
from torch import Tensor

_BLOCK = 16
SCALE_HALF_LIFE = 11.0
_RISKMETRICS_DECAY = 0.94


def decayed_sum(values: Float[Tensor, "*batch time"], decay: float) -> Float[Tensor, "*batch time"]:
    """``s[t] = values[t] + decay * s[t - 1]``, from ``s[-1] = 0``."""
    series = values.reshape(1, -1, values.shape[-1])
    return _filtered(series, (decay,), None, means=False).reshape(values.shape)


def exponential_means(
    values: Float[Tensor, "*batch time"], half_lives: tuple[float, ...], start: Tensor | float
) -> Float[Tensor, "half_life *batch time"]:
    """``m[t] = (1 - decay) * values[t] + decay * m[t - 1]`` at each half-life, from ``m[-1] = start``."""
    *batch, length = values.shape
    decays = tuple(0.5 ** (1 / half_life) for half_life in half_lives)
    starts = (values.new_zeros(()) + start).expand(len(decays), *batch, 1).reshape(len(decays), -1, 1)
    means = _filtered(values.reshape(1, -1, length), decays, starts, means=True)
    return means.view(len(decays), *values.shape)


def _filtered(
    values: Float[Tensor, "#decay series time"],
    decays: tuple[float, ...],
    start: Float[Tensor, "decay series 1"] | None,
    means: bool,
) -> Float[Tensor, "decay series time"]:
    """Decayed sums, or with `means` exponential means, by products over blocks in place of a loop over time.

    Within a block the recursion is a product with a triangular matrix. What each block carries into the next
    follows the same recursion, on a series that is a block's length times shorter.
    """
    _, series, length = values.shape
    width = min(_BLOCK, length)
    kernel, fading = _decay_kernels(decays, width, means, values.dtype, values.device)
    if length % width:
        values = torch.nn.functional.pad(values, (0, -length % width))
    by_block = values.reshape(len(values), -1, width).expand(len(decays), -1, -1)
    blocks = (by_block @ kernel if width > 1 else by_block * kernel).view(len(decays), series, -1, width)
    if length > width:
        ends = blocks[..., :-1, -1]
        carried = torch.cat([torch.zeros_like(ends[..., :1]) if start is None else start, ends], -1)
        start = _filtered(carried, tuple(decay**width for decay in decays), None, means=False)
    if start is not None:
        blocks.addcmul_(start[..., None], fading)
    return blocks.flatten(-2)[..., :length]


@lru_cache(maxsize=128)
def _decay_kernels(
    decays: tuple[float, ...], width: int, means: bool, dtype: torch.dtype, device: torch.device
) -> tuple[Float[Tensor, "decay width width"], Float[Tensor, "decay 1 1 width"]]:
    """The weights within a block, and those on the value carried into it."""
    step = torch.arange(width + 1, dtype=torch.float64, device=device)
    decay = step.new_tensor(decays)[:, None, None]
    # Subnormal numbers are slow to multiply.
    weights = torch.nn.functional.hardshrink(decay ** (step - step[:, None]).clamp(min=0), 1e-25).triu()
    within = weights[:, :-1, :-1] * (1 - decay if means else 1)
    return within.to(dtype), weights[:, None, :1, 1:].to(dtype)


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
