"""One fitted model's forecasts of the rows that follow its training rows, beside what happened. On tensors."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.core.tails import ascending
from odni_torch.core.volatility import moving_mean
from odni_torch.options.risk import LEVELS, WalkForwardOptions
from odni_torch.risk.dynamics import Model, Past
from odni_torch.risk.paths import Origin, scenario_losses, simulate
from odni_torch.risk.residuals import Forecast
from odni_torch.risk.same_day import Dependence

# RiskMetrics' decay of 0.94 a day.
_FILTER_HALF_LIFE = 11.2
_FILTER_START = 20


class Stretch:
    """`returns` holds some rows to warm up on, then those to forecast: the last `days`."""

    def __init__(
        self,
        model: Model,
        returns: Float[Tensor, "asset time"],
        controls: Tensor | None,
        days: int,
        budget: int,
    ) -> None:
        self.model, self.budget, self.known = model, budget, returns.shape[-1] - days
        rows, bounds = model.tails.rows(returns, controls)
        self.rows, self.bounds = rows, bounds[..., self.known - 1 : -1]
        self.returns = returns[:, self.known :]
        signals = model.volatility.follow(rows.columns(slice(-1)), budget)[0].since(self.known - 1)
        self.forecasters = (model.alone, model.network)
        self.forecasts = [each.forecast(model.volatility, signals) for each in self.forecasters]

    def events(self) -> Bool[Tensor, "2 asset day"]:
        return torch.stack([self.returns >= self.bounds[0], self.returns <= self.bounds[1]])

    def given_earlier_closes(self, earlier: Bool[Tensor, "asset asset"]) -> Forecast:
        """The network's forecast once the markets that close before each asset opens are in."""
        forecast = self.forecasts[-1]
        mean, scale = forecast.mean, forecast.scale
        sets, of_asset = earlier.unique(dim=0, return_inverse=True)
        for number, sources in enumerate(sets):
            if len(known := sources.nonzero()[:, 0]):
                given, _ = Dependence.of(self.model.network.days, known).given(forecast, self.returns[known])
                takes = (of_asset == number)[:, None]
                mean, scale = given.mean.where(takes, mean), given.scale.where(takes, scale)
        return Forecast(mean, scale, forecast.quantiles)

    def portfolio_losses(self, weights: Float[Tensor, "asset day"]) -> Float[Tensor, "model level 2 day"]:
        """One row ahead, without the network and with it."""
        losses = []
        for forecaster, forecast in zip(self.forecasters, self.forecasts, strict=True):
            mean, exposure = (weights * forecast.mean).sum(0), weights * forecast.scale
            losses.append(scenario_losses(mean[:, None] + exposure.T @ forecaster.days))
        return torch.stack(losses)

    def path_losses(
        self, origins: range, weights: Float[Tensor, "asset origin"], options: WalkForwardOptions, first: int
    ) -> Float[Tensor, "model level 2 one_more origin"]:
        """Over the horizon from each of the days `origins`: every asset's losses, then the portfolio's.

        `first` is the number of the first day, so that every origin has its own draws.
        """
        volatility, past, read, losses = self.model.volatility, Past(), 0, []
        for day, held in zip(origins, weights.T, strict=True):
            past = volatility.follow(self.rows.columns(slice(read, self.known + day)), self.budget, past)[1]
            read = self.known + day
            for forecaster, forecast in zip(self.forecasters, self.forecasts, strict=True):
                mean, scale, _ = forecast.columns(slice(day, day + 1))
                scenarios = torch.addcmul(mean, scale, forecaster.days)
                origin = Origin(
                    past, scenarios, self.bounds[..., day, None], len(self.rows.controls), first + day
                )
                totals = simulate(volatility, forecaster, origin, options, self.budget).returns
                losses.append(scenario_losses(torch.cat([totals, held[None] @ totals])))
        return torch.stack(losses, -1).unflatten(-1, (-1, 2)).movedim(-1, 0)


def historical_simulation(
    returns: Float[Tensor, "asset time"], known: int
) -> Float[Tensor, "level asset day"]:
    """Filtered historical simulation's value at risk for the rows after the `known` ones.

    It is RiskMetrics' volatility, times a quantile of the known rows' returns over theirs.
    """
    seen, squares = (~returns.isnan()).to(returns.dtype), returns.nan_to_num(0).square_()
    usual = squares[:, :known].sum(-1, keepdim=True) / seen[:, :known].sum(-1, keepdim=True)
    volatility = moving_mean(squares, seen, _FILTER_HALF_LIFE, usual).sqrt_()
    ordered, counts = ascending(
        returns[:, _FILTER_START:known] / volatility[:, _FILTER_START - 1 : known - 1]
    )
    quantiles = ordered.gather(-1, (returns.new_tensor(LEVELS) * (counts - 1)).round().long())
    return -quantiles.T[..., None] * volatility[:, known - 1 : -1]
