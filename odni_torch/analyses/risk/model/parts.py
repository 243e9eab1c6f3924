"""A fitted model, and what it makes of a run of rows."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.analyses.risk.model.residuals import Forecast
from odni_torch.analyses.risk.model.response import Response
from odni_torch.analyses.risk.model.scale import Past, Rows, Signals, Volatility
from odni_torch.analyses.risk.model.timetable import Timetable
from odni_torch.core.volatility import past_volatility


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

    def bounds(self, returns: Float[Tensor, "asset time"]) -> Float[Tensor, "2 asset one_more"]:
        """The thresholds as returns, on each row and the one after."""
        if not self.adaptive:
            return self.thresholds.expand(-1, -1, returns.shape[-1] + 1)
        return self.thresholds * self.units(returns)


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A response with the residuals that it leaves: each asset's quantiles, and whole days to draw from."""

    response: Response
    quantiles: Float[Tensor, "asset grid"]
    days: Float[Tensor, "asset day"]

    def forecast(self, volatility: Volatility, signals: Signals, usual: Tensor) -> Forecast:
        """The distribution of the returns that follow `signals`, on rows of these `usual` sizes."""
        mean, scale = self.response.moments(signals)
        mean = mean.mul_(volatility.unit).add_(volatility.centre).mul_(usual)
        return Forecast(mean, scale.mul_(volatility.unit).mul_(usual), self.quantiles)


@dataclass(frozen=True, eq=False)
class Model:
    """All that a fit learns. `alone` forecasts from volatility, own returns and controls, without the network."""

    tails: Tails
    timetable: Timetable
    volatility: Volatility
    alone: Forecaster
    network: Forecaster

    def filter(
        self,
        returns: Float[Tensor, "asset time"],
        slots: Int[Tensor, " one_more"],
        controls: Float[Tensor, "control time"] | None,
        memory_bytes: int,
    ) -> "Filtered":
        """Run the model over `returns`. `slots` are those of its rows and of the one after."""
        bounds, usual = self.tails.bounds(returns), self.timetable.usual(slots)
        rows = rows_of(returns, bounds, usual, controls)
        return Filtered(
            self, rows, *self.volatility.follow(rows, memory_bytes), bounds[..., 1:], usual[:, 1:]
        )

    def to(self, device: torch.device | str) -> Self:
        return moved(self, device)


class Filtered(NamedTuple):
    """A model that has read some `rows`. Each column of `signals`, `bounds` and `usual` concerns the row after."""

    model: Model
    rows: Rows
    signals: Signals
    past: Past
    bounds: Float[Tensor, "2 asset time"]
    usual: Float[Tensor, "asset time"]

    def columns(self, part: slice) -> "Filtered":
        """Some of the rows. `past` stays that after all of them."""
        signals = Signals(*(series[..., part] for series in self.signals))
        return self._replace(
            rows=self.rows.columns(part),
            signals=signals,
            bounds=self.bounds[..., part],
            usual=self.usual[:, part],
        )

    def forecast(self, forecaster: Forecaster) -> Forecast:
        """The distribution of the row after each of these."""
        return forecaster.forecast(self.model.volatility, self.signals, self.usual)


def rows_of(returns: Tensor, bounds: Tensor, usual: Tensor, controls: Tensor | None) -> Rows:
    """`returns` ready to be read. `bounds` and `usual` may run on beyond them."""
    days = returns.shape[-1]
    if controls is None:
        controls = returns.new_zeros(0, days, dtype=torch.float32)
    return Rows(returns, bounds[0, :, :days], bounds[1, :, :days], usual[:, :days], controls)


def moved(value: Any, device: torch.device | str) -> Any:
    """A dataclass with every tensor within it on `device`."""
    if is_dataclass(value) and not isinstance(value, type):
        return replace(
            value, **{each.name: moved(getattr(value, each.name), device) for each in fields(value)}
        )
    return value.to(device) if isinstance(value, Tensor) else value
