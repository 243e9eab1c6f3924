from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import vartests
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import brier_score_loss, log_loss, mean_pinball_loss

import odni_torch as odni
from odni_torch.analyses.risk.backtest.forecasts import historical_simulation
from odni_torch.analyses.risk.backtest.scores import coverage_tests
from odni_torch.analyses.risk.fit import training

WEIGHTS = {"BANKS": 0.7, "RETAIL": 0.3}


@pytest.fixture(scope="module")
def result(returns):
    return odni.walk_forward(returns, refit=750, portfolio=WEIGHTS)


def test_the_network_beats_both_simpler_models_on_unseen_days(result):
    scores, forecasts = result.summary().set_index("model"), result.forecasts
    for name, oracle in (("log_loss", log_loss), ("brier", brier_score_loss)):
        assert scores.loc["network", name] == pytest.approx(oracle(forecasts["event"], forecasts["network"]))
        assert scores[name].sort_values().index.tolist() == ["network", "volatility", "constant"]
    assert (result.reliability().groupby("model")["count"].sum() == len(forecasts)).all()
    gain = len(forecasts) * (scores.loc["constant", "log_loss"] - scores.loc["network", "log_loss"])
    assert result.gains()["constant"].iloc[-1] == pytest.approx(gain)


def test_value_at_risk_is_scored_against_what_happened(returns, result):
    risk = result.risk
    assert list(risk) == ["date", "asset", "level", "var", "es", "realised"]
    whole = risk.query("asset == 'portfolio' and level == 0.05")
    np.testing.assert_allclose(whole["realised"], (returns[list(WEIGHTS)] @ pd.Series(WEIGHTS))[1500:])
    scores = result.risk_scores().set_index(["scope", "level", "model"])
    mine = scores.loc["portfolio", 0.05, "network"]
    assert mine["quantile_loss"] == pytest.approx(
        mean_pinball_loss(whole["realised"], -whole["var"], alpha=0.05)
    )
    assert mine["breach_rate"] == result.coverage().iloc[-1]["breach_rate"] == pytest.approx(0.05, rel=0.3)
    assert scores.loc[("assets", 0.05, "historical"), "loss_ratio"] < 1


def test_its_forecast_is_that_of_predict(returns, result):
    prediction, date = odni.predict(returns[:2250], portfolio=WEIGHTS, paths=1000), returns.index[2250]
    np.testing.assert_allclose(
        result.risk.set_index("date").loc[date][["var", "es"]], prediction.risk[["var", "es"]], rtol=1e-4
    )
    probabilities = result.forecasts.set_index("date").loc[date]["network"].to_numpy().reshape(-1, 2)
    np.testing.assert_allclose(probabilities, prediction.probabilities[["upper", "lower"]], rtol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"adaptive": True, "lag": [1, 2], "controls": "OIL"}, {"horizon": 20, "paths": 500}]
)
def test_later_rows_never_change_an_earlier_forecast(returns, options):
    table = returns[:700]
    changed = pd.concat([table[:600], -5 * table[600:]])
    before, after = (
        odni.walk_forward(each, first=500, refit=80, portfolio=WEIGHTS, **options)
        for each in (table, changed)
    )
    for name, outcome in (("forecasts", "event"), ("rivals", "realised")):
        first, second = (getattr(each, name).drop(columns=outcome) for each in (before, after))
        early = first["date"] <= table.index[600]
        assert first["date"][early].max() == table.index[600]
        pd.testing.assert_frame_equal(first[early], second[early], check_exact=True)
        assert not first[~early].equals(second[~early])


def test_spans_of_a_horizon_do_not_overlap(returns):
    risk = odni.walk_forward(returns[:560], first=500, refit=23, horizon=7, paths=500).risk
    spans = risk.query("asset == 'OIL' and level == 0.01")
    assert list(spans["date"]) == list(returns.index[500:554:7])
    np.testing.assert_allclose(
        spans["realised"], (1 + returns["OIL"][500:556]).to_numpy().reshape(-1, 7).prod(1) - 1
    )


def test_closing_times_help_only_the_later_market():
    random = np.random.default_rng(0)
    table = (
        pd.DataFrame(random.normal(size=(800, 1)) + random.normal(size=(800, 2)), columns=["NKX", "SPX"])
        / 100
    )
    plain, timed = (odni.walk_forward(table, closes=closes).forecasts for closes in (None, "indices"))
    tokyo = plain["asset"] == "NKX"
    pd.testing.assert_frame_equal(plain[tokyo], timed[tokyo])
    before, after = (log_loss(each["event"][~tokyo], each["network"][~tokyo]) for each in (plain, timed))
    assert after < 0.95 * before


def test_a_late_asset_joins_the_portfolio_once_it_can_be_forecast(returns):
    table = returns[:1000].copy()
    table.loc[table.index[:400], "RETAIL"] = np.nan
    result = odni.walk_forward(table, portfolio=WEIGHTS)
    assert result.risk.query("asset == 'RETAIL'")["date"].min() == table.index[750]
    assert result.rivals.notna().all(axis=None) and "RETAIL" in result.remarks[-1]


def test_a_refit_learns_from_no_more_rows_than_the_window(returns, monkeypatch):
    rows, fit = [], training.fit_model
    monkeypatch.setattr(
        training,
        "fit_model",
        lambda history, slots, days, rest: rows.append(days) or fit(history, slots, days, rest),
    )
    odni.walk_forward(returns, first=400, refit=1000, window=600)
    assert rows == [400, 600, 600]


@given(st.lists(st.booleans(), min_size=20, max_size=200))
def test_coverage_tests_match_vartests_and_the_printed_formula(flags):
    breaches = np.array([*flags, False, False, True, True, False])
    found = coverage_tests(breaches, 0.05)
    kupiec = vartests.kupiec_test(breaches.astype(int).tolist(), risk_conf_level=0.95)
    assert found["kupiec_p_value"] == pytest.approx(kupiec["p-value"], abs=1e-9)

    pairs = list(pairwise(breaches.tolist()))
    n00, n01, n10, n11 = (pairs.count((before, after)) for before in (0, 1) for after in (0, 1))
    p01, p11, p = n01 / (n00 + n01), n11 / (n10 + n11), (n01 + n11) / len(pairs)
    markov = (1 - p01) ** n00 * p01**n01 * (1 - p11) ** n10 * p11**n11
    ratio = -2 * np.log((1 - p) ** (n00 + n10) * p ** (n01 + n11) / markov)
    assert found["independence_p_value"] == pytest.approx(stats.chi2.sf(ratio, 1), abs=1e-6)
    assert found["christoffersen_p_value"] == pytest.approx(stats.chi2.sf(ratio + kupiec["statistic"], 2))


def test_no_breach_at_all_is_tested_too():
    found = coverage_tests(np.zeros(500, bool), 0.01)
    assert found["kupiec_p_value"] == pytest.approx(stats.chi2.sf(-1000 * np.log(0.99), 1))
    assert found["independence_p_value"] == 1


def test_historical_simulation_matches_riskmetrics_in_pandas(returns):
    series = returns["OIL"][:1200]
    volatility = (series**2).ewm(alpha=0.06).mean().shift() ** 0.5
    expected = (series / volatility)[20:1000].quantile(0.05) * volatility[1000:]
    found = historical_simulation(torch.tensor(series.to_numpy())[None], 1000, [0.05])[0, 0]
    np.testing.assert_allclose(found, expected, rtol=0.02)


@pytest.mark.parametrize(
    ("options", "message"), [({"first": 100}, "at least 324"), ({"refit": 0}, "refit is 0")]
)
def test_bad_options_are_named(returns, options, message):
    with pytest.raises(odni.InputError, match=message):
        odni.walk_forward(returns, **options)


def test_scores_of_the_first_release_open(tmp_path):
    folder = Path(__file__).parents[1] / "released" / "folders" / "walk_forward"
    result = odni.load(folder)
    pd.testing.assert_frame_equal(result.summary(), pd.read_csv(folder / "scores.csv"))
    pd.testing.assert_frame_equal(result.reliability(), pd.read_csv(folder / "reliability.csv"))
    assert result.risk.empty and result.options.first == 840 and "log loss" in result.finding()
    assert result.report(tmp_path / "page.html").is_file()


def test_the_indices_value_at_risk_holds_and_the_network_helps(indices):
    result = odni.walk_forward(indices, refit=500, portfolio=dict.fromkeys(indices, 1 / 11))
    scores = result.risk_scores()
    network = scores[scores["model"] == "network"]
    assert (network["breach_rate"] / network["level"]).between(0.7, 1.3).all()
    assert (scores.query("scope == 'assets' and model != 'network'")["loss_t"] > 2).all()
    assert result.finding().startswith("The portfolio's value at risk held.")


@pytest.mark.parametrize("horizon", [1, 5])
def test_a_book_is_scored_against_its_true_profit(returns, horizon):
    prices, book = 100 * np.exp(3 * returns[:560].cumsum()), pd.Series({"BANKS": 1e6, "OIL": -5e5})
    result = odni.walk_forward(
        odni.to_returns(prices), first=500, portfolio=book, horizon=horizon, levels=0.025
    )
    whole = result.risk.query("asset == 'portfolio'").set_index("date")
    profit = (prices.shift(1 - horizon) / prices.shift() - 1)[book.index] @ book
    np.testing.assert_allclose(whole["realised"], profit[whole.index])
    assert (whole["level"] == 0.025).all() and "2.5% figure" in result.finding()


def test_breaches_are_listed_and_dated_on_the_page(result, tmp_path):
    breaches = result.breaches()
    assert list(breaches) == ["date", "asset", "level", "var", "realised"]
    assert (
        len(breaches) == result.coverage()["breaches"].sum()
        and (breaches["realised"] < -breaches["var"]).all()
    )
    page = result.report(tmp_path / "page.html").read_text()
    assert all(str(date.date()) in page for date in breaches["date"])
    assert "Left out: “Value at risk, and what happened”" in page
    assert result.record()["verdict"] == result.verdict == "held"


def test_the_built_in_indices_are_all_scored():
    returns = odni.load_indices()
    result = odni.walk_forward(returns, portfolio={"London": 0.6, "Tokyo": 0.4})
    assert set(result.risk["asset"]) == {*returns, "portfolio"} and not result.problems
    assert result.verdict == "cannot tell"


def test_tables_that_exceed_the_memory_are_refused(returns):
    with pytest.raises(odni.InputError, match="a backtest of 5 assets over 1,500 rows"):
        odni.walk_forward(returns, memory="2MB", device="cpu")


def test_the_finding_is_three_sentences_and_the_notes_compare_every_level(result):
    assert result.finding().count(". ") == 2
    (note,) = (each for each in result.notes() if "filtered historical simulation" in each)
    ratios = result.risk_scores().query("scope == 'portfolio' and model == 'historical'")["loss_ratio"]
    assert all(f"{abs(ratio - 1):.1%}" in note for ratio in ratios) and "at 1%" in note and "at 5%" in note


def test_a_books_risk_hardly_depends_on_columns_that_it_does_not_hold(real_data):
    funds = odni.read_returns(real_data / "panels" / "etf_22.parquet")
    book = dict.fromkeys(["SPY", "TLT", "GLD", "LQD"], 25e6)
    own, whole = (
        odni.walk_forward(each, portfolio=book, refit=1000, levels=0.01).risk.query("asset == 'portfolio'")
        for each in (funds[list(book)], funds)
    )
    gap = (own.set_index("date")["var"] / whole.set_index("date")["var"] - 1).abs()
    assert gap.quantile(0.95) < 0.15
