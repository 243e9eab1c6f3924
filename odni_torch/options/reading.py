"""How price files are read. Every guess that the reader makes has its override here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Literal, NamedTuple, cast
from zoneinfo import available_timezones

from odni_torch.errors import InputError, require
from odni_torch.options.base import Options, Whole

Calendar = Literal["majority", "common", "all"]
Splits = Literal["drop", "keep"]
Kind = Literal["prices", "returns", "log_returns", "percent", "levels", "values"]
RETURN_KINDS = ("returns", "log_returns", "percent")
Layout = Literal["wide", "long", "single"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Duplicates = Literal["first", "last"]
Decimal = Literal[".", ","]

_SHIFT = re.compile(r"\s*(.+?)\s*=\s*([-+]?\d{1,3})\s*(?:,|$)")
_SESSION = re.compile(r"([01]?\d|2[0-3]):([0-5]\d) ?[-\u2013] ?([01]?\d|2[0-4]):([0-5]\d)(?: +(\S+))?")
_BAR = re.compile(r"([1-9]\d{0,5})? ?(ms|s|sec|second|m|min|minute|h|hour|d|day|H|D)s?")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
DAY = timedelta(days=1)
# Listing the zones opens hundreds of files.
_time_zones = cache(available_timezones)


class Session(NamedTuple):
    """The hours that are kept: when they open after midnight, how long they last, and in which zone."""

    opens: timedelta = timedelta(0)
    length: timedelta = DAY
    zone: str | None = None


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """What to take from the files, and how to read them. What is left unset is read off the file.

    Parameters
    ----------
    calendar
        Dates to keep: those with a majority of the traded assets, those common to all (the paper's), or all.
    assets
        Series to keep, in this order, such as SPX,DAX.
    exclude
        Series to leave out.
    start
        First date to keep, as YYYY-MM-DD.
    end
        Last date to keep, as YYYY-MM-DD.
    invert
        Series to turn over (1/price), such as exchange rates quoted the other way round; or all.
    shift
        Rows to move a series by: ETH=-1 dates it a row earlier, and ETH=0 confirms its dates.
    frequency
        Make longer rows, from trades or shorter rows: bars such as 1s, 5min or 1h; daily; weekly; or monthly.
        Each takes its last price, or its total return.
    session
        Hours to keep, such as 09:30-16:00, in the file's time zone or one named after them.
    splits
        What to do with jumps that look like splits or changes of unit: drop them, or keep them as real moves.
    cross_sessions
        Keep the return across each break in intraday data, so that one session runs on into the next.
    kind
        What the numbers are: prices; simple returns (0.01 is 1%); log-returns; percent (simple, and 1 is 1%);
        levels, such as yields and spreads, whose differences are taken; or values, such as volatilities, to use
        as they are.
    layout
        wide (a column per asset), long (a row per date and asset) or single (one asset's open, close, ...).
    date_column
        Name or number (from 1) of the column of dates, or none.
    ticker_column
        Name or number of the column that names each row's asset.
    value_column
        Name or number of the price column. The default is the adjusted close, else the close.
    date_order
        How to read a date such as 03/04/2020: dmy, mdy or ymd.
    date_format
        A strptime pattern such as %d%m%y; or s, ms, us or ns since 1970; or excel for day numbers.
    duplicates
        Which of two different values for one date to keep: the first or the last in the file.
    decimal
        The decimal mark: a point or a comma.
    separator
        The character between fields, or tab, or space.
    encoding
        Text encoding, such as cp1252. The default is UTF-8.
    header_row
        Row (from 1) that holds the column names, or 0 where there is none.
    sheet
        Name or number (from 1) of the worksheet.
    missing
        Further markers of a missing value, such as 0.
    """

    calendar: Calendar = "majority"
    assets: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    start: str | None = None
    end: str | None = None
    invert: tuple[str, ...] = ()
    shift: tuple[str, ...] = ()
    frequency: str | None = None
    session: str | None = None
    splits: Splits | None = None
    cross_sessions: bool = False
    kind: Kind | Literal["log-returns"] | None = None
    layout: Layout | None = None
    date_column: str | None = None
    ticker_column: str | None = None
    value_column: str | None = None
    date_order: DateOrder | None = None
    date_format: str | None = None
    duplicates: Duplicates | None = None
    decimal: Decimal | None = None
    separator: str | None = None
    encoding: str | None = None
    header_row: Whole | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self._normalise()
        super().__post_init__()
        self.shifts()
        self.bar()
        self.hours()
        self._require_effect()
        first, last = (_day(name, getattr(self, name)) for name in ("start", "end"))
        require(
            not (first and last and first > last), f"start {self.start} is after end {self.end}. Swap them."
        )
        require(
            self.separator in (None, "tab", "space") or (re.fullmatch(r"[\t !#-~]", str(self.separator))),
            f"separator {self.separator!r} is not one ASCII character. Give one, or tab, or space.",
        )
        require(
            self.date_format in (None, "s", "ms", "us", "ns", "excel") or _is_pattern(str(self.date_format)),
            f"date_format {self.date_format!r} is not known. Give a pattern such as %d/%m/%Y, a unit or excel.",
        )
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"encoding {self.encoding!r} is not known. Try cp1252 or utf-16.") from None

    @property
    def held(self) -> Kind | None:
        """The kind of a table once it is read, when percentages have become fractions."""
        return "returns" if self.kind == "percent" else cast(Kind | None, self.kind)

    def bar(self) -> timedelta | None:
        """The length of the bars that `frequency` asks for. Weeks and months are made of days."""
        if self.frequency in (None, "daily", "weekly", "monthly"):
            return DAY if self.frequency else None
        if match := _BAR.fullmatch(str(self.frequency)):
            unit = "ms" if match[2] == "ms" else match[2][0].lower()
            if (length := timedelta(seconds=int(match[1] or 1) * _SECONDS[unit])) <= DAY:
                return length
        raise InputError(
            f"frequency is {self.frequency!r}, and must be daily, weekly, monthly, or a length of up to a day, "
            "such as 1s, 5min or 1h."
        )

    def makes_bars(self) -> bool:
        """Whether `frequency` asks for rows shorter than a day."""
        return (self.bar() or DAY) < DAY

    def hours(self) -> Session:
        """The hours that `session` names, or else the whole day."""
        if self.session is None:
            return Session()
        match = _SESSION.fullmatch(str(self.session).strip())
        if not match or (match[5] and match[5] not in _time_zones()):
            raise InputError(
                f"session {self.session!r} is not a span of hours. Write it as 09:30-16:00, "
                "or with a time zone as '09:30-16:00 America/New_York'."
            )
        opens, closes = (timedelta(hours=int(match[n]), minutes=int(match[n + 1])) for n in (1, 3))
        return Session(opens, (closes - opens) % DAY or DAY, match[5])

    def shifts(self) -> dict[str, int]:
        """The rows by which each named series moves."""
        for entry in self.shift:
            require(
                entry and not _SHIFT.sub("", entry),
                f"shift {entry!r} is not a series and a whole number of rows. Write it as ETH=-1.",
            )
        return {name: int(rows) for entry in self.shift for name, rows in _SHIFT.findall(entry)}

    def _require_effect(self) -> None:
        """Refuse an option that another makes pointless."""
        undated = (self.date_column or "").lower() == "none"
        for name, is_ignored, reason in (
            ("ticker_column", self.layout == "wide", "layout wide"),
            ("value_column", self.layout == "wide", "layout wide"),
            ("date_format", undated, "date_column none"),
            ("date_order", undated, "date_column none"),
            ("date_order", self.date_format, "a date_format"),
        ):
            require(
                not (is_ignored and getattr(self, name)),
                f"{name} has no effect with {reason}. Leave one out.",
            )

    def _normalise(self) -> None:
        """Take what Python callers pass naturally: one name, a list, a mapping, a number or a date."""
        if self.kind == "log-returns":
            object.__setattr__(self, "kind", "log_returns")
        if isinstance(self.shift, Mapping):
            object.__setattr__(self, "shift", [f"{name}={rows}" for name, rows in self.shift.items()])
        for name in ("assets", "exclude", "invert", "shift", "missing"):
            value = getattr(self, name)
            values = () if value is None else (value,) if isinstance(value, str | int | float) else value
            object.__setattr__(self, name, tuple(map(str, values)))
        for name in ("start", "end", "date_column", "ticker_column", "value_column", "sheet"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value))


def _is_pattern(pattern: str) -> bool:
    try:
        return "%" in pattern and bool(datetime.strptime(datetime.now(UTC).strftime(pattern), pattern))
    except (ValueError, re.error):
        return False


def _day(name: str, text: str | None) -> date | None:
    try:
        return None if text is None else datetime.fromisoformat(text).date()
    except ValueError:
        raise InputError(f"{name} {text!r} is not a date. Write it as YYYY-MM-DD.") from None
