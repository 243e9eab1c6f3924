"""Sharing the CPU's cores among whole pieces of work.

torch shares each operation among its threads, which then wait for one another. On small tensors that gains little,
and one other busy program can make it ten times slower. Threads that take whole pieces never wait.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

import torch

from odni_torch.execution.chunks import BudgetError, chunk_size, in_chunks
from odni_torch.execution.progress import progress_bar

Item = TypeVar("Item")
Piece = TypeVar("Piece")

# Python runs between tensor operations, on one thread at a time, so further threads would queue for it.
_MOST_TENSOR_THREADS = 4


@contextmanager
def torch_threads(count: int | None = None) -> Iterator[None]:
    """Within this block torch uses `count` threads, if given. Afterwards it uses as many as before."""
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(count or before)
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _sharing(threads: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose threads divide torch's among them. torch's setting is kept."""
    share = torch.get_num_threads() // threads

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call resets its count, so it must not come later
        torch.set_num_threads(share)

    # The caller keeps one thread meanwhile. Each of its own operations would wake more, which then spin on the cores.
    with torch_threads(1), ThreadPoolExecutor(threads, initializer=take_share) as pool:
        yield pool


def in_threads(work: Callable[[Item], Piece], items: Iterable[Item], most: int | None = None) -> list[Piece]:
    """`work` on each item, on up to `most` threads."""
    items, cores = list(items), torch.get_num_threads()
    threads = min(cores, len(items), most or cores)
    if threads <= 1:
        return [work(item) for item in items]
    with _sharing(threads) as pool:
        return list(pool.map(work, items))


def _even_slices(total: int, count: int) -> list[slice]:
    return [slice(total * k // count, total * (k + 1) // count) for k in range(count)]


def in_shares(
    work: Callable[[slice, int], Piece], total: int, memory_bytes: int, device: torch.device
) -> list[Piece]:
    """``work(runs, memory_bytes)`` over slices of ``range(total)``: side by side on a CPU, and as one on a GPU."""
    threads = min(torch.get_num_threads(), total, _MOST_TENSOR_THREADS) if device.type == "cpu" else 1
    if threads > 1:
        # A few slices for each thread, so that none is left alone with much to do.
        slices = _even_slices(total, min(total, 4 * threads))
        try:
            return in_threads(lambda runs: work(runs, memory_bytes // threads), slices, threads)
        except BudgetError:
            pass  # the whole budget may still hold one run
    return [work(slice(0, total), memory_bytes)]


def side_by_side(
    work: Callable[[slice], Piece],
    total: int,
    item_bytes: int,
    memory_bytes: int,
    device: torch.device,
    label: str | None,
    what: str,
    cpu_bytes: int,
) -> Iterator[Piece]:
    """`work` over slices of ``range(total)``. A CPU's threads take one each, of up to `cpu_bytes`.

    `label` names the progress bar, and `what` one item in a refusal.
    """
    size = chunk_size(item_bytes, memory_bytes, device, what, cpu_bytes)
    cores = min(torch.get_num_threads(), _MOST_TENSOR_THREADS) if device.type == "cpu" else 1
    threads = max(1, min(cores, math.ceil(total / size), memory_bytes // (size * item_bytes)))
    # Even slices leave no small remainder, which would cost as many operations as a full slice.
    count = min(total, threads * math.ceil(total / (size * threads)))
    if threads == 1:
        yield from in_chunks(work, total, math.ceil(total / count), label)
        return
    slices = _even_slices(total, count)
    with _sharing(threads) as pool, progress_bar(total, label) as bar:
        # Enough slices wait that no thread idles, and few enough that memory stays flat and Ctrl-C is prompt.
        submitted = (pool.submit(work, part) for part in slices)
        ahead = deque(islice(submitted, 2 * threads))
        for part in slices:
            piece = ahead.popleft().result()
            ahead.extend(islice(submitted, 1))
            bar.update(part.stop - part.start)
            yield piece
