"""Rolling one-day LASSO forecasts, with the penalty chosen by time-series cross-validation.

Each window gives what scikit-learn's ``StandardScaler`` and ``LassoCV(cv=TimeSeriesSplit(folds))`` converge
to. The solution is piecewise linear in the penalty, so one walk along its path serves the whole grid exactly.
"""

import numpy as np

from odni_torch.analyses.forecast_index.models import complete_windows
from odni_torch.execution.kernels import kernel

# LassoCV's penalties, as shares of the least one that keeps every coefficient at zero.
_GRID = np.geomspace(1, 1e-3, 100)
# A column that the active ones explain to within this variance stays out; columns have variance near 1.
_DEPENDENT = 1e-11


def lasso_forecasts(y: np.ndarray, predictors: np.ndarray, window: int, lags: int, folds: int) -> np.ndarray:
    """From each run of `window` days, tomorrow's `y` given `lags` lags of itself and of `predictors`."""
    days = len(y)
    lagged = [x[lags - back : days - back + 1] for x in (y, *predictors) for back in range(1, lags + 1)]
    # The last row holds the regressors of the day after the data end.
    table = np.column_stack([*lagged, np.r_[y[lags:], np.nan]])
    forecasts = np.full(days - window + 1, np.nan)
    _roll(table, np.flatnonzero(complete_windows(y, window)), window - lags, folds, forecasts)
    return forecasts


@kernel()
def _roll(table: np.ndarray, starts: np.ndarray, rows: int, folds: int, forecasts: np.ndarray) -> None:
    k = table.shape[1] - 1
    held = rows // (folds + 1)
    z = np.empty((rows + 1, k + 1))
    means, covariances = np.empty((folds + 1, k + 1)), np.empty((folds + 1, k + 1, k + 1))
    path, errors = np.empty((len(_GRID), rows + 1)), np.empty(len(_GRID))
    for start in starts:
        centre, scale = _standardise(table[start : start + rows + 1], z)
        _growing_moments(z, rows - folds * held, held, means, covariances)
        top = 0.0
        for j in range(k):
            top = max(top, abs(covariances[folds, k, j]))
        for g in range(len(_GRID)):
            errors[g] = 0
        for fold in range(folds):
            test = z[rows - (folds - fold) * held :][:held]
            _walk(covariances[fold], means[fold], test, top, len(_GRID), path)
            for g in range(len(_GRID)):
                for row in range(held):
                    errors[g] += (path[g, row] - test[row, k]) ** 2
        best = 0
        for g in range(len(_GRID)):
            # Of penalties that tie up to rounding, the largest wins.
            if errors[g] < errors[best] * (1 - 1e-12):
                best = g
        _walk(covariances[folds], means[folds], z[rows:], top, best + 1, path)
        forecasts[start] = centre + scale * path[best, 0]


@kernel()
def _standardise(table: np.ndarray, z: np.ndarray) -> tuple[float, float]:
    """Scale each column by all rows but the last, which lies ahead. Gives the response's mean and scale."""
    rows = len(table) - 1
    mean = scale = 0.0
    for j in range(table.shape[1]):
        total = squares = 0.0
        for row in range(rows):
            total += table[row, j]
        mean = total / rows
        for row in range(rows):
            squares += (table[row, j] - mean) ** 2
        scale = np.sqrt(squares / rows)
        inverse = 1 / scale if scale > 1e-12 * abs(mean) else 0.0
        for row in range(rows + 1):
            z[row, j] = (table[row, j] - mean) * inverse
    return mean, scale


@kernel()
def _growing_moments(
    z: np.ndarray, first: int, step: int, means: np.ndarray, covariances: np.ndarray
) -> None:
    """Means and covariances of the first `first` rows, then of `step` more each time."""
    width = z.shape[1]
    sums, products = np.zeros(width), np.zeros((width, width))
    for fold in range(len(means)):
        count = first + fold * step
        for row in range(count - step if fold else 0, count):
            for i in range(width):
                sums[i] += z[row, i]
                for j in range(i + 1):
                    products[i, j] += z[row, i] * z[row, j]
        for i in range(width):
            means[fold, i] = sums[i] / count
            for j in range(i + 1):
                covariance = products[i, j] / count - means[fold, i] * means[fold, j]
                covariances[fold, i, j] = covariances[fold, j, i] = covariance


@kernel()
def _walk(
    swept: np.ndarray, mean: np.ndarray, test: np.ndarray, top: float, stop: int, path: np.ndarray
) -> None:
    """Fill ``path[g, row]`` with the prediction for each `test` row at the first `stop` penalties.

    `swept` starts as the covariances, the response last, and is swept on the active columns. Its last row
    then holds ``fixed``, and between two knots ``fixed - penalty * drift`` is an active column's coefficient
    and an idle one's covariance with the residual.
    """
    k = len(mean) - 1
    sign, drift = np.zeros(k), np.empty(k)
    fixed = swept[k]
    g = 0
    for _ in range(100 * k):
        for j in range(k):
            drift[j] = 0
        for i in range(k):
            if sign[i]:
                for j in range(k):
                    drift[j] -= swept[i, j] * sign[i]
        knot, column = 0.0, -1
        for j in range(k):
            if sign[j]:
                reached = fixed[j] / drift[j] if sign[j] * drift[j] < -1e-9 else 0.0
            else:
                gap = 1 + np.sign(fixed[j]) * drift[j]
                reached = abs(fixed[j]) / gap if gap > 1e-9 and swept[j, j] > _DEPENDENT else 0.0
            if reached > knot:
                knot, column = reached, j
        end = g
        while end < stop and (column < 0 or top * _GRID[end] >= knot):
            end += 1
        for row in range(len(test) if end > g else 0):
            level, slope = mean[k], 0.0
            for j in range(k):
                if sign[j]:
                    level += fixed[j] * (test[row, j] - mean[j])
                    slope += drift[j] * (test[row, j] - mean[j])
            for each in range(g, end):
                path[each, row] = level - top * _GRID[each] * slope
        if end == stop:
            return
        g = end
        entering = sign[column] == 0
        sign[column] = np.sign(fixed[column]) if entering else 0.0
        _sweep(swept, column, entering)
    # Ties have sent the walk round in circles: the rest of this path is unknown.
    for each in range(g, stop):
        for row in range(len(test)):
            path[each, row] = np.nan


@kernel()
def _sweep(matrix: np.ndarray, p: int, forward: bool) -> None:
    """The symmetric sweep operator on pivot `p`, or its inverse."""
    inverse = 1 / matrix[p, p]
    for i in range(len(matrix)):
        if i != p:
            factor = matrix[i, p] * inverse
            for j in range(len(matrix)):
                matrix[i, j] -= factor * matrix[p, j]
    for i in range(len(matrix)):
        matrix[i, p] = matrix[p, i] = matrix[p, i] * (inverse if forward else -inverse)
    matrix[p, p] = -inverse
