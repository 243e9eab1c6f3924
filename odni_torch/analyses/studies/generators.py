"""A market model of the user's own, seeded so that chunks, memory and workers change nothing."""

from collections.abc import Sequence
from itertools import groupby

import torch

from odni_torch.analyses.studies.own_code import Function, fingerprint
from odni_torch.core.weights import without_diagonal
from odni_torch.errors import InputError, require
from odni_torch.execution.devices import to_tensor
from odni_torch.execution.seeds import derive_seed
from odni_torch.simulation.batch import Simulation

# A model's loop over days costs the same for one run as for many, so it is asked for many at once.
_BLOCK_RUNS, _BLOCK_BYTES = 50, 40_000_000


class OwnGenerator:
    """``function(runs, generator)``, called for whole blocks of runs, each with its own CPU `torch.Generator`.

    A block's size depends on the size of a run alone, so run ``i`` is the same in every study with this seed.

    Attributes
    ----------
    length, assets
        The size of a run.
    problems
        Sentences on how the function misuses its generator.
    fingerprint
        What stands in for the function's version.
    """

    def __init__(self, name: str, function: Function, seed: int) -> None:
        self.name, self._function, self._seed = name, function, seed
        first, again, other = (self._call(1, label).returns.cpu().nan_to_num() for label in ("a", "a", "b"))
        _, self.length, self.assets = first.shape
        self.fingerprint = fingerprint(function, first.numpy())
        self._block_runs = max(1, min(_BLOCK_RUNS, _BLOCK_BYTES // first.nbytes))
        self._latest: tuple[int, Simulation] | None = None
        self.problems = []
        advice = "Draw every random number from the generator that it is given."
        if not torch.equal(first, again):
            self.problems.append(
                f"{name} gave different returns for one seed, so the study cannot be repeated. {advice}"
            )
        elif torch.equal(first, other):
            self.problems.append(
                f"{name} ignores its seed, so runs repeat and the intervals are too narrow. {advice}"
            )

    def draw(self, numbers: Sequence[int], device: torch.device) -> Simulation:
        """The runs with these numbers."""
        parts = []
        for block, members in groupby(numbers, lambda number: number // self._block_runs):
            places = [number % self._block_runs for number in members]
            parts.append([tensor[places].to(device) for tensor in self._block(block)])
        return Simulation(*(torch.cat(tensors) for tensors in zip(*parts, strict=True)))

    def _block(self, block: int) -> Simulation:
        # Chunks come in order, and most begin in the block in which the last one ended.
        if (latest := self._latest) is None or latest[0] != block:
            latest = self._latest = block, self._call(self._block_runs, block)
        size = tuple(latest[1].returns.shape[1:])
        require(
            size == (self.length, self.assets),
            f"generator {self.name} gave runs of shape {(self.length, self.assets)} and then {size}. Keep to one.",
        )
        return latest[1]

    def _call(self, runs: int, label: int | str) -> Simulation:
        generator = torch.Generator().manual_seed(derive_seed(self._seed, "own generator", label))
        where = f"generator {self.name}"
        contract = "Called as (runs, generator), it must give returns [runs, T, n] and graph [runs, n, n]."
        try:
            returns, graph = self._function(runs, generator)
        except (torch.OutOfMemoryError, MemoryError):
            raise
        except Exception as error:
            raise InputError(f"{where}: {type(error).__name__}: {error}. {contract}") from error
        returns = to_tensor(returns, f"{where}: returns").double()
        graph = to_tensor(graph, f"{where}: graph").to(returns.device)
        graph = graph.expand(runs, -1, -1) if graph.ndim == 2 else graph
        assets = returns.shape[-1] if returns.ndim == 3 else 0
        require(
            assets > 1 and len(returns) == runs and returns.numel() and graph.shape == (runs, assets, assets),
            f"{where} gave shapes {tuple(returns.shape)} and {tuple(graph.shape)} for runs={runs}. {contract}",
        )
        require(not returns.isinf().any(), f"{where} gave an infinite return. Mark missing values as NaN.")
        require(not graph.isnan().any(), f"{where} gave a graph with NaN. Give 0 where there is no link.")
        return Simulation(returns, without_diagonal(graph != 0))
