import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni

pytestmark = pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")


def by_asset(table, column, level=None):
    return (table if level is None else table[table["level"] == level]).set_index("asset")[column]


@pytest.fixture
def prices(returns, tmp_path):
    (100 * np.exp(returns[-700:].cumsum())).to_csv(path := tmp_path / "prices.csv")
    return path


@pytest.mark.parametrize("options", [{}, {"adaptive": True, "lag": [1, 2], "tail": [0.1, 0.3]}])
def test_a_crash_raises_its_targets_probability_and_names_the_source(returns, options):
    result = odni.predict(returns, crash="BANKS", **options)
    table = result.probabilities.set_index("asset")
    assert table.gt(0).all(axis=None) and (table["upper"] + table["lower"] < 1).all()
    assert table.loc["RETAIL", "lower"] > 1.5 * table.loc["RETAIL", "lower_actual"]
    behind = result.sources.query("target == 'RETAIL'").iloc[0]
    assert (behind["source"], behind["state"]) == ("BANKS", "NEG") and behind["lower_added"] > 0.05
    plain = odni.predict(returns, **options)
    np.testing.assert_array_equal(plain.probabilities["lower"], table["lower_actual"])
    pd.testing.assert_frame_equal(plain.risk, result.risk_actual)
    assert "what-if" in result.finding() and "what-if" not in plain.finding()


def test_a_what_if_shows_its_moves_threshold_and_history(returns, model):
    result = odni.predict(returns, model=model, crash="BANKS")
    moves, low = result.moves.set_index("asset"), returns.quantile(0.05, interpolation="lower")
    crashed = returns["BANKS"] <= low["BANKS"]
    assert moves.loc["BANKS", "threshold"] == low["BANKS"]
    assert moves.loc["BANKS", "assumed"] == pytest.approx(returns["BANKS"][crashed].mean(), rel=0.01)
    shock = {"BANKS": moves.loc["BANKS", "assumed"]}
    stressed = odni.stress(returns, portfolio={"OIL": 1}, shock=shock, next_day=False)
    np.testing.assert_allclose(moves["assumed"], stressed.moves["move"])
    followed = (returns <= low)[crashed.shift(fill_value=False)]
    np.testing.assert_allclose(result.history["lower"], followed.mean())
    assert (result.history["days"] == len(followed)).all()


@pytest.mark.parametrize(("cause", "move"), [("crash", -0.2), ("surge", 0.2)])
def test_a_crash_or_surge_is_never_milder_than_the_day(returns, model, cause, move):
    table = returns.copy()
    table.loc[table.index[-1], "BANKS"] = move
    for what_if in ({cause: "BANKS"}, {"shock": {"banks": move}}):
        result = odni.predict(table, model=model, **what_if)
        pd.testing.assert_frame_equal(result.risk, result.risk_actual)
    assert "milder than the day" in str(odni.predict(table, model=model, shock={"BANKS": move / 4}))


def test_a_shock_reaches_the_second_link_of_a_chain_only_over_a_horizon():
    noise = np.random.default_rng(0).normal(0, 0.01, (2000, 8))
    noise[1:, 1] += 0.6 * noise[:-1, 0]
    noise[1:, 2] += 0.6 * noise[:-1, 1]
    chain = pd.DataFrame(noise, columns=list("ABCDEFGH"))
    fitted, added = odni.fit_risk(chain), []
    for horizon in (1, 3):
        result = odni.predict(chain, model=fitted, shock={"A": -0.03}, horizon=horizon, paths=2000)
        added.append(by_asset(result.risk, "var", 0.05)["C"] - by_asset(result.risk_actual, "var", 0.05)["C"])
    assert abs(added[0]) < 0.003
    assert added[1] == pytest.approx(0.36 * (0.03 + chain["A"].iloc[-1]), rel=0.4)


def test_a_percentage_is_a_change_in_price_and_a_number_a_return(prices):
    dataset = odni.read_panel(prices)
    fitted = odni.fit_risk(dataset)
    for data, shock, expected in (
        (dataset, "BANKS=-7%", math.log(0.93)),
        (dataset, {"BANKS": -0.07}, -0.07),
        (dataset.returns, {"BANKS": "-7%"}, math.log(0.93)),
    ):
        assert by_asset(odni.predict(data, model=fitted, shock=shock).moves, "assumed")[
            "BANKS"
        ] == pytest.approx(expected)
    result = odni.predict(dataset, model=fitted, shock="BANKS=-7%")
    assert "fallen by 7.0%" in result.finding()
    shown = by_asset(result.overview(), "var_1")["BANKS"]
    assert shown == pytest.approx(1 - math.exp(-by_asset(result.risk, "var", 0.01)["BANKS"]))


@pytest.mark.parametrize("horizon", [1, 4])
def test_a_portfolio_scales_diversifies_and_adds_up(returns, model, horizon):
    def run(**weights):
        result = odni.predict(returns, model=model, portfolio=weights, horizon=horizon, paths=2000)
        return result, result.risk.set_index(["asset", "level"])[["var", "es"]]

    result, risk = run(BANKS=0.6, OIL=0.4)
    assert (
        list(result.risk) == ["asset", "level", "horizon", "var", "es"] and (risk["es"] > risk["var"]).all()
    )
    np.testing.assert_allclose(
        result.contributions.groupby("level")[["var", "es"]].sum(), risk.loc["portfolio"]
    )
    assert (risk.loc["portfolio"] < 0.6 * risk.loc["BANKS"] + 0.4 * risk.loc["OIL"]).all(axis=None)
    np.testing.assert_allclose(
        run(BANKS=600, OIL=400)[1].loc["portfolio"], 1000 * risk.loc["portfolio"], rtol=1e-5
    )
    np.testing.assert_allclose(run(BANKS=1)[1].loc["portfolio"], risk.loc["BANKS"], rtol=0.02)


def test_a_broken_peg_is_not_multiplied_into_the_other_assets():
    noise = np.random.default_rng(0).normal(0, 0.01, (600, 3))
    noise[:, 0] = (noise[:, 0] + 0.4 * noise[:, 1]) / 100
    noise[0, 0] = 0.04  # an earlier break, before the training rows
    assumed = odni.predict(noise, shock={0: 0.1}, window=500).moves["assumed"]
    assert 0.03 < assumed[1] < 0.15


def test_a_price_that_is_only_repeated_gets_no_forecast(returns, model):
    frozen = returns.copy()
    frozen.loc[frozen.index[-30] :, "OIL"] = 0
    result = odni.predict(frozen, model=model)
    assert by_asset(result.risk, "var", 0.01).isna().to_dict() == {name: name == "OIL" for name in returns}
    assert "unchanged price" in result.problems[0] and "OIL" in result.problems[0]


@pytest.mark.parametrize("shock", ["BANKS=3%,OIL=2%", "BANKS=3%; OIL=2%", "BANKS=+3% OIL=2%"])
def test_rises_are_answered_in_surges_and_the_parts_add_up_to_the_finding(prices, shock):
    result = odni.predict(odni.read_panel(prices), shock=shock, portfolio={"BANKS": 0.6, "RETAIL": 0.4})
    assert result.named("shock") == ["BANKS", "OIL"] and result.leading_tail() == "upper"
    assert f"more than {result.holdings()['var'].sum():.2%} " in result.finding()


def test_a_shock_on_a_holiday_moves_the_other_closed_markets(morning):
    table = morning[1][:-1].copy()
    table.iloc[-1, 2:] = np.nan
    for source, is_moved in (("SPX", True), ("DAX", False)):
        assert (by_asset(odni.predict(table, crash=source).moves, "assumed")["TSX"] < -0.005) == is_moved


def test_paths_follow_the_seed_and_not_the_memory(returns, model):
    first, tight, other = (
        odni.predict(returns, model=model, horizon=3, paths=2000, **options).risk
        for options in ({}, {"memory": "1MiB"}, {"seed": 1})
    )
    pd.testing.assert_frame_equal(first, tight)
    assert 0 < (first["var"] / other["var"] - 1).abs().max() < 0.3


def test_a_fit_keeps_its_figures_under_a_small_budget_and_refuses_a_smaller(returns):
    wide = pd.concat([returns.shift(days).add_suffix(days) for days in range(0, 60, 15)], axis=1)[-600:]
    pd.testing.assert_frame_equal(odni.predict(wide, memory="3MB").risk, odni.predict(wide).risk, rtol=1e-4)
    with pytest.raises(odni.InputError, match="risk model of 20 assets"):
        odni.predict(wide, memory="1MiB")


def test_a_saved_model_forecasts_new_days_without_a_fit(returns, model, tmp_path, monkeypatch):
    pd.testing.assert_frame_equal(odni.predict(returns, model=model).risk, odni.predict(returns).risk)
    earlier = odni.fit_risk(returns[:-50], lag=[1, 2])
    earlier.save(tmp_path)
    monkeypatch.delattr("odni_torch.analyses.risk.fit.training.fit_model")
    expected = odni.predict(returns, model=earlier, horizon=2, paths=500)
    loaded = odni.predict(returns.iloc[-400:, ::-1], model=tmp_path, horizon=2, paths=500)
    assert loaded.date == returns.index[-1] and loaded.options.lag == (1, 2)
    pd.testing.assert_series_equal(
        by_asset(loaded.risk, "es", 0.01)[::-1], by_asset(expected.risk, "es", 0.01)
    )
    assert "has seen what came next" in odni.predict(returns[:-99], model=earlier).problems[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="OIL"), "the data lack OIL"),
        (lambda table: 100 * table, "same units"),
        (lambda table: table.resample("W").sum(), "a row per week"),
        (lambda table: table[-5:], "too few"),
    ],
)
def test_a_model_refuses_returns_that_do_not_match(returns, model, change, message):
    with pytest.raises(odni.InputError, match=message):
        odni.predict(change(returns), model=model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"portfolio": {"BANKS": 1, "GOLD": 1}}, "no asset is called GOLD"),
        ({"shock": {"GOLD": -0.07}}, "no asset is called GOLD"),
        ({"shock": {"BANKS": -7}}, "beyond sense"),
        ({"shock": "BANKS=-100%"}, "beyond sense"),
        ({"shock": {"BANKS": math.nan}}, "not a move"),
        ({"shock": "BANKS"}, "Write it as SPX=-7%"),
        ({"crash": "BANKS", "surge": ["BANKS"]}, "named twice"),
        ({"horizon": 0}, "horizon is 0"),
        ({"tail": 0.2}, "no effect on a fitted model"),
        ({"solver": "em"}, "unknown option 'solver'"),
        ({"model": 3}, "not a risk model"),
    ],
)
def test_bad_options_are_named(returns, model, options, message):
    with pytest.raises(odni.InputError, match=message):
        odni.predict(returns, **{"model": model} | options)


def test_assets_that_cannot_be_forecast_are_empty_and_named(returns):
    table = returns.assign(WEEKLY=returns["OIL"].where(returns.index.day_of_week == 4))
    table.loc[table.index[-50:], "BANKS"] = np.nan
    with pytest.warns(odni.OdniWarning) as raised:
        result = odni.predict(table)
    for column in (by_asset(result.probabilities, "lower"), by_asset(result.risk, "var", 0.05)):
        assert list(column.index[column.isna()]) == ["BANKS", "WEEKLY"]
    assert "WEEKLY" in str(raised[0].message) and "BANKS" in str(raised[1].message)
    with pytest.raises(odni.InputError, match="cannot be forecast: WEEKLY"):
        odni.predict(table, portfolio={"WEEKLY": 1})


@pytest.fixture
def morning(tmp_path):
    """A file whose last date holds only Tokyo, which fell hard. The three Western markets share its day."""
    random = np.random.default_rng(3)
    moves = 0.01 * (random.normal(size=(900, 1)) + random.normal(size=(900, 4)))
    moves[-1] = -0.05, np.nan, np.nan, np.nan
    dates = pd.bdate_range(end="2024-06-05", periods=900, name="date")
    pd.DataFrame(100 * np.exp(moves.cumsum(0)), dates, ["NKX", "DAX", "SPX", "TSX"]).to_csv(
        path := tmp_path / "morning.csv"
    )
    return odni.read_panel(path), pd.DataFrame(moves, dates, ["NKX", "DAX", "SPX", "TSX"])


def test_a_morning_run_names_the_date_left_out_or_uses_it(morning):
    for data in morning:
        without = odni.predict(data)
        assert without.date == pd.Timestamp("2024-06-04") and "2024-06-05 is left out" in without.problems[0]
        used = odni.predict(data, closes="indices", paths=2000)
        assert (used.date, used.waiting) == (pd.Timestamp("2024-06-05"), ("DAX", "SPX", "TSX"))
        lower = by_asset(used.probabilities, "lower")
        assert lower["SPX"] > 0.3 and lower["NKX"] < 0.2
        assert by_asset(used.risk, "var", 0.05)["SPX"] > 0.04 > by_asset(used.risk, "var", 0.05)["NKX"]
    milder = odni.predict(data, closes="indices", shock={"NKX": 0}, paths=2000)
    assert by_asset(milder.probabilities, "lower")["SPX"] < 0.1
    evening = odni.predict(data, closes="indices", crash="SPX", paths=2000)
    assert not evening.waiting and by_asset(evening.moves, "assumed")["NKX"] == -0.05


def test_a_holiday_in_an_earlier_market_is_no_morning(morning):
    table = morning[1][:-1].copy()
    table.iloc[-1, :3] = np.nan
    result = odni.predict(table, closes="indices")
    assert result.date == table.index[-1] and result.waiting == () and result.risk["var"].notna().all()


def test_losses_from_a_file_in_percent_are_not_said_to_be_in_its_units(odni_command, returns, tmp_path):
    percent = returns / returns.std()
    percent.to_csv(tmp_path / "percent.csv")
    _, printed, _ = odni_command("predict", tmp_path / "percent.csv")
    assert "figures are changes in price" in printed and "data's units" not in printed
    assert "in the data's units" in odni.predict(percent).finding()


def test_a_stale_file_warns(prices):
    with pytest.warns(odni.OdniWarning, match="stale"):
        odni.predict(odni.read_panel(prices))


def test_the_command_saves_reuses_and_explains(odni_command, prices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("weights.csv").write_text("asset,weight\nBANKS,60%\nOIL,40%\n")
    assert odni_command("predict", prices, "--save-model", "model")[0] == 0
    what_if = ["--model=model", "--shock", "BANKS=-7%", "--portfolio=weights.csv", "--horizon=2", "--out=out"]
    status, printed, _ = odni_command("predict", prices, *what_if)
    assert status == 0 and printed.startswith("Had BANKS fallen by 7.0%") and "without the shock" in printed
    record = json.loads(odni_command("predict", prices, *what_if, "--json")[1])
    assert record["shock"] == ["BANKS"] and [each["name"] for each in record["inputs"]][1] == "weights.csv"
    pd.testing.assert_frame_equal(pd.DataFrame(record["risk"]), pd.read_csv("out/risk.csv"))
    for arguments, message in (
        ("--model out", "not a risk model"),
        ("--model model --out model", "would replace the model"),
        ("--walk-forward --crash BANKS", "no effect"),
        ("--refit 100", "needs --walk-forward"),
    ):
        status, _, error = odni_command("predict", prices, *arguments.split())
        assert status == 2 and message in error


def test_a_prediction_of_the_first_release_opens(tmp_path):
    folder = Path(__file__).parents[1] / "released" / "folders" / "prediction"
    result = odni.load(folder)
    pd.testing.assert_frame_equal(result.probabilities, pd.read_csv(folder / "probabilities.csv"))
    assert result.finding().startswith("Had ASH crashed on 2023-06-13, CLAY") and result.risk.empty
    assert result.report(tmp_path / "page.html").is_file()


def test_a_crash_in_new_york_puts_tokyo_at_risk(indices):
    fitted = odni.fit_risk(indices)
    for source in ("SPX", "DJI", "NDQ"):
        assert (
            0.12
            < by_asset(odni.predict(indices, model=fitted, crash=source).probabilities, "lower")["NKX"]
            < 0.45
        )
    worst_day = odni.predict(indices[:"2020-03-12"], crash="SPX").probabilities
    assert (worst_day["lower"] >= worst_day["lower_actual"]).all()
