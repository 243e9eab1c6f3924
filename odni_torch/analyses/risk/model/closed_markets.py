"""What the markets that have closed say of the others' same day: a regression of residuals on theirs."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.analyses.risk.model.residuals import Forecast

# Keeps near twins that are told to move apart from throwing every other asset about.
_LEAST_RIDGE = 0.02
# As under Student's t: a turbulent day in some markets widens the rest. A few markets say all that many do.
_FREEDOM, _MOST_INFORMATIVE, _LARGEST_SQUARE = 8, 3, 25.0
# In an asset's mean moves. A larger one, as when a peg breaks, says no more of how many of theirs the others make.
_FARTHEST = 20.0


class Dependence(NamedTuple):
    """The regression of every asset's residual on those of the `known` assets.

    `deviation` is the residuals' standard deviation, and `unexplained` the share of it that the regression leaves.
    """

    known: Int[Tensor, " known"]
    slopes: Float[Tensor, "asset known"]
    unexplained: Float[Tensor, "asset 1"]
    deviation: Float[Tensor, "asset 1"]

    @classmethod
    def of(cls, days: Float[Tensor, "asset day"], known: Int[Tensor, " known"]) -> "Dependence":
        """Fit it to whole `days` of residuals, by ridge regression."""
        count, deviation = days.shape[-1], days.square().mean(-1, keepdim=True).sqrt()
        standard = days / deviation
        correlation = (standard @ standard[known].T).double() / count
        identity = torch.eye(len(known), dtype=correlation.dtype, device=days.device)
        inverse = torch.linalg.inv(correlation[known] + (_LEAST_RIDGE + len(known) / count) * identity)
        slopes = (correlation @ inverse).float() * deviation / deviation[known].T
        # Remainders of the fitted days are too small, by the share of them that the regression used up.
        used = slopes[known].trace() / count
        remainders = (days - slopes @ days[known]) / (1 - used)
        return cls(known, slopes, remainders.square().mean(-1, keepdim=True).sqrt() / deviation, deviation)

    def remainders(self, residuals: Float[Tensor, "asset scenario"]) -> Float[Tensor, "asset scenario"]:
        """What the regression leaves of scenarios of `residuals`, made as large as whole residuals are."""
        remainders = residuals - self.slopes @ residuals[self.known]
        return remainders.mul_(self.deviation / remainders.square().mean(-1, keepdim=True).sqrt())

    def given(self, forecast: Forecast, returns: Float[Tensor, "known time"]) -> Forecast:
        """`forecast` once the known assets' `returns` are in. NaN says nothing.

        The mean moves by the regression. The scale keeps the unexplained share, widened if those moves were large.
        """
        residuals = ((returns - forecast.mean[self.known]) / forecast.scale[self.known]).float()
        squares = (residuals / self.deviation[self.known]).square_().clamp_(max=_LARGEST_SQUARE)
        informative = min(len(self.known), _MOST_INFORMATIVE)
        turbulence = (_FREEDOM + informative * squares.nan_to_num_(1).mean(0)) / (_FREEDOM + informative)
        carried = self.slopes @ residuals.nan_to_num_(0).clamp_(-_FARTHEST, _FARTHEST)
        mean = forecast.returns(carried)
        return Forecast(mean, forecast.scale * turbulence.sqrt() * self.unexplained, forecast.quantiles)
