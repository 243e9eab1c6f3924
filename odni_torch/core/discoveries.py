"""From normal scores to p-values and q-values."""

import math

import torch
from jaxtyping import Float
from torch import Tensor


def p_values(scores: Tensor, tests: int) -> Tensor:
    """The Bonferroni p-value of the largest of `tests` normal scores."""
    return (torch.special.erfc(scores.double() * 0.5**0.5) * (tests / 2)).clamp_(max=1)


def q_values(p: Float[Tensor, "*batch test"], tests: int) -> Float[Tensor, "*batch test"]:
    """Benjamini-Hochberg q-values in a family of `tests`, whose members missing from `p` have p = 1."""
    ordered, order = p.sort(-1, descending=True)
    return torch.empty_like(p).scatter_(-1, order, q_of_descending(ordered, tests))


def q_of_descending(p: Tensor, tests: int) -> Tensor:
    """`q_values` of p-values that are already sorted, largest first."""
    rank = torch.arange(p.shape[-1], 0, -1, device=p.device)
    return (p * tests).div_(rank).masked_fill_(p >= 1, 1).cummin(-1).values.clamp_(max=1)


def by_weight(weights: Float[Tensor, "*batch target source"], threshold: float | None, count: int) -> Tensor:
    """Eq. 21 if there is a `threshold`; else each matrix's `count` largest positive weights, and any that tie."""
    if threshold is not None:
        return weights >= threshold
    flat = weights.flatten(-2)
    cut = flat.topk(min(count, flat.shape[-1])).values[..., -1, None, None]
    # Twins share a weight only to rounding, which must not choose between them.
    return (weights >= cut - 1e-9) & (weights > 0)


def share_of(pairs: int, share: float) -> int:
    """How many links a share of all pairs is, rounded up."""
    return math.ceil(share * pairs - 1e-9)
