"""The Clayton lower-tail network: one maximum-likelihood copula per pair of assets (Eq. 27)."""

import math
from itertools import product

import numpy as np
import torch

from odni_torch.baselines.batches import Returns, Scores, without_loops
from odni_torch.execution.kernels import kernel
from odni_torch.execution.threads import in_threads

# Below this, 2 ** (-1 / theta) underflows to zero anyway.
_LEAST_THETA = 1e-3
# pyvinecopulib's bound too. The likelihood of two identical series has no maximum.
_MOST_THETA = 28.0
_LEAST_DAYS = 3


def clayton(y: Returns) -> Scores:
    """Lower tail dependence ``2 ** (-1 / theta)`` of each pair; 0 without positive dependence."""
    return without_loops(torch.from_numpy(_tail_dependence(clayton_theta(y))).to(y.device))


def clayton_theta(y: Returns) -> np.ndarray:
    """Each pair's parameter, ``[run, asset, asset]``, from ranks over the days that the two share."""
    series = np.ascontiguousarray(y.detach().mT.cpu().numpy(), dtype=np.float64)
    runs, assets, days = series.shape
    orders = in_threads(np.argsort, series)
    # Tied values share a mean rank, so twice a rank is whole.
    logs = np.log(np.arange(2.0 * days + 3).clip(min=1))
    theta = np.zeros((runs, assets, assets))

    def fit_row(task: tuple[int, int]) -> None:
        run, asset = task
        _fit_row(series[run], orders[run], logs, asset, theta[run])

    in_threads(fit_row, product(range(runs), range(1, assets)))
    return theta


def _tail_dependence(theta: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", under="ignore"):
        return np.exp2(-1 / theta)


@kernel()
def _fit_row(series: np.ndarray, order: np.ndarray, logs: np.ndarray, i: int, theta: np.ndarray) -> None:
    complete = ~np.isnan(series[i])
    own = _minus_log_ranks(series[i], order[i], complete, logs)
    for j in range(i):
        shared = complete & ~np.isnan(series[j])
        a = own if shared.sum() == len(own) else _minus_log_ranks(series[i], order[i], shared, logs)
        b = _minus_log_ranks(series[j], order[j], shared, logs)
        usable = len(a) >= _LEAST_DAYS and (a != a[0]).any() and (b != b[0]).any()
        theta[i, j] = theta[j, i] = _maximise(a, b) if usable else np.nan


@kernel()
def _minus_log_ranks(values: np.ndarray, order: np.ndarray, keep: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """``-log(rank / (count + 1))`` of the kept days, in date order."""
    kept = order if keep.all() else order[keep[order]]
    out = np.empty(len(values))
    start = 0
    while start < len(kept):
        stop = start + 1
        while stop < len(kept) and values[kept[stop]] == values[kept[start]]:
            stop += 1
        for tied in range(start, stop):
            out[kept[tied]] = logs[2 * len(kept) + 2] - logs[start + stop + 1]
        start = stop
    return out if len(kept) == len(values) else out[keep]


@kernel()
def _maximise(a: np.ndarray, b: np.ndarray) -> float:
    """Newton's method on the score, kept inside a bracket that the score's sign narrows."""
    # The score at independence, where the copula's own formula is 0/0; its variance there is 1.
    theta = ((1 - a) * (1 - b)).mean()
    if theta <= 0:
        return 0.0
    low, high = 0.0, np.inf
    for _ in range(100):
        theta = min(max(theta, _LEAST_THETA), _MOST_THETA)
        slope, curvature = _derivatives(a, b, theta)
        if slope > 0:
            low = theta
        else:
            high = theta
        if high == _LEAST_THETA:
            return 0.0
        if low == _MOST_THETA:
            return low
        step = -slope / curvature
        if curvature < 0 and abs(step) < 1e-4 * (1 + theta):
            # Convergence is quadratic, so this last step leaves an error near 1e-8.
            return min(max(theta + step, 0.0), _MOST_THETA)
        theta = theta + step if low < theta + step < high else min(2 * theta, (low + high) / 2)
    return np.nan


@kernel()
def _derivatives(a: np.ndarray, b: np.ndarray, theta: float) -> tuple[float, float]:
    """Of the mean of ``log(1 + theta) + (1 + theta)(a + b) - (2 + 1/theta) log S``, S = u^-θ + v^-θ - 1."""
    total = log_s = first = second = 0.0
    running = 1.0
    for t in range(len(a)):
        u, v = math.exp(theta * a[t]), math.exp(theta * b[t])
        s = u + v - 1
        ratio = (a[t] * u + b[t] * v) / s
        total += a[t] + b[t]
        first += ratio
        second += (a[t] * a[t] * u + b[t] * b[t] * v) / s - ratio * ratio
        # One logarithm serves many days.
        running *= s
        if running > 1e80:
            log_s += math.log(running)
            running = 1.0
    log_s += math.log(running)
    power = 2 + 1 / theta
    slope = (total + log_s / theta**2 - power * first) / len(a)
    curvature = (2 * (first - log_s / theta) / theta**2 - power * second) / len(a)
    return slope + 1 / (1 + theta), curvature - 1 / (1 + theta) ** 2
