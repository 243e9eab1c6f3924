from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import odni_torch as odni
from odni_torch import InputError, OdniWarning
from odni_torch.analyses.systemic.measures import TAIL_MEASURES, tail_measures
from odni_torch.analyses.systemic.quantile_lines import quantile_lines
from odni_torch.data import as_dataset


def market(betas, days=1000, seed=0):
    rng = np.random.default_rng(seed)
    factor = rng.standard_t(5, (days, 1))
    returns = 0.01 * (factor * betas + rng.standard_t(5, (days, len(betas))))
    dates = pd.bdate_range("2015-01-01", periods=days)
    return pd.DataFrame(returns, dates).add_prefix("S"), pd.Series(0.01 * factor[:, 0], dates, name="index")


@given(
    seed=st.integers(0, 10_000),
    level=st.sampled_from([0.01, 0.05, 0.3]),
    shape=st.sampled_from(["fat", "fanning", "rounded", "stale", "same"]),
)
def test_the_line_has_the_least_loss_of_a_linear_programme(seed, level, shape):
    rng = np.random.default_rng(seed)
    x, noise = rng.standard_t(1.5 if shape == "fat" else 4, (2, 300))
    y = x + noise * (np.exp(x.clip(-3, 3)) if shape == "fanning" else shape != "same")
    if shape == "rounded":
        x, y = x.round(), y.round()
    if shape == "stale":
        y *= rng.random(300) < 0.1
    seen = rng.random(300) < rng.uniform(0.2, 1.2)
    slope, _ = quantile_lines(*(torch.tensor(each)[None] for each in (x * seen, y * seen, seen)), level)

    x, y = x[seen], y[seen]
    left = y - slope.item() * x
    left -= np.quantile(left, level, method="inverted_cdf")
    dual = linprog(-y, A_eq=[np.ones_like(x), x], b_eq=[0, 0], bounds=(level - 1, level))
    assert (left * (level - (left < 0))).sum() == pytest.approx(-dual.fun, rel=1e-7, abs=1e-6)


def covar(x, y, level):
    # statsmodels stops refining residuals at 1e-6, whatever their units.
    slope = (
        sm.QuantReg(1e4 * y, sm.add_constant(1e4 * x))
        .fit(q=level, p_tol=1e-9, max_iter=20_000)
        .params.iloc[1]
    )
    return slope * (x.median() - x.quantile(level))


@pytest.mark.parametrize("against", ["mean", "market", "weights"])
def test_measures_equal_frds_and_statsmodels_on_ragged_data(against):
    frds = pytest.importorskip("frds.measures")
    returns, index = market([0.5, 1, 1.5, -0.5], 600)
    returns.iloc[:250, 1] = returns.iloc[::17, 2] = np.nan
    weights = pd.Series([4, 3, 2, 1], returns.columns)
    keywords, system = {
        "mean": ({}, returns.mean(axis=1)),
        "market": ({"market": index[::-1]}, index),
        "weights": ({"weights": weights}, returns.fillna(0) @ weights / (1.0 * returns.notna() @ weights)),
    }[against]
    nodes = odni.systemic(returns, level=0.1, **keywords).nodes().set_index("asset")
    for name, series in returns.items():
        asset = series.dropna()
        both = asset, system[asset.index]
        mes = frds.MarginalExpectedShortfall(*(each.to_numpy() for each in both)).estimate(0.1)
        assert nodes.loc[name, "mes"] == pytest.approx(-mes, rel=1e-12)
        assert nodes.loc[name, "delta_covar"] == pytest.approx(covar(*both, 0.1), rel=1e-4)
        assert nodes.loc[name, "exposure_covar"] == pytest.approx(covar(*both[::-1], 0.1), rel=1e-4)


def test_influences_give_the_spread_of_the_estimates_over_new_samples():
    rng = np.random.default_rng(1)
    system = torch.tensor(rng.standard_t(5, (300, 1500)))
    values, influence, _ = tail_measures(
        system + torch.tensor(rng.normal(size=(300, 1500))), system, 0.05, 81
    )
    np.testing.assert_allclose(influence.square().sum(2).mean(0).sqrt(), values.std(0), rtol=0.15)


def test_rank_1_is_the_largest_loss_and_intervals_hold_the_true_ranks():
    returns, index = market(np.linspace(2, 0.1, 40), 2000)
    result = odni.systemic(returns, market=index)
    nodes, true = result.nodes(), np.arange(1, 41)
    for name in TAIL_MEASURES:
        low, rank, high = (nodes[f"{name}_rank{end}"] for end in ("_low", "", "_high"))
        assert (rank == nodes[name].rank(ascending=False)).all() and rank.between(low, high).all()
        assert ((low <= true) & (true <= high)).mean() >= 0.85 and (high - low).mean() < 16
    assert result.finding().startswith(f"{result.leaders('mes')['asset'][0]} loses most")


@pytest.mark.parametrize(
    ("second", "doubt"), [(3, "average, though too close to call against S"), (1, "average. ")]
)
def test_the_headline_names_a_leaders_rivals(second, doubt):
    returns, index = market(np.r_[3, second, np.full(8, 0.3)])
    finding = odni.systemic(returns, market=index).finding()
    assert doubt in finding and finding.count(". ") == 2 and "Leverage is missing" in finding


def test_equal_assets_are_not_told_apart():
    finding = odni.systemic(market(np.ones(60))[0]).finding()
    assert finding.startswith("No asset stands out")


def test_a_short_history_is_ranked_but_neither_leads_nor_displaces():
    returns, index = market(np.linspace(2, 0.5, 8))
    result = odni.systemic(returns.assign(new=5 * returns["S3"].tail(120)), market=index)
    nodes = result.nodes().set_index("asset")
    assert nodes.loc["new", "mes_rank"] == 1 and nodes["short_history"].sum() == 1
    assert sorted(nodes["mes_rank"].drop("new")) == list(range(1, 9))
    assert "new" not in result.leaders("mes")["asset"].tolist() and "new" in result.remarks[0]


def test_each_window_equals_a_run_on_its_days_and_a_riser_is_named():
    returns, index = market(np.linspace(2, 0.2, 12), 1203)
    returns.iloc[-500:, -1] += 3 * index.iloc[-500:]
    returns.iloc[:700, 4] = np.nan
    result = odni.systemic(returns, market=index, window=500, step=100, memory="4MB")
    rolling = result.rolling
    assert list(rolling["date"].unique()) == list(returns.index[502::100])
    last = rolling[rolling["date"] == returns.index[-1]].drop(columns="date").reset_index(drop=True)
    alone = odni.systemic(returns.tail(500), market=index).nodes()
    pd.testing.assert_frame_equal(last, alone[last.columns])
    assert rolling.query("asset == 'S4'")["date"].min() == returns.index[802]
    assert result.compared == (returns.index[-501], returns.index[-1])
    assert "the rank by loss in distress rose for S11." in str(result)


def test_ranks_that_do_not_change_seldom_seem_to():
    runs = [market(np.linspace(3, 0.5, 100), 500, seed)[0] for seed in range(6)]
    results = [odni.systemic(y, window=250, step=250) for y in runs]
    assert np.mean([result.movers("exposure_covar")["clear"].mean() for result in results]) < 0.02
    assert sum("no change in the ranks" not in str(result) for result in results) <= 1


def test_a_leader_with_fewer_days_or_in_other_units_is_pointed_out():
    returns, index = market(np.linspace(1, 0.5, 8))
    result = odni.systemic(returns.assign(late=100 * returns["S0"].tail(600)), market=index)
    assert "late has 600 returns against a usual 1,000" in str(result)
    assert "late are over 20 times" in result.remarks[0]


def test_a_file_of_daily_market_prices_follows_the_assets_frequency(tmp_path):
    returns, index = market(np.ones(5))
    for name, table in (("assets", returns), ("index", index)):
        np.exp(table.cumsum()).rename_axis("date").to_csv(tmp_path / f"{name}.csv")
    weekly = odni.read_panel(tmp_path / "assets.csv", odni.ReadOptions(frequency="weekly"))
    expected = odni.systemic(weekly, market=index.resample("W-FRI").sum()).nodes()["mes"]
    np.testing.assert_allclose(odni.systemic(weekly, market=tmp_path / "index.csv").nodes()["mes"], expected)
    with pytest.raises(InputError, match="same frequency"):
        odni.systemic(weekly, market=index)


def test_a_market_can_be_a_column_an_array_or_a_file_of_prices(tmp_path):
    returns, index = market(np.linspace(2, 0.5, 5))
    returns = returns.iloc[1:]
    (1 + index).cumprod().rename_axis("date").to_csv(tmp_path / "index.csv")
    expected = odni.systemic(returns, market=index).nodes()
    for table, given_as in [
        (returns.assign(index=index), "index"),
        (returns, index.to_numpy()[1:]),
        (returns, tmp_path / "index.csv"),
    ]:
        pd.testing.assert_frame_equal(odni.systemic(table, market=given_as).nodes(), expected)


@pytest.mark.parametrize("kind", ["log_returns", "returns"])
def test_a_market_of_the_other_kind_of_returns_is_converted(kind):
    logs, index = (10 * each for each in market(np.linspace(2, 0.5, 5), 300))
    as_kind = {"log_returns": lambda each: each, "returns": np.expm1}
    returns = odni.to_returns(as_kind[kind](logs), kind=kind)
    same, other = (
        odni.systemic(returns, market=odni.to_returns(as_kind[name](index.to_frame()), kind=name)).nodes()
        for name in sorted(as_kind, key=lambda name: name != kind)
    )
    pd.testing.assert_frame_equal(same, other)
    in_logs = odni.systemic(odni.to_returns(logs, kind="log_returns"), market=index).nodes()
    np.testing.assert_allclose(same["lrmes"], in_logs["lrmes"])


def test_a_market_file_is_read_as_the_assets_are(tmp_path):
    changes, index = market(np.linspace(2, 0.5, 5), 300)
    for name, table in (("assets", changes), ("index", index), ("late", index.shift())):
        (9 + table.cumsum()).rename_axis("date").to_csv(tmp_path / f"{name}.csv", sep=";", decimal=",")
    levels = odni.read_panel(tmp_path / "assets.csv", odni.ReadOptions(kind="levels", decimal=","))
    nodes = odni.systemic(levels, market=tmp_path / "index.csv").nodes()
    expected = odni.systemic(levels, market=index).nodes()
    np.testing.assert_allclose(nodes[list(TAIL_MEASURES)], expected[list(TAIL_MEASURES)])
    assert "lrmes" not in nodes
    with pytest.raises(InputError, match="a day late"):
        odni.systemic(levels, market=tmp_path / "late.csv")


def test_a_series_whose_losses_are_in_doubt_keeps_only_its_pairs():
    returns = market(np.linspace(2, 0.5, 6), 400)[0]
    with pytest.warns(OdniWarning, match="No losses are given for S0.*may be a split"):
        result = odni.systemic(replace(as_dataset(returns), loss_doubts={"S0": "S0 may be a split."}))
    nodes, others = result.nodes(), odni.systemic(returns.drop(columns="S0")).nodes()
    assert nodes.loc[0, list(result.measures)].isna().all() and result.tested == 15
    np.testing.assert_allclose(nodes[list(result.measures)][1:], others[list(result.measures)])


def test_weights_that_do_not_fit_are_named():
    with pytest.warns(OdniWarning) as raised:
        odni.systemic(market(np.ones(4))[0], weights={"s0": 1, "S1": 2, "S2": 1, "gone": 5})
    assert "S3" in str(raised[0].message) and "gone" in str(raised[1].message)


RETURNS, INDEX = market(np.ones(5), 300)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"market": INDEX, "weights": {"S0": 1}}, "one of them"),
        ({"market": "SPX"}, "no asset is called SPX"),
        ({"market": "S" * 300}, "no asset is called SSS"),
        ({"market": RETURNS}, "one series"),
        ({"market": np.exp(INDEX.cumsum())}, "like prices"),
        ({"market": INDEX.shift(900, "D")}, "Check its dates"),
        ({"market": INDEX.tz_localize("UTC")}, "Check its dates"),
        ({"market": INDEX.to_numpy()[1:]}, "299 values"),
        ({"market": 0 * INDEX}, "constant"),
        ({"market": INDEX.shift()}, "a day late"),
        ({"capital_ratio": 0.055}, "no effect without liabilities"),
        ({"window": 50}, "longer window"),
        ({"window": 400}, "shorter one"),
        ({"step": 5}, "Give window"),
        ({"level": 0.01}, "larger level"),
        ({"group_column": "sector"}, "Give groups"),
        ({"side": "both"}, "side is"),
    ],
)
def test_bad_input_names_its_remedy(keywords, words):
    with pytest.raises(InputError, match=words):
        odni.systemic(RETURNS, **keywords)
