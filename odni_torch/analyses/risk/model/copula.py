"""Scenarios of the next row, in which the assets move together as they have of late.

Each asset's values are fixed in advance: evenly spaced quantiles of its own forecast. What remains is which of
them fall in the same scenario, and for that each asset follows the ranks of a score (Iman and Conover 1982).

A scenario's score is a random mixture of past rows, the same mixture for every asset: one whole training day of
residuals, and the last months' returns. The scores' covariance is therefore a weighted mean of the long-run one, a
recent one as in Engle's DCC (2002), and the short moving mean behind the scale. Through the last, a hedge that broke
yesterday is risky today. Since only rows are mixed, never assets, no matrix is factored, and an asset's scenarios
are the same whichever others are drawn with it.
"""

from dataclasses import dataclass, fields
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.special import chdtri
from torch import Tensor

from odni_torch.analyses.risk.model.parts import Filtered, Forecaster
from odni_torch.analyses.risk.model.residuals import evenly_spaced
from odni_torch.analyses.risk.model.scale import SQUARE_PER_SIZE
from odni_torch.core.tails import ascending
from odni_torch.execution.chunks import CACHE_BYTES, chunk_size, in_chunks
from odni_torch.execution.seeds import Streams

# The last rows, which are mixed. More would cost time, and gain nothing.
_ROWS = 80
# The weights are Student's t, so that all assets have their wildest scenarios together.
_FREEDOM = 8
# Working memory for each asset's scenario, and for each scenario's weights.
SCENARIO_BYTES, MIXTURE_BYTES = 40, 16 * _ROWS


class Mixtures(NamedTuple):
    """The `weights` on recent rows of each pair of opposite scenarios, and numbers that pick the training days."""

    weights: Float[Tensor, "row pair"]
    day: Int[Tensor, " scenario"]

    @classmethod
    @lru_cache(maxsize=1)  # a what-if asks several times
    def draw(cls, count: int, seed: int, device: torch.device) -> "Mixtures":
        """The weights are whitened, so that chance does not move the scores' covariance."""
        streams, pairs = Streams.of(seed, [0], device).child("mixtures"), (count + 1) // 2
        radius = chdtri(_FREEDOM, (np.arange(pairs) + 0.5) / pairs) ** -0.5
        weights = streams.noise(_ROWS, pairs)[0].mul_(torch.tensor(radius, device=device))
        root = torch.linalg.cholesky_ex(weights @ weights.T / pairs).L
        weights = torch.linalg.solve_triangular(root, weights, upper=False).float()
        order, day = (streams.child(f"order {size}").permutation(1, size)[0, 0] for size in (pairs, count))
        return cls(weights.index_select(1, order), day)


@dataclass(frozen=True, eq=False)
class Joint:
    """The joint distribution of the row that follows each of some origins.

    Attributes
    ----------
    mean, scale, quantiles
        Each asset's own `Forecast`.
    recent
        What each recent row adds to the score, for a weight of 1.
    on_day, days
        What the training day adds to it: `on_day` times one of the `days`.
    """

    mean: Float[Tensor, "asset origin"]
    scale: Float[Tensor, "asset origin"]
    quantiles: Float[Tensor, "asset grid"]
    recent: Float[Tensor, "asset origin row"]
    on_day: Float[Tensor, "asset origin"]
    days: Float[Tensor, "asset day"]

    def take(self, assets: Tensor | slice) -> "Joint":
        return Joint(*(getattr(self, each.name)[assets] for each in fields(self)))

    def order(self, mixtures: Mixtures) -> Int[Tensor, "asset origin scenario"]:
        """Each asset's scenarios, from its worst to its best."""
        count, pairs = len(mixtures.day), mixtures.weights.shape[-1]
        days = self.days.index_select(1, mixtures.day % self.days.shape[-1])
        scores, mixed = self.on_day[..., None] * days[:, None], self.recent @ mixtures.weights
        scores[..., :pairs] += mixed
        scores[..., pairs:] -= mixed[..., : count - pairs]
        # Values sort several times as fast as their order is found. So each score carries its own position through
        # the sort, in its lowest bits. A float32 can spare ten.
        scores, whole = (scores, torch.int32) if count <= 2**10 else (scores.double(), torch.int64)
        low_bits, positions = 2 ** (count - 1).bit_length() - 1, torch.arange(count, device=scores.device)
        scores.view(whole).bitwise_and_(~low_bits).bitwise_or_(positions.to(whole))
        return ascending(scores)[0].view(whole).bitwise_and_(low_bits).long()

    def residuals(self, mixtures: Mixtures, memory_bytes: int) -> Float[Tensor, "asset origin scenario"]:
        """Equally likely residuals."""
        (assets, origins), count = self.mean.shape, len(mixtures.day)
        table = self.mean.new_empty(assets, origins, count)

        def work(tile: slice) -> None:
            table[tile] = in_order(self.quantiles[tile], self.take(tile).order(mixtures))

        each = SCENARIO_BYTES * origins * count
        size = chunk_size(each, memory_bytes, table.device, "one asset's scenarios", CACHE_BYTES)
        list(in_chunks(work, assets, size))
        return table


class Copula:
    """Gives the `Joint` distribution of some `assets` after any of the last `origins` rows that a model has read."""

    def __init__(
        self, filtered: Filtered, forecaster: Forecaster, origins: int, assets: Tensor | slice = slice(None)
    ) -> None:
        volatility, last = filtered.model.volatility, filtered.columns(slice(-origins, None))
        self.constants, self.days = volatility.constants, forecaster.days[assets]
        self.mean, self.scale, self.quantiles = (each[assets] for each in last.forecast(forecaster))
        self.variance = last.signals.scale[assets].square() * SQUARE_PER_SIZE
        rows = filtered.rows.columns(slice(-origins - _ROWS, None))
        moves = volatility.signed_roots(volatility.standardised(rows)[assets]).nan_to_num_(0)
        self.windows = torch.nn.functional.pad(moves, (_ROWS, 0)).unfold(-1, _ROWS, 1)[:, -origins:]

    def after(self, origins: slice, assets: slice = slice(None)) -> Joint:
        """Share out each score's variance of 1.

        The short moving mean takes the part that it has in the asset's scale. The long one and the training day
        divide the rest.
        """
        constants, moves, days = self.constants, self.windows[assets, origins], self.days[assets]
        short, long = self._weights(constants.short_half_life), self._weights(constants.long_half_life)
        short_square, long_square = (moves.square() @ torch.stack([short, long], -1)).unbind(-1)
        on_short = constants.short_weight / self.variance[assets, origins]
        rest = (1 - on_short * short_square).clamp_(min=0)
        on_long = rest * constants.recent_share / long_square.clamp(min=1e-6)
        recent = (on_short[..., None] * short + on_long[..., None] * long).sqrt_().mul_(moves)
        on_day = ((rest - on_long * long_square) / days.square().mean(-1, keepdim=True)).sqrt_()
        mean, scale = self.mean[assets, origins], self.scale[assets, origins]
        return Joint(mean, scale, self.quantiles[assets], recent, on_day, days)

    def _weights(self, half_life: float) -> Float[Tensor, " row"]:
        """A moving mean's weights on the last rows, the oldest first."""
        decay, age = 0.5 ** (1 / half_life), torch.arange(_ROWS - 1, -1, -1, device=self.days.device)
        return (1 - decay) * decay**age


def in_order(
    quantiles: Float[Tensor, "asset grid"], order: Int[Tensor, "asset origin scenario"]
) -> Float[Tensor, "asset origin scenario"]:
    """Each asset's evenly spaced residuals, given to its scenarios in that `order`."""
    values = evenly_spaced(quantiles, order.shape[-1])
    return values.new_empty(order.shape).scatter_(-1, order, values[:, None].expand_as(order))
