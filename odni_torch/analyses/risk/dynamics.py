"""The risk model as tensors: from the rows so far to the next row's distribution, a row or many at a time.

Series are ``[asset, column]``. The columns are successive rows of one market, or one row of many simulated paths,
and each column of a forecast concerns the row after. A return is its mean plus its scale times a residual. The
scale comes from the link test's volatility model. The network then moves both.
"""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.analyses.risk.residuals import OUTLIER, Forecast
from odni_torch.core.covariates import Moves, State, Units, asset_covariates, market_covariates
from odni_torch.core.volatility import exponential_means, past_volatility
from odni_torch.execution.chunks import chunk_size, in_chunks

# Rows before a forecast that the moving means are started on.
WARM_UP = 400
# Working memory for each asset's row, as the model advances.
CELL_BYTES = 130
# Falls may spread more than rises do. That is a smaller effect than the move's own, and so is shrunk harder.
_SIZE_WEIGHT = 0.5
# In mean absolute returns: a source's effect on the mean levels off around this size.
_BEND = 6.0
# How far a move carries over varies from day to day, so this share of the expected move is itself in doubt.
_DOUBT = 0.5
_ERROR_HALF_LIFE = 100.0
# In usual scales. Beyond this the covariates all point one way, further than on any training row, so the scale
# grows only as its square root.
_TURMOIL = 5.0
_LOG_SCALES = (-5.0, 3.0)
# On a CPU, the rows that are read at once should stay in cache.
_CPU_BYTES = 24 * 2**20


class Rows(NamedTuple):
    """Returns, the thresholds of their tails, and the control series' covariates."""

    returns: Float[Tensor, "asset column"]
    high: Float[Tensor, "asset #column"]
    low: Float[Tensor, "asset #column"]
    controls: Float[Tensor, "control column"]

    def columns(self, part: slice) -> "Rows":
        return Rows(*(series[:, part] for series in self))


class Past(NamedTuple):
    """All that the model remembers of earlier rows. The default is a market at its usual volatility."""

    assets: State | None = None
    market: State | None = None
    expected: Tensor | float = 1.0  # the next row's scale, before its correction
    error: Tensor | float = 1.0  # the moving mean of sizes over those scales
    marks: Tensor | float = 0.0  # of the rows that lags still reach

    def for_paths(self) -> "Past":
        """One market's past, ready to continue along any number of paths."""

        def with_axis(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(with_axis, value))
            return value.unsqueeze(-2) if isinstance(value, Tensor) else value

        return Past(*map(with_axis, self))


class Signals(NamedTuple):
    """What rows say of the next ones. `marks` are a surge, a crash and the bent return, the oldest row first."""

    scale: Float[Tensor, "asset column"]
    marks: Float[Tensor, "3 asset lag column"]
    controls: Float[Tensor, "control column"]

    @property
    def moves(self) -> Float[Tensor, "asset column"]:
        return self.marks[2, :, -1]

    def last(self) -> "Signals":
        return Signals(*(series[..., -1:] for series in self))

    def lagged(self, source: Tensor, lag: Tensor) -> Float[Tensor, "target slot 3 column"]:
        """The marks of each `source` as they stood `lag` rows before each forecast row."""
        return self.marks.movedim(0, 2)[source, -lag]


@dataclass(frozen=True, eq=False)
class Tails:
    """The thresholds of a surge and of a crash, and the mean return and the frequency of each.

    If `adaptive`, thresholds and returns are in units of past volatility.
    """

    thresholds: Float[Tensor, "2 asset 1"]
    typical: Float[Tensor, "2 asset 1"]
    rates: Float[Tensor, "2 asset 1"]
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
        self, moves: Moves, rows: Rows, past: Past, tile: slice = slice(None), *, paths: bool = False
    ) -> tuple[Float[Tensor, "shared column"], list[Tensor], Past]:
        """The covariates that all assets share, those of each asset of the `tile`, and the moving means after."""
        peers, market = self.peers[tile] @ moves.size, moves.market / self.market_unit
        series = [
            _timed(each, paths) for each in (moves.x[tile], moves.size[tile], peers, market, moves.breadth)
        ]
        own, of_assets = asset_covariates(series[0], series[1], series[2], past.assets)
        shared, of_market = market_covariates(series[3], series[4], past.market)
        block = torch.cat([torch.ones_like(market), torch.cat(shared).flatten(1), rows.controls])
        # The return after a holiday spans two days.
        closed = rows.returns[tile].clamp(0, 0).nan_to_num_(1).float()
        return (
            block,
            [*(each.flatten(1) for each in own), closed],
            past._replace(assets=of_assets, market=of_market),
        )

    def advance(self, rows: Rows, past: Past, *, paths: bool = False) -> tuple[Signals, Past]:
        """Read `rows`, which follow `past`: one after another, or else as one row of each of many `paths`."""
        moves = self.moves(rows.returns)
        shared, own, after = self.covariates(moves, rows, past, paths=paths)
        log_scale = self.coefficients[:, : len(shared)] @ shared
        for covariate, coefficient in zip(own, self.coefficients[:, len(shared) :].T, strict=True):
            log_scale.addcmul_(covariate, coefficient[:, None])
        expected = _timed(log_scale.clamp_(*_LOG_SCALES).exp_(), paths)

        # When a regime changes, as when a peg ends, the scale errs one way for months. Half of that is undone.
        before = _after(past.expected, expected, 1)[..., :-1].flatten(1)
        errors = (moves.size / before).clamp_(max=OUTLIER).lerp_(before.new_ones(()), own[-1])
        error = exponential_means(_timed(errors, paths), (_ERROR_HALF_LIFE,), past.error)[0]

        # This is _BEND * tanh(x / _BEND), which a CPU computes far faster this way.
        bent = (moves.x * (2 / _BEND)).sigmoid_().sub_(0.5).mul_(2 * _BEND)
        marks = torch.stack([rows.returns >= rows.high, rows.returns <= rows.low, bent])
        marks = _after(past.marks, _timed(marks, paths), self.longest_lag - 1)
        reached = marks[..., marks.shape[-1] - self.longest_lag + 1 :]
        after = after._replace(expected=expected[..., -1:], error=error[..., -1:], marks=reached)
        scale = (expected * error.sqrt()).flatten(1)
        scale = scale.minimum((_TURMOIL * scale).sqrt_())
        return Signals(scale, self._by_lag(marks), rows.controls), after

    def follow(self, rows: Rows, budget: int, past: Past | None = None) -> tuple[Signals, Past]:
        """`advance` over the rows of one market, as many at a time as the budget allows."""
        assets, days = rows.returns.shape
        first = latest = past or Past()

        def work(part: slice) -> tuple[Tensor, Tensor]:
            nonlocal latest
            signals, latest = self.advance(rows.columns(part), latest)
            return signals.scale, signals.marks[:, :, -1]

        size = chunk_size(CELL_BYTES * assets, budget, rows.returns.device, "forecasting one row", _CPU_BYTES)
        scale, marks = (torch.cat(parts, -1) for parts in zip(*in_chunks(work, days, size), strict=True))
        marks = _after(first.marks, marks, self.longest_lag - 1)
        return Signals(scale, self._by_lag(marks), rows.controls), latest

    def _by_lag(self, marks: Tensor) -> Float[Tensor, "3 asset lag column"]:
        return marks.unfold(-1, self.longest_lag, 1).flatten(2, -2).mT


@dataclass(frozen=True, eq=False)
class Parents:
    """The linked sources of the assets `target`, the best supported first. An empty slot has the source -1."""

    target: Int[Tensor, " target"]
    source: Int[Tensor, "target slot"]
    lag: Int[Tensor, "target slot"]

    def covariates(self, signals: Signals) -> Float[Tensor, "target slot 3 column"]:
        """Each parent's surge, crash, and bent return over the target's scale."""
        marks = signals.lagged(self.source, self.lag).mul_((self.source >= 0)[..., None, None])
        marks[:, :, 2] /= signals.scale[self.target, None]
        return marks

    def take(self, part: slice) -> "Parents":
        return Parents(self.target[part], self.source[part], self.lag[part])


@dataclass(frozen=True, eq=False)
class Mean:
    """A regression on the last row: the asset's own return, the controls, and factors of all returns and sizes."""

    loadings: Float[Tensor, "factor asset"]
    slopes: Float[Tensor, "asset covariate"]

    def shared(self, signals: Signals) -> Float[Tensor, "shared column"]:
        surprise = (signals.moves.abs() - signals.scale).mul_(_SIZE_WEIGHT)
        return torch.cat([signals.controls, self.loadings @ signals.moves, self.loadings @ surprise])

    def of(self, signals: Signals) -> Float[Tensor, "asset column"]:
        return (self.slopes[:, 1:] @ self.shared(signals)).addcmul_(self.slopes[:, :1], signals.moves)

    def due_to(self, signals: Signals, target: Tensor, source: Tensor) -> Float[Tensor, "target slot"]:
        """What each source's last move adds to its target's mean, against no move."""
        on_factors = self.slopes[target, -2 * len(self.loadings) :].unflatten(1, (2, len(self.loadings)))
        on_move, on_size = (on_factors @ self.loadings.T[source].mT).unbind(1)
        move = signals.moves[source, -1]
        return on_move * move + on_size * _SIZE_WEIGHT * move.abs()


@dataclass(frozen=True, eq=False)
class Response:
    """How the next row responds to the signals. Parents shift a return, in scales, and stretch its scale."""

    mean: Mean
    parents: Parents
    shifts: Float[Tensor, "target slot 3"]
    stretches: Float[Tensor, "target slot 2"]

    def effects(self, signals: Signals, part: slice = slice(None)) -> tuple[Tensor, Tensor]:
        """Each parent's shift and log stretch, ``[target, slot, column]``."""
        covariates = self.parents.take(part).covariates(signals)
        shift = (covariates * self.shifts[part, ..., None]).sum(-2)
        return shift, (covariates[..., :2, :] * self.stretches[part, ..., None]).sum(-2)

    def moments(self, signals: Signals) -> tuple[Tensor, Tensor]:
        """The mean and the scale of standardised returns."""
        mean, scale = self.sure_moments(signals)
        return mean, with_doubt(mean, scale)

    def sure_moments(self, signals: Signals) -> tuple[Tensor, Tensor]:
        """`moments` if the mean were known exactly."""
        mean, scale = self.mean.of(signals), signals.scale.clone()
        linked, slots = self.parents.source.shape
        # With as many parents at a time as there are assets, this takes no more memory than advancing does.
        size = max(scale.shape[-2] // max(slots, 1), 16)
        for start in range(0, linked, size):
            part = slice(start, start + size)
            target, (shift, stretch) = self.parents.target[part], self.effects(signals, part)
            mean[target] += shift.sum(-2) * scale[target]
            scale[target] *= stretch.sum(-2).exp_()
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


def with_doubt(mean: Tensor, scale: Tensor) -> Tensor:
    """`scale`, widened where a large move is expected."""
    return scale.square().addcmul_(mean, mean, value=_DOUBT**2).sqrt_()


def _moved(value: Any, device: torch.device | str) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return replace(
            value, **{each.name: _moved(getattr(value, each.name), device) for each in fields(value)}
        )
    return value.to(device) if isinstance(value, Tensor) else value


def _timed(series: Tensor, paths: bool) -> Tensor:
    """`series` with time as its last axis. Paths are then a batch of series with one row each."""
    return series[..., None] if paths else series


def _after(earlier: Tensor | float, series: Tensor, rows: int) -> Tensor:
    """`series` with that many `earlier` rows before it."""
    if not rows:
        return series
    return torch.cat([series.new_zeros(*series.shape[:-1], rows) + earlier, series], -1)
