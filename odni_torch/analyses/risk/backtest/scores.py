"""Scores and tests of forecasts against what happened."""

import numpy as np
from scipy.special import chdtrc, xlogy

# Sums over this many dates absorb the dependence between assets and between nearby days.
_BLOCK_DATES = 21


def quantile_loss(realised: np.ndarray, at_risk: np.ndarray, level: np.ndarray | float) -> np.ndarray:
    """The pinball loss of a value at risk, which the true quantile minimises."""
    excess = realised + at_risk
    return excess * (level - (excess < 0))


def t_statistic(gaps: np.ndarray, dates: np.ndarray, negligible: float = 0.0) -> float:
    """Of the mean of `gaps`, whose `dates` are numbered in order. NaN if no block's sum is more than `negligible`."""
    blocks = np.bincount(dates // _BLOCK_DATES, gaps)
    if len(blocks) < 2 or not np.abs(blocks).max() > negligible or not blocks.std():
        return np.nan
    return blocks.mean() / blocks.std(ddof=1) * np.sqrt(len(blocks))


def coverage_tests(breaches: np.ndarray, level: float) -> dict[str, float]:
    """Kupiec's (1995) test of the breach rate, and Christoffersen's (1998) of independence and of both."""
    days, hits = len(breaches), int(breaches.sum())
    rate = 2 * (_fitted(days - hits, hits) - xlogy(hits, level) - xlogy(days - hits, 1 - level))
    after_calm, after_breach = np.bincount(2 * breaches[:-1] + breaches[1:], minlength=4).reshape(2, 2)
    clustering = 2 * (_fitted(*after_calm) + _fitted(*after_breach) - _fitted(*(after_calm + after_breach)))
    rate, clustering = max(rate, 0), max(clustering, 0)
    return {
        "days": days,
        "breaches": hits,
        "breach_rate": hits / days,
        "kupiec_p_value": chdtrc(1, rate),
        "independence_p_value": chdtrc(1, clustering),
        "christoffersen_p_value": chdtrc(2, rate + clustering),
    }


def _fitted(misses: int, hits: int) -> float:
    """The Bernoulli log likelihood at the observed rate."""
    total = max(misses + hits, 1)
    return xlogy(misses, misses / total) + xlogy(hits, hits / total)
