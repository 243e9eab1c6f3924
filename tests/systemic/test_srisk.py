import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.stats import spearmanr

import odni_torch as odni
from odni_torch import InputError, OdniWarning

FIRMS = list("ABCDEF")
DATES = pd.bdate_range("2015-01-01", "2017-12-29", name="date")


def banks(seed=0, betas=(1.8, 1.5, 1.2, 1, 0.8, 0.5)):
    rng = np.random.default_rng(seed)
    index = pd.Series(0.01 * rng.standard_t(5, len(DATES)), DATES, name="index")
    logs = pd.DataFrame(np.outer(index, betas) + 0.01 * rng.normal(size=(len(DATES), 6)), DATES, FIRMS)
    quarters = pd.date_range("2014-09-30", "2018-06-30", freq="QE", name="date")
    debts = np.outer(np.linspace(1, 1.5, len(quarters)), [9e3, 30e3, 2e3, 15e3, 5e3, 1e3])
    return logs, index, 1000 * np.exp(logs.cumsum()), pd.DataFrame(debts, quarters, FIRMS)


LOGS, INDEX, VALUES, DEBTS = banks()


def screen(end=None, logs=LOGS, **keywords):
    inputs = {"market": INDEX, "weights": VALUES, "liabilities": DEBTS} | keywords
    return odni.systemic(odni.to_returns(logs[:end], kind="log_returns"), **inputs)


@pytest.mark.parametrize(("ratio", "fall", "half_life"), [(0.08, 0.4, 60), (0.055, 0.2, 20)])
def test_every_figure_follows_its_formula(ratio, fall, half_life):
    result = screen(capital_ratio=ratio, market_fall=fall, half_life=half_life)
    nodes, days = result.nodes().set_index("asset"), 8 * half_life
    weights = 0.5 ** (np.arange(days)[::-1] / half_life)
    beta = np.array(
        [sm.WLS(LOGS[firm][-days:], INDEX[-days:], weights).fit().params.item() for firm in FIRMS]
    )
    lrmes, value, debt = 1 - (1 - fall) ** beta, VALUES.iloc[-1], DEBTS.loc["2017-09-30"]
    srisk = ratio * debt - (1 - ratio) * value * (1 - lrmes)
    share = srisk.clip(lower=0) / srisk.clip(lower=0).sum()
    expected = {"lrmes": lrmes, "srisk": srisk, "leverage": 1 + debt / value, "srisk_share": share}
    for name, figures in (expected | {"srisk_rank": srisk.rank(ascending=False)}).items():
        np.testing.assert_allclose(nodes[name], figures, rtol=1e-10)
    assert f"{srisk.idxmax()} has the largest shortfall, {share.max():.0%} of the total" in result.finding()
    assert f"{(srisk > 0).sum()} of 6 firms short of capital" in result.finding()
    assert result.summary()["asset"][0] == srisk.idxmax() and result.finding().count(". ") == 2


def test_frds_gives_the_same_shortfall_at_the_same_lrmes(monkeypatch):
    measures = pytest.importorskip("frds.measures")
    firm = screen().nodes().iloc[1]
    monkeypatch.setattr(measures.LongRunMarginalExpectedShortfall, "estimate", lambda *_: firm["lrmes"])
    theirs = measures.SRISK(LOGS["B"].to_numpy(), INDEX.to_numpy(), firm["market_value"], firm["liabilities"])
    assert firm["srisk"] == pytest.approx(theirs.estimate(), rel=1e-12)


@pytest.mark.parametrize(
    ("end", "lag", "sheet"),
    [("2017-08-11", 45, "2017-03-31"), ("2017-08-14", 45, "2017-06-30"), ("2017-06-30", 0, "2017-06-30")],
)
def test_a_balance_sheet_counts_from_its_lag(end, lag, sheet):
    periods = [DEBTS.to_period(length) for length in "QM"]
    for debts in (DEBTS, DEBTS.iloc[::-1, ::-1], *periods, *(each.rename(index=str) for each in periods)):
        nodes = screen(end, liabilities=debts, reporting_lag=lag).nodes()
        assert nodes["liabilities"].tolist() == DEBTS.loc[sheet].tolist()


@pytest.mark.parametrize("market", [INDEX, None], ids=["index", "weighted mean"])
def test_each_date_of_the_history_equals_a_run_that_knows_nothing_later(market):
    result = screen(market=market, window=250, step=100)
    rolling, totals = result.rolling, result.total_srisk
    for date in totals.index[[0, 3]]:
        known = {"weights": VALUES[:date], "liabilities": DEBTS[: date - pd.Timedelta(days=45)]}
        alone = screen(date, market=market, **known).nodes()
        columns = ["lrmes", "srisk", "srisk_rank", "srisk_share", "leverage"]
        np.testing.assert_allclose(rolling.loc[rolling["date"] == date, columns], alone[columns], rtol=1e-10)
        assert totals[date] == pytest.approx(alone["srisk"].clip(lower=0).sum())
    assert f"highest on {totals.idxmax().date()}" in result.finding()


def test_market_values_weight_the_next_days_returns():
    before = VALUES.shift()
    mean = (LOGS * before).sum(axis=1, min_count=1) / before.sum(axis=1)
    pd.testing.assert_frame_equal(screen(market=None).nodes(), screen(market=mean).nodes())


@pytest.mark.parametrize("zero", ["price", "value", "return"])
def test_a_failed_firm_leaves_the_ranking_on_that_day(zero, tmp_path):
    day, before = "2017-06-15", "2017-06-14"
    prices, values = VALUES.copy(), VALUES.copy()
    (values if zero == "value" else prices).loc[day:, "B"] = 0
    table = prices.pct_change()[1:] if zero == "return" else prices
    table.to_csv(tmp_path / "firms.csv")
    for end, is_ranked in ((before, True), (day, False)):
        dataset = odni.read_panel(tmp_path / "firms.csv", odni.ReadOptions(end=end))
        result = odni.systemic(dataset, market=INDEX, weights=values, liabilities=DEBTS, window=500)
        assert result.rolling.query("asset == 'B'")["srisk"].count() == 3 - (not is_ranked)
        firm = result.nodes().set_index("asset").loc["B"]
        assert firm.filter(like="_rank").notna().tolist() == [is_ranked] * 15
        assert ("B has the largest" in result.finding()) == is_ranked != ("dropped to 0: B" in str(result))


@pytest.mark.parametrize("end", ["2017-06-15", None])
def test_a_frame_of_returns_remembers_a_price_that_dropped_to_zero(end):
    prices = VALUES.copy()
    prices.loc["2017-06-15":, "A"] = 0
    with pytest.warns(OdniWarning, match="at or below zero"):
        returns = odni.to_returns(prices[:end])
    result, before = (odni.systemic(each, market=INDEX) for each in (returns, returns[:"2017-06-14"]))
    assert result.leaders("mes")["asset"][0] == "B" and "dropped to 0: A" in str(result)
    assert before.leaders("mes")["asset"][0] == "A" and not result.problems


def test_one_list_may_hold_both_amounts_but_no_column_serves_as_both(tmp_path):
    both = pd.DataFrame({"market_cap": VALUES.iloc[-1], "total liabilities": DEBTS.loc["2017-09-30"]})
    file, expected = tmp_path / "firms.csv", screen().nodes()["srisk"]
    both.rename_axis("ticker").to_csv(file)
    for given in (both, file):
        np.testing.assert_allclose(screen(weights=given, liabilities=given).nodes()["srisk"], expected)
    both.set_axis(["market_cap", "owed"], axis=1).rename_axis("ticker").to_csv(file)
    with pytest.raises(InputError, match="same figures"):
        screen(weights=file, liabilities=file)


def test_one_file_by_date_and_firm_may_hold_both_amounts(tmp_path):
    both = pd.concat({"market_cap": VALUES.stack(), "liabilities": DEBTS.stack()}, axis=1).sort_index()
    both.rename_axis(["date", "ticker"]).to_csv(file := tmp_path / "firms.csv")
    found = screen(weights=file, liabilities=file).nodes()
    np.testing.assert_allclose(found["srisk"], screen().nodes()["srisk"])
    both.assign(assets=1.0).rename_axis(["date", "ticker"]).to_csv(file)
    with pytest.raises(InputError, match="which column holds the weights: market_cap, liabilities, assets"):
        screen(weights=file)


@pytest.mark.parametrize("form", ["%YQ%q", "%Y-Q%q", "Q%q %Y"])
def test_a_balance_sheet_dated_by_its_quarter_stands_on_the_last_day(form, tmp_path):
    DEBTS.set_axis(DEBTS.index.to_period("Q").strftime(form)).to_csv(file := tmp_path / "debts.csv")
    for end in ("2017-05-12", "2017-05-15"):
        pd.testing.assert_frame_equal(screen(end, liabilities=file).nodes(), screen(end).nodes())


def test_a_file_of_month_end_values_is_not_known_before_the_month_ends(tmp_path):
    VALUES.resample("ME").last().to_period("M").to_csv(tmp_path / "values.csv")
    nodes = screen("2017-06-05", weights=tmp_path / "values.csv").nodes()
    np.testing.assert_allclose(nodes["market_value"], VALUES.loc["2017-05-31"])


def test_one_firm_in_another_unit_is_pointed_out():
    assert "Leverage is over 200 for B." in str(screen(liabilities=DEBTS.assign(B=1000 * DEBTS["B"])))
    assert "Leverage is over" not in str(screen())


def test_files_and_single_figures_give_what_the_tables_do(odni_command, tmp_path):
    expected = screen().nodes()["srisk"]
    values, debts = VALUES.iloc[-1], DEBTS.loc["2017-09-30"]
    for single in (debts, debts.to_dict(), debts.to_frame()):
        np.testing.assert_allclose(screen(weights=values, liabilities=single).nodes()["srisk"], expected)

    long = DEBTS.stack().rename_axis(["date", "ticker"]).rename("liabilities")
    files = {"prices": VALUES.assign(index=100 * np.exp(INDEX.cumsum())), "values": VALUES, "long": long}
    for name, table in (files | {"single": debts.rename_axis("ticker").rename("debt")}).items():
        table.to_csv(tmp_path / f"{name}.csv", sep=";", decimal=",", encoding="utf-16")
    common = ["systemic", tmp_path / "prices.csv", "--market", "index", "--weights", tmp_path / "values.csv"]
    for name, more in (("single", []), ("long", ["--window", 250])):
        out = tmp_path / name
        status, text, _ = odni_command(
            *common, "--liabilities", tmp_path / f"{name}.csv", "--out", out, *more
        )
        np.testing.assert_allclose(odni.load(out).nodes()["srisk"], expected)
        inputs = json.loads((out / "run.json").read_text(encoding="utf-8"))["inputs"]
        assert status == 0 and text.startswith("As of 2017-12-29") and len(inputs) == 3
    assert "figure-srisk" in (out / "report.html").read_text(encoding="utf-8")
    assert pd.read_csv(out / "total_srisk.csv")["srisk"].iloc[-1] == pytest.approx(
        expected.clip(lower=0).sum()
    )


def test_intervals_hold_the_true_ranks_and_equal_firms_are_not_told_apart():
    same = {"weights": dict.fromkeys(FIRMS, 1e3), "liabilities": dict.fromkeys(FIRMS, 2e4)}
    covered, named = [], 0
    for seed in range(10):
        logs, index, *_ = banks(seed, np.linspace(1.3, 0.8, 6))
        nodes = screen(logs=logs, market=index, **same).nodes()
        covered += [
            *((nodes["srisk_rank_low"] <= nodes.index + 1) & (nodes.index < nodes["srisk_rank_high"]))
        ]
        logs, index, *_ = banks(seed, np.ones(6))
        named += "too close to call" not in screen(logs=logs, market=index, **same).finding()
    assert np.mean(covered) >= 0.9 and named <= 1


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"liabilities": DEBTS.drop(columns="C")}, "leave out C: no liabilities"),
        ({"liabilities": DEBTS.assign(C=DEBTS["C"][:"2015"])}, "leave out C: no liabilities"),
        ({"weights": VALUES[:"2017-10"]}, "those of 2017-10-31"),
        ({"logs": LOGS.assign(C=LOGS["C"][:"2016"])}, "leave out C: no recent returns"),
        ({"weights": VALUES.iloc[-1], "window": 250}, "same figures to every window"),
    ],
)
def test_what_is_missing_or_old_is_named(keywords, words):
    with pytest.warns(OdniWarning, match=words):
        screen(**keywords)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"liabilities": DEBTS * 1000}, "different units"),
        ({"liabilities": DEBTS / 1000}, "different units"),
        ({"weights": VALUES.div(VALUES.sum(axis=1), axis=0)}, "different units"),
        (
            {"liabilities": pd.concat([DEBTS[:"2016"], 1000 * DEBTS["2017":]])},
            "changed over 100-fold by 2017",
        ),
        ({"weights": None}, "Give those as weights"),
        ({"liabilities": -DEBTS}, "negative"),
        ({"liabilities": DEBTS["2018":]}, "45 days after"),
        ({"weights": VALUES[:"2015"]}, "no market value"),
        ({"liabilities": DEBTS.reset_index(drop=True)}, "both need dates"),
        ({"liabilities": DEBTS.T}, "a row per date"),
        ({"market": 100 * INDEX}, "in percent"),
        ({"market_fall": 40}, "market_fall is 40"),
    ],
)
def test_bad_input_names_its_remedy(keywords, words):
    with pytest.raises(InputError, match=words):
        screen(**keywords)


def test_the_ranks_of_june_2007_foretold_the_losses(real_data):
    prices, values, debts = (
        real_data / "banks" / f"{name}.csv.gz" for name in ("prices", "market_cap", "liabilities")
    )
    dataset = odni.read_panel(prices, odni.ReadOptions(end="2007-06-29"))
    nodes = (
        odni.systemic(dataset, market="SP500", weights=values, liabilities=debts).nodes().set_index("asset")
    )
    assert nodes["srisk"].nlargest(5).index.tolist() == ["MS", "FMCC", "GS", "FNMA", "LEH"]
    later = pd.read_csv(prices, index_col=0)[nodes.index]
    assert spearmanr(nodes["srisk_to_value"], -later.loc["2008-12-31"] / later.loc["2007-06-29"])[0] > 0.55
