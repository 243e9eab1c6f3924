"""Which processes or machines share a job."""

import re
from dataclasses import dataclass
from pathlib import Path

from odni_torch.errors import require
from odni_torch.options.base import Count, Options


@dataclass(frozen=True, kw_only=True)
class WorkerOptions(Options):
    """Where the chunks of a job run. By default that is this process. It never changes the result.

    Parameters
    ----------
    workers
        Start this many workers on this machine: one per GPU, or sharing the CPU's cores and memory.
    scheduler
        Address of a running Dask scheduler, such as tls://host:8786.
    tls_ca
        Certificate of the authority that signed the cluster's certificates.
    tls_cert
        This client's certificate.
    tls_key
        This client's private key, if tls_cert does not hold it.
    """

    workers: Count | None = None
    scheduler: str | None = None
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        address = self.scheduler is None or re.fullmatch(r"(tcp://|tls://)?[^/\s]+:\d{1,5}", self.scheduler)
        require(address, f"scheduler {self.scheduler!r} is not an address. Write it like tls://host:8786.")
        require(not (self.workers and self.scheduler), "give workers or scheduler, not both.")
        if files := [file for file in (self.tls_ca, self.tls_cert, self.tls_key) if file]:
            require(self.tls_ca and self.tls_cert, "TLS needs both tls_ca and tls_cert.")
            encrypted = str(self.scheduler).startswith("tls://")
            require(encrypted, "TLS files need a scheduler address that starts with tls://.")
            for file in files:
                require(Path(file).is_file(), f"{file}: no such file. Check the path.")

    @classmethod
    def of(cls, workers: "int | WorkerOptions | None") -> "WorkerOptions":
        """What a verb's `workers` argument asks for."""
        return workers if isinstance(workers, WorkerOptions) else cls(workers=workers)
