"""Checking a table of returns, and setting aside the columns that cannot be analysed."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from odni_torch.core.timing import Timing
from odni_torch.data import session_starts
from odni_torch.errors import InputError, OdniWarning, listed, require
from odni_torch.network.closes import Closes, trading_hours
from odni_torch.network.controls import aligned, control_features, looks_like_levels
from odni_torch.network.fitting import encode_runs
from odni_torch.network.tensors import require_rows
from odni_torch.options.infer import InferOptions

MAX_ASSETS = 20_000


@dataclass(frozen=True, eq=False)
class Market:
    """Checked returns on a device, with all else that a test conditions on."""

    returns: pd.DataFrame
    y: Tensor
    timing: Timing
    options: InferOptions
    controls: pd.DataFrame | None
    hours: np.ndarray | None
    set_aside: dict[Hashable, str]

    def features(self, known: int | None = None) -> Tensor | None:
        """The controls as baseline features, scaled on the first `known` rows."""
        return (
            None
            if self.controls is None
            else control_features(self.controls, self.options, self.y.device, known)
        )

    def positions(self, names: Iterable[Hashable] | None, what: str) -> np.ndarray:
        """Ascending positions of the assets `names`, or of all, less any that were set aside."""
        if names is None:
            return np.arange(self.returns.shape[1])
        wanted = [name for name in names if name not in self.set_aside]
        require(wanted, f"every one of the {what} was set aside: {describe(self.set_aside)}.")
        return np.unique(locate(self.returns.columns, wanted, what))


def prepare(
    returns: Any,
    options: InferOptions,
    device: torch.device,
    budget: int,
    *,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
) -> Market:
    """Check `returns`, warn of the columns set aside, and move the rest to `device`."""
    table = as_table(returns, "returns")
    if isinstance(controls, str | list | tuple):
        names = table.columns[
            locate(table.columns, [controls] if isinstance(controls, str) else controls, "controls")
        ]
        table, controls = table.drop(columns=names), table[names]
    assets = table.shape[1]
    require(assets > 1, f"a network needs at least two assets, and there is {assets}. Give more series.")
    require(
        assets <= MAX_ASSETS, f"{assets:,} columns is past the limit of {MAX_ASSETS:,} assets. Rows are days."
    )
    require_rows(len(table), options.lags[-1])
    needed = options.rows_needed
    require(
        len(table) >= needed,
        f"{len(table)} rows are too few: {options.min_events} tail events per asset need {needed}. "
        "Give more rows, or a larger tail.",
    )

    set_aside = _unusable(table, options, device, budget)
    kept = table.drop(columns=list(set_aside)) if set_aside else table
    require(kept.shape[1] > 1, f"fewer than two usable assets remain: {describe(set_aside)}.")
    if set_aside:
        warnings.warn(f"set aside {describe(set_aside)}.", OdniWarning, stacklevel=3)

    starts = np.zeros(0, bool) if cross_sessions else session_starts(table.index)
    hours = None if closes is None else trading_hours(closes, kept.columns)
    timing = Timing(
        options.lags,
        session=torch.tensor(starts.cumsum(), device=device) if starts[1:].any() else None,
        closes=None if hours is None else torch.tensor(hours[:, 1], device=device),
    )
    return Market(
        returns=kept,
        y=torch.tensor(kept.to_numpy(), device=device),
        timing=timing,
        options=options,
        controls=None if controls is None else aligned(as_table(controls, "controls"), table.index),
        hours=hours,
        set_aside=set_aside,
    )


def as_table(values: Any, what: str) -> pd.DataFrame:
    """A float table in time order, with distinct names and no infinities."""
    if isinstance(values, Tensor):
        values = values.detach().cpu().double().numpy()
    require(
        np.ndim(values) in (1, 2),
        f"{what} must be a table with a row per day and a column per asset. Read a file with read_returns; "
        "for a batch of runs use encode, fit and find_links.",
    )
    table = pd.DataFrame(values)
    table = table.set_axis(
        [name if isinstance(name, int) else str(name) for name in table.columns.tolist()], axis=1
    )
    twice = table.columns[table.columns.duplicated()].unique()
    require(twice.empty, f"{what} has duplicate column names: {listed(twice)}. Rename or drop the repeats.")
    for name, series in table.select_dtypes(exclude="number").items():
        numeric = (
            series.dtype.kind == "O" and pd.to_numeric(series, errors="coerce").count() == series.count()
        )
        require(
            numeric,
            f"column {name} of {what} is not numeric. Drop it, or if it holds dates make it the index.",
        )
    table = pd.DataFrame(
        table.to_numpy(float, na_value=np.nan), _dated(table.index), table.columns, copy=False
    )
    if isinstance(table.index, pd.DatetimeIndex):
        require(not table.index.hasnans, f"{what} has a row with no date. Drop it.")
        twice = table.index[table.index.duplicated()]
        require(twice.empty, f"{what} has more than one row for {listed(twice)}. Keep one row per date.")
        table = table.sort_index()
    if (infinite := np.isinf(table.to_numpy())).any():
        row, column = np.argwhere(infinite)[0]
        raise InputError(
            f"column {table.columns[column]} of {what} is infinite at {table.index[row]}, "
            "as after a zero price. Mark such values as missing (NaN)."
        )
    return table


def _dated(index: pd.Index) -> pd.Index:
    """Dates held as periods or ISO text become dates, so that newest-first rows are noticed."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if index.inferred_type in ("string", "date"):
        dates = pd.to_datetime(index, format="ISO8601", errors="coerce", utc=True)
        return index if dates.hasnans else dates.tz_localize(None)
    return index


def _unusable(
    table: pd.DataFrame, options: InferOptions, device: torch.device, budget: int
) -> dict[Hashable, str]:
    levels = looks_like_levels(table)
    require(
        2 * levels.sum() <= (table.count() > 0).sum(),
        f"{listed(table.columns[levels])} look like price levels, not returns. Pass to_returns(prices).",
    )
    # Each column as a run of its own, so that a wide panel is encoded in pieces.
    columns = torch.tensor(table.to_numpy().T, device=device)[..., None]
    events = encode_runs(columns, options, budget)[0].sum(1).amax(-1).tolist()
    flat = (table.max() == table.min()).tolist()
    reasons = {}
    for name, count, level, constant, most in zip(table, table.count(), levels, flat, events, strict=True):
        if count == 0:
            reasons[name] = "empty: no values"
        elif constant and count > 1:
            reasons[name] = "constant"
        elif level:
            reasons[name] = "looks like price levels, not returns"
        elif most < options.min_events:
            reasons[name] = (
                f"too few tail events: {most} in {count} returns, and {options.min_events} are needed"
            )
    return reasons


def locate(assets: pd.Index, names: Iterable[Hashable], what: str) -> np.ndarray:
    """Positions of `names` among `assets`, refusing any that is absent."""
    names = list(names)
    positions = assets.get_indexer(names)
    absent = [name for name, position in zip(names, positions, strict=True) if position < 0]
    require(not absent, f"{what}: no asset is called {listed(absent)}. The assets are {listed(assets)}.")
    return positions


def describe(set_aside: dict[Hashable, str]) -> str:
    return listed([f"{name} ({reason})" for name, reason in set_aside.items()])
