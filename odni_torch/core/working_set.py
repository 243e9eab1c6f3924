"""The fit for many sources: solve on a few, price them all, and repeat.

A source's price is the factor by which EM would raise its rate, so one with a price above 1 belongs in the model.
Rough float32 searches find nearly the right sources, and Newton's method then solves on those exactly.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.ascent import ascend, likely_support, residual
from odni_torch.core.newton import DAMPING, SLACK_BELOW, Progress, newton
from odni_torch.core.problems import COLUMN_GROUP, Counts, Lagged, Rows, event_days
from odni_torch.core.runs import RunGrid

# Tuned on simulated markets of 3,000 stocks and on S&P 500 members. They change the time, never the answer.
_FIRST_SIZE, _SPARE = 64, 8
_GROWTH, _LAST_GROWTH = 1.8, 1.4
_MOST_SEARCHES, _ROUNDS_A_SEARCH, _LAST_ROUNDS = 8, 2, 8
_FOUND_BELOW = 1.05
_NEWTON_STEPS_A_SET = 10


class WorkingSet(NamedTuple):
    """Some columns of some problems, with their rates."""

    problems: Int[Tensor, " problem"]
    columns: Int[Tensor, "problem column"]
    rates: Float[Tensor, "problem column"]


class Tile:
    """The problems of some targets, which can be posed on any columns and priced on all."""

    def __init__(self, lagged: Lagged, counts: Counts) -> None:
        self.lagged, self.exposure = lagged, counts.exposure.flatten(0, 1)
        self.days, real = event_days(counts.fired)
        self.repeats = real.to(lagged.indicators.dtype)
        self.problems = torch.arange(len(real), device=real.device)
        self.run = self.problems // counts.fired.shape[1]
        self.steps = torch.zeros_like(self.problems)
        # A source that the target never follows has no price.
        self.per_day = counts.followed.flatten(0, 1).clamp(max=1).div_(self.exposure)

    def rows(self, problems: Int[Tensor, " problem"], columns: Int[Tensor, "problem column"]) -> Rows:
        """Some of the problems, each posed on its own `columns` alone."""
        active = self.lagged.active(self.run[problems], columns, self.days[problems])
        cells = problems[:, None] * self.per_day.shape[1] + columns
        active *= (self.per_day.take(cells) > 0)[..., None]
        return Rows(active.mT, self.repeats[problems], self.exposure.take(cells)).to(self.repeats.dtype)

    def ascend(
        self, rows: Rows, rates: Float[Tensor, "problem column"], rounds: int
    ) -> Float[Tensor, "problem column"]:
        """Improve the rates of all the problems, and count their steps."""
        rates, steps = ascend(rows, rates, rounds)
        self.steps += steps
        return rates

    def prices(
        self, problems: Int[Tensor, " problem"], intensity: Float[Tensor, "problem row"], rough: bool = True
    ) -> Float[Tensor, "problem column"]:
        """Every column's `Rows.em_factor`, given the `intensity` on each event day.

        `rough` prices are good to about 1%, which serves a search. The others are good to float32's digits.
        """
        weights = self.repeats.new_zeros(len(problems), self.lagged.sources.shape[1])
        weights.scatter_add_(1, self.days[problems], (self.repeats[problems] / intensity).to(weights.dtype))
        everyone = len(problems) == len(self.problems)
        grid = RunGrid(self.lagged.indicators.runs, None if everyone else self.run[problems])
        indicators, weights = self.lagged.indicators, grid.by_run(weights[:, None])
        sums = indicators.rough_sums(weights, self.days.shape[1]) if rough else indicators.sums(weights)
        sums = grid.by_problem(sums, 1)[:, 0]
        return sums.mul_(self.per_day if everyone else self.per_day.index_select(0, problems))


def solve_by_working_sets(
    lagged: Lagged, counts: Counts, guess: Float[Tensor, "problem column"] | None, max_steps: int
) -> tuple[Float[Tensor, "problem column"], Float[Tensor, " problem"], Int[Tensor, " problem"]]:
    """Each problem's rates and residual over all columns, and its steps.

    Newton's method solves each problem on its set, and all other columns are then priced. A problem is finished
    when none of those comes near 1. Otherwise the best of them join its set, and it is solved again.
    """
    tile = Tile(lagged, counts)
    start = _cold_start(tile) if guess is None else _warm_start(tile, guess)
    (problems, columns, rates), rows = _search(tile, start)
    all_rates = torch.zeros_like(tile.exposure, dtype=torch.float64)
    gap, damping = all_rates.new_zeros(len(problems)), all_rates.new_full(problems.shape, DAMPING)
    for sets_left in reversed(range(max_steps // _NEWTON_STEPS_A_SET)):
        rows = rows.to(torch.float64)
        progress = Progress.at(rates.double())._replace(damping=damping)
        rates, damping, solved, taken = newton(rows, progress, _NEWTON_STEPS_A_SET)
        intensity = rows.intensity(rates)
        prices = tile.prices(problems, intensity, rough=False)
        outside = _best_outside(prices, columns)
        gap[problems] = residual(rates, rows.responsibility(intensity) / rows.exposure).maximum(outside - 1)
        tile.steps[problems] += taken
        unfinished = (~solved | (outside > SLACK_BELOW)) & bool(sets_left)
        all_rates[problems[:, None], columns] = rates * ~unfinished[:, None]
        going = unfinished.nonzero()[:, 0]
        if len(going) == 0:
            break
        current = WorkingSet(problems[going], columns[going], rates[going])
        prices, damping = prices[going], damping[going]
        # Once no source passes the bound, all that touch it enter, since the least-norm optimum may use any.
        wanted = (prices > SLACK_BELOW).sum(-1)
        wanted = wanted.where(outside[going] < 1 / SLACK_BELOW, wanted.clamp(max=2 * columns.shape[1]))
        size = int(wanted.maximum(current.rates.count_nonzero(-1)).max()) + _SPARE
        problems, columns, rates = _renewed(current, prices, size)
        rows = tile.rows(problems, columns)
        rates = ascend(rows, rates, _ROUNDS_A_SEARCH)[0]
    return all_rates, gap, tile.steps


def _cold_start(tile: Tile) -> WorkingSet:
    """The sources that price best if events are likelier on crowded days, after one rough fit on them."""
    problems, crowd = tile.problems, tile.lagged.crowd.float()
    crowd = crowd / crowd.mean(-1, keepdim=True)
    prices = tile.prices(problems, crowd[tile.run[:, None], tile.days] + 0.5)
    prices[:, 0] = torch.inf
    columns = _largest(prices, _FIRST_SIZE)
    rows = tile.rows(problems, columns)
    rates = torch.ones_like(rows.exposure)
    for _ in range(3):
        rates *= rows.em_factor(rates)
    rates = tile.ascend(rows, rates, 1)
    # Without this floor, the few events that no chosen source precedes would pick all the newcomers.
    plain_rate = tile.repeats.sum(-1, keepdim=True) / tile.exposure[:, :1]
    prices = tile.prices(problems, rows.intensity(rates).maximum(plain_rate))
    size = max(_GROWTH * _usual_support(rates), _FIRST_SIZE)
    return _renewed(WorkingSet(problems, columns, rates), prices, int(size))


def _warm_start(tile: Tile, guess: Float[Tensor, "problem column"]) -> WorkingSet:
    """The support of `guess`, and the sources that price best under it."""
    problems, size = tile.problems, int(guess.count_nonzero(-1).max())
    columns = _largest(guess, size + 1)
    rows, rates = tile.rows(problems, columns), guess.gather(1, columns).to(tile.repeats.dtype)
    prices = tile.prices(problems, rows.intensity(rates))
    return _renewed(WorkingSet(problems, columns, rates), prices, size + _SPARE)


def _search(tile: Tile, start: WorkingSet) -> tuple[WorkingSet, Rows]:
    """A narrow set that holds the support of nearly every problem, with rates near the optimum; and its rows."""
    problems, columns, rates = start
    rows = tile.rows(problems, columns)
    for _ in range(_MOST_SEARCHES if columns.shape[1] < tile.exposure.shape[1] else 0):
        rates = tile.ascend(rows, rates, _ROUNDS_A_SEARCH)
        prices = tile.prices(problems, rows.intensity(rates))
        found = bool(_best_outside(prices, columns).quantile(0.5) < _FOUND_BELOW)
        size = (_LAST_GROWTH if found else _GROWTH) * _usual_support(rates) + 2
        _, columns, rates = _renewed(WorkingSet(problems, columns, rates), prices, int(size))
        rows = tile.rows(problems, columns)
        if found:
            break
    rates = tile.ascend(rows, rates, _LAST_ROUNDS)
    kept = likely_support(rows, rates)
    return WorkingSet(problems, columns.gather(1, kept), rates.gather(1, kept)), rows.on(kept)


def _usual_support(rates: Tensor) -> float:
    """Not the largest support, since an ascent that is cut short leaves a few problems with many stray rates."""
    return float(rates.count_nonzero(-1).float().quantile(0.75))


def _best_outside(prices: Tensor, columns: Tensor) -> Tensor:
    """Each problem's highest price outside its `columns`."""
    inside = prices.gather(1, columns)
    best = prices.scatter_(1, columns, 0).amax(-1)
    prices.scatter_(1, columns, inside)
    return best


def _renewed(current: WorkingSet, prices: Tensor, size: int) -> WorkingSet:
    """The constant, the support and then the other columns by price, `size` in all. It overwrites `prices`."""
    problems, columns, rates = current
    prices.scatter_add_(1, columns, (rates > 0) * prices.amax(-1, keepdim=True))
    prices[:, 0] = torch.inf
    chosen = _largest(prices, size)
    kept = prices.scatter_(1, chosen, 0).scatter_(1, columns, rates.to(prices.dtype)).gather(1, chosen)
    # The constant takes over the rates that found no room, so that no event becomes impossible.
    lost = prices.scatter_(1, chosen, 0).gather(1, columns).sum(-1, keepdim=True)
    return WorkingSet(problems, chosen, kept + lost * (chosen == 0))


def _largest(values: Tensor, count: int) -> Tensor:
    """Where each row's `count` largest values are. They lie in the `count` groups of largest maximum."""
    groups = values.shape[1] // COLUMN_GROUP
    if groups < 2 * count:
        return _top(values, min(count, values.shape[1]))
    best = _top(values.unflatten(1, (COLUMN_GROUP, groups)).amax(1), count)
    members = (best[:, None] + groups * torch.arange(COLUMN_GROUP, device=best.device)[:, None]).flatten(1)
    return members.gather(1, _top(values.gather(1, members), count))


def _top(values: Tensor, count: int) -> Tensor:
    if values.device.type != "cpu":
        return values.topk(count, sorted=False).indices
    # NumPy selects with vector instructions, three times as fast as torch.
    return torch.from_numpy(values.numpy().argpartition(-count)[:, -count:])
