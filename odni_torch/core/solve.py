"""One tile of targets, from counts to certified rates."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.ascent import ascend, first_guess, likely_support, residual
from odni_torch.core.em import expectation_maximisation
from odni_torch.core.newton import SLACK_BELOW, Progress, newton
from odni_torch.core.problems import Counts, Lagged
from odni_torch.core.working_set import solve_by_working_sets
from odni_torch.options.infer import InferOptions

CERTIFIED_BELOW = 1e-6
WORKING_SETS_FROM = 66
_NEWTON_STEPS = 400
_ASCENT_ROUNDS = 4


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
    with torch.autocast(targets.device.type, enabled=False):
        if options.solver == "em":
            rows = lagged.rows(counts).to(torch.float64)
            rates, converged, steps = expectation_maximisation(
                rows, p_cond, options.em_steps, options.em_tolerance
            )
            gap = residual(rates, rows.em_factor(rates))
        else:
            guess = None if start is None else _feasible(start[:, targets], counts)
            wide = uses_working_sets(options, lagged.sources.shape[1], lagged.columns.stop)
            rates, gap, steps = (solve_by_working_sets if wide else _solve_whole)(
                lagged, counts, guess, _NEWTON_STEPS
            )
            converged = gap < CERTIFIED_BELOW
    # P_edge <= 1 holds at the optimum, so this only removes rounding.
    p_eff = rates[:, lagged.columns].clamp_(max=p_cond[:, lagged.columns])
    parts = (p_cond[:, lagged.columns], p_eff, rates[:, 0].clone(), converged, gap, steps)
    return Solution(*(part.unflatten(0, counts.p_cond.shape[:2]) for part in parts))


def _feasible(start: Float[Tensor, "run target source"], counts: Counts) -> Float[Tensor, "problem column"]:
    """Another fit's rates, on the columns that these targets follow."""
    padding = counts.followed.shape[-1] - start.shape[-1]
    guess = torch.nn.functional.pad(start, (0, padding))
    # Half an event's worth of spontaneous rate keeps every event possible.
    guess[..., 0].clamp_(min=0.5 / counts.exposure[..., 0])
    return (guess * (counts.followed > 0)).flatten(0, 1)


def _solve_whole(
    lagged: Lagged, counts: Counts, guess: Float[Tensor, "problem column"] | None, max_steps: int
) -> tuple[Float[Tensor, "problem column"], Float[Tensor, " problem"], Int[Tensor, " problem"]]:
    """Each problem's rates, residual and steps, where the sources are few enough to hold all at once."""
    rough = lagged.rows(counts)
    dtype = rough.active.dtype
    guess = first_guess(rough, counts.p_cond.flatten(0, 1).to(dtype)) if guess is None else guess.to(dtype)
    guess, steps = ascend(rough, guess, _ASCENT_ROUNDS)
    rows, kept = rough.to(torch.float64), likely_support(rough, guess)
    narrow = newton(rows.on(kept), Progress.at(guess.gather(1, kept).double()), max_steps)
    rates, steps = torch.zeros_like(rows.exposure).scatter_(1, kept, narrow.rates), steps + narrow.steps
    factor = rows.em_factor(rates)
    missed = (factor.scatter(1, kept, 0).amax(-1) > SLACK_BELOW).nonzero()[:, 0]
    if len(missed):
        rows = rows.take(missed)
        whole = newton(rows, Progress.at(rates[missed]), max_steps)
        rates[missed], factor[missed] = whole.rates, rows.em_factor(whole.rates)
        steps[missed] += whole.steps
    return rates, residual(rates, factor), steps
