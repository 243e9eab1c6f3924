"""When alerts come, who is named as a leader, and what the finding and the page say."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from benchmarks.monitor import hang_seng, jumping_market, signal_and_noise, steady_market

import odni_torch as odni
from odni_torch.analyses.forecast_index.inputs import indicator_table
from odni_torch.analyses.monitor import monitor
from odni_torch.analyses.monitor.alerts import with_alerts
from odni_torch.options.monitor import MonitorOptions
from odni_torch.report.results import monitor as view

CRISES = (510, 800)


def with_crises(days=1000):
    returns = steady_market(1000, 14, 0.3)
    for start in CRISES:
        returns.iloc[start : start + 30] = 4 * returns.iloc[start : start + 30] - 0.01
    return returns[:days]


@cache
def stressed():
    return monitor(with_crises(), pairwise=False)


def test_alerts_come_within_days_from_the_first_window_and_after_a_crisis():
    result, dates = stressed(), with_crises().index
    table, periods = result.indicators, result.periods.sort_values("start")
    assert table["alert_possible"].all() and len(periods) == 2
    for start, period in zip(CRISES, periods.itertuples(), strict=True):
        assert dates[start] <= period.start <= dates[start + 5] and period.end < dates[start + 45]
        assert f"{period.start.date()} to {period.end.date()}" in result.finding()
    assert periods["alert_days"].sum() == table["alert"].sum() == result.alerts["date"].nunique()
    assert result.state == "no alert" and "possible on all 501 trading days" in result.finding()


@pytest.mark.parametrize(("assets", "correlation"), [(2, 0.0), (3, 0.95), (10, 0.5), (25, 0.1)])
def test_a_market_of_constant_volatility_seldom_alerts(assets, correlation):
    table = monitor(steady_market(2500, assets, correlation), pairwise=False).indicators
    assert table["alert_possible"].all() and table["alert"].mean() <= 0.01


def test_a_crisis_of_rises_is_no_all_clear():
    falls, rises = (monitor(sign * with_crises(520), pairwise=False) for sign in (1, -1))
    np.testing.assert_allclose(rises.indicators["rising_breadth"], falls.indicators["breadth"])
    quiet = monitor(steady_market(520, 14, 0.3), pairwise=False)
    assert "extreme rises" not in (falls.finding() + quiet.finding()).lower()
    rally = steady_market(520, 14, 0.3)
    rally.iloc[-6:] += 0.05
    result = monitor(rally, pairwise=False, alert_score=8)
    assert result.state == "no alert" and "no all-clear" in result.facts()["reasons"][-1]


def test_rises_that_pass_back_and_forth_raise_the_triggered_share():
    returns = steady_market(700, 10, 0.2)
    returns.iloc[650::2, :5] += 0.05
    returns.iloc[651::2, 5:] += 0.05
    result = monitor(returns[:662], pairwise=False)
    assert set(result.alerts["indicator"]) == {"triggered_share"} and "has risen to" in result.finding()


@pytest.mark.filterwarnings("ignore::odni_torch.errors.OdniWarning")
@pytest.mark.parametrize("before", [np.nan, 0.0])
def test_new_listings_raise_no_alert(before):
    returns = steady_market(1200, 4, 0.3)
    for name in "XYZ":
        returns[name] = (4 * returns.iloc[:, 0].shift() + returns.iloc[:, 1]).fillna(0)
    returns.iloc[:600, 4:] = before
    table = monitor(returns, pairwise=False).indicators
    assert table["alert_possible"].all() and not table["alert"].any()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"floors": False, "window": 100}, "switched off"),
        ({"window": 20, "pairwise": False, "alert_score": 30}, "Lengthen the window"),
        ({"method": "bayes", "window": 90, "effort": 0.01, "graphs": 1}, "windows of history"),
    ],
)
def test_where_no_alert_was_possible_the_finding_gives_no_all_clear(options, reason):
    result = monitor(steady_market(130, 3, 0.3), **options)
    assert result.state == "no alert possible" and not result.indicators["alert_possible"].any()
    assert reason in result.finding() and "no all-clear" in result.finding()
    assert "No alert on" not in result.finding()


def test_a_market_that_stops_trading_is_not_called_calm():
    returns = steady_market(260, 8, 0.3)
    returns.iloc[-20:, 1:] = np.nan
    result = monitor(returns, window=200, pairwise=False)
    assert result.state == "no alert possible" and "stopped trading" in result.finding()


def test_bayes_alerts_follow_a_jump_in_dependence_and_are_rare_before_it():
    returns = jumping_market(490, 16, 450)
    result = monitor(returns, method="bayes", effort=0.05, graphs=5)
    table = result.indicators.query("alert_possible")
    before = table["date"] < returns.index[450]
    assert before.sum() > 300 and table["alert"][before].mean() < 0.03 and table["alert"][~before].any()
    assert f"possible on {len(table)}, between {table['date'].iloc[0].date()}" in result.finding()


def test_an_extreme_value_below_its_floor_is_no_alert():
    noise = np.random.default_rng(0).normal(size=(2, 500)) / 100
    table = pd.DataFrame({"density": noise[0] + (np.arange(500) == 499), "density_floor": noise[1]})
    options = MonitorOptions(method="bayes")
    assert with_alerts(table, options)["alert"].iloc[-1]
    assert not with_alerts(table.assign(density_floor=noise[1] + 2), options)["alert"].any()


def test_a_leader_is_named_and_shared_volatility_makes_none():
    led, clustered = steady_market(560, 6, 0.1), steady_market(560, 6, 0.3)
    led.iloc[1:, 1:] += led.iloc[:-1, [0]].to_numpy()
    result = monitor(led)
    assert set(result.leaders["asset"]) == {"S00"} and "Extreme moves in S00 tend" in result.finding()
    assert list(view.orders_chart(result).subplots[0].y.names) == ["S00"]
    clustered.iloc[200:260] *= 5
    result = monitor(clustered)
    assert (result.indicators["strength"] > result.indicators["strength_floor"]).all()
    assert result.leaders.empty and "No leader stands clear" in result.finding()
    assert not view.orders_chart(result)


def test_a_bayesian_order_is_named_only_where_it_is_no_noise():
    noise, options = (
        steady_market(150, 7, 0.0),
        {"method": "bayes", "window": 120, "effort": 0.05, "graphs": 50},
    )
    assert monitor(noise, **options).leaders.empty
    hub = noise.add(1.5 * noise["S03"], axis=0)
    assert set(monitor(hub, **options).leaders["asset"]) == {"S03"}


def test_since_cuts_the_report_and_not_the_data(tmp_path):
    since = with_crises().index[700]
    result = monitor(with_crises(), pairwise=False, since=since.date(), previous=stressed())
    expected = stressed().indicators.query("date >= @since").reset_index(drop=True)
    pd.testing.assert_frame_equal(result.indicators, expected)
    assert result.computed == 0 and len(result.periods) == 1 and str(since.date()) in result.finding()
    result.save(tmp_path)
    assert all(len(indicator_table(source)[0]) == 501 for source in (result, tmp_path))
    assert len(monitor(with_crises()[-500:], pairwise=False, previous=tmp_path).indicators) == 501


@pytest.mark.parametrize(
    ("days", "flags", "state", "status"),
    [(530, [], "alert", 3), (505, [], "no alert", 0), (505, ["--no-floors"], "no alert possible", 4)],
)
def test_the_command_gives_the_state_as_json_and_as_its_status(
    odni_command, tmp_path, days, flags, state, status
):
    returns, file = with_crises(days), tmp_path / "returns.csv"
    returns.to_csv(file)
    command = ["monitor", file, "--no-pairwise", "--json", "--end", returns.index[-1].date(), *flags]
    ended, printed, _ = odni_command(*command, "--exit-on-alert")
    record = json.loads(printed)
    assert (ended, record["state"], record["date"]) == (status, state, str(returns.index[-1].date()))
    assert record["reasons"][0] in record["finding"] and odni_command(*command)[0] == 0


def test_the_chart_has_a_log_market_shading_and_connectedness_on_request():
    returns = steady_market(330, 3, 0.3)
    result = monitor(returns, method="bayes", window=100, effort=0.01, graphs=1)
    chart = view.indicators_chart(result, connectedness=odni.connectedness(returns, window=100))
    market, blind = chart.subplots[0], result.indicators.query("not alert_possible")["date"]
    assert market.y.log and "connectedness" in chart.subplots[-1].title
    assert market.layers[0].name == "No alert possible" and market.layers[0].x[0] == blind.iloc[0]
    assert view.page(result).span.rows["alert"].isna().sum() == len(blind)
    with pytest.raises(odni.InputError, match="a window"):
        result.plot(connectedness=odni.connectedness(returns))


def test_changes_in_levels_are_summed_and_not_compounded():
    changes = steady_market(120, 3, 0.3)
    dataset = odni.Dataset(returns=changes, table=changes.cumsum(), kind="levels")
    market = monitor(dataset, window=100, pairwise=False).market()
    np.testing.assert_allclose(market, changes.mean(axis=1)[99:].cumsum())


@pytest.mark.parametrize(
    ("file", "starts", "within"),
    [
        ("panels/indices_stooq_11.csv.gz", "1987-10-16 1997-10-23 2008-09-15 2011-08-01 2020-02-24", 10),
        ("chan2023/DJIA_constituents.csv.gz", "2020-02-24", 10),
        ("chan2023/HSI_constituents.csv.gz", "2008-10-01 2020-03-01", 20),
    ],
)
def test_real_crises_are_caught(real_data, file, starts, within):
    table = monitor(odni.read_panel(real_data / file), pairwise=False).indicators.set_index("date")
    assert all(table["alert"].loc[start:].head(within).any() for start in starts.split())
    assert table["alert"].mean() <= 0.04


def test_the_bayesian_defaults_measure_the_hang_seng_market_and_not_noise(real_data):
    means = signal_and_noise(
        hang_seng(), {"method": "bayes", "window": MonitorOptions(method="bayes").days}, 4
    )
    assert means["density_floor"] < means["density"] / 4
    assert means["distance_floor"] < means["month_apart"] / 2
