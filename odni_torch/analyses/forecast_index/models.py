"""The responses and the regressors of each hypothesis (Eqs. 9 and 10)."""

import numpy as np

RESPONSES = ("loss", "absolute_return")
# The white-noise twin of each hypothesis: the same regression, with noise in place of the indicators.
PLACEBO_OF = {"H1a": "placebo_H1", "H1b": "placebo_H1", "H2": "placebo_H2"}

# Series that a model adds to the response's own lags, each model's as [series, day].
Predictors = dict[str, np.ndarray]


def responses(returns: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(RESPONSES, (np.maximum(-returns, 0), np.abs(returns)), strict=True))


def hypotheses(density: np.ndarray, distance: np.ndarray) -> Predictors:
    return {
        "H1a": density[None],
        "H1b": distance[None],
        "H2": np.stack([density, distance, density * distance]),
    }


def white_noise(days: int, seed: int, draw: int = 0) -> Predictors:
    """The placebo models. Noise is drawn day by day, so a longer history starts with the same values."""
    twins = hypotheses(*np.random.default_rng([seed, draw]).standard_normal((days, 2)).T.copy())
    return {PLACEBO_OF[model]: twins[model] for model in ("H1a", "H2")}


def complete_windows(y: np.ndarray, window: int) -> np.ndarray:
    """For each day from the `window`-th on: whether the window that ends there has no gap."""
    gaps = np.r_[0, np.isnan(y).cumsum()]
    return gaps[window:] == gaps[:-window]
