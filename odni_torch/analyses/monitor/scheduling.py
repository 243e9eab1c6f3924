"""Windows' networks, spread over this process's threads, or over a cluster."""

import os
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np

from odni_torch.analyses.monitor.windows import Windows
from odni_torch.execution.executors import Pool, open_executor, run_chunks
from odni_torch.execution.stores import Arrays, ChunkStore
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.workers import WorkerOptions

# Python holds the GIL between kernels, so more threads than this gain little. Workers scale further.
_MOST_THREADS = 4
# Every chunk measures the day before it again, for its first distance.
_LEAST_WINDOWS = 8
_PAIRS_A_CHUNK, _PAIRS_A_GPU_CHUNK = 2**18, 2**24

# The work for a chunk, the most windows in one, and how many threads to run here.
Plan = tuple[Callable[[np.ndarray], Arrays], int, int]


def measure(
    windows: Windows,
    ends: np.ndarray,
    compute: ComputeOptions,
    workers: WorkerOptions,
    store: ChunkStore | None,
) -> Arrays:
    """The figures of the windows that end on these rows."""
    with ExitStack() as stack:
        pool = stack.enter_context(open_executor(workers, compute))
        most = 1 if pool.remote else min(max(1, len(ends) // _LEAST_WINDOWS), _MOST_THREADS)
        odni = windows.options.method == "odni"
        work, size, threads = _plan_odni(windows, pool, most, stack) if odni else _plan_bayes(windows, most)
        executor: Executor = stack.enter_context(ThreadPoolExecutor(threads)) if threads > 1 else pool
        shares = np.array_split(ends, threads)
        chunks = [share[chunk].tolist() for share in shares for chunk in pool.chunks(range(len(share)), size)]
        # A job of one chunk has nothing to resume.
        return run_chunks(work, chunks, executor, store if len(chunks) > 1 else None, "Windows")


# A method is imported once there is work for it: bayes never loads torch, nor does an idle rerun.
def _plan_bayes(windows: Windows, most: int) -> Plan:
    from odni_torch.analyses.monitor import bayes

    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = int(limit) if limit.isdigit() else os.cpu_count() or 1
    size = min(max(_LEAST_WINDOWS, _PAIRS_A_CHUNK // len(windows.assets) ** 2), 64)
    return partial(bayes.measure, windows), size, max(1, min(cores, most))


def _plan_odni(windows: Windows, pool: Pool, most: int, stack: ExitStack) -> Plan:
    import torch

    from odni_torch.analyses.monitor import pairwise
    from odni_torch.execution.devices import memory_budget, resolve_device
    from odni_torch.execution.threads import torch_threads

    compute, cores, threads = pool.compute, torch.get_num_threads(), 1
    assets = int(windows.members[windows.have_network(np.arange(len(windows.members)))].sum(1).max())
    # A cluster's tasks choose their own device, and its chunks are cut to keep the workers busy.
    on_cpu = not pool.remote and (device := resolve_device(compute.device)).type == "cpu"
    if on_cpu and min(cores, most) > 1:
        # A window's tensors are too small for torch to share out well, so each thread takes whole chunks.
        memory_bytes = memory_budget(device, compute.memory)
        threads = max(
            1, min(cores, most, memory_bytes // pairwise.window_bytes(windows.options.days, assets))
        )
        compute = ComputeOptions(device="cpu", memory=str(max(memory_bytes // threads, 2**20)))
        stack.enter_context(torch_threads(cores // threads))
    pairs = _PAIRS_A_CHUNK if on_cpu else _PAIRS_A_GPU_CHUNK
    return partial(pairwise.measure, windows, compute), max(49, pairs // assets**2), threads
