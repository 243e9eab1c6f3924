"""One batch of runs, each with its own settings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.errors import require
from odni_torch.execution.chunks import chunk_size
from odni_torch.execution.seeds import Streams, derive_seed
from odni_torch.options.simulation import SimulationOptions
from odni_torch.simulation.cross_garch import block_rows, cross_garch
from odni_torch.simulation.markets import DAILY_VOLATILITY, RECIPES, Parts
from odni_torch.simulation.settings import Settings, degrees_of_freedom
from odni_torch.simulation.triggers import add_jumps, as_graph, draw_pairs


@dataclass(frozen=True)
class Simulation:
    """Simulated returns with the links that made them. It unpacks as ``returns, graph``.

    Attributes
    ----------
    returns
        ``[run, time, asset]``; NaN before an asset lists.
    graph
        Bool ``[run, target, source]``, with an empty diagonal.
    """

    returns: Float[Tensor, "*run time n"]
    graph: Bool[Tensor, "*run n n"]

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.returns, self.graph))


def simulate_batch(
    runs: Sequence[SimulationOptions], numbers: Sequence[int], seed: int, device: torch.device
) -> Simulation:
    """Simulate ``runs[i]`` as its run number ``numbers[i]``. A run's draws do not depend on its neighbours."""
    sizes = {(run.length, run.assets) for run in runs}
    require(len(sizes) == 1, "the runs of one batch must have the same assets and length.")
    ((rows, assets),) = sizes
    streams = Streams.of([_cell_seed(seed, run) for run in runs], numbers, device)
    kinds = defaultdict(list)
    for index, run in enumerate(runs):
        kinds[run.generator, run.burn_in, block_rows(run)].append(index)
    if len(kinds) == 1:
        return _one_kind(runs, streams)
    returns = torch.empty(len(runs), rows, assets, dtype=torch.float64, device=device)
    graph = torch.empty(len(runs), assets, assets, dtype=torch.bool, device=device)
    for members in kinds.values():
        returns[members], graph[members] = _one_kind([runs[index] for index in members], streams[members])
    return Simulation(returns, graph)


def working_bytes(run: SimulationOptions) -> int:
    """A bound on the memory that simulating one run takes, its result included."""
    n, rows = run.assets, run.length
    if run.generator == "cross_garch":
        market = 8 * n * (rows + 12 * block_rows(run) + 20 * n)
    else:
        copies = 12 if run.generator == "last_trade" else 6
        market = 8 * (copies * n + 12) * (rows + run.burn_in)
    planting = rows * (8 * n + 32 * run.links + 56 * min(n, 2 * run.links))
    return max(market, planting) + 2 * n * n


def batch_size(market: SimulationOptions, memory_bytes: int, device: torch.device) -> int:
    """How many runs to simulate at once."""
    return chunk_size(working_bytes(market), memory_bytes, device, "One simulated run")


def asset_names(assets: int) -> list[str]:
    """What files and tables call the simulated assets."""
    return [f"S{number:0{len(str(assets))}}" for number in range(1, assets + 1)]


@lru_cache(maxsize=1024)
def _cell_seed(seed: int, run: SimulationOptions) -> int:
    return derive_seed(int(seed), run.changed())


def _one_kind(runs: Sequence[SimulationOptions], streams: Streams) -> Simulation:
    first, settings = runs[0], Settings(runs, streams.keys.device)
    pairs = draw_pairs(settings, streams, first.assets)
    graph = as_graph(pairs, first.assets)
    if first.generator == "cross_garch":
        returns, phi = cross_garch(runs, streams)
        graph |= phi != 0
        graph.diagonal(dim1=1, dim2=2).fill_(False)
    else:
        parts = Parts(
            streams, first.burn_in + first.length, first.assets, degrees_of_freedom(runs, settings.device)
        )
        returns = RECIPES[first.generator](parts)[:, first.burn_in :] * DAILY_VOLATILITY
    if any(run.late for run in runs):
        _list_late(returns, settings, streams)
    if pairs.numel():
        add_jumps(returns, pairs, settings, streams)
    return Simulation(returns, graph)


def _list_late(returns: Tensor, settings: Settings, streams: Streams) -> None:
    _, rows, assets = returns.shape
    late = streams.child("late").permutation(1, assets) < (settings.column("late", 2) * assets).round()
    listed = late * streams.child("listing").uniform(1, assets) * (0.75 * rows)
    returns.masked_fill_(torch.arange(rows, device=returns.device)[:, None] < listed, torch.nan)
