"""Estimating a model from the rows so far.

The steps come in order, each on what the last one leaves:

1. the links, by the test of `infer`, and the thresholds of a crash and a surge;
2. the timetable, and the scale of returns with it taken out;
3. the mean, by ridge regression of returns over that scale;
4. each link's effect on its target's mean and scale;
5. the distribution of what is left.

Steps 3 to 5 are done twice, without the other assets and with them, so that a backtest can tell whether they help.
A market has few rows for so many coefficients, so each step shrinks an asset's estimate towards that of all assets,
or towards no effect.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.analyses.risk.model.parts import Forecaster, Model, Tails, rows_of
from odni_torch.analyses.risk.model.residuals import OUTLIER, residual_days, residual_quantiles
from odni_torch.analyses.risk.model.response import Mean, Parents, Response
from odni_torch.analyses.risk.model.scale import (
    SQUARE_PER_SIZE,
    Constants,
    Past,
    Rows,
    Signals,
    Volatility,
    bounded_moves,
    informative,
)
from odni_torch.analyses.risk.model.timetable import fit_timetable
from odni_torch.core.covariates import Units, peer_weights
from odni_torch.core.scale import fit_scale
from odni_torch.core.tails import ascending, thresholds
from odni_torch.core.volatility import exponential_means, over_past_volatility
from odni_torch.execution.chunks import chunk_size, in_chunks, require_memory
from odni_torch.network.pairs import Pairs
from odni_torch.network.pipeline import Pipeline
from odni_torch.network.scores import Scores
from odni_torch.network.selection import Rule
from odni_torch.options.infer import InferOptions

# An asset is fitted if the training rows hold this many of its moves that follow a move.
LEAST_MOVES = 40
MOST_PARENTS = 8
# Moving means are not yet informative on the first rows.
_SKIPPED = 10
# In days of evidence: how firmly an asset's scale coefficients are held to the pool's, jointly and one by one; how
# firmly the pool's are held to 0; and the same for a link's effect on the scale.
_POOL_DAYS, _POOL_RIDGE, _RIDGE, _LINK_RIDGE = 5000, 200, 1000.0, 50.0
# In standard errors: a smaller mean return is taken for chance.
_CLEAR_DRIFT = 3.0
_MOST_POOLED = 100
_ALL_ASSETS, _FACTORS, _POWER_STEPS = 16, 8, 4
# A larger regression must raise the log marginal likelihood by this much; and by more among many assets, of which
# some would pass by chance.
_CLEAR_EVIDENCE = 4.0
# In scales: one bad price must not set an asset's whole distribution.
_LARGEST_RESIDUAL = 50.0
# Working memory for each asset's row that lasts through a fit.
_HELD_BYTES = 56
_CONSTANTS = Constants()
# That falls spread more than rises is a smaller effect than the move's own, and so is shrunk harder.
_SIZE_WEIGHT = 0.5


def can_fit(returns: Float[Tensor, "asset time"]) -> Bool[Tensor, " asset"]:
    moved = (returns > 0) | (returns < 0)
    return (moved[:, 1:] & moved[:, :-1])[:, _SKIPPED:].sum(-1) >= LEAST_MOVES


def fit_model(
    history: Float[Tensor, "asset history"], slots: Int[Tensor, " history"], days: int, pipeline: Pipeline
) -> Model:
    """Learn the thresholds and the timetable from all of `history`, and the rest from its last `days` rows.

    The pipeline's timing and controls cover those rows. `slots` gives each row's time of day or weekday.
    """
    assets, returns = len(history), history[:, -days:]
    held = assets * (_HELD_BYTES * days + 8 * assets)
    needed = max(held + 1000 * days, sum(pipeline.test_bytes(days, assets)))
    require_memory(needed, pipeline.memory_bytes, f"a risk model of {assets:,} assets over {days:,} rows")
    memory_bytes = (pipeline.memory_bytes - held) // 3

    parents = _parents(returns, pipeline)
    tails, timetable = (
        _tails(history, pipeline.options, memory_bytes),
        fit_timetable(history, slots, memory_bytes),
    )
    rows = rows_of(returns, tails.bounds(returns), timetable.usual(slots[-days:]), pipeline.controls)
    volatility = _volatility(rows, pipeline.options.lags[-1], memory_bytes)
    signals, _ = volatility.follow(rows, memory_bytes)
    outcomes = _following((returns.float() / rows.usual - volatility.centre) / volatility.unit)

    def forecaster(mean: Mean, parents: Parents) -> Forecaster:
        response = _response(mean, parents, signals, outcomes, memory_bytes)
        residuals = _residuals(response, signals, outcomes, volatility.centre / volatility.unit)
        quantiles = residual_quantiles(residuals)
        return Forecaster(response, quantiles, residual_days(residuals, quantiles, memory_bytes))

    own_mean, network_mean = _means(signals, outcomes, memory_bytes)
    alone = forecaster(own_mean, parents.take(slice(0)))
    has_network = assets > 1 and (
        len(parents.target) or not torch.equal(own_mean.slopes, network_mean.slopes)
    )
    return Model(
        tails, timetable, volatility, alone, forecaster(network_mean, parents) if has_network else alone
    )


def _following(series: Float[Tensor, "asset time"]) -> Float[Tensor, "asset time"]:
    """For each row, the value on the next: what its forecast is checked against. NaN where that cannot be done."""
    following = series.roll(-1, -1)
    following[:, :_SKIPPED] = following[:, -1] = torch.nan
    return following


def _residuals(response: Response, signals: Signals, outcomes: Tensor, centre: Tensor) -> Tensor:
    """What `response` leaves, less the part of the mean return that is likely to be luck.

    A long horizon would multiply that part. `centre` is the mean that standardising took out.
    """
    mean, scale = response.moments(signals)
    residuals = (outcomes - mean).div_(scale).clamp_(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL)
    drift = residuals.nanmean(-1, True) + mean.add_(centre).div_(scale).mean(-1, True)
    del mean, scale
    variance = residuals.square().nanmean(-1, True) / (~residuals.isnan()).sum(-1, True)
    return residuals.sub_(drift * (_CLEAR_DRIFT**2 * variance / drift.square()).clamp(max=1))


def _parents(returns: Tensor, pipeline: Pipeline) -> Parents:
    """The links that `infer` would select, as each target's best supported sources."""
    if len(returns) == 1:
        none = returns.new_zeros(0, 0, dtype=torch.long)
        return Parents(none.flatten(), none, none)
    everyone = np.arange(len(returns))
    pairs, targets = Pairs(everyone, everyone), torch.tensor(everyone, device=returns.device)
    scores = Scores.of(pipeline.evidence(pipeline.history(returns.T[None]), targets), pairs, pipeline)
    links = scores.ranked(scores.selected(Rule("fdr", pipeline.options.fdr)))
    source, target = pairs.ends(links)
    linked, row = np.unique(target, return_inverse=True)
    slot = pd.Series(target).groupby(target).cumcount().to_numpy()
    sources = np.full((len(linked), slot.max(initial=-1) + 1), -1)
    lags = np.ones_like(sources)
    sources[row, slot], lags[row, slot] = source, np.take(pipeline.timing.lags, scores.best_test(links)[0])
    fields = linked, sources[:, :MOST_PARENTS], lags[:, :MOST_PARENTS]
    return Parents(*(torch.tensor(each, device=returns.device) for each in fields))


def _tails(history: Tensor, options: InferOptions, memory_bytes: int) -> Tails:
    """Each asset's tails by the rule of `core.tails`, over all of its `history`."""

    def work(tile: slice) -> Tensor:
        series = over_past_volatility(history[tile].T).T if options.adaptive else history[tile]
        high, low = thresholds(*ascending(series), *options.fit_sides)
        sides = series >= high, series <= low
        typical = [series.where(side, torch.nan).nanmean(-1, True) for side in sides]
        rows = (~history[tile].isnan()).sum(-1, True)
        rates = [(side.sum(-1, True).double() + 0.5) / (rows + 1) for side in sides]
        return torch.stack([high, low, *typical, *rates])

    size = chunk_size(64 * history.shape[-1], memory_bytes, history.device, "one asset's thresholds")
    bounds, typical, rates = torch.cat(list(in_chunks(work, len(history), size)), 1).chunk(3)
    # Ties can leave a tail empty.
    return Tails(bounds, typical.where(~typical.isnan(), bounds), rates, options.adaptive)


def _volatility(rows: Rows, longest_lag: int, memory_bytes: int) -> Volatility:
    """Fit each asset's scale regression, then shrink its coefficients to those that fit all assets best.

    The Gram matrix is the information, so an asset's likelihood is about a normal one around its own fit. The pooled
    coefficients and the shrunk ones are then weighted means of those fits, and need no further pass over the rows.
    """
    assets, days = rows.returns.shape
    returns = informative(rows.returns).div_(rows.usual)
    units = Units.of(returns)
    moves, missing = bounded_moves(returns.sub_(units.centre).div_(units.unit))
    usable = ~_following(returns).isnan()
    peers = peer_weights(moves.surprises(), torch.arange(assets, device=usable.device))
    constants = _constants(moves.size, usable)
    volatility = Volatility(*units, moves.market_unit(), peers, peers[:, :0], longest_lag, constants)

    def work(tile: slice) -> tuple[Tensor, Tensor]:
        shared, own, _ = volatility.covariates(moves, missing, rows.controls, Past(), tile)
        blocks = [shared.expand(len(own[0]), -1, -1), *(covariate[:, None] for covariate in own)]
        covariates = torch.cat(blocks, 1).mul_(usable[tile, None])
        gram = covariates @ covariates.mT
        return gram, fit_scale(covariates, moves.size[tile].roll(-1, -1), gram)

    size = chunk_size(4 * days * (45 + len(rows.controls)), memory_bytes, usable.device, "fitting one asset")
    pieces = in_chunks(work, assets, size, "Fitting volatility")
    gram, own = (torch.cat(parts).double() for parts in zip(*pieces, strict=True))
    identity = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    evidence = gram @ own[..., None]
    pooled = torch.linalg.solve(gram.sum(0) + _RIDGE * identity, evidence.sum(0))
    prior = _POOL_DAYS * gram.sum(0) / usable.sum() + _POOL_RIDGE * identity
    shrunk = torch.linalg.solve(gram + prior, evidence + prior @ pooled)
    return replace(volatility, coefficients=shrunk[..., 0].float())


def _constants(size: Float[Tensor, "asset time"], usable: Bool[Tensor, "asset time"]) -> Constants:
    """The usual constants, but that each moving mean of squares weighs no more than it clearly deserves.

    That is the pooled slope of the next size on the mean's root, less two standard errors. In most markets it is
    above a half. Among independent returns it is 0, and there a moving mean would add nothing but noise.
    """
    size, usable = (each[:: len(size) // _MOST_POOLED + 1] for each in (size, usable))
    half_lives = _CONSTANTS.short_half_life, _CONSTANTS.long_half_life
    squares = exponential_means(size.square(), half_lives, SQUARE_PER_SIZE)
    recent = squares.div_(SQUARE_PER_SIZE).sqrt_().masked_fill_(~usable, torch.nan)
    recent = recent.sub_(recent.nanmean(-1, True)).nan_to_num_(0)
    information = recent.square().sum((1, 2))
    slopes = (recent * size.roll(-1, -1)).sum((1, 2)) / information
    # A size's standard deviation is about 1.
    short, long = (slopes - 2 * information.rsqrt()).clamp(min=0).tolist()
    return replace(
        _CONSTANTS,
        short_weight=min(_CONSTANTS.short_weight, short),
        long_weight=min(_CONSTANTS.long_weight, long),
    )


def _means(signals: Signals, outcomes: Tensor, memory_bytes: int) -> tuple[Mean, Mean]:
    """The regression on an asset's own return and the controls; then with the other assets, where they help.

    Rows are weighted by one over the scale. Each regression is kept only where its marginal likelihood is clearly
    above that of the smaller one, so most stocks on one exchange get no mean at all.
    """
    assets, days = outcomes.shape
    empty = Mean(_loadings(signals.moves), outcomes[:, :0], _SIZE_WEIGHT)
    clear = _CLEAR_EVIDENCE + math.log(max(assets / _ALL_ASSETS, 1))
    shared, own_count = empty.shared(signals), 1 + len(signals.controls)

    def work(tile: slice) -> Tensor:
        scale = signals.scale[tile]
        covariates = torch.cat([signals.moves[tile, None], shared.expand(len(scale), -1, -1)], 1)
        gram, moment = _normal_equations(covariates.div_(scale[:, None]), outcomes[tile] / scale)
        own, own_evidence = _ridge(gram[:, :own_count, :own_count], moment[:, :own_count])
        own = torch.nn.functional.pad(own * (own_evidence > clear), (0, 1 + len(shared) - own_count))
        network, evidence = _ridge(gram, moment)
        return torch.stack([own, network.where(evidence > own_evidence + clear, own)])

    size = chunk_size(4 * days * (10 + len(shared)), memory_bytes, outcomes.device, "fitting one asset")
    own, network = torch.cat(list(in_chunks(work, assets, size)), 1)
    return replace(empty, slopes=own), replace(empty, slopes=network)


def _loadings(moves: Float[Tensor, "asset time"]) -> Float[Tensor, "factor asset"]:
    """Every asset of a small market. Of a large one, the leading principal components: a ridge mutes the rest."""
    if len(moves) <= _ALL_ASSETS:
        return torch.eye(len(moves), device=moves.device)
    # Every row has an equal part in the start. Rows that had more would look like large moves of the factors.
    basis = moves.unfold(-1, _FACTORS, _FACTORS).sum(1)
    for _ in range(_POWER_STEPS):
        basis = torch.linalg.qr(moves @ (moves.T @ basis)).Q
    return basis.T.contiguous()


def _response(
    mean: Mean, parents: Parents, signals: Signals, outcomes: Tensor, memory_bytes: int
) -> Response:
    """Fit what the parents add to `mean`, by ridge regression, and then how their tail events widen what is left."""
    (linked, slots), days = parents.source.shape, outcomes.shape[-1]
    if not linked:
        return Response(mean, parents, outcomes.new_zeros(0, slots, 3), outcomes.new_zeros(0, slots, 2))
    unexplained = (outcomes - mean.of(signals)).div_(signals.scale)

    def work(tile: slice) -> tuple[Tensor, Tensor]:
        covariates, residuals = parents.take(tile).covariates(signals), unexplained[parents.target[tile]]
        shifts, _ = _ridge(*_normal_equations(covariates.flatten(1, 2).clone(), residuals))
        size = (residuals - (shifts[..., None] * covariates.flatten(1, 2)).sum(1)).abs_()
        usable = ~size.isnan()[:, None]
        # The constant is free, and then dropped: the residuals' quantiles take it up.
        events = torch.cat([usable, covariates[:, :, :2].flatten(1, 2) * usable], 1)
        penalty = _LINK_RIDGE * torch.arange(events.shape[1], device=size.device).clamp(max=1)
        widenings = fit_scale(events, size.nan_to_num_(0), events @ events.mT, penalty=penalty)[:, 1:]
        return shifts.unflatten(1, (slots, 3)), widenings.unflatten(1, (slots, 2))

    size = chunk_size(
        4 * days * (10 + 14 * slots), memory_bytes, outcomes.device, "fitting one asset's links"
    )
    shifts, widenings = (torch.cat(parts) for parts in zip(*in_chunks(work, linked, size), strict=True))
    return Response(mean, parents, shifts, widenings)


def _normal_equations(
    covariates: Float[Tensor, "target covariate time"], response: Float[Tensor, "target time"]
) -> tuple[Tensor, Tensor]:
    """The Gram matrix and the moments, over the response's variance. This overwrites `covariates`."""
    response = response.clamp(-OUTLIER, OUTLIER)
    response -= response.nanmean(-1, keepdim=True)
    variance = response.square().nanmean(-1).clamp(min=1e-6)[:, None, None].double()
    covariates *= ~response.isnan()[:, None]
    gram, moment = covariates @ covariates.mT, covariates @ response.nan_to_num_(0)[..., None]
    return gram / variance, moment / variance


def _ridge(
    gram: Tensor, moment: Tensor
) -> tuple[Float[Tensor, "target covariate"], Float[Tensor, "target 1"]]:
    """Ridge coefficients at the penalty of highest marginal likelihood, and its logarithm over no regression's.

    In the Gram matrix's eigenvectors the problem separates, so one decomposition serves every penalty.
    """
    penalties = torch.logspace(0, 6, 25, dtype=gram.dtype, device=gram.device)[:, None, None]
    eigenvalues, directions = torch.linalg.eigh(gram)
    eigenvalues, along = eigenvalues.clamp(min=0), (directions * moment).sum(-2)
    evidence = (along**2 / (eigenvalues + penalties) - (eigenvalues / penalties).log1p()).sum(-1) / 2
    highest, best = evidence.max(0)
    coefficients = (directions * (along / (eigenvalues + penalties[best, 0]))[:, None]).sum(-1)
    return coefficients.float(), highest[:, None]
