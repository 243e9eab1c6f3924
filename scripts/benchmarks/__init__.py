"""What the benchmark groups share: the row, the clock and the real panels' folder."""

import os
import platform
import resource
import sys
from dataclasses import dataclass
from pathlib import Path

import torch
import yardsticks

DATA = Path(os.environ.get("ODNI_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))
HEADER = "| Job | Seconds | Beside | Its seconds | Speed-up | Peak MB | Note |\n|---|---|---|---|---|---|---|"


@dataclass
class Row:
    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""

    def line(self):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        peer = ["", ""]
        if self.peer_seconds:
            peer = [figure(self.peer_seconds), f"{figure(self.peer_seconds / self.seconds)}x"]
        cells = [self.job, figure(self.seconds), self.peer, *peer, f"{peak:.0f}", self.note]
        return f"| {' | '.join(cells)} |"


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def seconds(call, repeat=1):
    """Best wall time of `call`, waiting for any GPU work that it started."""

    def finished():
        call()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()

    return yardsticks.seconds(finished, repeat)


def machine(device):
    name = torch.cuda.get_device_name(device) if device.startswith("cuda") else platform.machine()
    return f"{name}, {torch.get_num_threads()} threads, torch {torch.__version__}"
