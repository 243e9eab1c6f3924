"""What a fitted model expects after the last row, on tensors."""

from typing import NamedTuple

from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.analyses.risk.model.closed_markets import Dependence
from odni_torch.analyses.risk.model.copula import Copula, Joint, Mixtures
from odni_torch.analyses.risk.model.parts import Filtered, Forecaster
from odni_torch.analyses.risk.model.paths import Origin, scenarios_of_a_row, simulate
from odni_torch.analyses.risk.model.residuals import Forecast
from odni_torch.execution.seeds import Streams
from odni_torch.options.risk import PredictOptions

_LAST = slice(-1, None)


class PartRow(NamedTuple):
    """The returns that are `known` of the row after the last. `late` assets are forecast for the row after that."""

    known: Int[Tensor, " known"]
    returns: Float[Tensor, "known 1"]
    late: Bool[Tensor, " asset"]


class Ahead(NamedTuple):
    """What one forecaster expects.

    Attributes
    ----------
    forecast
        Each asset's distribution on the row after the last.
    probabilities
        Of a surge, then of a crash.
    joint, paths
        The assets' joint distribution on that row; or, where more than that row matters, simulated log returns.
    """

    forecast: Forecast
    probabilities: Float[Tensor, "2 asset"]
    joint: Joint | None
    paths: Float[Tensor, "asset path"] | None


def look_ahead(
    filtered: Filtered,
    forecaster: Forecaster,
    usual: Float[Tensor, "asset step"],
    part_row: PartRow | None,
    options: PredictOptions,
    memory_bytes: int,
) -> Ahead:
    """Forecast as many rows as `usual` gives the usual sizes of. A `part_row` is the first of them."""
    joint = Copula(filtered, forecaster, origins=1).after(_LAST)
    forecast, bounds = Forecast(joint.mean, joint.scale, joint.quantiles), filtered.bounds[..., _LAST]
    if usual.shape[-1] == 1:
        return Ahead(forecast, forecast.tail_probabilities(*bounds)[..., 0], joint, None)

    device, count = usual.device, scenarios_of_a_row(options)
    residuals = joint.residuals(Mixtures.draw(count, options.seed, device), memory_bytes // 4)[:, 0]
    if part_row is None:
        first = forecast.returns(residuals)
    else:
        dependence = Dependence.of(forecaster.days, part_row.known)
        forecast = dependence.given(forecast, part_row.returns)
        first = forecast.returns(dependence.remainders(residuals))
        first[part_row.known] = part_row.returns.float()
    origin = Origin(filtered.past, first, residuals, bounds, usual, len(filtered.rows.controls))
    late, streams = part_row and part_row.late, Streams.of(options.seed, [0], device)
    spare_bytes = memory_bytes * 3 // 4 - 2 * residuals.nbytes
    paths = simulate(filtered.model.volatility, forecaster, origin, options.paths, streams, spare_bytes, late)
    probabilities = forecast.tail_probabilities(*bounds)[..., 0]
    if late is not None:
        probabilities = paths.second_step.where(late, probabilities)
    return Ahead(forecast, probabilities, None, paths.returns)


def link_effects(
    filtered: Filtered, forecast: Forecast
) -> tuple[Bool[Tensor, "2 target slot"], Float[Tensor, "2 target slot"]]:
    """Whether each parent surged or crashed, and what its day adds to the target's probabilities.

    That is the `forecast` less one with the parent's move taken out of the mean and the scale, as on a flat day.
    """
    last = filtered.columns(_LAST)
    model, signals = last.model, last.signals
    response = model.network.response
    target, source, lag = response.parents.target, response.parents.source, response.parents.lag
    shift, widening = (effect[..., 0] for effect in response.effects(signals))
    regression = response.mean.due_to(signals, target, source) * (lag == 1)
    moved = regression + shift * signals.scale[target]
    mean, scale = (each[target] for each in response.sure_moments(signals))
    widened = response.with_doubt(mean, scale) / response.with_doubt(mean - moved, scale / widening.exp())
    actual, unit = Forecast(*(part[target] for part in forecast)), model.volatility.unit * last.usual
    flat = Forecast(actual.mean - unit[target] * moved, actual.scale / widened, actual.quantiles)
    high, low = last.bounds[:, target]
    events = signals.lagged(source, lag)[..., :2, 0].movedim(-1, 0) > 0
    return events, actual.tail_probabilities(high, low) - flat.tail_probabilities(high, low)
