"""The readers that the library and every command call."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.health import assess, report_faults
from odni_torch.data.loading import load
from odni_torch.data.notes import Notes, listing
from odni_torch.data.returns import returns_of
from odni_torch.data.sources import Paths
from odni_torch.errors import OdniWarning, require
from odni_torch.options.config import from_keywords
from odni_torch.options.reading import Kind, ReadOptions


@dataclass(frozen=True)
class Panel:
    """Files, read and checked.

    Attributes
    ----------
    table
        The values as the files hold them, a row per date and a column per asset. Percentages are fractions.
    kind
        Whether `table` holds "prices" or "returns".
    returns
        The returns on the chosen calendar, without the series that have no value at all.
    notes
        Sentences on how each file was read, what was set aside and what deserves a look.
    warnings
        Those of the notes that bear on a result.
    health
        A row per series: its span, gaps, flat runs, faults and findings.
    inputs
        The path, sha256 and bytes of each file.
    """

    table: pd.DataFrame
    kind: Kind
    returns: pd.DataFrame
    notes: list[str]
    warnings: list[str]
    health: pd.DataFrame
    inputs: list[dict[str, Any]]


def read_panel(paths: Paths, options: ReadOptions | None = None) -> Panel:
    """Read a file, a folder or a list of either, with an account of the reading and of each series' health."""
    options = options or ReadOptions()
    loaded = load(paths, options, hashed=True)
    notes = loaded.notes
    returns, kept = returns_of(loaded.table, loaded.kind, options)
    health = assess(loaded.table, loaded.kind, returns, kept, options, notes)
    returns = _without_empty(returns, loaded.table, notes)
    return Panel(loaded.table, loaded.kind, returns, notes.sentences, notes.warnings, health, loaded.inputs)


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
