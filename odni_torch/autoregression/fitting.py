"""Batches of vector autoregressions, fitted to the mean or to a quantile.

Each series is regressed on a constant and on the last `lags` values of all. A fit needs little but the products of
the columns that `with_lags` lays out, so windows, surrogates and bootstrap replicates differ only in their products.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.autoregression.interior_point import quantile_regression
from odni_torch.autoregression.products import Products, Rows, lagged_products, windows
from odni_torch.execution.threads import in_threads

# A column that others explain to within this share of its variance leaves the coefficients undetermined.
COLLINEAR = 1e-10
# As a share of a series' size. It parts tied rows, among which the simplex method could go round for ever.
_JITTER = 1e-9
# The power 2**12 tells a root of 0.999 from one of 1.
_SQUARINGS = 12


class Autoregression(NamedTuple):
    """Fitted models, NaN where a fit failed.

    `slopes` are indexed ``[fit, target, lag, source]``. `noise` holds the mean products of the residuals, and
    `offset` their means, unless those are 0.
    """

    slopes: Float[Tensor, "fit asset lag asset"]
    noise: Float[Tensor, "fit asset asset"]
    offset: Float[Tensor, "fit 1 asset"] | None = None


def least_squares(products: Products, lags: int) -> Autoregression:
    """Fit the means, by the normal equations and Cholesky's factor.

    The factor's diagonal is what each regressor adds to those before it. A fit fails if that is next to nothing,
    or if a series is left with no residual.
    """
    assets = (products.shape[-1] - 1) // (lags + 1)
    regressors = 1 + lags * assets
    squares, freedom = products.diagonal(dim1=1, dim2=2), products[:, :1, :1] - regressors
    factor, fault = torch.linalg.cholesky_ex(products[:, :regressors, :regressors].mT, upper=True)
    explained = torch.linalg.solve_triangular(
        factor.mT, products[:, regressors:, :regressors].mT, upper=False
    )
    left = products[:, regressors:, regressors:] - explained.mT @ explained
    slopes = torch.linalg.solve_triangular(factor, explained, upper=True)[:, 1:].mT

    own = torch.cat([factor.diagonal(dim1=1, dim2=2) ** 2, left.diagonal(dim1=1, dim2=2)], 1)
    sound = ((fault == 0) & (own > COLLINEAR * squares).all(1))[:, None, None] & (freedom > 0)
    one_or_nan = torch.ones_like(freedom).where(sound, torch.nan)
    return Autoregression((slopes * one_or_nan).unflatten(2, (lags, assets)), left * (one_or_nan / freedom))


def slope_precision(products: Products, lags: int) -> Float[Tensor, "fit slope slope"]:
    """The covariance of one equation's least-squares slopes, per unit of its residuals' variance."""
    regressors = 1 + lags * (products.shape[-1] - 1) // (lags + 1)
    factor = torch.linalg.cholesky_ex(products[:, :regressors, :regressors]).L[:, 1:, 1:]
    identity = torch.eye(regressors - 1, dtype=products.dtype, device=products.device)
    root = torch.linalg.solve_triangular(factor, identity, upper=False)
    return root.mT @ root


def quantile_coefficients(
    rows: Rows, lags: int, level: float, length: int, step: int = 1
) -> Float[Tensor, "fit regressor asset"]:
    """The quantile regression of each series, within each of the `windows` of each run.

    Both solvers find the exact optimum. A GPU takes all windows at once; a CPU walks from each to the next.
    `systemic` keeps a solver of its own: with one variable a step is a weighted quantile of a few rows, and its
    series need not share their dates.
    """
    assets = (rows.shape[-1] - 1) // (lags + 1)
    x, y = rows[..., :-assets], rows[..., -assets:]
    # Uncorrelated regressors of unit size keep either solver accurate, and shorten the simplex method's path.
    factor = torch.linalg.cholesky_ex(x.mT @ x / x.shape[1]).L
    x = torch.linalg.solve_triangular(factor, x.mT, upper=False).mT
    size = y.square().mean(1, keepdim=True).sqrt()
    if rows.is_cuda:
        found = quantile_regression(windows(x, length, step), windows(y / size, length, step), level)
    else:
        found = _by_simplex(x, y / size, level, length, step)
    found = found.unflatten(0, (len(rows), -1)) * size[:, None]
    return torch.linalg.solve_triangular(factor.mT[:, None], found, upper=True).flatten(0, 1)


def _by_simplex(x: Tensor, y: Tensor, level: float, length: int, step: int) -> Tensor:
    # The compiler takes a moment to load, which a fit of the mean should not wait for.
    from odni_torch.autoregression.simplex import rolling_quantile_regression

    runs, rows, assets = y.shape
    regressors = x.mT.contiguous().numpy()
    targets = y.mT.contiguous().numpy() + _JITTER * np.sin(np.arange(rows, dtype=float) ** 2)
    found = np.empty((runs, assets, (rows - length) // step + 1, x.shape[2]))

    def solve(equation: tuple[int, ...]) -> None:
        rolling_quantile_regression(
            regressors[equation[0]], targets[equation], level, length, step, found[equation]
        )

    in_threads(solve, np.ndindex(runs, assets))
    return torch.from_numpy(found).permute(0, 2, 3, 1).flatten(0, 1)


def with_coefficients(
    coefficients: Float[Tensor, "fit regressor asset"], products: Products
) -> Autoregression:
    """The model that these coefficients make of rows with these products.

    Residuals from a tail quantile lie mostly on one side of 0. The literature takes their products as they are
    (Ando, Greenwood-Nimmo and Shin, 2022), so that common offset counts as dependence.
    """
    fits, regressors, assets = coefficients.shape
    lags = (regressors - 1) // assets
    identity = torch.eye(assets, dtype=products.dtype, device=products.device)
    to_residuals = torch.cat([-coefficients, identity.expand(fits, -1, -1)], 1)
    with_columns = products @ to_residuals / products[:, :1, :1]
    noise = to_residuals.mT @ with_columns
    # Where least squares fails, the coefficients are not unique.
    noise = noise.masked_fill(least_squares(products, lags).noise.isnan(), torch.nan)
    return Autoregression(coefficients[:, 1:].mT.unflatten(2, (lags, assets)), noise, with_columns[:, :1])


def centred(model: Autoregression) -> Autoregression:
    """`model` with its residuals' offset taken out of their products."""
    if model.offset is None:
        return model
    return Autoregression(model.slopes, model.noise - model.offset.mT * model.offset)


def best_lags(y: Float[Tensor, "time asset"], most: int, criterion: str) -> int:
    """The lags, from 1 to `most`, that minimise Akaike's, Schwarz's (bic) or Hannan and Quinn's criterion.

    Each is the log determinant of the residuals' covariance, plus a penalty for each coefficient. All orders are
    fitted by least squares to the same dates.
    """
    dates, assets = len(y) - most, y.shape[1]
    products = lagged_products((y - y.mean(0))[None], most)[0]
    factor = torch.linalg.cholesky_ex(products[:-assets, :-assets]).L
    # The regressors are in order of lag, so each further lag explains its own rows of this.
    explained = torch.linalg.solve_triangular(factor, products[:-assets, -assets:], upper=False)
    by_lag = explained[1:].unflatten(0, (most, assets))
    left = products[-assets:, -assets:] - explained[0].outer(explained[0]) - (by_lag.mT @ by_lag).cumsum(0)
    penalty = {"aic": 2, "bic": math.log(dates), "hq": 2 * math.log(math.log(dates))}[criterion]
    coefficients = assets**2 * torch.arange(1, most + 1, device=y.device)
    scores = torch.linalg.slogdet(left).logabsdet + penalty * coefficients / dates
    return int(scores.nan_to_num(torch.inf).argmin()) + 1


def is_stable(slopes: Float[Tensor, "fit asset lag asset"]) -> Bool[Tensor, " fit"]:
    """Whether the response to any shock dies out: every root of the companion matrix is inside the unit circle.

    That holds just if some power of the matrix has a norm below 1. Squaring finds one far sooner than a solver
    finds the roots, and on any device.
    """
    fits, assets, lags, _ = slopes.shape
    shift = torch.eye((lags - 1) * assets, lags * assets, dtype=slopes.dtype, device=slopes.device)
    power = torch.cat([slopes.flatten(2), shift.expand(fits, -1, -1)], 1)
    for _squaring in range(_SQUARINGS):
        power = power @ power
        stable = power.flatten(1).norm(dim=1) < 1
        # Left to shrink, a power would reach the subnormal numbers, on which a CPU is very slow.
        power.masked_fill_(stable[:, None, None], 0)
        if not power.is_cuda and stable.all():
            break
    return stable
