"""`connectedness`: from a table of series to Diebold and Yilmaz's measures."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.analyses.connectedness.autoregression import fit, spillovers, variance_shares, with_lags
from odni_torch.analyses.connectedness.result import Connectedness
from odni_torch.analyses.connectedness.sample import complete_sample
from odni_torch.data.calendars import row_unit
from odni_torch.data.dataset import as_dataset
from odni_torch.data.notes import count, label
from odni_torch.errors import require
from odni_torch.execution.chunks import chunk_size, in_chunks, require_memory
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.execution.verbs import verb
from odni_torch.options.connectedness import ConnectednessOptions
from odni_torch.results import Provenance

_FLOOR_WINDOWS = 16
# Small batches of products stay in a CPU's cache.
_CPU_BYTES = 16 * 2**20


@verb(ConnectednessOptions)
def connectedness(
    table: Any,
    *,
    lags: int = ConnectednessOptions.lags,
    horizon: int = ConnectednessOptions.horizon,
    window: int | None = ConnectednessOptions.window,
    step: int = ConnectednessOptions.step,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Connectedness:
    """Measure how much of each series' surprises it shares with the others (Diebold and Yilmaz, 2012).

    Parameters
    ----------
    table
        A data frame, array or tensor with a row per date and a column per series, taken as it is: returns,
        volatilities or their logarithms. A `Dataset` gives its returns. Dates with a gap are left out.

    Returns
    -------
    Connectedness
        With `total`, `table` and `nodes`, in percent.

    Examples
    --------
    >>> result = odni.connectedness(odni.load_indices())
    >>> total, givers = result.total, result.nodes()
    >>> by_date = odni.connectedness(odni.load_indices(), window=200).total
    """
    options = ConnectednessOptions.among(locals())
    dataset = as_dataset(table)
    device = resolve_device(device)
    budget = memory_budget(device, memory)
    sample = complete_sample(dataset, options)
    (dates, series), names, problems = sample.values.shape, sample.values.columns, sample.problems
    if options.window is not None:
        _require_window(options.window, sample.values, options)
    columns = 1 + series * (options.lags + 1)
    held = 8 * 3 * dates * columns
    require_memory(held + 2 * _fit_bytes(columns), budget, f"A model of {series:,} series")

    y = torch.tensor(sample.values.to_numpy(), device=device)
    rows = with_lags(torch.stack([y, _out_of_step(y)]), options.lags)
    shares = variance_shares(fit(rows, options.lags), options.horizon)
    matrix, floor = 100 * shares[0].cpu().numpy(), float(spillovers(shares)[1, :, 0].mean())
    require(
        np.isfinite(matrix).all(),
        "one series follows exactly from the earlier values, as a trend or a lagged copy does. Leave it out.",
    )

    rolling: dict[str, Any] = {}
    if options.window is not None:
        stacks = rows.unfold(1, options.window - options.lags, 1).mT
        first = (dates - options.window) % options.step
        flows = _each_window(stacks[0, first :: options.step], options, budget - held)
        unrelated = _each_window(stacks[1, :: stacks.shape[1] // _FLOOR_WINDOWS + 1], options, budget - held)
        rolling = {
            "_ends": sample.values.index[first + options.window - 1 :: options.step].rename("date"),
            "_flows": flows,
            "window_floor": float(pd.Series(unrelated[..., 0].mean(1)).mean()),
        }
        if len(failed := rolling["_ends"][np.isnan(flows).any((1, 2))]):
            problems.append(
                f"No value for {count(len(failed), 'window')} of {len(flows):,}, ending from {label(failed[0])} "
                f"to {label(failed[-1])}: a series was constant there, or repeated others."
            )
    return Connectedness(
        table=pd.DataFrame(matrix, names.rename("target"), names.rename("source")),
        floor=floor,
        dates=sample.values.index,
        unit=row_unit(dataset.returns.index),
        measured={"prices": "log returns", "levels": "changes"}.get(dataset.kind, "values"),
        options=options,
        provenance=Provenance.of(dataset, device=device),
        problems=tuple(problems),
        remarks=tuple(sample.remarks),
        **rolling,
    )


def _require_window(window: int, values: pd.DataFrame, options: ConnectednessOptions) -> None:
    require(values.index.is_unique, "two rows have one label, and windows go by it. Reset the index.")
    dates, series = values.shape
    needed = options.dates_needed(series)
    require(
        window >= needed,
        f"window is {window}, and {series:,} series with {count(options.lags, 'lag')} need {needed:,} dates. "
        "Give a longer window, fewer series (--assets) or fewer lags.",
    )
    require(
        window <= dates,
        f"window is {window}, and only {dates:,} dates have a value for every series. Give a shorter one.",
    )


def _out_of_step(y: Float[Tensor, "time asset"]) -> Float[Tensor, "time asset"]:
    """Each series rolled by its own span: it keeps its memory, and loses its ties to the others."""
    dates, series = y.shape
    shifts = torch.arange(series, device=y.device) * dates // series
    return y.gather(0, (torch.arange(dates, device=y.device)[:, None] + shifts) % dates)


def _fit_bytes(columns: int) -> int:
    return 8 * 4 * columns**2


def _each_window(
    stacks: Float[Tensor, "window row column"], options: ConnectednessOptions, budget: int
) -> np.ndarray:
    """To and from, as ``[window, asset, 2]``."""

    def measure(windows: slice) -> Tensor:
        return spillovers(variance_shares(fit(stacks[windows], options.lags), options.horizon))

    # Overlapping windows are one view, which a product may copy.
    each = _fit_bytes(stacks.shape[2]) + 16 * stacks[0].numel()
    size = chunk_size(each, budget, stacks.device, "One window", _CPU_BYTES)
    return torch.cat(list(in_chunks(measure, len(stacks), size, "Windows"))).cpu().numpy()
