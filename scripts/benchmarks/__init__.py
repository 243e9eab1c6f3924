"""What the benchmark groups share: the row, the clocks, the last release and the real panels' folder."""

import io
import json
import os
import platform
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd
import psutil
import torch
import yardsticks

import odni_torch as odni
from odni_torch.execution.threads import torch_threads

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "3ffce88"
DATA = Path(os.environ.get("ODNI_DATA", ROOT.parent / "shared" / "data"))
STAND_IN = "" if DATA.is_dir() else "simulated data; "
_COLUMNS = ("Job", "Seconds", "Beside", "Its seconds", "Speed-up", "Peak MB", "GB moved", "Launches", "Note")
HEADER = f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|"

_SNIPPET = """
import json, sys
import odni_torch as odni
import torch, yardsticks
setup, statement, repeat, traffic = json.loads(sys.argv[1])
names = {"odni": odni, "torch": torch}
exec(setup, names)
def call():
    exec(statement, names)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
took = yardsticks.seconds(call, repeat)
torch.set_num_threads(1)
print(json.dumps([took, *(yardsticks.bytes_moved(call) if traffic else ())]))
"""
# Runs every loop that numba compiles on first use.
COMPILE = """
returns = odni.demo_market()[0].iloc[:120, :3]
odni.monitor(returns, method="bayes"), odni.baseline(returns, "dcc"), odni.baseline(returns, "clayton")
"""
# The last release has none of these loops.
COMPILE_NEWER = """
odni.connectedness(returns, quantile=0.5)
odni.validate(odni.demo_market()[0].iloc[:1000, :3], surrogates=1, bootstrap=0)
"""


class Timing(float):
    """Seconds, with the bytes `moved`, the tensor operations (`launches`) and the `peak` MB, where known."""

    def __new__(cls, seconds, moved=None, launches=None, peak=None):
        timing = super().__new__(cls, seconds)
        timing.moved, timing.launches, timing.peak = moved, launches, peak
        return timing


class PeakMemory:
    """The most `megabytes` that a process has held since now, sampled every 10 ms. The default is this one."""

    def __init__(self, pid=None):
        self._process, self.megabytes = psutil.Process(pid), 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        with suppress(psutil.Error):
            while True:
                self.megabytes = max(self.megabytes, self._process.memory_info().rss / 1e6)
                time.sleep(0.01)


@dataclass
class Row:
    """A line of the table. Give `seconds` as a `Timing` to fill in its bytes moved and launches."""

    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""

    def line(self, peak):
        """`peak` stands in for a time that was taken in this process."""
        ours = self.seconds if isinstance(self.seconds, Timing) else Timing(self.seconds)
        peer = (
            [figure(self.peer_seconds), f"{figure(self.peer_seconds / ours)}x"]
            if self.peer_seconds
            else ["", ""]
        )
        traffic = [figure(ours.moved / 1e9), f"{ours.launches:,}"] if ours.launches else ["", ""]
        cells = [self.job, figure(ours), self.peer, *peer, f"{ours.peak or peak:.0f}", *traffic, self.note]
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


def measure(call, repeat=1):
    """As `seconds`, and one more call counts the bytes that its tensor operations move, and their number."""
    took = seconds(call, repeat)
    with torch_threads(1):  # work that is handed to other threads would go uncounted
        return Timing(took, *yardsticks.bytes_moved(call))


def current(statement, setup="", repeat=1, traffic=False, tree=ROOT):
    """Time `statement` after `setup` in a new process. Both are source text, and may use `odni` and `torch`.

    With `traffic`, one more call counts bytes moved and launches.
    """
    job = json.dumps([textwrap.dedent(setup), textwrap.dedent(statement), repeat, traffic])
    printed, peak = _python(tree, "-c", _SNIPPET, job)
    return Timing(*json.loads(printed.splitlines()[-1]), peak=peak)


def released(statement, setup="", repeat=1, traffic=False):
    """As `current`, in a checkout of the last release."""
    return current(statement, setup, repeat, traffic, release_tree())


def beside_release(job, statement, setup="", repeat=1, note=""):
    """The row of a statement that runs as it is in this tree and in the last release."""
    ours, theirs = current(statement, setup, repeat), released(statement, setup, repeat)
    return Row(job, ours, RELEASE, theirs, f"{note}{'; ' * bool(note)}which peaks at {theirs.peak:.0f} MB")


def command(*arguments, tree=ROOT):
    """Time ``odni ARGUMENTS`` from a cold start. Pass ``tree=release_tree()`` for the last release."""
    start = time.perf_counter()
    _, peak = _python(tree, "-m", "odni_torch", *arguments)
    return Timing(time.perf_counter() - start, peak=peak)


@cache
def release_tree():
    """A checkout of the last release. It is compiled once and kept, so that no row is charged for that."""
    tree = ROOT / "build" / RELEASE
    if not tree.is_dir():
        tree.parent.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "archive", "--format=zip", RELEASE], cwd=ROOT)
        staging = tempfile.mkdtemp(dir=tree.parent)
        zipfile.ZipFile(io.BytesIO(archive)).extractall(staging)
        Path(staging).rename(tree)
        _python(tree, "-m", "compileall", "-q", "odni_torch")
        current(COMPILE, tree=tree)
    return tree


def _python(tree, *arguments):
    """What Python prints when run in `tree`, and its peak memory."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tree), str(ROOT / "scripts")])}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], cwd=tree, env=environment, **pipes
    ) as child:
        peak = PeakMemory(child.pid)
        printed, errors = child.communicate()
    if child.returncode:
        raise RuntimeError(f"the benchmark failed in {tree}:\n{errors}")
    return printed, peak.megabytes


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
