"""Putting observations in their places: one row per date, one column per asset."""

from collections.abc import Sequence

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
    dates, firsts, places = np.unique(moments, return_index=True, return_inverse=True)
    table = values.take(firsts, axis=1)
    repeats = np.setdiff1d(np.arange(len(moments)), firsts, assume_unique=True)
    # Each round takes the next repeat of every date, so that there are few rounds.
    for _, rows in pd.Series(repeats).groupby(pd.Series(repeats).groupby(places[repeats]).cumcount()):
        at = places[rows.to_numpy()]
        table[:, at] = _reconcile(
            table[:, at], values[:, rows.to_numpy()], names, dates[at], len(dates), where, options
        )
    return frame_of(table, dates, names), len(repeats)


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
        kept = ~pd.Index(cells).duplicated(keep=options.duplicates or "first")
        table.reshape(-1)[cells[kept]] = values[kept]
        differs = table.reshape(-1)[cells] != values
        if options.duplicates is None and differs.any():
            asset, date = divmod(cells[differs.argmax()], len(dates))
            first, second = table[asset, date], values[differs.argmax()]
            raise _conflict(
                where, names[asset], dates[date], first, second, differs.sum() > max(3, len(dates) / 2)
            )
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
                both = f"{origin[name]} and {where}"
                series = _reconcile(
                    table[None, place[name], at], series[None], [name], own, len(own), both, options
                )[0]
            table[place[name], at] = series
            origin.setdefault(name, where)
    return frame_of(table, dates, names)


def _reconcile(
    old: np.ndarray,
    new: np.ndarray,
    names: Sequence[str],
    dates: np.ndarray,
    whole: int,
    where: str,
    options: ReadOptions,
) -> np.ndarray:
    """Merge two sets of values for `dates`, which are some of a series' `whole` number of them."""
    differs = (old != new) & ~np.isnan(old) & ~np.isnan(new)
    if options.duplicates is None and differs.any():
        asset, date = np.argwhere(differs)[0]
        is_common = differs.any(axis=0).sum() > max(3, whole / 2)
        raise _conflict(where, names[asset], dates[date], old[asset, date], new[asset, date], is_common)
    chosen, other = (new, old) if options.duplicates == "last" else (old, new)
    return np.where(np.isnan(chosen), other, chosen)


def _conflict(
    where: str, name: str, date: np.generic, first: float, second: float, is_common: bool
) -> Conflict:
    # Keeping one value of each date would weave two series into one.
    remedy = (
        "Most dates do, so these are different series. Name the column that tells them apart with "
        "--ticker-column, or give each its own name."
        if is_common
        else "Pass --duplicates first or last to keep one, or --ticker-column if the rows are different assets."
    )
    day = label(pd.Index([date])[0])
    remedy += " If the rows are trades, pass --frequency to make bars of them, such as 5min." * (":" in day)
    return Conflict(f"{where}: {label(name)} has two values for {day}: {first} and {second}. {remedy}")
