"""A batch of markets, in the form that the link test reads: float32, with time as the last axis."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.covariates import (
    Moves,
    Units,
    asset_covariates,
    log_size,
    market_covariates,
    peer_weights,
)
from odni_torch.core.indicators import Indicators, as_floats
from odni_torch.core.schedules import take_out_timetables
from odni_torch.core.timing import Timing

# Work on a wide panel goes so many assets at a time, which keeps its temporaries small.
_ASSETS_AT_ONCE = 256


class History:
    """Returns, events and the covariates that all of a run's targets share.

    `events` holds the tails at each of the `depths`. With adaptive thresholds, `past_size` is the volatility
    that they follow. A *source* is an asset at a lag, numbered ``lag position * assets + asset``.
    """

    def __init__(
        self,
        y: Float[Tensor, "run time asset"],
        events: Bool[Tensor, "depth run channel time"],
        depths: tuple[float, ...],
        timing: Timing,
        controls: Float[Tensor, "run covariate time"] | None = None,
        past_size: Float[Tensor, "run time asset"] | None = None,
    ) -> None:
        self.events, self.depths, self.timing = events, depths, timing
        self.runs, _, self.assets = y.shape
        x = y.mT.to(torch.float32, memory_format=torch.contiguous_format)
        units = Units.of(x)
        varies = units.unit > 1e-5 * units.centre.abs()
        self.seen, self.moved = x == x, ((x > 0) | (x < 0)) & varies
        self.past_size = None if past_size is None else past_size.mT.float() / units.unit
        x = units.standardise(x)
        self.profile = _take_out_timetables(x, self.seen, timing.slots)
        self.moves = Moves.of(x)
        del x
        plain = (
            self.moves.x
            if self.profile is None
            else units.standardise(y.mT.float().contiguous()).nan_to_num_(0)
        )
        self.source_returns = self._at_lags(plain, timing.lags)
        self.peers = _peer_sizes(self.moves)
        self.market, _ = market_covariates(self.moves.market / self.moves.market_unit(), self.moves.breadth)
        self.controls = None if controls is None else self._at_lags(controls.float(), timing.asked)
        self.source_events = self._at_lags(events, timing.lags)
        self.sources = [Indicators(flags.mT) for flags in self.source_events]

    def _at_lags(self, series: Tensor, lags: tuple[int, ...]) -> Tensor:
        blocks = [self.timing.past(series, lag) for lag in lags]
        return blocks[0] if len(blocks) == 1 else torch.cat(blocks, -2)

    def sums(
        self, rows: Float[Tensor, "problem row day"], depth: int, run: Int[Tensor, " problem"] | None = None
    ) -> Float[Tensor, "problem row column"]:
        """Each row's sum over each source's events: the columns are all upper tails, then all lower ones.

        `run` gives each problem's. Without it, the problems are the same number from each run, in order.
        """
        if run is not None and self.runs > 1:
            # Each run gets as many places as the fullest needs, and spare ones repeat problem 0.
            ordered, order = run.sort(stable=True)
            problem = torch.arange(len(run), device=run.device)
            rank = problem - torch.searchsorted(ordered, ordered)
            places = int(rank.max()) + 1
            place = torch.empty_like(run).scatter_(0, order, ordered * places + rank)
            padded = rows.index_select(0, run.new_zeros(self.runs * places).scatter_(0, place, problem))
            return self.sums(padded, depth)[place]
        sums = self.sources[depth].sums(rows.reshape(self.runs, -1, rows.shape[-1]))
        return sums.reshape(*rows.shape[:2], -1, 2, self.assets).transpose(-2, -3).flatten(-3)

    def usable(self, targets: Int[Tensor, " target"]) -> Float[Tensor, "run target day"]:
        """1 on the target days that count, else 0.

        A return of exactly 0 is a price that did not update, and the return after it, like one after a gap,
        holds moves of the days before. Any asset that traded on those days would seem to lead.
        """
        timing, moved = self.timing, self.moved.index_select(1, targets)
        usable = timing.past(moved, 0) & timing.past(moved, 1)
        if timing.first > 1:
            usable &= timing.past(self.seen.index_select(1, targets), timing.first)
        return as_floats(usable)

    def tails(self, targets: Int[Tensor, " target"], depth: int) -> Float[Tensor, "run 2 target time"]:
        """The targets' own upper and lower events."""
        return as_floats(self.events[depth].unflatten(1, (2, -1)).index_select(2, targets))

    def own_covariates(self, targets: Int[Tensor, " target"]) -> list[Float[Tensor, "run target time"]]:
        """The targets' `asset_covariates`, as known at each day's close."""
        parts = (self.moves.x, self.moves.size, self.peers)
        x, size, peers = (part.index_select(1, targets) for part in parts)
        return asset_covariates(x, size, peers)[0]

    def earlier_today(self, targets: Int[Tensor, " target"]) -> list[Float[Tensor, "run target time"]]:
        """How turbulent the markets were that closed before each target on the same date, if any can."""
        if self.timing.lags[0] > 0:
            return []
        earlier = self.timing.allowed(targets, self.assets)[:, 0].float()
        weights = earlier / earlier.sum(-1, keepdim=True).clamp(min=1)
        in_tail = as_floats(self.events[0].unflatten(1, (2, -1)).any(1))
        size = weights @ self.moves.size
        return [log_size(size), size, weights @ in_tail]


def _take_out_timetables(x: Tensor, seen: Tensor, slots: Tensor | None) -> Tensor | None:
    series, seen, profile = x.flatten(0, 1), seen.flatten(0, 1), None
    step = len(x) * _ASSETS_AT_ONCE
    for part in (slice(start, start + step) for start in range(0, len(series), step)):
        if (usual := take_out_timetables(series[part], as_floats(seen[part]), slots)) is not None:
            profile = torch.ones_like(x) if profile is None else profile
            profile.flatten(0, 1)[part] = usual
    return profile


def _peer_sizes(moves: Moves) -> Float[Tensor, "run asset time"]:
    surprises, peers = moves.surprises(), torch.empty_like(moves.size)
    assets, days = peers.shape[1:]
    # So many at a time that their weights take no more room than the returns.
    step = min(days, _ASSETS_AT_ONCE)
    for targets, out in zip(
        torch.arange(assets, device=peers.device).split(step), peers.split(step, 1), strict=True
    ):
        out.copy_(peer_weights(surprises, targets) @ moves.size)
    return peers
