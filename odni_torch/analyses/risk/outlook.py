"""What a fitted model expects after the last row, on tensors."""

from dataclasses import replace
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.analyses.risk.dynamics import Forecaster, Model, Signals, with_doubt
from odni_torch.analyses.risk.paths import (
    Origin,
    contributions,
    positive,
    scenario_losses,
    simulate,
    tail_factor,
)
from odni_torch.analyses.risk.residuals import Forecast
from odni_torch.analyses.risk.same_day import Dependence, correlation_factor
from odni_torch.options.risk import LEVELS, PredictOptions


class Morning(NamedTuple):
    """The returns that are `known` of the row after the last. `late` assets are forecast for the row after that."""

    known: Int[Tensor, " known"]
    returns: Float[Tensor, "known 1"]
    late: Bool[Tensor, " asset"]


class Outlook(NamedTuple):
    """Probabilities are of a surge, then a crash. Losses are value at risk, then expected shortfall."""

    network: Float[Tensor, "2 asset"]
    alone: Float[Tensor, "2 asset"]
    losses: Float[Tensor, "level 2 asset"]
    holdings: Float[Tensor, "level 2 asset"] | None  # each asset's part of the portfolio's losses
    mean: Float[Tensor, " asset"]  # of the row after the last
    events: Bool[Tensor, "2 target slot"]  # whether each parent surged, and whether it crashed
    added: Float[Tensor, "2 target slot"]  # to its target's probabilities, by each parent's day


def outlook(
    model: Model,
    returns: Float[Tensor, "asset time"],
    controls: Tensor | None,
    morning: Morning | None,
    weights: Float[Tensor, " asset"] | None,
    options: PredictOptions,
    budget: int,
) -> Outlook:
    rows, bounds = model.tails.rows(returns, controls)
    history, past = model.volatility.follow(rows, budget)
    signals, bounds = history.last(), bounds[..., -1:]

    def look(forecaster: Forecaster, with_losses: bool) -> tuple[Forecast, Tensor, Tensor | None]:
        forecast = forecaster.forecast(model.volatility, signals)
        scenarios = None
        if morning is not None:
            dependence = Dependence.of(forecaster.days, morning.known)
            forecast, scale = dependence.given(forecast, morning.returns)
            scenarios = torch.addcmul(forecast.mean, scale, dependence.remainders)
            scenarios[morning.known] = morning.returns.float()
        elif with_losses and options.horizon > 1:
            scenarios = forecast.returns(forecaster.days)
        probabilities = forecast.tail_probabilities(*bounds)[..., 0]
        if scenarios is None:
            return forecast, probabilities, None
        origin = Origin(past, scenarios, bounds, len(rows.controls))
        # Probabilities need the second step and no more.
        needed = options if with_losses else replace(options, horizon=1)
        totals = simulate(model.volatility, forecaster, origin, needed, budget // 2, morning and morning.late)
        if morning is not None:
            probabilities = totals.second_step.where(morning.late, probabilities)
        return forecast, probabilities, totals.returns

    alone = look(model.alone, with_losses=False)[1]
    forecast, network, totals = look(model.network, with_losses=True)
    if totals is None:
        losses = torch.stack([forecast.losses(level)[..., 0] for level in LEVELS])
    else:
        losses = scenario_losses(totals)
    holdings = None
    if weights is not None:
        residuals = model.network.forecast(model.volatility, history).residuals(returns)
        exposures, days = weights.float()[:, None] * forecast.scale, model.network.days
        factor = correlation_factor(exposures, residuals, days)
        if totals is None:
            totals, factor = forecast.returns(days), factor * tail_factor(exposures, days)
        holdings = contributions(totals, weights, factor)
        holdings = positive(holdings, holdings.sum(-1, keepdim=True))
    events, added = _parents_days(model, signals, forecast, bounds)
    return Outlook(network, alone, positive(losses), holdings, forecast.mean[:, 0], events, added)


def _parents_days(
    model: Model, signals: Signals, forecast: Forecast, bounds: Tensor
) -> tuple[Tensor, Tensor]:
    """Each parent's tail events, and what its day adds to the target's probabilities against a flat day."""
    response = model.network.response
    target, source, lag = response.parents.target, response.parents.source, response.parents.lag
    shift, stretch = (effect[..., 0] for effect in response.effects(signals))
    regression = response.mean.due_to(signals, target, source) * (lag == 1)
    moved = regression + shift * signals.scale[target]
    mean, scale = (each[target] for each in response.sure_moments(signals))
    widened = with_doubt(mean, scale) / with_doubt(mean - moved, scale / stretch.exp())
    actual = Forecast(*(part[target] for part in forecast))
    flat = Forecast(
        actual.mean - model.volatility.unit[target] * moved, actual.scale / widened, actual.quantiles
    )
    high, low = bounds[:, target]
    events = signals.lagged(source, lag)[..., :2, 0].movedim(-1, 0) > 0
    return events, actual.tail_probabilities(high, low) - flat.tail_probabilities(high, low)
