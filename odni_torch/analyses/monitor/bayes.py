"""The Bayesian-network indicators of Chan, Chu and So, window by window."""

import numpy as np

from odni_torch.analyses.monitor.layout import BY_ASSET, network_columns
from odni_torch.analyses.monitor.windows import Windows, distance
from odni_torch.bayesnet import Search
from odni_torch.execution.stores import Arrays

_FIRST_SEED, _SECOND_SEED, _SHUFFLE = range(3)


def modified_density(arcs: int, nodes: int, max_parents: int) -> float:
    """Eq. 4: the share of the arcs that the parent limit allows. With no limit it is Eq. 3."""
    limit = min(max_parents, nodes - 1)
    return arcs / (nodes * limit - limit * (limit + 1) / 2)


def measure(windows: Windows, ends: np.ndarray) -> Arrays:
    """Indicators [end] and orders [end, asset] of the windows that end on these rows."""
    options, members = windows.options, windows.members
    found = {name: np.full(len(ends), np.nan) for name in network_columns(options)}
    found |= {name: np.full(members[ends].shape, np.nan) for name in BY_ASSET["bayes"]}
    leads = {}
    for end in windows.with_previous(ends):
        search, nodes = _search(windows, end, _FIRST_SEED), members[end].sum()
        order = search.median_order(options.graphs)
        leads[end] = np.zeros(members.shape[1])
        leads[end][members[end]] = nodes - order
        if end not in ends:
            continue
        row = np.searchsorted(ends, end)
        found["median_order"][row, members[end]] = order
        found["relative_order"][row, members[end]] = (nodes - order) / (nodes - 1)
        found["arcs"][row], found["score"][row] = search.arcs, search.score
        found["density"][row] = modified_density(search.arcs, nodes, options.max_parents)
        found["strength"][row] = search.gain / (nodes * options.days)
        found["plain_density"][row] = modified_density(search.arcs, nodes, nodes)
        if (common := members[end] & members[end - 1]).sum() > 1:
            found["distance"][row] = distance(leads[end - 1][common], leads[end][common])
        if options.floors:
            again = _search(windows, end, _SECOND_SEED).median_order(options.graphs)
            found["distance_floor"][row] = distance(nodes - order, nodes - again)
            shuffled = _search(windows, end, _SHUFFLE)
            found["density_floor"][row] = modified_density(shuffled.arcs, nodes, options.max_parents)
            found["strength_floor"][row] = shuffled.gain / (nodes * options.days)
    return found


def _search(windows: Windows, end: int, purpose: int) -> Search:
    """Each search starts afresh, since starting from the previous day's graph would manufacture stability."""
    options = windows.options
    rng = np.random.default_rng([purpose, int(windows.stamps[end]), options.seed])
    rose = windows.values[end + 1 - options.days : end + 1, windows.members[end]] > 0
    return Search(
        rng.permuted(rose, axis=0) if purpose == _SHUFFLE else rose, options.dag(rose.shape[1]), rng
    )
