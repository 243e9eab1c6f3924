"""Cutting the fit into tiles of targets that keep to a memory budget."""

from collections.abc import Iterator

from torch import Tensor

from odni_torch.core.indicators import ROWS_AT_ONCE
from odni_torch.core.problems import Lagged
from odni_torch.core.solve import Solution, solve, uses_working_sets
from odni_torch.core.timing import Timing
from odni_torch.execution.chunks import CPU_PIECE_BYTES
from odni_torch.execution.threads import side_by_side
from odni_torch.options.infer import InferOptions

# The fit is thousands of small operations, so it wants more problems at once than other work does.
FIT_PIECE_BYTES = 2 * CPU_PIECE_BYTES
_USUAL_PIECE_BYTES = 75 * 2**20


def fit_bytes(days: int, channels: int, rows: int, timing: Timing, options: InferOptions) -> tuple[int, int]:
    """Working memory that one run takes, and that each target channel with up to `rows` events adds."""
    columns = channels * len(timing.lags) + 1
    shared = days * (10 * columns + 6 * channels)
    if uses_working_sets(options, days - timing.first, columns):
        width = min(columns, rows + 32)
        return shared, 20 * days + 56 * columns + 32 * width * (rows + width)
    return shared, 10 * days + 30 * columns * (rows + 3 * columns)


def solve_tiles(
    lagged: Lagged,
    targets: Tensor,
    options: InferOptions,
    target_bytes: int,
    memory_bytes: int,
    start: Tensor | None = None,
) -> Iterator[tuple[Tensor, Solution]]:
    """Solve for the target channels `targets`, as many at a time as the budget allows."""

    def work(tile: slice) -> tuple[Tensor, Solution]:
        return targets[tile], solve(lagged, targets[tile], options, start)

    piece, (_, days, columns) = FIT_PIECE_BYTES, lagged.sources.shape
    if uses_working_sets(options, days, lagged.columns.stop):
        # A usual target takes far less than the bound, and its prices are summed fastest in whole blocks.
        blocks = _USUAL_PIECE_BYTES // (36 * columns + 70 * days) // ROWS_AT_ONCE
        piece = blocks * ROWS_AT_ONCE * target_bytes or piece
    return side_by_side(
        work,
        len(targets),
        target_bytes,
        memory_bytes,
        targets.device,
        "Fitting targets",
        "fitting one target",
        piece,
    )
