"""The paper's equations, written out the slow way, and small markets to try them on."""

import numpy as np


def var_market(runs, days, assets, seed=0, common=0.0):
    """Returns [runs, days, assets] with sparse lagged links and a common factor."""
    rng = np.random.default_rng(seed)
    links = (rng.random((runs, assets, assets)) < 2 / assets) * rng.uniform(-0.3, 0.3, (runs, assets, assets))
    y = rng.standard_t(8, (days, runs, assets)) + common * rng.standard_t(8, (days, runs, 1))
    for t in range(1, days):
        y[t] += (links @ y[t - 1][..., None])[..., 0]
    return y.transpose(1, 0, 2).copy()


def design(events, target, lags=(1,), observed=None):
    """One target's days at risk: active sources (lag by lag) and whether it then fired."""
    days, channels = events.shape
    seen = np.ones_like(events) if observed is None else np.tile(observed, 2)
    events = events & seen
    rows = [
        t
        for t in range(lags[0], days)
        if seen[t, target] and seen[t - lags[0], target] and not events[t - lags[0], target]
    ]
    x = [np.concatenate([events[t - lag] if t >= lag else np.zeros(channels) for lag in lags]) for t in rows]
    return np.array(x, float).reshape(len(rows), channels * len(lags)), events[rows, target].astype(float)


def objective(x, y, p_eff, epsilon):
    rate = epsilon + x @ p_eff
    return np.log(rate[y > 0]).sum() - rate.sum()


def optimality_gap(x, y, p_eff, epsilon):
    """0 exactly at the optimum of the concave problem."""
    x, rates = np.c_[np.ones(len(x)), x], np.r_[epsilon, p_eff]
    hits = x[y > 0]
    ratio = (hits / (hits @ rates)[:, None]).sum(0) / np.maximum(x.sum(0), 1)
    return max(0, np.where(rates > 0, abs(ratio - 1), ratio - 1).max())


def asset_weights(p_cond, p_edge, epsilon):
    """Eqs. 16-20."""
    n = len(epsilon) // 2
    w2 = np.maximum(0, p_cond - epsilon[:, None]) * p_edge
    w = np.zeros((n, n))
    for j in range(n):
        for i in range(n):
            if i != j:
                w[j, i] = max(w2[j, i] + w2[n + j, n + i], w2[j, n + i] + w2[n + j, i])
    return w2, w
