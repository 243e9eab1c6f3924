"""A directed acyclic graph that kernels change in place."""

from typing import NamedTuple

import numpy as np

from odni_torch.bayesnet.score import popcount
from odni_torch.execution.kernels import kernel


class Graph(NamedTuple):
    """Each node's family: its parents, and its score under them. A stack of graphs has one more axis in front."""

    parents: np.ndarray  # [node, slot]; the first `sizes[node]` slots count
    sizes: np.ndarray
    scores: np.ndarray

    def adjacency(self) -> np.ndarray:
        """Bool ``[child, parent]``."""
        n, slots = self.parents.shape
        child, slot = np.nonzero(np.arange(slots) < self.sizes[:, None])
        arcs = np.zeros((n, n), dtype=bool)
        arcs[child, self.parents[child, slot]] = True
        return arcs


class Reach(NamedTuple):
    """A graph's arcs as bit sets, to find descendants quickly."""

    children: np.ndarray  # [node, word]
    found: np.ndarray  # [word]
    stack: np.ndarray


def blank_graph(n: int, max_parents: int, *stack: int) -> Graph:
    """A graph with no arcs, not yet scored; or a `stack` of them."""
    shape = (*stack, n)
    return Graph(
        np.zeros((*shape, max_parents), np.int32), np.zeros(shape, np.int64), np.full(shape, -np.inf)
    )


def make_reach(graph: Graph) -> Reach:
    n = len(graph.sizes)
    bits = np.zeros((n, -(-n // 64) * 64), dtype=bool)
    bits[:, :n] = graph.adjacency().T
    children = np.packbits(bits, axis=1, bitorder="little").view(np.uint64)
    return Reach(children, np.zeros(children.shape[1], np.uint64), np.zeros(n, np.int64))


@kernel()
def bit(node: int) -> np.uint64:
    return np.uint64(1) << np.uint64(node & 63)


@kernel()
def add_parent(graph: Graph, reach: Reach, child: int, parent: int) -> None:
    graph.parents[child, graph.sizes[child]] = parent
    graph.sizes[child] += 1
    reach.children[parent, child >> 6] |= bit(child)


@kernel()
def drop_parent(graph: Graph, reach: Reach, child: int, slot: int) -> int:
    """Remove the parent in `slot`, and return it."""
    parent = graph.parents[child, slot]
    graph.sizes[child] -= 1
    graph.parents[child, slot] = graph.parents[child, graph.sizes[child]]
    reach.children[parent, child >> 6] &= ~bit(child)
    return parent


@kernel()
def find_descendants(reach: Reach, root: int) -> None:
    """Set `reach.found` to `root` and all that it leads to."""
    found, stack = reach.found, reach.stack
    for word in range(len(found)):
        found[word] = 0
    found[root >> 6], stack[0], waiting = bit(root), root, 1
    while waiting:
        waiting -= 1
        node = stack[waiting]
        for word in range(len(found)):
            fresh = reach.children[node, word] & ~found[word]
            found[word] |= fresh
            while fresh:
                below = fresh - np.uint64(1)
                stack[waiting] = 64 * word + np.int64(popcount(below & ~fresh))
                waiting += 1
                fresh &= below


@kernel()
def was_found(reach: Reach, node: int) -> bool:
    return reach.found[node >> 6] & bit(node) != 0


@kernel()
def keep_best(graph: Graph, best: Graph) -> None:
    """Copy `graph` over `best` if it scores higher by more than rounding."""
    gain = 0.0
    for node in range(len(graph.sizes)):
        gain += graph.scores[node] - best.scores[node]
    if gain > 1e-9:
        for node in range(len(graph.sizes)):
            best.sizes[node], best.scores[node] = graph.sizes[node], graph.scores[node]
            for slot in range(graph.sizes[node]):
                best.parents[node, slot] = graph.parents[node, slot]
