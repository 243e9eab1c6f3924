"""Charts and tables as JSON's types, for the page's scripts."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.results.columns import day

# A chart needs few significant digits. A table needs so many that rounding again changes no figure that it shows.
CHART_DIGITS, TABLE_DIGITS = 5, 12


def plain(value: Any, digits: int = CHART_DIGITS) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | np.floating):
        return _numbers(np.array([value]), digits)[0]
    if isinstance(value, pd.DataFrame | Mapping):
        return {str(key): plain(item, digits) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return plain(vars(value), digits)
    if isinstance(value, np.ndarray | pd.Series | pd.Index):
        return _array(value, digits)
    if isinstance(value, list | tuple | range):
        return [plain(item, digits) for item in value]
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return day(pd.Timestamp(value))
    return value.item() if isinstance(value, np.generic) else str(value)


def _array(values: np.ndarray | pd.Series | pd.Index, digits: int) -> list[Any]:
    if values.dtype.kind == "M":
        dates = pd.DatetimeIndex(values).tz_localize(None)
        return np.where(dates.isna(), np.array(None), dates.astype(str).to_numpy(object)).tolist()
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return _numbers(np.asarray(values), digits) if values.dtype.kind == "f" else values.tolist()
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.StringDtype):
        return values.to_numpy(object, na_value=None).tolist()
    return [plain(item, digits) for item in values.tolist()]


def _numbers(values: np.ndarray, digits: int) -> list[Any]:
    """Rounded, though never to less than whole numbers, with None for what is not finite."""
    known = np.isfinite(values)
    values = np.where(known, values, 0).astype(float)
    magnitude = np.floor(np.log10(np.maximum(abs(values), 1e-290)))
    scale = 10 ** np.maximum(digits - 1 - magnitude, 0)
    return np.where(known, np.round(values * scale) / scale, np.array(None)).tolist()
