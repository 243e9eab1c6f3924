"""What the pairs add up to: clusters, and tickers that move as one."""

from itertools import combinations

import numpy as np
import pandas as pd

# An asset's strongest pairs settle its cluster, and keep the search quick however dense the network is.
_PAIRS_PER_ASSET = 10
# In a sparse network, Louvain's method would cut even a chain of four in two.
_KEPT_WHOLE = 5
_TWIN_SCORE, _TWIN_CORRELATION = 2.0, 0.95
# In mean absolute returns, so that one bad price or one crash does not decide a correlation.
_CLIP = 4.0
# Among so few, twins are most of the market and their score is low, so every pair is a candidate.
_FEW_ASSETS = 6
_LEAST_SHARED_DAYS = 20
_PAIRS_AT_ONCE = 16


def clusters_of(pairs: pd.DataFrame, assets: int, seed: int) -> np.ndarray:
    """Each asset's Louvain community among the selected `pairs`: 1 is the largest, and 0 is none."""
    numbers = np.zeros(assets, int)
    if pairs.empty:
        return numbers
    import networkx as nx

    graph = nx.Graph()
    strongest = _strongest(pairs[pairs["z"] > 0], _PAIRS_PER_ASSET)
    graph.add_weighted_edges_from(strongest[["first", "second", "z"]].itertuples(index=False))
    small = [part for part in nx.connected_components(graph) if len(part) <= _KEPT_WHOLE]
    in_small = set().union(*small)
    found = nx.community.louvain_communities(graph, seed=seed)
    communities = small + [members for members in found if not members <= in_small]
    for number, members in enumerate(sorted(communities, key=lambda each: (-len(each), min(each))), 1):
        numbers[list(members)] = number
    return numbers


def twins_of(pairs: pd.DataFrame, returns: np.ndarray) -> pd.DataFrame:
    """The pairs whose returns are almost the same, with their `correlation`. The candidates are the strongest."""
    if returns.shape[1] > _FEW_ASSETS:
        best = _strongest(pairs[pairs["z"] > _TWIN_SCORE], 1)[["first", "second"]]
    else:
        best = pd.DataFrame(combinations(range(returns.shape[1]), 2), columns=["first", "second"])
    pieces = np.array_split(best.to_numpy(int), len(best) // _PAIRS_AT_ONCE + 1)
    best = best.assign(correlation=np.concatenate([_correlations(*returns.T[ends.T]) for ends in pieces]))
    return best[best["correlation"] >= _TWIN_CORRELATION]


def _strongest(pairs: pd.DataFrame, most: int) -> pd.DataFrame:
    """The pairs that are among the `most` of largest z for either of their assets."""
    pairs = pairs.sort_values("z", ascending=False, kind="stable")
    ends = pd.Series(pairs[["first", "second"]].to_numpy().ravel())
    return pairs[ends.groupby(ends).cumcount().to_numpy().reshape(-1, 2).min(1) < most]


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The correlation about 0 of the clipped returns in each row of the two; NaN if they share too few days."""
    shared = np.isfinite(first + second)
    days = shared.sum(1)
    with np.errstate(invalid="ignore", divide="ignore"):
        x, y = (np.where(shared, each, 0) for each in (first, second))
        x, y = (np.clip(each * (days / abs(each).sum(1))[:, None], -_CLIP, _CLIP) for each in (x, y))
        correlation = np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))
    return np.where(days >= _LEAST_SHARED_DAYS, correlation, np.nan)
