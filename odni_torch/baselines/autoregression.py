"""Baselines built on a vector autoregression: Granger tests and Diebold-Yilmaz spillovers."""

import torch

from odni_torch.analyses.connectedness.autoregression import Autoregression, fit, variance_shares, with_lags
from odni_torch.baselines.batches import Returns, Scores, require_lag, without_loops
from odni_torch.errors import require


def var(y: Returns, *, lag: int = 1) -> Scores:
    """Root of the F statistic for all `lag` lags of the source in a VAR; at one lag, the absolute t value."""
    slopes, noise, factor = _fit(y, lag)
    identity = torch.eye(factor.shape[-1], dtype=y.dtype, device=y.device)
    root = torch.linalg.solve_triangular(factor, identity, upper=False)
    precision = (root.mT @ root).reshape(len(y), lag, y.shape[2], lag, y.shape[2])
    own = precision.diagonal(dim1=2, dim2=4).permute(0, 3, 1, 2)
    by_source = slopes.permute(0, 3, 2, 1)
    wald = (by_source * torch.linalg.solve_ex(own, by_source).result).sum(2).mT
    return without_loops((wald / (lag * noise.diagonal(dim1=1, dim2=2)[..., None])).sqrt())


def diebold_yilmaz(y: Returns, *, lag: int = 1, horizon: int = 10) -> Scores:
    """The table of `connectedness` as shares, without its diagonal."""
    require(isinstance(horizon, int) and horizon >= 1, f"horizon is {horizon!r}. Choose 1 or more days.")
    return without_loops(variance_shares(_fit(y, lag), horizon))


def _fit(y: Returns, lag: int) -> Autoregression:
    """On the days when every asset and all its lags are present."""
    require_lag(lag, y.shape[1])
    return fit(with_lags(y, lag), lag)
