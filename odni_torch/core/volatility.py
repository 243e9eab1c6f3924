"""Moving averages that look only backwards and step over gaps."""

import torch
from jaxtyping import Float
from torch import Tensor

_BLOCK = 32
SCALE_HALF_LIFE = 11.0


def decayed_sum(values: Float[Tensor, "*batch time"], decay: float) -> Float[Tensor, "*batch time"]:
    """``s[t] = values[t] + decay * s[t - 1]``, by products over blocks instead of a loop over time."""
    length = values.shape[-1]
    step = torch.arange(_BLOCK, dtype=values.dtype, device=values.device)
    kernel = (decay ** (step - step[:, None]).clamp(min=0)).triu()
    blocks = torch.nn.functional.pad(values, (0, -length % _BLOCK)).unflatten(-1, (-1, _BLOCK)) @ kernel
    if length > _BLOCK:
        carried = decayed_sum(blocks[..., :-1, -1], decay**_BLOCK)
        blocks[..., 1:, :].addcmul_(carried[..., None], decay ** (step + 1))
    return blocks.flatten(-2)[..., :length]


def moving_mean(values: Tensor, seen: Tensor, half_life: float, prior: Tensor | float) -> Tensor:
    """Exponential mean up to each day of the `values` that were `seen`; the others must be 0.

    `prior` counts as one fresh observation, so the mean is defined at the start and after a long gap.
    """
    decay = 0.5 ** (1 / half_life)
    return (decayed_sum(values, decay) + prior / 4) / (decayed_sum(seen, decay) + 1 / 4)


def over_past_volatility(y: Float[Tensor, "*batch time asset"]) -> Float[Tensor, "*batch time asset"]:
    """Returns in units of the mean absolute return before them; missing until ten have moved."""
    size = torch.nn.functional.pad(y.mT.double().abs(), (1, -1), value=torch.nan)
    seen, size = (size == size).double(), size.nan_to_num(0)
    scale = moving_mean(size, seen, SCALE_HALF_LIFE, size.cumsum(-1) / seen.cumsum(-1))
    return torch.where((size > 0).cumsum(-1) >= 10, y.mT / scale, torch.nan).mT
