"""The Newton solver for many sources: solve on a few, price them all, and repeat."""

import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.core.newton import Progress, newton, residual
from odni_torch.core.problems import Counts, Lagged, Rows, event_days

_NEWCOMERS = 12
_STEPS_PER_ROUND = 2
# A source this near the bound may be a twin of one in the support, and must share its weight.
# The margin is far wider than the rounding of a price.
_TIGHT = 1 - 1e-4


def solve_by_working_sets(
    lagged: Lagged, counts: Counts, guess: Tensor | None, max_steps: int
) -> tuple[Progress, Float[Tensor, " problem"]]:
    """Rates over all columns, and each problem's residual over all columns."""
    runs, length, columns = lagged.sources.shape
    days, real = event_days(counts.fired)
    p_cond, exposure = counts.p_cond.flatten(0, 1), counts.exposed.flatten(0, 1).clamp(min=1)
    count, per_day = real.double(), (p_cond > 0) / exposure
    plain = torch.nn.functional.pad(p_cond[:, :1], (0, columns - 1))
    state = Progress.at(plain if guess is None else guess)
    ratio = p_cond / p_cond[:, :1].clamp(min=1e-300)
    # Ranking gradients against their noise keeps sources with few days from crowding out the rest.
    precision = exposure.sqrt()
    alive = torch.arange(len(days), device=days.device)
    settled = state.solved.clone()
    by_source = lagged.sources.mT.contiguous().view(-1)

    for _ in range(0, max_steps, _STEPS_PER_ROUND):
        now = state.take(alive)
        chosen, member = _working_set(now.rates, (ratio[alive] - _TIGHT) * precision[alive], settled[alive])
        run, day = alive // (len(days) // runs), days[alive] % length
        active = by_source[((run[:, None] * columns + chosen) * length)[:, None] + day[..., None]]
        active &= member[:, None]
        rows = Rows(active.view(torch.uint8).double(), count[alive], exposure[alive].gather(1, chosen))
        solution = newton(rows, now._replace(rates=now.rates.gather(1, chosen)), _STEPS_PER_ROUND)

        intensity = rows.intensity(solution.rates)
        weights = count.new_zeros(len(alive), length).scatter_add_(1, day, rows.repeats / intensity)
        priced = lagged.indicators.sums_for(run, weights[:, None])[:, 0].mul_(per_day[alive])
        others = priced.gather(1, chosen) * ~member
        outside = priced.scatter_(1, chosen, others).amax(-1)
        # Prices are rounded, which only matters near the bound, so the members' are replaced by exact ones.
        ratio[alive] = priced.scatter_(1, chosen, others + rows.credit(intensity) / rows.exposure)
        settled[alive] = priced.amax(-1) < 2 - _TIGHT
        rates = torch.zeros_like(priced).scatter_(1, chosen, solution.rates)
        state.put(alive, solution._replace(rates=rates, solved=solution.solved & (outside < _TIGHT)))
        alive = (~state.solved).nonzero()[:, 0]
        if len(alive) == 0:
            break
    return state, residual(state.rates, ratio)


def _working_set(rates: Tensor, urge: Tensor, settled: Tensor) -> tuple[Tensor, Tensor]:
    """The support and the worst violators as padded columns, and which of those columns are real."""
    held = rates > 0
    urge = urge.masked_fill_(held, torch.inf)
    support, wanted = held.sum(-1), (urge > 0).sum(-1)
    # Once no source violates the bound, all that touch it enter, since the least-norm optimum may use any.
    room = support + (support // 4).clamp(min=_NEWCOMERS)
    size = int(torch.where(settled, wanted, torch.minimum(wanted, room)).max())
    top = urge.topk(max(size, 1), sorted=False)
    return top.indices, top.values > 0
