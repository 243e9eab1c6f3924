"""The market return that the measures are taken against."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.systemic.amounts import Amounts, is_file
from odni_torch.data import Dataset
from odni_torch.data.dataset import as_dataset
from odni_torch.data.frames import as_numbers, looks_like_levels
from odni_torch.data.labels import label_of
from odni_torch.data.names import locate, positions_of
from odni_torch.data.notes import count, label, listing
from odni_torch.data.offsets import doubt_side_dates
from odni_torch.errors import require
from odni_torch.market import Market
from odni_torch.market.clock import Step
from odni_torch.market.meaning import Meaning

# Returns in percent are 100 times those in fractions, and an index is seldom 3 times as calm as its members.
_OTHER_UNITS = 30


@dataclass(frozen=True)
class MarketReturn:
    """A return for each row of the assets, what it is in words, and what did not fit.

    `no_beta` says why a share of the market's value cannot be turned into a share of the assets', if it cannot.
    """

    values: np.ndarray
    name: str
    problems: tuple[str, ...] = ()
    no_beta: str | None = None


def split_market(dataset: Dataset, market: Any) -> tuple[Dataset, Dataset]:
    """The assets and the market's one series. `market` names a column or a file, or holds the returns."""
    assets = dataset.returns.columns
    if not isinstance(market, str | int | Path):
        series = _in_memory(market, dataset)
    elif positions_of([market], assets)[0] < 0 and is_file(str(market)):
        from odni_torch.reading import read_side_file

        series = read_side_file(str(market), dataset)
    else:
        names = assets[locate(assets, [market], "market")]
        series = replace(dataset, returns=dataset.returns[names], notes=[], warnings=[])
        dataset = replace(dataset, returns=dataset.returns.drop(columns=names))
    names = series.returns.columns
    require(len(names) == 1, f"market holds {listing(names)}. Give one series.")
    require(not looks_like_levels(series.returns).any(), "market looks like prices. Pass it to to_returns.")
    require(names[0] not in series.loss_doubts, f"market: {series.loss_doubts.get(names[0])}")
    return dataset, series


def _in_memory(market: Any, dataset: Dataset) -> Dataset:
    if isinstance(market, Dataset):
        return as_dataset(market)
    if not isinstance(market, pd.Series | pd.DataFrame):
        market = as_numbers(market, "market")
        # Rows on which no price changed have left the returns, but not an array that was made beside them.
        rows = dataset.returns.index
        rows = rows if len(market) == len(rows) else rows.union(dataset.repeated_dates)
        require(
            len(market) == len(rows),
            f"market has {len(market):,} values for {len(rows):,} rows. Give one a row.",
        )
        market.index = rows
    # One series may well stand still on a trading day, so none of its rows is dropped.
    table = as_numbers(market, "market")
    kind = label_of(market, table).kind
    return Dataset(returns=table, table=table, kind=kind or "returns", kind_assumed=kind is None)


def given_market(series: Dataset, assets: Market) -> MarketReturn:
    """The one column of `series` on the dates of the `assets`, and as the same kind of return as theirs."""
    table, dates = series.returns, assets.returns.index
    require(table.index.is_unique, "market has two rows with one label. Give it the rows of the returns.")
    steps = Step.of(table.dropna().index.sort_values()).name, assets.clock.step.name
    require(
        steps[0] == steps[1] or "row" in steps,
        f"market has a return for each {steps[0]}, and the assets for each {steps[1]}. Give both the same "
        "frequency (--frequency).",
    )
    values = table.iloc[:, 0].reindex(dates)
    require(values.count(), "market has a return on none of the assets' dates. Check its dates.")
    require(values.max() > values.min(), "market is constant. Give its returns.")
    offset = doubt_side_dates(table, assets.returns)
    require(not offset, f"market: {offset}")

    own = Meaning.of(series)
    # A bare series is taken to be of the assets' kind.
    if own.is_returns and assets.meaning.is_returns and not own.assumed and own.kind != assets.meaning.kind:
        values = assets.meaning.from_log(own.to_log(values))
    no_beta = _no_beta(assets.meaning) or _no_beta(own)
    ratio = values.abs().mean() / assets.returns.iloc[:, :100].abs().mean().median()
    if not no_beta and not 1 / _OTHER_UNITS < ratio < _OTHER_UNITS:
        no_beta = (
            f"the market's returns are {ratio:.2g} times the size of the assets', as if one were in percent"
        )

    problems, known = [], values.count()
    # A market's own holidays are no news.
    if known < 0.9 * len(dates):
        problems.append(
            f"The market has a return on only {known:,} of {len(dates):,} dates. The measures use those."
        )
    name = "the given market" if isinstance(values.name, int | np.integer) else label(values.name)
    return MarketReturn(values.to_numpy(), name, tuple(problems), no_beta)


def mean_market(returns: pd.DataFrame, meaning: Meaning, weights: Amounts | None) -> MarketReturn:
    """Each row's mean over the assets that have a return, with equal weights unless others are given.

    Weights by date are those of the row before, since a day's own market values hold its returns.
    """
    values, shares = returns.to_numpy(), np.ones(returns.shape[1])
    problems = []
    if weights is not None:
        is_constant = len(weights.table) == 1
        known = weights.table if is_constant else weights.known_on(returns.index).shift()
        shares = known.fillna(0).to_numpy()
        if len(absent := known.columns[known.count() == 0]):
            problems.append(
                f"No weight for {count(len(absent), 'asset')}, measured but not counted in the market: "
                f"{listing(absent)}."
            )
        if (unweighted := int((~shares.any(1)).sum())) > 0.1 * len(returns):
            problems.append(
                f"There are no weights yet on {unweighted:,} of {len(returns):,} dates. The measures use the rest."
            )
    seen = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        mean = (values * shares).sum(1, where=seen) / np.broadcast_to(abs(shares), seen.shape).sum(
            1, where=seen
        )
    name = "the assets' mean" if weights is None else "the weighted mean"
    return MarketReturn(mean, name, tuple(problems), _no_beta(meaning))


def _no_beta(meaning: Meaning) -> str | None:
    # A beta has no unit, so numbers that may be percentages do as well as fractions.
    return None if meaning.is_returns or meaning.assumed else f"these are {meaning.name}, not returns"
