"""The tables of a panel, of its surrogates and of its bootstrap replicates, a batch at a time.

Tables are in percent and indexed ``[..., part, target, source]``. The parts are each quantile's (or the mean's)
whole table followed by its bands.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.analyses.connectedness.resampling import BLOCKS, block_weights, out_of_step
from odni_torch.autoregression import interior_point, kalman
from odni_torch.autoregression.decomposition import total_of, variance_shares
from odni_torch.autoregression.fitting import (
    Autoregression,
    centred,
    is_stable,
    least_squares,
    quantile_coefficients,
    with_coefficients,
)
from odni_torch.autoregression.products import (
    Panels,
    Products,
    Rows,
    lagged_products,
    window_products,
    windows,
    with_lags,
)
from odni_torch.execution.chunks import CACHE_BYTES, require_memory
from odni_torch.execution.progress import progress_bar
from odni_torch.execution.seeds import Streams
from odni_torch.execution.threads import side_by_side
from odni_torch.options.connectedness import ConnectednessOptions

Tables = Float[Tensor, "fit part asset asset"]
Piece = TypeVar("Piece")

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
        return max(2, math.ceil(self._rows / BLOCKS))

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

    def _bootstrap_weights(self) -> tuple[Float[Tensor, "run block"], Int[Tensor, " row"]]:
        """Each replicate's weight for each block, and the block that each row is in."""
        streams = self._streams("bootstrap", self.options.bootstrap)
        block_of = torch.arange(self._rows, device=self.y.device) // self._block_length
        return block_weights(self._rows, self._block_length, streams), block_of

    def _in_batches(
        self, work: Callable[[slice], Piece], total: int, each: int, label: str
    ) -> Iterator[Piece]:
        what = f"A model of {self.y.shape[1]:,} series"
        return side_by_side(work, total, each, self._spare_bytes, self.y.device, label, what, CACHE_BYTES)

    @property
    def _spare_bytes(self) -> int:
        return self.memory_bytes


class FixedModel(Model):
    """Fixed coefficients, for the mean or for quantiles, over all dates and within any windows. `y` is centred."""

    def whole(self) -> Overall:
        needed = self._held_bytes + self._panel_bytes(len(self.y))
        require_memory(needed, self.memory_bytes, f"A model of {self.y.shape[1]:,} series")
        return self._overall(self.y[None])

    def over_time(self) -> Iterator[Tables]:
        window, step = self._window, self.options.step
        y, length = self.y[(len(self.y) - window) % step :], window - self.lags

        def work(part: slice) -> Tables:
            rows = with_lags(y[None, part.start * step : (part.stop - 1) * step + window], self.lags)
            return self._joined(self._fits(window_products(rows[0], length, step), rows, length, step))

        # A window's share of the rows, and of their copies in `window_products`.
        own_rows = 4 * step + 2 * math.isqrt(length * step)
        each = self._fit_bytes(length if self.y.is_cuda else step) + 8 * own_rows * self._columns
        return self._in_batches(work, (len(y) - window) // step + 1, each, "Windows")

    def surrogates(self) -> tuple[Overall, Float[Tensor, " part"]]:
        streams, window = self._streams("surrogates", self.options.surrogates), self._window
        step = (len(self.y) - window) // _WINDOWS_A_SURROGATE + 1

        def work(runs: slice) -> tuple[Tensor, Tensor, Tensor]:
            panels = out_of_step(self.y, self.lags, streams[runs])
            overall = self._overall(panels)
            in_time = self._overall(windows(panels, window, step)) if self.options.window else overall
            return *overall, total_of(in_time.tables)

        each = self._panel_bytes(len(self.y))
        if self.options.window:
            each += _WINDOWS_A_SURROGATE * self._panel_bytes(window)
        batches = self._in_batches(work, self.options.surrogates, each, "Surrogates")
        tables, without_offset, totals = map(torch.cat, zip(*batches, strict=True))
        return Overall(tables, without_offset), totals.nanmean(0)

    def replicates(self) -> Tables:
        rows = with_lags(self.y[None], self.lags)[0]
        # A replicate's products are a weighted sum of the blocks', so a fit of the mean never sees the rows again.
        by_block = torch.stack([block.T @ block for block in rows.split(self._block_length)]).flatten(1)
        weights, block_of = self._bootstrap_weights()

        def work(runs: slice) -> Tables:
            products = (weights[runs] @ by_block).unflatten(1, (self._columns, -1))
            weighted = rows * weights[runs][:, block_of, None] if self.options.levels else None
            return self._joined(self._fits(products, weighted, len(rows)))

        return torch.cat(list(self._in_batches(work, len(weights), self._fit_bytes(len(rows)), "Bootstrap")))

    def explodes(self, ends: Sequence[int], level: float | None) -> np.ndarray:
        panels = windows(self.y[None], self._window, 1)
        firsts = torch.tensor(ends, device=self.y.device) + 1 - self._window
        at_level = replace(self, options=replace(self.options, quantile=level))

        def work(part: slice) -> Tensor:
            (fit,) = at_level._panel_fits(panels[firsts[part]])
            return ~is_stable(fit.slopes) & fit.noise[:, 0, 0].isfinite()

        batches = self._in_batches(work, len(ends), self._panel_bytes(self._window), "Stability")
        return torch.cat(list(batches)).cpu().numpy()

    def _overall(self, panels: Panels) -> Overall:
        fits = self._panel_fits(panels)
        if not self.options.levels:
            return Overall.of_means(self._joined(fits))
        return Overall(self._joined(fits), total_of(self._joined(map(centred, fits))))

    def _panel_fits(self, panels: Panels) -> list[Autoregression]:
        rows = with_lags(panels, self.lags) if self.options.levels else None
        return self._fits(lagged_products(panels, self.lags), rows, panels.shape[1] - self.lags)

    def _fits(
        self, products: Products, rows: Rows | None, length: int, step: int = 1
    ) -> list[Autoregression]:
        """The models of the mean, or of each quantile, in each window of `length` rows. Only quantiles need `rows`."""
        if rows is None or not self.options.levels:
            return [least_squares(products, self.lags)]
        return [
            with_coefficients(quantile_coefficients(rows, self.lags, level, length, step), products)
            for level in self.options.levels
        ]

    def _joined(self, fits: Iterable[Autoregression]) -> Tables:
        return torch.cat([self._decomposed(fit) for fit in fits], 1)

    @property
    def _window(self) -> int:
        return self.options.window or len(self.y)

    def _fit_bytes(self, rows: int) -> int:
        """What one model takes, with its tables. Only quantiles keep their `rows`."""
        columns, assets, levels = self._columns, self.y.shape[1], len(self.options.levels)
        needed = 8 * (4 + levels) * columns**2 + self._table_bytes
        if levels:
            needed += 8 * 4 * rows * columns
        if levels and self.y.is_cuda:
            needed += interior_point.working_bytes(rows, columns - assets, assets)
        return needed

    def _panel_bytes(self, dates: int) -> int:
        return self._fit_bytes(dates) + 8 * 3 * dates * self.y.shape[1]

    @property
    def _held_bytes(self) -> int:
        """The panel, and the bootstrap's rows and its blocks' products."""
        for_bootstrap = self._columns * (self._rows + 2 * self.blocks * self._columns)
        return 8 * (self.y.numel() + (for_bootstrap if self.options.bootstrap else 0))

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
        by_block, block_of = self._bootstrap_weights()

        def work(runs: slice) -> Tables:
            weights = by_block[runs][:, block_of]
            pieces = self._filtered(self.y.expand(len(weights), -1, -1), weights, _THINNING)
            sums = counts = self.y.new_zeros(())
            for tables in pieces:
                sums, counts = sums + tables.nansum(0), counts + tables.isfinite().sum(0)
            return sums / counts

        each = self._run_bytes(len(self.y), _THINNING)
        return torch.cat(list(self._in_batches(work, self.options.bootstrap, each, "Bootstrap")))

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
