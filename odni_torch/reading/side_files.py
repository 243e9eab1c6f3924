"""Files of series that go with the main data: a market index, controls, market values and liabilities."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from odni_torch.data.dataset import Dataset
from odni_torch.data.notes import label
from odni_torch.data.offsets import doubt_side_dates
from odni_torch.data.periods import PERIODS, at_frequency, check_sessions, in_bars
from odni_torch.data.returns import returns_of
from odni_torch.errors import require
from odni_torch.options.reading import RETURN_KINDS, Kind, ReadOptions
from odni_torch.reading.loading import Loaded, load
from odni_torch.reading.sources import Paths

# The other options name the main file's own series, columns and rows.
_SHARED = ("encoding", "decimal", "date_order", "date_format", "duplicates", "missing", "end")
_SHARED_BY_SERIES = ("start", "frequency", "session", "cross_sessions")


def read_side_file(
    path: Paths, like: Dataset, *, amounts: bool = False, column: str | None = None, gauges: bool = False
) -> Dataset:
    """Read a side file under the options that the main data were read with, and check its dates against theirs.

    Parameters
    ----------
    path
        The file.
    like
        The main data. Its `kind` option applies unless one file holds returns and the other does not.
    amounts
        The file holds sums of money by date, such as market values or liabilities. They come back as they
        stand, on their own dates, with zeros kept and from before any `start`. A month stands for its last day.
    column
        The column of values, where the file has a row per date and asset.
    gauges
        Take positive series that look like no prices, such as the VIX, as prices and not as a doubt.

    Returns
    -------
    Dataset
        Its `table` holds the values and its `returns` the moves, both on those dates of `like` that the file has.
        A move spans the same time as the row of `like`, so a date that `like` lacks counts on the next one.
    """
    main = like.reading or ReadOptions()
    names = _SHARED if amounts else _SHARED + _SHARED_BY_SERIES
    options = ReadOptions(
        calendar="all", value_column=column, **{name: getattr(main, name) for name in names}
    )
    if amounts:
        loaded = load(path, replace(options, kind="values"), hashed=True)
        table = loaded.table
        if loaded.in_months:
            # A month's amount is not known before its end.
            table = table.set_axis(table.index + pd.offsets.MonthEnd(0))
        side = Dataset(
            returns=table,
            table=table,
            kind="values",
            notes=loaded.notes.sentences,
            warnings=loaded.notes.warnings,
            inputs=loaded.inputs,
            reading=options,
        )
        moves = returns_of(table, "prices", options)[0]
    else:
        options = replace(options, invert=main.invert if main.invert == ("all",) else ())
        loaded = _load_series(path, options, like, gauges)
        side = _on_dates_of(like, loaded, options, str(path))
        moves = side.returns
    offset = doubt_side_dates(moves, like.returns)
    require(not offset, f"{path}: {offset}")
    return replace(side, checked=True)


def _load_series(path: Paths, options: ReadOptions, like: Dataset, gauges: bool) -> Loaded:
    def load_as(kind: Kind | None) -> Loaded:
        return load(path, replace(options, kind=kind), hashed=True, is_side=True)

    loaded = load_as(None)
    kind = cast(Kind | None, like.reading and like.reading.kind)
    kind = kind or (like.kind if like.kind in ("levels", "values") else None)
    if kind and (kind in RETURN_KINDS) == (loaded.kind in RETURN_KINDS):
        loaded = load_as(kind)
    elif loaded.doubts and gauges:
        loaded = load_as("levels" if (loaded.table <= 0).any(axis=None) else "prices")
    require(not loaded.doubts, f"{path}: {' '.join(loaded.doubts)}")
    return loaded


def _on_dates_of(like: Dataset, loaded: Loaded, options: ReadOptions, where: str) -> Dataset:
    """The file's series as a dataset on the calendar of `like`."""
    table, dates = loaded.table, like.returns.index
    if getattr(table.index, "tz", None) and getattr(dates, "tz", None):
        table = table.tz_convert(dates.tz)
    else:
        check_sessions(
            options, loaded.notes, has_times=True, in_utc=str(getattr(table.index, "tz", "")) == "UTC"
        )
    table = at_frequency(in_bars(table, loaded.kind, options), loaded.kind, options, loaded.notes)[0]
    kept = np.ones(len(table), bool)
    if isinstance(table.index, pd.DatetimeIndex) and isinstance(dates, pd.DatetimeIndex) and len(dates):
        if options.frequency in PERIODS:
            # A holiday in one file ends its week a day before the other's.
            ends = pd.Series(like.table.index, like.table.index.to_period(PERIODS[options.frequency]))
            own = pd.Series(table.index, table.index.to_period(PERIODS[options.frequency]))
            table = table.set_axis(pd.DatetimeIndex(ends.reindex(own.index).fillna(own), name="date"))
        require(
            (table.index.tz is None) == (dates.tz is None),
            f"{where}: only one of this file and the main data has a time zone. Write their times alike.",
        )
        kept = table.index.isin(dates)
        require(
            kept.any(),
            f"{where} ({label(table.index[0])} to {label(table.index[-1])}) shares no date with the main data "
            f"({label(dates[0])} to {label(dates[-1])}). Check its dates.",
        )
        earlier = table.index < dates[0]
        shared = earlier & table.index.isin(like.table.index)
        kept[np.flatnonzero(shared if shared.any() else earlier)[-1:]] = True
    splits = like.reading.splits if like.reading and loaded.kind == "prices" else None
    options = replace(options, frequency=None, session=None, splits=splits)
    return replace(replace(loaded, table=table).dataset(options, dates=kept), table=table[kept])
