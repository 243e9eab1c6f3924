"""The calls that users make: simulate a market, or plant links in their own returns."""

from typing import Any

import numpy as np
import torch

from odni_torch.errors import require
from odni_torch.execution.chunks import in_chunks, require_memory
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.execution.seeds import Streams
from odni_torch.options.config import from_keywords
from odni_torch.options.simulation import Generator, SimulationOptions, TriggerOptions
from odni_torch.simulation.batch import Simulation, batch_size, simulate_batch, working_bytes
from odni_torch.simulation.settings import Settings
from odni_torch.simulation.triggers import add_jumps, as_graph, draw_pairs


def simulate(
    generator: Generator = "cross_garch",
    *,
    runs: int = 1,
    seed: int = 0,
    device: str | torch.device = "auto",
    memory: str | None = None,
    **options: Any,
) -> Simulation:
    """Simulate `runs` markets: returns ``[runs, length, assets]`` and true graph ``[runs, target, source]``.

    `options` are the fields of `SimulationOptions`. Run ``i`` is the same whatever `runs` is, and is run ``i``
    of a study with these options and this seed.
    """
    cell = from_keywords(SimulationOptions, {"generator": generator, **options})
    where = resolve_device(device)
    budget, each = memory_budget(where, memory), working_bytes(cell)
    n, rows = cell.assets, cell.length
    size = batch_size(cell, runs, budget, where)
    if runs <= size:
        return simulate_batch([cell] * runs, range(runs), seed, where)

    held = runs * n * (8 * rows + n)
    require_memory(held + each, budget, f"Holding {runs:,} simulated runs")
    returns = torch.empty(runs, rows, n, dtype=torch.float64, device=where)
    graph = torch.empty(runs, n, n, dtype=torch.bool, device=where)

    def fill(piece: slice) -> None:
        numbers = range(runs)[piece]
        returns[piece], graph[piece] = simulate_batch([cell] * len(numbers), numbers, seed, where)

    list(in_chunks(fill, runs, min(size, (budget - held) // each), "Simulating"))
    return Simulation(returns, graph)


def plant(returns: Any, *, seed: int = 0, **options: Any) -> Simulation:
    """Plant tail triggers in a copy of given returns, where NaN means missing.

    `returns` is a DataFrame, array or tensor ``[..., time, asset]``, and the result keeps those leading axes.
    `options` are the fields of `TriggerOptions`. The graph holds the planted links, not any that were there.
    """
    triggers = from_keywords(TriggerOptions, options)
    require(triggers.links > 0, "give the number of links to plant, as in links=30.")
    if not isinstance(returns, torch.Tensor):
        returns = torch.from_numpy(np.array(returns, dtype=np.float64))
    require(returns.ndim >= 2, "returns need rows of time and columns of assets.")
    *batch, rows, assets = returns.shape
    triggers.require_room(rows, assets)
    planted = returns.to(torch.float64, copy=True).reshape(-1, rows, assets)
    require(not planted.isinf().any(), "returns hold an infinite value. Mark it as missing, with NaN.")
    settings = Settings([triggers] * len(planted), planted.device)
    streams = Streams.of(int(seed), range(len(planted)), planted.device).child("plant")
    pairs = draw_pairs(settings, streams, assets)
    add_jumps(planted, pairs, settings, streams)
    return Simulation(planted.view(returns.shape), as_graph(pairs, assets).view(*batch, assets, assets))
