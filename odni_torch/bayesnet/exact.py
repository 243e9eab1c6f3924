"""The optimum of a small graph, by dynamic programming over sets of nodes (Silander and Myllymäki)."""

import numpy as np

from odni_torch.bayesnet.graph import Graph, blank_graph
from odni_torch.bayesnet.score import Scorer, kernel, popcount, score_cells, split_days

# Up to here the optimum costs about as much as the samplers do. The cost more than doubles with each node.
EXACT_NODES = 12


def optimum(scorer: Scorer, max_parents: int, rng: np.random.Generator) -> Graph:
    n = scorer.columns.shape[1]
    graph, scores = blank_graph(n, max_parents), np.full((n, 2**n), -np.inf)
    _score_every_family(scorer, scores, np.empty(max_parents, np.int32))
    # Equivalent graphs tie. Chance decides between them, as in the samplers, and not the order of the columns.
    jittered = scores + 1e-9 * rng.random(scores.shape)
    chosen, last = np.tile(np.arange(2**n), (n, 1)), np.zeros(2**n, np.int64)
    _best_of_each_set(jittered, chosen, np.zeros(2**n), last)
    left = 2**n - 1
    while left:
        child = last[left]
        left ^= 1 << child
        parents = np.flatnonzero(chosen[child, left] >> np.arange(n) & 1)
        graph.parents[child, : len(parents)] = parents
        graph.sizes[child], graph.scores[child] = len(parents), scores[child, chosen[child, left]]
    return graph


@kernel
def _score_every_family(scorer: Scorer, scores: np.ndarray, parents: np.ndarray) -> None:
    for members in range(scores.shape[1]):
        if popcount(members) <= len(parents):
            size = 0
            for node in range(len(scores)):
                if members >> node & 1:
                    parents[size] = node
                    size += 1
            cells = split_days(scorer, parents[:size])
            for child in range(len(scores)):
                if not members >> child & 1:
                    scores[child, members] = score_cells(scorer, child, cells, size)


@kernel
def _best_of_each_set(scores: np.ndarray, chosen: np.ndarray, totals: np.ndarray, last: np.ndarray) -> None:
    """For each set of nodes: every child's best parents within it, and the last node of its best graph."""
    for members in range(1, len(totals)):
        totals[members] = -np.inf
        for node in range(len(scores)):
            if members >> node & 1:
                rest = members ^ (1 << node)
                if totals[rest] + scores[node, rest] > totals[members]:
                    totals[members], last[members] = totals[rest] + scores[node, rest], node
                for child in range(len(scores)):
                    if scores[child, rest] > scores[child, members]:
                        scores[child, members], chosen[child, members] = (
                            scores[child, rest],
                            chosen[child, rest],
                        )
