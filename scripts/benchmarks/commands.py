"""Every command from a cold start, reading and writing included, beside the first release."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import odni_torch as odni
from benchmarks import Row, command, release_tree, seconds

_QUICK = ("inspect", "infer", "infer --tail scan", "predict", "systemic")
_REPEATED = ("predict --walk-forward", "validate", "connectedness", "monitor")
_BAYES = "monitor --method bayes"
# The first release has no such commands.
_NEW = ("systemic", "connectedness")


def python(*arguments, repeat=1):
    return seconds(
        lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), repeat
    )


def both(job, arguments, folder):
    """The row of one command. Each tree writes into a folder of its own, which stands for OUT in `arguments`."""

    def run(name, **tree):
        placed = (folder / name / each[4:] if each.startswith("OUT/") else each for each in arguments)
        return command(*placed, **tree)

    ours = run("current")
    if arguments[0] in _NEW:
        return Row(job, ours)
    theirs = run("released", tree=release_tree())
    return Row(job, ours, "0.1.0", theirs, f"0.1.0 peaks at {theirs.peak:.0f} MB")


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
            yield both(f"`odni {job}`, n={assets:,}, T={days:,}", [*job.split(), *inputs, *out, *on], folder)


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
            yield both(
                f"`odni {job}`", [*job.split(), "--out", f"OUT/{number}", "--device", device], Path(folder)
            )
