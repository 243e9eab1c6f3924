"""Tables and records for other programs: CSV and JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.calendars import is_intraday

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def from_text(value: Any) -> Any:
    """Undo `as_text`."""
    return value[1:] if isinstance(value, str) and as_text(value[1:]) == value != value[1:] else value


def write_csv(table: pd.DataFrame, path: str | Path, *, index: bool = False) -> None:
    """Write a table whose names and text cells stay text in a spreadsheet."""
    safe = table.copy(deep=False)
    for column in safe.select_dtypes(["object", "string", "category"]):
        safe[column] = safe[column].astype("category").map(as_text, na_action="ignore")
    safe = safe.rename(columns=as_text, index=as_text if index else None)
    safe.rename_axis(index=as_text).to_csv(path, index=index, lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    """A table that `write_csv` wrote. Names stay text, even one such as NA or 0005."""
    names = dict.fromkeys(("asset", "source", "target", "method"), str)
    table = pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""])
    for column in table.select_dtypes(["object", "string"]):
        if column in ("date", "made_on"):
            table[column] = _dates(table[column])
        elif len(table):
            table[column] = table[column].map(from_text)
    return table


def _dates(text: pd.Series) -> pd.Series:
    """An offset names no zone, so days keep their local date, and intraday times go to UTC."""
    clock = text.str.replace(r"(?<=:\d\d)[+-]\d\d:\d\d$", "", regex=True)
    local = pd.to_datetime(clock, format="ISO8601")
    if clock.equals(text) or not is_intraday(pd.Index(local.unique())):
        return local
    return pd.to_datetime(text, format="ISO8601", utc=True)


def to_json(record: Any, *, ascii_only: bool = False) -> str:
    """Strict JSON: a table is a list of rows, a date is text, and a missing or infinite number is null."""
    return json.dumps(_plain(record), indent=2, ensure_ascii=ascii_only, allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    elif isinstance(value, pd.Series):
        value = value.to_dict()
    elif isinstance(value, np.ndarray | np.number | np.bool_ | pd.Index):
        value = value.tolist()
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}

    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, pd.Timestamp):
        # A date in a time zone keeps its offset, since a program may need the moment.
        return str(value).removesuffix(" 00:00:00")
    return value if isinstance(value, str | int) else str(value)
