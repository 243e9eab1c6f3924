"""Past dates on today's book: it is bought at the first date's close, and held unchanged to the last."""

import re
from collections.abc import Hashable
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.risk.history.past_moves import PastMoves
from odni_torch.data.notes import label
from odni_torch.errors import InputError, require
from odni_torch.market import Market

# The default replays, and their lengths in rows; on intraday data, in days.
_DAILY = {"day": 1, "week": 5, "month": 21}
_LENGTHS = {
    "week": {"week": 1, "month": 4, "quarter": 13},
    "month": {"month": 1, "quarter": 3, "year": 12},
    "quarter": {"quarter": 1, "year": 4},
    "year": {"year": 1},
    "row": {"row": 1, "5 rows": 5, "21 rows": 21},
}
_BETWEEN_DATES = re.compile(r"\s*(?:\.\.|,|/|\sto\s|:(?=\d{4}))\s*")
_ISO = re.compile(r"\d{4}(-\d\d(-\d\d([ T].+)?)?)?")


def span_of(replay: Any, market: Market) -> range:
    """The rows that a replay covers: those after its start, up to its end.

    One date, or the same date twice, stands for that day's own move, and a month or a year for the whole of it.
    """
    parts = _BETWEEN_DATES.split(replay.strip()) if isinstance(replay, str) else replay
    parts = list(parts) if isinstance(parts, list | tuple | pd.Index) else [parts]
    require(
        len(parts) in (1, 2),
        f"replay is {label(replay)}, and must be a date or two, such as 2020-02-19..2020-03-23.",
    )
    dates, first = market.clock.dates, first_date(market)
    if isinstance(dates, pd.DatetimeIndex):
        (opening, start, is_long), (_, end, _) = (_period(part, dates) for part in (parts[0], parts[-1]))
        is_whole = is_long or start == end
        dates, first = dates.tz_localize(None), first.tz_localize(None)
        before = dates.searchsorted(opening) if is_whole else dates.searchsorted(start, "right")
        # A month that the data only start in, or end in, would pass for the whole of it.
        slack = pd.Timedelta(days=4 * is_long)
        is_inside = (opening if is_long else start) + slack >= first and end.normalize() - slack <= dates[-1]
    else:
        start, end = (_row_label(part, dates) for part in (parts[0], parts[-1]))
        dates = pd.RangeIndex(len(dates))
        before, is_inside = start + (start != end), True
    asked = " to ".join(dict.fromkeys(map(label, parts)))
    require(start <= end, f"replay {asked} ends before it starts. Swap the dates.")
    covered = f"The data run from {label(first_date(market))} to {label(market.clock.dates[-1])}"
    require(is_inside, f"replay {asked} reaches outside the data. {covered}: give dates within them.")
    rows = range(before, dates.searchsorted(end, "right"))
    require(len(rows), f"replay {asked} holds no move. {covered}: give dates on which the markets traded.")
    return rows


def _period(value: Any, dates: pd.DatetimeIndex) -> tuple[pd.Timestamp, pd.Timestamp, bool]:
    """The first and last instant of a date on the data's own clock, and whether it is a whole month or year."""
    text = str(value).strip()
    try:
        if not (isinstance(value, date | datetime | np.datetime64) or _ISO.fullmatch(text)):
            raise ValueError
        stamp = pd.Timestamp(text)
    except ValueError:
        raise InputError(f"replay: {label(text)!r} is not a date. Write it as YYYY-MM-DD.") from None
    if stamp.tz is not None:
        stamp = (stamp if dates.tz is None else stamp.tz_convert(dates.tz)).tz_localize(None)
    if stamp != stamp.normalize():
        return stamp, stamp, False
    period = stamp.to_period({4: "Y", 7: "M"}.get(len(text), "D"))
    return period.start_time, period.end_time.floor("s"), len(text) < 10


def _row_label(value: Any, labels: pd.Index) -> int:
    places = np.flatnonzero(labels.map(str) == str(value))
    require(
        len(places),
        f"replay: the data have no dates, and no row is labelled {label(value)}. The rows run from "
        f"{label(labels[0])} to {label(labels[-1])}.",
    )
    return int(places[0])


def first_date(market: Market) -> Any:
    """The date from which the first return runs, where the prices say so. Otherwise that return's own."""
    dates, table = market.clock.dates, market.dataset.table.index
    earlier = table[table < dates[0]] if isinstance(table, pd.DatetimeIndex) else []
    return earlier[-1] if len(earlier) else dates[0]


def ends_of(rows: range, market: Market) -> tuple[Hashable, Hashable]:
    """The dates at whose closes a replay starts and ends."""
    dates = market.clock.dates
    return dates[rows.start - 1] if rows.start else first_date(market), dates[rows.stop - 1]


def worst_spans(past: PastMoves, amounts: pd.Series, market: Market) -> dict[str, range]:
    """The day, the week and the month over which the book would have lost most, by name.

    A week is any 5 trading days running, and a month any 21. Slower data get longer spans.
    """
    moves = past.moves[amounts.index].fillna(0).to_numpy()
    levels = np.vstack([np.zeros(len(amounts)), moves.cumsum(0)])
    closes = np.arange(len(levels))
    if market.clock.is_intraday:
        days = market.clock.dates.normalize()
        closes = np.r_[0, 1 + np.flatnonzero(~days.duplicated(keep="last"))]
    spans = {}
    for name, length in _LENGTHS.get(market.clock.step.unit, _DAILY).items():
        starts, ends = closes[:-length], closes[length:]
        if len(starts):
            profits = market.meaning.log_to_simple(levels[ends] - levels[starts]) @ amounts.to_numpy()
            spans[f"Worst {name}"] = range(starts[profits.argmin()], ends[profits.argmin()])
    return spans
