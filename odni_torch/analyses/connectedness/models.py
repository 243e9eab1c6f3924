"""The tables of a panel, of its surrogates and of its bootstrap replicates, a batch at a time.

Tables are in percent and indexed ``[..., part, target, source]``. The parts are each quantile's (or the mean's)
whole table followed by its bands.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.analyses.connectedness.resampling import block_weights, out_of_step
from odni_torch.autoregression import kalman
from odni_torch.autoregression.decomposition import total_of, variance_shares
from odni_torch.autoregression.fitting import (
    Autoregression,
    centred,
    is_stable,
    least_squares,
    quantile_coefficients,
    windows,
    with_coefficients,
    with_lags,
)
from odni_torch.core import quantile_regression
from odni_torch.execution.chunks import CACHE_BYTES, require_memory
from odni_torch.execution.progress import progress_bar
from odni_torch.execution.seeds import Streams
from odni_torch.execution.threads import side_by_side
from odni_torch.options.connectedness import ConnectednessOptions

Tables = Float[Tensor, "fit part asset asset"]
Piece = TypeVar("Piece")

# Long blocks keep volatile spells together, and this many leave the intervals enough degrees of freedom.
_BLOCKS = 20
_WINDOWS_A_SURROGATE = 4
# The filter adapts to a weight that lasts, so its blocks must be short beside its memory.
_FILTER_BLOCK = 5
# The filter forgets, so a surrogate need not run longer than this many times its memory after the prior's dates.
_MEMORIES = 6
# Successive dates of the filter are much alike, so a mean over dates loses nothing by taking one in this many.
_THINNING = 10


class Overall(NamedTuple):
    """The tables of some runs over all dates; for quantiles also their totals from `centred` residuals, else NaN."""

    tables: Tables
    centred: Float[Tensor, "fit part"]

    @classmethod
    def of_means(cls, tables: Tables) -> "Overall":
        return cls(tables, tables.new_full(tables.shape[:2], torch.nan))


@dataclass(frozen=True)
class Model:
    """The panel `y`, and how to fit it. `memory_bytes` is what its batches may take."""

    y: Float[Tensor, "time asset"]
    lags: int
    options: ConnectednessOptions
    memory_bytes: int

    @property
    def blocks(self) -> int:
        """How many blocks of rows the bootstrap weights."""
        return math.ceil(self._rows / self._block_length)

    def whole(self) -> Overall | None:
        """The panel's own, as one run; None if its tables are just the mean of `over_time`."""
        return None

    def over_time(self) -> Iterator[Tables]:
        """The tables of each window or date, in order."""
        raise NotImplementedError

    def surrogates(self) -> tuple[Overall, Float[Tensor, " part"]]:
        """Each surrogate over all dates, and the mean total of all their windows or dates."""
        raise NotImplementedError

    def replicates(self) -> Tables:
        """The tables over all dates of each bootstrap replicate."""
        raise NotImplementedError

    def explodes(self, ends: Sequence[int], level: float | None) -> np.ndarray:
        """For the windows that end on these dates: whether the fit at this quantile lets a shock grow for ever."""
        return np.zeros(len(ends), bool)

    @property
    def _block_length(self) -> int:
        return max(2, math.ceil(self._rows / _BLOCKS))

    @property
    def _rows(self) -> int:
        return len(self.y) - self.lags

    @property
    def _columns(self) -> int:
        return 1 + self.y.shape[1] * (self.lags + 1)

    @property
    def _table_bytes(self) -> int:
        """What one model's decomposition takes."""
        options, assets = self.options, self.y.shape[1]
        parts = len(options.levels or [0]) * (len(options.cuts) + 2 if options.cuts else 1)
        return 8 * assets**2 * (4 * parts + (4 * options.steps_ahead if options.cuts else 0))

    def _decomposed(self, model: Autoregression) -> Tables:
        return 100 * variance_shares(model, self.options.steps_ahead, self.options.cuts)

    def _streams(self, purpose: str, runs: int) -> Streams:
        return Streams.of(self.options.seed, range(runs), self.y.device).child(purpose)

    def _in_batches(
        self, work: Callable[[slice], Piece], total: int, each: int, label: str
    ) -> Iterator[Piece]:
        what = f"A model of {self.y.shape[1]:,} series"
        return side_by_side(work, total, each, self._spare_bytes, self.y.device, label, what, CACHE_BYTES)

    @property
    def _spare_bytes(self) -> int:
        return self.memory_bytes


class FixedModel(Model):
    """Fixed coefficients, for the mean or for quantiles, over all dates and within any windows."""

    def whole(self) -> Overall:
        needed = self._held_bytes + self._fit_bytes(self._rows)
        require_memory(needed, self.memory_bytes, f"A model of {self.y.shape[1]:,} series")
        return self._overall(with_lags(self.y[None], self.lags))

    def over_time(self) -> Iterator[Tables]:
        length, step = self._window_rows, self.options.step
        rows = with_lags(self.y[None], self.lags)[:, (self._rows - length) % step :]

        def work(part: slice) -> Tables:
            return self._in_windows(rows[:, part.start * step : (part.stop - 1) * step + length], step)

        each = self._fit_bytes(length) + 8 * 4 * step * self._columns
        return self._in_batches(work, (self._rows - length) // step + 1, each, "Windows")

    def surrogates(self) -> tuple[Overall, Float[Tensor, " part"]]:
        streams = self._streams("surrogates", self.options.surrogates)
        length = self._window_rows
        step = (self._rows - length) // _WINDOWS_A_SURROGATE + 1

        def work(runs: slice) -> tuple[Tensor, Tensor, Tensor]:
            rows = with_lags(out_of_step(self.y, self.lags, streams[runs]), self.lags)
            overall = self._overall(rows)
            return *overall, total_of(self._in_windows(rows, step) if self.options.window else overall.tables)

        in_windows = _WINDOWS_A_SURROGATE * self._fit_bytes(length) if self.options.window else 0
        each = 8 * 3 * self._rows * self._columns + max(self._fit_bytes(self._rows), in_windows)
        batches = self._in_batches(work, self.options.surrogates, each, "Surrogates")
        tables, without_offset, totals = map(torch.cat, zip(*batches, strict=True))
        return Overall(tables, without_offset), totals.nanmean(0)

    def replicates(self) -> Tables:
        rows, length = with_lags(self.y[None], self.lags)[0], self._block_length
        blocks = torch.nn.functional.pad(rows, (0, 0, 0, -len(rows) % length)).unflatten(0, (-1, length))
        # A replicate's products are a weighted sum of the blocks', so a fit of the mean never sees the rows again.
        by_block = (blocks.mT @ blocks).flatten(1)
        del blocks
        weights = block_weights(self._rows, length, self._streams("bootstrap", self.options.replicates))
        block_of = torch.arange(len(rows), device=rows.device) // length

        def work(runs: slice) -> Tables:
            products = (weights[runs] @ by_block).unflatten(1, (self._columns, -1))
            weighted = rows * weights[runs][:, block_of, None] if self.options.levels else rows[None]
            return self._joined(self._fits(weighted, products, len(rows)))

        each = self._fit_bytes(len(rows) if self.options.levels else 0)
        return torch.cat(list(self._in_batches(work, len(weights), each, "Bootstrap")))

    def explodes(self, ends: Sequence[int], level: float | None) -> np.ndarray:
        length = self._window_rows
        stacks = self.y.unfold(0, length + self.lags, 1).mT
        firsts = torch.tensor(ends, device=self.y.device) + 1 - stacks.shape[1]

        def work(part: slice) -> Tensor:
            rows = with_lags(stacks[firsts[part]], self.lags)
            fit = next(self._fits(rows, rows.mT @ rows, length, levels=[level] if level else ()))
            return ~is_stable(fit.slopes) & fit.noise[:, 0, 0].isfinite()

        each = 2 * self._fit_bytes(length)
        return torch.cat(list(self._in_batches(work, len(ends), each, "Stability"))).cpu().numpy()

    def _overall(self, rows: Tensor) -> Overall:
        products = rows.mT @ rows
        fits = list(self._fits(rows, products, rows.shape[1]))
        if not self.options.levels:
            return Overall.of_means(self._joined(fits))
        return Overall(self._joined(fits), total_of(self._joined(map(centred, fits))))

    def _in_windows(self, rows: Tensor, step: int) -> Tables:
        stacks = windows(rows, self._window_rows, step)
        return self._joined(self._fits(rows, stacks.mT @ stacks, self._window_rows, step))

    def _fits(
        self, rows: Tensor, products: Tensor, length: int, step: int = 1, levels: Sequence[float] = ()
    ) -> Iterator[Autoregression]:
        """The models of each window of each run of `rows`: for the mean, or for each quantile in turn."""
        if not self.options.levels:
            yield least_squares(products, self.lags)
        for level in levels or self.options.levels:
            yield with_coefficients(quantile_coefficients(rows, self.lags, level, length, step), products)

    def _joined(self, fits: Iterable[Autoregression]) -> Tables:
        return torch.cat([self._decomposed(fit) for fit in fits], 1)

    def _fit_bytes(self, rows: int) -> int:
        columns, assets = self._columns, self.y.shape[1]
        # Overlapping windows are one view, which a product may copy.
        needed = 8 * (5 * columns**2 + 2 * rows * columns) + self._table_bytes
        if self.options.levels:
            needed += 8 * 2 * rows * columns
        if self.options.levels and self.y.is_cuda:
            needed += quantile_regression.working_bytes(rows, columns - assets, assets)
        return needed

    @property
    def _window_rows(self) -> int:
        return (self.options.window or len(self.y)) - self.lags

    @property
    def _held_bytes(self) -> int:
        """The panel's rows, and the products of the bootstrap's blocks."""
        return (
            8 * self._columns * (2 * self._rows + bool(self.options.replicates) * self.blocks * self._columns)
        )

    @property
    def _spare_bytes(self) -> int:
        return self.memory_bytes - self._held_bytes


class DriftingModel(Model):
    """Coefficients that drift from date to date. A table over all dates is the mean of the dates' tables."""

    def over_time(self) -> Iterator[Tables]:
        require_memory(
            self._run_bytes(len(self.y), 1), self.memory_bytes, f"A model of {self.y.shape[1]:,} series"
        )
        with progress_bar(self._rows, "Dates") as bar:
            for tables in self._filtered(self.y[None]):
                bar.update(len(tables))
                yield tables[:, 0]

    def surrogates(self) -> tuple[Overall, Float[Tensor, " part"]]:
        options = self.options
        streams = self._streams("surrogates", options.surrogates)
        forgotten = 1 - max(options.forgetting, options.decay)
        dates = min(len(self.y), options.prior + round(_MEMORIES / max(forgotten, 1e-9)))

        def work(runs: slice) -> Tables:
            y = out_of_step(self.y, self.lags, streams[runs])[:, :dates]
            tables = torch.cat(list(self._filtered(y, every=_THINNING)))
            # The dates that are left out would be like the later half, by which the start is forgotten.
            settled = tables[len(tables) // 2 :].nanmean(0)
            return settled.lerp(tables.nanmean(0), dates / len(self.y))

        each = self._run_bytes(len(self.y), _THINNING) + self._table_bytes * dates // _THINNING
        tables = torch.cat(list(self._in_batches(work, options.surrogates, each, "Surrogates")))
        return Overall.of_means(tables), total_of(tables).nanmean(0)

    def replicates(self) -> Tables:
        streams = self._streams("bootstrap", self.options.replicates)
        block_of = torch.arange(self._rows, device=self.y.device) // _FILTER_BLOCK

        def work(runs: slice) -> Tables:
            weights = block_weights(self._rows, _FILTER_BLOCK, streams[runs])[:, block_of]
            pieces = self._filtered(self.y.expand(len(weights), -1, -1), weights, _THINNING)
            sums = counts = self.y.new_zeros(())
            for tables in pieces:
                sums, counts = sums + tables.nansum(0), counts + tables.isfinite().sum(0)
            return sums / counts

        each = self._run_bytes(len(self.y), _THINNING)
        return torch.cat(list(self._in_batches(work, self.options.replicates, each, "Bootstrap")))

    @property
    def _block_length(self) -> int:
        return _FILTER_BLOCK

    def _filtered(
        self, y: Float[Tensor, "run time asset"], weights: Tensor | None = None, every: int = 1
    ) -> Iterator[Float[Tensor, "date run part asset asset"]]:
        settings = {name: getattr(self.options, name) for name in ("prior", "forgetting", "decay")}
        for models in kalman.filtered(y, self.lags, weights=weights, every=every, **settings):
            yield self._decomposed(models).unflatten(0, (-1, len(y)))

    def _run_bytes(self, dates: int, every: int) -> int:
        columns, slopes = self._columns, self.lags * self.y.shape[1] ** 2
        at_once = kalman.DATES_AT_ONCE * (8 * 2 * slopes + (8 * 4 * columns**2 + self._table_bytes) // every)
        return 8 * (3 * slopes**2 + 3 * dates * columns) + at_once
