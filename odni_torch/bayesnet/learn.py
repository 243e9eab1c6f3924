"""`learn_dag` and its labelled result."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.bayesnet.search import Search
from odni_torch.data import Dataset
from odni_torch.data.notes import count, listing
from odni_torch.errors import require
from odni_torch.execution.verbs import verb
from odni_torch.options.dag import MAX_NODES, DagOptions
from odni_torch.results import Column, Provenance, Result

_NAMED_HUBS = 3
_COLUMNS = {
    "source": Column("Parent", "The asset at the start of the arc."),
    "target": Column("Child", "The asset at its end."),
    "parents": Column("Parents", "Arcs that end at the asset."),
    "children": Column("Children", "Arcs that start from it."),
    "median_order": Column(
        "Place", "Its median place, from 1, in the orders that put parents before children."
    ),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dag(Result):
    """The best graph that a search found.

    Attributes
    ----------
    adjacency
        Bool ``[child, parent]``.
    score
        Log BDeu, without the arc penalty.
    median_order
        Each node's median place, from 1, in 100 topological orders.
    names
        The nodes.
    """

    kind = "dag"
    files = ("edges.csv", "nodes.csv")

    options: DagOptions
    adjacency: np.ndarray
    score: float
    median_order: np.ndarray
    names: pd.Index

    def finding(self) -> str:
        """How many arcs the graph has, and which nodes have the most."""
        nodes = self.summary()
        arcs, degree = int(nodes["parents"].sum()), nodes["parents"] + nodes["children"]
        if not arcs:
            return (
                f"The best network that was found leaves all {count(len(nodes), 'asset')} unconnected. "
                "Give more days, or lower arc_penalty."
            )
        hubs = nodes.loc[degree[degree > 0].nlargest(_NAMED_HUBS).index, "asset"]
        return (
            f"The best network that was found has {count(arcs, 'arc')} among {count(len(nodes), 'asset')}. "
            f"The most connected are {listing(hubs)}.\n"
            "An arc joins two assets that move together on the same day, and is not causal. The data seldom settle "
            "which way it points. Arcs are not tested, so with few days many are chance."
        )

    def edges(self) -> pd.DataFrame:
        """One row per arc, from the parent (``source``) to the child (``target``)."""
        source, target = np.nonzero(self.adjacency.T)
        return pd.DataFrame({"source": self.names[source], "target": self.names[target]})

    def columns(self) -> dict[str, Column]:
        return _COLUMNS

    def summary(self) -> pd.DataFrame:
        """Each node's numbers of parents and children, and its median order."""
        counts = {"parents": self.adjacency.sum(1), "children": self.adjacency.sum(0)}
        return pd.DataFrame({"asset": self.names, **counts, "median_order": self.median_order})

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"edges": self.edges(), "nodes": self.summary()}


@verb(DagOptions)
def learn_dag(
    indicators: Any,
    *,
    ess: float = DagOptions.ess,
    max_parents: int = DagOptions.max_parents,
    arc_penalty: float = DagOptions.arc_penalty,
    effort: float = DagOptions.effort,
    seed: int = DagOptions.seed,
) -> Dag:
    """Search for the Bayesian network with the highest BDeu score, by Structure and Order MCMC in turn.

    Parameters
    ----------
    indicators
        Table [days, n] of true and false, or 1 and 0, such as ``returns.dropna() >= 0``. A `Dataset` gives that
        table of its own returns.

    Returns
    -------
    Dag
        `edges` lists its arcs, and `score` is its log BDeu.

    Examples
    --------
    >>> arcs = odni.learn_dag(odni.load_indices().dropna() >= 0, arc_penalty=2).edges()
    """
    options = DagOptions.among(locals())
    given = indicators.returns.dropna() >= 0 if isinstance(indicators, Dataset) else indicators
    shape = np.shape(given)
    require(
        len(shape) == 2 and shape[0] and 1 <= shape[1] <= MAX_NODES,
        f"indicators have shape {tuple(shape)}. Give [days, n] with a day or more and 1 to {MAX_NODES:,} columns.",
    )
    values = np.asarray(given.cpu() if hasattr(given, "cpu") else given)
    require(
        values.dtype == bool or (not pd.isna(values).any() and ((values == 0) | (values == 1)).all()),
        "indicators must be true or false, with none missing. Pass returns.dropna() >= 0.",
    )
    flags = pd.DataFrame(values.astype(bool), columns=getattr(given, "columns", None))
    search = Search(flags.to_numpy(copy=True), options, np.random.default_rng(options.seed))
    return Dag(
        options=options,
        provenance=Provenance.of(
            indicators if isinstance(indicators, Dataset) else Dataset(returns=flags, table=flags)
        ),
        adjacency=search.best.adjacency(),
        score=search.score,
        median_order=search.median_order(),
        names=flags.columns,
    )
