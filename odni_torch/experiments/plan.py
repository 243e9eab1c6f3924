"""A study's work as numbered items, and the task that runs a chunk of them on any worker."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from odni_torch.execution.chunks import chunk_size, in_chunks, require_memory
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.execution.stores import Arrays
from odni_torch.experiments.evaluation import Accuracy, evaluate
from odni_torch.experiments.methods import ODNI_METHODS, Answer, Trial
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.simulation import SimulationOptions
from odni_torch.options.study import Setting, StudyOptions
from odni_torch.simulation.batch import Simulation, simulate_batch, working_bytes

# Evaluation sorts every pair's score, and holds about a dozen arrays of them.
_PAIR_BYTES = 120
# The part of the budget that a batch of runs, and then one method on it, may take. The allocator needs the rest.
_BATCH_SHARE, _METHOD_SHARE = 0.2, 0.3


@dataclass(frozen=True)
class Plan:
    """Item ``i`` is run ``i % runs`` of market ``i // runs``, with each trial that the market is in.

    A market is simulated once, however many grids hold it and however many ODNI options are tried on it.
    """

    markets: dict[SimulationOptions, list[Trial]]
    runs: int
    seed: int
    threshold_grid: int | None

    @classmethod
    def of(cls, options: StudyOptions, functions: Mapping[str, Callable[..., Any]]) -> "Plan":
        markets: dict[SimulationOptions, dict[Trial, None]] = {}
        # Markets of one size lie side by side, to share batches.
        for setting in sorted(options.settings, key=lambda each: _size(each.simulation), reverse=True):
            markets.setdefault(setting.simulation, {}).update(
                dict.fromkeys(trials(setting, options, functions))
            )
        listed = {market: list(its_trials) for market, its_trials in markets.items()}
        return cls(listed, options.runs, options.seed, options.threshold_grid)

    def spans(self, compute: ComputeOptions) -> list[tuple[range, int]]:
        """The items of each size of market, and how many of them fit in a batch where this is called."""
        device = resolve_device(compute.device)
        budget, spans, start = memory_budget(device, compute.memory), [], 0
        for (assets, rows), group in groupby(self.markets, _size):
            markets = list(group)
            each = max(map(working_bytes, markets)) + _PAIR_BYTES * assets**2
            what = f"One run of {assets:,} assets and {rows:,} rows"
            require_memory(each / _BATCH_SHARE, budget, what)
            stop = start + len(markets) * self.runs
            spans.append((range(start, stop), chunk_size(each, int(budget * _BATCH_SHARE), device, what)))
            start = stop
        return spans

    def run(self, compute: ComputeOptions, items: np.ndarray) -> Arrays:
        """`accuracy` as ``[item, trial, field]`` and `error` as ``[item, trial]``, for items of one span."""
        device = resolve_device(compute.device)
        budget = int(memory_budget(device, compute.memory) * _METHOD_SHARE)
        pieces = list(
            in_chunks(lambda part: self._batch(items[part], device, budget), len(items), len(items))
        )
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}

    def example(
        self, compute: ComputeOptions, setting_trials: list[Trial], market: SimulationOptions
    ) -> Arrays:
        """Run 0 of one setting pair by pair: `graph`, and each trial's `scores` and `selected`."""
        device = resolve_device(compute.device)
        budget = int(memory_budget(device, compute.memory) * _METHOD_SHARE)
        returns, graph = simulate_batch([market], [0], self.seed, device)
        answers = [trial(returns, budget) for trial in setting_trials]
        selected = [
            each.scores >= self._judge(each, graph).threshold if each.selected is None else each.selected
            for each in answers
        ]
        found = {"scores": torch.cat([each.scores for each in answers]), "selected": torch.cat(selected)}
        return {name: tensor.cpu().numpy() for name, tensor in (found | {"graph": graph[0]}).items()}

    def _judge(self, answer: Answer, graph: Tensor) -> Accuracy:
        return evaluate(answer.scores, graph, selected=answer.selected, threshold_grid=self.threshold_grid)

    def _batch(self, items: np.ndarray, device: torch.device, budget: int) -> Arrays:
        markets, trials_of = list(self.markets), list(self.markets.values())
        cells, numbers = (part.tolist() for part in np.divmod(items, self.runs))
        batch = simulate_batch([markets[cell] for cell in cells], numbers, self.seed, device)
        places: dict[Trial, list[tuple[int, int]]] = {}
        for row, cell in enumerate(cells):
            for column, trial in enumerate(trials_of[cell]):
                places.setdefault(trial, []).append((row, column))
        accuracy = np.full((len(items), max(map(len, trials_of)), len(Accuracy._fields)), np.nan)
        error = np.full(accuracy.shape[:2], "", dtype=object)

        def score(trial: Trial) -> None:
            rows, columns = map(list, zip(*places[trial], strict=True))
            # A trial that only some of these runs are in works on a copy of them, out of its own budget.
            whole = len(rows) == len(items)
            size = len(rows) if whole else max(1, budget // (4 * batch.returns[0].nbytes))
            for start in range(0, len(rows), size):
                at = rows[start : start + size], columns[start : start + size]
                returns, graph = batch if whole else Simulation(batch.returns[at[0]], batch.graph[at[0]])
                answer = trial(returns, max(2**20, budget if whole else budget * 3 // 4))
                accuracy[at] = torch.stack(self._judge(answer, graph), -1).cpu().numpy()
                error[at] = answer.error

        # On a CPU each method has all the cores in turn. Beside a GPU they are free for the other methods.
        beside = [trial for trial in places if trial.odni is None and device.type != "cpu"]
        budget //= 2 if 0 < len(beside) < len(places) else 1
        with ThreadPoolExecutor(1) as thread:
            started = thread.map(score, beside)
            for trial in places:
                if trial not in beside:
                    score(trial)
            list(started)
        return {"accuracy": accuracy, "error": np.where(np.isnan(accuracy[..., -1]), error, "").astype(str)}


def trials(
    setting: Setting, options: StudyOptions, functions: Mapping[str, Callable[..., Any]]
) -> list[Trial]:
    """Each method of the study as it runs in `setting`."""
    return [
        Trial(name, setting.odni)
        if name in ODNI_METHODS
        else Trial(name, None, options.method_options.get(name, {}), functions.get(name))
        for name in options.methods
    ]


def _size(market: SimulationOptions) -> tuple[int, int]:
    return market.assets, market.length
