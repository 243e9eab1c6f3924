"""Checking the tables, arrays and tensors that callers pass."""

from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.names import locate as locate
from odni_torch.data.notes import label, listing
from odni_torch.errors import InputError, require


def as_table(values: Any, what: str) -> pd.DataFrame:
    """`values` as floats, with distinct names, and with any dates distinct and ascending."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().double().numpy()
    require(
        isinstance(values, dict) or np.ndim(values) in (1, 2),
        f"{what} must be a table with a row per day and a column per asset. Read a file with read_returns.",
    )
    table = pd.DataFrame(values)
    twice = table.columns[table.columns.map(str).duplicated()].unique()
    require(twice.empty, f"{what} has duplicate column names: {listing(twice)}. Rename or drop the repeats.")
    for name, series in table.select_dtypes(exclude="number").items():
        require(
            series.dtype.kind == "O" and pd.to_numeric(series, errors="coerce").count() == series.count(),
            f"column {label(name)} of {what} is not numeric. Drop it, or if it holds dates make it the index.",
        )
    numbers = table.to_numpy(float, na_value=np.nan)
    # torch refuses a reversed view.
    table = pd.DataFrame(numbers, _dated(table.index, what), table.columns, copy=min(numbers.strides) < 0)
    if not isinstance(table.index, pd.DatetimeIndex):
        return table
    require(not table.index.hasnans, f"{what} has a row with no date. Drop it.")
    twice = table.index[table.index.duplicated()].unique()
    require(twice.empty, f"{what} has more than one row for {listing(twice)}. Keep one row per date.")
    return table.sort_index()


def _dated(index: pd.Index, what: str) -> pd.Index:
    """Dates held as periods or text become dates, so that newest-first rows cannot reverse every link."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if index.inferred_type not in ("string", "date", "datetime"):
        return index
    try:
        return pd.to_datetime(index, format="ISO8601")
    except ValueError:
        if index.astype(str).str.contains(r"\d\D+\d").any():
            raise InputError(
                f"{what} has dates that are not ISO, such as {label(index[0])}. Parse them, or use read_returns."
            ) from None
        return index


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
