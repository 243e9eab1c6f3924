import subprocess
import sys
from collections import Counter
from functools import cache
from itertools import combinations, permutations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammaln, logsumexp

from odni_torch.bayesnet import Search, learn_dag
from odni_torch.bayesnet.exact import Exact
from odni_torch.bayesnet.graph import Graph, blank_graph
from odni_torch.bayesnet.kahn import sample_places
from odni_torch.bayesnet.order import draw_graph, run_order, start_chain
from odni_torch.bayesnet.pool import Families, list_families, make_pool
from odni_torch.bayesnet.score import make_scorer, score_additions, score_cells, split_days
from odni_torch.bayesnet.structure import run_structure
from odni_torch.errors import InputError
from odni_torch.options.dag import DagOptions


def market(days, n, seed, loading=1.0):
    rng = np.random.default_rng(seed)
    mixing = np.eye(n) + loading * rng.normal(size=(n, n)) * (rng.random((n, n)) < 2 / n)
    return rng.normal(size=(days, n)) @ mixing >= 0


def bdeu(x, child, parents, ess):
    """The textbook sum over parent configurations; those never seen add nothing."""
    a, score = ess / 2 ** len(parents), 0.0
    codes = x[:, list(parents)] @ (1 << np.arange(len(parents)))
    for code in np.unique(codes):
        counts = np.bincount(x[codes == code, child], minlength=2)
        score += gammaln(a) - gammaln(a + counts.sum()) + (gammaln(a / 2 + counts) - gammaln(a / 2)).sum()
    return score


def graph_score(x, adjacency, ess):
    return sum(bdeu(x, child, np.flatnonzero(row), ess) for child, row in enumerate(adjacency))


def subsets(nodes, most):
    return [chosen for size in range(most + 1) for chosen in combinations(sorted(nodes), size)]


@cache
def all_dags(n, most):
    dags = set()
    for order in permutations(range(n)):
        dags.update(product(*(subsets(order[: order.index(node)], most) for node in range(n))))
    return sorted(dags)


def family_scores(x, ess, most, penalty):
    nodes = set(range(x.shape[1]))
    return {(c, p): bdeu(x, c, p, ess) - penalty * len(p) for c in nodes for p in subsets(nodes - {c}, most)}


def as_key(graph):
    return tuple(
        tuple(sorted(row[:size])) for row, size in zip(graph.parents.tolist(), graph.sizes, strict=True)
    )


def total_variation(visits, log_weights):
    assert set(visits) <= set(log_weights)
    total, draws = logsumexp(list(log_weights.values())), visits.total()
    return sum(abs(visits[state] / draws - np.exp(w - total)) for state, w in log_weights.items()) / 2


def empty_start(scorer, n, most):
    graph = blank_graph(n, most)
    graph.scores[:] = [score_cells(scorer, c, split_days(scorer, graph.parents[0, :0]), 0) for c in range(n)]
    return graph


@given(
    days=st.sampled_from([1, 2, 30, 63, 64, 65, 128, 700]),
    size=st.integers(0, 12),
    ess=st.sampled_from([0.01, 1.0, 500.0]),
    seed=st.integers(0, 99),
)
def test_family_scores_match_the_textbook_formula(days, size, ess, seed):
    x, parents = market(days, 15, seed), np.arange(1, size + 1, dtype=np.int32)
    scorer, added = make_scorer(x, ess, 13, 0.0), np.empty(15)
    cells = split_days(scorer, parents)
    score_additions(scorer, 0, cells, size, added)
    found = np.array([score_cells(scorer, 0, cells, size), added[14]]) - days * np.log(2)
    np.testing.assert_allclose(found, [bdeu(x, 0, parents, ess), bdeu(x, 0, [*parents, 14], ess)], atol=1e-8)


@pytest.mark.parametrize(
    ("days", "n", "most", "ess"), [(30, 50, 13, 500), (200, 130, 2, 1), (40, 300, 13, 1)]
)
def test_the_graph_is_acyclic_within_the_limit_and_has_the_score_given(days, n, most, ess):
    x = market(days, n, 0)
    dag = learn_dag(x, ess=ess, max_parents=most, arc_penalty=0.1, effort=0.1)
    assert nx.is_directed_acyclic_graph(nx.DiGraph(dag.adjacency))
    assert 1 < dag.adjacency.sum(1).max() <= most
    assert dag.score == pytest.approx(graph_score(x, dag.adjacency, ess), abs=1e-6)
    child, parent = np.nonzero(dag.adjacency)
    assert (dag.median_order[parent] < dag.median_order[child]).all()


def test_the_score_matches_pybnesian():
    pybnesian = pytest.importorskip("pybnesian")
    x = pd.DataFrame(market(30, 12, 1), columns=list("abcdefghijkl"))
    dag = learn_dag(x, ess=10)
    frame = (
        x.astype(str).astype(object).astype(pd.CategoricalDtype(pd.Index(["False", "True"], dtype=object)))
    )
    model = pybnesian.DiscreteBN(list(x), list(dag.edges().itertuples(index=False, name=None)))
    assert dag.score == pytest.approx(pybnesian.BDe(frame, 10).score(model), abs=1e-6)


@given(
    n=st.integers(1, 5),
    days=st.sampled_from([12, 30, 200, 5000]),
    ess=st.sampled_from([1.0, 10.0, 500.0]),
    most=st.sampled_from([1, 2, 4]),
    penalty=st.sampled_from([0.0, 1.5]),
    seed=st.integers(0, 999),
)
def test_small_searches_find_the_brute_force_optimum(n, days, ess, most, penalty, seed):
    x = market(days, n, seed, loading=3)
    scores = family_scores(x, ess, most, penalty)
    best = max(sum(scores[family] for family in enumerate(dag)) for dag in all_dags(n, most))
    dag = learn_dag(x, ess=ess, max_parents=most, arc_penalty=penalty, seed=seed)
    assert dag.score - penalty * dag.adjacency.sum() == pytest.approx(best, abs=1e-6)


def test_the_samplers_alone_come_close_to_the_optimum(monkeypatch):
    windows = [market(60, 5, seed) for seed in range(20)]
    exact = np.array([learn_dag(x).score for x in windows])
    monkeypatch.setattr("odni_torch.bayesnet.search.EXACT_NODES", 0)
    gaps = exact - [learn_dag(x).score for x in windows]
    assert gaps.min() > -1e-6 and np.median(gaps) < 1e-6 and gaps.mean() < 0.1


@pytest.mark.parametrize(("n", "most", "temperature"), [(3, 2, 1.0), (4, 2, 0.5), (5, 1, 0.3)])
def test_structure_mcmc_visits_graphs_as_their_posterior_says(n, most, temperature):
    x, rng = market(20, n, 3), np.random.default_rng(0)
    scorer, scores = make_scorer(x, 2.0, most, 0.3), family_scores(x, 2.0, most, 0.3)
    graph, best = empty_start(scorer, n, most), blank_graph(n, most)
    pool, visits, schedule = make_pool(graph, rng), Counter(), np.full(4, temperature)
    for _ in range(20_000):
        run_structure(scorer, graph, best, pool, schedule, rng)
        visits[as_key(graph)] += 1
    target = {dag: sum(scores[f] for f in enumerate(dag)) / temperature for dag in all_dags(n, most)}
    assert total_variation(visits, target) < 0.012 * (n - 2) + 0.005
    listed = list_families(pool, graph, 1e9)
    found = [(c, tuple(sorted(p[:k]))) for c, p, k in zip(*listed[:3], strict=True)]
    assert sorted(found) == sorted(scores)


@pytest.mark.parametrize(("n", "days", "temperature"), [(3, 20, 1.0), (4, 400, 1.0), (5, 40, 0.5)])
def test_order_mcmc_visits_orders_and_graphs_as_their_posterior_says(n, days, temperature):
    scores, rng = family_scores(market(days, n, 5), 2.0, 2, 0.0), np.random.default_rng(0)
    families = Families(
        np.array([child for child, _ in scores]),
        np.array([[*parents, 0, 0][:2] for _, parents in scores], np.int32),
        np.array([len(parents) for _, parents in scores]),
        np.array(list(scores.values())),
    )
    chain, graph = start_chain(families, np.arange(n), temperature), blank_graph(n, 2)
    orders, graphs = Counter(), Counter()
    for _ in range(20_000):
        run_order(chain, 3, rng)
        draw_graph(chain, graph, rng)
        orders[tuple(chain.order.tolist())] += 1
        graphs[as_key(graph)] += 1
    by_order, by_graph = {}, {}
    for order in permutations(range(n)):
        for dag in product(*(subsets(order[: order.index(node)], 2) for node in range(n))):
            weight = sum(scores[family] for family in enumerate(dag)) / temperature
            by_order[order] = np.logaddexp(by_order.get(order, -np.inf), weight)
            by_graph[dag] = np.logaddexp(by_graph.get(dag, -np.inf), weight)
    assert total_variation(orders, by_order) < 0.012 * (n - 2) + 0.005
    assert total_variation(graphs, by_graph) < 0.02 * (n - 2)


@pytest.mark.parametrize(("n", "days", "most"), [(1, 9, 0), (3, 20, 2), (4, 400, 3), (5, 40, 1)])
def test_exact_draws_follow_the_posterior_that_order_mcmc_approaches(n, days, most):
    x, rng = market(days, n, 5), np.random.default_rng(0)
    scores = family_scores(x, 2.0, most, 0.3)
    stack = Exact(make_scorer(x, 2.0, most, 0.3), most, rng).draw_graphs(20_000)
    visits = Counter(as_key(Graph(*parts)) for parts in zip(*stack, strict=True))
    by_graph = {}
    for order in permutations(range(n)):
        for dag in product(*(subsets(order[: order.index(node)], most) for node in range(n))):
            weight = sum(scores[family] for family in enumerate(dag))
            by_graph[dag] = np.logaddexp(by_graph.get(dag, -np.inf), weight)
    assert total_variation(visits, by_graph) <= 0.012 * (n - 1)


@pytest.mark.parametrize("n", [6, 14])
def test_orders_of_drawn_graphs_put_a_collider_after_its_parents(n):
    x = np.random.default_rng(0).random((20_000, n)) < 0.5
    x[:, 0] = x[:, 1] & x[:, 2]
    order = Search(x, DagOptions(arc_penalty=5.0), np.random.default_rng(0)).median_order(100)
    assert order[0] > max(order[1], order[2])


def test_kahn_orders_are_those_of_random_priorities():
    graph, arcs = blank_graph(5, 2), nx.DiGraph([(0, 2), (1, 2), (2, 3)])
    arcs.add_node(4)
    graph.parents[2], graph.parents[3, 0], graph.sizes[2:4] = [0, 1], 2, [2, 1]
    exact = Counter(tuple(nx.lexicographical_topological_sort(arcs, p.index)) for p in permutations(range(5)))
    visits = Counter(map(tuple, sample_places(graph, 20_000, np.random.default_rng(0)).argsort().tolist()))
    assert total_variation(visits, {order: np.log(ways) for order, ways in exact.items()}) < 0.02


def test_averaging_over_graphs_quiets_the_order():
    x, options = market(60, 30, 2, loading=2), DagOptions(arc_penalty=3.0, effort=0.25)
    searches = [Search(x, options, np.random.default_rng(seed)) for seed in range(6)]
    single, averaged = (
        np.std([s.median_order(graphs) for s in searches], axis=0).mean() for graphs in (0, 100)
    )
    assert averaged < single / 2


def test_the_seed_alone_decides_the_search():
    x = market(30, 40, 0)
    first, again, other = (learn_dag(x, seed=seed, effort=0.2).adjacency for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


def test_labels_survive():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 500)) < 0.5
    dag = learn_dag(pd.DataFrame({"both": a & b, "a": a, "b": b}).astype(int), arc_penalty=3)
    assert dag.edges().to_numpy().tolist() == [["a", "both"], ["b", "both"]]
    assert dag.summary().iloc[0].tolist() == ["both", 2, 0, 3.0]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([[0.1, -0.2]], {}, "true or false"),
        ([[1, np.nan]], {}, "none missing"),
        ([True, False], {}, "shape"),
        ([[1, 0]], {"ess": 0}, "ess is 0"),
        ([[1, 0]], {"max_parents": 2.5}, "whole number"),
        ([[1, 0]], {"arc_penalty": -1}, "equal to 0"),
        ([[1, 0]], {"efort": 2}, "Use effort"),
    ],
)
def test_bad_input_is_named(values, options, message):
    with pytest.raises(InputError, match=message):
        learn_dag(values, **options)


def test_the_bayesian_monitor_loads_no_torch():
    code = "import sys, odni_torch.analyses.monitor.bayes; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
