"""Telling prices, returns and percent returns apart."""

import numpy as np
import pandas as pd

from odni_torch.data.notes import listing
from odni_torch.errors import require
from odni_torch.options.reading import Kind

_SAMPLE = 256


def series_kinds(values: np.ndarray) -> np.ndarray:
    """For each column of `values`: "prices", "returns", "signed" for levels that go below zero, or "".

    A return is as far from the last one as from zero. A price is not, even where adjustment has made it negative.
    """
    kinds = np.where(np.fmax.reduce(values, axis=0, initial=0) > 0, "prices", "").astype("U7")
    for column in np.flatnonzero(np.fmin.reduce(values, axis=0, initial=0) < 0):
        series = _moving(values[:, column])
        if _is_jumpy(series):
            kinds[column] = "returns"
        elif np.mean(values[:, column] < 0) > 0.1 * np.mean(values[:, column] > 0):
            kinds[column] = "signed"
    return kinds


def _moving(series: np.ndarray) -> np.ndarray:
    return series[np.isfinite(series) & (series != 0)][:_SAMPLE]


def _is_jumpy(series: np.ndarray) -> bool:
    return len(series) > 1 and bool(np.mean(np.abs(np.diff(series)) > 0.3 * np.abs(series[1:])) > 0.5)


def guess_kind(table: pd.DataFrame, where: str, priced: bool = False) -> tuple[Kind | None, list[str]]:
    """What most columns hold (None if all are empty), and the columns that plainly hold the other thing.

    `priced` says that the heading speaks of prices, which settles levels that go below zero.
    """
    values = table.to_numpy()
    kinds = series_kinds(values)
    prices, returns, signed = (kinds == kind for kind in ("prices", "returns", "signed"))
    if not (kinds != "").any():
        return None, []
    require(
        priced or signed.sum() <= prices.sum() + returns.sum(),
        f"{where}: {listing(table.columns[signed])} drift below zero, unlike both prices and returns. "
        "Pass --kind prices to treat those values as missing, or --kind returns; or difference them first.",
    )
    levels = prices
    if returns.any():
        sample = [_moving(values[:, column]) for column in np.flatnonzero(returns)[:64]]
        size = np.median([np.median(np.abs(series)) for series in sample])
        # A risk-free rate or a lucky short run has no negative return, but is of the others' size.
        levels = prices & (np.fmin.reduce(np.where(values > 0, values, np.nan), axis=0) > 2 * size)
        require(
            levels.sum() != returns.sum(),
            f"{where}: {listing(table.columns[levels])} hold prices, and {listing(table.columns[returns])} "
            "returns. Choose one sort with --assets, or pass --kind.",
        )
        if returns.sum() > levels.sum():
            # No return is below -100%, and a typical one is not a tenth.
            percent = size > 0.15 or np.mean(np.concatenate(sample) < -1) > 0.005
            return "percent" if percent else "returns", list(table.columns[levels])
    require(
        not all(_is_gross(_moving(values[:, column])) for column in np.flatnonzero(prices)[:16])
        or not prices.any(),
        f"{where}: the values scatter around 1, like gross returns. Subtract 1, or pass --kind prices.",
    )
    return "prices", list(table.columns[returns])


def _is_gross(series: np.ndarray) -> bool:
    """Noise around 1, with none of a price's memory, and too wide for a peg."""
    if len(series) < 30 or abs(np.median(series) - 1) > 0.02:
        return False
    return bool(series.std() > 0.002 and np.diff(series).var() > 1.4 * series.var())
