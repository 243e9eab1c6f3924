"""A network's tail events, kept as bits, and the counts and lifts of any pairs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from odni_torch.core.indicators import as_words
from odni_torch.core.intervals import wilson
from odni_torch.core.lifts import lift
from odni_torch.core.problems import Lagged
from odni_torch.core.timing import Timing
from odni_torch.core.weights import CHANNELS
from odni_torch.market.hours import Hours

_TAILS = np.array(list(CHANNELS.values()))
_WORDS_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Events:
    """Days held as bits, so that a pair's count is an AND and a popcount. Arguments are positions."""

    days: int
    bits: np.ndarray  # [depth, channel, day as bits]
    observed_bits: np.ndarray  # [asset, day as bits]
    lags: tuple[int, ...]
    session: Tensor | None
    hours: Hours | None

    @classmethod
    def of(cls, events: Tensor, observed: Tensor, timing: Timing, hours: Hours | None) -> "Events":
        """From flags ``[depth, channel, day]`` and ``[asset, day]``."""
        bits, observed_bits = (np.packbits(flags.cpu().numpy(), -1) for flags in (events, observed))
        session = None if timing.session is None else timing.session.cpu()
        return cls(events.shape[-1], bits, observed_bits, timing.asked, session, hours)

    @cached_property
    def timing(self) -> Timing:
        earlier = None if self.hours is None else torch.from_numpy(self.hours.earlier())
        return Timing(self.lags, session=self.session, earlier=earlier)

    def flags(self, depth: int) -> np.ndarray:
        """The events as [day, channel]."""
        return self._unpacked(self.bits[depth])

    def observed(self) -> np.ndarray:
        """Which returns were present, as [day, asset]."""
        return self._unpacked(self.observed_bits)

    def observations(self) -> np.ndarray:
        return _count(self.observed_bits)

    def rates(self) -> np.ndarray:
        """Each channel's share of its asset's observed days, as [depth, channel]."""
        return _count(self.bits) / np.tile(self.observations(), 2)

    def lagged(self, depth: int) -> Lagged:
        events, observed = (torch.from_numpy(flags)[None] for flags in (self.flags(depth), self.observed()))
        return Lagged(events, observed, self.timing)

    def between(self, source: int, target: int, depth: int, lags: tuple[int, ...]) -> "Events":
        """The events of two assets at one depth, for other `lags`. The source is asset 0."""
        ends = np.array([source, target])
        return replace(
            self,
            bits=self.bits[depth, np.r_[ends, ends + len(self.observed_bits)]][None],
            observed_bits=self.observed_bits[ends],
            lags=lags,
            hours=self.hours and replace(self.hours, venue=self.hours.venue[ends]),
        )

    def lifts(
        self, source: np.ndarray, target: np.ndarray, channel: np.ndarray, lag: np.ndarray, depth: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The counts of Eq. 8, and the lift with its 95% interval."""
        at_risk, fired, active = self._words
        row, column = self._places(source, target, channel, lag)
        events, exposures = np.empty((2, len(row)), np.int32)
        for part in self._pieces(len(row)):
            days = active[depth[part], column[part]]
            exposures[part] = _count(days & at_risk[depth[part], row[part]])
            events[part] = _count(days & fired[depth[part], row[part]])
        rate = self.rates()[depth, row]
        with np.errstate(invalid="ignore", divide="ignore"):
            low, high = wilson(events / exposures, exposures)
            return {
                "lift": lift(events / exposures, rate),
                "events": events,
                "lift_low": lift(low, rate),
                "lift_high": lift(high, rate),
                "exposures": exposures,
            }

    def followed_days(self, source: int, target: int, channel: int, lag: int, depth: int) -> np.ndarray:
        """The days of the target's events that `lifts` counts for one pair."""
        _, fired, active = self._words
        row, column = self._places(source, target, channel, np.array(lag))
        both = (fired[depth, row] & active[depth, column]).view(np.uint8)
        return np.flatnonzero(np.unpackbits(both, bitorder="little")) + self.timing.first

    def shared_days(self, source: np.ndarray, target: np.ndarray, lag: np.ndarray) -> np.ndarray:
        """Each pair's effective sample: days with the target observed before and after, and the source at its lag."""
        targets, sources = self._observed_words
        column = lag.astype(int) * len(targets) + source
        days = np.empty(len(source), np.int32)
        for part in self._pieces(len(source)):
            days[part] = _count(targets[target[part]] & sources[column[part]])
        return days

    def _places(self, source: Any, target: Any, channel: Any, lag: np.ndarray) -> tuple:
        assets = len(self.observed_bits)
        source_tail, target_tail = _TAILS[channel].T
        return target_tail * assets + target, (2 * lag.astype(int) + source_tail) * assets + source

    def _pieces(self, pairs: int) -> list[slice]:
        step = max(1, 64 * _WORDS_AT_ONCE // self.days)
        return [slice(start, start + step) for start in range(0, pairs, step)]

    def _unpacked(self, bits: np.ndarray) -> np.ndarray:
        return np.unpackbits(bits, -1, self.days).view(bool).T

    @cached_property
    def _words(self) -> list[np.ndarray]:
        """By depth: the days on which each target is at risk, those on which it fires, and each source's."""
        by_depth = []
        for lagged in map(self.lagged, range(len(self.bits))):
            flags = lagged.at_risk, lagged.fired, lagged.sources.mT[:, lagged.columns]
            by_depth.append([as_words(days[0]) for days in flags])
        return [np.stack(parts) for parts in zip(*by_depth, strict=True)]

    @cached_property
    def _observed_words(self) -> tuple[np.ndarray, np.ndarray]:
        seen, first = torch.from_numpy(self.observed()), self.timing.first
        targets, sources = seen[first:] & self.timing.shifted(seen, first), self.timing.stacked(seen)
        return as_words(targets.T.contiguous()), as_words(sources.T.contiguous())


def _count(words: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words).sum(-1, dtype=np.int32)
