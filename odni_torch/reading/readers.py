"""The readers that the library and every command call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Literal

import pandas as pd

from odni_torch.data.dataset import Dataset
from odni_torch.data.periods import at_frequency, in_bars
from odni_torch.errors import require
from odni_torch.execution.verbs import verb
from odni_torch.options.reading import (
    RETURN_KINDS,
    Calendar,
    DateOrder,
    Decimal,
    Duplicates,
    Kind,
    Layout,
    ReadOptions,
    Splits,
)
from odni_torch.reading.loading import load
from odni_torch.reading.sources import Paths

Names = str | Sequence[str]


@verb(ReadOptions)
def read_panel(
    paths: Paths,
    options: ReadOptions | None = None,
    *,
    unsure: Literal["levels", "values"] | None = None,
    calendar: Calendar = ReadOptions.calendar,
    cross_sessions: bool = False,
    assets: Names = (),
    exclude: Names = (),
    start: str | date | None = None,
    end: str | date | None = None,
    invert: Names = (),
    shift: Mapping[str, int] | Names = (),
    frequency: str | None = None,
    session: str | None = None,
    splits: Splits | None = None,
    kind: Kind | None = None,
    layout: Layout | None = None,
    date_column: str | int | None = None,
    ticker_column: str | int | None = None,
    value_column: str | int | None = None,
    date_order: DateOrder | None = None,
    date_format: str | None = None,
    duplicates: Duplicates | None = None,
    decimal: Decimal | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    missing: Names | float = (),
) -> Dataset:
    """Read files into a dataset, with an account of the reading and of each series' health.

    Ambiguous data is read too, so that it can be looked at. The dataset's `doubts` then say why every analysis
    refuses it.

    Parameters
    ----------
    paths
        A file, a folder or a list of either.
    options
        The keywords below as one object. A keyword overrides it, unless the keyword has its default value.
    unsure
        The kind to take where the numbers are plainly neither prices nor returns.

    Returns
    -------
    Dataset
        The returns, with the table as read, the notes and each series' health. Every verb takes it.

    Examples
    --------
    >>> dataset = odni.read_panel("prices.csv", start="2015-01-01")
    >>> dataset.notes, dataset.health
    """
    given, defaults = ReadOptions.among(locals()).keywords(), ReadOptions().keywords()
    require(
        options is None or isinstance(options, ReadOptions), "options must be a ReadOptions. Or use keywords."
    )
    require(unsure in (None, "levels", "values"), f"unsure is {unsure!r}, and must be 'levels' or 'values'.")
    options = replace(
        options or ReadOptions(), **{key: given[key] for key in given if given[key] != defaults[key]}
    )
    return load(paths, options, hashed=True, unsure=unsure).dataset(options, health=True)


@verb(ReadOptions)
def read_prices(
    paths: Paths,
    *,
    assets: Names = (),
    exclude: Names = (),
    start: str | date | None = None,
    end: str | date | None = None,
    invert: Names = (),
    shift: Mapping[str, int] | Names = (),
    frequency: str | None = None,
    session: str | None = None,
    kind: Kind | None = None,
    layout: Layout | None = None,
    date_column: str | int | None = None,
    ticker_column: str | int | None = None,
    value_column: str | int | None = None,
    date_order: DateOrder | None = None,
    date_format: str | None = None,
    duplicates: Duplicates | None = None,
    decimal: Decimal | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    missing: Names | float = (),
) -> pd.DataFrame:
    """Read prices, or levels, as the files give them. Whatever is set aside or in doubt raises an `OdniWarning`.

    Parameters
    ----------
    paths
        A file, a folder or a list of either.

    Returns
    -------
    DataFrame
        A row per date, oldest first, and a column per asset. NaN is missing.

    Examples
    --------
    >>> prices = odni.read_prices("prices.csv", assets=["EUR", "JPY"])
    """
    options = ReadOptions.among(locals())
    loaded = load(paths, options)
    require(
        loaded.kind not in RETURN_KINDS,
        f"{loaded.notes.sentences[0]} These are not prices: use read_returns, or pass kind='prices' if they are.",
    )
    table, mixture = at_frequency(
        in_bars(loaded.table, loaded.kind, options), loaded.kind, options, loaded.notes
    )
    for doubt in filter(None, [*loaded.doubts, mixture]):
        require(not (table < 0).any(axis=None), doubt)
        loaded.notes.warn(doubt)
    loaded.notes.issue(depth=2)
    return table


@verb(ReadOptions)
def read_returns(
    paths: Paths,
    *,
    calendar: Calendar = ReadOptions.calendar,
    cross_sessions: bool = False,
    assets: Names = (),
    exclude: Names = (),
    start: str | date | None = None,
    end: str | date | None = None,
    invert: Names = (),
    shift: Mapping[str, int] | Names = (),
    frequency: str | None = None,
    session: str | None = None,
    splits: Splits | None = None,
    kind: Kind | None = None,
    layout: Layout | None = None,
    date_column: str | int | None = None,
    ticker_column: str | int | None = None,
    value_column: str | int | None = None,
    date_order: DateOrder | None = None,
    date_format: str | None = None,
    duplicates: Duplicates | None = None,
    decimal: Decimal | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    missing: Names | float = (),
) -> pd.DataFrame:
    """Read log returns from files of prices, or the returns that files already hold, as fractions.

    Whatever is set aside raises an `OdniWarning`. Data that is neither prices nor returns is refused until
    `kind` says what it is.

    Parameters
    ----------
    paths
        A file, a folder or a list of either.

    Returns
    -------
    DataFrame
        A row per date, oldest first, and a column per asset. NaN is missing.

    Examples
    --------
    >>> returns = odni.read_returns("prices.csv", frequency="weekly", exclude=["HKD"])
    """
    options = ReadOptions.among(locals())
    loaded = load(paths, options)
    dataset = loaded.dataset(options)
    require(not dataset.doubts, " ".join(dataset.doubts))
    loaded.notes.issue(depth=2)
    return dataset.returns
