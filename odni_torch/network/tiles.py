"""Cutting the fit and the test into tiles of targets, or batches of runs, that keep to a memory budget."""

import math
from collections.abc import Callable, Iterator
from itertools import chain

import torch
from torch import Tensor

from odni_torch.core.problems import Lagged
from odni_torch.core.solve import Solution, solve, uses_working_sets
from odni_torch.core.timing import Timing
from odni_torch.execution.chunks import CPU_PIECE_BYTES, Piece, chunk_size, in_chunks
from odni_torch.execution.threads import in_threads
from odni_torch.options.infer import InferOptions

# The fit is thousands of small operations, so it wants more problems at once than other work does.
_CPU_TILE_BYTES = 2 * CPU_PIECE_BYTES
_MOST_THREADS = 4


def fit_bytes(days: int, channels: int, rows: int, timing: Timing, options: InferOptions) -> tuple[int, int]:
    """Working memory that one run takes, and that each target channel with up to `rows` events adds."""
    columns = channels * len(timing.lags) + 1
    shared = days * (10 * columns + 6 * channels)
    if uses_working_sets(options, days - timing.first, columns):
        width = min(columns, rows + 32)
        return shared, 20 * days + 80 * columns + 32 * width * (rows + width)
    return shared, 10 * days + 30 * columns * (rows + 3 * columns)


def solve_tiles(
    lagged: Lagged,
    targets: Tensor,
    options: InferOptions,
    target_bytes: int,
    budget: int,
    start: Tensor | None = None,
) -> Iterator[tuple[Tensor, Solution]]:
    """Solve for the target channels `targets`, as many at a time as the budget allows."""

    def work(tile: slice) -> tuple[Tensor, Solution]:
        return targets[tile], solve(lagged, targets[tile], options, start)

    return side_by_side(work, len(targets), target_bytes, budget, targets.device, "Fitting targets")


def side_by_side(
    work: Callable[[slice], Piece],
    total: int,
    item_bytes: int,
    budget: int,
    device: torch.device,
    label: str | None,
    what: str = "fitting one target",
    cpu_bytes: int | None = None,
) -> Iterator[Piece]:
    """`work` over slices of ``range(total)``. A CPU's threads take one each, as torch shares small operations badly."""
    size = chunk_size(item_bytes, budget, device, what, cpu_bytes or _CPU_TILE_BYTES)
    cores = min(torch.get_num_threads(), _MOST_THREADS) if device.type == "cpu" else 1
    threads = max(1, min(cores, math.ceil(total / size), budget // (size * item_bytes)))

    # Even slices leave no small remainder, which would cost as many operations as a full slice.
    at_once = math.ceil(total / math.ceil(total / (size * threads)))

    def together(part: slice) -> list[Piece]:
        step = math.ceil((part.stop - part.start) / threads)
        return in_threads(
            work, [slice(at, min(at + step, part.stop)) for at in range(part.start, part.stop, step)]
        )

    return chain.from_iterable(in_chunks(together, total, at_once, label))
