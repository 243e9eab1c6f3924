"""Lags, closing times, sessions and controls."""

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.network.closes import trading_hours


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
    assert links(network) == {("Tokyo", "New York", 0), ("Frankfurt", "Toronto", 0)}
    assert network.edges().set_index("source")["overlap"].to_dict() == {"Tokyo": False, "Frankfurt": True}
    assert network.p_eff.loc[("NEG", "Tokyo"), 0].sum() == 0


def test_a_table_of_hours_takes_other_columns_but_never_guesses_a_zone():
    table = pd.DataFrame({"Close time": ["15:00"], "TZ": ["Asia/Tokyo"], "Exchange": ["TSE"]}, ["NKX"])
    assert trading_hours(table, table.index)[0, 1] == 6 * 60
    for unclear in (table.rename(columns={"TZ": "Place"}), table.assign(TZ=None)):
        with pytest.raises(odni.InputError, match="timezone"):
            trading_hours(unclear, table.index)


def test_hours_are_compared_in_utc():
    hours = trading_hours("indices", pd.Index(["^nkx", "SPX"]))
    np.testing.assert_array_equal(hours / 60, [[0, 6], [14, 20.5]])


def test_closing_times_keep_shared_volatility_from_making_links():
    closes = {asset: f"{6 + 5 * (asset % 3)}:00" for asset in range(9)}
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
