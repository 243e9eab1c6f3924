"""A batch of markets, in the form that the link test reads: float32, with time as the last axis."""

from functools import cached_property
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from odni_torch.core.covariates import (
    Moves,
    Units,
    asset_covariates,
    log_size,
    market_covariates,
    weights_by_likeness,
)
from odni_torch.core.indicators import as_floats, sparse_product, transposed
from odni_torch.core.schedules import take_out_timetables
from odni_torch.core.sources import Sources
from odni_torch.core.timing import Timing

# Work on a wide panel goes so many assets at a time, which keeps its temporaries small.
_ASSETS_AT_ONCE = 256


class Timetables(NamedTuple):
    """Each day's `usual` size of the series that follow a timetable, and each asset's `row`. Row 0 is all ones."""

    usual: Float[Tensor, "row time"]
    row: Int[Tensor, "run asset"]


class History:
    """Returns, events and the covariates that all of a run's targets share.

    `events` holds the tails at each of the `depths`. With adaptive thresholds, `past_size` is the volatility
    that they follow. A *day* is a row that has a past to be tested against: any from ``timing.first`` on.

    Attributes
    ----------
    seen, moved
        Which returns are observed, and which of those are not exactly 0.
    moves, timetables
        The standardised returns with their timetables taken out; and those timetables, if any series has one.
    shared
        ``[run, covariate, day]``: the constant and the controls, which are the first `given`, and then the
        covariates of the market's volatility.
    sources
        Every asset at every lag.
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
        x = _by_asset(y)
        units = Units.of(x)
        varies = units.unit > 1e-5 * units.centre.abs()
        self.seen, self.moved = x == x, x.abs().mul_(varies) > 0
        self.past_size = None if past_size is None else past_size.mT.float() / units.unit
        x = units.standardise(x)
        self.timetables = _take_out_timetables(x, self.seen, timing.slots)
        self.moves = Moves.of(x)
        del x
        # A source's moves keep their timetable, as its tail events do.
        plain = self.moves.x if self.timetables is None else units.standardise(_by_asset(y)).nan_to_num_(0)
        self.sources = Sources.of(
            self._at_lags(plain, timing.lags),
            self._at_lags(events.unflatten(2, (2, -1)), timing.lags),
        )
        self.peers = _peer_sizes(self.moves)

        market, _ = market_covariates(self.moves.market / self.moves.market_unit(), self.moves.breadth)
        market = [timing.last_close(row) for row in market]
        given = [torch.ones_like(market[0])]
        if controls is not None:
            given.append(self._at_lags(controls.float(), timing.asked))
        self.shared, self.given = torch.cat([*given, *market], 1), sum(part.shape[1] for part in given)

    @cached_property
    def likeness(self) -> Float[Tensor, "run source source"]:
        """How far each two sources move together: the larger correlation, of their returns or of their sizes."""
        x = self.sources.returns
        sums = [(rows @ rows.mT, rows.sum(-1, keepdim=True)) for rows in (x, x.abs())]
        covariances = torch.stack([products - totals * totals.mT / x.shape[-1] for products, totals in sums])
        variances = covariances.diagonal(dim1=-2, dim2=-1)
        scales = variances.clamp(min=1e-6).rsqrt_()
        variances.zero_()
        return (covariances * scales[..., None] * scales[..., None, :]).abs_().amax(0)

    def _at_lags(self, series: Tensor, lags: tuple[int, ...]) -> Tensor:
        blocks = [self.timing.past(series, lag) for lag in lags]
        return blocks[0] if len(blocks) == 1 else torch.cat(blocks, -2)

    def usable(self, targets: Int[Tensor, " target"]) -> Bool[Tensor, "run target day"]:
        """Which of the targets' days count.

        A return of exactly 0 is a price that did not update, and the return after it, like one after a gap,
        holds moves of the days before. Any asset that traded on those days would seem to lead.
        """
        timing, moved = self.timing, self.moved.index_select(1, targets)
        usable = timing.past(moved, 0) & timing.past(moved, 1)
        if timing.first > 1:
            usable &= timing.past(self.seen.index_select(1, targets), timing.first)
        return usable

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


def _by_asset(y: Float[Tensor, "run time asset"]) -> Float[Tensor, "run asset time"]:
    return y.mT.to(torch.float32, memory_format=torch.contiguous_format)


def _take_out_timetables(x: Tensor, seen: Tensor, slots: Tensor | None) -> Timetables | None:
    """`take_out_timetables` of every run's assets, some at a time."""
    series, seen = x.flatten(0, 1), seen.flatten(0, 1)
    found, is_timed = [torch.ones_like(series[:1])], torch.zeros_like(seen[:, 0])
    step = len(x) * _ASSETS_AT_ONCE
    for part in (slice(start, start + step) for start in range(0, len(series), step)):
        if (usual := take_out_timetables(series[part], as_floats(seen[part]), slots)) is not None:
            is_timed[part] = (usual != 1).any(-1)
            found.append(usual[is_timed[part]])
    if len(found) == 1:
        return None
    return Timetables(torch.cat(found), (is_timed.cumsum(0) * is_timed).view(x.shape[:2]))


def _peer_sizes(moves: Moves) -> Float[Tensor, "run asset time"]:
    """For each asset, the mean size of its peers' moves under `peer_weights`."""
    surprises, total = moves.surprises(), moves.size.sum(1, keepdim=True)
    assets, days = surprises.shape[1:]
    everyone = torch.arange(assets, device=surprises.device)
    # So many at a time that their weights take no more room than the returns.
    step = min(days, _ASSETS_AT_ONCE)
    # Correlations are symmetric, so each is worked out once and kept for its mirror image. A block's surprises are
    # then never read again, and its peers' sizes take their place.
    mirrored: dict[int, list[Tensor]] = {start: [] for start in range(0, assets, step)}
    peers = surprises
    for start in range(0, assets, step):
        part, known = slice(start, start + step), mirrored.pop(start)
        likeness = torch.cat([*known, surprises[:, part] @ surprises[:, start:].mT], -1)
        for later, blocks in mirrored.items():
            blocks.append(transposed(likeness[..., later : later + step]))

        # All assets have the least weight, and fewer than one in ten have more.
        weights = weights_by_likeness(likeness, everyone[part], days)
        least = weights.amin(-1, keepdim=True)
        torch.addcmul(sparse_product(weights.sub_(least), moves.size), least, total, out=peers[:, part])
    return peers
