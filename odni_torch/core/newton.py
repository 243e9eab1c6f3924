"""The limit of the paper's EM by a projected Newton method.

Each step solves the bound-constrained quadratic model by block pivoting, so rates at the bound are exact
zeros. Where the optimum is not unique, a faint ridge picks the one of least norm, which depends on no
ordering and shares weight equally among identical sources. The last step takes the ridge's bias out again.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.ascent import residual
from odni_torch.core.problems import Rows

RIDGE = 1e-7
# A column may be left out of a problem while its EM factor is below this, even as a float32 sum under TF32.
# One nearer to 1 may be a twin of a column in the support, and must then share its weight.
SLACK_BELOW = 0.995
# Convergence is quadratic, so a step that moves every intensity by less than this share leaves about 1e-10.
_LAST_STEP = 1e-5
_UNDAMPED_BELOW = 1e-3
_PIVOTS = 3
_ROUNDING = 1e-13
DAMPING = 0.1


class Progress(NamedTuple):
    """Where each problem stands. `damping` rises after a step that fails, and falls after one that works."""

    rates: Float[Tensor, "problem column"]
    damping: Float[Tensor, " problem"]
    solved: Bool[Tensor, " problem"]
    steps: Int[Tensor, " problem"]

    @staticmethod
    def at(rates: Tensor) -> "Progress":
        steps = torch.zeros(len(rates), dtype=torch.long, device=rates.device)
        return Progress(rates, torch.full_like(rates[:, 0], DAMPING), steps > 0, steps)

    def take(self, problems: Tensor) -> "Progress":
        return Progress(*(part[problems] for part in self))

    def put(self, problems: Tensor, other: "Progress") -> None:
        for part, new in zip(self, other, strict=True):
            part[problems] = new


def newton(rows: Rows, start: Progress, max_steps: int) -> Progress:
    """Take up to `max_steps` steps, dropping each problem from the batch as it is solved."""
    result = Progress(*(part.clone() for part in start))
    alive, state = torch.arange(len(start.rates), device=start.rates.device), start
    for _ in range(max_steps):
        state = _step(rows, state)
        result.put(alive, state)
        going = (~state.solved).nonzero()[:, 0]
        if len(going) == 0:
            break
        if len(going) < len(alive):
            alive, rows, state = alive[going], rows.take(going), state.take(going)
    return result


def _step(rows: Rows, state: Progress) -> Progress:
    """One step: the best move under the likelihood's quadratic model, shortened until it is sure to gain.

    A problem is solved once an undamped move, with its pivoting finished, barely changes any intensity.
    """
    rates, ridge = state.rates, RIDGE * rows.exposure
    intensity = rows.intensity(rates)
    responsibility = rows.responsibility(intensity)
    gradient = responsibility - rows.exposure - ridge * rates
    hessian = rows.hessian(intensity)

    # Damping in proportion to the residual tames singular models, yet keeps convergence quadratic.
    damping = state.damping * residual(rates, responsibility / rows.exposure).clamp(max=1)
    damping = damping * (damping > DAMPING * _UNDAMPED_BELOW)
    hessian.diagonal(dim1=1, dim2=2).mul_(1 + damping[:, None]).add_(ridge)
    move, bias, exact = _bounded_move(hessian, gradient, rates, ridge)

    change = rows.row_sums(move) / intensity * (rows.repeats > 0)
    size = change.abs().amax(-1)
    solved = exact & (damping == 0) & (size < _LAST_STEP)
    length = _step_length(change, rows.repeats, (gradient * move).sum(-1))
    rates = rates + torch.where(solved[:, None], move + bias, length[:, None] * move)
    rates = rates * (rates > _ROUNDING)
    worked = (length > 0.2) & (exact | (size > _LAST_STEP))
    damping = torch.where(worked, (state.damping / 3).clamp(min=DAMPING), state.damping * 10)
    return Progress(rates, damping, solved, state.steps + 1)


def _bounded_move(
    hessian: Tensor, gradient: Tensor, rates: Tensor, ridge: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The best move that keeps rates >= 0, what the ridge takes off it, and whether pivoting finished.

    Block pivoting guesses which rates are free, sends the others to 0, and solves for the free ones. Every wrong
    guess then changes sides: a free rate that went below 0, or a bound one that the model would raise.
    """
    free = rates * hessian.diagonal(dim1=1, dim2=2) + gradient > 0
    moves, biases = torch.empty_like(rates), torch.empty_like(rates)
    exact = torch.zeros_like(free[:, 0])
    alive, start = torch.arange(len(rates), device=rates.device), rates
    for pivots_left in reversed(range(_PIVOTS)):
        keep = free.to(rates.dtype)
        to_zero = rates * (keep - 1)
        reduced = (keep[..., None] * keep[:, None]).mul_(hessian)
        reduced.diagonal(dim1=1, dim2=2).add_(1 - keep)
        factor = torch.linalg.cholesky_ex(reduced, upper=True).L.mT
        move = to_zero + _solve(factor, keep * (gradient - (to_zero[:, None] @ hessian)[:, 0]))
        slope = gradient - (move[:, None] @ hessian)[:, 0]
        wrong = torch.where(free, rates + move < -_ROUNDING, slope > ridge * (_ROUNDING / RIDGE))
        moves[alive], biases[alive] = move, _solve(factor, ridge * (rates + move))
        exact[alive] = ~wrong.any(-1)
        if not pivots_left or len(going := wrong.any(-1).nonzero()[:, 0]) == 0:
            break
        alive, hessian, gradient, rates, ridge, free = (
            part.index_select(0, going) for part in (alive, hessian, gradient, rates, ridge, free ^ wrong)
        )
    return torch.maximum(moves, -start), biases, exact


def _solve(factor: Tensor, pull: Tensor) -> Tensor:
    # Two triangular solves beat cholesky_solve, which copies the factor. A failed factor gives no move.
    half = torch.linalg.solve_triangular(factor, pull[..., None], upper=False)
    return torch.linalg.solve_triangular(factor.mT, half, upper=True)[..., 0].nan_to_num(0, 0, 0)


def _step_length(change: Tensor, repeats: Tensor, slope: Tensor) -> Tensor:
    """A length in [0, 1] that is sure to gain, given each intensity's relative change along the move."""
    # For x >= -m, log(1 + x) >= x - x**2 / (2 (1 - m)). The full step is kept while that bound still gains.
    curvature = (repeats * change**2).sum(-1)
    fall = (-change).amax(-1).clamp(min=0)
    length = (0.9 / fall).clamp(max=1)
    moved = length[:, None] * change
    gain = length * slope + (repeats * (moved.log1p() - moved)).sum(-1)
    safe = (slope / (curvature + slope * fall).clamp(min=1e-300)).clamp(max=1)
    return torch.where(gain > 0.1 * length * slope, length, safe) * (slope > 0)
