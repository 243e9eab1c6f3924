"""Charts and tables as JSON's types, for the page's scripts."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

# More than a page shows, and few enough to keep it small.
_DIGITS = 5


def plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | np.floating):
        return _numbers(np.array([value]))[0]
    if isinstance(value, pd.DataFrame | Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        return plain(vars(value))
    if isinstance(value, np.ndarray | pd.Series | pd.Index):
        return _array(value)
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return day(pd.Timestamp(value))
    return value.item() if isinstance(value, np.generic) else str(value)


def day(label: Any) -> str:
    return str(label).removesuffix(" 00:00:00")


def _array(values: np.ndarray | pd.Series | pd.Index) -> list[Any]:
    if values.dtype.kind == "M":
        dates = pd.DatetimeIndex(values).tz_localize(None)
        return np.where(dates.isna(), np.array(None), dates.astype(str).to_numpy(object)).tolist()
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return _numbers(np.asarray(values)) if values.dtype.kind == "f" else values.tolist()
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.StringDtype):
        return values.to_numpy(object, na_value=None).tolist()
    return [plain(item) for item in values.tolist()]


def _numbers(values: np.ndarray) -> list[Any]:
    """Rounded, though never to less than whole numbers, with None for what is not finite."""
    known = np.isfinite(values)
    values = np.where(known, values, 0).astype(float)
    magnitude = np.floor(np.log10(np.maximum(abs(values), 1e-300)))
    scale = 10 ** np.maximum(_DIGITS - 1 - magnitude, 0)
    return np.where(known, np.round(values * scale) / scale, np.array(None)).tolist()
