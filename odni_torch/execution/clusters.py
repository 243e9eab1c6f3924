"""Dask clusters: one started on this machine, or the user's own."""

import asyncio
import logging
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

import cryptography  # noqa: F401  (Security.temporary needs it, and its absence should show at once)
import dask
import torch
from distributed import Client, KilledWorker, Nanny, Scheduler, Security, SpecCluster
from distributed.utils import silence_logging_cmgr

from odni_torch.errors import InputError, OdniError, OdniWarning, require
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.workers import WorkerOptions

LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 15


@contextmanager
def open_cluster(
    options: WorkerOptions, compute: ComputeOptions
) -> Iterator[tuple[ComputeOptions, int, Executor]]:
    """What one task may use, the number of workers and their executor. A running cluster is left running."""
    with ExitStack() as stack:
        # Dask logs a traceback for each lost connection. What matters comes back as an exception.
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        if options.workers:
            environments, compute = share_machine(options.workers, compute)
            client = stack.enter_context(_local_client(environments))
        else:
            client = stack.enter_context(_connect(options))
        workers = options.workers or sum(client.nthreads().values())
        if not workers:
            warnings.warn(
                f"{options.scheduler} has no workers yet. Waiting for one.", OdniWarning, stacklevel=3
            )
        try:
            yield compute, max(workers, 1), client.get_executor(pure=False)
        except KilledWorker as error:
            raise OdniError(
                "one chunk killed several workers in turn. Lower the memory option (--memory)."
            ) from error
        except CancelledError as error:
            raise OdniError("the scheduler was lost. Run the same command again to resume.") from error


def share_machine(workers: int, compute: ComputeOptions) -> tuple[list[dict[str, str]], ComputeOptions]:
    """Each local worker's environment, and the device and memory of its tasks."""
    device = resolve_device(compute.device)
    threads = str(max(1, torch.get_num_threads() // workers))
    shared = {f"{library}_NUM_THREADS": threads for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
    if device.type != "cuda":
        share = memory_budget(device, compute.memory) // workers
        return [shared] * workers, ComputeOptions(device="cpu", memory=str(max(share, 2**20)))
    count = torch.cuda.device_count()
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")[:count]
    gpus = gpus if device.index is None else [gpus[device.index]]
    require(workers <= len(gpus), f"each worker takes a GPU. Ask for at most {len(gpus)}, or for device cpu.")
    return [shared | {"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus[:workers]], replace(compute, device="cuda")


class _Nanny(Nanny):
    """Starts a worker whose environment holds from its first instruction.

    Dask sets `env` only after the worker has imported the user's script, which may have started CUDA by then.
    A process inherits its parent's environment, so the nannies take turns to lend theirs to this one.
    """

    def __init__(self, scheduler: str, *, env: dict[str, str], turn: asyncio.Lock, **kwargs: Any) -> None:
        super().__init__(scheduler, env=env, **kwargs)
        self.pre_spawn_env, self._turn = self.env, turn

    async def instantiate(self) -> Any:
        async with self._turn:
            with _keeping_environment():
                started = asyncio.ensure_future(super().instantiate())
                while not (started.done() or self.is_alive()):
                    await asyncio.sleep(0.01)
        return await started


@contextmanager
def _keeping_environment() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _local_client(environments: list[dict[str, str]]) -> Iterator[Client]:
    # Whoever can reach a scheduler can run code as its owner. A throwaway key keeps this machine's other users out.
    security = Security.temporary()
    # Dask opens an HTTP port even without a dashboard, and by default on every interface.
    server = {"host": LOOPBACK, "protocol": "tls://", "security": security, "dashboard": False}
    server["dashboard_address"] = f"{LOOPBACK}:0"
    settings: dict[str, Any] = {
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        # Dask's own values would pin workers to one thread, and make them unmap every tensor that they free.
        "distributed.nanny.pre-spawn-environ": {},
    }
    with dask.config.set(settings), TemporaryDirectory(prefix="odni-") as scratch:
        worker = server | {
            "nthreads": 1,
            "turn": asyncio.Lock(),
            # Ctrl-C reaches the whole process group. The driver takes it, and closes the workers in order.
            "preload": ["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"],
            "memory_limit": 0,
            "local_directory": scratch,
            "silence_logs": logging.CRITICAL,
        }
        try:
            cluster = SpecCluster(
                scheduler={"cls": Scheduler, "options": server | {"port": 0}},
                workers={
                    k: {"cls": _Nanny, "options": worker | {"env": env}} for k, env in enumerate(environments)
                },
                security=security,
                silence_logs=logging.CRITICAL,
            )
        except RuntimeError as error:
            advice = 'Each imports your script, so keep its work under `if __name__ == "__main__":`.'
            raise OdniError(f"the workers did not start. {advice}") from error
        with cluster, Client(cluster, set_as_default=False) as client:
            yield client


def _connect(options: WorkerOptions) -> Client:
    files = {
        "tls_ca_file": options.tls_ca,
        "tls_client_cert": options.tls_cert,
        "tls_client_key": options.tls_key,
    }
    try:
        security = Security(**{name: str(file) for name, file in files.items() if file})
        # A client that fails for want of certificates takes half a minute to close, so look first.
        certified = security.get_connection_args("client")["ssl_context"] is not None
        require(certified or not str(options.scheduler).startswith("tls://"), "it needs tls_ca and tls_cert")
        return Client(options.scheduler, security=security, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        advice = "Check the address, that the scheduler is running, and the TLS files."
        raise InputError(f"cannot use the scheduler at {options.scheduler} ({error}). {advice}") from error
