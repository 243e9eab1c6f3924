"""Estimates of the returns that a series lacks, from what it has and from the series that move most like it.

This is the market model with a market of the series' own: its return is a slope times the mean return of its
nearest peers, plus noise. Both the choice of peers and the slope lean on a prior, since a few weeks of returns
correlate with some of 500 stocks by chance alone.
"""

from collections.abc import Iterable

import numpy as np

_PEERS = 5
# A correlation is the mean of the measured one and of this one, which counts as that many rows.
_USUAL_CORRELATION, _PRIOR_ROWS = 0.3, 20
# With fewer returns than this, a series is taken to be like the others, and at least as noisy.
_FEWEST_ROWS = 10
# The noise has the heavy tails of daily returns: Student's t.
_FREEDOM = 5


def estimated(
    returns: np.ndarray, lacking: np.ndarray, columns: Iterable[int], noise: np.random.Generator | None = None
) -> np.ndarray:
    """A copy of log `returns` ``[row, asset]``, with estimates in the `lacking` cells of these `columns`.

    Without `noise` an estimate is the expected return, which a replay needs. With it, the series' own risk is added,
    which a value at risk needs. Rows on which no series has a return stay NaN. Longer histories are filled first,
    and then serve as peers, so that two new listings of one kind still move together.
    """
    filled, is_known = returns.copy(order="F"), ~lacking
    is_real = ~np.isnan(returns)
    columns = sorted(
        (each for each in columns if lacking[:, each].any()), key=lambda each: lacking[:, each].sum()
    )
    if not columns:
        return filled
    correlations = _correlations(returns, is_real, columns)
    with np.errstate(invalid="ignore"):
        sizes = np.sqrt(np.nansum(returns**2, 0) / is_real.sum(0))
    has_peers = is_known.any(1)
    for column, correlation in zip(columns, correlations, strict=True):
        own, remaining = returns[:, column], lacking[:, column] & has_peers
        is_new = is_real[:, column].sum() < _FEWEST_ROWS
        while remaining.any():
            # The best peers are often young too, so the latest rows get them and earlier rows get others.
            candidates = np.flatnonzero(is_known[np.flatnonzero(remaining)[-1]])
            peers = candidates if is_new else candidates[_largest(np.abs(correlation[candidates]))]
            weights = np.ones(len(peers)) if is_new else _weights(correlation[peers])
            presence = is_known[:, peers] @ np.abs(weights)
            rows = remaining & (presence > 0.5 * np.abs(weights).sum())
            basket = np.nansum(filled[:, peers] * weights, 1) / np.where(presence > 0, presence, np.nan)
            slope, residual_size = _fit(own, basket)
            filled[rows, column] = slope * basket[rows]
            if noise is not None:
                if np.isnan(residual_size) or is_new:
                    residual_size = np.fmax(residual_size, np.nanmedian(sizes[peers]))
                draws = noise.standard_t(_FREEDOM, rows.sum()) * np.sqrt(1 - 2 / _FREEDOM)
                filled[rows, column] += residual_size * draws
            remaining &= ~rows
        is_known[:, column] |= ~np.isnan(filled[:, column])
    return filled


def _largest(sizes: np.ndarray) -> np.ndarray:
    """The positions of the few largest `sizes`, in no order."""
    return np.argpartition(-sizes, min(_PEERS, len(sizes)) - 1)[:_PEERS]


def _correlations(returns: np.ndarray, is_real: np.ndarray, columns: list[int]) -> np.ndarray:
    """``[column, asset]``: each pair's correlation about 0 on the rows that it shares, drawn towards the usual one."""
    values, seen = np.where(is_real, returns, 0).astype(np.float32), is_real.astype(np.float32)
    own, own_seen = values[:, columns].T, seen[:, columns].T
    rows = own_seen @ seen
    with np.errstate(invalid="ignore", divide="ignore"):
        measured = np.nan_to_num(own @ values / np.sqrt(own**2 @ seen) / np.sqrt(own_seen @ values**2))
    shrunk = (rows * measured.clip(-1, 1) + _PRIOR_ROWS * _USUAL_CORRELATION) / (rows + _PRIOR_ROWS)
    # A series that shares no rows with this one cannot be given a slope.
    return np.where(rows >= _FEWEST_ROWS, shrunk, 1e-3).astype(float)


def _weights(correlations: np.ndarray) -> np.ndarray:
    """Signal over noise, so that a near twin outweighs the rest. An inverse fund counts with its sign turned."""
    squares = np.maximum(correlations**2, 1e-12)
    return np.where(correlations < 0, -1, 1) * squares / (1 - squares)


def _fit(own: np.ndarray, basket: np.ndarray) -> tuple[float, float]:
    """The slope of `own` on `basket`, and the size of what remains, which is NaN if the rows are too few.

    The slope is Vasicek's: the mean of the measured one and of 1, weighted by precision, with a prior deviation of 1.
    """
    shared = np.isfinite(own) & np.isfinite(basket)
    x, y = basket[shared], own[shared]
    if len(x) < 3 or not x.any():
        return 1.0, np.nan
    measured = x @ y / (x @ x)
    variance = ((y - measured * x) ** 2).sum() / (len(x) - 2)
    uncertainty = variance / (x @ x)
    return (measured + uncertainty) / (1 + uncertainty), np.sqrt(variance)
