"""One fitted model's forecasts of the rows that follow its training rows, beside what happened. On tensors."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.analyses.risk.dynamics import Forecaster, Model, Past
from odni_torch.analyses.risk.paths import Origin, portfolio_losses, scenario_losses, simulate, tail_factor
from odni_torch.analyses.risk.residuals import Forecast
from odni_torch.analyses.risk.same_day import Dependence, correlation_factor
from odni_torch.core.tails import ascending
from odni_torch.core.volatility import moving_mean
from odni_torch.options.risk import LEVELS, WalkForwardOptions

# RiskMetrics' decay of 0.94 a day.
_FILTER_HALF_LIFE = 11.2
_FILTER_START = 20


class Stretch:
    """`returns` holds some rows to warm up on, then those to forecast: the last `days`.

    The first model is the one without the network, and the last the one with it.
    """

    def __init__(
        self,
        model: Model,
        returns: Float[Tensor, "asset time"],
        controls: Tensor | None,
        days: int,
        budget: int,
    ) -> None:
        self.model, self.budget, self.known = model, budget, returns.shape[-1] - days
        self.rows, bounds = model.tails.rows(returns, controls)
        self.returns, self.bounds = returns[:, self.known :], bounds[..., self.known - 1 : -1]
        signals = model.volatility.follow(self.rows.columns(slice(-1)), budget)[0]
        # A model that found no network is its own rival, and is run once.
        self.forecasters = list(dict.fromkeys([model.alone, model.network]))
        forecasts = [each.forecast(model.volatility, signals) for each in self.forecasters]
        self.residuals = [each.residuals(returns[:, :-1]) for each in forecasts]
        self.forecasts = [each.columns(slice(-days, None)) for each in forecasts]
        # What each asset's own figures come from, which `use_earlier_closes` may sharpen.
        self.alone, self.network = self.forecasts[0], self.forecasts[-1]

    def use_earlier_closes(self, earlier: Bool[Tensor, "asset asset"]) -> None:
        """Let the network's forecast of each asset know the markets that closed before it opened."""
        forecast = self.network
        mean, scale = forecast.mean, forecast.scale
        sets, of_asset = earlier.unique(dim=0, return_inverse=True)
        for number, sources in enumerate(sets):
            if len(known := sources.nonzero()[:, 0]):
                given, _ = Dependence.of(self.model.network.days, known).given(forecast, self.returns[known])
                takes = (of_asset == number)[:, None]
                mean, scale = given.mean.where(takes, mean), given.scale.where(takes, scale)
        self.network = Forecast(mean, scale, forecast.quantiles)

    def tails(self) -> dict[str, Tensor]:
        """Whether each tail event came, and each model's probability of it, ``[tail, asset, day]``."""
        high, low = self.bounds
        return {
            "event": torch.stack([self.returns >= high, self.returns <= low]),
            "constant": self.model.tails.rates.expand_as(self.bounds),
            "volatility": self.alone.tail_probabilities(high, low),
            "network": self.network.tail_probabilities(high, low),
        }

    def day_losses(self, weights: Float[Tensor, "asset day"] | None) -> Float[Tensor, "2 level 2 held day"]:
        """One row ahead, without the network and with it: every asset's losses, then any portfolio's."""
        models = self.alone, self.network
        losses = torch.stack([torch.stack([each.losses(level) for level in LEVELS]) for each in models])
        if weights is None:
            return losses
        whole = []
        for forecaster, forecast, factor in self._with_factors(weights):
            mean, exposures = (weights * forecast.mean).sum(0), weights * forecast.scale
            steadied = factor * tail_factor(exposures, forecaster.days)
            whole.append(portfolio_losses(exposures.T @ forecaster.days, steadied) - mean)
        return torch.cat([losses, torch.stack([whole[0], whole[-1]])[..., None, :]], -2)

    def path_losses(
        self,
        origins: range,
        weights: Float[Tensor, "asset origin"] | None,
        options: WalkForwardOptions,
        first: int,
    ) -> Float[Tensor, "2 level 2 held origin"]:
        """As `day_losses`, over the horizon from each of the days `origins`.

        `first` is the number of the first day, so that every origin has its own draws.
        """
        volatility, past, read = self.model.volatility, Past(), 0
        daily = torch.zeros_like(self.returns, dtype=torch.float32)
        if weights is not None:
            daily[:, origins.start : origins.stop : origins.step] = weights
        models = self._with_factors(daily)
        found: list[list[Tensor]] = [[] for _ in models]
        for day in origins:
            past = volatility.follow(self.rows.columns(slice(read, self.known + day)), self.budget, past)[1]
            read, bounds = self.known + day, self.bounds[..., day, None]
            for losses, (forecaster, forecast, factor) in zip(found, models, strict=True):
                scenarios = forecast.columns(slice(day, day + 1)).returns(forecaster.days)
                origin = Origin(past, scenarios, bounds, len(self.rows.controls), first + day)
                totals = simulate(volatility, forecaster, origin, options, self.budget).returns
                whole = (
                    [] if weights is None else [portfolio_losses(daily[None, :, day] @ totals, factor[day])]
                )
                losses.append(torch.cat([scenario_losses(totals), *whole], -1))
        return torch.stack([torch.stack(found[0], -1), torch.stack(found[-1], -1)])

    def _with_factors(self, weights: Float[Tensor, "asset day"]) -> list[tuple[Forecaster, Forecast, Tensor]]:
        models = zip(self.forecasters, self.forecasts, self.residuals, strict=True)
        return [
            (forecaster, forecast, correlation_factor(weights * forecast.scale, residuals, forecaster.days))
            for forecaster, forecast, residuals in models
        ]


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
