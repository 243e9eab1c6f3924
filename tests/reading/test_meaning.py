"""What the numbers mean travels with them, days on which nothing traded do not, and side files follow suit."""

import numpy as np
import pandas as pd
import pytest

from odni_torch.data import as_dataset, load_indices, to_returns
from odni_torch.errors import InputError, OdniWarning
from odni_torch.reading import read_panel, read_returns, read_side_file


@pytest.fixture
def market():
    """Prices of five stocks that share a factor, and then of their index."""
    rng = np.random.default_rng(0)
    moves = rng.normal(0, 0.01, (300, 1)) + rng.normal(0, 0.012, (300, 6)) * [1, 1, 1, 1, 1, 0]
    dates = pd.bdate_range("2020-01-06", periods=300, name="date")
    return pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), dates, [*"ABCDE", "Índice"])


def meaning(table):
    dataset = as_dataset(table)
    return dataset.kind, dataset.kind_assumed


def test_log_returns_stay_so_in_slices_and_not_through_arithmetic(market, write, tmp_path):
    for returns in (to_returns(market), read_returns(write(market.to_csv())), load_indices()):
        returns.to_parquet(tmp_path / "returns")
        stored = pd.read_parquet(tmp_path / "returns")
        for same in (returns[-120:], returns.iloc[:, 1], returns.dropna(), returns.astype("float32"), stored):
            assert meaning(same) == ("log_returns", False)
        for changed in (np.expm1(returns), returns * 100, returns - returns.mean(), returns.to_numpy()):
            assert meaning(changed) == ("returns", True)


def test_returns_are_simple_until_somebody_says(market, write, odni_command):
    simple = market.pct_change()[1:]
    path = write(simple.to_csv())
    assert meaning(read_panel(path)) == meaning(read_returns(path)) == ("returns", True)
    assert meaning(read_returns(path, kind="returns")) == ("returns", False)
    assert meaning(to_returns(simple, kind="log_returns")) == ("log_returns", False)
    np.testing.assert_allclose(to_returns(100 * simple, kind="percent"), simple)
    odni_command("inspect", path, "--kind", "log-returns", "--save", saved := path.with_name("saved.csv"))
    assert meaning(read_panel(saved)) == ("log_returns", False)


def test_a_frozen_feed_is_remembered_while_a_slice_has_the_last_row(market):
    frozen = market.reindex(pd.bdate_range("2020-01-06", periods=305), method="ffill")
    with pytest.warns(OdniWarning, match="Dropped 5 dates on which no price changed"):
        returns = to_returns(frozen)
    with pytest.warns(OdniWarning, match="Dropped 5 dates"):
        bare = as_dataset(frozen.pct_change()[1:])
    for dataset in (as_dataset(returns[-100:]), bare):
        assert list(dataset.repeated_dates) == list(frozen.index[-5:])
        assert dataset.returns.index[-1] == market.index[-1]
    assert as_dataset(returns[:-1]).repeated_dates.empty


def test_rows_on_which_coarse_prices_stand_still_by_chance_are_kept():
    ticks = np.random.default_rng(0).choice([-1, 0, 0, 1], (400, 2)).cumsum(axis=0)
    assert (
        len(to_returns(pd.DataFrame(100 + 0.01 * ticks, pd.date_range("2021-01-04", periods=400, freq="B"))))
        == 399
    )


@pytest.mark.parametrize("filled", [False, True])
def test_a_part_week_is_left_out(market, filled):
    prices = market[:"2021-02-23"]
    prices = prices.reindex(market.index, method="ffill") if filled else prices
    with pytest.warns(OdniWarning) as caught:
        weekly = to_returns(prices, frequency="weekly")
    assert weekly.index[-1] == pd.Timestamp("2021-02-19") and "week to 2021-02-23" in str(caught[-1].message)


def test_a_side_file_is_read_under_the_main_options_and_on_its_dates(market, write):
    def saved(table, name):
        return write(table.to_csv(sep=";", decimal=",", float_format="%.3f").encode("cp1252"), name)

    stocks, index = market.round(3).iloc[:, :5].drop(market.index[[9, 20]]), market.round(3).iloc[:, 5:]
    options = {"encoding": "cp1252", "decimal": ","}
    for more, expected in (
        ({}, np.log(index.loc[stocks.index]).diff()[1:]),
        ({"kind": "levels"}, index.loc[stocks.index].diff()[1:]),
        ({"frequency": "weekly"}, np.log(index.resample("W-FRI").last()).diff()[1:]),
    ):
        main = read_panel(saved(stocks, "main.csv"), **options, **more)
        side = read_side_file(saved(index, "side.csv"), main).returns
        assert list(side.index) == list(main.returns.index) and list(side) == ["Índice"]
        np.testing.assert_allclose(side, expected, atol=1e-9)


def test_the_kind_of_returns_does_not_apply_to_a_side_file_of_prices(market, write):
    main = read_panel(write((100 * market.pct_change()[1:]).to_csv(), "main.csv"), kind="percent")
    assert read_side_file(write(market[["Índice"]].to_csv()), main).kind == "prices"


@pytest.mark.parametrize(("rows", "word"), [(1, "late"), (-1, "early")])
def test_a_side_file_that_is_a_day_off_is_refused(market, write, rows, word):
    main = read_panel(write(market.iloc[:, :5].to_csv(), "main.csv"))
    with pytest.raises(InputError, match=f"dates seem a day {word}"):
        read_side_file(write(market[["Índice"]].shift(rows).to_csv()), main)


def test_amounts_keep_their_zeros_and_their_earlier_dates(market, write):
    main = read_panel(write(market.to_csv(), "main.csv"), start="2020-07-01", frequency="weekly")
    debts = pd.DataFrame(
        {"A": [5.0, 6, 7, 8], "B": [3.0, 2, 0, 0]}, pd.date_range("2020-03", periods=4, freq="QE")
    )
    np.testing.assert_array_equal(read_side_file(write(debts.to_csv()), main, amounts=True).table, debts)


def test_a_frozen_feed_of_bars_is_dropped_and_one_quiet_bar_is_not(market):
    bars = market.iloc[:, :2].round(1).set_axis(pd.date_range("2021-01-04", periods=300, freq="5min"))
    bars.iloc[100], bars.iloc[-5:] = bars.iloc[99], bars.iloc[-6]
    with pytest.warns(OdniWarning, match="Dropped 5 dates"):
        dataset = as_dataset(np.log(bars).diff())
    assert list(dataset.repeated_dates) == list(bars.index[-5:])


def test_returns_remember_which_series_were_inverted(market, write):
    path = write(market.to_csv())
    assert read_panel(path, invert="A,C").inverted == ("A", "C")
    assert as_dataset(read_returns(path, invert="all")[-50:]).inverted == tuple(market)
    assert as_dataset(read_returns(path)).inverted == ()
    assert as_dataset(to_returns(market)).inverted is None


def test_a_bare_table_that_may_be_in_percent_says_so(market):
    simple = market.pct_change()[1:]
    assert "kind='percent'" in as_dataset(5 * simple).unit_doubt
    assert (
        not as_dataset(simple).unit_doubt
        and not as_dataset(to_returns(5 * simple, kind="returns")).unit_doubt
    )


@pytest.mark.parametrize(("pattern", "day"), [("%Y-%m", 31), ("%Y%m", 31), ("%b %Y", 31), ("%Y-%m-%d", 1)])
def test_a_months_amount_is_dated_on_its_last_day(market, write, pattern, day):
    debts = pd.DataFrame({"A": [5.5, 6, 7]}, pd.date_range("2020-03", periods=3, freq="MS", name="date"))
    path = write(debts.to_csv(date_format=pattern))
    side = read_side_file(path, read_panel(write(market.to_csv(), "main.csv")), amounts=True)
    assert side.table.index[0] == pd.Timestamp(2020, 3, day)


def test_no_series_is_set_aside_from_values_that_are_no_prices(write):
    noise = np.random.default_rng(0).normal(size=(600, 3))
    values = pd.DataFrame({"A": noise[:, 0], "B": noise[:, 1]}).ewm(alpha=0.05).mean().assign(C=noise[:, 2])
    dataset = read_panel(write(values.to_csv(index=False)), unsure="values")
    assert dataset.kind == "values" and list(dataset.returns) == ["A", "B", "C"]


def test_a_price_that_drops_to_zero_for_good_is_remembered(market, write):
    market.iloc[200:, 0], market.iloc[100, 1] = 0, 0
    with pytest.warns(OdniWarning, match="at or below zero"):
        routes = as_dataset(to_returns(market)), read_panel(write(market.to_csv()))
    assert all(dataset.failures == {"A": market.index[200]} for dataset in routes)
