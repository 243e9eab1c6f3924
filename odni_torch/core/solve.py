"""One tile of targets, from counts to certified rates."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.em import expectation_maximisation
from odni_torch.core.newton import Progress, first_guess, newton, residual
from odni_torch.core.problems import Lagged
from odni_torch.core.working_set import solve_by_working_sets
from odni_torch.options.infer import InferOptions

CERTIFIED_BELOW = 1e-6
WORKING_SETS_FROM = 66
_NEWTON_STEPS = 400


class Solution(NamedTuple):
    """Source columns run over lags, then channels."""

    p_cond: Float[Tensor, "run target source"]
    p_eff: Float[Tensor, "run target source"]
    epsilon: Float[Tensor, "run target"]
    converged: Bool[Tensor, "run target"]
    residual: Float[Tensor, "run target"]
    steps: Int[Tensor, "run target"]


def uses_working_sets(options: InferOptions, days: int, columns: int) -> bool:
    """Working sets pay when sources are many, unless the days are so many that half of them get a weight."""
    return options.solver == "newton" and columns >= WORKING_SETS_FROM and days < 100 * columns


def solve(
    lagged: Lagged,
    targets: Int[Tensor, " target"],
    options: InferOptions,
    start: Float[Tensor, "run channel column"] | None = None,
) -> Solution:
    """Eqs. 8-15 for these target channels of every run. `start` holds epsilon, then P_eff, of a similar fit."""
    counts = lagged.counts(targets)
    p_cond = counts.p_cond.flatten(0, 1)
    guess = None
    if start is not None:
        guess = torch.zeros_like(p_cond)
        guess[:, : lagged.columns.stop] = start[:, targets].flatten(0, 1)
        guess *= p_cond > 0
        # Half an event's worth of spontaneous rate keeps every event possible.
        guess[:, 0].clamp_(min=0.5 * (p_cond[:, 0] > 0) / counts.exposed[..., 0].flatten().clamp(min=1))
    if uses_working_sets(options, lagged.sources.shape[1], lagged.columns.stop):
        (rates, _, done, steps), gap = solve_by_working_sets(lagged, counts, guess, _NEWTON_STEPS)
    else:
        rows = lagged.merged_rows(counts)
        if options.solver == "em":
            rates, done, steps = expectation_maximisation(
                rows, p_cond, options.em_steps, options.em_tolerance
            )
        else:
            guess = first_guess(rows, p_cond) if guess is None else guess
            rates, _, done, steps = newton(rows, Progress.at(guess), _NEWTON_STEPS)
        gap = residual(rates, rows.credit(rows.intensity(rates)) / rows.exposure)
    converged = done if options.solver == "em" else gap < CERTIFIED_BELOW
    # P_edge <= 1 holds at the optimum, so this only removes rounding.
    p_eff = torch.minimum(rates, p_cond)[:, lagged.columns]
    parts = (p_cond[:, lagged.columns], p_eff, rates[:, 0], converged, gap, steps)
    return Solution(*(part.unflatten(0, counts.p_cond.shape[:2]) for part in parts))
