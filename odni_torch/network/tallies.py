"""Event counts and lifts of any pairs, from a network's stored events."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from odni_torch.core.intervals import wilson
from odni_torch.core.problems import Lagged
from odni_torch.core.timing import Timing
from odni_torch.core.weights import CHANNELS
from odni_torch.network.record import Record

_TAILS = np.array(list(CHANNELS.values()))
_WORDS_AT_ONCE = 2**18


class Tallies:
    """Days held as bits, so that a pair's count is an AND and a popcount."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.timing = Timing(
            record.options.lags,
            session=torch.from_numpy(record.session) if len(record.session) else None,
            closes=torch.from_numpy(record.hours[:, 1]) if len(record.hours) else None,
        )

    def unpacked(self, bits: np.ndarray) -> np.ndarray:
        """Stored bits as flags [time, column]."""
        return np.unpackbits(bits, -1, len(self.record.dates)).view(bool).T

    def lagged(self, depth: int) -> Lagged:
        events, observed = (self.unpacked(bits) for bits in (self.record.events[depth], self.record.observed))
        return Lagged(torch.from_numpy(events)[None], torch.from_numpy(observed)[None], self.timing)

    @cached_property
    def _words(self) -> list[np.ndarray]:
        lagged = (self.lagged(depth) for depth in range(len(self.record.events)))
        rows = [
            [_packed(days[0]) for days in (each.at_risk, each.fired, each.sources.mT[:, each.columns])]
            for each in lagged
        ]
        return [np.stack(parts) for parts in zip(*rows, strict=True)]

    def columns(
        self, source: np.ndarray, target: np.ndarray, channel: np.ndarray, lag: np.ndarray, depth: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The counts of Eq. 8 and the lift over the target's plain rate. All arguments are positions."""
        at_risk, fired, active = self._words
        assets = len(self.record.assets)
        row = _TAILS[channel, 1] * assets + target
        column = (2 * lag.astype(int) + _TAILS[channel, 0]) * assets + source
        events, exposures = np.empty((2, len(row)), np.int32)
        step = max(1, _WORDS_AT_ONCE // active.shape[-1])
        for part in (slice(start, start + step) for start in range(0, len(row), step)):
            days = active[depth[part], column[part]]
            exposures[part] = _count(days & at_risk[depth[part], row[part]])
            events[part] = _count(days & fired[depth[part], row[part]])
        with np.errstate(invalid="ignore", divide="ignore"):
            rate = _count(self.record.events)[depth, row] / _count(self.record.observed)[target]
            low, high = wilson(events / exposures, exposures)
            return {
                "lift": events / exposures / rate,
                "events": events,
                "lift_low": low / rate,
                "lift_high": high / rate,
                "exposures": exposures,
            }

    def shared_days(self, source: np.ndarray, target: np.ndarray, lag: np.ndarray) -> np.ndarray:
        """Each pair's effective sample: days with the target observed before and after, and the source at its lag."""
        seen = torch.from_numpy(self.unpacked(self.record.observed))
        targets = _packed((seen[self.timing.first :] & self.timing.shifted(seen, self.timing.first)).T)
        sources = _packed(self.timing.stacked(seen).T)
        column = lag.astype(int) * len(targets) + source
        pieces = np.array_split(np.arange(len(source)), 1 + len(source) * targets.shape[1] // _WORDS_AT_ONCE)
        return np.concatenate([_count(targets[target[part]] & sources[column[part]]) for part in pieces])


def _packed(flags: Tensor) -> np.ndarray:
    bits = np.packbits(flags.contiguous().numpy(), -1)
    return np.pad(bits, [(0, 0), (0, -bits.shape[-1] % 8)]).view(np.uint64)


def _count(words: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words).sum(-1, dtype=np.int32)
