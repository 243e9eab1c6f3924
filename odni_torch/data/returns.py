"""Prices to log returns. Missing stays missing: nothing is filled, and no gap becomes a zero."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.calendars import LONGEST_GAP, kept_dates, long_closures, session_starts
from odni_torch.data.frames import as_table
from odni_torch.data.kinds import series_kinds
from odni_torch.data.notes import listing
from odni_torch.errors import OdniWarning, require
from odni_torch.options.reading import Calendar, Kind, ReadOptions


def to_returns(prices: Any, calendar: Calendar = "majority", *, cross_sessions: bool = False) -> pd.DataFrame:
    """Log returns of a table of prices, with a row per date and a column per asset.

    Dates are dropped before differencing. A return across more than five missing dates is missing, except
    under ``calendar="common"``, the paper's rule, which differences the complete dates as they stand.
    Prices that are not positive and finite count as missing. In intraday data the first return of each
    session is missing, unless `cross_sessions` is set.
    """
    options = ReadOptions(calendar=calendar, cross_sessions=cross_sessions)
    table = as_table(prices, "prices")
    values = table.to_numpy()
    kinds = series_kinds(values)
    require(
        "prices" in kinds or "returns" not in kinds,
        "these values change sign from row to row, so they are returns already. Use them as they are.",
    )
    unusable = ((values <= 0) | np.isinf(values)).any(axis=0)
    if unusable.any():
        message = (
            f"Prices that are not positive and finite count as missing: {listing(table.columns[unusable])}."
        )
        warnings.warn(message, OdniWarning, stacklevel=2)
    return returns_of(table, "prices", options)[0]


def returns_of(table: pd.DataFrame, kind: Kind, options: ReadOptions) -> tuple[pd.DataFrame, np.ndarray]:
    """The returns of a clean table of prices or returns, and which of its rows the calendar kept."""
    values = table.to_numpy()
    present = np.isfinite(values)
    if kind == "prices":
        present &= values > 0
    kept = kept_dates(present, options.calendar)
    rows = np.flatnonzero(kept)
    # Asset by asset in memory, as pandas holds it.
    series = values.T.take(rows, axis=1)
    series[~present.T.take(rows, axis=1)] = np.nan
    index = table.index[rows]
    void = np.zeros(len(rows), bool) if options.cross_sessions else session_starts(index)
    if kind == "prices":
        if options.calendar != "common":
            void |= long_closures(table.index, rows)
        with np.errstate(over="ignore", divide="ignore"):
            series, index = _log_changes(series, void), index[1:]
    else:
        series[:, 1:][:, void[1:]] = np.nan
    return pd.DataFrame(series.T, index, table.columns, copy=False), kept


def _log_changes(prices: np.ndarray, void: np.ndarray) -> np.ndarray:
    """Changes along the rows of `prices` [asset, date], over short gaps but never over a `void` step."""
    # The ratio first, so that equal moves give equal returns and ties survive.
    ratios = prices[:, 1:] / prices[:, :-1]
    ratios[:, void[1:]] = np.nan
    absent = np.isnan(prices)
    asset, date = np.nonzero(absent[:, :-1] & ~absent[:, 1:])
    date += 1
    stretch = np.cumsum(void)
    # Longest reach first, so that the nearest earlier price has the last word.
    for reach in range(LONGEST_GAP + 1, 1, -1):
        earlier = np.maximum(date - reach, 0)
        found = ~absent[asset, earlier] & (stretch[earlier] == stretch[date])
        a, d = asset[found], date[found]
        ratios[a, d - 1] = prices[a, d] / prices[a, earlier[found]]
    return np.log(ratios, out=ratios)
