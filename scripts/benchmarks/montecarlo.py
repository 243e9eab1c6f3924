"""Simulation and Monte Carlo studies."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import yardsticks

from benchmarks import Row, seconds
from odni_torch.experiments import monte_carlo
from odni_torch.network import encode
from odni_torch.simulation import demo_market, simulate

CONFIGS = Path(__file__).resolve().parents[2] / "configs"


def literal_run_seconds():
    """The literal loop on one run of the benchmark, as the mean of three."""
    events = encode(simulate(runs=3, device="cpu").returns).numpy()
    return seconds(lambda: [yardsticks.literal_loop(run) for run in events]) / len(events)


def numpy_run(n=10, rows=10_500):
    """Eqs. 1-4 as a NumPy loop over the days of one run."""
    rng = np.random.default_rng(0)
    phi, a, b = rng.uniform(0, 0.01, (3, n, n))
    noise, y, variance = rng.standard_t(8, (rows, n)) * 0.75**0.5, np.zeros((rows + 1, n)), np.ones(n)
    for t in range(rows):
        gamma = np.sqrt(variance) * noise[t]
        y[t + 1] = phi @ y[t] + gamma
        variance = np.minimum(1 + a @ gamma**2 + b @ variance, 400)
    return y


def bench_simulator(device):
    runs = 200 if device == "cpu" else 10_000
    simulate(length=100, device=device)
    took, peer = seconds(lambda: simulate(runs=runs, device=device)), seconds(numpy_run, 2) * runs
    yield Row(f"Simulate {runs:,} runs, n=10, T=10,000", took, "NumPy loop", peer, "loop timed on one run")
    took = seconds(lambda: simulate("independent", runs=100, links=22, device=device))
    yield Row("Simulate 100 runs with 22 tail triggers", took)
    wide = {"assets": 10_000, "length": 2520, "links": 1000, "late": 0.2, "device": device}
    yield Row(
        "Simulate a factor market, n=10,000, T=2,520", seconds(lambda: simulate("factor_volatility", **wide))
    )
    yield Row("The demo market", seconds(demo_market, 3))


def bench_grids(device):
    took = seconds(lambda: monte_carlo(CONFIGS / "robustness.toml", device=device))
    job = "Four ODNI grids: 30 settings of 100 runs, simulated, fitted and scored"
    yield Row(
        job, took, "30 runs of the literal loop", 30 * literal_run_seconds(), "loop timed on three runs"
    )


def measured_study(runs, length, memory, device):
    """Seconds, and megabytes of host memory above the imports."""
    before = psutil.Process().memory_info().rss
    study = {"runs": runs, "methods": ["odni"], "simulation": {"length": length}}
    took = seconds(lambda: monte_carlo(memory=memory, device=device, **study))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return took, (peak - before) / 1e6


def bench_many_runs(device):
    length, memory = (1000, "200MB") if device == "cpu" else (10_000, None)
    for runs in (1000, 10_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            took, used = pool.submit(measured_study, runs, length, memory, device).result()
        note = f"{used:.0f}MB above the imports, on a budget of {memory}" if memory else ""
        yield Row(f"{runs:,} runs of n=10, T={length:,}, simulated, fitted and scored", took, note=note)
