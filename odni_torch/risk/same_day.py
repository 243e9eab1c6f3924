"""What some assets' moves say of the others' on the same day."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.risk.residuals import Forecast

# Keeps near twins that are told to move apart from throwing every other asset about.
_LEAST_RIDGE = 0.02
# As under Student's t: a turbulent day in some markets widens the rest. A few markets say all that many do.
_FREEDOM, _MOST_WITNESSES, _LARGEST_SQUARE = 8, 3, 25.0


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

    def given(self, forecast: Forecast, returns: Float[Tensor, "known time"]) -> tuple[Forecast, Tensor]:
        """`forecast` once the known assets' `returns` are in, and the scale of the remainders. NaN says nothing."""
        residuals = ((returns - forecast.mean[self.known]) / forecast.scale[self.known]).float()
        squares = (residuals / self.spread[self.known]).square_().clamp_(max=_LARGEST_SQUARE)
        witnesses = min(len(self.known), _MOST_WITNESSES)
        turbulence = (_FREEDOM + witnesses * squares.nan_to_num_(1).mean(0)) / (_FREEDOM + witnesses)
        mean = forecast.mean + forecast.scale * (self.slopes @ residuals.nan_to_num_(0))
        scale = forecast.scale * turbulence.sqrt()
        left = self.remainders.square().mean(-1, keepdim=True).sqrt() / self.spread
        return Forecast(mean, scale * left, forecast.quantiles), scale
