"""The market return that the measures are taken against."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data import Dataset
from odni_torch.data.calendars import row_unit
from odni_torch.data.dataset import as_dataset
from odni_torch.data.frames import as_numbers, looks_like_levels
from odni_torch.data.names import Weights, asset_weights, locate, positions_of
from odni_torch.data.notes import count, label, listing
from odni_torch.errors import require
from odni_torch.options.reading import ReadOptions


@dataclass(frozen=True)
class MarketReturn:
    """A return for each row of the assets, what it is in words, and what did not fit."""

    values: np.ndarray
    name: str
    problems: tuple[str, ...] = ()


def split_market(dataset: Dataset, market: Any) -> tuple[Dataset, Dataset]:
    """The assets and the market's one series. `market` names a column or a file, or holds the returns."""
    assets = dataset.returns.columns
    if isinstance(market, str | int | Path):
        if positions_of([market], assets)[0] < 0 and Path(str(market)).is_file():
            from odni_torch.reading import read_panel

            like = dataset.reading or ReadOptions()
            market = read_panel(
                str(market), ReadOptions(date_order=like.date_order, frequency=like.frequency)
            )
        else:
            name = assets[locate(assets, [market], "market")]
            dataset, market = (
                replace(dataset, returns=dataset.returns.drop(columns=name)),
                dataset.returns[name],
            )
    elif not isinstance(market, Dataset):
        labelled = isinstance(market, pd.Series | pd.DataFrame)
        market = as_numbers(market, "market")
        if not labelled:
            rows = len(dataset.returns)
            require(
                len(market) == rows, f"market has {len(market):,} values for {rows:,} rows. Give one a row."
            )
            market.index = dataset.returns.index
    series = as_dataset(market)
    names = series.returns.columns
    require(len(names) == 1, f"market holds {listing(names)}. Give one series.")
    require(not looks_like_levels(series.returns).any(), "market looks like prices. Pass it to to_returns.")
    return dataset, series


def given_market(series: pd.DataFrame, dates: pd.Index, needed: int) -> MarketReturn:
    """The one column of `series` on the assets' `dates`."""
    require(series.index.is_unique, "market has two rows with one label. Give it the rows of the returns.")
    spans = row_unit(series.dropna().index.sort_values()), row_unit(dates)
    require(
        spans[0] == spans[1] or "row" in spans,
        f"market has a return for each {spans[0]}, and the assets for each {spans[1]}. Give both the same "
        "frequency (--frequency).",
    )
    values = series.iloc[:, 0].reindex(dates)
    require(
        values.count() >= needed,
        f"market has a return on {values.count():,} of the assets' dates, and {needed} are needed. Check its dates.",
    )
    require(values.max() > values.min(), "market is constant. Give its returns.")
    # A market's own holidays are no news.
    is_short = values.count() < 0.9 * len(dates)
    problem = (
        f"The market has a return on only {values.count():,} of {len(dates):,} dates. The measures use those."
    )
    name = "the given series" if isinstance(values.name, int | np.integer) else label(values.name)
    return MarketReturn(values.to_numpy(), name, (problem,) * bool(is_short))


def mean_market(returns: pd.DataFrame, weights: Weights | None) -> MarketReturn:
    """Each day's mean over the assets that have a return, with equal weights unless others are given."""
    shares, problems = np.ones(returns.shape[1]), []
    if weights is not None:
        matched = asset_weights(weights, returns.columns, "weights", allow_unknown=True)
        shares = matched.values.reindex(returns.columns, fill_value=0).to_numpy()
        if matched.unknown:
            problems.append(
                f"The weights of {listing(matched.unknown)} fit no analysed asset, and are left out."
            )
        if matched.absent:
            problems.append(
                f"No weight for {count(len(matched.absent), 'asset')}, measured but not counted in the market: "
                f"{listing(matched.absent)}."
            )
    values = returns.to_numpy()
    with np.errstate(invalid="ignore"):
        mean = np.nan_to_num(values) @ shares / np.einsum("ta,a->t", values == values, abs(shares))
    return MarketReturn(mean, "the assets' mean" if weights is None else "the weighted mean", tuple(problems))
