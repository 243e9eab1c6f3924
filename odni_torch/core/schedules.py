"""Volatility that follows a timetable: a weekday, the hour at which a market opens, a quarterly announcement.

If one asset's turbulent slot comes just before another's, the first seems to trigger the second. Slots come
from the dates, and from any fixed period that a series shows.
"""

from functools import lru_cache

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.covariates import LARGEST
from odni_torch.core.volatility import exponential_means

LONGEST_PERIOD = 300
_LONGEST_LAG = 1260
# A normal score that chance rarely reaches. A weaker timetable makes no links, and a false one costs little.
_CLEAR = 4.5
# Sizes are read against their own slow moving mean, and bounded.
_HALF_LIFE, _OUTLIER = 50.0, 8.0
# In a slot whose usual size is below this share of the average, prices are only carried forward.
_CLOSED = 0.1
# In mean sizes: a night may be ten, and a bad price any number.
_LARGEST_PLAIN = 50.0
# Sizes are added as whole numbers of this part, since a GPU adds fractions in an order that varies.
_PARTS = 2**24


def usual_sizes(
    returns: Float[Tensor, "series time"], slots: Int[Tensor, " time"], count: int
) -> Float[Tensor, "series slot"]:
    """Each series' usual size of return in each of `count` slots, such as times of day, over its overall one.

    A return divided by its slot's size has the timetable taken out. A series that shows no clear timetable gets
    1 in every slot, and so does a slot in which it never moved. Missing and unchanged prices do not count.

    Sizes are read against a slow moving mean, so that a turbulent week is not put down to its slots. A slot as large
    as the night would lift that mean and meet the bound on sizes, so the slots' plain means are taken out first.
    """
    returns, slots = returns.float(), slots.expand_as(returns)
    moved = (returns > 0) | (returns < 0)
    size, seen = returns.abs().masked_fill_(~moved, torch.nan), moved.float()
    size /= size.nanmean(-1, keepdim=True)
    usual, score = _slot_means(_against_level(size.clone(), seen), seen, slots, count)
    usual.masked_fill_(score[:, None] <= _CLEAR, 1)
    timed = (score > _CLEAR).nonzero()[:, 0]
    if len(timed):
        size, seen, slots = size[timed], seen[timed], slots[timed]
        plain = _slot_means(size.nan_to_num(0).clamp_(max=_LARGEST_PLAIN), seen, slots, count)[0]
        left = _against_level(size / plain.gather(1, slots), seen)
        usual[timed] = plain * _slot_means(left, seen, slots, count)[0]
    return usual


def take_out_timetables(
    x: Float[Tensor, "series time"],
    seen: Float[Tensor, "series time"],
    slots: Int[Tensor, "*calendar time"] | None,
) -> Float[Tensor, "series time"] | None:
    """Divide standardised series that clearly follow a timetable, in place, by each day's usual size.

    Returns those sizes, whose average is 1, or None if all are. Slots in which a market is closed become missing.
    """
    size = _against_level(x.abs(), seen)
    profile, days = None, x.shape[-1]
    for calendar in (*(() if slots is None else slots.reshape(-1, days)), None):
        if calendar is None:
            period, score = _best_period(size, seen)
            some = (score > _CLEAR).nonzero()[:, 0]
            slot, count = torch.arange(days, device=x.device) % period[some, None], LONGEST_PERIOD
        else:
            count = int(calendar.max()) + 1
            some = (_slot_means(size, seen, calendar.expand_as(size), count)[1] > _CLEAR).nonzero()[:, 0]
            slot = calendar.expand(len(some), -1)
        if len(some):
            usual = _slot_means(size[some], seen[some], slot, count)[0].gather(1, slot)
            closed = usual < _CLOSED
            usual.masked_fill_(closed, 1)
            x[some] = (x[some] / usual).clamp_(-LARGEST, LARGEST).masked_fill_(closed, torch.nan)
            size[some] = (size[some] / usual).masked_fill_(closed, 0)
            seen = seen.index_put((some,), seen[some].masked_fill_(closed, 0))
            profile = torch.ones_like(x) if profile is None else profile
            profile[some] *= usual
    return profile


def _against_level(size: Tensor, seen: Tensor) -> Tensor:
    """Sizes whose average is 1, over their slow moving mean, in place. Those that were not `seen` become 0."""
    size.nan_to_num_(1)
    return (
        size.div_(exponential_means(size, (_HALF_LIFE,), 1.0)[0].add_(0.05)).clamp_(max=_OUTLIER).mul_(seen)
    )


def _slot_sums(values: Tensor, slots: Tensor, count: int) -> Tensor:
    parts = (values * _PARTS).long()
    return parts.new_zeros(len(values), count).scatter_add_(1, slots, parts).to(values.dtype) / _PARTS


def _slot_means(size: Tensor, seen: Tensor, slots: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each slot's mean size over the mean of all, shrunk to 1 by the share that is noise; and a normal score.

    The score is that of a one-way analysis of variance: the ratio of the variance between slots to that within
    them, which is about 1 if there is no timetable.
    """
    days, totals = (_slot_sums(part, slots, count) for part in (seen, size))
    all_days = days.sum(-1).clamp(min=1)
    mean = (totals.sum(-1) / all_days).clamp(min=1e-9)
    excess = (totals / mean[:, None] - days) / days.clamp(min=1)
    freedom = ((days > 0).sum(-1) - 1).clamp(min=1)
    between = (days * excess.square()).sum(-1)
    within = torch.linalg.vector_norm(size, dim=-1).square() / mean.square() - all_days - between
    variance = within.clamp(min=1e-3) / (all_days - freedom).clamp(min=1)
    ratio = between / freedom / variance
    # One slot that stands far out, as an announcement does, is real however noisy the others are.
    noise = torch.minimum(1 / ratio[:, None], 4 * variance[:, None] / (days * excess.square()))
    return 1 + (1 - noise).clamp(min=0) * excess * days / (days + 1), (ratio - 1) * (freedom / 2).sqrt()


def _best_period(size: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """The period at whose multiples each series' autocorrelations are highest, and their normal score.

    The autocorrelations come from the Fourier transform of the sizes, less their mean over all lags.
    """
    days = size.shape[-1]
    lags, count = min(days // 2, _LONGEST_LAG), seen.sum(-1, keepdim=True)
    centred = torch.addcmul(size, size.sum(-1, keepdim=True) / count.clamp(min=1), seen, value=-1)
    # Padding keeps the end from wrapping round to the start; a multiple of 512 transforms fast.
    length = (days + lags) // 512 * 512 + 512
    spectrum = torch.fft.rfft(centred, length)
    products = torch.fft.irfft(spectrum.mul_(spectrum.conj().resolve_conj()), length)[:, : lags + 1]
    correlations = products[:, 1:] / products[:, :1].clamp(min=1e-9)
    correlations -= correlations.mean(-1, keepdim=True)
    score, best = (correlations @ _multiples(lags, size.device)).max(-1)
    return best + 2, score * count[:, 0].sqrt()


@lru_cache(maxsize=4)
def _multiples(lags: int, device: torch.device) -> Float[Tensor, "lag period"]:
    """For each period from 2, weights of length 1 on the lags that are its multiples."""
    lag = torch.arange(1, lags + 1, dtype=torch.int16, device=device)
    periods = lag[: max(min(lags // 3, LONGEST_PERIOD - 1), 1)] + 1
    multiple = (lag[:, None] % periods == 0).float()
    return multiple.div_(multiple.sum(0).clamp(min=1).sqrt())
