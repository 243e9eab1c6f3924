"""Each asset's probability of a tail day, given what the whole market did that day.

The null model takes as given how many assets crashed on a day, and explains only which: the log odds are the
day's own effect, plus each asset's response to the day's market. Whatever moves all assets alike, such as a
hidden volatility, is then in the day's effect, and needs no model.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from odni_torch.core.tails import ascending, thresholds
from odni_torch.core.volatility import over_past_volatility

# In mean absolute returns. One asset's jump must not pass for the market's.
_CLIP = 6.0
# Few, since beside a weak common factor the loadings would drift to one sector, and hide its pairs.
_LOADING_ROUNDS = 2
_LARGEST_LOADING = 0.95
_SIGN_ROUNDS = 6
# Added to every weight, so that with no factor the market is the plain mean and not one of chance loadings.
_EQUAL_WEIGHT = 0.3
_STEPS = 8
_RIDGE = 1.0


@dataclass(frozen=True)
class Crashes:
    """Each asset's tail events, the days on which it could have one, and the market's moves."""

    events: Bool[Tensor, "asset time"]
    seen: Bool[Tensor, "asset time"]
    market: Float[Tensor, "time measure"]


@dataclass(frozen=True)
class CrashModel:
    """Events and probabilities on the days that can tell assets apart; both are 0 where an asset is not seen."""

    days: Bool[Tensor, " time"]
    events: Bool[Tensor, "asset day"]
    probability: Float[Tensor, "asset day"]


def crashes_of(y: Float[Tensor, "time asset"], share: float, size: int) -> Crashes:
    """The lowest `share` of each asset's returns over their past volatility, `size` assets at a time."""
    events, seen, moves = [], [], []
    for series in y.mT.split(size):
        # A return of 0 is a filled price, and the next one catches up, as does the one after a gap.
        moved = series.abs() > 0
        fresh = moved & moved.roll(1, -1)
        scaled = over_past_volatility(series.where(fresh, torch.nan).mT).mT
        events.append(scaled <= thresholds(*ascending(scaled), share, share)[1])
        seen.append(scaled.isfinite())
        moves.append(scaled.nan_to_num_(0).clamp_(-_CLIP, _CLIP).float())
    present = torch.cat(seen)
    return Crashes(torch.cat(events), present, _market_moves(torch.cat(moves), present.float()))


def _market_moves(
    moves: Float[Tensor, "asset time"], seen: Float[Tensor, "asset time"]
) -> Float[Tensor, "time 3"]:
    """Each day's market move, its size, and the assets' dispersion. `moves` are 0 where they are not `seen`.

    What a proxy misses of the true market ties together the assets that follow that market closely. So the move is
    the best linear estimate under a model of one factor (Thomson's factor score), not the plain mean.
    """
    present, squares = seen.sum(0).clamp(min=1), moves.square()
    mean = moves.sum(0) / present
    dispersion = (squares.sum(0) / present - mean**2).clamp(min=0.01).log()
    deviation = (squares.sum(1) / seen.sum(1).clamp(min=1)).sqrt().clamp(min=1e-6)
    loadings = _loadings(moves, seen, deviation)
    weights = (loadings / (1 - loadings**2) + _EQUAL_WEIGHT) / deviation
    market = weights @ moves / (weights.abs() @ seen).clamp(min=1e-6)
    return torch.stack([market, market.abs(), dispersion], -1)


def _loadings(
    moves: Float[Tensor, "asset time"], seen: Float[Tensor, "asset time"], deviation: Float[Tensor, " asset"]
) -> Float[Tensor, " asset"]:
    """Each asset's correlation with the factor, such that the product of two is near their own correlation.

    A round regresses each asset's correlations with the others on the others' loadings. No matrix of correlations is
    formed, since the sums over the others are sums over all assets less the asset's own term.
    """
    days = seen.sum(1)

    def with_the_others(weights: Tensor) -> Tensor:
        return moves @ (weights / deviation @ moves) / deviation - weights * days

    # Where assets move against one another their mean holds no factor, so the signs are settled first.
    loadings = torch.ones_like(deviation)
    for _round in range(_SIGN_ROUNDS):
        loadings = torch.nn.functional.normalize(with_the_others(loadings), dim=0)
    loadings = loadings.sign()
    for _round in range(_LOADING_ROUNDS):
        products = with_the_others(loadings)
        squares = seen @ (loadings**2 @ seen) - loadings**2 * days
        fitted = products / squares.clamp(min=1e-6)
        # Loadings that are twice too large give fitted ones that are half as large as they should be.
        rescale = (loadings.norm() / fitted.norm().clamp(min=1e-6)).sqrt()
        loadings = (fitted * rescale).clamp_(-_LARGEST_LOADING, _LARGEST_LOADING)
    return loadings


def fit_crash_model(tails: Crashes, size: int) -> CrashModel:
    """Fit the logistic model of which assets crash, `size` assets at a time.

    Newton steps alternate between the assets' coefficients, under a ridge, and the days' effects. At the optimum the
    probabilities add up to each day's count, and nearly to each asset's total.
    """
    crashed, present = tails.events.sum(0), tails.seen.sum(0)
    # With under two assets in the tail, or under two out of it, the count leaves no pair a choice.
    days = (crashed >= 2) & (present - crashed >= 2)
    events, seen, crashed = tails.events[:, days], tails.seen[:, days], crashed[days].float()
    effect = (crashed / present[days]).logit()
    measures = torch.cat([effect[:, None], tails.market[days].float()], -1)
    measures -= measures.mean(0)
    measures /= measures.square().mean(0).sqrt().clamp(min=1e-6)
    covariates = torch.cat([torch.ones_like(measures[:, :1]), measures.clamp_(-4, 4)], -1)
    width = covariates.shape[1]
    products = (covariates[:, :, None] * covariates[:, None]).flatten(1)
    ridge = _RIDGE * torch.eye(width, device=days.device)
    coefficients = covariates.new_zeros(len(events), width)
    observed = torch.cat([block.float() @ covariates for block in events.split(size)])

    def probabilities() -> Iterator[Tensor]:
        for own, counts in zip(coefficients.split(size), seen.split(size), strict=True):
            yield torch.addmm(effect, own, covariates.mT).sigmoid_().mul_(counts)

    for _step in range(_STEPS):
        sums = [(p @ covariates, (p * (1 - p)) @ products) for p in probabilities()]
        fitted, hessian = map(torch.cat, zip(*sums, strict=True))
        gradient = observed - fitted - _RIDGE * coefficients
        step = torch.linalg.solve_ex(hessian.unflatten(1, (width, width)) + ridge, gradient).result
        coefficients += step / step.abs().amax(1, keepdim=True).clamp(min=1)

        shortfall, variance = crashed.clone(), torch.full_like(crashed, 1e-3)
        for p in probabilities():
            shortfall -= p.sum(0)
            variance += (p * (1 - p)).sum(0)
        effect += (shortfall / variance).clamp_(-1, 1)
    return CrashModel(days, events, torch.cat(list(probabilities())))
