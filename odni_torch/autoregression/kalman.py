"""An autoregression whose coefficients drift, by the Kalman filter with forgetting factors.

The method is that of Koop and Korobilis (2014), as Antonakakis, Chatziantoniou and Gabauer (2020) apply it. On each
date the covariance of the surprises moves a little towards the latest one's products, the coefficients' own
covariance is widened a little, and the coefficients take the usual Kalman step.
"""

from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.autoregression.fitting import Autoregression, is_stable, least_squares, slope_precision
from odni_torch.autoregression.products import with_lags

# Forgetting also magnifies rounding errors, so the coefficients' covariance is made symmetric again this often.
DATES_AT_ONCE = 50


def filtered(
    y: Float[Tensor, "run time asset"],
    lags: int,
    *,
    prior: int,
    forgetting: float,
    decay: float,
    weights: Float[Tensor, "run row"] | None = None,
    every: int = 1,
) -> Iterator[Autoregression]:
    """The models on every date after the first `lags`, a few dates at a time, indexed ``[date * run]``.

    The first `prior` dates give the mean, and a least-squares fit to start from. Beyond them, no model depends
    on a later date. A date whose coefficients would let a shock grow for ever keeps the last stable ones.
    `weights` are a bootstrap's. Only one date in `every`, which must divide `DATES_AT_ONCE`, is handed out.
    """
    runs, _, assets = y.shape
    rows = with_lags(y - y[:, :prior].mean(1, keepdim=True), lags)
    if weights is not None:
        rows *= weights.sqrt()[..., None]
    first = rows[:, : prior - lags]
    products = first.mT @ first
    start = least_squares(products, lags)
    # Within the filter, slopes are [run, regressor, equation], and a date's values are a row vector.
    slopes, noise, stable = start.slopes.flatten(2).mT, start.noise, start.slopes
    # The covariance of all equations' slopes, a Kronecker product. Unlike R's, it does not depend on the units.
    doubt = slope_precision(products, lags)[:, :, None, :, None] * noise[:, None, :, None, :]
    doubt = doubt.reshape(runs, lags * assets**2, -1).contiguous()

    for dates in rows.transpose(0, 1)[:, :, None, 1:].split(DATES_AT_ONCE):
        models = []
        for before, now in zip(dates[..., :-assets], dates[..., -assets:], strict=True):
            surprise = torch.baddbmm(now, before, slopes, alpha=-1)
            noise = noise.lerp(surprise * surprise.mT, 1 - decay)
            slopes = slopes + _learn(doubt, before, surprise, noise, forgetting).view_as(slopes)
            models.append((slopes, noise))
        doubt = (doubt + doubt.mT).div_(2)
        drifting, noises = (torch.stack(part[::every]) for part in zip(*models, strict=True))
        kept = _last_stable(drifting.mT.unflatten(3, (lags, assets)), stable)
        stable = kept[-1]
        yield Autoregression(kept.flatten(0, 1), noises.flatten(0, 1))


def _learn(doubt: Tensor, before: Tensor, surprise: Tensor, noise: Tensor, forgetting: float) -> Tensor:
    """The change of the slopes after one surprise. Their covariance, `doubt`, is updated in place.

    With Z for the regressors of all equations and P for `doubt`, the change is ``P Z' (noise + Z P Z')^-1 surprise``.
    Every equation has the same regressors, so Z is never formed.
    """
    runs, assets, _ = noise.shape
    size, identity = before.shape[2], torch.eye(assets, dtype=noise.dtype, device=noise.device)
    with_forecast = torch.bmm(before, doubt.view(runs, size, -1)).view(runs, assets, -1)
    of_forecast = torch.bmm(before, with_forecast.mT.reshape(runs, size, -1)).view_as(noise)
    factor = torch.linalg.cholesky_ex(noise + of_forecast).L
    root = torch.linalg.solve_triangular(factor, identity, upper=False)
    gain = torch.bmm(root, with_forecast)
    doubt.baddbmm_(gain.mT, gain, beta=1 / forgetting, alpha=-1 / forgetting)
    return torch.bmm(torch.bmm(surprise, root.mT), gain)


def _last_stable(
    slopes: Float[Tensor, "date run asset lag asset"], earlier: Float[Tensor, "run asset lag asset"]
) -> Float[Tensor, "date run asset lag asset"]:
    """`slopes`, with each unstable date's replaced by the last stable ones, or else by `earlier`."""
    dates, runs = slopes.shape[:2]
    stable = is_stable(slopes.flatten(0, 1)).view(dates, runs)
    # A filter that has broken down must show as a gap, not as its last good date.
    usable = stable | slopes[:, :, 0, 0, 0].isnan()
    latest = (usable * torch.arange(1, dates + 1, device=slopes.device)[:, None]).cummax(0).values
    return torch.cat([earlier[None], slopes])[latest, torch.arange(runs, device=slopes.device)]
