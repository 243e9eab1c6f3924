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
from odni_torch.data.frames import as_numbers, locate, require_returns
from odni_torch.errors import OdniWarning, listed, require
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.network.closes import Closes, trading_hours
from odni_torch.network.controls import aligned, control_features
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
    budget: int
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
    device: str | torch.device,
    memory: str | int | None,
    *,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
) -> Market:
    """Check `returns`, warn of the columns set aside, and move the rest to `device`."""
    device = resolve_device(device)
    budget, table = memory_budget(device, memory), as_numbers(returns, "returns")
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
        budget=budget,
        controls=None if controls is None else aligned(as_numbers(controls, "controls"), table.index),
        hours=hours,
        set_aside=set_aside,
    )


def _unusable(
    table: pd.DataFrame, options: InferOptions, device: torch.device, budget: int
) -> dict[Hashable, str]:
    levels = require_returns(table, tolerated=0.5)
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


def describe(set_aside: dict[Hashable, str]) -> str:
    return listed([f"{name} ({reason})" for name, reason in set_aside.items()])
