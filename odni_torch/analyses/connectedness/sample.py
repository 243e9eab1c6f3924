"""The series and dates that one joint model can use."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from odni_torch.analyses.connectedness.autoregression import COLLINEAR
from odni_torch.data import Dataset
from odni_torch.data.notes import count, listing
from odni_torch.errors import listed, require
from odni_torch.options.connectedness import ConnectednessOptions

# A short series may cost the others dates, until this share of them is left.
_LEAST_SHARE = 1 / 3
# Prices are this close to their last value; volatilities and their logarithms are not.
_PRICE_MEMORY = 0.98


@dataclass(frozen=True)
class Sample:
    """A table with no gaps, and sentences on how it differs from the one that was given."""

    values: pd.DataFrame
    problems: list[str]
    remarks: list[str]


def complete_sample(dataset: Dataset, options: ConnectednessOptions) -> Sample:
    """The dates that every series has, after setting aside the series that cannot enter the model."""
    table = dataset.returns
    require(table.shape[1] > 1, f"connectedness needs at least two series, and there is {table.shape[1]}.")
    require(len(table), "the table has no rows. Give a row per date and a column per series.")
    numbers = table.to_numpy()
    present = ~np.isnan(numbers)
    varies = np.fmax.reduce(numbers) > np.fmin.reduce(numbers)
    kept = _long_enough(present, np.flatnonzero(varies), options)
    reasons: dict[Hashable, str] = {}
    for column in np.setdiff1d(np.arange(table.shape[1]), kept):
        dates = present[:, column].sum()
        flat = "constant" if dates else "no values"
        reasons[table.columns[column]] = f"only {count(dates, 'date')}" if varies[column] else flat
    require(len(kept) > 1, f"fewer than two usable series remain: {_described(reasons)}.")

    complete = present[:, kept].all(1)
    values = table.iloc[complete, kept]
    needed = options.dates_needed(len(kept))
    require(
        len(values) >= needed,
        f"{len(kept):,}{' usable' * bool(reasons)} series with {count(options.lags, 'lag')} need {needed:,} "
        f"dates on which all have a value, and there are {len(values):,}. Give more dates, fewer series (--assets) "
        "or fewer lags.",
    )
    if len(repeats := values.columns[_repeats(values.to_numpy())]):
        reasons |= dict.fromkeys(repeats, "adds nothing to the series before it")
        values = values.drop(columns=repeats)
        require(values.shape[1] > 1, f"fewer than two usable series remain: {_described(reasons)}.")

    problems = [f"Set aside {_described(reasons)}."] if reasons else []
    if dataset.kind != "values" and (prices := _prices(values)):
        problems.append(
            f"{listing(prices)} may be prices, and are taken as they are. "
            "For the connectedness of returns, pass them to to_returns first."
        )
    remarks = []
    if (traded := present[:, kept].any(1).sum()) > len(values):
        gaps = pd.Series(traded - present[:, kept].sum(0), table.columns[kept])
        remarks.append(
            f"Only the dates on which every series has a value are used, as if consecutive: {len(values):,} of "
            f"{traded:,}. Most often missing: {listing(gaps[gaps > 0].nlargest(3).index)}."
        )
    return Sample(values, problems, remarks)


def _long_enough(present: np.ndarray, columns: np.ndarray, options: ConnectednessOptions) -> np.ndarray:
    """Those of `columns` that can be kept, the longest first, without losing too many dates."""
    if len(columns) < 3 or present[:, columns].all():
        return columns
    order = columns[np.argsort(-present[:, columns].sum(0), kind="stable")]
    shared = np.logical_and.accumulate(present[:, order], axis=1).sum(0)
    comfortable = 3 * np.array([options.dates_needed(series + 1) for series in range(len(order))])
    enough = np.clip(comfortable, _LEAST_SHARE * shared[1], 0.9 * shared[1])
    return np.sort(order[shared >= enough])


def _repeats(values: np.ndarray) -> np.ndarray:
    """Mark the columns that are constant, or a sum of multiples of earlier ones."""
    centred = values - values[0]
    centred -= centred.mean(0)
    own = np.diag(np.linalg.qr(centred, mode="r")) ** 2
    return own <= COLLINEAR * (centred**2).sum(0)


def _prices(values: pd.DataFrame) -> list[Hashable]:
    positive = values.columns[values.to_numpy().min(0) > 0]
    return [name for name in positive if values[name].autocorr() > _PRICE_MEMORY]


def _described(reasons: dict[Hashable, str]) -> str:
    return listed([f"{name} ({reason})" for name, reason in reasons.items()], 8)
