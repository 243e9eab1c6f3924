"""Volatility by time of day, or by weekday. The rest of the model sees returns with it taken out."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.core.schedules import usual_sizes
from odni_torch.core.volatility import exponential_means
from odni_torch.execution.chunks import CACHE_BYTES, chunk_size, in_chunks

# Of the market's recent timetable: its half-life and the evidence that is set against it, both in sessions, and
# the minutes over which it is smoothed.
_HALF_LIFE, _PRIOR_SESSIONS, _MINUTES = 15, 10.0, 7.5
_MOST_POOLED, _LARGEST = 50, 8.0


@dataclass(frozen=True, eq=False)
class Timetable:
    """Each asset's usual size in each of the ascending `slots`, over its overall one.

    A slot is a minute of the day, or a weekday. There are none if no asset's volatility follows a timetable.
    """

    slots: Int[Tensor, " slot"]
    sizes: Float[Tensor, "asset slot"]

    def usual(self, slots: Int[Tensor, " time"]) -> Float[Tensor, "asset time"]:
        """The usual sizes on rows in these `slots`. That of a slot which the fit never saw is 1."""
        if not len(self.slots):
            return self.sizes.new_ones(()).expand(len(self.sizes), len(slots))
        place = torch.searchsorted(self.slots, slots).clamp_(max=len(self.slots) - 1)
        return self.sizes[:, place].where(self.slots[place] == slots, 1)


def fit_timetable(
    history: Float[Tensor, "asset time"], slots: Int[Tensor, " time"], memory_bytes: int
) -> Timetable:
    """Each asset's own timetable over all of `history`, where it is clear, bent towards the market's of late."""
    known, places = slots.unique(return_inverse=True)
    none = Timetable(known[:0], history.new_ones(len(history), 0, dtype=torch.float32))
    if len(known) == 1:
        return none
    size = chunk_size(64 * len(slots), memory_bytes, history.device, "one asset's timetable", CACHE_BYTES)
    sizes = torch.cat(
        list(in_chunks(lambda tile: usual_sizes(history[tile], places, len(known)), len(history), size))
    )
    timed = (sizes != 1).any(-1).nonzero()[:, 0]
    if not len(timed):
        return none
    pooled, recent = timed[:: len(timed) // _MOST_POOLED + 1], slice(-5 * _HALF_LIFE * len(known), None)
    left = history[pooled, recent].float() / sizes[pooled][:, places[recent]]
    sizes[timed] *= sizes.new_tensor(_recent_change(left, places[recent].cpu().numpy(), known.cpu().numpy()))
    return Timetable(known, sizes)


def _recent_change(
    returns: Float[Tensor, "asset time"], places: np.ndarray, minutes: np.ndarray
) -> np.ndarray:
    """How much larger each slot has been in the last sessions, in `returns` whose long-run timetable is out.

    A timetable drifts: for months, opens may be wilder beside the rest of the day than they used to be. One slot of
    one asset has too few recent moves to show that, so assets and neighbouring slots are pooled. Weekdays are all
    such neighbours, which leaves them as they were.
    """
    size = returns.abs().masked_fill_(returns == 0, torch.nan)
    size = size.div_(size.nanmean(-1, True)).nanmean(0)
    level = exponential_means(size.nan_to_num(1), (float(len(minutes)),), 1.0)[0]
    relative = (size / level).clamp_(max=_LARGEST).cpu().numpy()

    weights = 0.5 ** (np.arange(len(places))[::-1] / (_HALF_LIFE * len(minutes))) * ~np.isnan(relative)
    totals, counts = (
        np.bincount(places, each, len(minutes)) for each in (weights * np.nan_to_num(relative), weights)
    )
    nearness = np.exp(-0.5 * ((minutes[:, None] - minutes) / _MINUTES) ** 2)
    overall = totals.sum() / max(counts.sum(), 1e-9) or 1.0
    return (nearness @ totals / overall + _PRIOR_SESSIONS) / (nearness @ counts + _PRIOR_SESSIONS)
