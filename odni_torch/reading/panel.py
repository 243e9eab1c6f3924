"""The readers that the library and every command call."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.dataset import Dataset
from odni_torch.data.health import assess, report_faults
from odni_torch.data.notes import Notes, listing
from odni_torch.data.returns import returns_of
from odni_torch.errors import OdniWarning, require
from odni_torch.options.config import from_keywords
from odni_torch.options.reading import ReadOptions
from odni_torch.reading.loading import load
from odni_torch.reading.sources import Paths


def read_panel(paths: Paths, options: ReadOptions | None = None) -> Dataset:
    """Read a file, a folder or a list of either, with an account of the reading and of each series' health."""
    options = options or ReadOptions()
    loaded = load(paths, options, hashed=True)
    notes = loaded.notes
    returns, kept = returns_of(loaded.table, loaded.kind, options)
    health = assess(loaded.table, loaded.kind, returns, kept, options, notes)
    returns = _without_empty(returns, loaded.table, notes)
    return Dataset(
        returns=returns,
        table=loaded.table,
        kind=loaded.kind,
        cross_sessions=options.cross_sessions,
        notes=notes.sentences,
        warnings=notes.warnings,
        health=health,
        inputs=loaded.inputs,
        reading=options,
    )


def read_prices(paths: Paths, **options: Any) -> pd.DataFrame:
    """Prices from a file, a folder or a list of either: a column per asset, dates ascending, NaN for missing.

    The keywords are the fields of `ReadOptions`. Whatever is set aside raises an `OdniWarning`.
    """
    loaded = load(paths, from_keywords(ReadOptions, options))
    require(
        loaded.kind == "prices",
        f"{loaded.notes.sentences[0]} These are not prices: use read_returns, or pass kind='prices' if they are.",
    )
    _warn(loaded.notes)
    return loaded.table


def read_returns(paths: Paths, **options: Any) -> pd.DataFrame:
    """Log returns from files of prices, or the returns that files already hold, as fractions.

    The keywords are the fields of `ReadOptions`. Whatever is set aside raises an `OdniWarning`.
    """
    settings = from_keywords(ReadOptions, options)
    loaded = load(paths, settings)
    returns, _ = returns_of(loaded.table, loaded.kind, settings)
    report_faults(loaded.table, loaded.kind, returns, loaded.notes)
    returns = _without_empty(returns, loaded.table, loaded.notes)
    _warn(loaded.notes)
    return returns


def _without_empty(returns: pd.DataFrame, table: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    empty = np.isnan(np.fmax.reduce(table.to_numpy(), axis=0))
    if not empty.any():
        return returns
    notes.warn(f"Set aside {listing(table.columns[empty])}: no values.")
    return returns.loc[:, ~empty]


def _warn(notes: Notes) -> None:
    for sentence in notes.warnings:
        warnings.warn(sentence, OdniWarning, stacklevel=3)
