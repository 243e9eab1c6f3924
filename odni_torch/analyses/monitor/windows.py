"""A panel cut into rolling windows, each named by the row on which it ends."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.util import hash_array

from odni_torch.market import Market
from odni_torch.options.monitor import MonitorOptions

# ODNI masks missing days, so an asset keeps its place through holidays. A Bayesian network needs every day.
PRESENT_SHARE = {"odni": 0.8, "bayes": 1.0}


@dataclass(frozen=True)
class Windows:
    """All that a worker needs to measure any window.

    Assets are sorted by name, so that results do not depend on the order of a file's columns.
    """

    options: MonitorOptions
    assets: pd.Index
    values: np.ndarray  # [row, asset], NaN where missing: returns for odni, directions (Eq. 8) for bayes
    stamps: np.ndarray  # [row], a hash of the date
    members: np.ndarray  # [row, asset]: in the window that ends here; nobody is, unless two are
    warm_up: int  # the first rows, whose values a longer download would change

    @classmethod
    def of(cls, market: Market, options: MonitorOptions) -> "Windows":
        returns = market.returns.iloc[:, np.argsort(_names(market.returns.columns), kind="stable")]
        values, days, warm_up = returns.to_numpy(), options.days, 0
        if market.clock.is_intraday and options.method == "odni":
            from odni_torch.analyses.monitor.time_of_day import without_time_of_day

            values, warm_up = without_time_of_day(values, market.clock)
        present = ~np.isnan(values)
        if options.method == "bayes":
            values = np.where(present, values >= 0, np.float16("nan"))
        members = trailing_sum(present.astype(np.int32), days) >= PRESENT_SHARE[options.method] * days
        members[: days - 1] = False
        members &= members.sum(1, keepdims=True) > 1
        dates = returns.index
        labels = dates.as_unit("ns").asi8 if isinstance(dates, pd.DatetimeIndex) else _names(dates)
        return cls(options, returns.columns, values, hash_array(labels), members, warm_up)

    @property
    def ends(self) -> np.ndarray:
        return np.arange(self.options.days - 1, len(self.values))

    def have_network(self, ends: np.ndarray) -> np.ndarray:
        """Which of these windows get a network of their own, rather than only market-wide indicators."""
        options, assets = self.options, self.members[ends].sum(1)
        wanted = options.method == "bayes" or options.significant
        return (assets > 0) & (wanted | (assets <= options.most_paired))

    def with_previous(self, ends: np.ndarray) -> np.ndarray:
        """Those of `ends`, and of the days before them that distances need, which have a network."""
        rows = np.union1d(ends, ends - 1)
        return rows[self.have_network(rows)]

    def fingerprints(self) -> np.ndarray:
        """For each of `ends`, a hash of the dates, names and values in its window and the one before."""
        rows = np.zeros(len(self.values), np.uint64)
        for name, column in zip(hash_array(_names(self.assets)), self.values.T, strict=True):
            # Processors differ in the last bit of a logarithm. Adding 0 makes -0.0 and 0.0 one value.
            rounded = column.astype(np.float32).astype(float) + 0.0
            # A missing cell adds nothing, like an absent column.
            rows += hash_array(hash_array(rounded) ^ name) * ~np.isnan(column)
        return trailing_sum(hash_array(rows ^ self.stamps), self.options.days + 1)[self.ends]


def _names(labels: pd.Index) -> np.ndarray:
    return np.array([str(label) for label in labels], dtype=object)


def trailing_sum(values: np.ndarray, rows: int) -> np.ndarray:
    sums = values.cumsum(0, dtype=values.dtype)
    sums[rows:] -= sums[:-rows].copy()
    return sums


def distance(first: Any, second: Any) -> Any:
    """Eqs. 6-7 along the last axis of arrays or tensors: scale the weights to sum to 1, then L1."""
    first, second = (weights / weights.sum(-1)[..., None].clip(min=1e-300) for weights in (first, second))
    return abs(first - second).sum(-1)
