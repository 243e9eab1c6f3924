"""Dates and time stamps, in the forms that vendors and locales write them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache

import numpy as np
import pandas as pd

from odni_torch.data.names import plain
from odni_torch.data.stamps import EPOCHS, number_dates
from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions
from odni_torch.reading.words import MONTHS

_STAMP = re.compile(
    r"(?P<day>.+?)(?:(?:T|,? +|_)(?P<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?|(?<=\d{8}.)\d{4}(?:\d\d)?)"
    r" ?(?P<half>[AaPp]\.?[Mm]\.?)? ?(?P<zone>(?:GMT|UTC)?[-+]\d\d?(?::?\d\d)?|[A-Z]{1,4})?)?"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +|(?<=\d)(?:st|nd|rd|th)\b|\bde\b")
_QUARTER = re.compile(r"(\d{4})[- ]?q([1-4])|q([1-4])[- ]?(\d{4})")
_FIELD = re.compile(r"\d+|[a-z]+")
_JOINED = re.compile(r"[\da-z]+(?:[-/., 年月년월]+[\da-z]+)*[.日月일]?")
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONES |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HKT": 8, "JST": 9, "KST": 9}
# The orders that each shape of date allows: Y is a full year, M a month's name and n one or two digits.
_ORDERS = {
    "Ynn": ["ymd"],
    "YMn": ["ymd"],
    "nnY": ["dmy", "mdy"],
    "nMY": ["dmy"],
    "MnY": ["mdy"],
    "nnn": ["dmy", "mdy", "ymd"],
    "nMn": ["dmy", "ymd"],
    "Mnn": ["mdy"],
    "Yn": ["ym"],
    "YM": ["ym"],
    "nY": ["my"],
    "MY": ["my"],
    "Mn": ["my"],
}
_ORDER_NAMES = {
    "dmy": "day-first",
    "mdy": "month-first",
    "ymd": "year-first",
    "ym": "monthly",
    "my": "monthly",
}
_UNIT = "datetime64[us]"


@dataclass(frozen=True)
class Stamps:
    """Wall-clock times (NaT where a cell is no date) and their offsets from UTC (NaT where none is given)."""

    local: np.ndarray
    offset: np.ndarray
    form: str


@lru_cache(maxsize=2**16)
def _day_fields(day: str) -> tuple[str, tuple[int, ...]] | None:
    """The shape and the numbers of a date without its time, or None if it is not one."""
    text = _WEEKDAY.sub("", unicodedata.normalize("NFC", plain(day))).strip()
    if re.fullmatch(r"\d{8}|\d{4}m\d\d?", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}" if text.isdigit() else text.replace("m", "-")
    elif quarter := _QUARTER.fullmatch(text):
        # A quarter goes under its last month.
        text = f"{quarter[1] or quarter[4]}-{3 * int(quarter[2] or quarter[3])}"
    fields = _FIELD.findall(text)
    shape = "".join(
        "M" if field in MONTHS else {1: "n", 2: "n", 4: "Y"}.get(len(field), "?") if field.isdigit() else "?"
        for field in fields
    )
    if shape not in _ORDERS or not _JOINED.fullmatch(text):
        return None
    return shape, tuple(MONTHS.get(field) or int(field) for field in fields)


@lru_cache(maxsize=2**12)
def _split(text: str) -> re.Match[str] | None:
    match = _STAMP.fullmatch(unicodedata.normalize("NFKC", text).strip()) if len(text) < 64 else None
    return match if match and _day_fields(match["day"]) else None


def is_date(text: str, options: ReadOptions) -> bool:
    """Whether `text` has the shape of a date. It may still name none, as 31/02/2020 does not."""
    if options.date_format and "%" in options.date_format:
        try:
            return bool(datetime.strptime(text.strip(), options.date_format))
        except ValueError:
            return False
    return _split(text) is not None


def parse_text_dates(texts: Sequence[str], where: str, options: ReadOptions) -> Stamps:
    """Read distinct cells that `is_date` accepts, in the file's order."""
    if options.date_format and "%" in options.date_format:
        moments = [datetime.strptime(text.strip(), options.date_format) for text in texts]
        local = np.array([moment.replace(tzinfo=None) for moment in moments], _UNIT)
        return Stamps(
            local, np.array([moment.utcoffset() for moment in moments], "timedelta64[m]"), "as given"
        )
    parts = [match.groups("") for text in texts if (match := _split(text))]
    day_codes, days = pd.factorize(np.array([part[0] for part in parts], object))
    local, form = _parse_days(list(days), where, options)
    clock = np.array([_seconds(part[1], part[2]) for part in parts])
    minutes = np.array([_zone_minutes(part[3], where) for part in parts], float)
    local = local[day_codes] + np.round(clock * 1e6).astype("timedelta64[us]")
    return Stamps(local, minutes.astype("timedelta64[m]"), form)


@lru_cache(maxsize=2**17)
def _seconds(clock: str, half: str) -> float:
    """Seconds since midnight, or NaN for a time that no clock shows."""
    fields = clock.replace(",", ".").split(":") if ":" in clock else re.findall(r"\d\d", clock)
    hour, minute, second = (*map(float, fields), 0, 0, 0)[:3]
    if hour > (12 if half else 24) or minute > 59 or second >= 61:
        return np.nan
    if half:
        hour = hour % 12 + (12 if half[0] in "Pp" else 0)
    return hour * 3600 + minute * 60 + second


@lru_cache(maxsize=256)
def _zone_minutes(zone: str, where: str) -> float:
    if offset := re.search(r"([-+])(\d\d?):?(\d\d)?$", zone):
        return (60 * int(offset[2]) + int(offset[3] or 0)) * (-1 if offset[1] == "-" else 1)
    require(
        not zone or zone in _ZONES,
        f"{where}: the time zone {zone} has no one offset. Write offsets such as -05:00, "
        f"or pass a --date-format that ends in {zone}.",
    )
    return 60 * _ZONES[zone] if zone else np.nan


def _parse_days(days: list[str], where: str, options: ReadOptions) -> tuple[np.ndarray, str]:
    shapes, fields = zip(*filter(None, map(_day_fields, days)), strict=True)
    parsed = np.empty(len(days), _UNIT)
    forms = set()
    for shape in dict.fromkeys(shapes):
        rows = [row for row, each in enumerate(shapes) if each == shape]
        orders = [options.date_order] if options.date_order in _ORDERS[shape] else _ORDERS[shape]
        numbers = np.array([fields[row] for row in rows])
        readings = {str(order): _assemble(numbers, str(order), "Y" not in shape) for order in orders}
        order = _only_order(readings, [days[row] for row in rows], where)
        parsed[rows] = readings[order]
        forms.add(_ORDER_NAMES[order])
    forward = np.mean(np.diff(parsed) > np.timedelta64(0)) if len(days) > 1 else 1
    require(
        len(forms) == 1 or min(forward, 1 - forward) < 0.01 or options.date_order,
        f"{where}: the dates come in several forms ({days[0]} is one) and out of order, as when a spreadsheet "
        "has swapped some days and months. Export the file again, or pass --date-order if they are right.",
    )
    return parsed, " and ".join(sorted(forms))


def _assemble(numbers: np.ndarray, order: str, short_year: bool) -> np.ndarray:
    fields = dict(zip(order, numbers.T, strict=True))
    year, month, day = (
        _full_years(fields["y"]) if short_year else fields["y"],
        fields["m"],
        fields.get("d", 1),
    )
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months) & (year > 1500)
    return np.where(real, days, np.datetime64("NaT")).astype(_UNIT)


def _full_years(short: np.ndarray) -> np.ndarray:
    """Two-digit years as one unbroken span, centred no later than ten years from now."""
    seen = np.unique(short)
    first = seen[np.diff(seen, prepend=seen[-1] - 100).argmax()]
    years = 2000 + first + (short - first) % 100
    return years - 100 if (years.min() + years.max()) / 2 > date.today().year + 10 else years


def _only_order(readings: dict[str, np.ndarray], days: list[str], where: str) -> str:
    """The one order that reads the most dates. The caller reports any date that it leaves unread."""
    failures = {order: int(np.isnat(dates).sum()) for order, dates in readings.items()}
    orders = [order for order in readings if failures[order] == min(failures.values())]
    if failures[orders[0]]:
        return orders[0]
    if "ymd" in orders and len(orders) > 1:
        # Days taken for years make the dates leap to and fro over decades.
        spans = {order: np.abs(np.diff(readings[order]).astype(float)).sum() for order in orders}
        others = min(span for order, span in spans.items() if order != "ymd")
        if spans["ymd"] > 1.5 * others:
            orders.remove("ymd")
        elif others > 3 * spans["ymd"]:
            orders = ["ymd"]
    for rival in orders[1:]:
        differs = readings[rival] != readings[orders[0]]
        if differs.any():
            raise InputError(
                f"{where}: dates such as {days[differs.argmax()]} fit both {_ORDER_NAMES[orders[0]]} and "
                f"{_ORDER_NAMES[rival]}. Pass --date-order {' or '.join(orders)}."
            )
    return orders[0]


def parse_number_dates(numbers: np.ndarray, options: ReadOptions) -> Stamps | None:
    """Read YYYYMMDD and its kin, time since 1970 or spreadsheet day numbers; None if `numbers` are none."""
    found = number_dates(numbers, options.date_format)
    if found is None:
        return None
    local, form = found
    offset = np.full(len(local), 0 if form in EPOCHS else "NaT", "timedelta64[m]")
    if form in EPOCHS or form == "excel":
        return Stamps(local, offset, f"{form} since 1970" if form in EPOCHS else "spreadsheet day numbers")
    return Stamps(local, offset, "as given" if options.date_format else "YYYYMMDDhhmmss"[: len(form) + 2])
