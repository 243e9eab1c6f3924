"""Links totalled by sector, country or any other grouping."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from odni_torch.data.names import by_asset
from odni_torch.data.notes import listing
from odni_torch.errors import require
from odni_torch.options.reading import ReadOptions

Groups: TypeAlias = str | Path | Mapping[Hashable, str] | pd.Series | pd.DataFrame
UNGROUPED = "(no group)"


def group_of(
    groups: Groups, assets: pd.Index, column: str | None = None, reading: ReadOptions | None = None
) -> pd.Series:
    """Each asset's group. A table gives `column`, or else its sector column, or else its first."""
    where = "groups"
    if isinstance(groups, str | Path):
        from odni_torch.reading.asset_tables import read_asset_table

        where, groups = str(groups), read_asset_table(groups, assets, reading)
    if isinstance(groups, pd.DataFrame):
        columns = ", ".join(map(str, groups.columns))
        require(columns, f"{where} needs a column of groups beside the assets.")
        require(column is None or column in groups, f"{where} has no column {column}. Use one of {columns}.")
        groups = groups[column or min(groups.columns, key=lambda name: "sector" not in str(name).lower())]
    else:
        require(column is None, "group_column picks a column of a table or a file of groups. Drop it.")
    require(
        isinstance(groups, Mapping | pd.Series),
        "groups must give a group for each asset's name: pass a mapping, a Series, a table or a file.",
    )
    known = {
        name: UNGROUPED if pd.isna(group) or group == "" else str(group) for name, group in groups.items()
    }
    return by_asset(known, assets, where).values.reindex(assets, fill_value=UNGROUPED).rename("group")


def unmatched(labels: pd.Series) -> tuple[str, ...]:
    """The sentence that names the assets with no group, if there are any."""
    names = labels.index[labels == UNGROUPED]
    return (f"No group for {len(names):,} of {len(labels):,} assets: {listing(names)}.",) * bool(len(names))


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
