"""A start for Newton's method, by projected gradient steps in float32.

A step costs two products with a vector, where Newton's costs a Hessian and its factor. A few dozen steps find
the support and five digits, which leaves Newton one or two. Nothing here decides the answer or its certificate.
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.problems import Rows

# Finished problems leave the batch only this often, since that copies the rest and waits on a GPU.
_STEPS_A_ROUND = 8
_CLOSE_ENOUGH = 3e-6
# An EM factor above this marks a column that may yet join the support.
_NEARLY = 0.99
_FIRST_LENGTH, _SHORTEST, _LONGEST = 0.5, 0.02, 20.0
# No step lowers an intensity by more than this share, so every event stays possible.
_STEEPEST_FALL = 0.5


def first_guess(rows: Rows, p_cond: Float[Tensor, "problem column"]) -> Float[Tensor, "problem column"]:
    """Each source's excess over the plain rate, after two EM steps have corrected for their overlap."""
    rates = (p_cond - p_cond[:, :1]).clamp(min=0)
    rates[:, 0] = p_cond[:, 0]
    for _ in range(2):
        rates = rates * rows.em_factor(rates)
    return rates


def residual(
    rates: Float[Tensor, "problem column"], em_factor: Float[Tensor, "problem column"]
) -> Float[Tensor, " problem"]:
    """How far a point is from the optimum, at which `em_factor` is at most 1, and 1 wherever a rate is positive."""
    above = em_factor - 1
    return torch.maximum(above, rates.sign().mul_(above).neg_()).amax(-1)


def ascend(
    rows: Rows, rates: Float[Tensor, "problem column"], rounds: int
) -> tuple[Float[Tensor, "problem column"], Int[Tensor, " problem"]]:
    """`rates` after up to `rounds` rounds of steps towards the optimum, and how many steps each problem took."""
    result, alive = rates.clone(), torch.arange(len(rates), device=rates.device)
    steps, length = torch.zeros_like(alive), torch.full_like(rates[:, :1], _FIRST_LENGTH)
    for rounds_left in reversed(range(rounds)):
        rates, length, gap = _round(rows, rates, length)
        result[alive] = rates
        steps[alive] += _STEPS_A_ROUND
        if not rounds_left or len(going := (gap > _CLOSE_ENOUGH).nonzero()[:, 0]) == 0:
            break
        if len(going) < len(alive):
            alive, rows, rates, length = alive[going], rows.take(going), rates[going], length[going]
    return result, steps


def likely_support(rows: Rows, rates: Float[Tensor, "problem column"]) -> Int[Tensor, "problem kept"]:
    """The columns that have a rate or nearly deserve one, filled up with the next best."""
    nearness = rows.em_factor(rates).masked_fill_(rates > 0, torch.inf)
    # Never a single column: CUDA would need a compiler for products over it.
    return nearness.topk(max(2, int((nearness > _NEARLY).sum(-1).max())), sorted=False).indices


def _round(rows: Rows, rates: Tensor, length: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Steps scaled by the Hessian's diagonal, with Barzilai and Borwein's long and short lengths in turn.

    After each step all rates are scaled to expect as many events as there were, which is the best common factor.
    The likelihood is far steeper in that direction than in any other, and would otherwise keep the steps short.

    Returns the rates, the next step's length and the residual.
    """
    intensity, events = rows.intensity(rates), rows.repeats.sum(-1, keepdim=True)
    weights = rows.repeats / intensity
    gradient = rows.column_sums(weights).sub_(rows.exposure)
    diagonal = rows.column_sums(weights / intensity).clamp_(min=1e-9)
    for step in range(_STEPS_A_ROUND):
        move = torch.addcdiv(rates, gradient * length, diagonal).clamp_(min=0).sub_(rates)
        change = rows.row_sums(move)
        fall = (change / intensity).amin(-1, keepdim=True)
        share = fall.clamp_(max=-_STEEPEST_FALL).reciprocal_().mul_(-_STEEPEST_FALL)
        rates = rates + move.mul_(share)
        factor = (events / _dot(rates, rows.exposure)).nan_to_num_(1, 1)
        rates *= factor
        intensity.addcmul_(change, share).mul_(factor)
        before, gradient = gradient, rows.column_sums(rows.repeats / intensity).sub_(rows.exposure)

        bend = before.sub_(gradient)
        curvature = _dot(move, bend)
        if step % 2:
            length = _dot(move.square_(), diagonal).div_(curvature)
        else:
            # Only the columns that moved tell how the gradient bends.
            length = curvature.div_(_dot(bend.mul_(move.sign_()).square_(), diagonal.reciprocal()))
        length.nan_to_num_(_FIRST_LENGTH).clamp_(_SHORTEST, _LONGEST)
    return rates, length, residual(rates, 1 + gradient / rows.exposure)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)
