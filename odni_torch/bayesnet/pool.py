"""The good families that Structure MCMC has scored, kept for Order MCMC to recombine."""

from typing import NamedTuple

import numpy as np

from odni_torch.bayesnet.graph import Graph
from odni_torch.execution.kernels import kernel

_SLOT_BITS = 8


class Pool(NamedTuple):
    """A hash table of families per node. Of two that meet in a slot, the better stays.

    Slot 0 holds the empty family, which fits every order. The last slot is spare.
    """

    keys: np.ndarray  # [node]; a family's slot is the XOR of its parents' keys
    parents: np.ndarray  # [node, slot, parent]
    sizes: np.ndarray  # [node, slot]
    scores: np.ndarray  # [node, slot]


class Families(NamedTuple):
    """A flat list of families, sorted by child."""

    child: np.ndarray
    parents: np.ndarray
    sizes: np.ndarray
    scores: np.ndarray


def make_pool(empty: Graph, rng: np.random.Generator) -> Pool:
    """A pool that holds only the families of `empty`, a scored graph with no arcs."""
    n, max_parents = empty.parents.shape
    slots = 2 ** min(n, _SLOT_BITS)
    # A small graph has a slot for every family.
    keys = 1 << np.arange(n) if n <= _SLOT_BITS else np.resize(1 + rng.permutation(slots - 1), n)
    scores = np.full((n, slots + 1), -np.inf)
    scores[:, 0] = empty.scores
    return Pool(
        keys, np.zeros((*scores.shape, max_parents), np.int32), np.zeros(scores.shape, np.int64), scores
    )


@kernel()
def offer_additions(pool: Pool, child: int, parents: np.ndarray, scores: np.ndarray) -> None:
    """Offer each family made of `parents` and one more node, whose score is in `scores`."""
    key, held = 0, pool.scores[child]
    for parent in parents:
        key ^= pool.keys[parent]
    for node in range(len(scores)):
        slot = np.uint64(key ^ pool.keys[node])
        if scores[node] > held[slot] + 1e-9 and slot:
            held[slot], pool.sizes[child, slot] = scores[node], len(parents) + 1
            for place in range(len(parents)):
                pool.parents[child, slot, place] = parents[place]
            pool.parents[child, slot, len(parents)] = node


def list_families(pool: Pool, graph: Graph, margin: float) -> Families:
    """The families of `graph`, and those in the pool at most `margin` below having no parents."""
    n = len(graph.sizes)
    nodes = np.arange(n)
    used = np.arange(graph.parents.shape[1]) < graph.sizes[:, None]
    slot = np.bitwise_xor.reduce(pool.keys[graph.parents] * used, axis=1)
    pool.parents[:, -1], pool.sizes[:, -1], pool.scores[:, -1] = graph
    wanted = pool.scores >= pool.scores[:, :1] - margin
    # A family that is listed twice would count twice.
    same = (pool.sizes[nodes, slot] == graph.sizes) & (abs(pool.scores[nodes, slot] - graph.scores) < 1e-9)
    wanted[:, -1] = ~(same & wanted[nodes, slot])
    return Families(
        np.nonzero(wanted)[0].copy(), pool.parents[wanted], pool.sizes[wanted], pool.scores[wanted]
    )
