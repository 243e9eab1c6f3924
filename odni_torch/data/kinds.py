"""Telling prices, returns and percent returns apart, and noticing what is none of them."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.calendars import usual_step
from odni_torch.data.notes import Notes, count, listing
from odni_torch.errors import require
from odni_torch.options.reading import DAY, Kind

_SAMPLE = 256
# The median daily move of the wildest panels, of coins and small stocks.
_WILDEST_DAY = 0.025
_NAME_KIND = "Pass --kind percent if 1 means 1%, or --kind returns or log-returns if 0.01 does."
CRSP_CODES = (-44, -55, -66, -77, -88, -99)
# Short yields near zero are a third of a yield curve, and penny stocks are a few in a hundred.
_ODD_SHARE = 0.25
# These match names in lower case. Far from zero, nothing but its name tells a yield from a cheap stock.
_RATE = re.compile(
    r"yield|(?<![\d.])\d\d?[ _-]?(y|yr|year|mo|month)s?(?![a-z])|libor|euribor|fedfunds|^\^(tnx|tyx|fvx|irx)$"
    r"|^(d?gs\d|dtb\d|tb\dms|dfii\d|t\d+y|baml|[dw](aaa|baa)$|irltlt|sveny|(dff|effr|sofr|tedrate)$)"
)
_HIGHEST_RATE = 30
_GAUGE = re.compile(
    r"volatility|variance|reali[sz]ed|spread|(?<![a-z])(rv\d+|v?vix|vx[nod]|vstoxx|v2t?x|vdax|oas|cds)(cls)?(?![a-z])"
    r"|^(ovx|gvz|evz|rvx)cls$|^\^(ovx|gvz|evz|rvx|move)$"
)
_TRADED = re.compile(
    r"(?<![a-z])(et[fn]|fund|futures?|forward|fwd|low|min|minimum|price)(?![a-z])|return|triv$"
)


def usable(values: np.ndarray, kind: Kind) -> np.ndarray:
    """Mark the values that count: finite ones, and of prices only those above zero."""
    return np.isfinite(values) & (values > 0) if kind == "prices" else np.isfinite(values)


def added_up(returns: pd.DataFrame, groups: Any, kind: Kind) -> pd.DataFrame:
    """The total return of each of the rows' `groups`: log returns are summed, and simple ones compounded."""
    if kind == "log_returns":
        return returns.groupby(groups).sum(min_count=1)
    require(
        not (returns < -1).any(axis=None),
        "some returns are below -100%, so they cannot be compounded as simple returns. "
        "Pass --kind log-returns or --kind percent if they are those, or --kind values to take them as they are.",
    )
    with np.errstate(divide="ignore"):
        return np.expm1(np.log1p(returns).groupby(groups).sum(min_count=1))


def series_kinds(values: np.ndarray) -> np.ndarray:
    """For each column of `values`: "prices", "returns", "signed" for levels that go below zero, or "".

    A return is as far from the last one as from zero. A price is not, even where adjustment has made it negative.
    """
    lowest = np.fmin.reduce(values, axis=0, initial=np.nan)
    highest = np.fmax.reduce(values, axis=0, initial=0) if (lowest <= 0).any() else lowest
    kinds = np.where(highest > 0, "prices", "").astype("U7")
    for column in np.flatnonzero(lowest < 0):
        series = _moving(values[:, column])
        step = len(series) // _SAMPLE + 1
        now, later = series[:-1:step], series[1::step]
        jumps = np.count_nonzero(np.abs(later - now) > 0.3 * np.abs(later)) / max(len(now), 1)
        # A spread that hovers about zero also jumps by much of its size, but it remembers its last value.
        if jumps > 0.8 or (jumps > 0.5 and (len(now) < 50 or np.var(later - now) > 0.4 * np.var(now))):
            kinds[column] = "returns"
        elif np.mean(series < 0) > 0.1 * np.mean(series > 0):
            kinds[column] = "signed"
    return kinds


def _moving(series: np.ndarray) -> np.ndarray:
    return series[np.isfinite(series) & (series != 0)]


def guess_kind(table: pd.DataFrame, where: str) -> tuple[Kind | None, list[str]]:
    """What most columns hold (None if all are empty), and the columns that plainly hold the other thing.

    Only event flags come out as "values". Levels that are not prices pass for them here: see `doubt_prices`.
    """
    values, names = table.to_numpy(), table.columns
    if _are_flags(values):
        return "values", []
    kinds = series_kinds(values)
    prices, returns, signed = (kinds == kind for kind in ("prices", "returns", "signed"))
    if not (kinds != "").any():
        return None, []
    if returns.any() and signed.sum() <= returns.sum():
        sample = [_moving(values[:, column])[:_SAMPLE] for column in np.flatnonzero(returns)[:64]]
        size = np.median([np.median(np.abs(series)) for series in sample])
        # A risk-free rate or a lucky short run has no negative return, but is of the others' size.
        levels = prices.copy()
        levels[prices] = [
            _moving(np.abs(series)).min(initial=np.inf) > 2 * size for series in values.T[prices]
        ]
        require(
            levels.sum() != returns.sum(),
            f"{where}: {listing(names[levels])} hold prices, and {listing(names[returns])} returns. "
            "Choose one sort with --assets, or pass --kind levels if all are yields or spreads.",
        )
        if returns.sum() > levels.sum():
            # No return is below -100%, and a typical one is not a tenth.
            percent = size > 0.15 or np.mean(np.concatenate(sample) < -1) > 0.005
            return "percent" if percent else "returns", list(names[levels])
    require(
        not prices.any() or not all(is_gross(values[:, column]) for column in np.flatnonzero(prices)[:16]),
        f"{where}: the values scatter around 1, like gross returns. Subtract 1, or pass --kind prices if they "
        "are prices.",
    )
    # Beside levels that cross zero there are no prices for returns to be set apart from.
    return "prices", list(names[returns]) if signed.sum() < _ODD_SHARE * (kinds != "").sum() else []


def doubt_unit(returns: pd.DataFrame, as_percent: bool, remedy: str = _NAME_KIND) -> str | None:
    """Why `returns`, whose unit was guessed, may be 100 times off.

    They are plainly percentages if they fall below -1 or are far larger than the wildest markets' fractions.
    They are plainly fractions if most are smaller than those, and no series is plainly in percent.
    """
    values, scale = returns.to_numpy(), 100 if as_percent else 1
    sizes = [scale * np.median(np.abs(moves)) for series in values.T[:64] if len(moves := _moving(series))]
    size, lowest = np.median(sizes or 0), scale * np.fmin.reduce(values, axis=None, initial=0)
    # Moves grow with the root of the trading time in a row, which is 6.5 hours a day and five days a week.
    days = (usual_step(returns.index) or DAY) / DAY
    wildest = _WILDEST_DAY * np.sqrt(min(days * 24 / 6.5, 1) if days < 2 else days * 5 / 7)
    are_percent = lowest < -1 or (size if as_percent else max(sizes, default=0)) > 6 * wildest
    if are_percent if as_percent else (size <= wildest and not are_percent):
        return None
    return f"A usual return is {size:.2g} and the lowest {lowest:.2g}, so their unit is in doubt. {remedy}"


def _are_flags(values: np.ndarray) -> bool:
    if np.fmax.reduce(values[-1:], axis=None, initial=0) > 1:
        return False
    flags = sum((values == flag).any() for flag in (-1, 0, 1))
    return flags > 1 and bool((np.isnan(values) | (values == 0) | (np.abs(values) == 1)).all())


def is_gross(series: np.ndarray) -> bool:
    """Noise around 1, with none of a price's memory, and too wide for a peg."""
    series = _moving(series)[:_SAMPLE]
    if len(series) < 30 or series.min() > 1 or abs(np.median(series) - 1) > 0.02:
        return False
    return bool(series.std() > 0.002 and np.diff(series).var() > 1.4 * series.var())


def without_crsp_codes(table: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """`table` without CRSP's codes for a missing return, if it holds them among returns in fractions."""
    values = table.to_numpy()
    # The last row spares a table of prices the whole search.
    if 2 * (values[-1:] > 1).sum() > values.shape[1] + 4 or np.fmin.reduce(
        values, axis=None, initial=0
    ) > max(CRSP_CODES):
        return table
    codes = np.isin(values, CRSP_CODES)
    others = values[~codes & ~np.isnan(values)]
    if not (
        codes.any() and len(others) and np.mean(others < -1) < 0.001 and np.median(np.abs(others)) < 0.15
    ):
        return table
    notes.warn(f"CRSP's codes from -44 to -99 count as missing: {count(codes.sum(), 'cell')}.")
    return table.mask(codes)


def doubt_prices(table: pd.DataFrame, notes: Notes, percentages: Collection[str] = ()) -> str | None:
    """Why `table` may hold no prices, if enough of its series are unlike them. Fewer get a warning.

    `percentages` names the series that were written with percent signs.
    """
    values = table.to_numpy()
    lowest = np.fmin.reduce(values, axis=0, initial=np.inf)
    rows = np.arange(0, len(values) - 1, len(values) // 64 + 1)
    now, later = values[rows], values[rows + 1]
    with np.errstate(all="ignore"):
        leaping = (np.abs(later / now - 1) > 0.1).sum(axis=0) > 0.3 * np.isfinite(later / now).sum(axis=0)
        small = (lowest <= 1) | ((lowest <= 30) & ~(now % 1 > 0).any(axis=0))
    signed = series_kinds(values) == "signed" if (lowest < 0).any() else np.zeros(len(lowest), bool)
    erratic, lingering = np.zeros((2, len(lowest)), bool)
    for column in np.flatnonzero((leaping | small) & ~signed):
        series = _moving(values[:, column])
        series = series[series > 0]
        if len(series) >= 20:
            erratic[column] = _is_erratic(series)
            lingering[column] = not erratic[column] and _lingers_near_zero(series)
    distorted = signed | erratic | lingering
    named = _named_as_rates(table.columns, lowest, percentages) & ~distorted
    reverting = _reverting(values, now, later) & ~distorted & ~named
    causes = {
        "go below zero and stay there, as yields, spreads and logs can": signed,
        "linger near zero, as yields do, where one tick is a huge log return": lingering,
        "leap up and fall back, as variances and volumes do and prices do not": erratic,
        "are labelled as yields, spreads or volatilities, which are not prices": named,
        "swing widely and keep coming back, as volatility indices do and prices do not": reverting,
    }
    found = [f"{listing(table.columns[odd], 4)} {cause}" for cause, odd in causes.items() if odd.any()]
    filled = max(np.isfinite(lowest).sum(), 1)
    share = (distorted | named | reverting).sum() / filled
    # Log changes of the VIX beside prices are usual and do no harm, so such series must be the majority.
    if distorted.sum() / filled >= _ODD_SHARE or share > 0.5:
        rest = " If the other series are prices, leave these out." if share < 1 else ""
        return f"The values of {'; those of '.join(found)}.{rest}"
    # Negative prices have a warning of their own.
    if (few := (erratic | lingering | named) & (lowest >= 0)).any():
        notes.warn(
            f"Read as prices, though they look more like yields, volatilities or volumes: "
            f"{listing(table.columns[few], 4)}. If so, leave them out or read them apart."
        )
    return None


def _named_as_rates(names: pd.Index, lowest: np.ndarray, percentages: Collection[str]) -> np.ndarray:
    """Mark the series whose name or percent sign says that they are yields, spreads or volatilities."""

    def is_named(name: str, low: float) -> bool:
        found = _GAUGE.search(name) or (low < _HIGHEST_RATE and _RATE.search(name))
        return bool(found) and not _TRADED.search(name)

    named = [
        is_named(str(name).lower(), low) for name, low in zip(names.tolist(), lowest.tolist(), strict=True)
    ]
    return (np.array(named, bool) | (names.isin(percentages) if percentages else False)) & np.isfinite(lowest)


def _reverting(values: np.ndarray, now: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Mark the series of a volatility index's size that move much in a week, and far too little in months.

    `now` and `later` sample consecutive rows, to pass over calm series quickly.
    """
    reverting = np.zeros(values.shape[1], bool)
    with np.errstate(invalid="ignore"):
        wild = (np.abs(later - now) > 0.02 * now).sum(axis=0) > 0.5 * np.isfinite(later + now).sum(axis=0)
    for column in np.flatnonzero(wild):
        series = _moving(values[:, column])
        if len(series) >= 750 and series.min() > 3 and series.max() < 250:
            logs, far = np.log(series), min(len(series) // 8, 250)
            short, long = (np.median(np.abs(logs[lag:] - logs[:-lag])) for lag in (5, far))
            # A price's moves grow with the square root of time.
            reverting[column] = short > 0.055 and long < 0.6 * short * np.sqrt(far / 5)
    return reverting


def _is_erratic(series: np.ndarray) -> bool:
    """Whether moves are large and undone at once. A monthly price moves as much, but does not come back."""
    moves = np.diff(np.log(series))
    size = np.median(np.abs(moves))
    if size < 0.1 or _in_ticks(series) < 30:
        return False
    return bool(size > 0.5 or moves[1:] @ moves[:-1] / (moves @ moves) < -max(0.2, 2.5 / np.sqrt(len(moves))))


def _lingers_near_zero(series: np.ndarray) -> bool:
    """Whether the lowest tenth is a few ticks above zero, or moves far more in percent than the upper half."""
    levels, moves = series[:-1], np.abs(np.diff(np.log(series)))
    low = levels <= np.sort(levels)[max(len(levels) // 10, 5)]
    at_low, at_high = (moves[part & (moves > 0)] for part in (low, levels >= np.median(levels)))
    if len(at_low) < 3 or (size := np.median(at_low)) < 0.05:
        return False
    is_magnified = size > 0.08 and len(at_high) > 0 and size > 3 * np.median(at_high)
    return bool(
        _in_ticks(series, np.median(levels[low])) < 30 or (is_magnified and np.median(levels[low]) < 1)
    )


def _in_ticks(series: np.ndarray, level: float | None = None) -> float:
    """A level, by default the median, in units of the least difference between the series' values."""
    return float((level or np.median(series)) / np.diff(np.unique(series)).min(initial=np.inf))
