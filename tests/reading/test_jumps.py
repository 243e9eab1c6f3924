"""Splits and slipped decimal points are no crashes, and real crashes stay."""

import warnings

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni


@pytest.fixture
def clean():
    moves = np.random.default_rng(0).normal(0, 0.01, (400, 5))
    dates = pd.bdate_range("2020-01-01", periods=400, name="date")
    return pd.DataFrame(100 * np.exp(moves.cumsum(0)), dates, list("ABCDE"))


@pytest.fixture(params=["read_returns", "read_panel", "to_returns"])
def read(request, write):
    """Gives the returns of some prices, and the warnings."""

    def run(prices):
        source = prices if request.param == "to_returns" else write(prices.to_csv())
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            found = getattr(odni, request.param)(source)
        if request.param == "read_panel":
            return found.returns, " ".join(found.warnings)
        return found, " ".join(str(each.message) for each in caught)

    return run


def rescaled(prices, jumps):
    prices = prices.copy()
    for row, column, factor in jumps:
        prices.iloc[row:, column] *= factor
    return prices


def assert_lacks_only(returns, clean, jumps):
    expected = np.log(clean).diff()
    for row, column, _ in jumps:
        expected.iloc[row, column] = np.nan
    np.testing.assert_allclose(returns, expected[1:], atol=1e-12)


def test_the_splits_of_unadjusted_prices_are_missing(clean, read):
    splits = [(50, 0, 1 / 2), (200, 0, 1 / 7), (120, 1, 10), (300, 2, 2 / 3)]
    returns, said = read(rescaled(clean, splits))
    assert_lacks_only(returns, clean, splits)
    assert "not adjusted for splits, so 4 jumps" in said and "A (2020-03-11)" in said


@pytest.mark.parametrize("others", [[], [(90, 2, 0.5)] + [(row, 3, 0.42) for row in (99, 150, 250, 350)]])
def test_a_few_halvings_or_those_among_other_crashes_are_kept(clean, read, others):
    prices = rescaled(clean, [(50, 0, 0.5), (120, 1, 0.5), *others])
    returns, said = read(prices * 100)
    assert_lacks_only(returns, prices, [])
    assert "splits were kept" in said


@pytest.mark.parametrize(("factor", "rows"), [(100, 1), (0.01, 3), (10, 1)])
def test_a_slipped_decimal_point_makes_no_returns(clean, read, factor, rows):
    slip = [(50, 1, factor), (50 + rows, 1, 1 / factor)]
    returns, said = read(rescaled(clean, slip))
    assert_lacks_only(returns, clean, slip)
    assert "power of ten and come back: B (2020-03-11)" in said and "split" not in said


@pytest.mark.parametrize("jumps", [[(50, 1, 6.5), (51, 1, 1 / 6.5)], [(50, 1, 0.1), (51, 1, 1.4)]])
def test_spikes_and_collapses_are_kept(clean, read, jumps):
    prices = rescaled(clean, jumps)
    returns, said = read(prices)
    assert_lacks_only(returns, prices, [])
    assert not said
