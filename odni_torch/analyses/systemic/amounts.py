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
from odni_torch.data.notes import listing
from odni_torch.errors import InputError, SeveralColumnsError, require
from odni_torch.market.book import asset_weights

# A yearly balance sheet is this old, at most, before the next one counts.
_OLDEST = pd.Timedelta(days=550)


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
    source, column = given if isinstance(given, Dataset) else None, None
    if is_file(given):
        source, column = _from_file(given, dataset, assets, what)
    elif isinstance(given, pd.DataFrame) and _names_firms(given.index, assets):
        chosen = _column_of(what, list(given.columns))
        require(
            chosen is not None, f"{what} has a row per firm and several columns. Give one, or a row per date."
        )
        given = given[chosen]
    elif hasattr(given, "columns"):
        table = as_numbers(_at_period_ends(given), what)
        source = Dataset(returns=table, table=table, kind="values")
    if source is not None:
        return _by_date(source, dataset.returns.index, assets, what)
    matched = asset_weights(given, assets, what, allow_unknown=True, column=column, reading=dataset.reading)
    return Amounts(matched.values.reindex(assets).to_frame().T, None, matched.unknown)


def is_file(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) and os.path.isfile(given)  # noqa: PTH113  Path raises on long text.


def _by_date(source: Dataset, dates: pd.Index, assets: pd.Index, what: str) -> Amounts:
    """The table of `source` with a column per asset, stamped with the times from which its figures are known."""
    table = source.table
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


def _at_period_ends(table: Any) -> Any:
    """`table` with months or quarters, such as 2007-03 or 2007Q1, dated by their last day: the figures are its."""
    index = getattr(table, "index", pd.Index([]))
    if index.inferred_type == "string" and index.str.fullmatch(r"\d{4}(-\d\d|-?Q[1-4])").all():
        index = pd.PeriodIndex([pd.Period(text) for text in index])
    if not isinstance(index, pd.PeriodIndex):
        return table
    return table.set_axis(index.to_timestamp(how="end").normalize())


def _from_file(path: Any, dataset: Dataset, assets: pd.Index, what: str) -> tuple[Dataset | None, Any]:
    """The file as a table by date; or if it has one figure a firm, None and the heading that holds `what`."""
    from odni_torch.reading import read_side_file

    try:
        side = read_side_file(path, dataset, amounts=True)
    except InputError as error:
        if headings := _headings_by_firm(path, dataset, assets):
            return None, _column_of(what, headings)
        if not isinstance(error, SeveralColumnsError):
            raise
        column = _column_of(what, error.titles)
        require(
            column, f"{path}: cannot tell which column holds the {what}: {listing(error.titles)}. Keep one."
        )
        side = read_side_file(path, dataset, amounts=True, column=column)
    is_dated = isinstance(side.table.index, pd.DatetimeIndex)
    # A fund's list of holdings has one date, and other numbers beside the weights.
    if not (is_dated and len(side.table) > 1) and (headings := _headings_by_firm(path, dataset, assets)):
        return None, _column_of(what, headings)
    return (side if is_dated or _names_firms(side.table.columns, assets) else None), None


def _headings_by_firm(path: Any, dataset: Dataset, assets: pd.Index) -> list[str]:
    """The file's headings if it can be read with a row per firm, and otherwise none."""
    from odni_torch.reading import read_asset_table

    try:
        table = read_asset_table(path, assets, dataset.reading)
    except InputError:
        return []
    return list(table.columns) if _names_firms(table.index, assets) else []


def _names_firms(labels: pd.Index, assets: pd.Index) -> bool:
    """Whether these labels are the firms. One name is no proof: it may be a heading that was read as a row."""
    if isinstance(labels, pd.DatetimeIndex):
        return False
    return bool((positions_of(labels, assets) >= 0).sum() >= min(len(labels), 2))


def _column_of(what: str, headings: list[Any]) -> Any:
    """The heading that holds `what`, or None if that is unclear. One table may hold both kinds of amount."""
    owed = [each for each in headings if "liabilit" in str(each).lower()]
    owed = owed or [each for each in headings if "debt" in str(each).lower()]
    fitting = owed if what == "liabilities" else [each for each in headings if each not in owed]
    fitting = fitting or headings
    return fitting[0] if len(fitting) == 1 else None
