"""Rolling ODNI with a weight for each pair, and windows as a batch axis."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch import network
from odni_torch.analyses.monitor.layout import BY_ASSET, CHANNEL_SUFFIXES, network_columns
from odni_torch.analyses.monitor.windows import Windows, distance, trailing_sum
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.execution.seeds import Streams
from odni_torch.execution.stores import Arrays
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.monitor import MonitorOptions

# Smaller weights are rounding, and would let a window's density depend on its neighbours in the batch.
_POSITIVE = 1e-7
# Markets of pure noise behind the floors of each size of window.
_FLOOR_POOL = 64
# Longer chains save cold starts, until the batches are too narrow to cover torch's overhead, or to fill a GPU.
_LONGEST_CHAIN, _PAIRS_A_BATCH, _PAIRS_A_GPU_BATCH = 25, 32_000, 500_000


def measure(windows: Windows, compute: ComputeOptions, ends: np.ndarray) -> Arrays:
    """Figures [end] and [end, asset] of the windows that end on these rows, each of which has a network."""
    rows, device = windows.with_previous(ends), resolve_device(compute.device)
    memory_bytes = memory_budget(device, compute.memory)
    found = {name: np.full(len(rows), np.nan) for name in network_columns(windows.options)}
    found |= {name: np.full((len(rows), len(windows.assets)), np.nan) for name in BY_ASSET["odni"]}
    last = None
    for ends_here, measured in _pieces(windows, rows, device, memory_bytes):
        at, members = np.searchsorted(rows, ends_here), np.flatnonzero(windows.members[ends_here[0]])
        weights = measured.pop("weights", None)
        for name, values in measured.items():
            found[name][(at[:, None], members) if name in BY_ASSET["odni"] else at] = values.cpu()
        if weights is not None:
            found["distance"][at[1:]] = distance(weights[:-1].flatten(1), weights[1:].flatten(1)).cpu()
            if last is not None:
                found["distance"][at[0]] = _distance_on_common_assets(*last, weights[0], members)
        last = None if weights is None else (weights[-1].clone(), members)
    found["distance"][1:][np.diff(rows) > 1] = np.nan
    if windows.options.floors:
        paired = ~np.isnan(found["density"])
        for name, floor in _pooled_floors(windows, rows[paired], device, memory_bytes).items():
            found[name][paired] = floor
    return {name: values[np.searchsorted(rows, ends)] for name, values in found.items()}


def _pooled_floors(windows: Windows, ends: np.ndarray, device: torch.device, memory_bytes: int) -> Arrays:
    """The noise floors of the windows that end on these rows.

    Once each asset's days are shuffled, all that is left of a window is its size. So the windows of one size share
    a pool of markets of pure noise, and each date takes the one that its hash picks.
    """
    options, members = windows.options, windows.members[ends]
    assets = members.sum(1)
    returns = trailing_sum((~np.isnan(windows.values)).astype(np.int32), options.days)[ends] * members
    # The mean number of returns an asset, to a twentieth of the window.
    days = np.round(np.round(20 * returns.sum(1) / assets / options.days) * options.days / 20).astype(int)
    picks = (windows.stamps[ends] % _FLOOR_POOL).astype(int)

    def work(numbers: np.ndarray, shape: np.ndarray, part: slice) -> dict[str, Tensor]:
        noise = Streams.of(options.seed, numbers[part].tolist(), device).uniform(*shape.tolist()).mT
        fit = network.estimate(noise, options.infer(), max(memory_bytes // 2, 2**20))
        return _levels(fit) | {"sent": _positive(fit.weights).sum(-2).amax(-1)}

    floors: Arrays = defaultdict(lambda: np.empty(len(ends)))
    for shape in np.unique(np.c_[assets, days], axis=0):
        alike = (assets == shape[0]) & (days == shape[1])
        numbers, pick = np.unique(picks[alike], return_inverse=True)
        size = chunk_size(window_bytes(shape[1], shape[0], 1), memory_bytes, device, "monitoring one window")
        pieces = list(in_chunks(partial(work, numbers, shape), len(numbers), size))
        for name in pieces[0]:
            floors[f"{name}_floor"][alike] = torch.cat([piece[name] for piece in pieces]).cpu().numpy()[pick]
    return floors


def window_bytes(days: int, assets: int, chain: int = _LONGEST_CHAIN) -> int:
    """Memory for one window's tensors and its chain's weights, doubled to leave as much for the fit."""
    return 2 * assets * (24 * days + (400 + 32 * chain) * assets)


def _distance_on_common_assets(before: Tensor, were: np.ndarray, now: Tensor, are: np.ndarray) -> float:
    common, old, new = np.intersect1d(were, are, return_indices=True)
    first, second = (w[keep][:, keep].flatten() for w, keep in ((before, old.tolist()), (now, new.tolist())))
    return float(distance(first, second)) if len(common) > 1 else np.nan


def _pieces(
    windows: Windows, rows: np.ndarray, device: torch.device, memory_bytes: int
) -> Iterator[tuple[np.ndarray, dict[str, Tensor]]]:
    """Fit the windows in batches that share their assets and fit the memory budget."""
    days, members = windows.options.days, windows.members[rows]
    pairs = _PAIRS_A_BATCH if device.type == "cpu" else _PAIRS_A_GPU_BATCH

    def work(returns: Tensor, ends: np.ndarray, part: slice) -> tuple[np.ndarray, dict[str, Tensor]]:
        starts = torch.as_tensor(ends[part] - ends[0], device=device)
        return ends[part], _measure_in_chains(
            returns, starts, chain, windows.options, max(memory_bytes // 2, 2**20)
        )

    for ends in filter(len, np.split(rows, 1 + np.flatnonzero((members[1:] != members[:-1]).any(1)))):
        block = windows.values[ends[0] + 1 - days : ends[-1] + 1, windows.members[ends[0]]]
        returns, n = torch.as_tensor(block.T.copy(), device=device), block.shape[1]
        chain = min(_LONGEST_CHAIN, 1 + len(ends) * n**2 // pairs)
        while chain > 1 and window_bytes(days, n, chain) > memory_bytes:
            chain //= 2
        chains = chunk_size(window_bytes(days, n, chain), memory_bytes, device, "monitoring one window")
        yield from in_chunks(partial(work, returns, ends), len(ends), chains * chain)


def _measure_in_chains(
    returns: Float[Tensor, "asset day"], starts: Tensor, chain: int, options: MonitorOptions, memory: int
) -> dict[str, Tensor]:
    """Cut the windows into chains of consecutive ones, and fit a step of every chain at once from the step before."""
    every, total = returns.unfold(1, options.days, 1).transpose(0, 1), len(starts)
    chains = -(-total // chain)
    # The last window is repeated to fill the last chain.
    grid = (
        torch.arange(chains * -(-total // chains), device=starts.device).clamp(max=total - 1).view(chains, -1)
    )
    fit, steps = None, []
    for batch in starts[grid].T:
        y = every[batch].mT
        found = _count_links(y, options, memory) if options.significant else {}
        if len(returns) <= options.most_paired:
            fit, weighed = _weigh_pairs(y, fit, options, memory)
            found |= weighed
        steps.append(found)
    return {name: torch.stack([found[name] for found in steps], 1).flatten(0, 1)[:total] for name in steps[0]}


def _weigh_pairs(
    y: Float[Tensor, "window day asset"], start: network.Fit | None, options: MonitorOptions, memory: int
) -> tuple[network.Fit, dict[str, Tensor]]:
    events, observed = network.encode(y, options.tail, memory=memory), ~y.isnan()
    gaps = not observed.all()
    fit = network.fit(events, options.lag, observed=observed if gaps else None, start=start, memory=memory)
    weights = _positive(fit.weights)
    found = _levels(fit) | {
        "weights": weights,
        "sent": weights.sum(-2),
        "received": weights.sum(-1),
        "lead_score": _lead_score(events, options.lag),
        "unconverged": (~fit.converged).sum(-1),
    }
    return fit, found


def _shuffle(y: Tensor, seed: int) -> Tensor:
    """A permutation for each asset. One set serves every window: a day later, each value meets other partners."""
    return Streams.of(seed, range(y.shape[2]), y.device).permutation(y.shape[1]).T.expand_as(y)


def _lead_score(events: Bool[Tensor, "window day channel"], lag: int) -> Float[Tensor, "window asset"]:
    """A z-score of how much more often other assets' events follow an asset's, in the same tail, than precede them.

    Shared volatility and same-day dependence raise both counts alike, so they leave it near zero.
    """
    # Counts of assets fit in two bytes, which a processor works through twice as fast as floats.
    own = events.mT.contiguous().view(torch.uint8).short().unflatten(1, (2, -1))
    everyone = own.sum(2, keepdim=True, dtype=torch.int16)
    # An asset's own events add the same to both products, so they need not be taken out.
    by_tail = (own[..., :-lag] * everyone[..., lag:]).sub_(own[..., lag:] * everyone[..., :-lag])
    excess = (by_tail[:, 0] + by_tail[:, 1]).float()
    return excess.sum(-1).double() / excess.square().sum(-1).double().sqrt().clamp(min=1)


def _positive(weights: Tensor) -> Tensor:
    return weights * (weights > _POSITIVE)


def _levels(fit: network.Fit) -> dict[str, Tensor]:
    """The density and total strength of Eq. 20's weights, and of each channel's."""
    weights = _positive(torch.cat([fit.weights[:, None], fit.channels], 1))
    n = weights.shape[-1]
    levels = {"density": weights.sign().sum((-2, -1)) / (n * (n - 1)), "strength": weights.sum((-2, -1))}
    return {name + suffix: levels[name][:, k] for name in levels for k, suffix in enumerate(CHANNEL_SUFFIXES)}


def _count_links(y: Tensor, options: MonitorOptions, memory: int) -> dict[str, Tensor]:
    samples = {"links": y}
    if options.floors:
        samples["links_floor"] = y.gather(1, _shuffle(y, options.seed))
    return {
        name: network.find_links(sample, options.infer(), memory=memory).selected.sum((-2, -1))
        for name, sample in samples.items()
    }
