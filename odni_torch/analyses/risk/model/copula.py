"""Scenarios of the next row, in which the assets move together as they have of late.

Each asset's values are fixed in advance: evenly spaced quantiles of its own forecast. What remains is which of
them fall in the same scenario, and for that each asset follows the ranks of a score (Iman and Conover 1982).

A scenario's score is a random mixture of past rows, the same mixture for every asset: one whole training day,
the last months' residuals and the last days' returns. The scores' covariance is therefore a weighted mean of the
long-run one, a recent one as in Engle's DCC (2002), and the short moving mean behind the scale. Through the last, a
hedge that broke yesterday is risky today. Since only rows are mixed, never assets, no matrix is factored, and an
asset's scenarios are the same whichever others are drawn with it.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.special import chdtri
from torch import Tensor

from odni_torch.analyses.risk.model.parts import Filtered, Forecaster
from odni_torch.analyses.risk.model.residuals import OUTLIER, evenly_spaced
from odni_torch.analyses.risk.model.scale import SQUARE_PER_SIZE
from odni_torch.execution.chunks import CACHE_BYTES, chunk_size, in_chunks
from odni_torch.execution.seeds import Streams

# The rows of residuals, and of returns, that are mixed. Older ones would have next to no weight.
_RESIDUAL_ROWS, _RETURN_ROWS = 80, 16
# The weights are Student's t, so that all assets have their wildest scenarios together.
_FREEDOM = 6
# Working memory for each asset's scenario, and for each scenario's weights.
SCENARIO_BYTES, MIXTURE_BYTES = 40, 16 * (_RESIDUAL_ROWS + _RETURN_ROWS)


class Mixtures(NamedTuple):
    """The random part of some scenarios: the `weights` on recent rows, and a number that picks the training day."""

    weights: Float[Tensor, "row scenario"]
    day: Int[Tensor, " scenario"]

    @classmethod
    def draw(cls, count: int, seed: int, device: torch.device) -> "Mixtures":
        """Weights in opposite pairs, whitened, so that chance moves neither the scores' mean nor their covariance."""
        streams, pairs = Streams.of(seed, [0], device).child("mixtures"), (count + 1) // 2
        radius = chdtri(_FREEDOM, (np.arange(pairs) + 0.5) / pairs) ** -0.5
        weights = streams.noise(_RESIDUAL_ROWS + _RETURN_ROWS, pairs)[0].mul_(
            torch.tensor(radius, device=device)
        )
        root = torch.linalg.cholesky_ex(weights @ weights.T / pairs).L
        weights = torch.linalg.solve_triangular(root, weights, upper=False).float()
        order, day = streams.child("order").permutation(2, count)[0]
        return cls(torch.cat([weights, -weights], -1).index_select(1, order), day)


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

    def residuals(self, mixtures: Mixtures, memory_bytes: int) -> Float[Tensor, "asset origin scenario"]:
        """Equally likely residuals."""
        (assets, origins), count = self.mean.shape, len(mixtures.day)
        day, table = mixtures.day % self.days.shape[-1], self.mean.new_empty(assets, origins, count)

        def work(tile: slice) -> None:
            scores = self.recent[tile] @ mixtures.weights
            scores.addcmul_(self.on_day[tile, :, None], self.days[tile].index_select(1, day)[:, None])
            values = evenly_spaced(self.quantiles[tile], count)[:, None].expand_as(scores)
            table[tile].scatter_(-1, _ascending_order(scores), values)

        each = SCENARIO_BYTES * origins * count
        size = chunk_size(each, memory_bytes, table.device, "one asset's scenarios", CACHE_BYTES)
        list(in_chunks(work, assets, size))
        return table

    def returns(self, mixtures: Mixtures, memory_bytes: int) -> Float[Tensor, "asset origin scenario"]:
        """Equally likely log returns."""
        return self.residuals(mixtures, memory_bytes).mul_(self.scale[..., None]).add_(self.mean[..., None])


class Copula:
    """Gives the `Joint` distribution of some `assets` after any of the last `origins` rows that a model has read."""

    def __init__(
        self, filtered: Filtered, forecaster: Forecaster, origins: int, assets: Tensor | slice = slice(None)
    ) -> None:
        filtered, last = filtered.columns(slice(-origins - _RESIDUAL_ROWS, None)), slice(-origins, None)
        volatility, forecast = filtered.model.volatility, filtered.forecast(forecaster)
        self.constants, self.days = volatility.constants, forecaster.days[assets]
        self.mean, self.scale, self.quantiles = (each[assets] for each in forecast.columns(last))
        self.variance = filtered.signals.scale[assets][:, last].square() * SQUARE_PER_SIZE
        residuals = forecast.residuals(filtered.rows.returns)[assets].clamp_(-OUTLIER, OUTLIER)
        moves = volatility.fast_moves(volatility.standardised(filtered.rows))[assets]
        # The first row was not forecast, and so has no residual.
        self.residual_windows = _windows(residuals, _RESIDUAL_ROWS, first=1)[:, last]
        self.move_windows = _windows(moves, _RETURN_ROWS, first=0)[:, last]

    def after(self, origins: slice) -> Joint:
        """Split each score's variance of 1 as the scale's is split, and the regression's part as in DCC."""
        constants = self.constants
        fast = self.move_windows[:, origins] * self._roots(_RETURN_ROWS, constants.fast_half_life)
        fast *= (constants.fast_weight / self.variance[:, origins, None]).sqrt_()
        slow = self.residual_windows[:, origins] * self._roots(
            _RESIDUAL_ROWS, constants.correlation_half_life
        )
        slow *= constants.recent_share**0.5

        long_run = (1 - constants.recent_share) * self.days.square().mean(-1, keepdim=True)
        left = (1 - fast.square().sum(-1)).clamp_(min=0)
        factor = (left / (slow.square().sum(-1) + long_run)).sqrt_()
        recent = torch.cat([slow.mul_(factor[..., None]), fast], -1)
        on_day = factor * (1 - constants.recent_share) ** 0.5
        return Joint(self.mean[:, origins], self.scale[:, origins], self.quantiles, recent, on_day, self.days)

    def _roots(self, rows: int, half_life: float) -> Float[Tensor, " row"]:
        """The square roots of a moving mean's weights on the last rows, the oldest first."""
        decay, age = 0.5 ** (1 / half_life), torch.arange(rows - 1, -1, -1, device=self.days.device)
        return ((1 - decay) * decay**age).sqrt_()


def _windows(series: Tensor, rows: int, first: int) -> Float[Tensor, "asset time row"]:
    """The last `rows` values up to each row, of a series that starts on the row `first`. What is missing is 0."""
    return torch.nn.functional.pad(series.nan_to_num(0), (rows - 1 + first, 0)).unfold(-1, rows, 1)


def _ascending_order(scores: Tensor) -> Tensor:
    # NumPy sorts with vector instructions, many times as fast as torch on a CPU.
    return torch.from_numpy(scores.numpy().argsort()) if scores.device.type == "cpu" else scores.argsort()
