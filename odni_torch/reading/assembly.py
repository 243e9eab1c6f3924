"""Putting observations in their places: one row per date, one column per asset."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.notes import label
from odni_torch.errors import InputError
from odni_torch.options.reading import ReadOptions
from odni_torch.reading.limits import require_shape


class Conflict(InputError):
    """An asset has two different values for one date."""


def frame_of(values: np.ndarray, moments: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """The table of `values` [asset, date], which it takes over without a copy."""
    index = pd.Index(moments, name="date" if moments.dtype.kind == "M" else "row", copy=False)
    # An index of text takes longer to make than a small file takes to read.
    return pd.DataFrame(values.T, index, pd.Index(names, object), copy=False)


def arrange_rows(
    values: np.ndarray, moments: np.ndarray, names: Sequence[str], where: str, options: ReadOptions
) -> tuple[pd.DataFrame, int]:
    """Sort `values` [asset, row] by date and merge rows of one date. Also counts the rows merged away."""
    if (moments[1:] > moments[:-1]).all():
        return frame_of(values, moments, names), 0
    frame = _merged(frame_of(values, moments, names), where, options)
    return frame, len(moments) - len(frame)


def arrange_long(
    values: np.ndarray,
    moments: np.ndarray,
    assets: np.ndarray,
    names: list[str],
    where: str,
    options: ReadOptions,
) -> tuple[pd.DataFrame, int]:
    """Spread one value a row into a table. Also counts the rows merged away."""
    places, dates = pd.factorize(moments, sort=True)
    require_shape(where, len(dates), len(names), len(values))
    known = ~np.isnan(values)
    cells, values = (assets.astype(np.int64) * len(dates) + places)[known], values[known]
    table = np.full((len(names), len(dates)), np.nan)
    table.reshape(-1)[cells] = values
    repeats = len(values) - int(np.count_nonzero(~np.isnan(table)))
    if repeats:
        is_repeated = pd.Index(cells).duplicated(keep=False)
        repeated = pd.Series(values[is_repeated]).groupby(cells[is_repeated])
        lowest, highest = repeated.min(), repeated.max()
        if options.duplicates is None and len(clashes := lowest.index[lowest < highest]):
            asset, date = divmod(clashes[0], len(dates))
            raise _conflict(
                where, names[asset], dates[date], repeated.get_group(clashes[0]), len(clashes), len(dates)
            )
        table.reshape(-1)[lowest.index] = repeated.agg(options.duplicates or "first")
    return frame_of(table, np.asarray(dates), names), repeats


def join(frames: Sequence[pd.DataFrame], wheres: Sequence[str], options: ReadOptions) -> pd.DataFrame:
    """Tables side by side on the union of their dates. An asset in several of them becomes one series."""
    if len(frames) == 1:
        return frames[0]
    moments = [frame.index.to_numpy() for frame in frames]
    are_aligned = all(np.array_equal(own, moments[0]) for own in moments)
    dates = moments[0] if are_aligned else np.sort(pd.unique(np.concatenate(moments)))
    names = list(dict.fromkeys(name for frame in frames for name in frame.columns.tolist()))
    require_shape("the files together", len(dates), len(names), sum(frame.size for frame in frames))
    table = np.full((len(names), len(dates)), np.nan)
    place = {name: row for row, name in enumerate(names)}
    origin: dict[str, str] = {}
    for frame, own, where in zip(frames, moments, wheres, strict=True):
        at = slice(None) if len(own) == len(dates) else np.searchsorted(dates, own)
        for name, series in zip(frame.columns.tolist(), frame.to_numpy().T, strict=True):
            if name in origin:
                both = frame_of(np.r_[table[place[name], at], series][None], np.r_[own, own], [name])
                series = _merged(both, f"{origin[name]} and {where}", options)[name].to_numpy()
            table[place[name], at] = series
            origin.setdefault(name, where)
    return frame_of(table, dates, names)


def _merged(frame: pd.DataFrame, where: str, options: ReadOptions) -> pd.DataFrame:
    """`frame` in order, with one row a date. Values that differ need the user's choice of `duplicates`."""
    if frame.index.is_unique:
        return frame.sort_index()
    if options.duplicates is None:
        repeated = frame[frame.index.duplicated(keep=False)].groupby(level=0)
        differs = repeated.min() < repeated.max()
        if differs.any(axis=None):
            name = differs.any().idxmax()
            date, clashes = differs[name].idxmax(), differs.any(axis=1).sum()
            raise _conflict(where, name, date, frame.loc[date, name], clashes, frame.index.nunique())
    return frame.groupby(level=0).agg(options.duplicates or "first")


def _conflict(where: str, name: str, date: Any, values: pd.Series, clashes: int, dates: int) -> Conflict:
    """The refusal of these `values` for one date. `clashes` of all the `dates` are like it."""
    first, second = values.dropna().unique()[:2]
    # Keeping one value of each date would weave two series into one.
    remedy = (
        "Most dates do, so these are different series. Name the column that tells them apart with "
        "--ticker-column, or give each its own name."
        if clashes > max(3, dates / 2)
        else "Pass --duplicates first or last to keep one, or --ticker-column if the rows are different assets."
    )
    day = label(pd.Index([date])[0])
    remedy += " If the rows are trades, pass --frequency to make bars of them, such as 5min." * (":" in day)
    return Conflict(f"{where}: {label(name)} has two values for {day}: {first} and {second}. {remedy}")
