"""Order MCMC: a chain over orders of the nodes, after Friedman and Koller.

At temperature T it visits an order in proportion to the sum of ``exp(score / T)`` over the graphs that fit the
order and are made of listed families. That sum is a product over nodes, so one step weighs a great many graphs.
"""

import math
from typing import NamedTuple

import numpy as np

from odni_torch.bayesnet.graph import Graph, blank_graph
from odni_torch.bayesnet.pool import Families
from odni_torch.execution.kernels import kernel

# exp(-600) is still a normal double. Scores that span more than this are flattened by a higher temperature.
WIDEST_SPAN = 600.0


class OrderChain(NamedTuple):
    """An order, and the sums that make moving one node cheap."""

    order: np.ndarray
    place: np.ndarray  # [node], the inverse of `order`
    families: Families
    weights: np.ndarray  # [family]
    late: np.ndarray  # [family]: how many of its parents follow its child; it fits the order at 0
    first: np.ndarray  # [node + 1]: where each node's families start
    uses: np.ndarray  # the families that each node is a parent in, by node
    first_use: np.ndarray  # [node + 1]
    totals: np.ndarray  # [node]: the weight of its families that fit
    peaks: np.ndarray  # [node]: the largest total since it was last summed afresh
    work: np.ndarray  # [2, node]


def start_chain(families: Families, order: np.ndarray, temperature: float) -> OrderChain:
    n, place = len(order), np.argsort(order)
    first = np.searchsorted(families.child, np.arange(n + 1))
    behind = np.maximum.reduceat(families.scores, first[:-1])[families.child] - families.scores
    weights = np.exp(-behind / max(temperature, behind.max() / WIDEST_SPAN))
    late, uses = np.zeros(len(weights), np.int32), np.empty(families.sizes.sum(), np.uint32)
    sums = np.zeros(n), np.zeros(n), np.zeros((2, n))
    chain = OrderChain(
        order.copy(), place, families, weights, late, first, uses, np.zeros(n + 2, np.int64), *sums
    )
    _index(chain)
    return chain


@kernel()
def _index(chain: OrderChain) -> None:
    families, first_use = chain.families, chain.first_use
    for family in range(len(families.child)):
        for parent in families.parents[family, : families.sizes[family]]:
            first_use[parent + 2] += 1
            chain.late[family] += chain.place[parent] > chain.place[families.child[family]]
    for node in range(len(chain.order)):
        first_use[node + 2] += first_use[node + 1]
        _sum_afresh(chain, node)
    for family in range(len(families.child)):
        for parent in families.parents[family, : families.sizes[family]]:
            chain.uses[first_use[parent + 1]] = family
            first_use[parent + 1] += 1


@kernel()
def _sum_afresh(chain: OrderChain, node: int) -> None:
    total = 0.0
    for family in range(np.uint64(chain.first[node]), np.uint64(chain.first[node + 1])):
        total += chain.weights[family] * (chain.late[family] == 0)
    chain.totals[node] = chain.peaks[node] = total


@kernel()
def run_order(chain: OrderChain, sweeps: int, rng: np.random.Generator) -> None:
    """Move every node `sweeps` times."""
    for _ in range(sweeps):
        for node in range(len(chain.order)):
            _move_node(chain, node, rng.random())


@kernel()
def _move_node(chain: OrderChain, node: int, draw: float) -> None:
    """Take `node` out of the order and draw its new place among all n: a Gibbs step."""
    order, place, families, late, totals = chain.order, chain.place, chain.families, chain.late, chain.totals
    gains, odds = chain.work[0], chain.work[1]
    n, old = len(order), place[node]
    uses = chain.uses[chain.first_use[node] : chain.first_use[node + 1]]
    for other in range(n):
        gains[other] = odds[other] = 0.0
    # Put the node last. `gains` is then what each other node would win by having it ahead.
    for family in uses:
        child = np.uint64(families.child[family])
        late[family] += place[child] > old
        gains[child] += chain.weights[family] * (late[family] == 1)
    for spot in range(old, n - 1):
        other = order[spot] = order[spot + 1]
        place[other] = spot
        totals[other] -= gains[other]
        if totals[other] < 1e-6 * chain.peaks[other]:  # the subtraction has cancelled too many digits
            _sum_afresh(chain, other)
    for family in range(np.uint64(chain.first[node]), np.uint64(chain.first[node + 1])):
        earliest = 0
        for slot in range(families.sizes[family]):
            earliest = max(earliest, place[np.uint32(families.parents[family, slot])] + 1)
        odds[earliest] += chain.weights[family]
    new = _draw_place(chain, draw)
    for spot in range(n - 1, new, -1):
        other = order[spot] = order[spot - 1]
        place[other] = spot
        totals[other] += gains[other]
        chain.peaks[other] = max(chain.peaks[other], totals[other])
    order[new], place[node] = node, new
    for family in uses:
        late[family] -= place[np.uint64(families.child[family])] > new
    if new != old:
        for family in range(np.uint64(chain.first[node]), np.uint64(chain.first[node + 1])):
            count = 0
            for slot in range(families.sizes[family]):
                count += place[np.uint32(families.parents[family, slot])] > new
            late[family] = count
    _sum_afresh(chain, node)


@kernel()
def _draw_place(chain: OrderChain, draw: float) -> int:
    """Turn the weight of the families that first fit at each place into that place's chance, and draw."""
    gains, odds = chain.work[0], chain.work[1]
    own, lost, top = 0.0, 0.0, -np.inf
    for spot in range(len(odds)):
        own += odds[spot]
        odds[spot] = math.log(own) - lost
        top = max(top, odds[spot])
        passed = chain.order[spot]
        if gains[passed]:
            lost += math.log(1 + gains[passed] / chain.totals[passed])
    total = 0.0
    for spot in range(len(odds)):
        total += math.exp(odds[spot] - top)
        odds[spot] = total
    spot = 0
    while odds[spot] < draw * total:
        spot += 1
    return spot


def draw_graphs(chain: OrderChain, count: int, rng: np.random.Generator) -> Graph:
    """A stack of graphs, one after each sweep of the chain."""
    graphs = blank_graph(len(chain.order), chain.families.parents.shape[1], count)
    _draw_after_each_sweep(chain, graphs, rng)
    return graphs


@kernel()
def _draw_after_each_sweep(chain: OrderChain, graphs: Graph, rng: np.random.Generator) -> None:
    for each in range(len(graphs.sizes)):
        run_order(chain, 1, rng)
        draw_graph(chain, Graph(graphs.parents[each], graphs.sizes[each], graphs.scores[each]), rng)


@kernel()
def draw_graph(chain: OrderChain, graph: Graph, rng: np.random.Generator) -> None:
    """Overwrite `graph` with one that fits the order, drawn by weight."""
    families = chain.families
    for node in range(len(chain.order)):
        left, chosen = rng.random() * chain.totals[node], 0
        for family in range(chain.first[node], chain.first[node + 1]):
            if chain.late[family] == 0:
                chosen = family
                left -= chain.weights[family]
                if left < 0:
                    break
        graph.sizes[node], graph.scores[node] = families.sizes[chosen], families.scores[chosen]
        for slot in range(families.sizes[chosen]):
            graph.parents[node, slot] = families.parents[chosen, slot]
