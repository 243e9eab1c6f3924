"""Baselines built on a vector autoregression: Granger tests and Diebold-Yilmaz spillovers."""

from typing import NamedTuple

import torch
from torch import Tensor

from odni_torch.baselines.batches import Returns, Scores, require_lag, without_loops
from odni_torch.errors import require

# A column that others explain to within this share of its variance leaves the coefficients undetermined.
_COLLINEAR = 1e-10


class _Autoregression(NamedTuple):
    slopes: Tensor  # [run, target, lag, source], NaN where the fit failed
    noise: Tensor  # [run, asset, asset], the residuals' covariance
    precision: Tensor  # [run, lag, source, lag, source], the inverse of the regressors' cross-products


def var(y: Returns, *, lag: int = 1) -> Scores:
    """Root of the F statistic for all `lag` lags of the source in a VAR; at one lag, the absolute t value."""
    slopes, noise, precision = _fit(y, lag)
    own = precision.diagonal(dim1=2, dim2=4).permute(0, 3, 1, 2)
    by_source = slopes.permute(0, 3, 2, 1)
    wald = (by_source * torch.linalg.solve_ex(own, by_source).result).sum(2).mT
    return without_loops((wald / (lag * noise.diagonal(dim1=1, dim2=2)[..., None])).sqrt())


def diebold_yilmaz(y: Returns, *, lag: int = 1, horizon: int = 10) -> Scores:
    """The source's share of the target's generalised forecast-error variance over `horizon` days."""
    require(isinstance(horizon, int) and horizon >= 1, f"horizon is {horizon!r}. Choose 1 or more days.")
    slopes, noise, _ = _fit(y, lag)
    responses = [noise]
    for _step in range(1, horizon):
        recent = responses[: -lag - 1 : -1]
        responses.append(slopes[:, :, : len(recent)].flatten(2) @ torch.cat(recent, 1))
    # Each target's own forecast variance cancels when its row is scaled to sum to 1.
    shares = sum(response**2 for response in responses) / noise.diagonal(dim1=1, dim2=2)[:, None]
    return without_loops(shares / shares.sum(-1, keepdim=True))


def _fit(y: Returns, lag: int) -> _Autoregression:
    """Least squares with a constant, on the days when every asset and all its lags are present."""
    _, days, assets = y.shape
    require_lag(lag, days)
    k = lag * assets
    table = torch.cat([y[:, lag - back : days - back] for back in (*range(1, lag + 1), 0)], -1)
    gaps = table.sum(-1, keepdim=True).isnan()
    rows = (~gaps).sum(1, keepdim=True)
    # Measuring from a day's own values keeps a constant column exactly zero.
    origin = table.gather(1, gaps.byte().argmin(1, keepdim=True).expand(-1, -1, k + assets))
    table.sub_(origin).masked_fill_(gaps, 0)
    table.sub_(table.sum(1, keepdim=True) / rows).masked_fill_(gaps, 0)
    products = table.mT @ table
    factor, fault = torch.linalg.cholesky_ex(products[:, :k, :k])
    kept = factor.diagonal(dim1=1, dim2=2) ** 2 / products.diagonal(dim1=1, dim2=2)[:, :k]
    sound = (fault == 0)[:, None, None] & (kept > _COLLINEAR).all(1)[:, None, None] & (rows > k + 1)
    identity = torch.eye(k, dtype=y.dtype, device=y.device)
    root = torch.linalg.solve_triangular(torch.where(sound, factor, identity), identity, upper=False)
    explained = (root @ products[:, :k, k:]).masked_fill(~sound, torch.nan)
    return _Autoregression(
        slopes=(explained.mT @ root).unflatten(2, (lag, assets)),
        noise=(products[:, k:, k:] - explained.mT @ explained) / (rows - k - 1),
        precision=(root.mT @ root).reshape(-1, lag, assets, lag, assets),
    )
