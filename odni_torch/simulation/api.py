"""The calls that users make: simulate a market, or plant links in their own returns."""

from pathlib import Path
from typing import Any, Literal

import torch
from numpy.typing import ArrayLike

from odni_torch.errors import require
from odni_torch.execution.chunks import in_chunks, require_memory
from odni_torch.execution.devices import memory_budget, resolve_device, to_tensor
from odni_torch.execution.seeds import Streams
from odni_torch.execution.verbs import verb
from odni_torch.options.base import Count, Seed, checked
from odni_torch.options.simulation import Generator, SimulationOptions, TriggerOptions
from odni_torch.simulation.batch import Simulation, batch_size, simulate_batch, working_bytes
from odni_torch.simulation.settings import Settings
from odni_torch.simulation.triggers import add_jumps, as_graph, draw_pairs


@verb(SimulationOptions)
def simulate(
    generator: Generator = "cross_garch",
    *,
    runs: int = 1,
    seed: int = 0,
    assets: int = SimulationOptions.assets,
    length: int = SimulationOptions.length,
    burn_in: int = SimulationOptions.burn_in,
    noise: Literal["t", "normal"] = SimulationOptions.noise,
    df: float = SimulationOptions.df,
    late: float = SimulationOptions.late,
    links: int = SimulationOptions.links,
    trigger_probability: float = SimulationOptions.trigger_probability,
    jump: float = SimulationOptions.jump,
    jump_sign: Literal["same", "either"] = SimulationOptions.jump_sign,
    trigger_lag: int = SimulationOptions.trigger_lag,
    density: float = SimulationOptions.density,
    weight: float = SimulationOptions.weight,
    diagonal: float = SimulationOptions.diagonal,
    coupling: float = SimulationOptions.coupling,
    volatility_scale: float = SimulationOptions.volatility_scale,
    base_variance: float = SimulationOptions.base_variance,
    clip: float = SimulationOptions.clip,
    start: ArrayLike | None = None,
    template: ArrayLike | Path | None = None,
    shock_weights: ArrayLike | Path | None = None,
    variance_weights: ArrayLike | Path | None = None,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Simulation:
    """Simulate markets whose true links are known.

    Parameters
    ----------
    runs
        Number of markets. Run ``i`` is the same however many there are, and is run ``i`` of a study with
        these options and this seed.
    seed
        With the options and a run's number, it fixes that run's draws.

    Returns
    -------
    Simulation
        Tensors on the device: `returns` ``[runs, length, assets]`` and the true `graph` ``[runs, target, source]``.

    Examples
    --------
    >>> returns, graph = odni.simulate("factor", runs=5, length=2000, links=12)
    """
    cell = SimulationOptions.among(locals())
    runs, seed = checked("runs", runs, Count), checked("seed", seed, Seed)
    where = resolve_device(device)
    memory_bytes, each = memory_budget(where, memory), working_bytes(cell)
    n, rows = cell.assets, cell.length
    size = batch_size(cell, memory_bytes, where)
    if runs <= size:
        return simulate_batch([cell] * runs, range(runs), seed, where)

    held = runs * n * (8 * rows + n)
    require_memory(held + each, memory_bytes, f"Holding {runs:,} simulated runs")
    returns = torch.empty(runs, rows, n, dtype=torch.float64, device=where)
    graph = torch.empty(runs, n, n, dtype=torch.bool, device=where)

    def fill(piece: slice) -> None:
        numbers = range(runs)[piece]
        returns[piece], graph[piece] = simulate_batch([cell] * len(numbers), numbers, seed, where)

    list(in_chunks(fill, runs, min(size, (memory_bytes - held) // each), "Simulating"))
    return Simulation(returns, graph)


@verb(TriggerOptions)
def plant(
    returns: Any,
    *,
    links: int = TriggerOptions.links,
    trigger_probability: float = TriggerOptions.trigger_probability,
    jump: float = TriggerOptions.jump,
    jump_sign: Literal["same", "either"] = TriggerOptions.jump_sign,
    trigger_lag: int = TriggerOptions.trigger_lag,
    seed: int = 0,
) -> Simulation:
    """Plant tail triggers in a copy of your own returns, on their device.

    Parameters
    ----------
    returns
        A `Dataset`, data frame, array or tensor ``[..., time, asset]``. NaN is missing, and stays so.
    seed
        It fixes the pairs, and the days on which they fire.

    Returns
    -------
    Simulation
        Tensors with the input's leading axes: the new `returns`, and the `graph` of the planted links alone.

    Examples
    --------
    >>> planted, graph = odni.plant(odni.to_returns(odni.load_fx()), links=10, seed=1)
    """
    triggers = TriggerOptions.among(locals())
    require(triggers.links > 0, "give the number of links to plant, as in links=30.")
    if not isinstance(returns, torch.Tensor):
        from odni_torch.data import Dataset  # not at the top, so that `simulate` never waits for pandas

        returns = returns.returns if isinstance(returns, Dataset) else returns
    returns = to_tensor(returns, "returns")
    require(returns.ndim >= 2, "returns need rows of time and columns of assets.")
    *batch, rows, assets = returns.shape
    triggers.require_room(rows, assets)
    planted = returns.to(torch.float64, copy=True).reshape(-1, rows, assets)
    require(not planted.isinf().any(), "returns hold an infinite value. Mark it as missing, with NaN.")
    settings = Settings([triggers] * len(planted), planted.device)
    streams = Streams.of(checked("seed", seed, Seed), range(len(planted)), planted.device).child("plant")
    pairs = draw_pairs(settings, streams, assets)
    add_jumps(planted, pairs, settings, streams)
    return Simulation(planted.view(returns.shape), as_graph(pairs, assets).view(*batch, assets, assets))
