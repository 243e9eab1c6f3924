"""Running a job's chunks in this process or on a Dask cluster, and resuming them from a store."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

import numpy as np

import odni_torch
from odni_torch.errors import InputError, require
from odni_torch.execution.progress import progress_bar
from odni_torch.execution.stores import Arrays, ChunkStore
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.workers import WorkerOptions


@dataclass
class Pool(Executor):
    """An executor that says what its tasks may use.

    Attributes
    ----------
    compute
        The device and memory of one task. A task resolves them itself, where it runs.
    workers
        How many tasks run at once.
    remote
        The cluster's executor. Without one, a task runs here and now, as it is submitted.
    """

    compute: ComputeOptions
    workers: int = 1
    remote: Executor | None = None

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        if self.remote:
            return self.remote.submit(_same_version, odni_torch.__version__, task, args, kwargs)
        future: Future = Future()
        try:
            future.set_result(task(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future

    def chunks(self, items: range, size: int) -> list[range]:
        """`items` in even chunks of at most `size`; on a cluster, enough of them to keep every worker busy."""
        count = min(len(items), max(-(-len(items) // size), 4 * self.workers if self.remote else 1))
        return [items[len(items) * k // count : len(items) * (k + 1) // count] for k in range(count)]


def _same_version(version: str, task: Callable[..., Any], args: tuple, kwargs: dict) -> Any:
    here = odni_torch.__version__
    require(
        here == version, f"a worker has odni_torch {here}, and this machine {version}. Install the same one."
    )
    return task(*args, **kwargs)


@contextmanager
def open_executor(
    options: WorkerOptions | None = None, compute: ComputeOptions | None = None
) -> Iterator[Pool]:
    """A context that gives the executor which `options` ask for, and stops any workers that it started."""
    options, compute = options or WorkerOptions(), compute or ComputeOptions()
    if not (options.workers or options.scheduler):
        yield Pool(compute)
        return
    try:
        from odni_torch.execution.clusters import open_cluster
    except ModuleNotFoundError as error:
        raise InputError(
            f"workers need {error.name}. In odni's source folder, run: pip install '.[cluster]'."
        ) from None
    with open_cluster(options, compute) as (per_task, workers, remote):
        yield Pool(per_task, workers, remote)


def run_chunks(
    work: Callable[[np.ndarray], Arrays],
    chunks: Sequence[Sequence[int]],
    executor: Executor,
    store: ChunkStore | None = None,
    label: str | None = None,
    apart: Collection[str] = (),
) -> Arrays:
    """Run `work` on each chunk of item numbers, and return its arrays joined in the order of those numbers.

    `work` gives NumPy arrays whose first axis is the items; for a cluster it must pickle. Items in `store` are not
    run again. Results come back to this process and are stored here, so workers need no shared disk. The arrays
    named in `apart` have any shape, come from one chunk only, and are returned as they are.
    """
    wanted = {item for chunk in chunks for item in chunk}
    done = [(items, arrays) for items, arrays in store or () if wanted.issuperset(items.tolist())]
    wanted.difference_update(*(items.tolist() for items, _ in done))
    left = (np.array([item for item in chunk if item in wanted], dtype=np.int64) for chunk in chunks)
    with progress_bar(len(wanted), label) as bar:
        for items, arrays in _as_finished(work, filter(len, left), executor):
            if store:
                store.put(items, arrays)
            done.append((items, arrays))
            bar.update(len(items))
    if not done:
        return {}
    order = np.concatenate([items for items, _ in done]).argsort()
    names = [name for name in done[0][1] if name not in apart]
    joined = {name: np.concatenate([arrays[name] for _, arrays in done])[order] for name in names}
    return joined | {name: arrays[name] for _, arrays in done for name in apart if name in arrays}


def _as_finished(
    work: Callable[[np.ndarray], Arrays], chunks: Iterable[np.ndarray], executor: Executor
) -> Iterator[tuple[np.ndarray, Arrays]]:
    pending: dict[Future, np.ndarray] = {}
    finished: SimpleQueue[Future] = SimpleQueue()

    def take() -> tuple[np.ndarray, Arrays]:
        future = finished.get()
        return pending.pop(future), future.result()

    try:
        for items in chunks:
            future = executor.submit(work, items)
            pending[future] = items
            future.add_done_callback(finished.put)
            # In this process a chunk is done at once, and must be stored before the next one starts.
            while not finished.empty():
                yield take()
        while pending:
            yield take()
    finally:
        for future in pending:
            future.cancel()
