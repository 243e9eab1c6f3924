"""One fitted model's forecasts of the rows that follow its training rows, beside what happened. On tensors."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.core.tails import ascending
from odni_torch.core.volatility import moving_mean
from odni_torch.options.risk import LEVELS, WalkForwardOptions
from odni_torch.risk.dynamics import Model, Past
from odni_torch.risk.paths import Origin, portfolio_losses, scenario_losses, simulate
from odni_torch.risk.residuals import Forecast
from odni_torch.risk.same_day import Dependence, correlation_factor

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
        signals = model.volatility.follow(rows.columns(slice(-1)), budget)[0]
        # A model that found no network is its own rival, and is run once.
        self.forecasters = list(dict.fromkeys([model.alone, model.network]))
        forecasts = [each.forecast(model.volatility, signals) for each in self.forecasters]
        self.forecasts = [each.columns(slice(-days, None)) for each in forecasts]
        self.residuals = [each.residuals(returns[:, :-1]) for each in forecasts]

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
        for forecaster, forecast, factor in zip(
            self.forecasters, self.forecasts, self._factors(weights), strict=True
        ):
            mean, exposures = (weights * forecast.mean).sum(0), weights * forecast.scale
            losses.append(portfolio_losses(exposures.T @ forecaster.days, factor) - mean)
        return torch.stack(losses)

    def _factors(self, weights: Float[Tensor, "asset day"]) -> list[Tensor]:
        models = zip(self.forecasters, self.forecasts, self.residuals, strict=True)
        return [
            correlation_factor(weights * forecast.scale, residuals, forecaster.days)
            for forecaster, forecast, residuals in models
        ]

    def path_losses(
        self, origins: range, weights: Float[Tensor, "asset day"], options: WalkForwardOptions, first: int
    ) -> Float[Tensor, "model level 2 one_more origin"]:
        """Over the horizon from each of the days `origins`: every asset's losses, then the portfolio's.

        `first` is the number of the first day, so that every origin has its own draws.
        """
        volatility, past, read = self.model.volatility, Past(), 0
        models = list(zip(self.forecasters, self.forecasts, self._factors(weights), strict=True))
        losses: list[list[Tensor]] = [[] for _ in models]
        for day in origins:
            past = volatility.follow(self.rows.columns(slice(read, self.known + day)), self.budget, past)[1]
            read, bounds = self.known + day, self.bounds[..., day, None]
            for found, (forecaster, forecast, factor) in zip(losses, models, strict=True):
                scenarios = forecast.columns(slice(day, day + 1)).returns(forecaster.days)
                origin = Origin(past, scenarios, bounds, len(self.rows.controls), first + day)
                totals = simulate(volatility, forecaster, origin, options, self.budget).returns
                whole = portfolio_losses(weights[None, :, day] @ totals, factor[day])
                found.append(torch.cat([scenario_losses(totals), whole], -1))
        return torch.stack([torch.stack(found, -1) for found in losses])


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
