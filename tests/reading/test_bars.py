"""Trades become bars, checked against pandas' own resampling."""

import numpy as np
import pandas as pd
import pytest

from odni_torch.data import to_returns, usual_step
from odni_torch.errors import InputError
from odni_torch.reading import read_panel, read_prices, read_returns, read_side_file

ZONE = "America/New_York"


@pytest.fixture(scope="module")
def trades():
    """Two days around a change of the clocks, from 09:00 to 11:00. BBB does not trade from 10:00 to 10:05."""
    rng = np.random.default_rng(0)
    days = pd.to_datetime(["2021-11-05 09:00", "2021-11-08 09:00"])
    times = pd.DatetimeIndex(
        np.sort(rng.choice(days, 3000) + pd.to_timedelta(rng.integers(0, 72_000, 3000) * 100, "ms"))
    )
    table = pd.DataFrame({"time": times.tz_localize(ZONE), "symbol": rng.choice(["AAA", "BBB"], 3000)})
    table["price"] = (np.where(table.symbol == "AAA", 100, 20) * np.exp(rng.normal(0, 1e-3, 3000))).round(4)
    table["venue"] = rng.choice(["N", "Q"], 3000)
    return table[(table.symbol == "AAA") | (times.hour != 10) | (times.minute >= 5)]


def by_pandas(trades, rule):
    regular = trades.set_index("time").between_time("09:30", "10:30", inclusive="left")
    bars = {name: own.price.resample(rule, offset="30min").last() for name, own in regular.groupby("symbol")}
    return pd.DataFrame(bars).dropna(how="all")


@pytest.mark.parametrize("rule", ["5min", "20min", "10s"])
@pytest.mark.parametrize("form", ["parquet", "csv", "newest first", "by symbol", "seconds", "month first"])
def test_a_bar_holds_its_last_trade(trades, rule, form, tmp_path, same):
    path, expected = tmp_path / "trades", by_pandas(trades, rule)
    if form == "parquet":
        trades.to_parquet(path)
    else:
        rows = {"newest first": trades[::-1], "by symbol": trades.sort_values("symbol", kind="stable")}.get(
            form, trades
        )
        if pattern := {"seconds": "%Y-%m-%d %H:%M:%S", "month first": "%b %d %Y %H:%M:%S.%f"}.get(form):
            rows, expected = rows.assign(time=rows.time.dt.strftime(pattern)), expected.tz_localize(None)
        rows.to_csv(path, index=False)
    found = read_prices(path, frequency=rule, session="09:30-10:30", assets=["AAA", "BBB"])
    same(found.dropna(how="all"), expected)
    assert (found.index.diff()[1:] != pd.Timedelta(rule)).sum() == 1
    assert str(found.index.tz) == str(expected.index.tz)


def test_a_bar_with_no_trade_is_missing_by_every_route(trades, tmp_path):
    trades.to_parquet(tmp_path / "trades")
    options = {"frequency": "5min", "session": "09:30-10:30"}
    found = read_returns(tmp_path / "trades", **options)[["AAA", "BBB"]]
    assert found.loc["2021-11-08 10:00"].isna().tolist() == [False, True]
    assert found.loc["2021-11-08 09:30"].isna().all() and usual_step(found.index) == pd.Timedelta("5min")
    wide = trades.pivot(columns="symbol", values="price").set_axis(trades.time)
    np.testing.assert_allclose(to_returns(wide, **options), found)
    np.testing.assert_allclose(to_returns(by_pandas(trades, "1min"), frequency="5min"), found)
    in_utc = to_returns(wide.tz_convert("UTC"), frequency="5min", session=f"09:30-10:30 {ZONE}")
    np.testing.assert_allclose(in_utc, found)


def test_trades_are_refused_without_a_frequency(trades, write):
    for times in (trades.time, trades.time.dt.floor("s")):
        with pytest.raises(InputError, match="--frequency to make bars"):
            read_panel(write(trades.assign(time=times).drop(columns="venue").to_csv(index=False)))
    with pytest.raises(InputError, match="--frequency to make bars"):
        to_returns(trades.drop_duplicates("time").set_index("time")[["price"]])


def test_trades_of_unnamed_assets_are_not_woven_into_one(trades, write):
    trades = trades.assign(time=trades.time.dt.floor("s")).sort_values(["time", "symbol"])
    with pytest.raises(InputError, match="--ticker-column"):
        read_panel(write(trades.rename(columns={"symbol": "what"}).to_csv(index=False)), frequency="5min")


def test_a_trade_that_the_vendor_flags_is_left_out(trades, write):
    flagged = trades.assign(suspicious=trades.index == trades.index[-1])
    flagged.loc[flagged.suspicious, "price"] *= 0.9
    dataset = read_panel(write(flagged.to_csv(index=False)), frequency="5min")
    assert dataset.returns.abs().max(axis=None) < 0.01 and "1 trade marked suspicious" in dataset.warnings[0]


def test_a_session_past_midnight_belongs_to_the_day_it_ends_on():
    hours = pd.date_range("2021-03-01", periods=96, freq="h")
    prices = pd.DataFrame({"A": 100.0 + np.arange(96)}, hours)
    returns = to_returns(prices, frequency="daily", session="18:00-17:00")
    assert returns.loc["2021-03-02", "A"] == pytest.approx(np.log(140 / 116))


def test_dates_to_keep_are_the_markets_own(write):
    hours = pd.date_range("2021-03-01", periods=96, freq="h", tz="Asia/Tokyo")
    path = write(pd.DataFrame({"A": 100.0 + np.arange(96)}, hours).to_csv())
    assert list(read_prices(path, start="2021-03-02", end="2021-03-02").index) == list(hours[24:48])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frequency": "1min"}, "0:05:00 apart"),
        ({"frequency": "7min"}, "Give a multiple"),
        ({"frequency": "1M"}, "such as 1s, 5min or 1h"),
        ({"session": "12:00-13:00"}, "no row falls within"),
        ({"session": "09:30-16:00 Nowhere"}, "not a span of hours"),
    ],
)
def test_bars_that_cannot_be_made_are_refused(trades, options, message):
    with pytest.raises(InputError, match=message):
        to_returns(by_pandas(trades, "5min"), **options)


@pytest.mark.parametrize("step", [1, -1])
def test_the_size_of_the_pieces_changes_no_bar(trades, step, write, monkeypatch):
    path = write(trades.assign(time=trades.time.dt.floor("s"))[::step].to_csv(index=False))
    whole = read_prices(path, frequency="90s")
    monkeypatch.setattr("odni_torch.reading.trades._PIECE", 7)
    pd.testing.assert_frame_equal(read_prices(path, frequency="90s"), whole)


@pytest.mark.parametrize("frequency", [None, "daily", "weekly"])
def test_a_session_is_refused_for_daily_rows(prices, frequency):
    with pytest.raises(InputError, match="session has no effect"):
        to_returns(prices, frequency=frequency, session="00:00-16:00")


def test_a_session_applies_to_trades_that_are_made_daily(trades, write):
    path = write(trades.to_csv(index=False))
    daily = read_prices(path, frequency="daily", session="09:30-10:30")[["AAA", "BBB"]]
    np.testing.assert_allclose(daily, by_pandas(trades, "1min").resample("D").last().dropna())


def test_options_that_a_daily_file_has_no_use_for_are_named(prices, write):
    path = write(prices.to_csv())
    with pytest.raises(InputError, match="session has no effect"):
        read_prices(path, frequency="weekly", session="09:30-16:00")
    said = " ".join(read_panel(path, cross_sessions=True, sheet="Prices").warnings)
    assert "cross_sessions has no effect" in said and "sheet has no effect" in said


def test_a_session_on_a_clock_in_utc_says_so(trades, write):
    path = write(trades.assign(time=trades.time.dt.as_unit("ms").astype("int64")).to_csv(index=False))
    assert "name its zone" in read_panel(path, frequency="5min", session="09:30-16:00").warnings[0]
    assert not read_panel(path, frequency="5min", session=f"09:30-16:00 {ZONE}").warnings


def test_trades_with_a_compact_date_and_a_time_in_nanoseconds(trades, write, same):
    times = {"DATE": trades.time.dt.strftime("%Y%m%d"), "TIME_M": trades.time.dt.strftime("%H:%M:%S.%f999")}
    rows = pd.DataFrame(times | {"SYM_ROOT": trades.symbol, "PRICE": trades.price})
    path = write(rows.to_csv(index=False).replace(",09:", ",9:"))
    found = read_prices(path, frequency="5min", session="09:30-10:30", assets=["AAA", "BBB"])
    same(found, by_pandas(trades, "5min").tz_localize(None))


def test_a_file_a_day_keeps_the_markets_hours_across_a_change_of_the_clocks(trades, write, same):
    days = trades.groupby(trades.time.dt.date)
    files = [write(rows.to_csv(index=False), f"days/{day}.csv") for day, rows in days]
    found = read_prices(files, frequency="5min", session="09:30-10:30", assets=["AAA", "BBB"])
    same(found, by_pandas(trades, "5min"))


def test_a_side_file_in_another_zone_keeps_the_main_files_hours(trades, write):
    bars = trades.pivot_table("price", trades.time.dt.floor("min"), "symbol", "last")
    main = read_panel(write(bars.to_csv(), "main.csv"), frequency="20min", session="09:30-10:30")
    side = read_side_file(write(bars[["AAA"]].tz_convert("Europe/Berlin").to_csv()), main)
    np.testing.assert_allclose(side.returns, main.returns[["AAA"]])
