"""Simulation and Monte Carlo studies."""

import numpy as np
import yardsticks

from benchmarks import Row, current, measure, seconds
from odni_torch import demo_market, encode, monte_carlo, simulate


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


def bench_traffic(device):
    runs = 20
    setup = f"y = odni.simulate(runs={runs}, device={device!r}).returns"
    work = "odni.fit(odni.encode(y)), odni.find_links(y)"
    took = current(work, setup, traffic=True)
    note = f"{took.moved / runs / 1e9:.2f} GB a run"
    yield Row(f"Encode, fit and test {runs} runs of n=10, T=10,000", took, note=note)


def bench_simulator(device):
    runs = 200 if device == "cpu" else 10_000
    simulate(length=100, device=device)
    took, peer = measure(lambda: simulate(runs=runs, device=device)), seconds(numpy_run, 2) * runs
    yield Row(f"Simulate {runs:,} runs, n=10, T=10,000", took, "NumPy loop", peer, "loop timed on one run")
    took = measure(lambda: simulate("independent", runs=100, links=22, device=device))
    yield Row("Simulate 100 runs with 22 tail triggers", took)
    wide = {"assets": 10_000, "length": 2520, "links": 1000, "late": 0.2, "device": device}
    yield Row(
        "Simulate a factor market, n=10,000, T=2,520", measure(lambda: simulate("factor_volatility", **wide))
    )
    yield Row("The demo market", seconds(demo_market, 3))


def bench_grids(device):
    took = measure(lambda: monte_carlo("robustness", device=device))
    job = "Four ODNI grids: 30 settings of 100 runs, simulated, fitted and scored"
    yield Row(
        job, took, "30 runs of the literal loop", 30 * literal_run_seconds(), "loop timed on three runs"
    )


def bench_many_runs(device):
    if device != "cpu":
        took = current(f"odni.monte_carlo(runs=10_000, device={device!r})", traffic=True)
        yield Row("The default study with 10,000 runs", took)
        return
    study = 'odni.monte_carlo(runs={}, methods=["odni"], simulation={{"length": 1000}}, memory="200MB", device="cpu")'
    imports = current(study.format(1)).peak
    for runs in (1000, 10_000):
        took = current(study.format(runs))
        note = f"{took.peak - imports:.0f} MB above a study of one run, on a budget of 200 MB"
        yield Row(f"{runs:,} runs of n=10, T=1,000, simulated, fitted and scored", took, note=note)
