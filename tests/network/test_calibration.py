"""Quick seeded versions of the checks that scripts/calibrate.py runs in full."""

import numpy as np
import pandas as pd
import pytest
import torch
from device_checks import no_stray_tensors

import odni_torch as odni
from odni_torch.core import indicators
from odni_torch.simulation import MARKETS

links = odni.find_links


def false_share_and_recall(selected, graph, excused=False):
    return ((selected & ~graph & ~torch.as_tensor(excused)).sum() / selected.sum()).item(), selected[
        graph
    ].double().mean().item()


def share_with_a_link(y, **options):
    return links(y, **options).selected.flatten(1).any(1).double().mean()


@pytest.mark.parametrize("market", MARKETS)
def test_each_market_with_no_links_rarely_shows_one(market):
    assert share_with_a_link(odni.simulate(market, runs=40, length=2500, seed=1).returns) <= 0.10


@pytest.mark.parametrize(
    "options", [{"tail": "scan"}, {"lag": "1-3"}, {"adaptive": True}, {"upper": 0.02, "lower": 0.08}]
)
def test_other_modes_rarely_show_a_link_where_there_is_none(options):
    markets = [odni.simulate(market, runs=4, length=2000, seed=1).returns for market in MARKETS]
    assert share_with_a_link(torch.cat(markets), **options) <= 0.10


def test_weekdays_make_no_links_when_holidays_break_their_period():
    random = np.random.default_rng(0)
    dates = pd.bdate_range("2000-01-03", periods=5000)
    dates = dates[random.random(len(dates)) > 0.04]
    sizes = 1 + 2 * (dates.day_of_week.to_numpy()[:, None] == np.arange(4))
    tables = (pd.DataFrame(random.standard_t(5, sizes.shape) * sizes, dates) for _ in range(10))
    assert sum(not odni.infer(table).edges().empty for table in tables) <= 1


def test_a_wide_market_with_no_links_stays_clean():
    assert not links(
        odni.simulate("factor_volatility", assets=300, length=1500, seed=1).returns
    ).selected.any()


def test_planted_links_are_found_and_their_sources_twins_are_not():
    y, graph = odni.simulate("factor_volatility", runs=4, assets=30, length=5000, links=30, seed=1)
    false, recall = false_share_and_recall(links(y).selected, graph != 0)
    assert false <= 0.10
    assert recall >= 0.75


def test_a_long_sample_does_not_flag_a_strong_sources_twins():
    y, graph = odni.simulate(
        "factor_volatility", assets=12, length=80_000, links=5, trigger_probability=0.4, seed=1
    )
    assert torch.equal(links(y).selected, graph != 0)


def test_links_planted_in_real_stocks_are_found(real_data):
    returns = odni.read_returns(real_data / "panels" / "stocks_sp500_ragged.csv.gz")
    y = torch.tensor(returns.loc[:, returns.count() > 1200].iloc[:, :90].to_numpy())
    planted, graph = odni.plant(y, links=60, seed=1)
    false, recall = false_share_and_recall(links(planted).selected[0], graph[0] != 0, links(y).selected)
    assert false <= 0.10
    assert recall >= 0.75


def f1(selected, graph):
    graph = (graph != 0) & ~torch.eye(graph.shape[-1], dtype=torch.bool)
    return (2 * (selected & graph).sum() / (selected.sum() + graph.sum())).item()


@pytest.mark.parametrize(("length", "runs", "least"), [(10_000, 12, 0.82), (2_000, 40, 0.48)])
def test_the_papers_generator_is_recovered(length, runs, least):
    y, graph = odni.simulate(runs=runs, length=length, seed=1)
    assert f1(links(y).selected, graph) >= least


def test_the_scan_finds_the_papers_links_in_milder_moves():
    y, graph = odni.simulate(runs=12, seed=1)
    scan = links(y, tail="scan")
    assert f1(scan.selected, graph) >= 0.90
    assert scan.tail[scan.selected].median() >= 0.3


@pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")
def test_two_years_show_that_north_america_leads_tokyo(real_data):
    returns = odni.read_returns(real_data / "panels" / "indices_stooq_11.csv.gz")
    windows = (returns.loc[str(year) : str(year + 1)] for year in range(1991, 2023, 2))
    sources = (odni.infer(window).edges(target="NKX")["source"] for window in windows)
    assert sum(found.isin(["SPX", "NDQ", "DJI", "TSX"]).any() for found in sources) >= 11


@pytest.mark.parametrize(
    ("market", "probability", "tail", "least"),
    [
        ("independent", 0.04, 0.1, 0.6),
        ("factor_volatility", 0.06, 0.1, 0.7),
        ("independent", 0.06, "scan", 0.8),
    ],
)
def test_rare_jumps_of_either_sign_are_found(market, probability, tail, least):
    y, graph = odni.simulate(
        market, runs=4, links=22, trigger_probability=probability, jump_sign="either", seed=1
    )
    assert f1(links(y, tail=tail).selected, graph) >= least


def test_the_scan_finds_jumps_of_either_sign_in_the_far_tail():
    y, graph = odni.simulate(
        "independent", runs=2, links=22, trigger_probability=0.1, jump_sign="either", seed=1
    )
    scan = links(y, tail="scan")
    assert f1(scan.selected, graph) >= 0.9
    assert scan.tail[scan.selected].median() <= 0.1


def test_five_lags_find_links_at_lag_three():
    y, graph = odni.simulate("independent", runs=2, links=22, trigger_probability=0.1, trigger_lag=3, seed=1)
    found = links(y, lag="1-5")
    assert f1(found.selected, graph) >= 0.9
    assert (found.lag[found.selected & (graph != 0)] == 3).all()


def test_tests_ignore_batch_neighbours_column_order_and_chunk_size():
    y, _ = odni.simulate(
        "factor", runs=3, assets=6, length=1500, links=8, trigger_probability=0.4, late=0.3, seed=2
    )
    together, order = links(y), torch.tensor([3, 0, 5, 1, 4, 2])
    assert together.selected.any()
    alone = odni.find_links(y[1][:, order], memory="4MB")
    torch.testing.assert_close(alone.p_value, together.p_value[1][order][:, order], rtol=1e-2, atol=0)


def test_the_sparse_products_of_a_wide_market_report_the_same_links(monkeypatch):
    y, _ = odni.simulate(
        "factor", assets=70, length=1200, links=40, trigger_probability=0.4, late=0.2, seed=0
    )
    sparse = links(y)
    monkeypatch.setattr(indicators, "_SPARSE_FROM_SOURCES", 10**6)
    dense = links(y)
    assert sparse.selected.sum() > 30
    assert torch.equal(sparse.selected, dense.selected)
    torch.testing.assert_close(sparse.p_value, dense.p_value, rtol=1e-2, atol=0)


def test_every_tensor_is_made_on_the_inputs_device():
    y, _ = odni.simulate("factor", runs=2, assets=5, length=800, links=9, trigger_probability=0.6, seed=0)
    expected = links(y, tail=(0.1, 0.3), lag=(1, 2), adaptive=True).p_value
    with no_stray_tensors():
        found = links(y, tail=(0.1, 0.3), lag=(1, 2), adaptive=True).p_value
    torch.testing.assert_close(found, expected)


@pytest.mark.gpu
def test_cuda_matches_the_cpu():
    y, _ = odni.simulate(
        "factor", assets=80, length=1500, links=60, trigger_probability=0.4, late=0.2, seed=0
    )
    on_gpu, on_cpu = (odni.infer(y[0].cpu(), lag=[1, 2], device=device).edges() for device in ("cuda", "cpu"))
    assert on_gpu[["source", "target", "lag"]].equals(on_cpu[["source", "target", "lag"]])
    np.testing.assert_allclose(
        on_gpu[["weight", "q_value"]], on_cpu[["weight", "q_value"]], rtol=1e-2, atol=1e-7
    )
