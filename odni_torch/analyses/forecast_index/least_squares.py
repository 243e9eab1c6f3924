"""One least-squares regression per rolling window, many windows at a time."""

from typing import NamedTuple

import numpy as np

from odni_torch.execution.kernels import kernel

# A column that earlier ones explain to within this share of its sum of squares adds nothing.
_DEPENDENT = 1e-11


class Regressions(NamedTuple):
    """By ``[column, window]``, as each column joins a constant and the columns before it."""

    residual: np.ndarray  # sum of squares left
    rank: np.ndarray  # independent columns so far, the constant included
    slope: np.ndarray  # the column's own coefficient; NaN where it adds nothing


def rolling_regressions(y: np.ndarray, series: np.ndarray, lags: int, window: int) -> Regressions:
    """Regress `y` on `lags` lags of each of `series`, ``[series, day]``, in every run of `window` days."""
    days, rows = len(y), window - lags
    lagged = [x[lags - back : days - back] for x in series for back in range(1, lags + 1)]
    windows = days - window + 1
    blocks = -(-windows // rows)
    columns = np.zeros((len(lagged) + 1, (blocks + 1) * rows))
    columns[:, : days - lags] = [*lagged, y[lags:]]
    out = np.empty((3, len(lagged), blocks * rows))
    _solve_blocks(columns, rows, out)
    return Regressions(*out[..., :windows])


@kernel(fastmath={"contract"})
def _solve_blocks(columns: np.ndarray, rows: int, out: np.ndarray) -> None:
    """Gaussian elimination on the cross-products of `rows` windows side by side, the response last."""
    last = len(columns)
    products, size = np.empty((last + 1, last + 1, rows)), np.empty((last + 1, rows))
    inverse, factor, rank = np.empty(rows), np.empty(rows), np.empty(rows)
    for start in range(0, out.shape[2], rows):
        _cross_products(columns, start, products)
        for j in range(last + 1):
            for w in range(rows):
                size[j, w], rank[w] = products[j, j, w], 0
        for j in range(last):
            for w in range(rows):
                inverse[w] = 1 / products[j, j, w] if products[j, j, w] > _DEPENDENT * size[j, w] else 0
                rank[w] += inverse[w] > 0
            for i in range(j + 1, last + 1):
                for w in range(rows):
                    factor[w] = products[i, j, w] * inverse[w]
                for k in range(j + 1, i + 1):
                    entry, pivot = products[i, k], products[k, j]
                    for w in range(rows):
                        entry[w] -= factor[w] * pivot[w]
            for w in range(rows if j else 0):
                left = products[last, last, w]
                out[0, j - 1, start + w] = 0 if left <= _DEPENDENT * size[last, w] else left
                out[1, j - 1, start + w] = rank[w]
                out[2, j - 1, start + w] = factor[w] if inverse[w] > 0 else np.nan


@kernel(fastmath={"contract"})
def _cross_products(columns: np.ndarray, start: int, products: np.ndarray) -> None:
    """Fill ``products[i, j, window]`` for a constant and `columns`, over the windows from `start`.

    These windows all hold one row. Sums run outwards from it and values are measured from it, so nothing
    outside a window is ever added and taken away again, and a constant column is exactly zero.
    """
    rows = products.shape[2]
    shared = rows - 1
    values = np.ones((len(products), 2 * rows - 1))
    for i in range(len(columns)):
        for row in range(2 * rows - 1):
            values[i + 1, row] = columns[i, start + row] - columns[i, start + shared]
    for i in range(len(products)):
        for j in range(i + 1):
            left, right, sums = values[i], values[j], products[i, j]
            total = 0.0
            for w in range(shared, -1, -1):
                total += left[w] * right[w]
                sums[w] = total
            total = 0.0
            for w in range(1, rows):
                total += left[shared + w] * right[shared + w]
                sums[w] += total
