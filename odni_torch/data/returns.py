"""Prices to log returns. Missing stays missing: nothing is filled, and no gap becomes a zero."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.calendars import (
    LONGEST_GAP,
    LONGEST_HOLIDAY,
    gaps,
    holes,
    kept_dates,
    repeated_rows,
    row_unit,
    session_starts,
)
from odni_torch.data.dataset import Dataset
from odni_torch.data.frames import as_table
from odni_torch.data.health import assess, report_dropped, report_faults, report_repeated
from odni_torch.data.jumps import Jumps, doubt_last_prices, failure_dates, settle_jumps
from odni_torch.data.kinds import added_up, doubt_prices, series_kinds, usable
from odni_torch.data.labels import Label, labelled
from odni_torch.data.notes import Notes
from odni_torch.data.periods import at_frequency, check_sessions, in_bars, require_bars
from odni_torch.errors import require
from odni_torch.options.reading import Calendar, Kind, ReadOptions, Splits

# A move over a long silence is a jump, and no drift, if it is this many times the mean move over so many rows.
_JUMP = 5
_YEAR_ROWS = 260


def to_returns(
    prices: Any,
    calendar: Calendar = "majority",
    *,
    cross_sessions: bool = False,
    kind: Kind | None = None,
    frequency: str | None = None,
    session: str | None = None,
    splits: Splits | None = None,
) -> pd.DataFrame:
    """Log returns of a table of prices, or a table of returns that says what sort they are.

    Dates are dropped before differencing, with a warning: those that the calendar leaves out, and those on which
    no price changed. A return spans a holiday or a trading halt. Prices that are not positive and finite count as
    missing. The result remembers its kind, also when sliced, until arithmetic changes its values.

    Parameters
    ----------
    prices
        A pandas, polars or Arrow table, or an array, with a row per date and a column per asset. Of yfinance's
        two levels of columns, the adjusted close is taken, else the close.
    calendar
        Dates to keep: those with a ``"majority"`` of the traded assets, ``"all"``, or those ``"common"`` to
        all, which is the paper's rule and differences the complete dates as they stand.
    cross_sessions
        Keep the return across each break in intraday data.
    kind
        ``"levels"`` gives first differences, for yields and spreads. ``"prices"`` confirms values that do not
        look like prices, which otherwise warn. ``"log_returns"``, ``"returns"`` (simple ones) and ``"percent"``
        declare a table that holds returns already, which the analyses otherwise take as simple ones.
    frequency
        Longer rows to make, each with its last price: bars such as ``"1s"`` or ``"5min"``, from trades or shorter
        bars; ``"daily"``; or whole periods, ``"weekly"`` or ``"monthly"``.
    session
        Hours to keep, such as ``"09:30-16:00"``, in the table's time zone or one named after them.
    splits
        ``"drop"`` leaves out the jumps that look like splits or changes of unit, and ``"keep"`` confirms them as
        real. With neither, they stay and put their series' losses in doubt, and plainly unadjusted prices are refused.

    Returns
    -------
    DataFrame
        A row per date, oldest first, and a column per asset.

    Examples
    --------
    >>> returns = odni.to_returns(odni.load_fx(), frequency="weekly")
    """
    options = ReadOptions.among(locals())
    table, notes = as_table(prices, "prices", trades=bool(frequency)), Notes()
    has_times = isinstance(table.index, pd.DatetimeIndex) and not table.index.is_normalized
    check_sessions(options, notes, has_times=has_times, in_utc=has_times and str(table.index.tz) == "UTC")
    if has_times and not frequency:
        require_bars(table.index.tz_localize(None).to_numpy())
    if kind is None:
        kinds = series_kinds(table.to_numpy())
        require(
            "prices" in kinds or "returns" not in kinds,
            "these values change sign from row to row, so they are returns already. "
            "Say which sort, with kind='returns' or kind='log_returns'.",
        )
        if doubt := doubt_prices(table, notes):
            notes.warn(f"{doubt} Pass kind='levels' for differences, or kind='prices' if they are prices.")
    held = options.held or "prices"
    dataset = to_dataset(table / 100 if kind == "percent" else table, held, options, notes, Label(held))
    for doubt in dataset.doubts:
        notes.warn(doubt)
    notes.issue()
    return dataset.returns


def to_dataset(
    table: pd.DataFrame,
    kind: Kind,
    options: ReadOptions,
    notes: Notes,
    known: Label,
    *,
    health: bool = False,
    dates: np.ndarray | None = None,
) -> Dataset:
    """The one way from a table of values to the returns that are analysed, for files and for memory alike.

    `known` is what reading has found so far. It has no kind where simple returns are only a guess.
    `health` asks for that table, and for unadjusted prices to be among the `doubts` and not refused at once.
    `dates` marks the rows to keep, where another table's calendar has settled that.
    """
    require(
        kind == "prices" or not options.splits,
        "splits has no effect unless the data are prices. Leave it out.",
    )
    table = in_bars(table, kind, options)
    repeated = repeated_rows(table, kind) if dates is None else np.zeros(len(table), bool)
    repeated_dates = table.index[repeated]
    report_repeated(repeated_dates, notes)
    trading = table[~repeated] if repeated.any() else table
    spaced, mixture = at_frequency(trading, kind, options, notes) if dates is None else (trading, None)
    returns, kept = _returns_on(spaced, kind, options, dates)
    if not mixture and dates is None:
        report_dropped(spaced, kept, kind, options, notes)
    jumps, last_prices = Jumps(returns, []), []
    if kind == "prices":
        every_date = ReadOptions(calendar="all")
        finest = returns if spaced is trading else _returns_on(trading, kind, every_date)[0]
        jumps = settle_jumps(returns, spaced.index[kept], finest, options.splits, notes)
        require(health or not jumps.refusal, str(jumps.refusal))
        returns, last_prices = jumps.returns, doubt_last_prices(trading, returns)
    table, findings = table if spaced is trading else spaced, None
    if health:
        findings = assess(
            table, kind, returns, table.index.isin(spaced.index[kept]), jumps.doubts, options, notes
        )
    else:
        report_faults(table, kind, notes)
    label = replace(
        known,
        kind="log_returns" if kind == "prices" else known.kind,
        dated=list(options.shifts()),
        repeated=list(map(str, repeated_dates)) if isinstance(table.index, pd.DatetimeIndex) else [],
        last=str(returns.index[-1]) if len(returns) else None,
        doubts=known.doubts + jumps.doubts + last_prices,
        failed=failure_dates(trading) if kind == "prices" else {},
    )
    return Dataset(
        returns=labelled(returns, label),
        table=table,
        kind=kind,
        kind_assumed=known.kind is None,
        repeated_dates=repeated_dates,
        loss_doubts=label.doubts_within(returns),
        failures=label.failures(returns),
        inverted=known.inverted,
        cross_sessions=options.cross_sessions,
        doubts=list(filter(None, [mixture, jumps.refusal])),
        health=findings,
    )


def returns_of(table: pd.DataFrame, kind: Kind, options: ReadOptions) -> tuple[pd.DataFrame, np.ndarray]:
    """The returns of a clean table of this kind, with no notes, and which of its rows the calendar kept."""
    kept = ~repeated_rows(table, kind)
    returns, kept[kept] = _returns_on(table[kept], kind, options)
    return returns, kept


def _returns_on(
    table: pd.DataFrame, kind: Kind, options: ReadOptions, kept: np.ndarray | None = None
) -> tuple[pd.DataFrame, np.ndarray]:
    """The returns on the `kept` rows, by default those of the calendar, and those rows."""
    # Asset by asset in memory, as pandas holds it.
    series = table.to_numpy().T
    present = usable(series, kind)
    if kept is None:
        keeps_every_bar = options.makes_bars() and options.calendar != "common"
        kept = np.ones(len(table), bool) if keeps_every_bar else kept_dates(present.T, options.calendar)
    rows = np.flatnonzero(kept)
    index = table.index[rows]
    whole = series = series if present.all() else np.where(present, series, np.nan)
    if not kept.all():
        series, present = series.take(rows, axis=1), present.take(rows, axis=1)
    breaks = np.zeros(len(rows), bool) if options.cross_sessions else session_starts(index)
    if kind in ("prices", "levels"):
        spans = holes(table.index, rows) if options.calendar != "common" else np.ones(len(rows))
        series, index = _changes(series, ~present, breaks, spans, index, kind), index[1:]
    else:
        series = series.copy()
        if kind != "values":
            _carry_dropped(series, whole, kept, kind)
            series[:, 1:][:, breaks[1:]] = np.nan
    return pd.DataFrame(series.T, index, table.columns, copy=False), kept


def _changes(
    series: np.ndarray, absent: np.ndarray, breaks: np.ndarray, spans: np.ndarray, index: pd.Index, kind: Kind
) -> np.ndarray:
    """Changes along `series` [asset, date]. `breaks` marks the sessions' starts, and `spans` are from `holes`.

    A change spans a short gap, a holiday or a halt. Over a longer silence it would pass a drift of months for one
    row's move, so it is missing, unless it is a jump that no drift explains, as when a suspended stock reopens.
    """

    def change(later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        # Equal moves must give equal returns, or rounding error would decide which of them are in the tail.
        return np.log(ratio := later / earlier, out=ratio) if kind == "prices" else later - earlier

    changes = change(series[:, 1:], series[:, :-1])
    changes[:, (breaks | (spans > 1))[1:]] = np.nan
    asset, start, stop = gaps(absent)
    hole_asset, hole = np.nonzero(~absent[:, (ends := np.flatnonzero(spans > 1))] & ~absent[:, ends - 1])
    asset, before, after = np.r_[asset, hole_asset], np.r_[start - 1, ends[hole] - 1], np.r_[stop, ends[hole]]
    moves = change(series[asset, after], series[asset, before])
    elapsed, session = np.cumsum(spans), np.cumsum(breaks)
    rows = elapsed[after] - elapsed[before]
    is_short = rows <= 1 + (LONGEST_HOLIDAY if row_unit(index) == "trading day" else LONGEST_GAP)
    counts = is_short & (session[before] == session[after])
    for gap in np.flatnonzero(~is_short):
        past = np.abs(changes[asset[gap], max(before[gap] - _YEAR_ROWS, 0) : before[gap]])
        past = past[past > 0]
        counts[gap] = len(past) >= 10 and abs(moves[gap]) > _JUMP * past.mean() * np.sqrt(rows[gap])
    changes[asset[counts], after[counts] - 1] = moves[counts]
    if kind == "prices":
        return changes
    largest = np.fmax.reduce(np.abs(series), axis=1, initial=1e-100, keepdims=True)
    scale = 10 ** (12 - np.ceil(np.log10(largest)))
    return np.round(changes * scale) / scale


def _carry_dropped(series: np.ndarray, whole: np.ndarray, kept: np.ndarray, kind: Kind) -> None:
    """Add the returns of `whole` [asset, date] on dropped dates into the next ones of the kept `series`."""
    dropped = np.flatnonzero(~kept & (np.cumsum(kept) > 0))
    asset, place = np.nonzero(~np.isnan(whole[:, dropped]))
    if not len(asset):
        return
    following = np.cumsum(kept)[dropped[place], None] + np.arange(LONGEST_GAP + 1)
    inside = following < series.shape[1]
    traded = inside & ~np.isnan(series[asset[:, None], following * inside])
    lands = traded.any(axis=1)
    date = following[lands, traded[lands].argmax(axis=1)]
    cells = np.ravel_multi_index((asset[lands], date), series.shape)
    targets = np.unique(cells)
    parts = pd.DataFrame(np.r_[whole[asset, dropped[place]][lands], series.flat[targets]])
    series.flat[targets] = added_up(parts, np.r_[cells, targets], kind)[0].to_numpy()
