"""The baselines over the benchmark's 100 runs (10 assets, 10,000 days), beside other packages."""

from importlib.util import find_spec
from itertools import combinations

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks import Row, measure, seconds
from odni_torch.baselines import METHODS
from odni_torch.simulation import simulate

RUNS = 100


def beside(device, method, peer, package, call, sample):
    """The peer runs on one thread and is credited with perfect scaling over the cores that ours may use."""
    # Percent, since arch's optimiser stalls on small numbers.
    y = 100 * simulate(runs=RUNS, device=device).returns
    METHODS[method](y[:1])
    job, ours = f"{method}, {RUNS} runs", measure(lambda: METHODS[method](y), repeat=2)
    if not find_spec(package):
        return Row(job, ours)
    runs, cores = y[:sample].cpu().numpy(), torch.get_num_threads()
    call(runs[0, :500])
    with threadpool_limits(1):
        theirs = seconds(lambda: [call(run) for run in runs]) * RUNS / sample / cores
    return Row(
        job, ours, peer, theirs, f"peer: {sample} runs on one thread, scaled and divided by {cores} cores"
    )


def fit_pymgarch(y):
    import pymgarch

    pymgarch.DCC().fit(y, compute_se=False)


def fit_pyvinecopulib(y):
    import pyvinecopulib as vines

    u = vines.to_pseudo_obs(y)
    for pair in combinations(range(y.shape[1]), 2):
        vines.Bicop(family=vines.BicopFamily.clayton).fit(np.asfortranarray(u[:, pair]))


def fit_statsmodels(y):
    from statsmodels.tsa.api import VAR

    return VAR(y).fit(1).tvalues


def numpy_covar(y):
    distress = -y >= np.quantile(-y, 0.95, axis=0)
    return [np.quantile(-y[days], 0.95, axis=0) for days in distress.T]


def bench_dcc(device):
    yield beside(device, "dcc", "pymgarch, without standard errors", "pymgarch", fit_pymgarch, 8)


def bench_clayton(device):
    yield beside(device, "clayton", "pyvinecopulib", "pyvinecopulib", fit_pyvinecopulib, 4)


def bench_var(device):
    yield beside(device, "var", "statsmodels", "statsmodels", fit_statsmodels, 50)


def bench_covar(device):
    yield beside(device, "covar", "NumPy loop", "numpy", numpy_covar, 50)
