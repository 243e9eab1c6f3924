"""From normal scores to p-values and q-values."""

import torch
from jaxtyping import Float
from torch import Tensor


def p_values(scores: Tensor, tests: int) -> Tensor:
    """The Bonferroni p-value of the largest of `tests` normal scores."""
    z = scores.double() * 0.5**0.5
    if z.is_cuda:
        # CUDA compiles erfc on first use, which takes seconds. This form is exact too, but slow on a CPU.
        beyond = torch.special.gammaincc(z.new_full((), 0.5), z.square().clamp(max=1e4))
        twice_tail = torch.where(z < 0, 2 - beyond, beyond)
    else:
        twice_tail = torch.special.erfc(z)
    return (twice_tail * (tests / 2)).clamp_(max=1)


def q_values(p: Float[Tensor, "*batch test"], tests: int) -> Float[Tensor, "*batch test"]:
    """Benjamini-Hochberg q-values in a family of `tests`, whose members missing from `p` have p = 1."""
    ordered, order = p.sort(-1, descending=True)
    return torch.empty_like(p).scatter_(-1, order, q_of_descending(ordered, tests))


def q_of_descending(p: Tensor, tests: int) -> Tensor:
    """`q_values` of p-values that are already sorted, largest first."""
    rank = torch.arange(p.shape[-1], 0, -1, device=p.device)
    return (p * tests).div_(rank).masked_fill_(p >= 1, 1).cummin(-1).values.clamp_(max=1)
