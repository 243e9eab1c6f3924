"""Every command from a cold start, reading and writing included, beside the import of torch."""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import odni_torch as odni
from benchmarks import Row, command, seconds

_QUICK = ("inspect", "infer", "infer --tail scan", "predict", "systemic", "stress", "compare")
_REPEATED = ("predict --walk-forward", "validate", "connectedness", "monitor")
# The flags without which a command has no question.
_QUESTIONS = {
    "stress": ["--portfolio", "S0=50000,S1=30000,S2=-20000"],
    "compare": ["--before", "2005-01-01", "2007-12-31", "--during", "2008-01-01", "2010-09-30"],
}
_BAYES = "monitor --method bayes"


def python(*arguments, repeat=1):
    return seconds(
        lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), repeat
    )


@cache
def torch_import():
    return python("-c", "import torch", repeat=3)


def timed(job, arguments, folder):
    """The row of one command. OUT in `arguments` stands for `folder`."""
    took = command(*(folder / each[4:] if each.startswith("OUT/") else each for each in arguments))
    return Row(job, took, "importing torch", torch_import(), f"takes {took / torch_import():.1f}x")


def bench_help(device):
    ours, bare = python("-m", "odni_torch", "--help", repeat=7), python("-c", "import cyclopts", repeat=7)
    yield Row("`odni --help`", ours, "importing cyclopts", bare, f"takes {ours / bare:.1f}x")


def commands(device, assets, days, jobs):
    """The rows of `jobs` on one simulated price file."""
    market = odni.simulate(
        "regimes", assets=assets, length=days, links=assets // 2, seed=assets, device="cpu"
    )
    dates = pd.bdate_range("2005-01-03", periods=days, name="date")
    prices = pd.DataFrame(100 * np.exp(market.returns[0].numpy().cumsum(0)), dates)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file, index = str(folder / "prices.csv"), str(folder / "index.csv")
        prices.add_prefix("S").round(4).to_csv(file)
        prices.mean(axis=1).rename("Close").to_csv(index)
        for job in jobs:
            inputs = [f"OUT/{_BAYES}", index] if job == "forecast" else [file]
            out = [] if job == "inspect" else ["--out", f"OUT/{job}"]
            on = [] if job in ("inspect", "forecast", _BAYES) else ["--device", device]
            arguments = [*job.split(), *inputs, *_QUESTIONS.get(job, ()), *out, *on]
            yield timed(f"`odni {job}`, n={assets:,}, T={days:,}", arguments, folder)


def bench_small(device):
    yield from commands(device, 8, 1500, [*_QUICK, *_REPEATED, _BAYES, "forecast"])


def bench_medium(device):
    yield from commands(device, 45, 2000, [*_QUICK, *_REPEATED])


def bench_large(device):
    yield from commands(device, 800, 3000, _QUICK)


def bench_studies(device):
    jobs = [
        "simulate",
        "run configs/representative.toml",
        "run configs/benchmark.toml --methods odni,odni_fdr",
        "run configs/benchmark.toml",
        "run configs/fx.toml",
    ]
    with tempfile.TemporaryDirectory() as folder:
        for number, job in enumerate(jobs):
            yield timed(
                f"`odni {job}`", [*job.split(), "--out", f"OUT/{number}", "--device", device], Path(folder)
            )
