"""Simulated paths, and the losses in a set of scenarios."""

import math
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.analyses.risk.dynamics import CELL_BYTES, Forecaster, Past, Rows, Volatility
from odni_torch.execution.chunks import chunk_size, in_chunks, require_memory
from odni_torch.execution.seeds import Streams
from odni_torch.options.risk import LEVELS, PredictOptions

# On a CPU, a step's paths should stay in cache, yet be enough to repay reading the peers' weights.
_CPU_BYTES, _FEWEST_PATHS = 16 * 2**20, 128
# Value at risk is at least this share of the distance from it to the expected shortfall. It is usually over 2.
_LEAST_RISK = 0.1
# Days beyond a quantile at which a portfolio's own tail gets half the weight.
_HALF_WEIGHT = 10


class Origin(NamedTuple):
    """Where paths start: the past, the next row's scenarios, and that row's thresholds, which then stay."""

    past: Past
    scenarios: Float[Tensor, "asset day"]
    bounds: Float[Tensor, "2 asset 1"]
    controls: int
    number: int = 0  # origins with other numbers draw other days


class Totals(NamedTuple):
    """Each asset's summed returns on each path, and its mean probabilities of a surge and a crash at step two."""

    returns: Float[Tensor, "asset path"]
    second_step: Float[Tensor, "2 asset"]


def simulate(
    volatility: Volatility,
    forecaster: Forecaster,
    origin: Origin,
    options: PredictOptions,
    budget: int,
    late: Bool[Tensor, " asset"] | None = None,
) -> Totals:
    """Draw whole residual days, and feed each simulated row back, so that a move spreads through the network.

    The horizon of a `late` asset begins at the second step.
    """
    (assets, days), device = origin.scenarios.shape, origin.scenarios.device
    steps = options.horizon + (late is not None)
    held = options.paths * (6 * assets + 16 * steps)
    path_bytes = assets * (2 * CELL_BYTES + 24 * volatility.longest_lag)
    require_memory(held + path_bytes, budget, f"simulating {options.paths:,} paths of {assets:,} assets")
    uniform = Streams.of(options.seed, [origin.number], device).uniform(steps, options.paths)[0]
    draws = (uniform * days).long()
    high, low = origin.bounds.float()
    totals = origin.scenarios.new_empty(assets, options.paths)

    def work(part: slice) -> Tensor:
        returns, past = origin.scenarios.index_select(1, draws[0, part]), origin.past.for_paths()
        # The controls' future is unknown, so they stay at their mean.
        controls = returns.new_zeros(origin.controls, returns.shape[-1])
        total = returns.clone() if late is None else returns * ~late[:, None]
        probabilities = returns.new_zeros(2, assets, dtype=torch.float64)
        for step in range(1, steps):
            signals, past = volatility.advance(Rows(returns, high, low, controls), past, paths=True)
            forecast = forecaster.forecast(volatility, signals)
            returns = forecast.returns(forecaster.days.index_select(1, draws[step, part]))
            total += returns if late is None or step < options.horizon else returns * late[:, None]
            if step == 1 and late is not None:
                probabilities = forecast.tail_probabilities(high, low).sum(-1)
        totals[:, part] = total
        return probabilities

    cache = max(_CPU_BYTES, _FEWEST_PATHS * path_bytes)
    size = chunk_size(path_bytes, budget - held, device, "simulating one path", cache)
    second_step = torch.stack(list(in_chunks(work, options.paths, size, "Simulating paths"))).sum(0)
    return Totals(totals, second_step / options.paths)


def scenario_losses(returns: Float[Tensor, "*batch scenario"]) -> Float[Tensor, "level 2 *batch"]:
    """Value at risk and expected shortfall among equally likely scenarios."""
    worst = returns.topk(_depth(returns.shape[-1]), largest=False).values
    return -(worst @ _rank_weights(returns).flatten(0, 1).T).movedim(-1, 0).unflatten(0, (len(LEVELS), 2))


def portfolio_losses(
    returns: Float[Tensor, "*batch scenario"], factor: Tensor
) -> Float[Tensor, "level 2 *batch"]:
    """`scenario_losses` once the spread around the mean is multiplied by `factor`."""
    mean = returns.mean(-1)
    return (scenario_losses(returns) + mean) * factor - mean


def tail_factor(
    exposures: Float[Tensor, "asset origin"], days: Float[Tensor, "asset day"]
) -> Float[Tensor, "level 2 origin"]:
    """Raises a portfolio's losses on the residual `days`, where those few days happen to lack a tail.

    They are drawn up to the holdings' own losses, less what diversification takes off the standard deviation.
    They are never drawn down, since that figure ignores how assets crash together.
    `exposures` are weights times scales. A single asset has the factor 1.
    """
    days = days - days.mean(-1, keepdim=True)
    whole = exposures.T @ days
    apart = scenario_losses(days) @ exposures.clamp(min=0) - scenario_losses(-days) @ exposures.clamp(max=0)
    diversified = apart * whole.std(-1) / (days.std(-1) @ exposures.abs())
    share = _HALF_WEIGHT / (_HALF_WEIGHT + days.new_tensor(LEVELS)[:, None, None] * days.shape[-1])
    return 1 + share * (diversified / scenario_losses(whole) - 1).nan_to_num_(0, 0, 0).clamp_(min=0)


def contributions(
    returns: Float[Tensor, "asset scenario"], weights: Float[Tensor, " asset"], factor: Tensor
) -> Float[Tensor, "level 2 asset"]:
    """Each holding's part of a portfolio's value at risk and expected shortfall (Euler's rule). The parts add up.

    The portfolio's spread around its mean is multiplied by `factor`.
    """
    on_ranks = _rank_weights(returns).double()
    ranked = (weights.float() @ returns).topk(on_ranks.shape[-1], largest=False).indices
    mean = returns.mean(-1) * weights
    worst = returns[:, ranked] * weights[:, None] - mean[:, None]
    # One scenario says little about who loses at the quantile, so its neighbours count too.
    count = worst.new_tensor(LEVELS)[:, None] * returns.shape[-1]
    rank = torch.arange(worst.shape[-1], device=worst.device) + 0.5
    around = ((rank - count).abs() <= (count / 2).clamp(min=1)).double() @ worst.T
    at_risk = around / around.sum(-1, keepdim=True) * (on_ranks[:, 0] @ worst.sum(0))[:, None]
    return -torch.stack([at_risk.nan_to_num_(0), on_ranks[:, 1] @ worst.T], 1) * factor - mean


def positive(
    losses: Float[Tensor, "level 2 *batch"], whole: Tensor | None = None
) -> Float[Tensor, "level 2 *batch"]:
    """`losses`, raised where a rise is so surely expected that the quantile is a gain: no position is riskless.

    The parts of a `whole` are raised so that they still add up to it.
    """
    at_risk, shortfall = (losses if whole is None else whole).unbind(1)
    raised_by = (_LEAST_RISK - at_risk / (shortfall - at_risk)).clamp(min=0).nan_to_num_(0, 0)
    return losses + (raised_by * (losses[:, 1] - losses[:, 0]))[:, None]


def _depth(scenarios: int) -> int:
    """How many of the worst scenarios matter."""
    return math.ceil(1.5 * max(LEVELS) * scenarios) + 1


def _rank_weights(returns: Tensor) -> Float[Tensor, "level 2 rank"]:
    """Weights on the worst scenarios that give the quantile and the mean below it. Each is the middle of its share."""
    scenarios = returns.shape[-1]
    count = returns.new_tensor(LEVELS)[:, None] * scenarios
    rank = torch.arange(_depth(scenarios), device=returns.device)
    quantile = (1 - (rank - (count - 0.5).clamp(min=0)).abs()).clamp(min=0)
    return torch.stack([quantile, (count - rank).clamp(0, 1) / count], 1)
