"""Intraday returns with the time of day taken out, so that an ordinary opening is no crisis."""

import numpy as np
import torch

from odni_torch.core.schedules import usual_sizes
from odni_torch.market import Clock

# Each date's usual sizes are learnt from this many dates before it.
_DATES = 20


def without_time_of_day(values: np.ndarray, clock: Clock) -> tuple[np.ndarray, int]:
    """`values` [row, asset] over the usual size of their time of day, and how many first rows lack a full past.

    Only earlier dates count, so no figure looks ahead.
    """
    _, slot = np.unique(np.asarray(clock.minute_of_day), return_inverse=True)
    starts = np.unique(clock.dates.tz_localize(None).normalize(), return_index=True)[1]
    lengths = np.diff(starts, append=len(values))
    series, slots, count = torch.from_numpy(values.T.copy()), torch.from_numpy(slot), int(slot.max()) + 1
    adjusted = values.copy()
    for date in range(1, len(starts)):
        past = slice(starts[max(date - _DATES, 0)], starts[date])
        today = slice(starts[date], starts[date] + lengths[date])
        usual = usual_sizes(series[:, past], slots[past], count)
        adjusted[today] /= usual.numpy().T[slot[today]]
    return adjusted, int(lengths[:_DATES].sum())
