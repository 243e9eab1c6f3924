"""A `Forecast` as earlier releases stored it."""

from pathlib import Path

import pandas as pd

from odni_torch.results.exports import read_csv
from odni_torch.results.migrations import version_1
from odni_torch.results.schemas import Fields

_TABLES = ("granger", "significant_days", "forecasts", "outlook", "rmse", "positive_shares")


def from_version_2(fields: Fields) -> Fields:
    return fields


def from_version_1(folder: Path, header: Fields) -> Fields:
    fields = version_1.result(header) | {name: read_csv(folder / f"{name}.csv") for name in _TABLES}
    fields["problems"] = tuple(header["notes"])
    fields["series"] = pd.DataFrame(columns=["date", "index_return", "density", "distance"])
    fields["thresholds"] = pd.DataFrame(columns=["date", "response", "percentile", "value", "threshold"])
    return from_version_2(fields)
