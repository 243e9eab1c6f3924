"""Both samplers in turn, cooled, keeping the best graph."""

import math

import numpy as np

from odni_torch.bayesnet.exact import EXACT_NODES, optimum
from odni_torch.bayesnet.graph import Graph, blank_graph, keep_best
from odni_torch.bayesnet.kahn import sample_places
from odni_torch.bayesnet.order import OrderChain, draw_graph, run_order, start_chain
from odni_torch.bayesnet.pool import list_families, make_pool
from odni_torch.bayesnet.score import make_scorer, score_cells, split_days
from odni_torch.bayesnet.structure import run_structure
from odni_torch.options.dag import DagOptions

# Tuned on 30-day Hang Seng windows with ess 1, 10 and 500.
_SWEEPS, _SWEEPS_A_ROUND = 200, 14
_WARM, _COOL, _FROZEN = 1.0, 0.12, 0.01
# Averaging leaves out the families that are this many log units worse than having no parents.
_MARGIN = 5.0
_ORDERS_OF_THE_BEST, _ORDERS_OF_A_SAMPLE = 100, 10


class Search:
    """One search of a bool array [days, n].

    Structure MCMC improves families one arc at a time and pools the good ones. Order MCMC then recombines the
    pool, which turns round many arcs at once, and hands a graph back. A small graph is also solved exactly.

    `best` is the graph, `score` its log BDeu, and `gain` its lead over the graph with no arcs.
    """

    def __init__(self, indicators: np.ndarray, options: DagOptions, rng: np.random.Generator) -> None:
        n = indicators.shape[1]
        limit = min(options.max_parents, n - 1)
        scorer = make_scorer(indicators, options.ess, limit, options.arc_penalty)
        graph, self.best = blank_graph(n, limit), blank_graph(n, limit)
        cells = split_days(scorer, graph.parents[0, :0])
        graph.scores[:] = [score_cells(scorer, node, cells, 0) for node in range(n)]
        without_arcs = float(graph.scores.sum())
        keep_best(graph, self.best)
        self._pool, self._rng = make_pool(graph, rng), rng

        sweeps = math.ceil(_SWEEPS * options.effort)
        schedule = np.geomspace(_WARM, _COOL, sweeps)
        for temperatures in np.array_split(schedule, math.ceil(sweeps / _SWEEPS_A_ROUND)):
            run_structure(scorer, graph, self.best, self._pool, temperatures, rng)
            chain = self._order_chain(graph, temperatures[-1], margin=0.0)
            run_order(chain, 1, rng)
            draw_graph(chain, graph, rng)
            keep_best(graph, self.best)
        run_structure(
            scorer, graph, self.best, self._pool, np.geomspace(_COOL, _FROZEN, 5 + sweeps // 40), rng
        )
        if n <= EXACT_NODES:
            keep_best(optimum(scorer, limit, rng), self.best)

        self.arcs = int(self.best.sizes.sum())
        bdeu = float(self.best.scores.sum()) + self.arcs * options.arc_penalty
        self.score, self.gain = bdeu - indicators.size * math.log(2), bdeu - without_arcs

    def _order_chain(self, graph: Graph, temperature: float, margin: float) -> OrderChain:
        order = np.argsort(sample_places(graph, 1, self._rng)[0])
        return start_chain(list_families(self._pool, graph, margin), order, temperature)

    def median_order(self, graphs: int = 0) -> np.ndarray:
        """Each node's median place, from 1, in 100 topological orders of the best graph.

        With `graphs`, in 10 orders of each of that many graphs that Order MCMC draws at temperature 1.
        """
        if not graphs:
            return 1 + np.median(sample_places(self.best, _ORDERS_OF_THE_BEST, self._rng), axis=0)
        chain, graph = self._order_chain(self.best, 1.0, _MARGIN), blank_graph(*self.best.parents.shape)
        run_order(chain, 1 + graphs // 10, self._rng)
        places = []
        for _ in range(graphs):
            run_order(chain, 1, self._rng)
            draw_graph(chain, graph, self._rng)
            places.append(sample_places(graph, _ORDERS_OF_A_SAMPLE, self._rng))
        return 1 + np.median(np.concatenate(places), axis=0)
