import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from oracles import design
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import odni_torch as odni
from odni_torch.network import scores
from odni_torch.network.selection import Rule

CONTRACT = ["source", "target", "channel", "lag", "weight", "lift", "events", "p_value", "q_value"]


@pytest.fixture(scope="module")
def returns():
    table = odni.demo_market()[0].iloc[:2500].copy()
    table.iloc[:400, 2] = table.iloc[1000:1010, 5] = np.nan
    return table


@pytest.fixture(scope="module")
def network(returns):
    return odni.infer(returns)


def pair_set(table):
    return set(zip(table["source"], table["target"], strict=True))


def test_edges_are_the_pairs_that_pass_benjamini_hochberg(network):
    pairs, edges = network.pairs(), network.edges()
    assert list(edges)[:9] == CONTRACT
    assert len(pair_set(pairs)) == len(pairs) == 132
    assert pairs["p_value"].is_monotonic_increasing
    np.testing.assert_allclose(pairs["q_value"], stats.false_discovery_control(pairs["p_value"]))
    pd.testing.assert_frame_equal(edges, pairs[pairs["q_value"] <= 0.05])
    assert pair_set(edges) >= pair_set(odni.demo_market()[1])


def test_matrices_are_those_of_the_tensor_fit(network, returns):
    fit = odni.fit(odni.encode(returns), observed=returns.notna())
    for name in ("p_cond", "p_edge", "p_eff", "channel_weights", "epsilon", "weights"):
        np.testing.assert_allclose(getattr(network, name), getattr(fit, name), atol=1e-12)
    np.testing.assert_allclose(np.stack(list(network.channel_networks.values())), fit.channels, atol=1e-12)
    np.testing.assert_allclose(np.maximum(network.same_tail, network.cross_tail), network.weights)
    pairs = network.pairs()
    assert pairs["weight"].tolist() == [
        network.weights.loc[t, s] for s, t in zip(pairs["source"], pairs["target"], strict=True)
    ]


def test_counts_and_lifts_match_a_count_by_hand(network, returns):
    events, seen, names = network.events.to_numpy(), returns.notna().to_numpy(), list(returns)
    for row in network.channels().iloc[::23].itertuples():
        source, target = names.index(row.source), names.index(row.target)
        column, channel = (
            source + 12 * row.channel.startswith("NEG"),
            target + 12 * row.channel.endswith("NEG"),
        )
        x, y = design(events, channel, observed=seen)
        rate = events[:, channel].sum() / seen[:, target].sum()
        assert (row.events, row.exposures) == (y @ x[:, column], x[:, column].sum())
        assert row.lift == pytest.approx(row.events / row.exposures / rate)
        interval = np.array(proportion_confint(row.events, row.exposures, method="wilson")) / rate
        np.testing.assert_allclose([row.lift_low, row.lift_high], interval, atol=1e-6)
        assert row.days == (seen[1:, target] & seen[:-1, target] & seen[:-1, source]).sum()


def test_adjusted_lift_takes_shared_volatility_out(network):
    unlinked = network.pairs().query("p_value > 0.01")
    assert unlinked["lift"].median() > 2
    assert unlinked["adjusted_lift"].median() < 1.3
    assert network.edges()["adjusted_lift"].median() > 2


def test_the_papers_selection_rules(network, returns):
    weights = network.pairs()["weight"]
    assert set(network.edges(top=5)["weight"]) == set(weights.nlargest(5))
    assert len(network.edges(share=0.15)) == 20
    assert len(network.edges(threshold=0.05)) == (weights >= 0.05).sum()
    assert len(network.edges(threshold=0)) == len(network.edges(fdr=1)) == 132
    assert network.channel_edges(share=0.15)["channel"].value_counts().tolist() == [20] * 4
    pd.testing.assert_frame_equal(odni.infer(returns, top=5).edges(), network.edges(top=5))


def test_nodes_and_the_graph_follow_the_edges(network):
    graph, nodes, edges = network.to_networkx(), network.nodes().set_index("asset"), network.edges()
    assert set(graph.edges) == pair_set(edges)
    assert nodes["out_degree"].to_dict() == dict(graph.out_degree)
    assert nodes["in_strength"].to_dict() == pytest.approx(dict(graph.in_degree(weight="weight")))
    assert network.senders(1)["asset"].item() == "Sim North Banks"
    assert network.summary()["links"] == len(edges)
    assert pair_set(network.edges(source="Sim North Banks")) == set(graph.out_edges("Sim North Banks"))
    assert len(network.pairs(target="Sim East Tech")) == 11


def test_a_screen_of_some_sources_and_targets_keeps_the_full_runs_figures(network, returns):
    screen = odni.infer(returns, sources=["Sim North Banks", "Sim East Tech"], targets=list(returns)[4:])
    assert screen.weights.shape == (8, 2)
    assert screen.pair_count == len(screen.pairs()) == 15
    both = screen.pairs().merge(network.pairs(), on=["source", "target"])
    np.testing.assert_allclose(both[["weight_x", "p_value_x"]], both[["weight_y", "p_value_y"]], rtol=1e-3)


def test_groups_total_the_links(network, tmp_path):
    regions = {name: name.split()[1] for name in network.assets[1:]}
    pd.Series(regions, name="region").rename_axis("asset").to_csv(tmp_path / "regions.csv")
    table = network.by_group(tmp_path / "regions.csv").set_index(["source", "target"])
    assert (table["links"].sum(), table["pairs"].sum()) == (len(network.edges()), 132)
    assert table.loc[("North", "North"), "pairs"] == 6
    assert table.loc["(no group)", "links"].sum() == len(network.edges(source="Sim North Banks"))


@pytest.mark.parametrize("rule", [{}, {"threshold": 0.9}])
def test_an_empty_network_says_once_what_its_groups_show(rule):
    returns = np.random.default_rng(0).normal(size=(500, 4))
    network = odni.infer(returns, groups=dict(enumerate("aabb")), **rule)
    assert network.edges().empty
    assert " ".join([network.finding(), *network.notes()]).count("events pooled") == 1


def test_an_empty_network_says_what_it_means_and_saves(tmp_path):
    network = odni.infer(np.random.default_rng(0).normal(size=(500, 3)))
    assert list(network.edges())[:9] == CONTRACT
    assert "No links" in str(network)
    assert network.by_group({0: "a", 1: "a", 2: "b"})["links"].sum() == 0
    network.save(tmp_path)
    assert odni.load(tmp_path).weights.columns.tolist() == [0, 1, 2]


def test_details_beyond_the_limit_do_not_change_the_links(network, returns, monkeypatch):
    monkeypatch.setattr(scores, "DETAILED_PAIRS", 20)
    lean = odni.infer(returns, memory="12MB")
    assert len(lean.channels()) < len(network.channels()) / 2
    pd.testing.assert_frame_equal(lean.edges(), network.edges(), rtol=1e-4)


def test_a_saved_network_loads_whole_with_its_names_unchanged(returns, tmp_path):
    names = ["=1+1", "NA", "007", "<b>é</b>", 'a,"b"', "'x", "@cmd", "-1", "日経", "a\nb", " pad ", "target"]
    table = returns.set_axis(names, axis=1).tz_localize("Asia/Tokyo").assign(flat=0.0)
    with pytest.warns(odni.OdniWarning, match="flat"):
        network = odni.infer(table, lag=[1, 2], tail=[0.1, 0.3])
    network.save(tmp_path)
    loaded = odni.load(tmp_path)
    for method in ("pairs", "nodes", "channels", "lag_profiles"):
        pd.testing.assert_frame_equal(getattr(loaded, method)(), getattr(network, method)())
    for name in ("weights", "p_cond", "events"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(network, name), check_freq=False)
    assert (loaded.options, loaded.set_aside.to_dict()) == (network.options, {"flat": "constant"})
    for file in ("weights.csv", "edges.csv", "nodes.csv"):
        cells = pd.read_csv(tmp_path / file, header=None, dtype=str, keep_default_na=False).to_numpy().ravel()
        assert "'=1+1" in cells
        assert not {"=1+1", "@cmd"} & set(cells)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "weights.csv", index_col=0), network.weights)
    assert set(nx.read_graphml(tmp_path / "network.graphml").edges) == pair_set(network.edges())
    assert pair_set(pd.read_parquet(tmp_path / "edges.parquet")) == pair_set(network.edges())


@pytest.mark.parametrize("options", [{}, {"tail": "scan", "fdr": 0.2}, {"lag": [1, 2], "adaptive": True}])
def test_infer_and_find_links_agree(returns, options):
    network, links = odni.infer(returns, **options), odni.find_links(returns, **options)
    pairs = network.pairs()
    at = tuple(network.assets.get_indexer(pairs[end]) for end in ("target", "source"))
    for name in ("p_value", "q_value", "lag", "tail"):
        np.testing.assert_allclose(pairs[name], getattr(links, name)[at], rtol=1e-3)
    assert pair_set(network.edges()) == pair_set(pairs[links.selected[at].numpy()])


@pytest.mark.parametrize("option", [{"top": 3}, {"sources": ["A"]}, {"solver": "em"}])
def test_find_links_refuses_what_it_would_ignore(returns, option):
    with pytest.raises(odni.InputError, match=f"{next(iter(option))} has no effect"):
        odni.find_links(returns, odni.InferOptions(**option))


def test_selection_by_weight_keeps_ties_and_never_takes_a_zero():
    weights = torch.tensor([0.5, 0.2, 0.2, 0.1, 0.0])
    assert [int(Rule("top", count).select(weights, 5).sum()) for count in (1, 2, 9)] == [1, 3, 4]
    assert Rule("threshold", 0.15).select(weights, 5).sum() == 3
    many = torch.arange(1.0, 200)
    assert [int(Rule("share", 0.15).select(many, pairs).sum()) for pairs in (110, 132, 20)] == [17, 20, 3]


def test_one_pairs_days_and_lags_add_up_to_its_row(network):
    link = network.edges().iloc[0]
    days = network.event_pairs(link["source"], link["target"])
    followed = (
        days["source"].shift(fill_value=False) & ~days["target"].shift(fill_value=True) & days["target"]
    )
    assert days["followed"].sum() == link["events"]
    assert (days["followed"] <= followed).all()
    profile = network.lift_by_lag(link["source"], link["target"]).set_index("lag")["lift"]
    assert profile.idxmax() == 1
    assert profile[1] == pytest.approx(link["lift"])


def test_a_link_names_the_twin_that_would_have_done_as_well(returns):
    table = returns.iloc[:, [0, 3, 7]].set_axis(["Leader", "Follower", "Other"], axis=1)
    table["Twin"] = table["Leader"] + np.random.default_rng(0).normal(
        0, 0.03 * table["Leader"].std(), len(table)
    )
    network = odni.infer(table)
    link = network.edges(target="Follower").iloc[0]
    assert {link["source"], link["twins"]} == {"Leader", "Twin"}
    assert f"a near twin ({link['twins']})" in str(network)
    assert network.pairs(source="Other")["twins"].isna().all()


def test_an_empty_result_says_what_it_could_have_shown_and_what_to_try():
    noise = np.random.default_rng(0).normal(size=(5000, 5))
    short, long = odni.infer(noise[:500]), odni.infer(noise)
    assert 1 < long.detectable_lift() < short.detectable_lift()
    assert f"({short.detectable_lift():.1f} times)" in str(short)
    assert "fall together on the same day" in str(short)
