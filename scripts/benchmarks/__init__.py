"""What the benchmark groups share: the row, the clock and the real panels' folder."""

import os
import platform
import resource
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
import yardsticks

import odni_torch as odni

DATA = Path(os.environ.get("ODNI_DATA", Path(__file__).resolve().parents[3] / "shared" / "data"))
STAND_IN = "" if DATA.is_dir() else "simulated data; "
HEADER = "| Job | Seconds | Beside | Its seconds | Speed-up | Peak MB | Note |\n|---|---|---|---|---|---|---|"


@dataclass
class Row:
    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""

    def line(self):
        peak = max(
            resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )
        peak /= 1e6 if sys.platform == "darwin" else 1e3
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


def warm_up(device):
    """Start a GPU and load its kernels, which no row should be charged for."""
    if device != "cpu":
        odni.infer(odni.simulate("factor", assets=70, length=500, links=20).returns[0], device=device)


def indices():
    """The paper's 11 indices on their common days, or a simulated market of that size."""
    if STAND_IN:
        return pd.DataFrame(
            odni.simulate("factor_volatility", assets=11, length=6685, links=8).returns[0].numpy()
        )
    return odni.read_panel(
        DATA / "panels" / "indices_stooq_11.csv.gz", odni.ReadOptions(calendar="common")
    ).returns
