"""A study's work as numbered items, and the task that runs a chunk of them on any worker."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch

from odni_torch.analyses.studies.evaluation import Accuracy, evaluate
from odni_torch.analyses.studies.generators import OwnGenerator
from odni_torch.analyses.studies.methods import Runs, Trial, built_in, trials
from odni_torch.analyses.studies.own_code import Function, fingerprint
from odni_torch.execution.chunks import chunk_size, in_chunks, require_memory
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.execution.stores import Arrays
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.simulation import SimulationOptions
from odni_torch.options.study import StudyOptions
from odni_torch.simulation.batch import Simulation, simulate_batch, working_bytes

# The arrays that hold the first setting's run 0 pair by pair.
EXAMPLE = ("graph", "scores", "selected")
# Evaluation sorts every pair's score, and holds about a dozen arrays of them.
_PAIR_BYTES = 120
# The part of the budget that a batch of runs, and then one method on it, may take. The allocator needs the rest.
_BATCH_SHARE, _METHOD_SHARE = 0.2, 0.3

# None stands for the user's own generator.
Market = SimulationOptions | None


@dataclass(frozen=True)
class Plan:
    """Item ``i`` is run ``i % runs`` of market ``i // runs``, with each trial that the market is in.

    A market is simulated once, however many grids hold it and however many ODNI options are tried on it.
    """

    study: StudyOptions
    markets: dict[Market, list[Trial]]
    generator: OwnGenerator | None

    @classmethod
    def of(cls, study: StudyOptions, functions: Mapping[str, Function], generator: Function | None) -> "Plan":
        """`functions` holds the user's own methods by name, and `generator` is their own market."""
        markets: dict[Market, dict[Trial, None]] = {}
        for setting in study.settings:
            markets.setdefault(setting.simulation, {}).update(
                dict.fromkeys(trials(setting, study, functions))
            )
        for trial in trials(study.settings[0], study, functions):
            trial.check()
        # Markets of one size lie side by side, to share batches.
        order = sorted(markets, key=lambda each: (each.assets, each.length) if each else (), reverse=True)
        own = generator and OwnGenerator(str(study.generator), generator, study.seed)
        return cls(study, {market: list(markets[market]) for market in order}, own)

    def survey(self, compute: ComputeOptions) -> tuple[str, list[tuple[range, int]]]:
        """The device where this is called; and the items of each size of market, with how many fit in a batch."""
        device = resolve_device(compute.device)
        memory_bytes, spans, start = memory_budget(device, compute.memory), [], 0
        for (assets, rows), group in groupby(self.markets, self._size):
            # The user's runs are held twice while their blocks are joined.
            needs = [working_bytes(market) if market else 16 * rows * assets for market in group]
            each = max(needs) + _PAIR_BYTES * assets**2
            what = f"One run of {assets:,} assets and {rows:,} rows"
            require_memory(each / _BATCH_SHARE, memory_bytes, what)
            stop = start + len(needs) * self.study.runs
            spans.append(
                (range(start, stop), chunk_size(each, int(memory_bytes * _BATCH_SHARE), device, what))
            )
            start = stop
        return str(device), spans

    def versions(self, compute: ComputeOptions) -> list[str]:
        """A fingerprint of each of the user's own functions."""
        found = [self.generator.fingerprint] if self.generator else []
        market = self.study.settings[0].simulation
        if own := [trial for trial in self.markets[market] if not built_in(trial.method)]:
            device, memory_bytes = _resources(compute)
            returns = self._simulate([market], [0], device).returns
            found += [
                fingerprint(each.load(), each(Runs(returns), memory_bytes).scores.cpu().numpy())
                for each in own
            ]
        return found

    def run(self, compute: ComputeOptions, items: np.ndarray) -> Arrays:
        """`accuracy` as ``[item, trial, field]`` and `error` as ``[item, trial]``, for items of one span.

        The chunk that holds the first setting's run 0 also gives its `graph`, and its methods' `scores` and
        `selected` pairs.
        """
        device, memory_bytes = _resources(compute)
        pieces = list(
            in_chunks(lambda part: self._batch(items[part], device, memory_bytes), len(items), len(items))
        )
        example = {name: piece[name] for piece in pieces for name in EXAMPLE if name in piece}
        return example | {
            name: np.concatenate([piece[name] for piece in pieces]) for name in ("accuracy", "error")
        }

    def _size(self, market: Market) -> tuple[int, int]:
        sized = market or self.generator
        assert sized is not None
        return sized.assets, sized.length

    def _simulate(
        self, markets: Sequence[Market], numbers: Sequence[int], device: torch.device
    ) -> Simulation:
        if self.generator:
            return self.generator.draw(numbers, device)
        return simulate_batch(list(filter(None, markets)), numbers, self.study.seed, device)

    def _batch(self, items: np.ndarray, device: torch.device, memory_bytes: int) -> Arrays:
        markets, trials_of = list(self.markets), list(self.markets.values())
        cells, numbers = (part.tolist() for part in np.divmod(items, self.study.runs))
        batch = self._simulate([markets[cell] for cell in cells], numbers, device)
        every_run = Runs(batch.returns)
        places: dict[Trial, list[tuple[int, int]]] = {}
        for row, cell in enumerate(cells):
            for column, trial in enumerate(trials_of[cell]):
                places.setdefault(trial, []).append((row, column))
        accuracy = np.full((len(items), max(map(len, trials_of)), len(Accuracy._fields)), np.nan)
        error = np.full(accuracy.shape[:2], "", dtype=object)

        example_item = markets.index(self.study.settings[0].simulation) * self.study.runs
        example_row = items.tolist().index(example_item) if example_item in items else None
        example: dict[int, list[np.ndarray]] = {}

        def score(trial: Trial) -> None:
            # A trial that only some of these runs are in works on a copy of them, out of its own budget.
            whole = len(places[trial]) == len(items)
            size = len(items) if whole else max(1, memory_bytes // (4 * batch.returns[0].nbytes))
            for start in range(0, len(places[trial]), size):
                rows, columns = map(list, zip(*places[trial][start : start + size], strict=True))
                runs, graph = (
                    (every_run, batch.graph) if whole else (Runs(batch.returns[rows]), batch.graph[rows])
                )
                scores, selected, cutoff, message = trial(
                    runs, max(2**20, memory_bytes if whole else memory_bytes * 3 // 4)
                )
                grid = self.study.threshold_grid if selected is None else None
                judged = evaluate(scores, graph, selected=selected, threshold_grid=grid)
                if cutoff is not None:
                    judged = judged._replace(
                        threshold=cutoff.masked_fill(judged.threshold.isnan(), torch.nan)
                    )
                accuracy[rows, columns] = torch.stack(judged, -1).cpu().numpy()
                error[rows, columns] = message
                if example_row in rows:
                    at = rows.index(example_row)
                    chosen = scores[at] >= judged.threshold[at] if selected is None else selected[at]
                    example[columns[at]] = [scores[at].cpu().numpy(), chosen.cpu().numpy()]

        # On a CPU each method has all the cores in turn. Beside a GPU they are free for the other methods.
        beside = [trial for trial in places if trial.odni is None and device.type != "cpu"]
        memory_bytes //= 2 if 0 < len(beside) < len(places) else 1
        with ThreadPoolExecutor(1) as thread:
            started = thread.map(score, beside)
            for trial in places:
                if trial not in beside:
                    score(trial)
            list(started)

        found = {"accuracy": accuracy, "error": np.where(np.isnan(accuracy[..., -1]), error, "").astype(str)}
        if example_row is not None:
            # The first setting's trials lead its market's.
            by_method = [example[column] for column in range(len(self.study.methods))]
            found["scores"], found["selected"] = map(np.stack, zip(*by_method, strict=True))
            found["graph"] = batch.graph[example_row].cpu().numpy()
        return found


def _resources(compute: ComputeOptions) -> tuple[torch.device, int]:
    """The device, and one method's budget."""
    device = resolve_device(compute.device)
    return device, int(memory_budget(device, compute.memory) * _METHOD_SHARE)
