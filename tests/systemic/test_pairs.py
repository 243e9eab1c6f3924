import json
import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import false_discovery_control, nchypergeom_fisher, norm

import odni_torch as odni
from odni_torch import OdniWarning
from odni_torch.analyses.systemic import pairs as pair_tests
from odni_torch.analyses.systemic.clusters import clusters_of
from odni_torch.analyses.systemic.crash_model import Crashes, crashes_of, fit_crash_model
from odni_torch.report.results.systemic import page

SECTORS = {f"S{asset}": "abcd"[asset % 4] for asset in range(40)}


def sectors(days=1500, skewed=False):
    """A market with four sectors. `skewed` sectors share only their crashes."""
    y = odni.simulate("factor_volatility", assets=40, length=days).returns[0].numpy()
    rng = np.random.default_rng(0)
    shocks = -3.0 * (rng.random((days, 4)) < 0.03) if skewed else rng.normal(size=(days, 4))
    table = pd.DataFrame(y + y.std() * np.tile(shocks, 10), columns=list(SECTORS))
    return table.set_axis(pd.bdate_range("2015-01-01", periods=days))


def within(edges, groups):
    return edges["asset_a"].map(groups) == edges["asset_b"].map(groups)


@pytest.mark.filterwarnings("ignore:Set aside")
@pytest.mark.parametrize("market", ["factor_volatility", "skewed", "stale", "penny"])
def test_one_factor_markets_give_no_pairs(market):
    runs = odni.simulate(market, runs=10, assets=30, length=1500, late=0.2).returns
    assert sum(len(odni.systemic(y, resamples=40).edges()) > 0 for y in runs) <= 1


@pytest.mark.parametrize("betas", [np.linspace(-1, 2, 30), np.repeat([2, 0.2], [6, 24])])
def test_betas_that_lie_far_apart_give_no_pairs(betas):
    rng = np.random.default_rng(0)
    runs = 0.01 * (rng.standard_t(4, (5, 4000, 1)) * betas + rng.normal(size=(5, 4000, 30)))
    assert sum(len(odni.systemic(y, resamples=40).edges()) > 0 for y in runs) <= 1


@pytest.mark.parametrize(
    "betas",
    [
        [2] * 2 + [0.2] * 6,
        [2] * 2 + [0.4] * 6,
        [2] * 2 + [0.2] * 18,
        [2] * 2 + [-0.2] * 6,
        [1, -1] * 4,
        [0] * 8,
    ],
    ids=[
        "two of eight",
        "two and mild others",
        "two of twenty",
        "two against the rest",
        "both signs",
        "no factor",
    ],
)
def test_few_assets_on_one_factor_give_no_pairs(betas):
    rng = np.random.default_rng(0)
    runs = 0.01 * (rng.standard_t(4, (8, 5000, 1)) * betas + rng.normal(size=(8, 5000, len(betas))))
    assert sum(len(odni.systemic(y, resamples=40).edges()) > 0 for y in runs) <= 1


@pytest.mark.parametrize(("assets", "crashing"), [(5, 2), (8, 2), (8, 3), (14, 3)])
@pytest.mark.parametrize("tie", [1, 2, 4, 8])
def test_p_values_match_an_exact_enumeration(assets, crashing, tie):
    """Each day one of all the sets of `crashing` assets is drawn, with `tie` times the odds if it holds the pair."""
    sets = np.array([np.isin(range(assets), chosen) for chosen in combinations(range(assets), crashing)])
    odds, days = tie ** (sets[:, 0] & sets[:, 1]), 200
    events = torch.tensor(np.random.default_rng(0).choice(sets, days, p=odds / odds.sum()).T)
    crashes = Crashes(events, torch.ones_like(events), torch.zeros(days, 3))
    pairs, _ = pair_tests.score_pairs(crashes, fit_crash_model(crashes, assets), 1, 2**30)
    p_value = pairs.p_value[(pairs.first == 0) & (pairs.second == 1)].item()

    # Given each asset's total, the shared days follow Fisher's law, at the odds ratio that the sets give the pair.
    neither, second, first, both = np.bincount(2 * sets[:, 0] + sets[:, 1])
    ratio = pair_tests.odds_margin(assets) * neither * both / (first * second)
    law, shared = nchypergeom_fisher(days, *events[:2].sum(1).tolist(), ratio), int(events[:2].all(0).sum())
    exact = law.sf(shared) + law.pmf(shared) / 2
    assert -0.5 < norm.isf(p_value) - norm.isf(exact) < 0.2


def test_the_null_model_explains_each_days_count_and_each_assets_total():
    tails = crashes_of(torch.tensor(sectors().to_numpy()), 0.05, 7)
    model = fit_crash_model(tails, 7)
    np.testing.assert_allclose(tails.events.sum(1) / tails.seen.sum(1), 0.05, atol=0.001)
    np.testing.assert_allclose(model.probability.sum(0), model.events.sum(0), atol=0.01)
    np.testing.assert_allclose(model.probability.sum(1), model.events.sum(1), atol=1)


def test_planted_sectors_come_back_as_pairs_clusters_and_totals():
    result = odni.systemic(sectors(), groups=SECTORS)
    edges, nodes, totals = result.edges(), result.nodes(), result.by_group(SECTORS)
    assert len(edges) > 120 and within(edges, SECTORS).mean() >= 0.95
    assert (nodes.groupby("group")["cluster"].nunique() == 1).all() and set(nodes["cluster"]) == {1, 2, 3, 4}
    assert result.clusters()["in_group"].tolist() == [10] * 4
    assert totals["pairs"].sum() == len(edges) == nodes["pairs"].sum() / 2 and totals["possible"].sum() == 780
    assert "trigger" not in str(result).lower()


def test_counts_and_q_values_match_brute_force():
    table = sectors()
    pairs = odni.systemic(table).pairs()
    events = pd.DataFrame(
        crashes_of(torch.tensor(table.to_numpy()), 0.05, 40).events.T, columns=table.columns
    )
    assert pairs["events"].tolist() == [
        (events[a] & events[b]).sum() for a, b in pairs.iloc[:, :2].to_numpy()
    ]
    assert pairs["expected"].sum() == pytest.approx(pairs["events"].sum(), rel=0.03)
    np.testing.assert_allclose(pairs["q_value"], false_discovery_control(pairs["p_value"]))


def test_tiles_and_a_cap_on_kept_pairs_change_no_edge(monkeypatch):
    whole = odni.systemic(sectors()).edges()
    monkeypatch.setattr(pair_tests, "KEPT_PAIRS", 10)
    monkeypatch.setattr(pair_tests, "_TILE_ROWS", 7)
    tiled = odni.systemic(sectors(), memory="4MB")
    assert len(tiled.pairs()) < tiled.tested == 780
    pd.testing.assert_frame_equal(tiled.edges(), whole, rtol=1e-3)


def test_upper_tails_are_their_own_network():
    table = sectors(skewed=True)
    lower, upper = (odni.systemic(table, side=side) for side in ("lower", "upper"))
    assert len(lower.edges()) > 100 and len(upper.edges()) < 5
    pd.testing.assert_frame_equal(odni.systemic(-table, side="upper").edges(), lower.edges())
    assert "surge" in upper.finding() and "crash" not in str(upper)


def test_prices_that_catch_up_on_the_same_days_are_no_pair():
    prices = pd.DataFrame(odni.simulate("factor", assets=20, length=3000).returns[0].numpy()).cumsum()
    prices.loc[np.arange(3000) % 10 < 6, :3] = np.nan
    result = odni.systemic(prices.ffill().diff())
    assert result.edges().empty and "exactly 0" in result.remarks[0]


def test_twins_are_pointed_out_and_bad_columns_set_aside():
    table = sectors()
    table["S0 class B"] = table["S0"].tail(600) + 0.05 * table["S1"]
    with pytest.warns(OdniWarning, match="flat.*price"):
        result = odni.systemic(table.assign(flat=0.0, price=100 + table["S2"].cumsum()))
    assert result.twins()[["asset_a", "asset_b"]].to_numpy().tolist() == [["S0", "S0 class B"]]
    assert result.edges()["twins"].sum() == 1 and "two tickers: S0 and S0 class B" in str(result)


def test_twins_among_three_assets_are_found_and_not_told_apart():
    table = sectors()[["S0", "S1"]].assign(copy=lambda rows: rows["S0"])
    result = odni.systemic(table)
    assert "two tickers: S0 and copy" in str(result)
    assert result.leaders().query("like_first")["asset"].tolist() == ["S0", "copy"]


@pytest.mark.parametrize(("assets", "words"), [(2, "at least four"), (3, "at least four"), (8, "None of 28")])
def test_an_empty_result_says_so_and_draws_no_network(assets, words, tmp_path):
    result = odni.systemic(odni.simulate("factor", assets=assets, length=600).returns[0], window=300)
    result.save(tmp_path)
    html = result.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert words in odni.load(tmp_path).finding() and result.nodes()["mes"].notna().all()
    assert "figure-ranks" in html and "figure-network" not in html


def test_the_command_writes_every_table_and_figure(odni_command, tmp_path):
    np.exp(sectors(700).cumsum()).rename_axis("date").to_csv(tmp_path / "prices.csv")
    pd.Series(SECTORS, name="Sector").iloc[1:].rename_axis("Ticker").to_csv(tmp_path / "sectors.csv")
    arguments = ["systemic", tmp_path / "prices.csv", "--groups", tmp_path / "sectors.csv", "--market", "S39"]
    status, out, err = odni_command(*arguments, "--window", 250, "--out", tmp_path / "out", "--json")
    result, html = odni.load(tmp_path / "out"), (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert status == 0 and json.loads(out)["finding"] == result.finding() and "No group for 1 of 39" in err
    assert {path.name for path in (tmp_path / "out").glob("*.csv")} == set(result.files) - {"total_srisk.csv"}
    assert re.findall(r'id="figure-(\w+)"', html) == ["ranks", "network", "groups", "movers", "history"]
    assert "Rank 1 is the largest loss" in odni_command(*arguments)[1]


def test_the_page_holds_every_pair_and_member_and_marks_shared_ranks():
    table = sectors(900)
    table = pd.concat(
        [table.add_suffix(" Incorporated"), (table + table.sample(frac=1).to_numpy() / 3)], axis=1
    )
    result = odni.systemic(table.assign(new=3 * table["S0"].tail(150)))
    tables = {table.title: table.rows for table in page(result).tables}
    assert len(tables["Pairs that crash together"]) == len(result.edges()) > 300
    assert tables["Clusters"]["members"].tolist() == result.clusters()["members"].tolist()
    first = tables["Each asset's losses"].query("mes_rank == 1")
    assert first["history"].tolist() == ["", "short"]


@pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")
def test_pairs_of_real_stocks_lie_within_sectors_and_replicate(real_data):
    returns = odni.read_returns(real_data / "panels" / "stocks_sp500_ragged.csv.gz")
    groups = pd.read_csv(real_data / "panels" / "sp500_sectors.csv", index_col=0)["Sector"]
    whole, first, second = (odni.systemic(part) for part in (returns, returns[:628], returns[628:]))
    assert len(whole.edges()) >= 500 and within(whole.edges(), groups).mean() >= 0.8
    again = first.edges()[["asset_a", "asset_b"]].merge(second.pairs())
    assert (again["z"] > 1.64).mean() >= 0.85
    assert "ANTM and WLP" in str(whole)


def test_a_short_chain_is_one_cluster_and_joined_cliques_are_two():
    cliques = [*combinations(range(4), 2), (3, 4), *combinations(range(4, 8), 2)]
    for ends, expected in (([(0, 1), (1, 2), (2, 3)], [1] * 4 + [0] * 4), (cliques, [1] * 4 + [2] * 4)):
        pairs = pd.DataFrame(ends, columns=["first", "second"]).assign(z=5.0)
        assert clusters_of(pairs, 8, seed=0).tolist() == expected
