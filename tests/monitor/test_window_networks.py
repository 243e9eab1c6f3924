"""Each indicator of a window's own network against its definition, one window at a time."""

import numpy as np
import pandas as pd
import pytest
import torch
from device_checks import no_stray_tensors
from oracles import var_market
from yardsticks import literal_loop

from odni_torch import network
from odni_torch.analyses.monitor import monitor
from odni_torch.analyses.monitor.bayes import modified_density
from odni_torch.analyses.monitor.pairwise import _lead_score
from odni_torch.bayesnet import learn_dag
from odni_torch.errors import InputError, OdniWarning
from odni_torch.options.infer import InferOptions


def ragged(days, assets=6, common=1.0):
    """Asset b lists after a quarter of the days, and c leaves after three quarters."""
    dates = pd.bdate_range("2020-01-01", periods=days, name="date")
    table = pd.DataFrame(
        var_market(1, days, assets, common=common)[0], dates, list("abcdefghijklmnop")[:assets]
    )
    table.iloc[: days // 4, 1] = table.iloc[3 * days // 4 :, 2] = np.nan
    return table


def test_modified_density_is_one_on_the_fullest_graph():
    for nodes, limit in [(60, 13), (5, 13), (2, 1), (14, 13)]:
        assert modified_density(sum(min(place, limit) for place in range(nodes)), nodes, limit) == 1


def test_bayes_indicators_follow_their_equations():
    returns = ragged(130)
    returns.iloc[::7, 0] = 0.0
    result = monitor(returns, method="bayes", window=30, max_parents=2, arc_penalty=0, graphs=0, floors=False)
    table, orders = result.indicators.set_index("date"), result.ranks.set_index(["date", "asset"])
    assert table.index.equals(returns.index[29:]) and np.isnan(table["distance"].iloc[0])
    for before, date in zip(table.index[:-1], table.index[1:], strict=True):
        window, row = returns.loc[:date].tail(30).dropna(axis=1), table.loc[date]
        dag, v = learn_dag(window >= 0, max_parents=2, effort=0.01), window.shape[1]
        arcs, empty = row["arcs"], learn_dag(window >= 0, arc_penalty=1e3, effort=0.01)
        assert orders.loc[date].index.tolist() == window.columns.tolist()
        assert row[["assets", "score", "density", "plain_density", "strength"]].tolist() == pytest.approx(
            [v, dag.score, arcs / (2 * v - 3), arcs / (v * (v - 1) / 2), (dag.score - empty.score) / (30 * v)]
        )
        old, new = (len(m) - m for m in (orders.loc[day, "median_order"] for day in (before, date)))
        np.testing.assert_allclose(orders.loc[date, "relative_order"], new / (v - 1))
        old, new = old.align(new, join="inner")
        assert row["distance"] == pytest.approx((old / old.sum() - new / new.sum()).abs().sum())


@pytest.mark.parametrize(("lag", "tail", "window"), [(1, 0.1, 200), (2, 0.3, 70), (1, 0.1, 40)])
def test_odni_indicators_are_those_of_each_window_alone(lag, tail, window):
    returns = ragged(4 * window)
    returns.iloc[::11, 3] = np.nan
    result = monitor(returns, window=window, lag=lag, tail=tail, floors=False)
    table, ranks = result.indicators.set_index("date"), result.ranks.set_index(["date", "asset"])

    def alone(date):
        days = returns.loc[:date].tail(window).dropna(axis=1, thresh=round(0.8 * window))
        fit = network.estimate(days.to_numpy(), InferOptions(lag=lag, tail=tail))
        return fit, pd.DataFrame(fit.weights.numpy(), days.columns, days.columns)

    changes = np.flatnonzero(table["assets"].diff().fillna(0))
    assert len(changes) == 2
    for row in [*changes, *range(1, len(table), window // 3)]:
        date, (_, old) = table.index[row], alone(table.index[row - 1])
        fit, new = alone(date)
        pairs, found = len(new) * (len(new) - 1), table.iloc[row]
        for suffix, weights in {
            "": fit.weights,
            "_neg_neg": fit.channels[1],
            "_pos_neg": fit.channels[2],
        }.items():
            assert found[f"density{suffix}"] == pytest.approx(int((weights > 1e-7).sum()) / pairs)
            assert found[f"strength{suffix}"] == pytest.approx(float(weights.sum()), abs=1e-6)
        np.testing.assert_allclose(
            ranks.loc[date, ["sent", "received"]].T, [new.sum(), new.T.sum()], atol=1e-6
        )
        assert ranks.loc[(date, new.sum().idxmax()), "sender_rank"] == 1
        old, new = (weights.to_numpy() for weights in old.align(new, join="inner"))
        assert found["distance"] == pytest.approx(abs(old / old.sum() - new / new.sum()).sum(), abs=1e-6)


def test_odni_strength_matches_the_literal_loop():
    y = var_market(1, 600, 3)[0]
    events = network.encode(y, 0.2).numpy()
    p_cond, p_eff = literal_loop(events, steps=20_000, tol=1e-10)
    quiet = ~events[:-1]
    epsilon = ((events[1:] - events[:-1] @ p_eff.T) * quiet).sum(0) / quiet.sum(0)
    weights = (p_cond - epsilon[:, None]).clip(0) * p_eff / p_cond.clip(1e-300)
    falls = weights[3:, 3:] * (1 - np.eye(3))
    found = monitor(y, window=600, tail=0.2).indicators["strength_neg_neg"]
    assert found.tolist() == pytest.approx([falls.sum()], abs=1e-5)


def test_floors_match_the_indicators_where_there_is_only_noise():
    noise = np.random.default_rng(0).normal(size=(3000, 16))
    paper = {"method": "bayes", "window": 10, "arc_penalty": 0, "graphs": 0, "effort": 0.01}
    for assets, options in ((5, {"window": 100}), (16, paper)):
        means = monitor(noise[: 30 * options["window"], :assets], **options).indicators.mean()
        for name in ("density", "strength"):
            assert means[name] == pytest.approx(means[f"{name}_floor"], rel=0.2)


def test_significant_links_are_counted_beside_their_floor():
    y = np.random.default_rng(0).standard_t(6, (1004, 3))
    y[1:, 1] += y[:-1, 0]
    table = monitor(y, window=1000, significant=True, fdr=0.001).indicators
    assert table["links"].tolist() == [1] * 5 and table["links_floor"].tolist() == [0] * 5


def test_pairs_are_weighed_only_while_the_assets_are_few_enough():
    returns = ragged(200, 14).drop(columns="c")
    default, forced = (monitor(returns, window=40, pairwise=choice) for choice in (None, True))
    table = default.indicators
    few = table["assets"] <= 12
    assert 0 < few.sum() < len(table) and table["density"].notna().equals(few)
    assert table["triggered_share"].notna().all() and forced.indicators["density"].notna().all()
    np.testing.assert_allclose(table["strength"][few], forced.indicators["strength"][few], atol=1e-6)
    assert default.ranks["date"].max() == table["date"][few].max()
    assert "weigh every pair of 13 assets" in default.finding()


def test_links_are_counted_without_the_pairwise_weights():
    y = np.random.default_rng(0).standard_t(6, (1002, 3))
    y[1:, 1] += y[:-1, 0]
    result = monitor(y, window=1000, significant=True, fdr=0.001, pairwise=False)
    assert result.indicators["links"].tolist() == [1] * 3
    assert result.indicators["density"].isna().all() and result.ranks.empty


@pytest.mark.parametrize("method", ["odni", "bayes"])
def test_dates_without_a_network_stay_in_the_table_and_are_reported(method):
    returns = ragged(200, 4)[["a", "d"]]
    returns.iloc[80:110, 0] = np.nan
    with pytest.warns(OdniWarning) as caught:
        table = monitor(returns, method=method, window=30, floors=False).indicators
    assert "No indicators on" in str(caught[0].message)
    empty = table["assets"] == 0
    assert len(table) == 171 and table["density"].isna().equals(empty)
    assert table["distance"].isna().equals(empty | empty.shift(fill_value=True))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda r: r.iloc[:20], {"method": "bayes"}, "a window takes 60"),
        (lambda r: r[["a"]], {}, "1 asset"),
        (lambda r: r.abs(), {"window": 50}, "may be prices"),
        (lambda r: r.fillna(np.inf), {"window": 50}, "infinite"),
        (lambda r: r.mask(np.tile(np.eye(6, dtype=bool), (20, 1))), {"method": "bayes"}, "--calendar common"),
        (lambda r: r, {"ess": 10}, "only to method bayes"),
        (lambda r: r, {"method": "bayes", "lag": 2}, "only to method odni"),
        (lambda r: r, {"method": "tabu"}, "'odni' or 'bayes'"),
        (lambda r: r, {"method": "bayes", "device": "cuda"}, "runs on CPUs"),
        (lambda r: r, {"window": 50, "previous": []}, "an earlier Monitor"),
        (lambda r: r, {"fdr": 0.1}, "Add significant"),
        (lambda r: r, {"floors": False, "alert_score": 2}, "no alerts"),
        (lambda r: r, {"window": 50, "since": "2030-01-01"}, "an earlier date"),
        (lambda r: r, {"window": 50, "since": "3/4/2020"}, "YYYY-MM-DD"),
        (lambda r: r, {"window": 5}, "window is 5"),
        (lambda r: r, {"windw": 50}, "Use window"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(InputError, match=message):
        monitor(change(ragged(120)), **options)


def test_rolling_odni_makes_no_tensor_off_its_device():
    with no_stray_tensors():
        table = monitor(ragged(120), window=50, device="cpu").indicators
    assert table["strength_floor"].notna().all()


@pytest.mark.gpu
def test_cuda_gives_the_cpus_indicators():
    on_gpu = torch.as_tensor(ragged(600).to_numpy(copy=True), device="cuda")
    cpu, cuda = (monitor(on_gpu, window=200, device=device).indicators for device in ("cpu", "cuda"))
    pd.testing.assert_frame_equal(cpu, cuda, atol=1e-6)


@pytest.mark.parametrize("lag", [1, 3])
def test_the_lead_score_matches_a_count_of_pairs(lag):
    events = np.random.default_rng(0).random((2, 60, 2, 4)) < 0.2
    scores = _lead_score(torch.tensor(events).flatten(2), lag)
    for window, asset in np.ndindex(2, 4):
        own, others = events[window, :, :, asset], np.delete(events[window], asset, -1).sum(-1)
        excess = np.array([own[t] @ others[t + lag] - others[t] @ own[t + lag] for t in range(60 - lag)])
        assert scores[window, asset].item() == pytest.approx(excess.sum() / np.sqrt(excess @ excess))
