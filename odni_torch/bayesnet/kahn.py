"""Topological orders by Kahn's algorithm with random priorities."""

import numpy as np

from odni_torch.bayesnet.graph import Graph, bit
from odni_torch.bayesnet.score import popcount
from odni_torch.execution.kernels import kernel


def sample_places(graph: Graph, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each node's place, from 0, in `count` topological orders of a graph, or of each in a stack: ``[order, node]``.

    An order ranks the nodes at random, then keeps taking the best-ranked node whose parents are all placed.
    """
    n, slots = graph.parents.shape[-2:]
    sizes = graph.sizes.reshape(-1, n)
    places = np.empty((len(sizes), count, n), np.int32)
    work, links = np.zeros((4, n), np.uint64), np.empty((2, n * slots + 1), np.uint64)
    ready = np.zeros(-(-n // 64), np.uint64)
    _each_graph(graph.parents.reshape(*sizes.shape, slots), sizes, places, work, links, ready, rng)
    return places.reshape(-1, n)


@kernel()
def _each_graph(
    parents: np.ndarray,
    sizes: np.ndarray,
    places: np.ndarray,
    work: np.ndarray,
    links: np.ndarray,
    ready: np.ndarray,
    rng: np.random.Generator,
) -> None:
    first_arc, arc_child, next_arc = work[3], links[0], links[1]
    for graph in range(len(sizes)):
        # Each node's arcs out form a linked list, which ends at arc 0.
        first_arc[:], arc = 0, 1
        for node in range(sizes.shape[1]):
            for parent in parents[graph, node, : sizes[graph, node]]:
                arc_child[arc], next_arc[arc], first_arc[parent] = node, first_arc[parent], arc
                arc += 1
        _kahn(sizes[graph], places[graph], work, links, ready, rng)


@kernel()
def _kahn(
    sizes: np.ndarray,
    places: np.ndarray,
    work: np.ndarray,
    links: np.ndarray,
    ready: np.ndarray,
    rng: np.random.Generator,
) -> None:
    by_rank, rank, waiting, first_arc = work[0], work[1], work[2], work[3]
    arc_child, next_arc = links[0], links[1]
    n = len(rank)
    for place in places:
        for node in range(n):
            spot = int(rng.random() * (node + 1))
            by_rank[node] = by_rank[spot]
            by_rank[spot] = node
        for spot in range(n):
            node = by_rank[spot]
            rank[node], waiting[node] = spot, sizes[node]
            ready[spot >> 6] |= bit(spot) * np.uint64(waiting[node] == 0)
        for spot in range(n):
            word = 0
            while not ready[word]:
                word += 1
            below = ready[word] - np.uint64(1)
            node = by_rank[64 * word + np.int64(popcount(below & ~ready[word]))]
            ready[word] &= below
            place[node], arc = spot, first_arc[node]
            while arc:
                child = arc_child[arc]
                waiting[child] -= np.uint64(1)
                ready[rank[child] >> 6] |= bit(rank[child]) * np.uint64(waiting[child] == 0)
                arc = next_arc[arc]
