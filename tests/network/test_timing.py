"""Lags, closing times, sessions and controls."""

import exchange_calendars
import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.market.hours import trading_hours


def noise(names, days=3000, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(days, len(names))), columns=list(names))


def trigger(source, lag, probability=0.6, seed=1):
    """Jumps that follow the source's tail days."""
    fires = (source.abs() > source.abs().quantile(0.9)) & (
        np.random.default_rng(seed).random(len(source)) < probability
    )
    return (4 * np.sign(source) * fires).shift(lag, fill_value=0)


def links(network):
    return set(network.edges()[["source", "target", "lag"]].itertuples(index=False, name=None))


def test_a_chain_does_not_appear_as_a_link_at_lag_two():
    table = noise("ABC")
    table["B"] += trigger(table["A"], 1)
    table["C"] += trigger(table["B"], 1, seed=2)
    assert ("A", "C", 2) in links(odni.infer(table, lag=2))
    joint = odni.infer(table, lag=[1, 2, 3])
    assert links(joint) == {("A", "B", 1), ("B", "C", 1)}
    assert joint.weights.loc["C", "A"] < 0.05 * joint.weights.loc["C", "B"]
    profile = joint.lag_profiles().query("source == 'A'")
    assert profile["lag"].tolist() == [1, 2, 3]
    assert (profile["p_value"] < 1e-6).tolist() == (profile["lift"] > 3).tolist() == [True, False, False]


def test_an_earlier_close_is_a_source_on_the_same_date(tmp_path):
    table = noise(["Tokyo", "Frankfurt", "New York", "Toronto"])
    table["New York"] += trigger(table["Tokyo"], 0)
    table["Toronto"] += trigger(table["Frankfurt"], 0)
    (tmp_path / "hours.csv").write_text(
        "asset,open,close,timezone\nTokyo,9:00,15:00,Asia/Tokyo\nFrankfurt,09:00,17:30,Europe/Berlin\n"
        "New York,9:30 AM,4:00 PM,America/New_York\nToronto,09:30:00,16:00:00,America/Toronto\n"
    )
    assert not links(odni.infer(table))
    network = odni.infer(table, closes=tmp_path / "hours.csv")
    assert links(network) == {("Tokyo", "New York", 0)}
    assert network.p_eff.loc[("NEG", "Tokyo"), 0].sum() == 0
    assert "follow the order of closing" in str(network)

    apart = network.same_date()
    assert apart[["closes_first", "closes_later"]].to_numpy().tolist() == [
        ["Frankfurt", "Toronto"],
        ["Frankfurt", "New York"],
    ]
    assert apart["lift_low"][0] > 5
    assert "Frankfurt" not in set(network.edges(top=1)["source"])
    assert network.weights.loc["Toronto", "Frankfurt"] < 0.05


def test_a_table_of_hours_takes_other_columns_but_never_guesses_a_zone():
    table = pd.DataFrame({"Close time": ["15:00"], "TZ": ["Asia/Tokyo"], "Exchange": ["TSE"]}, ["NKX"])
    assert trading_hours(table, table.index, pd.RangeIndex(9)).closes[0] == 6 * 60
    for unclear in (table.rename(columns={"TZ": "Place"}), table.assign(TZ=None)):
        with pytest.raises(odni.InputError, match="timezone"):
            trading_hours(unclear, table.index, pd.RangeIndex(9))


@pytest.mark.parametrize("code", ["XNYS", "XTKS", "XHKG", "XASX", "XLON", "BVMF", "CMES", "24/7"])
@pytest.mark.parametrize("date", ["2010-02-03", "2025-07-16"])
def test_an_exchanges_hours_are_those_of_its_calendar(code, date):
    day = pd.Timestamp(date)
    calendar = exchange_calendars.get_calendar(code, start=day, end=day + pd.Timedelta(days=7))
    expected = calendar.schedule.loc[day, ["open", "close"]] - day.tz_localize("UTC")
    hours = trading_hours({"a": code.lower()}, pd.Index(["A"]), pd.DatetimeIndex([day]))
    np.testing.assert_array_equal(hours.usual[0], expected / pd.Timedelta(minutes=1))


@pytest.mark.parametrize(("years", "tokyo_first"), [(("1999", "2023"), False), (("2017", "2023"), True)])
def test_changes_of_hours_count(years, tokyo_first):
    hours = trading_hours("indices", pd.Index(["^nkx", "KOSPI", "SPX", "HSI", "DAX"]), pd.bdate_range(*years))
    assert hours.overlapping()[1, 0] == tokyo_first
    assert hours.earlier()[2].tolist() == [True, True, False, True, False]
    # Frankfurt opens as Hong Kong closes in winter, and an hour before that in summer.
    assert hours.overlapping()[4, 3]


def test_a_file_may_give_exchange_codes(tmp_path):
    (tmp_path / "hours.csv").write_text("ticker,name,exchange\nA,Alder,XTKS\nB,Beech,NYSE\n")
    hours = trading_hours(tmp_path / "hours.csv", pd.Index(["A", "B"]), pd.RangeIndex(9))
    assert hours.earlier().tolist() == [[False, False], [True, False]]


def test_closing_times_keep_shared_volatility_from_making_links():
    closes = {asset: f"{6 + 8 * (asset % 3)}:00" for asset in range(9)}
    markets = odni.simulate("common_volatility", runs=10, assets=9, length=2000, seed=3).returns
    assert sum(not odni.infer(y, closes=closes).edges().empty for y in markets) <= 1


@pytest.mark.parametrize("lag", [1, 2])
def test_intraday_lags_stop_at_a_session_break_unless_asked(lag):
    table = noise("AB", days=6000)
    table.index = pd.DatetimeIndex(
        [
            day + pd.Timedelta(hours=10 + bar)
            for day in pd.bdate_range("2020-01-01", periods=2000)
            for bar in range(3)
        ]
    )
    table["B"] += trigger(table["A"], lag) * (table.index.hour == 10)
    assert not links(odni.infer(table, lag=lag))
    assert links(odni.infer(table, lag=lag, cross_sessions=True)) == {("A", "B", lag)}


def test_a_control_explains_away_the_links_that_it_causes():
    table = noise("ABCM")
    table["A"] += 2 * table["M"]
    table["B"] += trigger(table["M"], 1)
    market = table.pop("M")
    assert links(odni.infer(table)) == {("A", "B", 1)}
    assert not links(odni.infer(table, controls=market))
    assert not links(odni.infer(table, controls=100 * np.exp(market.cumsum() / 100)))
    assert odni.infer(table.assign(M=market), controls="M").assets.tolist() == list("ABC")
