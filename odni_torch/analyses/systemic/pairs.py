"""Testing every pair for more shared tail days than the null model explains."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.analyses.systemic.crash_model import Crashes, CrashModel
from odni_torch.core.discoveries import p_values, q_values
from odni_torch.execution.chunks import chunk_size, in_chunks

# Beyond about this many pairs, only those of smallest p-value are kept.
KEPT_PAIRS = 500_000
# A pair whose score varies less than this shares next to no days, and is not tested.
_LEAST_VARIANCE = 0.01
_TILE_ROWS = 256


class Pairs(NamedTuple):
    """Tested pairs, with `first` before `second`. `z` is against no tie at all, and `p_value` against the margin."""

    first: Int[Tensor, " pair"]
    second: Int[Tensor, " pair"]
    events: Float[Tensor, " pair"]
    expected: Float[Tensor, " pair"]
    z: Float[Tensor, " pair"]
    p_value: Float[Tensor, " pair"]
    q_value: Float[Tensor, " pair"]


def odds_margin(assets: int) -> float:
    """The odds ratio that a pair must beat, since with enough days any flaw of the null model is significant.

    Among few assets, a pair's own crashes count as the market's, which already holds the test back. Among
    many, faint themes tie thousands of pairs, and would bury the strong ones.
    """
    return min(max((assets / 5) ** (1 / 8), 1.2), 2.0)


def model_bytes(assets: int, days: int) -> int:
    """What `score_pairs` holds besides one tile."""
    return 32 * assets * days


def score_pairs(
    tails: Crashes, model: CrashModel, fdr: float, memory_bytes: int
) -> tuple[Pairs, Int[Tensor, " asset"]]:
    """The pairs, best first, and how many pairs each asset was tested in.

    A pair's score is the sum over days of the product of its two residuals. Its mean, variance and third
    cumulant under the null model are sums of products too, so a tile of pairs is a few matrix products.
    """
    events, probability = tails.events.float(), model.probability
    assets, device = len(events), events.device
    residual = model.events.float() - probability
    variance = probability * (1 - probability)
    skew = variance * (1 - 2 * probability)
    # Given the day's count, one asset's crash leaves fewer for the rest (Hájek, 1964).
    crowding = variance / variance.sum(0).clamp(min=1).sqrt()
    cut, margin = max(fdr, KEPT_PAIRS / (assets * (assets - 1) / 2)), odds_margin(assets)
    places = torch.arange(assets, device=device)

    def tile(rows: slice) -> tuple[Tensor, ...]:
        def products(values: Tensor) -> Tensor:
            return values[rows] @ values[rows.start :].mT

        score_variance, shortfall = products(variance), products(crowding)
        tested = (score_variance > _LEAST_VARIANCE) & (places[rows, None] < places[rows.start :])
        excess = products(residual).add_(shortfall)
        # The score is taken as a Poisson count of jumps, of the size that gives its third cumulant.
        jump = products(skew).div_(score_variance).clamp_(0.1, 1)
        rate = score_variance / jump**2
        count = rate + excess / jump
        raised = rate * margin ** (jump * (1 - shortfall / score_variance))
        p_value = p_values(_poisson_score(count, raised), 1)
        row, column = kept = (tested & (p_value <= cut)).nonzero().unbind(-1)
        tests = torch.nn.functional.pad(tested.sum(0), (rows.start, 0))
        tests[rows] += tested.sum(1)
        z = _poisson_score(count[kept], rate[kept])
        shared = products(events)[kept]
        expected = (shared - excess[kept]).clamp_(min=0)
        return row + rows.start, column + rows.start, shared, expected, z, p_value[kept], tests

    size = chunk_size(96 * assets, memory_bytes, device, "One asset's pairs", 96 * assets * _TILE_ROWS)
    *parts, counts = zip(*in_chunks(tile, assets, size, "Testing pairs"), strict=True)
    first, second, shared, expected, z, p_value = map(torch.cat, parts)
    tests = torch.stack(counts).sum(0)
    pairs = (first, second, shared, expected, z, p_value, q_values(p_value, int(tests.sum()) // 2))
    order = p_value.argsort(stable=True)
    return Pairs(*(column[order] for column in pairs)), tests


def _poisson_score(count: Tensor, rate: Tensor) -> Tensor:
    """The signed root of the Poisson deviance: a normal score that holds far into the tail."""
    count = count.clamp(min=1e-6)
    surplus = count - rate
    deviance = 2 * (count * (surplus / rate).clamp_(min=-1 + 1e-6).log1p_() - surplus)
    return deviance.clamp_(min=0).sqrt_().copysign_(surplus)
