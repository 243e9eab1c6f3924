"""`learn_dag` and its labelled result."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.bayesnet.search import Search
from odni_torch.errors import require
from odni_torch.options.config import from_keywords
from odni_torch.options.dag import MAX_NODES, DagOptions


@dataclass(frozen=True, eq=False)
class Dag:
    """The best graph that a search found.

    Attributes
    ----------
    adjacency
        Bool ``[child, parent]``.
    score
        Log BDeu, without the arc penalty.
    median_order
        Each node's median place, from 1, in 100 topological orders.
    """

    adjacency: np.ndarray = field(repr=False)
    score: float
    median_order: np.ndarray = field(repr=False)
    names: pd.Index = field(repr=False)
    options: DagOptions

    def edges(self) -> pd.DataFrame:
        """One row per arc, from the parent (``source``) to the child (``target``)."""
        source, target = np.nonzero(self.adjacency.T)
        return pd.DataFrame({"source": self.names[source], "target": self.names[target]})

    def summary(self) -> pd.DataFrame:
        """Each node's numbers of parents and children, and its median order."""
        counts = {"parents": self.adjacency.sum(1), "children": self.adjacency.sum(0)}
        return pd.DataFrame({"asset": self.names, **counts, "median_order": self.median_order})


def learn_dag(indicators: Any, **options: Any) -> Dag:
    """Search for the Bayesian network with the highest BDeu score, by Structure and Order MCMC in turn.

    Parameters
    ----------
    indicators
        Array or DataFrame [days, n] of true and false, or 1 and 0, such as ``returns.dropna() >= 0``.
    **options
        The fields of `DagOptions`: ess, max_parents, arc_penalty, effort and seed.
    """
    settings = from_keywords(DagOptions, options)
    values = np.asarray(indicators)
    require(
        values.ndim == 2 and len(values) and 1 <= values.shape[1] <= MAX_NODES,
        f"indicators have shape {values.shape}. Give [days, n] with a day or more and 1 to {MAX_NODES:,} columns.",
    )
    require(
        values.dtype == bool or (not pd.isna(values).any() and ((values == 0) | (values == 1)).all()),
        "indicators must be true or false, with none missing. Pass returns.dropna() >= 0.",
    )
    search = Search(values.astype(bool), settings, np.random.default_rng(settings.seed))
    names = indicators.columns if isinstance(indicators, pd.DataFrame) else pd.RangeIndex(values.shape[1])
    return Dag(search.best.adjacency(), search.score, search.median_order(), names, settings)
