"""The gap, calendar and session rules, and the built-in panel."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from odni_torch.data import FX_FILE, INDICES_FILE, load_fx, load_indices, session_starts, to_returns
from odni_torch.errors import InputError, OdniWarning
from odni_torch.reading import read_prices, read_returns

pytestmark = pytest.mark.filterwarnings("ignore:Dropped")


def ragged(present):
    values = np.exp(np.random.default_rng(0).normal(0, 0.01, present.shape))
    return pd.DataFrame(np.where(present, values, np.nan), pd.bdate_range("2020-01-01", periods=len(present)))


def literal_returns(prices):
    """The rules as the manual words them, one value at a time."""
    traded = prices.notna().to_numpy()
    rows = [
        t
        for t in range(len(prices))
        if 0 < 2 * traded[t].sum() >= traded[max(t - 20, 0) : t + 1].any(axis=0).sum()
    ]
    returns = np.full((len(rows), prices.shape[1]), np.nan)
    days = [[k for k, t in enumerate(rows) if traded[t, asset]] for asset in range(prices.shape[1])]
    for asset, seen in enumerate(days):
        for before, now in pairwise(seen):
            spans = np.diff(rows[before : now + 1])
            if now - before <= 16 and (spans <= 16).all():
                returns[now, asset] = np.log(prices.iloc[rows[now], asset] / prices.iloc[rows[before], asset])
    return pd.DataFrame(returns[1:], prices.index[rows[1:]])


@given(present=arrays(bool, (60, 5)), cut=st.integers(20, 59))
def test_returns_follow_the_rules_and_ignore_later_data(present, cut):
    present[:12] = True
    prices = ragged(present)
    found = to_returns(prices)
    pd.testing.assert_frame_equal(found, literal_returns(prices), check_freq=False)
    earlier = to_returns(prices[:cut])
    pd.testing.assert_frame_equal(found[: len(earlier)], earlier, check_freq=False)


@pytest.mark.parametrize(
    ("assets", "closed", "gap", "bridged"),
    [
        (3, 1, 5, True),
        (3, 1, 15, True),
        (3, 1, 16, False),
        (4, 2, 15, True),
        (4, 2, 16, False),
        (1, 1, 15, True),
        (1, 1, 16, False),
    ],
)
def test_a_return_spans_a_holiday_or_a_halt_but_no_drift_of_months(assets, closed, gap, bridged):
    present = np.ones((30, assets), bool)
    present[5 : 5 + gap, :closed] = False
    prices = ragged(present)
    expected = np.log(prices.iloc[5 + gap, 0] / prices.iloc[4, 0]) if bridged else np.nan
    np.testing.assert_equal(to_returns(prices).loc[prices.index[5 + gap], 0], expected)


def test_a_weekend_session_joins_mondays_return():
    prices = ragged(np.ones((10, 3), bool))
    saturday = pd.DataFrame({0: prices.iloc[2, 0] * 1.01}, [pd.Timestamp("2020-01-04")])
    with_saturday = pd.concat([prices, saturday])
    np.testing.assert_array_equal(to_returns(with_saturday), to_returns(prices))
    assert len(to_returns(with_saturday, calendar="all")) == 10


def test_the_common_calendar_is_the_papers_and_ignores_an_empty_series():
    prices = ragged(np.random.default_rng(1).random((80, 3)) > 0.4)
    expected = np.log(prices.dropna()).diff()[1:]
    found = to_returns(prices.assign(empty=np.nan), calendar="common")
    assert list(found.index) == list(expected.index)
    np.testing.assert_allclose(found[[0, 1, 2]], expected, atol=1e-15)
    with pytest.raises(InputError, match="only 0 of 4 dates"):
        to_returns(ragged(np.eye(4, dtype=bool)), calendar="common")


@pytest.mark.parametrize(("bar", "bars"), [("5min", 78), ("1h", 7), ("4h", 2)])
def test_no_return_crosses_a_session_break_unless_asked(bar, bars):
    days = pd.bdate_range("2021-03-04 09:30", periods=6, normalize=False)
    index = pd.DatetimeIndex(np.concatenate([pd.date_range(day, periods=bars, freq=bar) for day in days]))
    prices = ragged(np.ones((len(index), 2), bool)).set_axis(index)
    starts = np.arange(len(index)) % bars == 0
    np.testing.assert_array_equal(session_starts(index), starts)
    np.testing.assert_array_equal(to_returns(prices)[0].isna(), starts[1:])
    assert to_returns(prices, cross_sessions=True).notna().all(axis=None)


def test_daily_and_undated_data_have_no_sessions():
    assert not session_starts(pd.bdate_range("2020-01-01", periods=30)).any()
    assert not session_starts(pd.RangeIndex(30)).any()


def test_unusable_prices_are_missing_and_named(prices):
    prices.iloc[5, 0], prices.iloc[9, 2] = 0, np.inf
    untouched = prices.copy()
    with (
        pytest.warns(OdniWarning, match="zero count as missing: AAA"),
        pytest.warns(OdniWarning, match="CCC"),
    ):
        returns = to_returns(prices)
    assert list(returns.isna().sum()) == [1, 0, 1]
    pd.testing.assert_frame_equal(prices, untouched)


def test_arrays_and_unsorted_text_dates_are_taken(prices):
    expected = to_returns(prices)
    np.testing.assert_array_equal(to_returns(prices.to_numpy()), expected)
    np.testing.assert_array_equal(to_returns(prices[::-1].rename(index=str)), expected)


def test_what_is_not_a_table_of_prices_is_refused(prices):
    for table, message in [
        (prices.pct_change(), "returns already"),
        (prices.reset_index(), "column date of prices is not numeric"),
        (prices.assign(note="x"), "column note of prices is not numeric"),
        (prices[["AAA", "AAA"]], "duplicate column names: AAA"),
        (prices.iloc[[0, 0, 1]], "more than one row for 2021-02-15"),
    ]:
        with pytest.raises(InputError, match=message):
            to_returns(table)


def test_the_built_in_panel_is_in_units_per_dollar():
    rates = load_fx()
    assert " ".join(rates) == "AUD CAD CHF CNY EUR GBP HKD JPY KRW MXN NZD SEK"
    # The euro's first reference rates: 1.1789 dollars and 133.73 yen.
    np.testing.assert_allclose(
        rates.loc["1999-01-04", ["EUR", "JPY"]], [1 / 1.1789, 133.73 / 1.1789], rtol=1e-6
    )
    assert rates["HKD"].between(7.6, 7.9).all()
    pd.testing.assert_frame_equal(read_prices(FX_FILE), rates, check_index_type=False)


def test_the_built_in_indices_have_holidays_as_missing_and_new_york_before_tokyo():
    returns = load_indices()
    assert returns.shape == (536, 6) and not (returns == 0).any(axis=None)
    assert returns["New York"].isna().sum() == 18
    assert returns["Tokyo"].corr(returns["New York"].shift()) > 0.5
    assert "CC BY 4.0" in INDICES_FILE.read_text().splitlines()[0]
    pd.testing.assert_frame_equal(read_returns(INDICES_FILE, calendar="all"), returns, check_index_type=False)


@pytest.mark.parametrize("calendar", ["majority", "common"])
def test_returns_on_dropped_dates_are_compounded_with_a_warning(calendar, prices, write):
    prices.iloc[[10, 11, 20], 1:] = np.nan
    simple = prices.apply(lambda series: series.dropna().pct_change())[1:]
    with pytest.warns(OdniWarning, match="Dropped 3 dates"):
        found = read_returns(write(simple.to_csv()), calendar=calendar)
    np.testing.assert_allclose(found, prices.dropna().pct_change()[1:], atol=1e-14)


def test_a_dropped_last_date_is_named(prices):
    prices.iloc[[3, 4, 5, -1], 1:] = np.nan
    with pytest.warns(OdniWarning, match="They include the last, 2021-04-09"):
        to_returns(prices)


@pytest.mark.parametrize(("frequency", "rule"), [("weekly", "W-FRI"), ("monthly", "ME")])
def test_a_lower_frequency_takes_last_prices_and_compounds_returns(frequency, rule, prices, write):
    prices.iloc[9, 0] = np.nan
    whole = prices[: "2021-04-09" if frequency == "weekly" else "2021-03-31"]
    last = whole.resample(rule).last()
    np.testing.assert_allclose(to_returns(whole, frequency=frequency), np.log(last).diff()[1:], atol=1e-14)
    simple = whole.apply(lambda series: series.dropna().pct_change())
    for kind, convert in (("returns", np.positive), ("log-returns", np.log1p)):
        with pytest.warns(OdniWarning, match="Left out the .* to 2021-02-(19|26): the data cover only part"):
            found = read_returns(write(convert(simple).to_csv()), frequency=frequency, kind=kind)
        np.testing.assert_allclose(found, convert(last.pct_change()[1:]), atol=1e-14)
        assert found.index[-1] == whole.index[-1]


def test_equal_moves_of_levels_are_equal_differences():
    levels = pd.DataFrame({"A": [4.03, 4.04, 0.01, 0.02, -0.01, np.nan, 0.0]})
    np.testing.assert_array_equal(
        to_returns(levels, "all", kind="levels")["A"], [0.01, -4.03, 0.01, -0.03, 0.01]
    )


def test_a_table_with_no_rows_has_no_returns(prices):
    assert to_returns(prices[:0]).shape == (0, 3)
