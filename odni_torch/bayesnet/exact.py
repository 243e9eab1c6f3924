"""A small graph's optimum and posterior, by dynamic programming over sets of nodes.

The optimum follows Silander and Myllymäki, and the posterior Koivisto and Sood. A set is a bit mask of its nodes.
"""

import numpy as np

from odni_torch.bayesnet.graph import Graph, blank_graph
from odni_torch.bayesnet.order import WIDEST_SPAN
from odni_torch.bayesnet.score import Scorer, popcount, split_days
from odni_torch.execution.kernels import kernel

# Up to here the tables cost less than the samplers do. Their cost more than doubles with each node.
EXACT_NODES = 12


class Exact:
    """The score of every family, as ``[child, set of parents]``, and the `best` graph."""

    def __init__(self, scorer: Scorer, max_parents: int, rng: np.random.Generator) -> None:
        n = scorer.columns.shape[1]
        self._scores, self._rng = np.full((n, 2**n), -np.inf), rng
        _score_every_family(scorer, max_parents, self._scores, np.empty(2**n), np.empty(n, np.int32))
        # Equivalent graphs tie. Chance decides between them, as in the samplers, and not the order of the columns.
        jittered = self._scores + 1e-9 * rng.random(self._scores.shape)
        self.best = blank_graph(n, max_parents)
        _optimum(jittered, jittered.copy(), np.zeros(2**n), np.zeros(2**n, np.int64), self._scores, self.best)

    def draw_graphs(self, count: int) -> Graph:
        """Independent draws from the distribution that Order MCMC approaches at temperature 1."""
        n, slots = self.best.parents.shape
        top = self._scores.max(1)
        temperature = max(1.0, (top - self.best.scores).sum() / WIDEST_SPAN)
        weights = np.exp((self._scores - top[:, None]) / temperature)
        graphs, draws = blank_graph(n, slots, count), self._rng.random((count, n, 2))
        _draw(weights, weights.copy(), np.zeros(2**n), draws, self._scores, graphs)
        return graphs


@kernel()
def _score_every_family(
    scorer: Scorer, max_parents: int, scores: np.ndarray, of_set: np.ndarray, nodes: np.ndarray
) -> None:
    """A family's score is that of its set of nodes less that of its parents', so each set is counted once."""
    cells = scorer.cells[0]
    for members in range(len(of_set)):
        size = _list_members(members, nodes)
        if size > max_parents + 1:
            continue
        of_set[members] = 0.0
        for cell in range(split_days(scorer, nodes[:size])):
            days = np.uint64(0)
            for word in range(cells.shape[1]):
                days += popcount(cells[cell, word])
            of_set[members] += scorer.rising[size, days]
        for child in nodes[:size]:
            parents = members ^ (1 << child)
            scores[child, parents] = of_set[members] - of_set[parents] - (size - 1) * scorer.arc_penalty


@kernel()
def _optimum(
    ranked: np.ndarray,
    within: np.ndarray,
    totals: np.ndarray,
    last: np.ndarray,
    scores: np.ndarray,
    graph: Graph,
) -> None:
    """Fill `graph` with the best under the scores `ranked`. `within` becomes each child's best within each set."""
    n = len(ranked)
    _over_subsets(within, False)
    for members in range(1, len(totals)):
        totals[members] = -np.inf
        for node in range(n):
            rest = members ^ (1 << node)
            if rest < members and totals[rest] + within[node, rest] > totals[members]:
                totals[members], last[members] = totals[rest] + within[node, rest], node
    left = len(totals) - 1
    while left:
        child = last[left]
        parents = left = left ^ (1 << child)
        while ranked[child, parents] < within[child, left]:
            parents = (parents - 1) & left
        graph.sizes[child] = _list_members(parents, graph.parents[child])
        graph.scores[child] = scores[child, parents]


@kernel()
def _draw(
    weights: np.ndarray,
    within: np.ndarray,
    totals: np.ndarray,
    draws: np.ndarray,
    scores: np.ndarray,
    graphs: Graph,
) -> None:
    """Fill `graphs` from the last node back. `within` becomes the weight of a child's families within each set."""
    n = len(weights)
    _over_subsets(within, True)
    totals[0] = 1.0
    for members in range(1, len(totals)):
        for node in range(n):
            # A node outside the set reads a total that is still 0.
            totals[members] += totals[members ^ (1 << node)] * within[node, members ^ (1 << node)]
    for graph in range(len(draws)):
        left = len(totals) - 1
        for place in range(n):
            child, remaining = 0, draws[graph, place, 0] * totals[left]
            for node in range(n):
                rest = left ^ (1 << node)
                weight = totals[rest] * within[node, rest]
                if rest < left and remaining >= 0 and weight > 0:
                    child, remaining = node, remaining - weight
            left ^= 1 << child
            parents = _draw_subset(weights[child], left, draws[graph, place, 1] * within[child, left])
            graphs.sizes[graph, child] = _list_members(parents, graphs.parents[graph, child])
            graphs.scores[graph, child] = scores[child, parents]


@kernel()
def _draw_subset(weights: np.ndarray, members: int, remaining: float) -> int:
    """The subset of `members` at which the running sum of their `weights` passes `remaining`."""
    subset = chosen = 0
    while remaining >= 0:
        if weights[subset] > 0:
            chosen, remaining = subset, remaining - weights[subset]
        if subset == members:
            break
        subset = (subset - members) & members
    return chosen


@kernel()
def _over_subsets(table: np.ndarray, add: bool) -> None:
    """Replace each entry by the sum, or else the maximum, of its row's entries at all its subsets."""
    for row in table:
        for node in range(len(table)):
            half = 1 << node
            for start in range(0, len(row), 2 * half):
                for without in range(np.uint64(start), np.uint64(start + half)):
                    holding = without + np.uint64(half)
                    row[holding] = row[holding] + row[without] if add else max(row[holding], row[without])


@kernel()
def _list_members(members: int, nodes: np.ndarray) -> int:
    """Write a set's nodes into `nodes`, and return how many there are."""
    size = 0
    while members:
        nodes[size] = popcount((members & -members) - 1)
        members &= members - 1
        size += 1
    return size
