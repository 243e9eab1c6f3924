"""A dataset made ready for the tensor code: checked, on a device, and without the series that cannot be analysed."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from odni_torch.core.null_model import FEWEST_DAYS
from odni_torch.core.timing import Timing
from odni_torch.data import Dataset, session_starts
from odni_torch.data.calendars import is_intraday
from odni_torch.data.frames import require_returns
from odni_torch.data.names import locate
from odni_torch.data.notes import label, listing
from odni_torch.errors import require
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.network.controls import aligned, control_features
from odni_torch.network.fitting import encode_runs
from odni_torch.network.hours import Hours, trading_hours
from odni_torch.network.tensors import require_rows
from odni_torch.options.infer import InferOptions
from odni_torch.results import Provenance

MAX_ASSETS = 20_000
_DESCRIBED_IN_FULL = 3
# A series can be tested if at least this share of its returns are moves that follow a move on the row before.
_LEAST_CONSECUTIVE = 0.02


@dataclass(frozen=True, eq=False)
class Market:
    """Checked returns `y` on a device, with all else that a test conditions on."""

    returns: pd.DataFrame
    y: Tensor
    timing: Timing
    options: InferOptions
    budget: int
    controls: pd.DataFrame | None
    hours: Hours | None
    set_aside: dict[Hashable, str]
    provenance: Provenance

    @property
    def problems(self) -> tuple[str, ...]:
        """What a result must say of the series that were left out."""
        return (f"Set aside: {describe(self.set_aside)}.",) if self.set_aside else ()

    def features(self, known: int | None = None) -> Tensor | None:
        """The controls as covariates, scaled on the first `known` rows."""
        if self.controls is None:
            return None
        return control_features(self.controls, self.options, self.y.device, known)

    def positions(self, names: Iterable[Hashable] | None, what: str) -> np.ndarray:
        """Ascending positions of the assets `names`, or of all, less any that were set aside."""
        if names is None:
            return np.arange(self.returns.shape[1])
        wanted = [name for name in names if name not in self.set_aside]
        require(wanted, f"every one of the {what} was set aside: {describe(self.set_aside)}.")
        return np.unique(locate(self.returns.columns, wanted, what))


def prepare(
    dataset: Dataset, options: InferOptions, device: str | torch.device, memory: str | int | None
) -> Market:
    """Check what `as_dataset` gave, set aside the unusable series, and move the rest to `device`."""
    device = resolve_device(device)
    budget, table = memory_budget(device, memory), dataset.returns
    rows, assets = table.shape
    require(assets > 1, f"a network needs at least two assets, and there is {assets}. Give more series.")
    require(
        assets <= MAX_ASSETS, f"{assets:,} columns is past the limit of {MAX_ASSETS:,} assets. Rows are days."
    )
    require_rows(rows, options.lags[-1])
    require(
        rows >= options.rows_needed,
        f"{rows} rows are too few: {options.min_events} tail events per asset need {options.rows_needed}. "
        "Give more rows, or a larger tail.",
    )

    # On a CPU this shares the table's memory, to spare a large screen a copy. So it must only be read.
    y = torch.from_dlpack(np.asfortranarray(table.to_numpy())).to(device)
    set_aside = _unusable(table, y, options, budget)
    if set_aside:
        usable = np.flatnonzero(~table.columns.isin(list(set_aside)))
        table, y = table.iloc[:, usable], y[:, torch.tensor(usable, device=device)]
    require(table.shape[1] > 1, f"fewer than two usable assets remain: {describe(set_aside)}.")

    hours = None if dataset.closes is None else trading_hours(dataset.closes, table.columns, table.index)
    starts = np.zeros(0, bool) if dataset.cross_sessions else session_starts(table.index)
    slots = _slots(table.index)
    timing = Timing(
        options.lags,
        session=torch.tensor(starts.cumsum(), device=device) if starts[1:].any() else None,
        earlier=None if hours is None else torch.tensor(hours.earlier(), device=device),
        slots=None if slots is None else torch.tensor(slots, device=device),
    )
    return Market(
        returns=table,
        y=y,
        timing=timing,
        options=options,
        budget=budget,
        controls=None if dataset.controls is None else aligned(dataset.controls, table.index),
        hours=hours,
        set_aside=set_aside,
        provenance=Provenance.of(dataset, device=device),
    )


def _slots(dates: pd.Index) -> np.ndarray | None:
    """Each row's place in each calendar: its time of day, or else its weekday and its place in the quarter."""
    if not isinstance(dates, pd.DatetimeIndex):
        return None
    if is_intraday(dates):
        return np.unique(60 * dates.hour + dates.minute, return_inverse=True)[1][None]
    weekday = np.unique(dates.day_of_week, return_inverse=True)[1]
    in_quarter = pd.Series(0, dates).groupby(4 * dates.year + dates.quarter).cumcount()
    return np.stack([weekday, in_quarter])


def _unusable(table: pd.DataFrame, y: Tensor, options: InferOptions, budget: int) -> dict[Hashable, str]:
    levels = require_returns(table, tolerated=0.5)
    # Each column as a run of its own, so that a wide panel is encoded in pieces.
    events = encode_runs(y.T[..., None], options, budget)[0].sum(1, dtype=torch.int32).amax(-1).tolist()
    values = table.to_numpy()
    counts, moved = (values == values).sum(0), (values > 0) | (values < 0)
    constant = np.fmax.reduce(values) == np.fmin.reduce(values)
    consecutive = (moved[1:] & moved[:-1]).sum(0)
    reasons = {}
    for column, (name, count) in enumerate(zip(table, counts, strict=True)):
        if count == 0:
            reasons[name] = "empty: no values"
        elif constant[column] and count > 1:
            reasons[name] = "constant"
        elif levels[column]:
            reasons[name] = "looks like price levels, not returns"
        elif events[column] < options.min_events:
            reasons[name] = (
                f"too few tail events: {events[column]} in {count} returns, and {options.min_events} are needed"
            )
        elif consecutive[column] < max(_LEAST_CONSECUTIVE * count, min(FEWEST_DAYS, count / 2)):
            reasons[name] = (
                "cannot be tested: it hardly ever moves on two dates in a row, like a weekly series"
            )
    return reasons


def describe(set_aside: dict[Hashable, str]) -> str:
    """Each series with its reason; or, of many, the first few under each kind of reason."""
    if len(set_aside) <= _DESCRIBED_IN_FULL:
        return ", ".join(f"{label(name)} ({reason})" for name, reason in set_aside.items())
    by_kind: dict[str, list[Hashable]] = {}
    for name, reason in set_aside.items():
        by_kind.setdefault(reason.partition(":")[0], []).append(name)
    return "; ".join(f"{listing(names, 6)} ({kind})" for kind, names in by_kind.items())
