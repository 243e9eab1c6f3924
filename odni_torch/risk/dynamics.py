"""The risk model as tensors: from the rows so far to the next row's distribution, a row or many at a time.

Series are ``[..., asset, time]``, and column ``t`` of a forecast concerns row ``t + 1``. A return is its mean plus
its scale times a residual. The scale comes from the link test's volatility model. The network then moves both.
"""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.covariates import Moves, State, Units, asset_covariates, market_covariates
from odni_torch.core.volatility import exponential_means, past_volatility
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.risk.residuals import Forecast

# Rows before a forecast that the moving means are started on.
WARM_UP = 400
# Working memory for each asset's row, as the model advances.
CELL_BYTES = 130
# In mean absolute returns: a source's effect on the mean levels off around this size.
_BEND = 6.0
# In scales: a return counts as no larger than this in a fit.
OUTLIER = 5.0
_ERROR_HALF_LIFE = 100.0
_LOG_SCALES = (-5.0, 3.0)


class Rows(NamedTuple):
    """Returns, the thresholds of their tails, and the control series' covariates."""

    returns: Float[Tensor, "*path asset time"]
    high: Float[Tensor, "asset time"]
    low: Float[Tensor, "asset time"]
    controls: Float[Tensor, "control time"]

    def columns(self, part: slice) -> "Rows":
        return Rows(*(series[..., part] for series in self))


class Past(NamedTuple):
    """All that the model remembers of earlier rows. The default is a market at its usual volatility."""

    assets: State | None = None
    market: State | None = None
    expected: Tensor | float = 1.0  # the next row's scale, before its correction
    error: Tensor | float = 1.0  # the moving mean of sizes over those scales
    marks: Tensor | None = None

    def for_paths(self) -> "Past":
        """One market's past, ready to continue along any number of paths."""
        assets, market = (tuple(means.unsqueeze(-3) for means in state or ()) for state in self[:2])
        return self._replace(assets=assets, market=market)


class Signals(NamedTuple):
    """What rows say of the next ones. `marks` begin with as many earlier rows as the longest lag needs."""

    scale: Float[Tensor, "*path asset time"]
    marks: Float[Tensor, "*path 3 asset longer"]  # a surge, a crash, and the bent return
    controls: Float[Tensor, "control time"]

    @property
    def moves(self) -> Float[Tensor, "*path asset time"]:
        return self.marks[..., 2, :, -self.scale.shape[-1] :]

    def since(self, column: int) -> "Signals":
        return Signals(*(series[..., column:] for series in self))

    def lagged(self, source: Tensor, lag: Tensor) -> Float[Tensor, "*path target slot 3 time"]:
        """The marks of each `source` as they stood `lag` rows before each forecast row."""
        windows = self.marks.unfold(-1, self.scale.shape[-1], 1)
        return windows[..., source, windows.shape[-2] - lag, :].movedim(-4, -2)


@dataclass(frozen=True, eq=False)
class Tails:
    """The thresholds of a surge and of a crash, and the mean return of each.

    If `adaptive`, they are in units of past volatility.
    """

    thresholds: Float[Tensor, "2 asset 1"]
    typical: Float[Tensor, "2 asset 1"]
    adaptive: bool

    def units(self, returns: Float[Tensor, "asset time"]) -> Float[Tensor, "asset one_more"]:
        """What the thresholds are multiplied by on each row, and on the one after."""
        if not self.adaptive:
            return returns.new_ones(()).expand(len(returns), returns.shape[-1] + 1)
        return past_volatility(torch.nn.functional.pad(returns, (0, 1)).T).T

    def rows(self, returns: Float[Tensor, "asset time"], controls: Tensor | None) -> tuple[Rows, Tensor]:
        """`returns` ready to be read, and the thresholds ``[2, asset, time]`` of the row after each."""
        bounds = self.bounds(returns)
        if controls is None:
            controls = returns.new_zeros(0, returns.shape[-1], dtype=torch.float32)
        return Rows(returns, bounds[0, :, :-1], bounds[1, :, :-1], controls), bounds[..., 1:]

    def bounds(self, returns: Float[Tensor, "asset time"]) -> Float[Tensor, "2 asset one_more"]:
        """The thresholds as returns, on each row and the one after."""
        if not self.adaptive:
            return self.thresholds.expand(-1, -1, returns.shape[-1] + 1)
        return self.thresholds * self.units(returns)


@dataclass(frozen=True, eq=False)
class Volatility:
    """The scale model. `coefficients` are those of the shared covariates, then of the asset's own."""

    centre: Float[Tensor, "asset 1"]
    unit: Float[Tensor, "asset 1"]
    market_unit: Float[Tensor, "1 1"]
    peers: Float[Tensor, "asset asset"]
    coefficients: Float[Tensor, "asset covariate"]
    longest_lag: int

    def moves(self, returns: Tensor) -> Moves:
        return Moves.of(Units(self.centre, self.unit).standardise(returns.float()))

    def covariates(
        self, moves: Moves, rows: Rows, past: Past, tile: slice = slice(None)
    ) -> tuple[Float[Tensor, "*path shared time"], list[Tensor], Past]:
        """The covariates that all assets share, those of each asset of the `tile`, and the moving means after."""
        x, size = moves.x[..., tile, :], moves.size[..., tile, :]
        own, assets = asset_covariates(x, size, _product(self.peers[tile], moves.size), past.assets)
        shared, market = market_covariates(moves.market / self.market_unit, moves.breadth, past.market)
        controls = rows.controls.expand(*x.shape[:-2], -1, -1)
        # The return after a holiday spans two days.
        closed = rows.returns[..., tile, :].isnan().to(x.dtype)
        shared_block = torch.cat([torch.ones_like(moves.market), *shared, controls], -2)
        return shared_block, [*own, closed], past._replace(assets=assets, market=market)

    def advance(self, rows: Rows, past: Past) -> tuple[Signals, Past]:
        """Read `rows`, which follow `past`."""
        moves = self.moves(rows.returns)
        shared, own, after = self.covariates(moves, rows, past)
        log_scale = _product(self.coefficients[:, : -len(own)], shared)
        for covariate, coefficient in zip(own, self.coefficients[:, -len(own) :].T, strict=True):
            log_scale.addcmul_(covariate, coefficient[:, None])
        expected = log_scale.clamp_(*_LOG_SCALES).exp_()

        # When a regime changes, as when a peg ends, the scale errs one way for months. Half of that is undone.
        before = torch.cat([torch.zeros_like(expected[..., :1]) + past.expected, expected[..., :-1]], -1)
        errors = (moves.size / before).clamp_(max=OUTLIER).lerp_(before.new_ones(()), own[-1])
        error = exponential_means(errors, (_ERROR_HALF_LIFE,), past.error)[0]

        bent = (moves.x / _BEND).tanh_().mul_(_BEND)
        marks = torch.stack([rows.returns >= rows.high, rows.returns <= rows.low, bent], -3)
        if self.longest_lag > 1:
            earlier = marks.new_zeros(*marks.shape[:-1], self.longest_lag - 1)
            marks = torch.cat([earlier if past.marks is None else earlier + past.marks, marks], -1)
            after = after._replace(marks=marks[..., 1 - self.longest_lag :])
        after = after._replace(expected=expected[..., -1:], error=error[..., -1:])
        return Signals(expected * error.sqrt(), marks, rows.controls), after

    def follow(self, rows: Rows, budget: int, past: Past | None = None) -> tuple[Signals, Past]:
        """`advance` over the rows of one market, as many at a time as the budget allows."""
        assets, days = rows.returns.shape
        latest = past or Past()

        def work(part: slice) -> tuple[Tensor, Tensor]:
            nonlocal latest
            signals, latest = self.advance(rows.columns(part), latest)
            return signals.scale, signals.marks[..., self.longest_lag - 1 if part.start else 0 :]

        size = chunk_size(CELL_BYTES * assets, budget, rows.returns.device, "forecasting one row")
        scale, marks = (torch.cat(parts, -1) for parts in zip(*in_chunks(work, days, size), strict=True))
        return Signals(scale, marks, rows.controls), latest


@dataclass(frozen=True, eq=False)
class Parents:
    """The linked sources of the assets `target`, the best supported first. An empty slot has the source -1."""

    target: Int[Tensor, " target"]
    source: Int[Tensor, "target slot"]
    lag: Int[Tensor, "target slot"]

    def covariates(self, signals: Signals) -> Float[Tensor, "*path target slot 3 time"]:
        """Each parent's surge, crash, and bent return over the target's scale."""
        marks = signals.lagged(self.source, self.lag) * (self.source >= 0)[..., None, None]
        marks[..., 2, :] /= signals.scale[..., self.target, None, :]
        return marks

    def take(self, part: slice) -> "Parents":
        return Parents(self.target[part], self.source[part], self.lag[part])


@dataclass(frozen=True, eq=False)
class Mean:
    """A regression on the last row: the asset's own return, the controls, and the whole market's factors."""

    loadings: Float[Tensor, "factor asset"]
    slopes: Float[Tensor, "asset covariate"]

    def shared(self, signals: Signals) -> Float[Tensor, "*path shared time"]:
        controls = signals.controls.expand(*signals.scale.shape[:-2], -1, -1)
        return torch.cat([controls, _product(self.loadings, signals.moves)], -2)

    def of(self, signals: Signals) -> Float[Tensor, "*path asset time"]:
        return _product(self.slopes[:, 1:], self.shared(signals)).addcmul_(self.slopes[:, :1], signals.moves)

    def slope(self, target: Tensor, source: Tensor) -> Float[Tensor, "target slot"]:
        """What a unit of each source's bent return adds to its target's mean."""
        on_factors = self.slopes[target, None, -len(self.loadings) :]
        return (on_factors * self.loadings.T[source]).sum(-1)


@dataclass(frozen=True, eq=False)
class Response:
    """How the next row responds to the signals. Parents shift a return, in scales, and stretch its scale."""

    mean: Mean
    parents: Parents
    shifts: Float[Tensor, "target slot 3"]
    stretches: Float[Tensor, "target slot 2"]

    def effects(self, signals: Signals, part: slice = slice(None)) -> tuple[Tensor, Tensor]:
        """Each parent's shift and log stretch, ``[..., target, slot, time]``."""
        covariates = self.parents.take(part).covariates(signals)
        shift = (covariates * self.shifts[part, ..., None]).sum(-2)
        return shift, (covariates[..., :2, :] * self.stretches[part, ..., None]).sum(-2)

    def moments(self, signals: Signals) -> tuple[Tensor, Tensor]:
        """The mean and the scale of standardised returns."""
        mean, scale = self.mean.of(signals), signals.scale.clone()
        linked, slots = self.parents.source.shape
        # With as many parents at a time as there are assets, this takes no more memory than advancing does.
        size = max(scale.shape[-2] // max(slots, 1), 16)
        for start in range(0, linked, size):
            part = slice(start, start + size)
            target, (shift, stretch) = self.parents.target[part], self.effects(signals, part)
            mean[..., target, :] += shift.sum(-2) * scale[..., target, :]
            scale[..., target, :] *= stretch.sum(-2).exp_()
        return mean, scale


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A response with the residuals that it leaves: each asset's quantiles, and whole days to draw from."""

    response: Response
    quantiles: Float[Tensor, "asset grid"]
    days: Float[Tensor, "asset day"]

    def forecast(self, volatility: Volatility, signals: Signals) -> Forecast:
        mean, scale = self.response.moments(signals)
        return Forecast(volatility.centre + volatility.unit * mean, volatility.unit * scale, self.quantiles)


@dataclass(frozen=True, eq=False)
class Model:
    """All that a fit learns. `alone` forecasts from volatility, own returns and controls, without the network."""

    tails: Tails
    volatility: Volatility
    alone: Forecaster
    network: Forecaster

    def to(self, device: torch.device | str) -> Self:
        return _moved(self, device)


def _moved(value: Any, device: torch.device | str) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return replace(
            value, **{each.name: _moved(getattr(value, each.name), device) for each in fields(value)}
        )
    return value.to(device) if isinstance(value, Tensor) else value


def _product(matrix: Tensor, series: Tensor) -> Tensor:
    """``matrix @ series``. One row of many paths is a single product, not one for each path."""
    if series.shape[-1] == 1:
        return (series[..., 0] @ matrix.T)[..., None]
    return matrix @ series
