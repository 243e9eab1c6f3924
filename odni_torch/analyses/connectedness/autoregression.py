"""Batches of vector autoregressions, and the shares of forecast-error variance that they imply."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

# A column that others explain to within this share of its variance leaves the coefficients undetermined.
COLLINEAR = 1e-10


class Autoregression(NamedTuple):
    """Least-squares fits with a constant. `slopes` and `noise` are NaN where a fit failed.

    `noise` is the residuals' covariance. `factor` is the Cholesky factor of the centred regressors' products.
    """

    slopes: Float[Tensor, "fit asset lag asset"]
    noise: Float[Tensor, "fit asset asset"]
    factor: Float[Tensor, "fit regressor regressor"]


def with_lags(y: Float[Tensor, "run time asset"], lags: int) -> Float[Tensor, "run row column"]:
    """A row per date: 1, the values 1 to `lags` dates before, then its own. A row with a gap is all 0."""
    dates = y.shape[1]
    # Centred values lose no digits in their products.
    y = y - y.nanmean(1, keepdim=True)
    shifted = [y[:, lags - back : dates - back] for back in (*range(1, lags + 1), 0)]
    rows = torch.cat([torch.ones_like(y[:, lags:, :1]), *shifted], -1)
    return rows.masked_fill_(rows.sum(-1, keepdim=True).isnan(), 0)


def fit(rows: Float[Tensor, "fit row column"], lags: int) -> Autoregression:
    """Fit each stack of rows from `with_lags`."""
    assets = (rows.shape[-1] - 1) // (lags + 1)
    regressors = 1 + lags * assets
    products = rows.mT @ rows
    squares, freedom = products.diagonal(dim1=1, dim2=2), products[:, :1, :1] - regressors
    factor, fault = torch.linalg.cholesky_ex(products[:, :regressors, :regressors])
    explained = torch.linalg.solve_triangular(factor, products[:, :regressors, regressors:], upper=False)
    left = products[:, regressors:, regressors:] - explained.mT @ explained
    slopes = torch.linalg.solve_triangular(factor.mT, explained, upper=True)[:, 1:].mT

    own = torch.cat([factor.diagonal(dim1=1, dim2=2) ** 2, left.diagonal(dim1=1, dim2=2)], 1)
    sound = ((fault == 0) & (own > COLLINEAR * squares).all(1))[:, None, None] & (freedom > 0)
    return Autoregression(
        slopes=torch.where(sound, slopes, torch.nan).unflatten(2, (lags, assets)),
        noise=torch.where(sound, left / freedom, torch.nan),
        factor=factor[:, 1:, 1:],
    )


def variance_shares(model: Autoregression, horizon: int) -> Float[Tensor, "fit asset asset"]:
    """Each source's share of each target's generalised forecast-error variance (Pesaran and Shin, 1998).

    Indexed ``[fit, target, source]``, and scaled so that a target's shares sum to 1.
    """
    _, assets, lags, _ = model.slopes.shape
    slopes = model.slopes.flatten(2).contiguous()
    # The responses to a shock in each source, the latest first.
    responses, squares = model.noise, model.noise.square()
    for _step in range(1, horizon):
        latest = slopes[..., : responses.shape[1]] @ responses
        squares.addcmul_(latest, latest)
        responses = torch.cat([latest, responses[:, : (lags - 1) * assets]], 1)
    # Each target's own forecast variance cancels when its row is scaled.
    shares = squares / model.noise.diagonal(dim1=1, dim2=2)[:, None]
    return shares / shares.sum(-1, keepdim=True)


def spillovers(shares: Float[Tensor, "fit asset asset"]) -> Float[Tensor, "fit asset 2"]:
    """What each series gives to the others and takes from them, in percent."""
    own = shares.diagonal(dim1=1, dim2=2)
    return 100 * torch.stack([shares.sum(1) - own, shares.sum(2) - own], -1)
