"""Cutting a batch into pieces that fit a memory budget."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import torch

from odni_torch.errors import InputError
from odni_torch.execution.progress import progress_bar
from odni_torch.options.compute import format_size

Piece = TypeVar("Piece")

# On a CPU, larger pieces fall out of cache, and each temporary is then mapped and zeroed afresh.
CPU_PIECE_BYTES = 96 * 2**20
# For work that passes over the same piece many times, and so should stay in the last-level cache.
CACHE_BYTES = 24 * 2**20


class BudgetError(InputError):
    """A job cannot fit in its memory budget."""


def require_memory(needed: float, memory_bytes: int, what: str) -> None:
    """Refuse at once a job that cannot fit, with the size that it would need."""
    if needed > memory_bytes:
        raise BudgetError(
            f"{what} needs about {format_size(needed + 1e6)} of working memory, and the budget is "
            f"{format_size(memory_bytes)}. Raise the memory option (--memory), or use fewer assets or rows."
        )


def chunk_size(
    item_bytes: float, memory_bytes: int, device: torch.device, what: str, cpu_bytes: int = CPU_PIECE_BYTES
) -> int:
    """How many items of `item_bytes` each to work on at once. `what` names one item in a refusal."""
    require_memory(item_bytes, memory_bytes, what)
    room = min(memory_bytes, cpu_bytes) if device.type == "cpu" else memory_bytes
    return max(1, int(room // max(item_bytes, 1)))


def in_chunks(
    work: Callable[[slice], Piece], total: int, size: int, label: str | None = None
) -> Iterator[Piece]:
    """Yield `work` over slices of ``range(total)``, halving them when the device runs out of memory."""
    start = 0
    with progress_bar(total, label) as bar:
        while start < total:
            stop = min(start + size, total)
            try:
                piece = work(slice(start, stop))
            except torch.OutOfMemoryError:
                if stop - start == 1:
                    raise
                size = (stop - start) // 2
                continue
            bar.update(stop - start)
            start = stop
            yield piece
