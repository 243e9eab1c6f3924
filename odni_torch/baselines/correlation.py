"""Engle's DCC-GARCH in two stages, and its network of mean absolute correlations (Eq. 28)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from odni_torch.baselines.batches import Returns, Scores, each_run
from odni_torch.baselines.garch import Margin, fit_garch, stationary
from odni_torch.execution.kernels import kernel

_LEAST_DAYS = 30
_STARTS = ((0.005, 0.2), (0.03, 0.6), (0.005, 0.9), (0.03, 0.94), (0.005, 0.985))
# Days whose Cholesky factors are taken side by side, so that the innermost loops become vector instructions.
_LANES = 64
_SINGULAR = 1e-10


class DccFit(NamedTuple):
    """``Q[t] = (1 - a - b) S + a z[t-1] z[t-1]' + b Q[t-1]``, with S the mean of z z' and ``Q[0] = S``."""

    a: float
    b: float
    log_likelihood: float
    margins: list[Margin]
    mean_absolute_correlation: np.ndarray


def dcc(y: Returns) -> Scores:
    """Each pair's absolute conditional correlation, averaged over the days when every asset is present."""
    failed = np.full(y.shape[-1:] * 2, np.nan)

    def network(run: np.ndarray) -> np.ndarray:
        fit = fit_dcc(run[~np.isnan(run).any(1)])
        return failed if fit is None else fit.mean_absolute_correlation

    return each_run(network, y)


def fit_dcc(y: np.ndarray) -> DccFit | None:
    """Gaussian DCC(1,1) on GARCH(1,1) margins for complete returns ``[days, assets]``; None if it fails."""
    if len(y) < max(_LEAST_DAYS, y.shape[1] + 1):
        return None
    margins = []
    for series in np.ascontiguousarray(y.T, dtype=np.float64):
        if (margin := fit_garch(series)) is None:
            return None
        margins.append(margin)
    z = np.stack([margin.residuals for margin in margins])
    target = _second_moments(z)

    def cost(p: np.ndarray) -> float:
        return _cost(z, target, p[0], p[1])

    lowest, start = min((cost(np.array(start)), start) for start in _STARTS)
    if not np.isfinite(lowest):
        return None
    found = minimize(
        cost,
        start,
        method="SLSQP",
        bounds=[(0, 1), (0, 1)],
        constraints=stationary(2),
        options={"ftol": 1e-9},
    )
    if not found.success:
        return None
    a, b = found.x
    log_likelihood = sum(margin.log_likelihood for margin in margins) + (z**2).sum() / 2 - len(y) * found.fun
    return DccFit(a, b, log_likelihood, margins, _mean_absolute_correlation(z, target, a, b))


@kernel(fastmath={"reassoc", "contract"})
def _second_moments(z: np.ndarray) -> np.ndarray:
    """The lower triangle of the mean of z z', row by row. BLAS would round by its number of threads."""
    assets, days = z.shape
    moments = np.empty(assets * (assets + 1) // 2)
    for i in range(assets):
        for j in range(i + 1):
            total = 0.0
            for t in range(days):
                total += z[i, t] * z[j, t]
            moments[i * (i + 1) // 2 + j] = total / days
    return moments


@kernel(fastmath={"contract"})
def _advance(
    z: np.ndarray, target: np.ndarray, a: float, b: float, start: int, state: np.ndarray, q: np.ndarray
) -> int:
    """Fill `q`, ``[triangle, lane]``, with the days from `start`, and say how many. `state` is the next Q."""
    lanes = min(_LANES, z.shape[1] - start)
    k = 0
    for i in range(len(z)):
        for j in range(i + 1):
            left, right, row = z[i, start:], z[j, start:], q[k]
            pull, value = (1 - a - b) * target[k], state[k]
            for t in range(lanes):
                row[t] = value
                value = b * value + (pull + a * left[t] * right[t])
            state[k] = value
            k += 1
    return lanes


@kernel(fastmath={"contract"})
def _cost(z: np.ndarray, target: np.ndarray, a: float, b: float) -> float:
    """Half the mean of ``log det R + z' inv(R) z``, by Cholesky factors of Q; infinite if Q is singular."""
    assets, days = z.shape
    state, q, solved = target.copy(), np.empty((len(target), _LANES)), np.empty((assets, _LANES))
    diagonal, determinant, squares = np.empty(_LANES), np.ones(_LANES), np.zeros(_LANES)
    total = 0.0
    for start in range(0, days, _LANES):
        lanes = _advance(z, target, a, b, start, state, q)
        for i in range(assets):
            row = i * (i + 1) // 2
            shock, pivot, w = z[i, start:], q[row + i], solved[i]
            for t in range(lanes):
                diagonal[t] = pivot[t]
                w[t] = shock[t] * math.sqrt(pivot[t])
            for j in range(i):
                above = j * (j + 1) // 2
                for k in range(j):
                    for t in range(lanes):
                        q[row + j, t] -= q[row + k, t] * q[above + k, t]
                for t in range(lanes):
                    # A finished row keeps the reciprocal of its diagonal.
                    q[row + j, t] *= q[above + j, t]
                for t in range(lanes):
                    pivot[t] -= q[row + j, t] ** 2
                for t in range(lanes):
                    w[t] -= q[row + j, t] * solved[j, t]
            singular = False
            for t in range(lanes):
                singular |= not pivot[t] > _SINGULAR * diagonal[t]
                determinant[t] *= pivot[t] / diagonal[t]
                pivot[t] = 1 / math.sqrt(pivot[t])
            if singular:
                return np.inf
            for t in range(lanes):
                w[t] *= pivot[t]
                squares[t] += w[t] ** 2
            # Each factor is above 1e-10, so 16 of them cannot underflow.
            if i % 16 == 15 or i == assets - 1:
                for t in range(lanes):
                    if determinant[t] < 1e-100:
                        total += math.log(determinant[t])
                        determinant[t] = 1.0
    return (total + np.log(determinant).sum() + squares.sum()) / (2 * days)


@kernel()
def _mean_absolute_correlation(z: np.ndarray, target: np.ndarray, a: float, b: float) -> np.ndarray:
    assets, days = z.shape
    state, q, total = target.copy(), np.empty((len(target), _LANES)), np.zeros((assets, assets))
    for start in range(0, days, _LANES):
        lanes = _advance(z, target, a, b, start, state, q)
        for i in range(assets):
            row = i * (i + 1) // 2
            for j in range(i):
                for t in range(lanes):
                    total[i, j] += abs(q[row + j, t]) / math.sqrt(q[row + i, t] * q[j * (j + 3) // 2, t])
    return (total + total.T) / days + np.eye(assets)
