"""Rolling ODNI, with windows as a batch axis."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch import network
from odni_torch.core.weights import CHANNELS
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.execution.seeds import Streams
from odni_torch.execution.stores import Arrays
from odni_torch.monitoring.windows import Windows, distance
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.monitor import MonitorOptions

_SUFFIXES = ("", *("_" + channel.lower().replace("->", "_") for channel in CHANNELS))
# Smaller weights are rounding, and would let a window's density depend on its neighbours in the batch.
_POSITIVE = 1e-7
# Longer chains save cold starts, until the batches are too narrow to cover torch's overhead.
_LONGEST_CHAIN, _PAIRS_A_BATCH = 25, 32_000


def measure(windows: Windows, compute: ComputeOptions, ends: np.ndarray) -> Arrays:
    """Indicators [end] and strengths [end, asset] of the windows that end on these rows."""
    options, rows = windows.options, windows.with_previous(ends)
    levels = [f"{name}{suffix}" for suffix in _SUFFIXES for name in ("density", "strength")]
    levels += ["links"] * options.significant
    names = ["distance", *(f"{name}{floor}" for name in levels for floor in ("", "_floor")), "unconverged"]
    found = {name: np.full(len(rows) + 1, np.nan) for name in names}
    found |= {name: np.full((len(rows) + 1, len(windows.assets)), np.nan) for name in ("sent", "received")}
    last = None
    for ends_here, weights, measured in _pieces(windows, compute, rows):
        at, members = np.searchsorted(rows, ends_here), np.flatnonzero(windows.members[ends_here[0]])
        for name, values in measured.items():
            found[name][at] = values.cpu()
        found["sent"][at[:, None], members] = weights.sum(-2).cpu()
        found["received"][at[:, None], members] = weights.sum(-1).cpu()
        found["distance"][at[1:]] = distance(weights[:-1].flatten(1), weights[1:].flatten(1), True).cpu()
        if last is not None:
            found["distance"][at[0]] = _distance_on_common_assets(*last, weights[0], members)
        last = weights[-1].clone(), members
    found["distance"][1:-1][np.diff(rows) > 1] = np.nan
    # The spare last row stands for windows that have no network.
    wanted = np.where(np.isin(ends, rows), np.searchsorted(rows, ends), -1)
    return {name: values[wanted] for name, values in found.items()}


def window_bytes(days: int, assets: int, chain: int = _LONGEST_CHAIN) -> int:
    """Memory for one window's tensors and its chain's weights, doubled to leave as much for the fit."""
    return 2 * assets * (24 * days + (400 + 32 * chain) * assets)


def _distance_on_common_assets(before: Tensor, were: np.ndarray, now: Tensor, are: np.ndarray) -> float:
    common, old, new = np.intersect1d(were, are, return_indices=True)
    first, second = (w[keep][:, keep].flatten() for w, keep in ((before, old.tolist()), (now, new.tolist())))
    return float(distance(first, second, True)) if len(common) > 1 else np.nan


def _pieces(
    windows: Windows, compute: ComputeOptions, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, Tensor, dict[str, Tensor]]]:
    """Fit the windows in batches that share their assets and fit the memory budget."""
    device, days = resolve_device(compute.device), windows.options.days
    budget, members = memory_budget(device, compute.memory), windows.members[rows]

    def work(returns: Tensor, ends: np.ndarray, part: slice) -> tuple[np.ndarray, Tensor, dict[str, Tensor]]:
        starts = torch.as_tensor(ends[part] - ends[0], device=device)
        found = _measure_in_chains(returns, starts, chain, windows.options, max(budget // 2, 2**20))
        return ends[part], found.pop("weights"), found

    for ends in filter(len, np.split(rows, 1 + np.flatnonzero((members[1:] != members[:-1]).any(1)))):
        block = windows.values[ends[0] + 1 - days : ends[-1] + 1, windows.members[ends[0]]]
        returns, n = torch.as_tensor(block.T.copy(), device=device), block.shape[1]
        # A GPU gains more from one wide batch than from warm starts.
        chain = min(_LONGEST_CHAIN, 1 + len(ends) * n**2 // _PAIRS_A_BATCH) if device.type == "cpu" else 1
        while chain > 1 and window_bytes(days, n, chain) > budget:
            chain //= 2
        chains = chunk_size(window_bytes(days, n, chain), budget, device, "monitoring one window")
        yield from in_chunks(partial(work, returns, ends), len(ends), chains * chain)


def _measure_in_chains(
    returns: Float[Tensor, "asset day"], starts: Tensor, chain: int, options: MonitorOptions, memory: int
) -> dict[str, Tensor]:
    """Cut the windows into chains of consecutive ones, and fit a link of every chain at once from the link before."""
    every, total = returns.unfold(1, options.days, 1).transpose(0, 1), len(starts)
    chains = -(-total // chain)
    # The last window is repeated to fill the last chain.
    grid = (
        torch.arange(chains * -(-total // chains), device=starts.device).clamp(max=total - 1).view(chains, -1)
    )
    fit, links = None, []
    for batch in starts[grid].T:
        fit, found = _measure_batch(every[batch].mT, fit, options, memory)
        links.append(found)
    return {name: torch.stack([found[name] for found in links], 1).flatten(0, 1)[:total] for name in links[0]}


def _measure_batch(
    y: Float[Tensor, "window day asset"], start: network.Fit | None, options: MonitorOptions, memory: int
) -> tuple[network.Fit, dict[str, Tensor]]:
    events, observed = network.encode(y, options.tail, memory=memory), ~y.isnan()
    gaps = not observed.all()
    fit = network.fit(events, options.lag, observed=observed if gaps else None, start=start, memory=memory)
    found = _levels(fit) | {"weights": _positive(fit.weights), "unconverged": (~fit.converged).sum(-1)}
    if options.significant:
        found["links"] = _links(y, options, memory)
    if options.floors:
        # One set of permutations serves every window: a day later, each value meets other partners.
        order = Streams.of(options.seed, range(y.shape[2]), y.device).permutation(y.shape[1]).T
        shuffled = events.gather(1, order.repeat(1, 2).expand_as(events))
        seen = observed.gather(1, order.expand_as(y)) if gaps else None
        floors = _levels(network.fit(shuffled, options.lag, observed=seen, memory=memory))
        if options.significant:
            floors["links"] = _links(y.gather(1, order.expand_as(y)), options, memory)
        found |= {f"{name}_floor": values for name, values in floors.items()}
    return fit, found


def _positive(weights: Tensor) -> Tensor:
    return weights * (weights > _POSITIVE)


def _levels(fit: network.Fit) -> dict[str, Tensor]:
    """The density and total strength of Eq. 20's weights, and of each channel's."""
    weights = _positive(torch.cat([fit.weights[:, None], fit.channels], 1))
    n = weights.shape[-1]
    levels = {"density": weights.sign().sum((-2, -1)) / (n * (n - 1)), "strength": weights.sum((-2, -1))}
    return {name + suffix: levels[name][:, k] for name in levels for k, suffix in enumerate(_SUFFIXES)}


def _links(y: Tensor, options: MonitorOptions, memory: int) -> Tensor:
    return network.find_links(y, options.infer(), memory).selected.sum((-2, -1))
