"""Market values and liabilities: reading them in any form, and what was known of them on a date."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data import Dataset
from odni_torch.data.calendars import is_intraday
from odni_torch.data.frames import as_numbers
from odni_torch.data.names import by_asset, positions_of
from odni_torch.data.notes import label, listing
from odni_torch.errors import InputError, require
from odni_torch.market.book import asset_weights

# A yearly balance sheet is this old, at most, before the next one counts.
_OLDEST = pd.Timedelta(days=550)
# The usual firm's liabilities over its market value: about 0.5 in industry and 5 to 50 in finance. Thousands taken
# for millions leave this range either way.
_PLAUSIBLE_RATIOS = (0.08, 200.0)
_DATES_COMPARED = 20


@dataclass(frozen=True)
class Amounts:
    """A sum of money for each asset: by date, or one figure that holds on every date.

    Attributes
    ----------
    table
        A column per asset. Without dates it has one row.
    source
        The file or table that it came from, for the provenance.
    unknown
        The names in it that fit no asset.
    """

    table: pd.DataFrame
    source: Dataset | None
    unknown: list[Any]

    @property
    def is_dated(self) -> bool:
        return isinstance(self.table.index, pd.DatetimeIndex)

    def known_on(self, dates: pd.Index, lag_days: int = 0) -> pd.DataFrame:
        """Each asset's latest figure that was at least `lag_days` old on each of `dates`, unless long outdated."""
        if not self.is_dated:
            return self.table.iloc[np.zeros(len(dates), int)].set_axis(dates)
        stamps, cutoffs = self.table.index, dates.tz_localize(None) - pd.Timedelta(days=lag_days)
        before = stamps.searchsorted(cutoffs, side="right") - 1
        # A gap is filled from the asset's own last figure, whose row also tells its age.
        rows = np.arange(len(stamps), dtype=np.int32)[:, None]
        latest = np.maximum.accumulate(np.where(self.table.notna(), rows, -1))[before]
        is_known = (before[:, None] >= 0) & (latest >= stamps.searchsorted(cutoffs - _OLDEST)[:, None])
        values = np.take_along_axis(self.table.to_numpy(), latest, 0)
        return pd.DataFrame(np.where(is_known, values, np.nan), dates, self.table.columns)


def read_amounts(given: Any, dataset: Dataset, assets: pd.Index, what: str) -> Amounts:
    """The amounts of `assets` from a table or file by date, or from anything that gives one figure a firm."""
    source = given if isinstance(given, Dataset) else None
    if isinstance(given, str | os.PathLike) and os.path.isfile(given):  # noqa: PTH113  Path raises on long text.
        source = _dated_file(given, dataset, assets)
    elif isinstance(given, pd.DataFrame) and (positions_of(given.index[:50], assets) >= 0).any():
        require(
            given.shape[1] == 1,
            f"{what} has a row per firm and several columns. Give one, or a row per date.",
        )
        given = given.iloc[:, 0]
    elif hasattr(given, "columns"):
        if isinstance(getattr(given, "index", None), pd.PeriodIndex):
            given = given.to_timestamp(how="end").rename(index=pd.Timestamp.normalize)
        table = as_numbers(given, what)
        source = Dataset(returns=table, table=table, kind="values")
    if source is None:
        matched = asset_weights(given, assets, what, allow_unknown=True, reading=dataset.reading)
        return Amounts(matched.values.reindex(assets).to_frame().T, None, matched.unknown)

    table, dates = source.table, dataset.returns.index
    require(
        isinstance(table.index, pd.DatetimeIndex) and isinstance(dates, pd.DatetimeIndex),
        f"{what} is matched to the returns by date, so both need dates. Otherwise give one figure a firm.",
    )
    matched = by_asset(pd.Series(range(table.shape[1]), table.columns), assets, what)
    stamps = table.index.tz_localize(None)
    if not is_intraday(dates):
        stamps = stamps.normalize()
    elif not is_intraday(stamps):
        # A day's figure is its close, which its own bars cannot know.
        stamps = stamps.normalize() + pd.Timedelta(days=1)
    table = table.iloc[:, matched.values].set_axis(matched.values.index, axis=1).set_axis(stamps)
    return Amounts(table[~stamps.duplicated(keep="last")].reindex(columns=assets), source, matched.unknown)


def _dated_file(path: Any, dataset: Dataset, assets: pd.Index) -> Dataset | None:
    """The file as a table by date, or None if it has a row per firm."""
    from odni_torch.reading import read_side_file

    try:
        side = read_side_file(path, dataset, amounts=True)
    except InputError:
        if _has_a_row_per_firm(path, assets):
            return None
        raise
    if not isinstance(side.table.index, pd.DatetimeIndex):
        return None
    # A fund's list of holdings has one date, and other numbers beside the weights.
    return None if len(side.table) == 1 and _has_a_row_per_firm(path, assets) else side


def _has_a_row_per_firm(path: Any, assets: pd.Index) -> bool:
    from odni_torch.reading import read_asset_table

    try:
        return bool((positions_of(read_asset_table(path, assets).index, assets) >= 0).any())
    except InputError:
        return False


def balance_sheets(
    market_values: Amounts, liabilities: Amounts, dates: pd.Index, rows: np.ndarray, lag_days: int
) -> tuple[np.ndarray, np.ndarray]:
    """The market values and the liabilities known on some `rows` of `dates`, checked against each other.

    NaN is unknown. So is 0, with which vendors mark a firm that has failed or is not yet listed.
    """
    # In a crash the ratio of the two is extreme, so units are judged on dates from all of the history.
    sample = dates[np.r_[np.linspace(0, len(dates) - 1, _DATES_COMPARED).astype(int), rows]]
    known = market_values.known_on(sample), liabilities.known_on(sample, lag_days)
    for what, table in zip(("weights", "liabilities"), known, strict=True):
        negative = table.columns[(table < 0).any()]
        require(negative.empty, f"{what} are negative for {listing(negative)}. SRISK needs sums of money.")
    equity, debt = (table.where(table > 0).to_numpy() for table in known)
    ratios, last = debt / equity, label(dates[-1])
    require(
        np.isfinite(equity[-1]).any(),
        f"weights give no market value in the 18 months to {last}. Check their dates.",
    )
    require(
        np.isfinite(ratios[-1]).any(),
        f"no firm with a market value has liabilities on {last}: a balance sheet counts from {lag_days} days after "
        "its date, for 18 months. Check the dates, or change reporting_lag.",
    )
    ratio = np.nanmedian(ratios[:_DATES_COMPARED])
    require(
        _PLAUSIBLE_RATIOS[0] <= ratio <= _PLAUSIBLE_RATIOS[1],
        f"the usual firm's liabilities are {ratio:,.3g} times its market value, so the two seem to be in different "
        "units. Give liabilities and weights as sums of money in the same unit, such as millions.",
    )
    return equity[_DATES_COMPARED:], debt[_DATES_COMPARED:]
