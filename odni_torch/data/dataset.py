"""What every verb analyses: returns, with all else that is known about them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from odni_torch.data.frames import as_numbers
from odni_torch.data.names import locate
from odni_torch.options.reading import Kind, ReadOptions

Closes: TypeAlias = str | Path | Mapping[Hashable, str] | pd.DataFrame


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dataset:
    """Returns, with an account of where they came from. Every verb takes one in place of a table.

    Attributes
    ----------
    returns
        The returns on the chosen calendar, without the series that have no value at all.
    table
        The values as they were given, a row per date and a column per asset. Percentages are fractions.
    kind
        What `table` holds.
    controls
        Series that links must beat as well as volatility.
    closes
        The assets' trading hours.
    cross_sessions
        Whether lags of intraday data reach across session breaks.
    notes
        Sentences on how each file was read, what was set aside and what deserves a look.
    warnings
        Those of the notes that bear on a result.
    health
        A row per series: its span, gaps, flat runs, faults and findings.
    inputs
        The path, sha256 and bytes of each file.
    reading
        The options that the files were read with.
    """

    returns: pd.DataFrame
    table: pd.DataFrame
    kind: Kind = "returns"
    controls: pd.DataFrame | None = None
    closes: Closes | None = None
    cross_sessions: bool = False
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    health: pd.DataFrame | None = None
    inputs: list[dict[str, Any]] = field(default_factory=list)
    reading: ReadOptions | None = None

    def __repr__(self) -> str:
        rows, assets = self.returns.shape
        return f"Dataset({assets:,} assets, {rows:,} rows of returns)"


def as_dataset(
    data: Any, *, controls: Any = None, closes: Closes | None = None, cross_sessions: bool = False
) -> Dataset:
    """Check what a verb was given. The keywords override a dataset's own.

    `controls` is a table, or the names of columns of the returns, which then leave them.
    """
    if not isinstance(data, Dataset):
        table = as_numbers(data, "returns")
        data = Dataset(returns=table, table=table)
    else:
        data = replace(data, returns=as_numbers(data.returns, "returns"))
    returns = data.returns
    if isinstance(controls, str | list | tuple):
        names = [controls] if isinstance(controls, str) else controls
        controls = returns.iloc[:, locate(returns.columns, names, "controls")]
        returns = returns.drop(columns=controls.columns)
    return replace(
        data,
        returns=returns,
        controls=data.controls if controls is None else as_numbers(controls, "controls"),
        closes=data.closes if closes is None else closes,
        cross_sessions=cross_sessions or data.cross_sessions,
    )
