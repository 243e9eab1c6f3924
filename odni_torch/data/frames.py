"""Checking the tables, arrays and tensors that callers pass."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from odni_torch.data.labels import label_of
from odni_torch.data.notes import label, listing
from odni_torch.data.stamps import as_dates, number_dates
from odni_torch.errors import InputError, require

_MOST_MEMORY = 0.3
_DATE_HEADINGS = ("date", "datetime", "timestamp")
_PRICE_HEADINGS = ("adj close", "close")


def as_table(values: Any, what: str, *, trades: bool = False) -> pd.DataFrame:
    """`values` as floats, with distinct names, and with any dates ascending: distinct too, but for `trades`."""
    table = _one_level(_as_pandas(values, what))
    twice = table.columns[table.columns.map(str).duplicated()].unique()
    require(twice.empty, f"{what} has duplicate column names: {listing(twice)}. Rename or drop the repeats.")
    index = as_dates(table.index, what)
    unfit = [name for name in table.columns.tolist() if _is_named_as_dates(name, table)]
    if any(dtype.kind != "f" for dtype in set(table.dtypes)):
        is_undated = isinstance(index, pd.RangeIndex)
        for name, series in table.items():
            if not _holds_numbers(series) or (is_undated and _counts_days(series)):
                unfit.append(name)
    if unfit:
        raise InputError(
            f"column {label(unfit[0])} of {what} is not numeric data. "
            "Drop it, or if it holds dates make it the index. If it names each row's asset, pivot on it."
        )
    numbers = table.to_numpy(float, na_value=np.nan)
    # torch refuses a reversed view.
    table = pd.DataFrame(numbers, index, table.columns, copy=min(numbers.strides) < 0)
    if not isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        return table
    require(not index.hasnans, f"{what} has a row with no date. Drop it.")
    twice = index[index.duplicated()].unique()
    require(
        twice.empty or (trades and not index.is_normalized),
        f"{what} has more than one row for {listing(twice)}. Keep one row per date, or give trades a frequency.",
    )
    if index.is_monotonic_increasing:
        return table
    return table[::-1].copy() if index.is_monotonic_decreasing else table.sort_index(kind="stable")


def _is_named_as_dates(name: Hashable, table: pd.DataFrame) -> bool:
    # DATE has been a ticker too.
    return str(name).lower() in _DATE_HEADINGS and (table[name].dtype.kind != "f" or table[name].min() > 1e4)


def _counts_days(series: pd.Series) -> bool:
    """Whether whole numbers are dates in order, such as 20200131 or seconds since 1970."""
    in_order = series.is_monotonic_increasing or series.is_monotonic_decreasing
    if not (series.dtype.kind in "iu" and len(series) > 4 and in_order and series.is_unique):
        return False
    found = number_dates(series.to_numpy(float))
    return found is not None and found[1] != "excel"


def _holds_numbers(series: pd.Series) -> bool:
    kind = series.dtype.kind
    return kind in "fiu" or (kind == "O" and pd.to_numeric(series, errors="coerce").count() == series.count())


def _as_pandas(values: Any, what: str) -> pd.DataFrame:
    if hasattr(values, "detach"):
        values = values.detach().cpu().double().numpy()
    if not isinstance(values, pd.DataFrame | pd.Series | np.ndarray | dict | list | tuple):
        import narwhals

        if isinstance(values, pa.RecordBatch):
            values = pa.table(values)
        foreign = narwhals.from_native(values, allow_series=True, pass_through=True)
        if isinstance(foreign, narwhals.LazyFrame):
            foreign = foreign.collect()
        if isinstance(foreign, narwhals.DataFrame | narwhals.Series):
            return _indexed(pd.DataFrame(foreign.to_pandas()))
    require(
        isinstance(values, dict) or np.ndim(values) in (1, 2),
        f"{what} must be a table with a row per day and a column per asset. Read a file with read_returns.",
    )
    return pd.DataFrame(values)


def _indexed(table: pd.DataFrame) -> pd.DataFrame:
    """polars and Arrow tables have no index, so their dates are in a column."""
    if not isinstance(table.index, pd.RangeIndex):
        return table
    for name, series in table.items():
        in_order = series.dtype.kind in "iu" and (
            series.is_monotonic_increasing or series.is_monotonic_decreasing
        )
        if _is_named_as_dates(name, table) or (
            (in_order or not _holds_numbers(series))
            and isinstance(as_dates(pd.Index(series), f"column {label(name)}"), pd.DatetimeIndex)
        ):
            return table.set_index(name)
    return table


def _one_level(table: pd.DataFrame) -> pd.DataFrame:
    """Of yfinance's figures for each asset, the adjusted close, else the close."""
    if table.columns.nlevels == 2:
        for heading in _PRICE_HEADINGS:
            for level in (0, 1):
                closes = table.columns.get_level_values(level).astype(str).str.lower() == heading
                # yfinance leaves an empty adjusted close behind for a download that failed.
                if 2 * closes.sum() >= table.columns.get_level_values(1 - level).nunique() and (
                    table.loc[:, closes].count().any()
                ):
                    return table.loc[:, closes].droplevel(level, axis=1).rename_axis(columns=None)
    return table


def as_numbers(values: Any, what: str) -> pd.DataFrame:
    """`as_table`, refusing infinities, and with names as JSON can hold them: text or whole numbers."""
    table = as_table(values, what)
    table.columns = pd.Index(
        [name if isinstance(name, int) else str(name) for name in table.columns.tolist()]
    )
    if (infinite := np.isinf(table.to_numpy())).any():
        row, column = np.argwhere(infinite)[0]
        raise InputError(
            f"column {label(table.columns[column])} of {what} is infinite at {label(table.index[row])}, "
            "as after a zero price. Mark such values as missing (NaN)."
        )
    return table


def require_returns(table: pd.DataFrame, tolerated: float = 0) -> np.ndarray:
    """Mark the columns of price levels, and refuse the table if they are more than the share `tolerated`."""
    if label_of(table, table).kind == "values":
        # Unrelated series that each stay high for months would seem to trigger one another.
        require(
            (table < 0).any(axis=None) and not table.corrwith(table.shift()).median() > _MOST_MEMORY,
            "values as they are suit connectedness, but tail events need moves. "
            "Pass --kind levels for their differences, or --kind prices for their log changes.",
        )
    levels = looks_like_levels(table)
    require(
        levels.sum() <= tolerated * (table.count() > 0).sum(),
        f"{listing(table.columns[levels])} look like price levels, not returns. Pass the prices to to_returns.",
    )
    require(
        (table < 0).any(axis=None) or not (table.max() > table.min()).any(),
        "no value is negative, so these may be prices or gross returns. Use to_returns, or subtract 1.",
    )
    return levels


def looks_like_levels(table: pd.DataFrame) -> np.ndarray:
    """Columns that are mostly positive and barely change from one value to the next."""
    levels = ((table > 0).sum() > 0.9 * table.count()).to_numpy(copy=True)
    for column in np.flatnonzero(levels):
        values = table.iloc[:, column].dropna().to_numpy()
        spread = np.abs(values - np.median(values)).mean()
        levels[column] = len(values) > 2 and np.abs(np.diff(values)).mean() < 0.6 * spread
    return levels
