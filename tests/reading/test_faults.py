"""Exports that could give wrong links with no warning. The files in faults/ are made up after real ones."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import odni_torch as odni
from odni_torch.data import as_dataset
from odni_torch.errors import InputError, OdniWarning
from odni_torch.reading import read_panel, read_prices, read_returns

pytestmark = pytest.mark.filterwarnings("error")


def case(number):
    (path,) = (Path(__file__).parent / "faults").glob(f"{number}*")
    return path


def spans(table):
    return {
        (str(series.first_valid_index().date()), str(series.last_valid_index().date()))
        for _, series in table.items()
    }


def test_bars_that_open_at_midnight_utc_belong_to_that_day():
    dataset = as_dataset(read_panel(case("01")))
    assert spans(dataset.table) == {("2023-05-01", "2023-06-19")}
    assert dataset.returns.corr().iloc[0, 1] > 0.99


@pytest.mark.parametrize(
    ("opening", "exchange", "written_in"),
    [
        ("-7h", "America/New_York", "America/New_York"),
        ("9h30min", "Asia/Hong_Kong", "America/Los_Angeles"),
        ("9h30min", "America/New_York", "Pacific/Auckland"),
        ("16h", "America/New_York", "UTC"),
        ("0h", "Europe/London", "UTC"),
    ],
)
def test_bars_written_in_another_zone_keep_their_trading_dates(
    opening, exchange, written_in, prices, write, same
):
    stamps = (prices.index + pd.Timedelta(opening)).tz_localize(exchange).tz_convert(written_in)
    same(read_prices(write(prices.set_axis(stamps).to_csv())), prices)


def test_a_midnight_snapshot_is_refused_until_shifted_or_confirmed(odni_command):
    status, out, _ = odni_command("inspect", case("02"))
    assert status == 0 and "snap repeats the moves that venue_b made a day before" in out
    status, _, error = odni_command("infer", case("02"))
    assert status == 2 and "--shift snap=-1" in error
    dataset = as_dataset(read_panel(case("02"), shift={"snap": -1}))
    assert spans(dataset.table) == {("2023-05-01", "2023-06-19")}
    assert dataset.returns.corr().iloc[0, 1] > 0.99
    assert "will refuse" not in odni_command("inspect", case("02"), "--shift", "snap=0")[1]
    assert not as_dataset(read_returns(case("02"), shift={"snap": 0})).warnings
    with pytest.warns(OdniWarning, match="move snap a row earlier"):
        as_dataset(read_returns(case("02")))


@pytest.mark.parametrize("spacing", ["ME", "MS", "QE", "YS"])
def test_a_shift_past_either_end_keeps_to_the_calendar(prices, write, spacing):
    dates = pd.date_range("1990-02-01", periods=13, freq=spacing, name="date")
    inner = prices.iloc[:11].set_axis(dates[1:-1])
    assert read_prices(write(inner.to_csv()), shift="AAA=-1,CCC=+1").index.tolist() == dates.tolist()


@pytest.mark.parametrize("form", ["wide", "long", "folder"])
def test_a_range_of_dates_is_cut_after_the_shift(prices, write, form):
    if form == "wide":
        paths = write(prices.to_csv())
    elif form == "long":
        paths = write(prices.rename_axis(columns="ticker").stack().rename("price").to_csv())
    else:
        paths = [write(prices[name].rename("Close").to_csv(), f"{name}.csv") for name in prices]
    start, end = prices.index[[10, -10]]
    expected = prices.assign(AAA=prices["AAA"].shift(-2), CCC=prices["CCC"].shift(1))[start:end]
    found = read_prices(paths, shift="AAA=-2,CCC=1", start=start, end=end)
    assert found.index.tolist() == expected.index.tolist()
    np.testing.assert_allclose(found[list(prices)], expected)


def test_a_shift_past_the_first_date_loses_no_value(prices, write):
    found = read_prices(write(prices.to_csv()), shift="AAA=-1,CCC=+1")
    assert list(found.index[[0, -1]]) == [pd.Timestamp("2021-02-12"), pd.Timestamp("2021-04-12")]
    np.testing.assert_array_equal(found["AAA"][:-2], prices["AAA"])
    np.testing.assert_array_equal(found["CCC"][2:], prices["CCC"])


@pytest.mark.parametrize(
    ("number", "message"),
    [
        ("03", "3 Mo, 2 Yr linger near zero.*--kind levels"),
        ("04", "go below zero.*--kind levels"),
        ("10*.mat", "this is a MATLAB file"),
        ("14", "week_c is weekly; month_a, month_b are monthly.*--frequency monthly"),
        ("15", "event flags.*odni.fit"),
        ("16", "event flags.*odni.fit"),
        ("17", "no series has a tail event"),
        ("18", "as variances and volumes do and prices do not.*--kind values"),
    ],
)
def test_ambiguous_files_are_refused_for_the_true_cause(number, message):
    with pytest.raises(InputError, match=message):
        as_dataset(read_panel(case(number)))
    with pytest.raises(InputError, match=message):
        read_returns(case(number))


def test_the_monitor_refuses_flags_as_infer_does(odni_command):
    status, _, error = odni_command("monitor", case("17"), "--window", 100)
    assert status == 2 and "no series has a tail event" in error


def test_levels_give_differences_in_the_files_units(write):
    lowest = read_panel(case("03"), kind="levels").returns["3 Mo"].nsmallest(6)
    assert lowest.between(-0.8, -0.5).all()
    changes = read_returns(case("04"), kind="levels")
    assert changes.shape == (55, 3) and as_dataset(changes).kind == "levels"
    signed = read_prices(case("04"), kind="levels").map("{:.3f}%".format)
    np.testing.assert_allclose(read_returns(write(signed.to_csv()), kind="levels"), changes)
    with pytest.warns(OdniWarning, match="linger near zero"):
        assert read_prices(case("03")).iloc[0, 0] == 4.03


def test_values_are_taken_as_they_are():
    expected = pd.read_csv(case("18"), index_col=0)
    np.testing.assert_allclose(read_returns(case("18"), kind="values"), expected, rtol=1e-14)
    np.testing.assert_allclose(
        as_dataset(read_panel(case("18"), unsure="values")).returns, expected, rtol=1e-14
    )
    assert read_panel(case("05"), unsure="values").kind == "prices"


def test_a_stray_negative_price_and_one_penny_stock_are_not_yields(prices, write):
    prices.iloc[20, 1] = -37.63
    oil = as_dataset(read_panel(write(prices[["NA"]].to_csv())))
    assert oil.kind == "prices" and len(oil.returns.dropna()) == 38
    stocks = pd.concat([prices.abs(), prices.abs().add_suffix("2")], axis=1).assign(PENNY=[0.02, 0.03] * 20)
    assert "PENNY" in as_dataset(read_panel(write(stocks.to_csv()))).warnings[0]


@pytest.mark.parametrize("volatility", [0.02, 0.08, 0.3])
def test_wild_prices_of_any_size_are_prices(volatility, write):
    moves = volatility * np.random.default_rng(0).standard_t(4, (200, 12)) / 1.4
    table = pd.DataFrame(np.exp(moves.cumsum(axis=0)) * np.logspace(-5, 5, 12)).add_prefix("coin")
    assert not read_panel(write(table.to_csv(float_format="%.5g"))).doubts


def test_the_return_after_a_holiday_stays():
    assert read_returns(case("05")).loc["2023-10-09"].between(-0.11, -0.1).all()


def test_headings_in_angle_brackets_are_not_html():
    table = read_prices(case("06"))
    assert table.shape == (30, 1) and table.iloc[0, 0] == 1.29625
    assert spans(table) == {("2022-03-01", "2022-04-11")}


@pytest.mark.parametrize("duplicates", [None, "last"])
def test_a_second_key_tells_a_share_from_its_bond(duplicates):
    with pytest.warns(OdniWarning, match="SERIES tells apart"):
        table = read_prices(case("07"), duplicates=duplicates)
    assert list(table) == ["ACORN", "ACORN N2", "BIRCH", "BIRCH BL"]
    assert (table["ACORN"].iloc[0], table.loc["2022-03-09", "BIRCH"]) == (2056.79, 285.96)


def test_two_series_under_one_name_are_not_offered_a_merge(prices, bars, write):
    with pytest.raises(InputError, match=r"Most dates do(?!.*--duplicates)"):
        read_prices(write(pd.concat([prices["AAA"], prices["NA"]]).rename("close").to_csv()))
    melted = bars["AAA"][["Open", "Close"]].melt(var_name="field", ignore_index=False).assign(symbol="AAA")
    with pytest.raises(InputError, match="Keep the rows of one figure"):
        read_prices(write(melted.to_csv()))


@pytest.mark.parametrize("heading", ["Stkcd", "Wertpapier"])
def test_numeric_tickers_name_the_assets(heading, write):
    table = read_prices(write(case("08").read_text().replace("Stkcd", heading)))
    assert list(table) == ["000731", "600882", "601944"]
    assert len(table) == 15 and table.iloc[0, 0] == 20.08


def test_one_late_stamp_keeps_its_date(write):
    assert list(read_prices(case("09")).index) == list(pd.date_range("2023-05-01", "2023-06-09"))
    with_live_quote = case("09").read_text() + "2023-06-09 14:02:11 UTC,266.5,1,1\n"
    assert list(read_prices(write(with_live_quote)).iloc[-2:, 0]) == [265.69, 266.5]


@pytest.mark.parametrize("suffix", ["dta", "rda"])
def test_stata_and_r_files(suffix, write):
    table = read_prices(case(f"10*.{suffix}"))
    assert list(table) == ["ash", "elm"] and len(table) == 30
    assert list(table.loc["2022-03-01"]) == [100.74, 97.87]
    with pytest.raises(InputError, match=r"cannot read this|cannot be unpacked"):
        read_prices(write(case(f"10*.{suffix}").read_bytes()[:300]))


def test_r_dates_are_days_since_1970(prices, write, same):
    import rdata
    from rdata.conversion import ConverterFromPythonToR

    days = (prices.index - pd.Timestamp("1970-01-01")).days.to_numpy(float)
    stored = rdata.conversion.convert_python_to_r_data(prices.reset_index(drop=True).assign(date=days))
    classed = ConverterFromPythonToR().convert_to_r_attributes({"class": "Date"})
    dates = stored.object.value[-1]
    dates.attributes, dates.info.attributes, dates.info.object = classed, True, True
    same(read_prices(write(rdata.unparser.unparse_data(stored, file_format="xdr", file_type="rds"))), prices)


def test_a_counter_is_set_aside_by_name():
    with pytest.warns(OdniWarning, match="set aside nr tabeli"):
        assert list(read_prices(case("11"))) == ["1AAA", "1BBB"]


def test_names_to_the_left_of_each_assets_dates():
    table = read_prices(case("12"))
    assert table.bfill().iloc[0].to_dict() == {"AAA1 Comdty": 101.39, "BBB Index": 98.63}


def test_a_frozen_run_is_dated():
    assert read_panel(case("13")).notes[1:] == [
        "Little movement: WILD (unchanged for 22 days in a row from 2021-05-24)."
    ]


def test_a_common_frequency_settles_a_mixed_one():
    assert read_panel(case("14"), frequency="monthly").returns.count().tolist() == [11, 11, 11]


def test_crsp_codes_are_missing():
    with pytest.warns(OdniWarning, match="count as missing: 5 cells"):
        returns = read_returns(case("19"))
    assert returns.loc["2019-01-03", "90001"] == -0.006954 and returns.count().sum() == 115
    assert read_prices(case("19"), kind="prices").iloc[0, 0] == 30.97
    with pytest.warns(OdniWarning, match="CRSP"):
        frame = pd.read_csv(case("19")).pivot(index="date", columns="PERMNO", values="RET")
        assert as_dataset(frame).returns.count().sum() == 115


def test_a_negative_crsp_price_is_a_bid_ask_average():
    assert read_prices(case("20")).loc["2019-01-09", "90001"] == 29.909
    assert read_returns(case("20")).count().tolist() == [39] * 3


def test_crsps_current_layout(write):
    for path in (case("21"), write(pd.read_csv(case("21"), dtype={"PERMNO": float}).to_csv(index=False))):
        assert read_returns(path).loc["2019-01-03", "90002"] == 0.006381


def walks(names, dates, size=0.01, start=100.0, seed=0):
    moves = size * np.random.default_rng(seed).standard_normal((len(dates), len(names)))
    return pd.DataFrame(start * np.exp(moves.cumsum(axis=0)), dates.rename("date"), names)


def reverting(memory, size, rows=2000):
    shocks = size * np.random.default_rng(1).standard_normal((rows, 3))
    values = lfilter([1], [1, -memory], shocks, axis=0)
    return pd.DataFrame(values, pd.bdate_range("2010-01-04", periods=rows, name="date"), ["us", "eu", "jp"])


@pytest.mark.parametrize(
    ("names", "start", "is_doubted"),
    [
        (["DGS2", "DGS10"], 6, True),
        (["6 Mo", "10 Yr"], 6, True),
        (["HY OAS", "Italy CDS"], 150, True),
        (["^VIX", "VXNCLS"], 20, True),
        (["SPX", "VIX"], 20, False),
        (["10-Year Note", "High Yield"], 110, False),
        (["3M", "VIXY", "Low Volatility ETF"], 20, False),
    ],
)
def test_names_tell_yields_and_volatilities_far_from_zero(names, start, is_doubted, write):
    table = walks(names, pd.bdate_range("2021-01-04", periods=60), start=start)
    assert bool(read_panel(write(table.to_csv())).doubts) == is_doubted


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (18 * np.exp(reverting(0.97, 0.07)), "as volatility indices do"),
        (reverting(0.9, 0.03), "go below zero"),
        ((6 + reverting(0.99, 0.03)).map("{:.2f}%".format), "labelled as yields"),
    ],
)
def test_unnamed_volatilities_spreads_and_rates_are_refused(table, message, write):
    with pytest.raises(InputError, match=f"{message}.*--kind levels"):
        read_returns(write(table.to_csv()))


def test_an_offset_between_coins_shows_among_stocks_and_a_shift_passes_weekends(write):
    days = pd.date_range("2021-01-04", periods=280)
    coin, stocks = walks(["coin"], days, seed=1)["coin"], walks(list("PQRST"), days[days.day_of_week < 5])
    table = pd.concat(
        [stocks, stocks["P"].shift().rename("U"), coin, coin.shift().rename("copy")], axis=1, sort=True
    )
    path = write(table.to_csv())
    with pytest.raises(InputError, match="--shift copy=-1"):
        as_dataset(read_panel(path, exclude="U"))
    returns = as_dataset(read_panel(path, shift="copy=-1,U=-1")).returns
    np.testing.assert_allclose(returns["U"][:-1], returns["P"][:-1])


@pytest.mark.parametrize(
    ("one", "other", "frequency"),
    [("MS", "ME", "monthly"), ("W-MON", "W-FRI", "weekly"), ("BME", "ME", None)],
)
def test_periods_dated_on_different_days(one, other, frequency, write):
    parts = [walks([step], pd.date_range("2018-01-01", periods=40, freq=step)) for step in (one, other)]
    path = write(pd.concat(parts, axis=1, sort=True).to_csv())
    if frequency:
        with pytest.raises(InputError, match=f"dated on different days.*--frequency {frequency}"):
            read_returns(path)
    assert read_returns(path, frequency=frequency).count().tolist() == [39, 39]


def test_crsps_return_without_dividends_comes_before_its_unadjusted_price(write):
    text = (
        pd.read_csv(case("21"))
        .rename(columns={"DlyRet": "RETX"})
        .filter(["PERMNO", "DlyCalDt", "DlyPrc", "RETX"])
    )
    assert read_returns(write(text.to_csv(index=False))).loc["2019-01-03", "90002"] == 0.006381


@pytest.mark.parametrize("level", [-9, 20])
def test_values_that_stay_high_for_months_have_no_tail_events(level, write):
    path = write((level + reverting(0.97, 0.2, rows=300)).to_csv())
    for values in (read_panel(path, kind="values"), read_returns(path, kind="values")):
        with pytest.raises(InputError, match=r"tail events need moves.*--kind levels"):
            odni.infer(values)


def test_wandering_yields_are_not_guessed_to_be_values(write):
    yields = walks(["DGS2", "DGS10"], pd.bdate_range("2010-01-04", periods=3000), start=5)
    assert read_panel(write(yields.to_csv()), unsure="values").doubts


def test_invert_all(prices, write, same):
    same(read_prices(write(prices.to_csv()), invert="all"), 1 / prices)
