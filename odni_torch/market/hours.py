"""Trading hours, which say whose day is over before whose begins."""

import inspect
import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from datetime import time
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from odni_torch.data.dataset import Closes
from odni_torch.data.names import by_asset
from odni_torch.errors import InputError, listed, require
from odni_torch.options.reading import ReadOptions

INDICES = {
    "AEX": "XAMS",
    "DAX": "XETR",
    "DJI": "XNYS",
    "HSI": "XHKG",
    "KOSPI": "XKRX",
    "NDQ": "XNYS",
    "NKX": "XTKS",
    "SHC": "XSHG",
    "SMI": "XSWX",
    "SPX": "XNYS",
    "TSX": "XTSE",
}
DAY = 24 * 60
_HEADINGS = (
    dict.fromkeys(("closes", "closetime", "closingtime", "closeutc", "time"), "close")
    | dict.fromkeys(("opens", "opentime", "openingtime", "openutc"), "open")
    | dict.fromkeys(("tz", "zone"), "timezone")
    | dict.fromkeys(("mic", "code", "exchangecode", "calendar"), "exchange")
)
_ASSUMED_SESSION = 8 * 60
# Summer time starts on different dates, so two markets' order can fail for a few days without meaning anything.
_NEARLY_ALWAYS = 0.99
_CLOCK = r"(\d{1,2}):([0-5]\d)(?::00)?\s*([ap]m)?"
_HOURS = re.compile(rf"(?:{_CLOCK}\s*-\s*)?{_CLOCK}(?:\s+(\S+))?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Hours:
    """When each asset trades over a sample's dates. Assets with the same hours share a venue.

    Times are minutes from midnight UTC of the asset's own date. Matrices are ``[target venue, source venue]``.
    """

    venue: np.ndarray  # [asset]
    usual: np.ndarray  # [venue, (open, close)]: the medians
    closes_first: np.ndarray  # the source closes before the target does, on most dates
    over_before_open: np.ndarray  # the source has closed when the target opens, on nearly all dates

    @property
    def opens(self) -> np.ndarray:
        return self.usual[self.venue, 0]

    @property
    def closes(self) -> np.ndarray:
        return self.usual[self.venue, 1]

    def earlier(self) -> np.ndarray:
        """``[target, source]``: the source's day is over before the target's begins."""
        return self.over_before_open[np.ix_(self.venue, self.venue)]

    def overlapping(self) -> np.ndarray:
        """``[target, source]``: the source closes first, but while the target is trading."""
        return (self.closes_first & ~self.over_before_open)[np.ix_(self.venue, self.venue)]


class _Schedule(NamedTuple):
    """Each date's open and close, in minutes from its local midnight."""

    opens: Any
    closes: Any
    zone: ZoneInfo


def trading_hours(
    closes: Closes, assets: pd.Index, dates: pd.Index, reading: ReadOptions | None = None
) -> Hours:
    """The hours of `assets` on `dates`. Undated rows are given one year's hours."""
    where, entries = _entries(closes, assets, reading)
    given = by_asset(entries, assets, where)
    require(
        not given.absent, f"{where} has no closing time for {listed(given.absent)}. Add a row for each asset."
    )
    if not isinstance(dates, pd.DatetimeIndex):
        dates = pd.bdate_range("2025-01-01", "2025-12-31")
    days = dates.tz_localize(None).normalize().unique()
    venue, texts = pd.factorize(given.values.astype(str).str.strip())
    examples = assets[np.unique(venue, return_index=True)[1]]
    schedules = [
        _schedule(text, days, f"{where}: {name}") for text, name in zip(texts, examples, strict=True)
    ]
    opens, ends = np.stack([_in_utc(schedule, days) for schedule in schedules], 1)
    return Hours(
        venue=venue,
        usual=np.stack([np.median(opens, -1), np.median(ends, -1)], -1),
        closes_first=np.stack([(ends < target).mean(-1) > 0.5 for target in ends]),
        over_before_open=np.stack([(ends <= target).mean(-1) >= _NEARLY_ALWAYS for target in opens]),
    )


def _entries(
    closes: Closes, assets: pd.Index, reading: ReadOptions | None
) -> tuple[str, Mapping[Hashable, str]]:
    """What messages call `closes`, and each asset's exchange code or hours as text."""
    where = "closes"
    if isinstance(closes, str) and closes == "indices":
        closes = {name: INDICES[key] for name in assets if (key := str(name).upper().lstrip("^")) in INDICES}
        require(closes, f"closes: indices knows only {listed(list(INDICES))}. Give a file of exchanges.")
    elif isinstance(closes, str | Path):
        from odni_torch.reading import read_asset_table

        where, closes = str(closes), read_asset_table(closes, assets, reading)
    if isinstance(closes, pd.DataFrame):
        closes = _from_table(closes, where)
    return where, closes


def _from_table(table: pd.DataFrame, where: str) -> dict[Hashable, str]:
    keys = [re.sub(r"\W|_", "", str(name).lower()) for name in table]
    table = table.set_axis([_HEADINGS.get(key, key) for key in keys], axis=1).fillna("").astype(str)
    if table.shape[1] == 1:
        return table.iloc[:, 0].to_dict()
    # Without a timezone column, an unknown one may be the zone under another name.
    clear = "timezone" in table or "close" not in table or set(table) <= {"open", "close"}
    require(
        {"close", "exchange"} & set(table) and clear and table.columns.is_unique,
        f"{where} must have the columns asset and exchange; or asset, close, and optionally open and timezone.",
    )
    hours = {}
    for name, row in table.iterrows():
        if not row.get("close"):
            hours[name] = row.get("exchange", "")
            continue
        require(row.get("timezone", "UTC"), f"{where}: {name} has no timezone. Give one, such as UTC.")
        hours[name] = f"{row.get('open', '')}-{row['close']} {row.get('timezone', '')}".strip("- ")
    return hours


def _schedule(text: str, days: pd.DatetimeIndex, where: str) -> _Schedule:
    if match := _HOURS.fullmatch(text):
        return _stated(match, where)
    import exchange_calendars

    code = text if text in exchange_calendars.get_calendar_names() else text.upper()
    require(
        code in exchange_calendars.get_calendar_names(),
        f"{where}: {text!r} is not a time or an exchange's code. Write XNYS, or 09:30-16:00 America/New_York.",
    )
    name = exchange_calendars.resolve_alias(code)
    rules = next(each for each in _calendar_rules(exchange_calendars.ExchangeCalendar) if each.name == name)
    return _Schedule(
        _in_force(rules.open_times, days) + DAY * rules.open_offset,
        _in_force(rules.close_times, days) + DAY * rules.close_offset,
        rules.tz,
    )


def _calendar_rules(kind: Any) -> Iterator[Any]:
    """Every exchange's calendar, left unbuilt: working out holidays takes up to a second, and hours need none."""
    for subclass in kind.__subclasses__():
        if not inspect.isabstract(subclass):
            yield subclass.__new__(subclass)
        yield from _calendar_rules(subclass)


def _in_force(changes: list[tuple[Any, time]], days: pd.DatetimeIndex) -> np.ndarray:
    """The time on each of `days`, given each time with the date from which it held."""
    minutes = np.array([60 * clock.hour + clock.minute for _, clock in changes])
    starts = pd.DatetimeIndex([start for start, _ in changes[1:]])
    return minutes[np.searchsorted(starts.to_numpy(), days.to_numpy(), "right")]


def _stated(match: re.Match[str], where: str) -> _Schedule:
    try:
        zone = ZoneInfo(match[7] or "UTC")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"{where}: time zone {match[7]!r} is unknown. Use a name such as Asia/Tokyo."
        ) from None

    def clock(hour: str, minute: str, half: str | None) -> int:
        require(
            int(hour) <= (12 if half else 24), f"{where}: {match[0]!r} has no such hour. Use a 24-hour clock."
        )
        hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
        return 60 * hours + int(minute)

    close = clock(*match.group(4, 5, 6))
    length = (close - clock(*match.group(1, 2, 3))) % DAY or DAY if match[1] else _ASSUMED_SESSION
    return _Schedule(close - length, close, zone)


def _in_utc(schedule: _Schedule, days: pd.DatetimeIndex) -> np.ndarray:
    """[(open, close), date]. Clocks change at night, so noon's offset serves the whole day."""
    noon = days + pd.Timedelta(hours=12)
    local = noon.tz_localize(schedule.zone, ambiguous=False, nonexistent="shift_forward")
    ahead = ((noon - local.tz_convert(None)) / pd.Timedelta(minutes=1)).to_numpy()
    return np.stack([schedule.opens - ahead, schedule.closes - ahead])
