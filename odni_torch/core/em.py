"""The paper's EM (Eqs. 12-14), for every target at once.

Each of a target's events is shared among its possible causes, the sources that preceded it and chance, in
proportion to their rates. Each rate then becomes its cause's share of the events over its days at risk. That is a
multiplication by `Rows.em_factor`, so a rate that belongs at 0 only ever nears it, which makes EM slow.
"""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.problems import Rows

_START_EDGE, _START_EPSILON = 0.5, 0.2
# Finished targets are frozen at once, but dropped from the batch only this often, since that waits on a GPU.
_STEPS_BETWEEN_DROPS = 50


def expectation_maximisation(
    rows: Rows, p_cond: Float[Tensor, "problem column"], max_steps: int, tolerance: float
) -> tuple[Float[Tensor, "problem column"], Bool[Tensor, " problem"], Int[Tensor, " problem"]]:
    """Rates, whether each target stopped, and its steps.

    A target stops when one step changes P_edge and epsilon by less than `tolerance` in total.
    """
    scale = p_cond.clone()
    scale[:, 0] = 1
    edge = torch.full_like(scale, _START_EDGE)
    edge[:, 0] = _START_EPSILON
    stopped = torch.zeros(len(edge), dtype=torch.bool, device=edge.device)
    steps = torch.zeros_like(stopped, dtype=torch.long)
    # A source that is never followed has no weight from the first step on.
    edge *= scale > 0
    alive = torch.arange(len(edge), device=edge.device)
    for start in range(0, max_steps, _STEPS_BETWEEN_DROPS):
        now, done, taken, factor = edge[alive], stopped[alive], steps[alive], scale[alive]
        for _ in range(min(_STEPS_BETWEEN_DROPS, max_steps - start)):
            new = now * rows.em_factor(now * factor)
            taken += ~done
            now, done = torch.where(done[:, None], now, new), done | ((new - now).abs().sum(-1) < tolerance)
        edge[alive], stopped[alive], steps[alive] = now, done, taken
        going = (~done).nonzero()[:, 0]
        if len(going) == 0:
            break
        if len(going) < len(alive):
            alive, rows = alive[going], rows.take(going)
    return edge * scale, stopped, steps
