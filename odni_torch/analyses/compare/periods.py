"""Cutting a market into the two periods of a comparison, with the same series in both."""

import re
from collections.abc import Hashable
from dataclasses import replace

import pandas as pd

from odni_torch.data.notes import count, label
from odni_torch.errors import InputError, require
from odni_torch.market import Market, Reason, describe, prepare
from odni_torch.options.compare import PERIODS, CompareOptions

# With fewer rows than this, a slope's standard error cannot be trusted.
FEWEST_ROWS = 60
# Year first, since 03/04/2008 is March to some readers and April to others.
_DATE = re.compile(r"\d{4}([-/]\d\d?([-/]\d\d?([ T].+)?)?|\d{4}|Q[1-4])?")


def split(market: Market, options: CompareOptions) -> tuple[list[Market], dict[Hashable, Reason]]:
    """Each period as a market of its own, and why any series is in neither."""
    dates = market.returns.index
    require(dates.is_monotonic_increasing, "the rows are not in order, so they have no periods. Sort them.")
    spans = [_rows(dates, name, getattr(options, name)) for name in PERIODS]
    first, last = max(span.start for span in spans), min(span.stop for span in spans) - 1
    if first <= last:
        raise InputError(
            f"before and during overlap: both hold {_between(dates[first], dates[last])}. A period includes its "
            "last date, so end one before the other starts."
        )

    def period(name: str, rows: slice, assets: pd.Index) -> Market:
        controls = None if market.controls is None else market.controls.iloc[rows]
        dataset = replace(market.dataset, returns=market.returns.iloc[rows][assets], controls=controls)
        try:
            return replace(
                prepare(dataset, market.needs, market.device, market.memory_bytes), meaning=market.meaning
            )
        except InputError as error:
            raise InputError(f"in the period {name}, {error}") from None

    periods = [period(name, rows, market.returns.columns) for name, rows in zip(PERIODS, spans, strict=True)]
    set_aside = {
        asset: replace(reason, cause=f"{reason.cause} in the period {name}")
        for name, each in zip(PERIODS, periods, strict=True)
        for asset, reason in each.set_aside.items()
    }
    if set_aside:
        assets = market.returns.columns.drop(list(set_aside))
        require(len(assets) > 1, f"fewer than two assets are usable in both periods: {describe(set_aside)}.")
        periods = [period(name, rows, assets) for name, rows in zip(PERIODS, spans, strict=True)]
    return periods, market.set_aside | set_aside


def _rows(dates: pd.Index, name: str, ends: tuple[str, str]) -> slice:
    start, stop = (_bound(dates, name, end, side) for end, side in zip(ends, ("left", "right"), strict=True))
    require(start <= stop, f"{name} ends on {ends[1]}, before it starts on {ends[0]}. Swap the two.")
    require(
        stop - start >= FEWEST_ROWS,
        f"{name} is too short: it holds {count(stop - start, 'row')} of returns, and a period needs {FEWEST_ROWS}. "
        f"Lengthen it within the data, which cover {_between(dates[0], dates[-1])}.",
    )
    return slice(start, stop)


def _bound(dates: pd.Index, name: str, end: str, side: str) -> int:
    """Where a period's first row is, on the left `side`, or the row after its last."""
    if not end:
        return 0 if side == "left" else len(dates)
    is_dated = isinstance(dates, pd.DatetimeIndex | pd.PeriodIndex)
    advice = "a date. Write it as YYYY-MM-DD" if is_dated else f"a row's label, such as {label(dates[0])}"
    require(not is_dated or _DATE.fullmatch(end), f"{name}: {end!r} is not {advice}.")
    try:
        return int(dates.get_slice_bound(float(end) if dates.dtype.kind in "iuf" else end, side))
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{name}: {end!r} is not {advice}.") from None


def _between(first: Hashable, last: Hashable) -> str:
    return label(first) if first == last else f"{label(first)} to {label(last)}"
