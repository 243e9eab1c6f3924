"""A `WalkForward` as earlier releases stored it."""

from pathlib import Path

import pandas as pd

from odni_torch.results.migrations import version_1
from odni_torch.results.schemas import Fields

_RIVALS = ["date", "asset", "level", "var", "es", "realised", "var_historical", "var_volatility"]


def from_version_2(fields: Fields) -> Fields:
    return fields


def from_version_1(folder: Path, header: Fields) -> Fields:
    options = version_1.risk_options(header) | {
        "paths": 1000,
        "first": header["first"],
        "refit": header["refit"],
    }
    fields = version_1.result(header) | {
        "options": options,
        "remarks": ("Stored by release 0.1.0, which scored no value at risk.",),
        "forecasts": pd.read_parquet(folder / "forecasts.parquet"),
        "rivals": pd.DataFrame(columns=_RIVALS, dtype=float),
        "weights": None,
        "unit": "row",
        "log_returns": False,
    }
    return from_version_2(fields)
