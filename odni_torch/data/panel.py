"""Files to a panel of returns."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from odni_torch.data.kinds import series_kinds
from odni_torch.data.returns import returns_of
from odni_torch.errors import InputError
from odni_torch.options.config import from_keywords
from odni_torch.options.reading import Kind, ReadOptions

Paths = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class Panel:
    table: pd.DataFrame
    kind: Kind
    returns: pd.DataFrame
    notes: list[str]
    health: pd.DataFrame
    inputs: list[dict[str, Any]]


def read_panel(paths: Paths, options: ReadOptions | None = None) -> Panel:
    options = options or ReadOptions()
    files = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    try:
        table = pd.concat([pd.read_csv(f, index_col=0, parse_dates=True) for f in files], axis=1).astype(
            float
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{files[0]}: {error}") from None
    table = table.sort_index().loc[options.start : options.end, list(options.assets) or slice(None)]
    kind: Kind = "prices" if "prices" in series_kinds(table.to_numpy()) else "returns"
    inputs = [
        {"path": str(f), "sha256": hashlib.sha256(f.read_bytes()).hexdigest(), "bytes": f.stat().st_size}
        for f in files
    ]
    health = pd.DataFrame({"asset": table.columns, "values": table.count().to_numpy()})
    return Panel(table, kind, returns_of(table, kind, options)[0], [f"Read as {kind}."], health, inputs)


def read_prices(paths: Paths, **options: Any) -> pd.DataFrame:
    return read_panel(paths, from_keywords(ReadOptions, options)).table


def read_returns(paths: Paths, **options: Any) -> pd.DataFrame:
    return read_panel(paths, from_keywords(ReadOptions, options)).returns
