"""What some assets' moves say of the others' on the same day."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.analyses.risk.residuals import OUTLIER, Forecast

_CORRELATION_HALF_LIFE, _RECENT_SHARE = 20.0, 0.9
# Keeps near twins that are told to move apart from throwing every other asset about.
_LEAST_RIDGE = 0.02
# As under Student's t: a turbulent day in some markets widens the rest. A few markets say all that many do.
_FREEDOM, _MOST_WITNESSES, _LARGEST_SQUARE = 8, 3, 25.0
# In an asset's mean moves. A larger one, as when a peg breaks, says no more of how many of theirs the others make.
_FARTHEST = 20.0


def correlation_factor(
    exposures: Float[Tensor, "asset origin"],
    residuals: Float[Tensor, "asset time"],
    days: Float[Tensor, "asset day"],
) -> Float[Tensor, " origin"]:
    """A portfolio's spread under the correlations of late, over its spread under those of the residual `days`.

    Correlations revert to those of the days, as in Engle's DCC. The origins follow the last rows of `residuals`,
    one each, and `exposures` are weights times scales. A single asset has the factor 1.
    """
    recent, days = (each.nan_to_num(0).clamp_(-OUTLIER, OUTLIER) for each in (residuals, days))
    row = torch.arange(recent.shape[-1], device=recent.device)
    age, decay = row[-exposures.shape[-1] :, None] - row, 0.5 ** (1 / _CORRELATION_HALF_LIFE)
    weights = _RECENT_SHARE * (1 - decay) * decay ** age.clamp(min=0) * (age >= 0)
    rest = 1 - weights.sum(-1)

    def usual_variance(held: Tensor) -> Tensor:
        return (held.T @ days).square_().mean(-1)

    own_usual = days.square().mean(-1, keepdim=True)
    own_now = recent.square() @ weights.T + rest * own_usual
    # The scales already follow each asset's own variance.
    held = exposures * (own_usual / own_now).sqrt()
    now = ((held.T @ recent).square_() * weights).sum(-1) + rest * usual_variance(held)
    return (now / usual_variance(exposures)).sqrt().nan_to_num_(1, 1)


class Dependence(NamedTuple):
    """The regression of every asset's residual on those of the `known` assets."""

    known: Int[Tensor, " known"]
    slopes: Float[Tensor, "asset known"]
    remainders: Float[Tensor, "asset day"]
    spread: Float[Tensor, "asset 1"]

    @classmethod
    def of(cls, days: Float[Tensor, "asset day"], known: Int[Tensor, " known"]) -> "Dependence":
        count, spread = days.shape[-1], days.square().mean(-1, keepdim=True).sqrt()
        standard = days / spread
        correlation = (standard @ standard[known].T).double() / count
        identity = torch.eye(len(known), dtype=correlation.dtype, device=days.device)
        inverse = torch.linalg.inv(correlation[known] + (_LEAST_RIDGE + len(known) / count) * identity)
        slopes = (correlation @ inverse).float() * spread / spread[known].T
        # Remainders of the fitted days are too small, by the share of them that the regression used up.
        used = slopes[known].trace() / count
        return cls(known, slopes, (days - slopes @ days[known]) / (1 - used), spread)

    def carried(
        self, residuals: Float[Tensor, "known time"], scale: Float[Tensor, "asset time"]
    ) -> Float[Tensor, "asset time"]:
        """The returns that go with the known assets' `residuals`.

        Of a move beyond all experience, the excess is passed on at the scale of the calmer side.
        """
        within = residuals.clamp(-_FARTHEST, _FARTHEST)
        excess = residuals - within
        as_returns, as_residuals = self.slopes @ (excess * scale[self.known]), scale * (self.slopes @ excess)
        return scale * (self.slopes @ within) + as_returns.where(
            as_returns.abs() < as_residuals.abs(), as_residuals
        )

    def given(self, forecast: Forecast, returns: Float[Tensor, "known time"]) -> tuple[Forecast, Tensor]:
        """`forecast` once the known assets' `returns` are in, and the scale of the remainders. NaN says nothing."""
        residuals = ((returns - forecast.mean[self.known]) / forecast.scale[self.known]).float()
        squares = (residuals / self.spread[self.known]).square_().clamp_(max=_LARGEST_SQUARE)
        witnesses = min(len(self.known), _MOST_WITNESSES)
        turbulence = (_FREEDOM + witnesses * squares.nan_to_num_(1).mean(0)) / (_FREEDOM + witnesses)
        mean = forecast.mean + self.carried(residuals.nan_to_num_(0), forecast.scale)
        scale = forecast.scale * turbulence.sqrt()
        left = self.remainders.square().mean(-1, keepdim=True).sqrt() / self.spread
        return Forecast(mean, scale * left, forecast.quantiles), scale
