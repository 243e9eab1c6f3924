"""Dates that come as something else: numbers, text, periods, categories or Arrow's types."""

import re

import numpy as np
import pandas as pd

from odni_torch.data.notes import label
from odni_torch.errors import InputError, require

EPOCHS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_DATE_LIKE = r"\d\D+\d|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d"


def number_dates(numbers: np.ndarray, form: str | None = None) -> tuple[np.ndarray, str] | None:
    """Read YYYYMMDD and its kin, time since 1970 or spreadsheet day numbers; None if `numbers` are none.

    Gives the dates, NaT where a number is none, and their `form`: a pattern, a unit of time or "excel".
    """
    middle = np.median(numbers)
    if form is None or "%" in form:
        pattern = form or _COMPACT.get(len(f"{middle:.0f}"), "")
        width = len(pd.Timestamp(2000, 10, 10).strftime(pattern))
        if pattern and (form or 18 <= middle / 10 ** (width - 2) < 21):
            texts = [f"{number:0{width}.0f}" if number % 1 == 0 else "" for number in numbers.tolist()]
            texts = [text if len(text) == width else "" for text in texts]
            dates = pd.to_datetime(texts, format=pattern, errors="coerce")
            if form or dates.isna().mean() < 0.1:
                return dates.to_numpy("datetime64[us]"), pattern
        units = [unit for unit, scale in EPOCHS.items() if 1e8 <= middle / scale < 4.2e9]
        form = units[0] if units else "excel" if 10_000 <= middle < 80_000 else None
    if form is None:
        return None
    seconds = np.round((numbers - 25_569) * 86_400) if form == "excel" else numbers / EPOCHS[form]
    return np.round(np.where(np.abs(seconds) < 8e9, seconds, np.nan) * 1e6).astype("datetime64[us]"), form


def as_dates(index: pd.Index, what: str) -> pd.Index:
    """`index` as dates if it holds them in any form, so that newest-first rows cannot reverse every link."""
    require(
        not isinstance(index, pd.MultiIndex),
        f"{what} has {index.nlevels} levels of row labels. Give it a row per date and a column per asset, "
        "as unstack does.",
    )
    if isinstance(index, pd.DatetimeIndex | pd.RangeIndex) or index.empty:
        return index
    if isinstance(index.dtype, pd.CategoricalDtype | pd.ArrowDtype) or index.dtype == object:
        index = pd.Index(index.tolist(), name=index.name, tupleize_cols=False)
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        return index
    if (
        not isinstance(index, pd.IntervalIndex)
        and not (numbers := pd.to_numeric(index, errors="coerce")).hasnans
    ):
        return _numbered(index, numbers.to_numpy(float), what)
    texts = index.astype(str)
    # Offsets that change with the season cannot share one zone but UTC.
    offsets = texts.str.extract(r":\d\d(?:\.\d+)?([-+][\d:]+|Z)$", expand=False)
    try:
        return pd.to_datetime(index, format="ISO8601", utc=offsets.nunique() > 1)
    except (ValueError, TypeError):
        if texts.str.contains(_DATE_LIKE, flags=re.IGNORECASE).any():
            raise InputError(
                f"{what} has dates that are not ISO, such as {label(index[0])}. Parse them, or use read_returns."
            ) from None
        return index


def _numbered(index: pd.Index, numbers: np.ndarray, what: str) -> pd.Index:
    dates, form = number_dates(numbers) or (numbers, None)
    # Five digits may as well number the rows.
    if form not in (None, "excel"):
        return pd.DatetimeIndex(dates, name=index.name)
    require(
        len(numbers) < 3 or np.mean(np.diff(numbers) < 0) < 0.9,
        f"the row labels of {what} fall from {label(index[0])} to {label(index[-1])}, so the rows may be newest "
        "first. If so, call sort_index(); if they are oldest first, call reset_index(drop=True).",
    )
    return index
