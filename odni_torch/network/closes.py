"""Trading hours, which say whose close comes first on one date."""

import re
from collections.abc import Hashable, Mapping
from datetime import datetime
from pathlib import Path
from typing import TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from odni_torch.errors import InputError, listed, require
from odni_torch.reading import read_asset_table

Closes: TypeAlias = str | Path | Mapping[Hashable, str] | pd.DataFrame

_NEW_YORK = "09:30-16:00 America/New_York"
INDICES: dict[Hashable, str] = {
    "AEX": "09:00-17:30 Europe/Amsterdam",
    "DAX": "09:00-17:30 Europe/Berlin",
    "DJI": _NEW_YORK,
    "HSI": "09:30-16:00 Asia/Hong_Kong",
    "KOSPI": "09:00-15:30 Asia/Seoul",
    "NDQ": _NEW_YORK,
    "NKX": "09:00-15:00 Asia/Tokyo",
    "SHC": "09:30-15:00 Asia/Shanghai",
    "SMI": "09:00-17:30 Europe/Zurich",
    "SPX": _NEW_YORK,
    "TSX": "09:30-16:00 America/Toronto",
}
_HEADINGS = (
    dict.fromkeys(("closes", "closetime", "closingtime", "closeutc", "time"), "close")
    | dict.fromkeys(("opens", "opentime", "openingtime", "openutc"), "open")
    | dict.fromkeys(("tz", "zone"), "timezone")
)
_ASSUMED_SESSION = 8 * 60
_CLOCK = r"(\d{1,2}):([0-5]\d)(?::00)?\s*([ap]m)?"
_HOURS = re.compile(rf"(?:{_CLOCK}\s*-\s*)?{_CLOCK}(?:\s+(\S+))?", re.IGNORECASE)


def trading_hours(closes: Closes, assets: pd.Index) -> np.ndarray:
    """Each asset's open and close, in minutes from midnight UTC of its own date."""
    where, hours = "closes", closes
    if isinstance(hours, str) and hours == "indices":
        hours = {name: INDICES[key] for name in assets if (key := str(name).upper().lstrip("^")) in INDICES}
    elif isinstance(hours, str | Path):
        where, hours = str(hours), read_asset_table(hours)
    if isinstance(hours, pd.DataFrame):
        hours = _from_table(hours, where)
    known = {str(name): text for name, text in hours.items()}
    absent = [str(name) for name in assets if str(name) not in known]
    require(not absent, f"{where} has no closing time for {listed(absent)}. Add a row for each asset.")
    return np.array([_minutes(str(known[str(name)]), f"{where}: {name}") for name in assets])


def _from_table(table: pd.DataFrame, where: str) -> dict[Hashable, str]:
    keys = [re.sub(r"\W|_", "", str(name).lower()) for name in table]
    table = table.set_axis([_HEADINGS.get(key, key) for key in keys], axis=1).fillna("").astype(str)
    # Without a timezone column, an unknown one may be the zone under another name.
    clear = "timezone" in table or set(table) <= {"open", "close"}
    require(
        "close" in table and clear and table.columns.is_unique,
        f"{where} must have the columns asset, close, and optionally open and timezone.",
    )
    blank = table.index[table["timezone"] == ""] if "timezone" in table else []
    require(not len(blank), f"{where}: {listed(blank)} has no timezone. Give one, such as UTC.")
    return {
        name: f"{row.get('open', '')}-{row['close']} {row.get('timezone', '')}".strip("- ")
        for name, row in table.iterrows()
    }


def _minutes(text: str, where: str) -> tuple[float, float]:
    match = _HOURS.fullmatch(text.strip())
    if not match:
        raise InputError(f"{where}: {text!r} is not a time. Write 16:00, or 09:30-16:00 America/New_York.")
    try:
        zone = ZoneInfo(match[7] or "UTC")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"{where}: time zone {match[7]!r} is unknown. Use a name such as Asia/Tokyo."
        ) from None

    def clock(hour: str, minute: str, half: str | None) -> int:
        require(
            int(hour) <= (12 if half else 24), f"{where}: {text!r} has no such hour. Use a 24-hour clock."
        )
        return 60 * (int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)) + int(minute)

    # One order must serve the whole sample, so winter and summer offsets are averaged.
    offset = (_offset(zone, 1) + _offset(zone, 7)) / 2
    close = clock(*match.group(4, 5, 6))
    length = (close - clock(*match.group(1, 2, 3))) % 1440 or 1440 if match[1] else _ASSUMED_SESSION
    return close - offset - length, close - offset


def _offset(zone: ZoneInfo, month: int) -> float:
    return (
        datetime(2024, month, 15, tzinfo=ZoneInfo("UTC")) - datetime(2024, month, 15, tzinfo=zone)
    ).total_seconds() / 60
