"""Tables in memory: every way of holding dates, other libraries' frames, and dates that are a row apart."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from odni_torch.data import as_dataset, load_indices, row_unit, to_returns
from odni_torch.data.offsets import find_offsets
from odni_torch.errors import InputError, OdniWarning

pytestmark = pytest.mark.filterwarnings("error")

INDEXES = {
    "arrow stamps": lambda dates: dates.astype("timestamp[us][pyarrow]"),
    "arrow dates": lambda dates: pd.Index(dates.date, dtype="date32[pyarrow]"),
    "arrow text": lambda dates: pd.Index(dates.strftime("%F"), dtype=pd.ArrowDtype(pa.string())),
    "python dates": lambda dates: dates.date,
    "periods": lambda dates: dates.to_period("D"),
    "YYYYMMDD": lambda dates: dates.strftime("%Y%m%d").astype(int),
    "YYYYMMDD floats": lambda dates: dates.strftime("%Y%m%d").astype(float),
    "YYYYMMDD text": lambda dates: dates.strftime("%Y%m%d"),
    "seconds": lambda dates: dates.as_unit("s").asi8,
    "nullable milliseconds": lambda dates: pd.array(dates.as_unit("ms").asi8, "Int64"),
    "nanoseconds": lambda dates: dates.as_unit("ns").asi8,
    "categories": pd.CategoricalIndex,
    "categories of text": lambda dates: pd.CategoricalIndex(dates.strftime("%F")),
}


@pytest.mark.parametrize("form", INDEXES)
def test_newest_first_frames_are_sorted(form, prices, same):
    expected = np.log(prices / prices.shift())[1:]
    same(to_returns(prices.set_axis(INDEXES[form](prices.index))[::-1]), expected)
    same(as_dataset(expected.set_axis(INDEXES[form](expected.index))[::-1]).returns, expected)


def test_text_whose_offset_changes_is_sorted(prices):
    stamps = prices.index.tz_localize("America/New_York").astype(str)
    np.testing.assert_array_equal(to_returns(prices.set_axis(stamps)[::-1]), to_returns(prices))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.arange(44300, 44260, -1), "may be newest first"),
        (np.arange(2020, 1980, -1), "may be newest first"),
        (pd.date_range("2020-01", periods=40, freq="MS").strftime("%b %Y"), "not ISO"),
        (pd.MultiIndex.from_product([range(20), ["A", "B"]]), "2 levels of row labels"),
    ],
)
def test_row_labels_that_leave_the_order_open_are_refused(labels, message, prices):
    with pytest.raises(InputError, match=message):
        to_returns(prices.set_axis(labels))


def test_rows_that_the_caller_turned_round_stay_so(prices):
    turned = prices[::-1].reset_index(drop=True)[::-1]
    np.testing.assert_array_equal(to_returns(turned), to_returns(prices))


@pytest.mark.parametrize("form", ["arrow stamps", "python dates", "YYYYMMDD", "seconds", "arrow text"])
@pytest.mark.parametrize("library", ["arrow", "polars", "lazy"])
def test_other_libraries_tables_keep_their_names_and_dates(library, form, prices, same):
    flat = prices.reset_index(drop=True).assign(when=list(INDEXES[form](prices.index)))[::-1]
    table = pa.Table.from_pandas(flat, preserve_index=False)
    if library != "arrow":
        table = pytest.importorskip("polars").from_arrow(table)
    same(to_returns(table.lazy() if library == "lazy" else table), to_returns(prices))


@pytest.mark.parametrize("figures_first", [False, True])
def test_yfinances_two_levels_give_the_adjusted_close(figures_first, bars, prices, same):
    table = pd.concat(bars, axis=1)
    table = table.swaplevel(axis=1) if figures_first else table
    same(to_returns(table), to_returns(prices))
    same(to_returns(table.drop(columns="Adj Close", level=int(not figures_first))), to_returns(prices * 2))


def test_a_column_of_numbers_called_date_is_no_asset(prices):
    with pytest.raises(InputError, match="make it the index"):
        to_returns(prices.reset_index(drop=True).assign(Date=20210101))


@pytest.mark.parametrize(
    ("step", "unit"),
    [("B", "trading day"), ("D", "trading day"), ("W", "week"), ("ME", "month"), ("5min", "bar")],
)
def test_the_unit_of_a_row(step, unit):
    assert row_unit(pd.date_range("2020-01-01", periods=30, freq=step)) == unit
    assert row_unit(pd.RangeIndex(30)) == "row"


@pytest.mark.parametrize(("assets", "correlation"), [(3, 0.99), (3, -0.99), (3, 0.82), (1200, 0.9)])
def test_a_series_that_is_a_row_late_is_found(assets, correlation):
    rng = np.random.default_rng(0)
    moves = pd.DataFrame(rng.standard_t(4, (1000, assets)) / 100)
    moves[2] = correlation * moves[0].shift() + np.sqrt(1 - correlation**2) * moves[2]
    moves.loc[:400, 2] = np.nan
    assert [offset[:2] for offset in find_offsets(moves)] == [(0, 2)]
    with pytest.warns(OdniWarning, match="2 repeats the moves that 0 made a row before"):
        dataset = as_dataset(moves)
    assert as_dataset(dataset).warnings == dataset.warnings


def test_triggers_time_zones_levels_and_short_samples_are_no_offsets():
    moves = np.random.default_rng(0).standard_normal((3000, 2))
    triggered = moves.copy()
    triggered[1:, 1] += 10 * np.sign(moves[:-1, 0]) * (np.abs(moves[:-1, 0]) > 1.64)
    levels = moves[:, :1].cumsum(axis=0) + moves
    copied = np.column_stack([moves[1:15, 0], moves[:14, 0]])
    thin = np.where(np.abs(triggered) > [1.64, 5], np.sign(triggered), 0)
    for table in (triggered, thin, load_indices(), levels, copied, moves * 0):
        assert not find_offsets(pd.DataFrame(table))


def test_a_call_in_memory_never_loads_the_readers():
    code = (
        "import sys; from odni_torch.data import *; as_dataset(to_returns(load_fx())); "
        "sys.exit('odni_torch.reading' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_column_of_numbered_days_is_no_asset(prices):
    newest_first = prices[::-1].assign(day=prices.index[::-1].strftime("%Y%m%d").astype(int))
    with pytest.raises(InputError, match="column day of prices is not numeric data"):
        to_returns(newest_first.reset_index(drop=True))


def test_a_record_batch_is_a_table(prices):
    np.testing.assert_array_equal(to_returns(pa.RecordBatch.from_pandas(prices[::-1])), to_returns(prices))


def test_daily_series_joined_across_time_zones_warn(prices):
    zones = {"AAA": "Asia/Tokyo", "CCC": "America/New_York"}
    with pytest.warns(OdniWarning, match="stamped at different times of day"):
        to_returns(pd.concat([prices[name].tz_localize(zones[name]) for name in zones], axis=1, sort=True))
