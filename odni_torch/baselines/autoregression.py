"""Baselines built on a vector autoregression: Granger tests, and connectedness in the mean and in the tails."""

import torch
from torch import Tensor

from odni_torch.autoregression.decomposition import variance_shares
from odni_torch.autoregression.fitting import (
    centred,
    least_squares,
    quantile_coefficients,
    slope_precision,
    with_coefficients,
)
from odni_torch.autoregression.products import with_lags
from odni_torch.baselines.batches import Returns, Scores, require_lag, without_loops
from odni_torch.errors import require


def var(y: Returns, *, lag: int = 1) -> Scores:
    """Root of the F statistic for all `lag` lags of the source in a VAR; at one lag, the absolute t value."""
    rows = _rows(y, lag)
    products = rows.mT @ rows
    slopes, noise, _ = least_squares(products, lag)
    precision = slope_precision(products, lag).reshape(len(y), lag, y.shape[2], lag, y.shape[2])
    own = precision.diagonal(dim1=2, dim2=4).permute(0, 3, 1, 2)
    by_source = slopes.permute(0, 3, 2, 1)
    wald = (by_source * torch.linalg.solve_ex(own, by_source).result).sum(2).mT
    return without_loops((wald / (lag * noise.diagonal(dim1=1, dim2=2)[..., None])).sqrt())


def diebold_yilmaz(y: Returns, *, lag: int = 1, horizon: int = 10) -> Scores:
    """The table of `connectedness` as shares, without its diagonal."""
    _require_horizon(horizon)
    rows = _rows(y, lag)
    return without_loops(variance_shares(least_squares(rows.mT @ rows, lag), horizon)[:, 0])


def quantile_connectedness(
    y: Returns, *, tail: float = 0.10, lag: int = 1, horizon: int = 10, centre: bool = False
) -> Scores:
    """The mean of the tables of `connectedness` in the two tails, as shares, without the diagonal.

    The quantiles are ``tail / 2`` from either end, so that it looks at the same days as ODNI. With `centre`,
    the residuals lose the common offset that the literature's tables count as dependence.
    """
    require(0 < tail < 1, f"tail is {tail!r}. Choose a probability between 0 and 1, such as 0.10.")
    _require_horizon(horizon)
    rows = _rows(y, lag)
    products, tables = rows.mT @ rows, []
    for level in (tail / 2, 1 - tail / 2):
        model = with_coefficients(quantile_coefficients(rows, lag, level, rows.shape[1]), products)
        tables.append(variance_shares(centred(model) if centre else model, horizon)[:, 0])
    return without_loops(torch.stack(tables).mean(0))


def _rows(y: Returns, lag: int) -> Tensor:
    """Only the days on which every asset and all its lags are present have a say."""
    require_lag(lag, y.shape[1])
    rows = with_lags(y - y.nanmean(1, keepdim=True), lag)
    return rows.masked_fill_(rows.sum(-1, keepdim=True).isnan(), 0)


def _require_horizon(horizon: int) -> None:
    require(isinstance(horizon, int) and horizon >= 1, f"horizon is {horizon!r}. Choose 1 or more days.")
