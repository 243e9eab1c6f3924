"""How large each asset's next move will be.

The scale is the expected size of a return, in units of the asset's usual size at that time of day. Its square is a
weighted mean of three forecasts, which fail in different ways:

- the link test's regression of log size on moving means of the asset's, its peers' and the market's sizes, which
  is steady but slow to believe a jump;
- a short moving mean of the asset's own squared returns, in which a fall counts for more than a rise, as in
  GJR-GARCH (Glosten, Jagannathan and Runkle 1993);
- a long moving mean of the same squares. It has no fitted coefficient, so it treats the two legs of a hedge alike.

All that they remember is a few moving means, so a market can be stepped forward one simulated row at a time.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from odni_torch.analyses.risk.model.residuals import OUTLIER
from odni_torch.core.covariates import (
    HALF_LIVES,
    LARGEST,
    HalfLives,
    Moves,
    State,
    asset_covariates,
    market_covariates,
)
from odni_torch.core.volatility import exponential_means
from odni_torch.execution.chunks import CACHE_BYTES, chunk_size, in_chunks

# Rows before a forecast that the moving means are started on.
WARM_UP = 400
# Working memory for each asset's row, as the model advances.
CELL_BYTES = 150
# A return's mean square over its squared mean size: 1.57 if it is normal, and 1.85 under Student's t with 5 degrees.
SQUARE_PER_SIZE = 1.8
_LOG_SCALES, _FLOOR = (-5.0, 3.0), 0.05


@dataclass(frozen=True, kw_only=True)
class Constants:
    """What a forecast depends on besides the coefficients. A model stores them, so that it never changes once saved.

    Half-lives are in rows, and sizes in the asset's usual ones.

    Attributes
    ----------
    half_lives
        Of the regression's moving means.
    skips_unchanged
        Whether an unchanged price is read as missing. It is more often a price that did not update than a calm day.
    error_half_life, error_power
        The regression's scale is multiplied by this power of its own recent error. Only models saved in format 2
        have one: the moving means of squares do the same work better.
    turmoil
        Beyond this scale the covariates all point one way, further than on any training row, so the regression's
        scale grows only as its square root.
    short_weight, short_half_life, long_weight, long_half_life
        Of the moving means of squares. A fit lowers the weights where large moves hardly cluster.
    asymmetry
        In those means, a fall counts 1 plus this, and a rise 1 less this.
    largest_move
        In those means, a move counts as no larger than this.
    bend
        A source's effect on a target's mean levels off around a move of this size.
    recent_share
        Correlations are this share of those at the long half-life, and for the rest those of the training rows.
    persistence
        With each further row of a path, today's correlations keep this share of their weight.
    """

    half_lives: HalfLives = HALF_LIVES
    skips_unchanged: bool = True
    error_half_life: float = 100.0
    error_power: float = 0.0
    turmoil: float = 5.0
    short_weight: float = 0.4
    short_half_life: float = 2.0
    long_weight: float = 0.2
    long_half_life: float = 60.0
    asymmetry: float = 0.3
    largest_move: float = 25.0
    bend: float = 6.0
    recent_share: float = 0.85
    persistence: float = 0.93


class Rows(NamedTuple):
    """Returns, the thresholds of their tails, their slots' `usual` sizes, and the control series' covariates."""

    returns: Float[Tensor, "asset column"]
    high: Float[Tensor, "asset #column"]
    low: Float[Tensor, "asset #column"]
    usual: Float[Tensor, "asset #column"]
    controls: Float[Tensor, "control column"]

    def columns(self, part: slice) -> "Rows":
        return Rows(*(series[:, part] for series in self))


class Past(NamedTuple):
    """All that the model remembers of earlier rows. The default is a market at its usual volatility."""

    assets: State | None = None
    market: State | None = None
    falls: Tensor | float = 1.0  # the moving mean of each asset's squared falls
    regressed: Tensor | float = 1.0  # the regression's scale for the next row
    error: Tensor | float = 1.0  # the moving mean of sizes over those scales
    squares: Tensor | float = SQUARE_PER_SIZE  # the short and the long moving mean of squares
    predictors: Tensor | float = 0.0  # of the rows that lags still reach

    def for_paths(self) -> "Past":
        """One market's past, ready to continue along any number of paths."""

        def with_axis(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(with_axis, value))
            return value.unsqueeze(-2) if isinstance(value, Tensor) else value

        return Past(*map(with_axis, self))


class Signals(NamedTuple):
    """What each row says of the next one.

    `predictors` are whether an asset surged, whether it crashed, and its bounded return, on that row and on those
    before it that a link can reach, the oldest first.
    """

    scale: Float[Tensor, "asset column"]
    predictors: Float[Tensor, "3 asset lag column"]
    controls: Float[Tensor, "control column"]

    @property
    def moves(self) -> Float[Tensor, "asset column"]:
        return self.predictors[2, :, -1]

    def lagged(self, source: Tensor, lag: Tensor) -> Float[Tensor, "target slot 3 column"]:
        """The predictors of each `source` as they stood `lag` rows before each forecast row."""
        return self.predictors.movedim(0, 2)[source, -lag]


@dataclass(frozen=True, eq=False)
class Volatility:
    """The fitted scale model.

    Attributes
    ----------
    centre, unit
        Each asset's mean return, and its mean absolute deviation, once the timetable is taken out.
    market_unit
        The root mean square of the market's standardised return.
    peers
        Weights on the assets whose turbulent days are each asset's too.
    coefficients
        Of the regression: the covariates that all assets share, then the asset's own.
    longest_lag
        How many rows a link may reach back.
    """

    centre: Float[Tensor, "asset 1"]
    unit: Float[Tensor, "asset 1"]
    market_unit: Float[Tensor, "1 1"]
    peers: Float[Tensor, "asset asset"]
    coefficients: Float[Tensor, "asset covariate"]
    longest_lag: int
    constants: Constants

    def standardised(self, rows: Rows) -> Float[Tensor, "asset column"]:
        """The returns in each asset's usual sizes, as the scale reads them. NaN is missing."""
        returns = informative(rows.returns) if self.constants.skips_unchanged else rows.returns.float()
        return (returns / rows.usual).sub_(self.centre).div_(self.unit)

    def signed_roots(self, standardised: Tensor) -> Tensor:
        """Of the squares that the moving means average: bounded moves, with falls made larger."""
        bounded = standardised.clamp(-self.constants.largest_move, self.constants.largest_move)
        asymmetry = self.constants.asymmetry
        on_fall, on_rise = (1 + asymmetry) ** 0.5, (1 - asymmetry) ** 0.5
        return torch.nn.functional.leaky_relu_(bounded, on_fall / on_rise).mul_(on_rise)

    def covariates(
        self, moves: Moves, missing: Tensor, controls: Tensor, past: Past, tile: slice, *, paths: bool = False
    ) -> tuple[Float[Tensor, "shared column"], list[Tensor], Past]:
        """The covariates that all assets share, those of each asset of the `tile`, and the moving means after.

        An asset's own are the link test's, then its recent falls, and whether the row is `missing`, since the
        return after a holiday spans two days.
        """
        half_lives = self.constants.half_lives
        peers, market = self.peers[tile] @ moves.size, moves.market / self.market_unit
        x, size, peers, timed_market, breadth = (
            _timed(each, paths) for each in (moves.x[tile], moves.size[tile], peers, market, moves.breadth)
        )
        own, of_assets = asset_covariates(x, size, peers, past.assets, half_lives)
        shared, of_market = market_covariates(timed_market, breadth, past.market, half_lives)
        falls = exponential_means(x.clamp(max=0).square_(), (half_lives.falls,), past.falls)[0]
        past = past._replace(assets=of_assets, market=of_market, falls=falls[..., -1:].clone())
        own.append(falls.add_(_FLOOR).log_())
        return (
            torch.cat([torch.ones_like(market), torch.cat(shared).flatten(1), controls]),
            [*(each.flatten(1) for each in own), missing[tile]],
            past,
        )

    def advance(self, rows: Rows, past: Past, *, paths: bool = False) -> tuple[Signals, Past]:
        """Read `rows`, which follow `past`: one after another, or else as one row of each of many `paths`."""
        constants, standardised = self.constants, self.standardised(rows)
        moves, missing = bounded_moves(standardised)
        variance, after = self._regressed_variance(moves, missing, rows.controls, past, paths)

        # A missing asset is as turbulent as the rest.
        squares = self.signed_roots(standardised).nan_to_num_(0).square_()
        squares.addcmul_(missing, moves.breadth.square(), value=SQUARE_PER_SIZE)
        half_lives = constants.short_half_life, constants.long_half_life
        squares = exponential_means(_timed(squares, paths), half_lives, past.squares)
        variance.mul_(1 - constants.short_weight - constants.long_weight)
        variance.add_(squares[0], alpha=constants.short_weight / SQUARE_PER_SIZE)
        variance.add_(squares[1], alpha=constants.long_weight / SQUARE_PER_SIZE)

        # This is bend * tanh(x / bend), which a CPU computes far faster this way.
        bent = (moves.x * (2 / constants.bend)).sigmoid_().sub_(0.5).mul_(2 * constants.bend)
        predictors = torch.stack([rows.returns >= rows.high, rows.returns <= rows.low, bent])
        predictors = _after(past.predictors, _timed(predictors, paths), self.longest_lag - 1)
        reached = predictors[..., predictors.shape[-1] - self.longest_lag + 1 :]
        after = after._replace(squares=squares[..., -1:], predictors=reached)
        return Signals(variance.sqrt_().flatten(1), self._by_lag(predictors), rows.controls), after

    def follow(self, rows: Rows, memory_bytes: int, past: Past | None = None) -> tuple[Signals, Past]:
        """`advance` over the rows of one market, as many at a time as memory allows."""
        assets, days = rows.returns.shape
        first = latest = past or Past()

        def work(part: slice) -> tuple[Tensor, Tensor]:
            nonlocal latest
            signals, latest = self.advance(rows.columns(part), latest)
            return signals.scale, signals.predictors[:, :, -1]

        device = rows.returns.device
        size = chunk_size(CELL_BYTES * assets, memory_bytes, device, "forecasting one row", CACHE_BYTES)
        scale, predictors = (torch.cat(parts, -1) for parts in zip(*in_chunks(work, days, size), strict=True))
        predictors = _after(first.predictors, predictors, self.longest_lag - 1)
        return Signals(scale, self._by_lag(predictors), rows.controls), latest

    def _regressed_variance(
        self, moves: Moves, missing: Tensor, controls: Tensor, past: Past, paths: bool
    ) -> tuple[Tensor, Past]:
        """The square of the regression's scale, ``exp(coefficients @ covariates)``, and its moving means after."""
        constants = self.constants
        shared, own, after = self.covariates(moves, missing, controls, past, slice(None), paths=paths)
        log_scale = self.coefficients[:, : len(shared)] @ shared
        for covariate, coefficient in zip(own, self.coefficients[:, len(shared) :].T, strict=True):
            log_scale.addcmul_(covariate, coefficient[:, None])
        scale = _timed(log_scale.clamp_(*_LOG_SCALES).exp_(), paths)

        if constants.error_power:
            before = _after(past.regressed, scale, 1)[..., :-1].flatten(1)
            errors = (moves.size / before).clamp_(max=OUTLIER).lerp_(before.new_ones(()), missing)
            error = exponential_means(_timed(errors, paths), (constants.error_half_life,), past.error)[0]
            after = after._replace(regressed=scale[..., -1:], error=error[..., -1:])
            scale = scale * error**constants.error_power
        return scale.minimum(scale.new_full((), constants.turmoil)).mul_(scale), after

    def _by_lag(self, predictors: Tensor) -> Float[Tensor, "3 asset lag column"]:
        return predictors.unfold(-1, self.longest_lag, 1).flatten(2, -2).mT


def informative(returns: Tensor) -> Tensor:
    """`returns` in float32, with the unchanged prices missing."""
    returns = returns.float()
    # A number over itself is 1, and 0 over 0 is NaN.
    return (returns / returns).mul_(returns)


def bounded_moves(standardised: Float[Tensor, "asset column"]) -> tuple[Moves, Float[Tensor, "asset column"]]:
    """The regression's inputs: the moves without gaps, and 1 where one was missing."""
    return Moves.of(standardised.clamp(-LARGEST, LARGEST)), standardised.clamp(0, 0).nan_to_num_(1)


def _timed(series: Tensor, paths: bool) -> Tensor:
    """`series` with time as its last axis. Paths are then a batch of series with one row each."""
    return series[..., None] if paths else series


def _after(earlier: Tensor | float, series: Tensor, rows: int) -> Tensor:
    """`series` with that many `earlier` rows before it."""
    if not rows:
        return series
    return torch.cat([series.new_zeros(*series.shape[:-1], rows) + earlier, series], -1)
