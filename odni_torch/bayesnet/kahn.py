"""Topological orders by Kahn's algorithm with random priorities."""

import numpy as np

from odni_torch.bayesnet.graph import Graph, bit
from odni_torch.bayesnet.score import kernel, popcount


def sample_places(graph: Graph, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each node's place, from 0, in `count` topological orders: ``[order, node]``.

    An order ranks the nodes at random, then keeps taking the best-ranked node whose parents are all placed.
    """
    n = len(graph.sizes)
    places = np.empty((count, n), np.int32)
    links = np.empty((2, graph.parents.size), np.int64)
    _kahn(graph, places, np.empty((4, n), np.int64), links, np.zeros(-(-n // 64), np.uint64), rng)
    return places


@kernel
def _kahn(
    graph: Graph,
    places: np.ndarray,
    work: np.ndarray,
    links: np.ndarray,
    ready: np.ndarray,
    rng: np.random.Generator,
) -> None:
    by_rank, rank, waiting, first_arc = work[0], work[1], work[2], work[3]
    arc_child, next_arc = links[0], links[1]
    n, arc = len(rank), 0
    for node in range(n):
        first_arc[node] = -1
    for node in range(n):
        for parent in graph.parents[node, : graph.sizes[node]]:
            arc_child[arc], next_arc[arc], first_arc[parent] = node, first_arc[parent], arc
            arc += 1
    for place in places:
        for node in range(n):
            spot = int(rng.random() * (node + 1))
            by_rank[node] = by_rank[spot]
            by_rank[spot] = node
        for spot in range(n):
            node = by_rank[spot]
            rank[node], waiting[node] = spot, graph.sizes[node]
            ready[spot >> 6] |= bit(spot) * np.uint64(waiting[node] == 0)
        for spot in range(n):
            word = 0
            while not ready[word]:
                word += 1
            below = ready[word] - np.uint64(1)
            node = by_rank[64 * word + np.int64(popcount(below & ~ready[word]))]
            ready[word] &= below
            place[node], arc = spot, first_arc[node]
            while arc >= 0:
                child = arc_child[arc]
                waiting[child] -= 1
                ready[rank[child] >> 6] |= bit(rank[child]) * np.uint64(waiting[child] == 0)
                arc = next_arc[arc]
