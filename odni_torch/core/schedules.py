"""Volatility that follows a timetable: a weekday, the hour at which a market opens, a quarterly announcement.

If one asset's turbulent slot comes just before another's, the first seems to trigger the second. A *schedule*
numbers each day's slot. One comes from the dates, and one from any fixed period that a series shows.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

LONGEST_PERIOD = 300
_LONGEST_LAG = 1260
# A normal score that chance rarely reaches. A weaker timetable makes no links, and a false one costs little.
_CLEAR = 4.5


class Schedule(NamedTuple):
    """The slots of some of a batch's series."""

    series: Int[Tensor, " some"]
    slots: Int[Tensor, "some day"]
    count: int

    def totals(self, values: Float[Tensor, "some day"]) -> Float[Tensor, "some slot"]:
        return values.new_zeros(len(values), self.count).scatter_add_(1, self.slots, values)

    def profile(self, size: Tensor, usable: Tensor) -> Float[Tensor, "some day"]:
        """Each day's slot's mean `size` over the mean of all, shrunk to 1 by the share that is noise."""
        excess, days, ratio = self.differences(size, usable)
        real = (1 - 1 / ratio).clamp(min=0)
        return (1 + real * excess * days / (days + 1)).gather(1, self.slots)

    def differences(self, size: Tensor, usable: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each slot's relative excess of `size`, and its days; and the F ratio of those excesses."""
        size, usable = size[self.series], usable[self.series]
        days = self.totals(usable)
        all_days = days.sum(-1, keepdim=True).clamp(min=1)
        size *= all_days / size.sum(-1, keepdim=True).clamp(min=1e-9)
        excess = (self.totals(size) - days) / days.clamp(min=1)
        between = (days * excess.square()).sum(-1, keepdim=True) / _freedom(days)
        variance = size.sub_(usable).square_().sum(-1, keepdim=True) / all_days
        return excess, days, between / variance.clamp(min=1e-9)

    def centre(self, values: Tensor, usable: Tensor) -> None:
        """Take each slot's mean out of the `usable` days' values, in place."""
        own, usable = values[self.series], usable[self.series]
        means = self.totals(own) / self.totals(usable).clamp(min=1)
        values[self.series] = own.addcmul_(means.gather(1, self.slots), usable, value=-1)


def _freedom(days: Tensor) -> Tensor:
    return ((days > 0).sum(-1, keepdim=True) - 1).clamp(min=1)


def dated_schedule(
    size: Float[Tensor, "series day"], usable: Float[Tensor, "series day"], slots: Int[Tensor, " day"]
) -> Schedule:
    """The series whose sizes clearly differ among the `slots`."""
    everyone = Schedule(
        torch.arange(len(size), device=size.device), slots.expand_as(size), int(slots.max()) + 1
    )
    _, days, ratio = everyone.differences(size, usable)
    series = ((ratio - 1) * (_freedom(days) / 2).sqrt() > _CLEAR).nonzero()[:, 0]
    return Schedule(series, slots.expand(len(series), -1), everyone.count)


def periodic_schedule(size: Float[Tensor, "series day"], usable: Float[Tensor, "series day"]) -> Schedule:
    """The series whose sizes repeat with a fixed period, found from their autocorrelations."""
    days = size.shape[-1]
    lags = min(days // 2, _LONGEST_LAG)
    mean = size.sum(-1, keepdim=True) / usable.sum(-1, keepdim=True).clamp(min=1)
    # Padding keeps the end from wrapping round to the start; a multiple of 512 transforms fast.
    length = (days + lags) // 512 * 512 + 512
    spectrum = torch.fft.rfft(torch.addcmul(size, mean, usable, value=-1), length)
    products = torch.fft.irfft(spectrum * spectrum.conj(), length)[:, : lags + 1]
    correlations = products[:, 1:] / products[:, :1].clamp(min=1e-9)
    correlations -= correlations.mean(-1, keepdim=True)
    score, best = (correlations @ _multiples(lags, size.device)).max(-1)
    series = (score * usable.sum(-1).sqrt() > _CLEAR).nonzero()[:, 0]
    slots = torch.arange(days, device=size.device) % (best[series, None] + 2)
    return Schedule(series, slots, LONGEST_PERIOD)


@lru_cache(maxsize=4)
def _multiples(lags: int, device: torch.device) -> Float[Tensor, "lag period"]:
    """For each period from 2, weights of length 1 on the lags that are its multiples."""
    lag = torch.arange(1, lags + 1, dtype=torch.int16, device=device)
    multiple = (lag[:, None] % (lag[: max(min(lags // 3, LONGEST_PERIOD - 1), 1)] + 1) == 0).float()
    return multiple.div_(multiple.sum(0).clamp(min=1).sqrt())
