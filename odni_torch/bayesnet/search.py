"""The search for the best graph, and the orders of its nodes."""

import math

import numpy as np

from odni_torch.bayesnet.exact import EXACT_NODES, Exact
from odni_torch.bayesnet.graph import Graph, blank_graph, keep_best
from odni_torch.bayesnet.kahn import sample_places
from odni_torch.bayesnet.order import OrderChain, draw_graph, draw_graphs, run_order, start_chain
from odni_torch.bayesnet.pool import list_families, make_pool
from odni_torch.bayesnet.score import Scorer, make_scorer
from odni_torch.bayesnet.structure import run_structure
from odni_torch.options.dag import DagOptions

# Tuned on 30-day Hang Seng windows with ess 1, 10 and 500.
_SWEEPS, _SWEEPS_A_ROUND = 200, 14
_WARM, _COOL, _FROZEN = 1.0, 0.12, 0.01
# Averaging leaves out the families that are this many log units worse than having no parents.
_MARGIN = 5.0
_ORDERS_OF_THE_BEST, _ORDERS_OF_A_SAMPLE = 100, 10


class Search:
    """One search of a bool array [days, n]: exact for a small graph, and otherwise by the samplers.

    `best` is the graph, `score` its log BDeu, and `gain` its lead over the graph with no arcs.
    """

    def __init__(self, indicators: np.ndarray, options: DagOptions, rng: np.random.Generator) -> None:
        days, n = indicators.shape
        limit = min(options.max_parents, n - 1)
        scorer = make_scorer(indicators, options.ess, limit, options.arc_penalty)
        ups = indicators.sum(0)
        alone = scorer.rising[1, ups] + scorer.rising[1, days - ups] - scorer.rising[0, days]
        self._method: Exact | Samplers
        if n <= EXACT_NODES:
            self._method = Exact(scorer, limit, rng)
        else:
            self._method = Samplers(
                scorer, blank_graph(n, limit)._replace(scores=alone.copy()), options.effort, rng
            )
        self.best, self._rng = self._method.best, rng

        self.arcs = int(self.best.sizes.sum())
        bdeu = float(self.best.scores.sum()) + self.arcs * options.arc_penalty
        self.score = bdeu - indicators.size * math.log(2)
        self.gain = bdeu - float(alone.sum()) if self.arcs else 0.0

    def median_order(self, graphs: int = 0) -> np.ndarray:
        """Each node's median place, from 1, in 100 topological orders of the best graph.

        With `graphs`, in 10 orders of each of that many graphs drawn from the posterior.
        """
        if graphs:
            places = sample_places(self._method.draw_graphs(graphs), _ORDERS_OF_A_SAMPLE, self._rng)
        else:
            places = sample_places(self.best, _ORDERS_OF_THE_BEST, self._rng)
        # The count is even, and a sort takes a fraction of the time of np.median.
        middle = len(places) // 2
        return 1 + np.sort(places, 0)[middle - 1 : middle + 1].mean(0)


class Samplers:
    """Both samplers in turn, cooled, from a scored `graph` with no arcs. They keep the `best` graph.

    Structure MCMC improves families one arc at a time and pools the good ones. Order MCMC then recombines the
    pool, which turns round many arcs at once, and hands a graph back.
    """

    def __init__(self, scorer: Scorer, graph: Graph, effort: float, rng: np.random.Generator) -> None:
        self.best, self._pool, self._rng = blank_graph(*graph.parents.shape), make_pool(graph, rng), rng
        keep_best(graph, self.best)
        sweeps = math.ceil(_SWEEPS * effort)
        schedule = np.geomspace(_WARM, _COOL, sweeps)
        for temperatures in np.array_split(schedule, math.ceil(sweeps / _SWEEPS_A_ROUND)):
            run_structure(scorer, graph, self.best, self._pool, temperatures, rng)
            chain = self._order_chain(graph, temperatures[-1], margin=0.0)
            run_order(chain, 1, rng)
            draw_graph(chain, graph, rng)
            keep_best(graph, self.best)
        freezing = np.geomspace(_COOL, _FROZEN, 5 + sweeps // 40)
        run_structure(scorer, graph, self.best, self._pool, freezing, rng)

    def draw_graphs(self, count: int) -> Graph:
        """A stack of graphs that Order MCMC draws at temperature 1."""
        chain = self._order_chain(self.best, 1.0, _MARGIN)
        run_order(chain, 1 + count // 10, self._rng)
        return draw_graphs(chain, count, self._rng)

    def _order_chain(self, graph: Graph, temperature: float, margin: float) -> OrderChain:
        order = np.argsort(sample_places(graph, 1, self._rng)[0])
        return start_chain(list_families(self._pool, graph, margin), order, temperature)
