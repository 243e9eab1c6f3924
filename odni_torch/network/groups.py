"""Links totalled by sector, country or any other grouping."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from odni_torch.errors import require
from odni_torch.reading import read_asset_table

Groups: TypeAlias = str | Path | Mapping[Hashable, str] | pd.Series | pd.DataFrame
UNGROUPED = "(no group)"


def group_of(groups: Groups, assets: pd.Index, column: str | None = None) -> pd.Series:
    """Each asset's group. A table gives `column`, or else its sector column, or else its first."""
    where = "groups"
    if isinstance(groups, str | Path):
        where, groups = str(groups), read_asset_table(groups)
    if isinstance(groups, pd.DataFrame):
        columns = ", ".join(map(str, groups.columns))
        require(columns, f"{where} needs a column of groups beside the assets.")
        require(column is None or column in groups, f"{where} has no column {column}. Use one of {columns}.")
        groups = groups[column or min(groups.columns, key=lambda name: "sector" not in str(name).lower())]
    known = {str(name): str(group) for name, group in groups.items() if pd.notna(group) and group != ""}
    require(any(str(name) in known for name in assets), f"{where} names none of the assets. Check the names.")
    return pd.Series([known.get(str(name), UNGROUPED) for name in assets], assets, name="group")


def totals(edges: pd.DataFrame, labels: pd.Series, sources: np.ndarray, targets: np.ndarray) -> pd.DataFrame:
    """A row per ordered pair of groups: links, tested pairs, their ratio and the links' total weight."""
    senders, receivers = labels.iloc[sources].value_counts(), labels.iloc[targets].value_counts()
    index = pd.MultiIndex.from_product([senders.index, receivers.index], names=["source", "target"])
    pairs = pd.Series(np.outer(senders, receivers).ravel(), index)
    for group, count in labels.iloc[np.intersect1d(sources, targets)].value_counts().items():
        pairs[group, group] -= count
    weights = edges["weight"].groupby([labels[edges[end]].to_numpy() for end in ("source", "target")])
    links, weight = (total.reindex(index, fill_value=0) for total in (weights.size(), weights.sum()))
    table = pd.DataFrame({"links": links, "pairs": pairs, "density": links / pairs, "weight": weight})
    return table[pairs > 0].sort_index().sort_values("links", ascending=False, kind="stable").reset_index()
