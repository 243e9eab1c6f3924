"""The test of a change in pass-through between two periods, on tensors and for a batch of markets.

Each period has its own regressions (`core.pass_through`), so a pair's two slopes are independent, and their
difference has the sum of their variances. Every pair counts as tested, linked or not: pairs picked for being links
in one period would have had their slopes there raised by the picking.

A pair's slope can also move when nothing about the pair has. A source that merely resembles the target's real one
inherits that one's change, and gains slope whenever the news that the two share grows more volatile. So a change
must hold twice: on its own, and given the target's other sources.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.pass_through import LaggedSources, LinkRegressions, Slopes
from odni_torch.execution.chunks import CACHE_BYTES, chunk_size, in_chunks

# Regressions are run for this many of a target's sources at each lag. The others count as unchanged.
SHORTLIST = 30
MOST_GIVEN = 4
# How often chance alone should give a target a source to hold fixed.
_GIVEN_LEVEL = 0.05
# A slope needs this many days on which both assets were observed.
FEWEST_DAYS = 40


class Fits(NamedTuple):
    """What the two periods' regressions say of some pairs. NaN where a period has too few days.

    `change` is that of the slope, as `own_change` gives it. `evidence` is the sum of the slopes' squared scores.
    """

    before: Tensor
    during: Tensor
    before_variance: Tensor
    during_variance: Tensor
    change: Tensor
    change_variance: Tensor
    freedom: Tensor

    @property
    def evidence(self) -> Tensor:
        return self.before.square() / self.before_variance + self.during.square() / self.during_variance


class Changes(NamedTuple):
    """The pairs that were measured. Assets are numbered ``run * assets + asset``, and lags are in rows."""

    target: Int[Tensor, " pair"]
    source: Int[Tensor, " pair"]
    lag: Int[Tensor, " pair"]
    alone: Fits
    given_others: Fits


def measure_changes(
    periods: Sequence[LinkRegressions],
    lags: tuple[int, ...],
    allowed: Bool[Tensor, "target lag source"],
    asked: Bool[Tensor, " source"],
    memory_bytes: int,
) -> Changes:
    """Both periods' slopes for the `allowed` pairs out of the `asked` sources. Other sources may be held fixed.

    Those held fixed are found by forward selection: the one whose two slopes, given those before it, are furthest
    from 0, for as long as that is further than chance would take any. The difference plays no part in it.
    """
    target, candidates, is_valid = _shortlist(periods, lags, allowed, asked, memory_bytes)
    chosen = LaggedSources(*(target.new_zeros(len(target), 0) for _ in range(2)))
    alone = _fit(periods, target, candidates, is_valid, chosen, memory_bytes)
    given_others, is_open = alone, is_valid
    # The sum of two squared scores is chi-squared with 2 degrees of freedom, whose tail is exp(-x / 2).
    least_evidence = 2 * math.log(allowed[0].numel() / _GIVEN_LEVEL)
    for _ in range(MOST_GIVEN):
        evidence = Fits(*given_others).evidence.nan_to_num(0, 0)
        best, place = (evidence * is_open).max(-1, keepdim=True)
        is_found = best > least_evidence
        if not is_found.any():
            break
        row, lag = (part.gather(1, place) for part in candidates)
        chosen = LaggedSources(
            torch.cat([chosen.row, row.where(is_found, -1)], 1), torch.cat([chosen.lag, lag], 1)
        )
        is_open = is_open.scatter(1, place, False) & is_found
        refitted = _fit(periods, target, candidates, is_valid & is_found, chosen, memory_bytes)
        given_others = refitted.where(is_found, given_others)

    at = (is_valid & asked[candidates.row % len(asked)]).nonzero(as_tuple=True)
    fits = (Fits(*each[:, at[0], at[1]]) for each in (alone, given_others))
    return Changes(target[at[0]], candidates.row[at], candidates.lag[at], *fits)


def _shortlist(
    periods: Sequence[LinkRegressions],
    lags: tuple[int, ...],
    allowed: Tensor,
    asked: Tensor,
    memory_bytes: int,
) -> tuple[Tensor, LaggedSources, Tensor]:
    """The targets of all runs; each one's likeliest sources, by lagged correlation; and which places hold one."""
    assets, device = len(asked), allowed.device
    targets = allowed.flatten(1).any(1).nonzero()[:, 0]
    runs = periods[0].series // assets
    # Sources that were asked for must not lose their places to those that were not.
    lists = [asked] if asked.all() else [asked, ~asked]

    def work(part: slice) -> tuple[Tensor, Tensor, Tensor]:
        places = []
        for position, lag in enumerate(lags):
            before, during = (period.rough_scores(targets[part], lag, assets) for period in periods)
            evidence = before.hypot_(during)
            for sources in lists:
                listed = allowed[targets[part], position] & sources
                best, source = evidence.masked_fill(~listed, -1).topk(min(SHORTLIST, assets))
                places.append((source, torch.full_like(source, lag), best >= 0))
        source, lag_rows, is_valid = (torch.cat(parts, -1) for parts in zip(*places, strict=True))
        return source, lag_rows, is_valid

    each = 4 * runs * (6 * assets + 2 * max(period.rows for period in periods))
    pieces = in_chunks(work, len(targets), chunk_size(each, memory_bytes, device, "one target's shortlist"))
    source, lag, is_valid = (torch.cat(parts, 1) for parts in zip(*pieces, strict=True))
    first = assets * torch.arange(runs, device=device)[:, None]
    candidates = LaggedSources((source + first[..., None]).flatten(0, 1), lag.flatten(0, 1))
    return (targets + first).flatten(), candidates, is_valid.flatten(0, 1)


def _fit(
    periods: Sequence[LinkRegressions],
    targets: Tensor,
    candidates: LaggedSources,
    wanted: Tensor,
    chosen: LaggedSources,
    memory_bytes: int,
) -> Float[Tensor, "field target place"]:
    """The `Fits` of the `wanted` candidates, given the target's `chosen` sources but for itself."""
    problem, place = wanted.nonzero(as_tuple=True)

    def work(part: slice) -> Tensor:
        own = problem[part]
        source = LaggedSources(*(each[own, place[part]] for each in candidates))
        is_itself = (chosen.row[own] == source.row[:, None]) & (chosen.lag[own] == source.lag[:, None])
        given = LaggedSources(chosen.row[own].masked_fill(is_itself, -1), chosen.lag[own])
        return _compared(*(period.slopes(targets[own], source, given) for period in periods))

    each = max(period.link_bytes(chosen.row.shape[1]) for period in periods)
    size = chunk_size(each, memory_bytes, wanted.device, "one pair's pass-through", CACHE_BYTES)
    figures = torch.full(
        (len(Fits._fields), *wanted.shape), torch.nan, dtype=torch.float64, device=wanted.device
    )
    figures[:, problem, place] = torch.cat(list(in_chunks(work, len(problem), size, "Comparing pairs")), 1)
    return figures


def _compared(before: Slopes, during: Slopes) -> Float[Tensor, "field pair"]:
    """The fields of `Fits`, with Welch and Satterthwaite's degrees of freedom for the change."""
    assert before.freedom is not None and during.freedom is not None
    first, second = before.covariance[:, -1, -1], during.covariance[:, -1, -1]
    freedom = (first + second).square() / (first.square() / before.freedom + second.square() / during.freedom)
    change, variance = own_change(during.slope - before.slope, before.covariance + during.covariance)
    fits = Fits(before.slope[:, -1], during.slope[:, -1], first, second, change, variance, freedom)
    return torch.stack(fits).masked_fill_(torch.minimum(before.days, during.days) < FEWEST_DAYS, torch.nan)


def own_change(
    changes: Float[Tensor, "pair slope"], covariance: Float[Tensor, "pair slope slope"]
) -> tuple[Float[Tensor, " pair"], Float[Tensor, " pair"]]:
    """The change of the last of some slopes, and its variance, once those that changed more clearly are let go.

    Sources that resemble each other share a slope, so each one's own difference is very noisy. But their errors
    offset, and if the others are taken as unchanged, generalised least squares gives a sharp estimate: with P the
    inverse of the covariance, it is ``(P @ changes)[i] / P[i, i]``, of variance ``1 / P[i, i]``. The slope whose
    estimate is clearest is no longer taken as unchanged, and so on, until that slope is the last one.
    """
    is_held = ~changes.isnan()
    identity = torch.eye(changes.shape[-1], dtype=changes.dtype, device=changes.device)
    for _ in range(changes.shape[-1]):
        held = covariance.where(is_held[:, None] & is_held[:, :, None], identity)
        precision = torch.linalg.inv_ex(held).inverse
        variances = precision.diagonal(dim1=1, dim2=2).reciprocal()
        estimates = (precision * changes.where(is_held, 0)[:, None]).sum(-1) * variances
        clearest = (estimates.square() / variances).argmax(-1, keepdim=True)
        is_held = is_held.scatter(1, clearest, clearest == changes.shape[-1] - 1)
    return estimates[:, -1].where(~changes[:, -1].isnan(), torch.nan), variances[:, -1]
