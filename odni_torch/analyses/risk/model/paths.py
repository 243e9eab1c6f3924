"""Returns over several rows, by simulation: each simulated row is fed back, so that a move spreads and lingers."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.analyses.risk.model.parts import Forecaster
from odni_torch.analyses.risk.model.scale import CELL_BYTES, Past, Rows, Volatility
from odni_torch.execution.chunks import CACHE_BYTES, chunk_size, in_chunks, require_memory
from odni_torch.execution.seeds import Streams
from odni_torch.options.risk import PredictOptions

# Paths start from at most this many scenarios of their first row.
_MOST_SCENARIOS = 10_000
# On a CPU, a step's paths should stay in cache, yet be enough to repay reading the peers' weights.
_FEWEST_PATHS = 128


class Origin(NamedTuple):
    """Where paths start.

    Attributes
    ----------
    past
        What the model remembers there.
    first, residuals
        Scenarios of the first row's returns, and of the residuals that later rows draw from.
    bounds
        The first row's thresholds, which then stay.
    usual
        The usual sizes on each of the rows to simulate.
    controls
        The number of the controls' covariates. Their future is unknown, so they stay at their mean.
    """

    past: Past
    first: Float[Tensor, "asset scenario"]
    residuals: Float[Tensor, "asset scenario"]
    bounds: Float[Tensor, "2 asset 1"]
    usual: Float[Tensor, "asset step"]
    controls: int


class Paths(NamedTuple):
    """Each asset's summed log returns on each path, and its mean probabilities of a surge and a crash at step two."""

    returns: Float[Tensor, "asset path"]
    second_step: Float[Tensor, "2 asset"]


def scenarios_of_a_row(options: PredictOptions) -> int:
    """How many scenarios of one row to draw. Many paths can share one, since they part on the next row."""
    return options.paths if options.horizon == 1 else min(options.paths, _MOST_SCENARIOS)


def simulate(
    volatility: Volatility,
    forecaster: Forecaster,
    origin: Origin,
    paths: int,
    streams: Streams,
    memory_bytes: int,
    late: Bool[Tensor, " asset"] | None = None,
) -> Paths:
    """Simulate `paths` paths from `origin`. Every scenario of the first row starts the same number of them.

    A later row's residuals are one of the first row's scenarios or, ever more often, a training day. So
    correlations revert to their long-run values.

    With `late`, the last step is a spare one: the sum of a late asset leaves out the first step, and that of any
    other asset the last.
    """
    (assets, scenarios), steps, device = origin.first.shape, origin.usual.shape[-1], origin.first.device
    held = paths * (4 * assets + 32 * steps) + 4 * assets * (scenarios + forecaster.days.shape[-1])
    path_bytes = assets * (2 * CELL_BYTES + 24 * volatility.longest_lag)
    require_memory(held + path_bytes, memory_bytes, f"simulating {paths:,} paths of {assets:,} assets")
    residuals = torch.cat([origin.residuals, forecaster.days], -1)
    source, place = streams.uniform(2, steps, paths)[0]
    is_recent = source < volatility.constants.persistence ** torch.arange(steps, device=device)[:, None]
    draws = torch.where(is_recent, place * scenarios, scenarios + place * forecaster.days.shape[-1]).long()
    draws[0] = torch.arange(paths, device=device) % scenarios
    (high, low), usual = origin.bounds.float(), origin.usual[..., None].unbind(1)
    totals = origin.first.new_empty(assets, paths)

    def work(part: slice) -> Tensor:
        returns, past = origin.first.index_select(1, draws[0, part]), origin.past.for_paths()
        controls = returns.new_zeros(origin.controls, returns.shape[-1])
        total = returns.clone() if late is None else returns * ~late[:, None]
        probabilities = returns.new_zeros(2, assets, dtype=torch.float64)
        for step in range(1, steps):
            row = Rows(returns, high, low, usual[step - 1], controls)
            signals, past = volatility.advance(row, past, paths=True)
            forecast = forecaster.forecast(volatility, signals, usual[step])
            returns = forecast.returns(residuals.index_select(1, draws[step, part]))
            total += returns if late is None or step < steps - 1 else returns * late[:, None]
            if step == 1 and late is not None:
                probabilities = forecast.tail_probabilities(high, low).sum(-1)
        totals[:, part] = total
        return probabilities

    cache = max(CACHE_BYTES, _FEWEST_PATHS * path_bytes)
    size = chunk_size(path_bytes, memory_bytes - held, device, "simulating one path", cache)
    second_step = torch.stack(list(in_chunks(work, paths, size, "Simulating paths"))).sum(0)
    return Paths(totals, second_step / paths)
