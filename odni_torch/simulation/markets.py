"""Markets with no links: assets share shocks and volatility, but none moves another."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.execution.seeds import Streams

DAILY_VOLATILITY = 0.01


def recurrence(keep: Tensor, add: Tensor, first: float) -> Float[Tensor, "run time series"]:
    """``x[t + 1] = keep[t] * x[t] + add[t]`` from ``x[0] = first``, in about 2 sqrt(T) steps and not T."""
    keep, add = torch.broadcast_tensors(keep, add)
    runs, rows, series = keep.shape
    width = math.isqrt(rows) + 1
    # Row t holds the map that leads to x[t]. All blocks compose their own maps at once.
    gain, x = (keep.new_zeros(runs, width * width, series) for _ in range(2))
    gain[:, 1:rows], x[:, 0], x[:, 1:rows] = keep[:, :-1], first, add[:, :-1]
    gain, x = gain.view(runs, width, width, series), x.view(runs, width, width, series)
    for t in range(1, width):
        x[:, :, t] += gain[:, :, t] * x[:, :, t - 1]
        gain[:, :, t] *= gain[:, :, t - 1]
    for block in range(1, width):
        x[:, block] += gain[:, block] * x[:, block - 1, -1:]
    return x.flatten(1, 2)[:, :rows]


@dataclass(frozen=True)
class Parts:
    """The pieces that markets are made of, each ``[run, time, series]``. A name picks a piece's draws."""

    streams: Streams
    rows: int
    assets: int
    df: float | Tensor

    def noise(self, name: str, series: int) -> Tensor:
        return self.streams.child(name).noise(self.rows, series, df=self.df)

    def skewed_noise(self, name: str, series: int) -> Tensor:
        """Student's t(4) with losses stretched by half against gains; mean 0 and variance 1."""
        draws = self.streams.child(name).noise(self.rows, series, df=4.0)
        mean = -0.5 * math.sqrt(0.5) / 2  # the mean size of a unit-variance t(4) is sqrt(1/2)
        return (
            draws.add_(draws.clamp(max=0), alpha=0.5).sub_(mean).div_(math.sqrt((1 + 1.5**2) / 2 - mean**2))
        )

    def grid(self) -> tuple[Int[Tensor, "time 1"], Int[Tensor, " asset"]]:
        """The numbers of the rows and of the assets."""
        row, asset = (
            torch.arange(size, device=self.streams.keys.device) for size in (self.rows, self.assets)
        )
        return row[:, None], asset

    def per_asset(self, name: str, low: float, high: float) -> Tensor:
        return low + (high - low) * self.streams.child(name).uniform(1, self.assets)

    def factor(self, shocks: Tensor, leverage: float = 0.13) -> Tensor:
        """A GJR-GARCH market return, whose falls raise volatility, times each asset's beta."""
        return _garch(shocks, 0.02, 0.895, leverage) * self.per_asset("beta", 0.5, 1.5)

    def own(self, shocks: Tensor) -> Tensor:
        """Each asset's own news, with its own volatility clusters."""
        return _garch(shocks, 0.05, 0.92).mul_(self.per_asset("own size", 0.7, 1.5))

    def common_volatility(self) -> Tensor:
        """A log-normal volatility that nobody observes, with a half-life of 34 days and uneven exposures."""
        shocks = self.streams.child("volatility").noise(self.rows, 1) * (0.45 * math.sqrt(1 - 0.98**2))
        log_volatility = recurrence(shocks.new_full((), 0.98), shocks, 0.0) - 0.45**2
        return (log_volatility * self.per_asset("exposure", 0.7, 1.3)).exp_()

    def stress(self, name: str, series: int, calm_days: float, stressed_days: float) -> Tensor:
        """Two-state Markov chains: 1 under stress, else 0. The days are mean lengths of a spell."""
        draws = self.streams.child(name).uniform(self.rows, series)
        begins, ends = draws < 1 / calm_days, draws > 1 - 1 / stressed_days
        return recurrence((~(begins | ends)).double(), begins.double(), 0.0)


def _garch(shocks: Tensor, alpha: float, beta: float, leverage: float = 0.0) -> Tensor:
    keep = shocks.square().mul_(alpha).add_(beta)
    if leverage:
        keep += leverage * shocks.clamp(max=0).square()
    return recurrence(keep, keep.new_full((), 1 - alpha - beta - leverage / 2), 1.0).sqrt_() * shocks


def _independent(parts: Parts) -> Tensor:
    return parts.noise("own", parts.assets).mul_(parts.per_asset("own size", 0.7, 1.5))


def _factor(parts: Parts) -> Tensor:
    return parts.own(parts.noise("own", parts.assets)).add_(parts.factor(parts.noise("market", 1)))


def _common_volatility(parts: Parts) -> Tensor:
    return parts.own(parts.noise("own", parts.assets)).mul_(parts.common_volatility())


def _factor_volatility(parts: Parts) -> Tensor:
    return _factor(parts).mul_(parts.common_volatility())


def _regimes(parts: Parts) -> Tensor:
    sectors = min(max(parts.assets // 5, 2), 11)
    sector = torch.arange(parts.assets, device=parts.streams.keys.device) % sectors
    crisis, trouble = parts.stress("crisis", 1, 250, 50), parts.stress("trouble", sectors, 200, 40)
    market = 0.7 * parts.noise("market", 1) * (1 + 1.5 * crisis) - 0.1 * crisis
    sector_moves = 0.5 * parts.noise("sectors", sectors) * (1 + 1.5 * trouble)
    returns = _independent(parts).mul_((0.7 * (1 + 0.5 * crisis) * (1 + trouble))[..., sector])
    returns += sector_moves[..., sector].mul_(parts.per_asset("sector beta", 0.5, 1.5))
    return returns.add_(market * parts.per_asset("beta", 0.5, 1.5))


def _skewed(parts: Parts) -> Tensor:
    # Losses this large would, under the usual leverage, bring the factor's variance to the edge of exploding.
    factor = parts.factor(parts.skewed_noise("market", 1), leverage=0.08)
    return parts.own(parts.skewed_noise("own", parts.assets)).add_(factor)


def _quoted(returns: Tensor, updates: Tensor) -> Tensor:
    """The returns of prices that are carried forward between `updates`: 0, and then all that was missed."""
    row = torch.arange(returns.shape[1], device=returns.device)[:, None]
    latest = (row * updates).cummax(-2).values.expand_as(returns)
    return _changes(returns.cumsum_(1).gather(1, latest))


def _changes(log_prices: Tensor) -> Tensor:
    return log_prices.diff(dim=1, prepend=log_prices[:, :1])


def _illiquid(parts: Parts) -> Tensor:
    """Three assets in ten."""
    return parts.grid()[1] % 10 < 3


def _stale(parts: Parts) -> Tensor:
    traded = parts.streams.child("trades").uniform(parts.rows, parts.assets) > 0.2
    return _quoted(_factor(parts), traded | ~_illiquid(parts))


def _weekly_filled(parts: Parts) -> Tensor:
    return _quoted(_factor(parts), (parts.grid()[0] % 5 == 4) | ~_illiquid(parts))


def _weekend_filled(parts: Parts) -> Tensor:
    row, asset = parts.grid()
    return _quoted(_factor(parts), (row % 7 < 5) | (asset % 2 == 1))


def _penny(parts: Parts) -> Tensor:
    returns, tick = _factor(parts), parts.per_asset("tick", 1.0, 4.0)
    rounded = _changes(returns.cumsum(1).div_(tick).round_()).mul_(tick)
    return torch.where(_illiquid(parts), rounded, returns)


def _weekday(parts: Parts) -> Tensor:
    row, asset = parts.grid()
    return _factor(parts).mul_(1 + (row % 5 == asset % 5))


def _hourly_opens(parts: Parts) -> Tensor:
    row, asset = parts.grid()
    hours_open = (row - asset % 3) % 24
    return _factor(parts).mul_(0.7 + 2 * 0.5 ** hours_open.double())


def _announcements(parts: Parts) -> Tensor:
    row, asset = parts.grid()
    return _factor(parts).mul_(1 + 4 * (row % 63 == asset % 63))


def _last_trade(parts: Parts) -> Tensor:
    """`factor`, with each bar priced at its last trade: of five to ten, by asset, at random times.

    Whatever happens after that trade shows in the next bar, so assets that traded later seem to lead. They do
    so in small moves and large alike, and the true prices have no lead at all.
    """
    trades = parts.per_asset("trades", 5, 11).floor_()
    missed = 1 - parts.streams.child("last trade").uniform(parts.rows, parts.assets).pow_(1 / trades)

    shocks = parts.noise("own", parts.assets)
    own_bridge = parts.streams.child("own path").noise(parts.rows, parts.assets)
    own_bridge *= (missed * (1 - missed)).sqrt_()
    returns = parts.own(shocks)
    late = own_bridge.div_(shocks).add_(missed).mul_(returns)

    shocks = parts.noise("market", 1)
    market = parts.factor(shocks)
    late += _shared_bridge(parts, missed).div_(shocks).add_(missed).mul_(market)
    return _changes(returns.add_(market).cumsum_(1).sub_(late))


def _shared_bridge(parts: Parts, times: Tensor) -> Tensor:
    """One Brownian bridge on [0, 1] for each bar, read at each asset's time."""
    ordered, order = times.sort(-1)
    waits = torch.cat([ordered[..., :1], ordered.diff(), 1 - ordered[..., -1:]], -1)
    path = parts.streams.child("market path").noise(parts.rows, parts.assets + 1)
    path.mul_(waits.sqrt_()).cumsum_(-1)
    return torch.empty_like(times).scatter_(-1, order, path[..., :-1] - ordered * path[..., -1:])


RECIPES: dict[str, Callable[[Parts], Tensor]] = {
    "independent": _independent,
    "factor": _factor,
    "common_volatility": _common_volatility,
    "factor_volatility": _factor_volatility,
    "regimes": _regimes,
    "skewed": _skewed,
    "stale": _stale,
    "weekly_filled": _weekly_filled,
    "weekend_filled": _weekend_filled,
    "penny": _penny,
    "weekday": _weekday,
    "hourly_opens": _hourly_opens,
    "announcements": _announcements,
    "last_trade": _last_trade,
}
