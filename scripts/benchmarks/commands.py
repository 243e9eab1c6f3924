"""Every command from a cold start, file reading and writing included, on a small and a large input."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import odni_torch as odni
from benchmarks import Row, seconds

CONFIGS = Path(__file__).resolve().parents[2] / "configs"


def python(*arguments, repeat=1):
    return seconds(
        lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True),
        repeat,
    )


def bench_help(device):
    ours, bare = python("-m", "odni_torch", "--help", repeat=7), python("-c", "import cyclopts", repeat=7)
    yield Row("`odni --help`", ours, "importing cyclopts", bare, f"takes {ours / bare:.1f}x")


def commands(device, assets, days, heavy):
    returns = (
        odni.simulate("regimes", assets=assets, length=days, links=assets // 2, seed=assets)
        .returns[0]
        .numpy()
    )
    prices = pd.DataFrame(
        100 * np.exp(returns.cumsum(0)), pd.bdate_range("2005-01-03", periods=days, name="date")
    )
    with tempfile.TemporaryDirectory() as name:
        folder, on = Path(name), ["--device", device]
        file, index = folder / "prices.csv", folder / "index.csv"
        prices.add_prefix("S").round(4).to_csv(file)
        prices.mean(axis=1).rename("Close").to_csv(index)
        jobs = {
            "inspect": [file],
            "infer": [file, *on],
            "infer --tail scan": [file, *on],
            "predict": [file, *on],
        }
        if heavy:
            jobs |= {"predict --walk-forward": [file, *on], "validate": [file, *on]}
            jobs |= {"monitor --method odni": [file, *on], "monitor --method bayes": [file]}
            jobs["forecast"] = [folder / "monitor --method bayes", index]
        for job, arguments in jobs.items():
            command, *flags = job.split()
            out = [] if command == "inspect" else ["--out", folder / job]
            yield Row(
                f"`odni {job}`, n={assets:,}, T={days:,}",
                python("-m", "odni_torch", command, *arguments, *flags, *out),
            )


def bench_small(device):
    yield from commands(device, 8, 1500, heavy=True)


def bench_medium(device):
    yield from commands(device, 45, 2000, heavy=True)


def bench_large(device):
    yield from commands(device, 800, 3000, heavy=False)


def bench_studies(device):
    with tempfile.TemporaryDirectory() as folder:
        for job, arguments in {
            "simulate": ["simulate"],
            "run configs/representative.toml": ["run", CONFIGS / "representative.toml"],
            "run configs/benchmark.toml": ["run", CONFIGS / "benchmark.toml"],
            "run configs/fx.toml": ["run", CONFIGS / "fx.toml"],
        }.items():
            out = Path(folder, str(len(job)))
            yield Row(
                f"`odni {job}`", python("-m", "odni_torch", *arguments, "--out", out, "--device", device)
            )
