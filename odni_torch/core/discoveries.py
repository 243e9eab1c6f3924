"""From normal scores to p-values and q-values."""

import torch
from jaxtyping import Float
from torch import Tensor

_BLOCK = 1024


def p_values(scores: Tensor, tests: int) -> Tensor:
    """The Bonferroni p-value of the largest of `tests` normal scores: its upper tail times `tests`, up to 1."""
    z = scores.double() * 0.5**0.5
    if z.is_cuda:
        # CUDA compiles erfc on first use, which takes seconds. This form is exact too, but slow on a CPU.
        beyond = torch.special.gammaincc(z.new_full((), 0.5), z.square().clamp(max=1e4))
        twice_tail = torch.where(z < 0, 2 - beyond, beyond)
    else:
        twice_tail = torch.special.erfc(z)
    return (twice_tail * (tests / 2)).clamp_(max=1)


def q_values(p: Float[Tensor, "*batch test"], tests: int) -> Float[Tensor, "*batch test"]:
    """Benjamini-Hochberg q-values in a family of `tests`, whose members missing from `p` have p = 1.

    A q-value is the least false discovery rate at which a test passes: the least of ``p * tests / rank`` over it
    and all weaker tests.
    """
    ordered, order = p.sort(-1, descending=True)
    rank = torch.arange(p.shape[-1], 0, -1, device=p.device)
    return torch.empty_like(p).scatter_(-1, order, _q_of_descending(ordered, rank, tests))


def ascending_q_values(scores: Float[Tensor, " score"], each: int, tests: int) -> tuple[Tensor, Tensor]:
    """Those of millions of ascending `scores` that could have a q-value below 1, and their q-values.

    Each score is the best of `each` tests, and the family has `tests` members. The scores are taken in blocks, and
    a block is skipped if even its best score, at its worst rank, gives 1 or more.
    """
    first = torch.arange(0, len(scores), _BLOCK, device=scores.device)
    best = scores[(first + _BLOCK).clamp(max=len(scores)) - 1]
    first = first[p_values(best, each) * tests < len(scores) - first]
    kept = (first[:, None] + torch.arange(_BLOCK, device=scores.device)).flatten()
    kept = kept[kept < len(scores)]
    return scores[kept], _q_of_descending(p_values(scores[kept], each), len(scores) - kept, tests)


def _q_of_descending(p: Tensor, rank: Tensor, tests: int) -> Tensor:
    return (p * tests).div_(rank).masked_fill_(p >= 1, 1).cummin(-1).values.clamp_(max=1)
