"""How new data lie against a stored history, and whether they may continue it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from odni_torch.data.calendars import is_intraday
from odni_torch.data.notes import count, label
from odni_torch.options.monitor import MonitorOptions

# A revision may remove this many dates, and may move the market's return on this share of them by this share of
# its usual size. Anything more is another data set.
_MOST_REMOVED, _MOST_MOVED, _TOLERANCE = 5, 0.2, 0.05


class History(NamedTuple):
    """Every date that a monitor has measured, each with a fingerprint of the data in its window."""

    options: MonitorOptions
    table: pd.DataFrame
    ranks: pd.DataFrame
    fingerprints: np.ndarray

    @property
    def market(self) -> pd.Series:
        return self.table.set_index("date")["market_return"]


def zoned_like(stored: pd.Index, dates: pd.Index) -> pd.Index:
    """`stored` with a time zone only if `dates` have one. Without one, days are local and intraday times are UTC."""
    if not (isinstance(stored, pd.DatetimeIndex) and isinstance(dates, pd.DatetimeIndex)):
        return stored
    if (stored.tz is None) == (dates.tz is None):
        return stored
    if is_intraday(dates):
        return (stored if stored.tz else stored.tz_localize("UTC")).tz_convert(dates.tz)
    return stored.tz_localize(dates.tz, ambiguous=np.ones(len(stored), bool), nonexistent="shift_forward")


def locate(history: History, dates: pd.Index) -> np.ndarray:
    """The position of each stored date among `dates`: -1 before them, their length after them, and NaN if removed."""
    found = dates.get_indexer(zoned_like(pd.Index(history.table["date"]), dates))
    places, shared = np.where(found < 0, np.nan, found), np.flatnonzero(found >= 0)
    if len(shared):
        places[: shared[0]] = -1
        if found[shared[-1]] == len(dates) - 1:
            places[shared[-1] + 1 :] = len(dates)
    return places


def conflict(history: History, options: MonitorOptions, market: pd.Series) -> str | None:
    """Why a run with these options, on data with this mean return by date, does not continue `history`."""
    old, new = history.options.measuring(), options.measuring()
    if changed := [f"{name} {old[name]}, not {new[name]}" for name in old if old[name] != new[name]]:
        return f"was computed with other options ({'; '.join(changed)})"
    stored, places = history.market, locate(history, market.index)
    shared = (places >= 0) & (places < len(market))
    if not shared.any():
        span = f"{label(stored.index[0])} to {label(stored.index[-1])}"
        return f"covers {span}, and these data share no date with it, as they must to continue it"
    # A stored date on which no price changed was no trading day.
    if (removed := int((np.isnan(places) & (stored.to_numpy() != 0)).sum())) > _MOST_REMOVED:
        return f"has {count(removed, 'date')} that these data skip"
    change = stored.to_numpy()[shared] - market.to_numpy()[places[shared].astype(int)]
    if (moved := int((abs(change) > _TOLERANCE * market.std()).sum())) > max(1, _MOST_MOVED * shared.sum()):
        return (
            f"came from other data: the assets' mean return differs on {moved:,} of {shared.sum():,} shared dates. "
            "If an asset has only left or joined, keep the earlier rows as they were"
        )
    return None


def dates_beyond(history: History, dates: pd.Index) -> int:
    """How many stored dates lie before or after `dates`."""
    return int(np.isin(locate(history, dates), (-1, len(dates))).sum())
