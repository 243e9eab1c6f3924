"""GARCH(1,1) margins by Gaussian quasi-maximum likelihood."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from odni_torch.execution.kernels import kernel

# The variance before the first day is an exponentially weighted mean of the first squares, as in arch.
_BACKCAST = 0.94 ** np.arange(75)
_STARTS = ((0.02, 0.1), (0.05, 0.5), (0.2, 0.5), (0.1, 0.8), (0.05, 0.9), (0.1, 0.88), (0.02, 0.97))
_MOST_PERSISTENCE = 1 - 1e-6


class Margin(NamedTuple):
    """``variance[t] = omega + alpha * (y[t-1] - mean)**2 + beta * variance[t-1]``, fitted to one series."""

    mean: float
    omega: float
    alpha: float
    beta: float
    log_likelihood: float
    residuals: np.ndarray


def fit_garch(y: np.ndarray) -> Margin | None:
    """The fit with its standardised residuals, or None where there is none."""
    if not np.isfinite(y).all() or np.ptp(y) == 0:
        return None
    centre, scale = y.mean(), y.std()
    x = (y - centre) / scale
    weights = _BACKCAST[: len(x)]
    backcast = (weights * x[: len(weights)] ** 2).sum() / weights.sum()
    variance = np.empty_like(x)
    starts = [np.array([0, 1 - alpha - beta, alpha, beta]) for alpha, beta in _STARTS]
    found = minimize(
        _cost,
        min(starts, key=lambda start: _cost(start, x, backcast, variance)[0]),
        args=(x, backcast, variance),
        jac=True,
        method="SLSQP",
        bounds=[(-1, 1), (1e-8, 10), (0, 1), (0, 1)],
        constraints=stationary(4),
        options={"ftol": 1e-9, "maxiter": 300},
    )
    if not found.success:
        return None
    mean, omega, alpha, beta = found.x
    cost = _cost(found.x, x, backcast, variance)[0]
    log_likelihood = -len(x) * (cost + math.log(2 * math.pi * scale**2) / 2)
    residuals = (x - mean) / np.sqrt(variance)
    return Margin(centre + scale * mean, omega * scale**2, alpha, beta, log_likelihood, residuals)


def stationary(parameters: int) -> dict:
    """SLSQP's constraint that the last two of `parameters` sum to under 1."""
    slope = np.zeros(parameters)
    slope[-2:] = -1
    return {"type": "ineq", "fun": lambda p: _MOST_PERSISTENCE - p[-2] - p[-1], "jac": lambda _: slope}


@kernel()
def _cost(p: np.ndarray, x: np.ndarray, backcast: float, variance: np.ndarray) -> tuple[float, np.ndarray]:
    """Mean negative log-likelihood, less its constant, and the gradient. Fills `variance`."""
    mean, omega, alpha, beta = p[0], p[1], p[2], p[3]
    h = square = backcast
    shock = by_mean = by_omega = by_alpha = by_beta = 0.0
    total = g_mean = g_omega = g_alpha = g_beta = 0.0
    running = 1.0
    for t in range(len(x)):
        by_mean = beta * by_mean - 2 * alpha * shock
        by_omega = beta * by_omega + 1
        by_alpha = beta * by_alpha + square
        by_beta = beta * by_beta + h
        h = variance[t] = omega + alpha * square + beta * h
        shock = x[t] - mean
        square = shock * shock
        inverse = 1 / h
        pull = inverse * (1 - square * inverse)
        total += square * inverse
        g_mean += pull * by_mean - 2 * shock * inverse
        g_omega += pull * by_omega
        g_alpha += pull * by_alpha
        g_beta += pull * by_beta
        # One logarithm serves many days.
        running *= h
        if not 1e-100 < running < 1e100:
            total += math.log(running)
            running = 1.0
    return (total + math.log(running)) / (2 * len(x)), np.array([g_mean, g_omega, g_alpha, g_beta]) / (
        2 * len(x)
    )
