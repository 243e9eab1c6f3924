"""Structure MCMC: a chain over graphs that adds, deletes, replaces and reverses single arcs.

At temperature T it visits each acyclic graph within the parent limit in proportion to ``exp(score / T)``.
"""

import math

import numpy as np

from odni_torch.bayesnet.graph import (
    Graph,
    Reach,
    add_parent,
    drop_parent,
    find_descendants,
    keep_best,
    make_reach,
    was_found,
)
from odni_torch.bayesnet.pool import Pool, offer_additions
from odni_torch.bayesnet.score import Scorer, score_additions, score_cells, split_days
from odni_torch.execution.kernels import kernel

# A move this many log units behind the best has a chance of 1e-11, and is not worth an exponential.
_NEGLIGIBLE = 25.0


def run_structure(
    scorer: Scorer, graph: Graph, best: Graph, pool: Pool, temperatures: np.ndarray, rng: np.random.Generator
) -> None:
    """Sweep the nodes of `graph` once per temperature, filling `pool` and improving `best` on the way."""
    _sweeps(scorer, graph, make_reach(graph), best, pool, temperatures, np.empty(len(graph.sizes)), rng)


@kernel()
def _sweeps(
    scorer: Scorer,
    graph: Graph,
    reach: Reach,
    best: Graph,
    pool: Pool,
    temperatures: np.ndarray,
    scores: np.ndarray,
    rng: np.random.Generator,
) -> None:
    for temperature in temperatures:
        for child in range(len(scores)):
            slot = int(rng.random() * (graph.sizes[child] + 1))
            _redraw_parent(scorer, graph, reach, pool, child, slot, temperature, scores, rng.random())
            # A reversal is undone from the arc's other end, so its child must be drawn, not taken in turn.
            head = int(rng.random() * len(scores))
            if graph.sizes[head]:
                slot = int(rng.random() * graph.sizes[head])
                _reverse_arc(scorer, graph, reach, head, slot, temperature, rng.random())
            keep_best(graph, best)


@kernel()
def _redraw_parent(
    scorer: Scorer,
    graph: Graph,
    reach: Reach,
    pool: Pool,
    child: int,
    slot: int,
    temperature: float,
    scores: np.ndarray,
    draw: float,
) -> None:
    """Empty one slot, which may be a new one, and fill it with any legal parent or none: a Gibbs step.

    Scoring all candidates on the same cells costs a fraction of proposing them one by one.
    """
    if slot < graph.sizes[child]:
        drop_parent(graph, reach, child, slot)
    size = graph.sizes[child]
    if size == graph.parents.shape[1]:
        return
    parents = graph.parents[child, :size]
    cells = split_days(scorer, parents)
    top = graph.scores[child] = score_cells(scorer, child, cells, size)
    score_additions(scorer, child, cells, size, scores)
    scores[child] = -np.inf
    for parent in parents:
        scores[parent] = -np.inf
    offer_additions(pool, child, parents, scores)
    find_descendants(reach, child)
    legal, count = reach.stack, 0
    for node in range(len(scores)):
        legal[count] = node
        count += not was_found(reach, node)
    for node in legal[:count]:
        top = max(top, scores[node])
    # A family of k parents picks this slot with chance 1 / (k + 1), which the weights must undo.
    stay = total = math.exp((graph.scores[child] - top) / temperature) * (size + 2) / (size + 1)
    for node in legal[:count]:
        behind = (top - scores[node]) / temperature
        scores[node] = math.exp(-behind) if behind < _NEGLIGIBLE else 0.0
        total += scores[node]
    left = draw * total - stay
    if left >= 0:
        for node in legal[:count]:
            left -= scores[node]
            if left < 0:
                add_parent(graph, reach, child, node)
                graph.scores[child] = top + temperature * math.log(scores[node])
                break


@kernel()
def _reverse_arc(
    scorer: Scorer, graph: Graph, reach: Reach, child: int, slot: int, temperature: float, draw: float
) -> None:
    """Propose to turn round the arc from the parent in `slot`: a Metropolis-Hastings step."""
    if graph.sizes[graph.parents[child, slot]] == graph.parents.shape[1]:
        return
    parent = drop_parent(graph, reach, child, slot)
    graph.parents[parent, graph.sizes[parent]] = child
    fewer, more = graph.sizes[child], graph.sizes[parent] + 1
    without = score_cells(scorer, child, split_days(scorer, graph.parents[child, :fewer]), fewer)
    under = score_cells(scorer, parent, split_days(scorer, graph.parents[parent, :more]), more)
    gain = without + under - graph.scores[child] - graph.scores[parent]
    if draw * more < math.exp(gain / temperature) * (fewer + 1):
        find_descendants(reach, parent)
        if not was_found(reach, child):
            add_parent(graph, reach, parent, child)
            graph.scores[child], graph.scores[parent] = without, under
            return
    add_parent(graph, reach, child, parent)
