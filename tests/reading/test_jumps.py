"""Splits and slipped decimal points are no crashes, and real crashes stay."""

import warnings

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.data import as_dataset
from odni_torch.errors import InputError


@pytest.fixture
def clean():
    moves = np.random.default_rng(0).normal(0, 0.01, (400, 5))
    dates = pd.bdate_range("2020-01-01", periods=400, name="date")
    return pd.DataFrame(100 * np.exp(moves.cumsum(0)), dates, list("ABCDE"))


@pytest.fixture(params=["read_returns", "read_panel", "to_returns"])
def read(request, write):
    """Gives the dataset that a verb sees of some prices, by each route, and the warnings."""

    def run(prices, **options):
        source = prices if request.param == "to_returns" else write(prices.to_csv())
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            dataset = as_dataset(getattr(odni, request.param)(source, **options))
        return dataset, " ".join([*dataset.warnings, *(str(each.message) for each in caught)])

    return run


def rescaled(prices, jumps):
    prices = prices.copy()
    for row, column, factor in jumps:
        prices.iloc[row:, column] *= factor
    return prices


def assert_lacks_only(dataset, clean, jumps):
    expected = np.log(clean).diff()
    for row, column, _ in jumps:
        expected.iloc[row, column] = np.nan
    np.testing.assert_allclose(dataset.returns, expected[1:], atol=1e-12)


SPLITS = [(50, 0, 1 / 2), (200, 0, 1 / 7), (120, 1, 10), (300, 2, 2 / 3)]


def test_plainly_unadjusted_prices_are_refused_until_the_user_chooses(clean, read):
    prices = rescaled(clean, SPLITS)
    with pytest.raises(InputError, match=r"not to be adjusted.*A \(-5.% on 2020-03-11\).*--splits drop"):
        read(prices)
    dropped, said = read(prices, splits="drop")
    assert_lacks_only(dropped, clean, SPLITS)
    assert "C (-3" in said and not dropped.loss_doubts
    kept, said = read(prices, splits="keep")
    assert_lacks_only(kept, prices, [])
    assert not said and not kept.loss_doubts


def test_drop_keeps_a_fall_that_the_market_shares(clean, read):
    crash = rescaled(clean, [(399, 3, 0.5), *((399, column, 0.9) for column in (0, 1, 2, 4))])
    assert_lacks_only(read(rescaled(crash, SPLITS), splits="drop")[0], crash, SPLITS)


@pytest.mark.parametrize(
    "jumps",
    [
        [(50, 1, 0.5)],
        [(399, 1, 0.4)],
        [(399, 1, 2.5)],
        [(399, 1, 4.98 / 529)],
        [(50, 1, 6.5), (51, 1, 1 / 6.5)],
    ],
)
def test_a_stray_jump_stays_and_puts_only_its_series_in_doubt(clean, read, jumps):
    prices = rescaled(clean, jumps)
    dataset, said = read(prices)
    assert_lacks_only(dataset, prices, [])
    assert (
        list(dataset.loss_doubts) == ["B"] and "--splits keep" in dataset.loss_doubts["B"] and "B (" in said
    )


@pytest.mark.parametrize("verb", [odni.predict, odni.systemic])
def test_a_result_names_each_jump_in_doubt_and_gives_the_remedy_once(clean, verb):
    with pytest.warns(odni.OdniWarning):
        result = verb(odni.to_returns(rescaled(clean, [(50, 1, 0.5), (120, 2, 0.5)])))
    (note,) = [problem for problem in result.problems if "may be a split" in problem]
    assert "B (-" in note and "C (-" in note and note.count("--splits drop") == 1


def test_a_slice_without_the_jump_is_not_in_doubt(clean):
    with pytest.warns(odni.OdniWarning):
        returns = odni.to_returns(rescaled(clean, [(50, 1, 0.5)]))
    assert as_dataset(returns[:100]).loss_doubts and as_dataset(100 * returns).loss_doubts
    assert not as_dataset(returns[100:]).loss_doubts and not as_dataset(returns[["A", "C"]]).loss_doubts


def test_a_price_of_zero_on_the_last_row_is_in_doubt_and_an_old_failure_is_not(clean, read):
    dataset, _ = read(rescaled(clean, [(399, 1, 0), (200, 2, 0)]))
    assert list(dataset.loss_doubts) == ["B"] and "last price of B is 0" in dataset.loss_doubts["B"]


@pytest.mark.parametrize(("factor", "rows"), [(100, 1), (0.01, 30), (10, 1)])
def test_a_slipped_decimal_point_that_comes_back_makes_no_returns(clean, read, factor, rows):
    slip = [(50, 1, factor), (50 + rows, 1, 1 / factor)]
    dataset, said = read(rescaled(clean, slip))
    assert_lacks_only(dataset, clean, slip)
    assert "power of ten and come back: B (" in said and not dataset.loss_doubts


@pytest.mark.parametrize(("days", "factor", "filled"), [(8, 0.3, False), (8, 0.5, True), (60, 0.3, False)])
def test_a_crash_after_a_halt_is_kept_and_not_doubted(clean, read, days, factor, filled):
    prices = rescaled(clean, [(300, 1, factor)])
    prices.iloc[300 - days : 300, 1] = np.nan
    dataset, _ = read(prices.ffill() if filled else prices)
    assert dataset.returns["B"].iloc[299] == pytest.approx(
        np.log(prices.iloc[300, 1] / prices.iloc[299 - days, 1])
    )
    assert not dataset.loss_doubts


def test_a_split_is_found_in_the_days_behind_a_month(clean, read):
    prices = rescaled(clean, [(50, 1, 0.5)])
    assert list(read(prices, frequency="monthly")[0].loss_doubts) == ["B"]
    missing = read(prices, frequency="monthly", splits="drop")[0].returns.isna().stack()
    assert list(missing.index[missing]) == [(pd.Timestamp("2020-03-31"), "B")]


def test_a_split_in_the_first_month_is_in_no_monthly_return(clean, read):
    prices, expected = rescaled(clean, [(15, 1, 0.5)]), read(clean, frequency="monthly")[0].returns
    assert not read(prices, frequency="monthly")[0].loss_doubts
    pd.testing.assert_frame_equal(read(prices, frequency="monthly", splits="drop")[0].returns, expected)


def test_a_slip_over_the_end_of_the_first_month_is_no_crash(clean, read):
    prices = rescaled(clean, [(15, 1, 100), (25, 1, 0.01)])
    missing = read(prices, frequency="monthly")[0].returns.isna().stack()
    assert list(missing.index[missing]) == [(pd.Timestamp("2020-02-28"), "B")]


@pytest.mark.filterwarnings("ignore::odni_torch.errors.OdniWarning")
def test_a_new_row_changes_no_earlier_return(clean):
    prices = rescaled(clean, [(50, 0, 0.5), (120, 1, 0.5), (200, 2, 0.42), (201, 2, 1.3), (396, 0, 0.3)])
    whole = odni.to_returns(prices)
    for rows in (51, 52, 121, 125, 201, 202, 397, 399):
        pd.testing.assert_frame_equal(odni.to_returns(prices[:rows]), whole[: rows - 1], check_freq=False)


@pytest.mark.filterwarnings("ignore::odni_torch.errors.OdniWarning")
def test_nearly_every_split_is_found_whatever_the_volatility():
    rng = np.random.default_rng(1)
    moves = rng.standard_t(5, (120, 300)) * rng.uniform(0.005, 0.02, 300)
    rows = rng.integers(1, 120, 300)
    moves[rows, np.arange(300)] += np.log(rng.choice([1 / 2, 1 / 2, 1 / 3, 2 / 3, 1 / 4, 1 / 7, 5, 12], 300))
    returns = odni.to_returns(100 * np.exp(moves.cumsum(axis=0)), kind="prices", splits="drop")
    assert returns.isna().to_numpy()[rows - 1, np.arange(300)].mean() > 0.96


def test_no_turmoil_explains_a_tenfold_jump(clean, read):
    falls = [(row, column, 0.9) for row in range(200, 206) for column in range(5)]
    assert list(read(rescaled(clean, [*falls, (200, 1, 0.1)]))[0].loss_doubts) == ["B"]
