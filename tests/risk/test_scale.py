"""What the scale must notice, and what it must not."""

import re

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni

pytestmark = pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")


def at_risk(data, asset, **options):
    return odni.predict(data, **options).risk.set_index(["asset", "level"]).loc[(asset, 0.01), "var"]


def bars(sessions):
    """Prices every half hour. The first bar holds the night, and moves are largest at the open."""
    days = pd.bdate_range("2024-02-01", periods=sessions)
    stamps = [day + pd.Timedelta(minutes=570 + 30 * bar) for day in days for bar in range(13)]
    sizes = np.tile([8, 3, 2, *[1] * 9, 2], sessions)[:, None]
    moves = 0.001 * sizes * np.random.default_rng(0).standard_t(6, (len(stamps), 4))
    dates = pd.DatetimeIndex(stamps, name="time").tz_localize("America/New_York")
    return pd.DataFrame(100 * np.exp(moves.cumsum(0)), dates, list("ABCD"))


@pytest.mark.parametrize(("left_out", "time", "size"), [(0, "10:00", 3), (6, "13:00", 1)])
def test_a_forecast_of_bars_says_what_is_usual_at_its_time_of_day(left_out, time, size):
    prices = bars(80).iloc[: 80 * 13 - left_out]
    result = odni.predict(odni.to_returns(prices))
    assert "against 5% over all times of day" in result.finding()
    said = re.search(rf"the bar of {time}, whose moves are usually ([\d.]+) times", str(result))
    # Without the night, a session's twelve moves have sizes that add up to 16.
    assert float(said[1]) == pytest.approx(size / (16 / 12), rel=0.15)


def test_nothing_is_called_usual_for_the_time_of_day_where_no_asset_still_trades():
    returns = odni.to_returns(bars(80))
    model = odni.fit_risk(returns[["A", "B"]])
    returns.iloc[-30:, :2] = np.nan
    result = odni.predict(returns, model=model)
    assert result.finding().startswith("No asset has a recent return")
    assert "the bar of" not in str(result)


def test_a_fall_raises_an_assets_own_risk_more_than_a_rise():
    random, moves, variance = np.random.default_rng(0), np.zeros(1500), 1.0
    for day in range(len(moves)):
        moves[day] = variance**0.5 * random.normal()
        variance = 0.03 + 0.87 * variance + 0.2 * min(moves[day], 0) ** 2
    table = pd.DataFrame({"GJR": moves / 100})
    model = odni.fit_risk(table)
    fall, rise = (
        at_risk(pd.DataFrame({"GJR": np.r_[moves, [move] * 2] / 100}), "GJR", model=model) for move in (-3, 3)
    )
    assert fall > 1.3 * rise


def test_independent_series_all_keep_the_usual_probability():
    noise = np.random.default_rng(0).normal(0, 0.01, (500, 500))
    chances = odni.predict(noise).probabilities[["lower", "upper"]]
    assert chances.stack().between(0.025, 0.085).all()


def test_a_series_that_has_just_frozen_is_not_calm(returns, model):
    turmoil = returns.mul(np.r_[np.ones(len(returns) - 15), np.full(15, 4)], axis=0)
    frozen = turmoil.copy()
    frozen.loc[frozen.index[-5] :, "OIL"] = 0
    assert at_risk(frozen, "OIL", model=model) > 0.7 * at_risk(turmoil, "OIL", model=model)


def test_a_crash_after_a_halt_is_kept(returns):
    prices = 100 * np.exp(returns[-700:].cumsum())
    calm = at_risk(odni.to_returns(prices), "OIL")
    prices.loc[prices.index[-9] :, "OIL"] = [np.nan] * 8 + [0.3 * prices["OIL"].iloc[-10]]
    halted = odni.to_returns(prices)
    assert at_risk(halted, "OIL") > 4 * calm
    worst = odni.walk_forward(halted, first=690, portfolio={"OIL": 1000}).breaches().iloc[-1]
    assert (worst["asset"], worst["realised"]) == ("portfolio", pytest.approx(-700))


def test_each_time_of_day_is_breached_at_the_level():
    result = odni.walk_forward(
        odni.to_returns(bars(300), cross_sessions=True), cross_sessions=True, refit=1000
    )
    risk = result.risk.query("level == 0.05")
    rates = (risk["realised"] < -risk["var"]).groupby(risk["date"].dt.time).mean()
    assert len(rates) == 13 and rates.between(0.025, 0.08).all()


def test_the_next_bar_takes_its_own_size_and_a_night_left_out_is_said():
    prices = bars(120)
    nights, days = (odni.to_returns(prices, cross_sessions=each) for each in (True, False))
    model = odni.fit_risk(nights)
    night, noon = (at_risk(nights[:end], "A", model=model) for end in (None, -7))
    assert night / noon == pytest.approx(8, rel=0.3)
    assert at_risk(nights.tz_convert("UTC"), "A", model=model) == night
    for data, horizon, is_said in (
        (days, 1, True),
        (days[:-3], 3, False),
        (days[:-3], 4, True),
        (nights, 1, False),
    ):
        assert ("night" in str(odni.predict(data, horizon=horizon, paths=500))) == is_said


def test_a_false_jump_is_withheld_and_sways_nobody(returns, tmp_path):
    prices = 100 * np.exp(returns[-600:].cumsum())
    prices.loc[prices.index[-1], "OIL"] /= 100
    prices.to_csv(tmp_path / "prices.csv")
    data = odni.read_panel(tmp_path / "prices.csv")
    assert np.isnan(at_risk(data, "OIL"))
    assert at_risk(data, "BANKS") == pytest.approx(
        at_risk(odni.to_returns(prices.drop(columns="OIL")), "BANKS"), rel=1e-4
    )
    model = odni.fit_risk(odni.to_returns(prices[:-1]))
    dropped = odni.read_panel(tmp_path / "prices.csv", splits="drop")
    assert np.isnan(at_risk(data, "OIL", model=model))
    assert at_risk(data, "BANKS", model=model) == pytest.approx(at_risk(dropped, "BANKS", model=model))
