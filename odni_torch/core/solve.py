"""One tile of targets, from counts to certified rates.

The likelihood of `core.problems` is concave, so a point is the optimum exactly when one step of the paper's EM
would leave every positive rate as it is and raise none of the others. The *residual* is how far a point is from
that, and a fit has `converged` when it is below `CERTIFIED_BELOW`.
"""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.ascent import ascend, first_guess, likely_support, residual
from odni_torch.core.em import expectation_maximisation
from odni_torch.core.indicators import positions
from odni_torch.core.newton import SLACK_BELOW, Progress, newton
from odni_torch.core.problems import Counts, Lagged, Rows
from odni_torch.core.working_set import solve_by_working_sets
from odni_torch.options.infer import InferOptions

CERTIFIED_BELOW = 1e-6
WORKING_SETS_FROM = 66
_NEWTON_STEPS = 400
_ASCENT_ROUNDS, _WARM_ASCENT_ROUNDS = 4, 2
_UNCHANGED_BELOW = 1e-9
_LAUNCH_BOUND_BELOW = 2**20


class Solution(NamedTuple):
    """The fitted `rates` of a tile of targets. Column 0 is epsilon, and the `sources` run over lags, then channels."""

    counts: Counts
    sources: slice
    rates: Float[Tensor, "run target column"]
    converged: Bool[Tensor, "run target"]
    residual: Float[Tensor, "run target"]
    steps: Int[Tensor, "run target"]

    @property
    def epsilon(self) -> Float[Tensor, "run target"]:
        return self.rates[..., 0].clone()

    @property
    def p_cond(self) -> Float[Tensor, "run target source"]:
        return self.counts.p_cond[..., self.sources]

    @property
    def p_eff(self) -> Float[Tensor, "run target source"]:
        # P_edge <= 1 holds at the optimum, so this only removes rounding.
        return self.rates[..., self.sources].clamp(max=self.p_cond)

    def positive(self) -> tuple[Int[Tensor, " effect"], Int[Tensor, " effect"], Tensor, Tensor]:
        """The target, source, `p_eff` and `p_cond` of the first run's positive effects, which are few."""
        is_positive = self.rates[0, :, self.sources].bool()
        found, sources = positions(is_positive), is_positive.shape[1]
        target, source = found // sources, found % sources
        cell = (0, target, source + self.sources.start)
        p_cond = self.counts.followed[cell].double() / self.counts.exposure[cell]
        return target, source, self.rates[cell].clamp_(max=p_cond), p_cond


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
    with torch.autocast(targets.device.type, enabled=False):
        if options.solver == "em":
            rows = lagged.rows(counts).to(torch.float64)
            rates, converged, steps = expectation_maximisation(
                rows, counts.p_cond.flatten(0, 1), options.em_steps, options.em_tolerance
            )
            gap = residual(rates, rows.em_factor(rates))
        else:
            guess = None if start is None else _feasible(start[:, targets], counts)
            wide = uses_working_sets(options, lagged.sources.shape[1], lagged.columns.stop)
            rates, gap, steps = (solve_by_working_sets if wide else _solve_whole)(
                lagged, counts, guess, _NEWTON_STEPS
            )
            converged = gap < CERTIFIED_BELOW
    parts = (part.unflatten(0, counts.fired.shape[:2]) for part in (rates, converged, gap, steps))
    return Solution(counts, lagged.columns, *parts)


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
    if guess is None:
        guess = first_guess(rough, counts.p_cond.flatten(0, 1).to(rough.active.dtype))
        return _solve_rows(rough, guess, _ASCENT_ROUNDS, max_steps)

    # From one rolling window to the next, about half of the problems do not change at all. A column at the bound
    # that has no rate may be a new twin of one that has, and must then share it.
    factor = rough.to(torch.float64).em_factor(guess)
    gap, steps = residual(guess, factor), torch.zeros_like(guess[:, 0], dtype=torch.long)
    touching = factor.masked_fill_(guess > 0, 0).amax(-1) > 1 - CERTIFIED_BELOW
    if len(changed := ((gap > _UNCHANGED_BELOW) | touching).nonzero()[:, 0]):
        start = guess[changed].to(rough.active.dtype)
        guess[changed], gap[changed], steps[changed] = _solve_rows(
            rough.take(changed), start, _WARM_ASCENT_ROUNDS, max_steps
        )
    return guess, gap, steps


def _solve_rows(rough: Rows, guess: Tensor, rounds: int, max_steps: int) -> tuple[Tensor, Tensor, Tensor]:
    """Ascend in float32, and finish by Newton's method on the likely columns; on all, if those missed any."""
    # On a GPU a small batch costs its launches alone, and a round of the ascent takes as many as two Newton steps.
    few = guess.is_cuda and rough.active.numel() < _LAUNCH_BOUND_BELOW
    guess, steps = ascend(rough, guess, 1 if few else rounds)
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
