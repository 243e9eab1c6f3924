"""A network in other programs' forms."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from scipy.sparse import csr_array

from odni_torch.results.exports import as_text

if TYPE_CHECKING:
    import networkx as nx

_CELLS_AT_ONCE = 2**22


def graph(nodes: pd.DataFrame, edges: pd.DataFrame) -> "nx.DiGraph":
    import networkx as nx

    result, edges = nx.DiGraph(), edges.fillna(dict.fromkeys(("twins", "transmission", "stronger_after"), ""))
    result.add_nodes_from((row.pop("asset"), row) for row in nodes.to_dict("records"))
    result.add_edges_from((row.pop("source"), row.pop("target"), row) for row in edges.to_dict("records"))
    return result


def write_graphml(network: "nx.DiGraph", path: Path) -> None:
    import networkx as nx

    nx.write_graphml_xml(network, path)


def write_parquet(edges: pd.DataFrame, path: Path) -> None:
    # A column has one type, so a mix of numbered and named assets becomes text.
    edges.astype(dict.fromkeys(edges.select_dtypes(exclude=["number", "bool"]), "string")).to_parquet(
        path, index=False
    )


def write_weights(weights: csr_array, targets: pd.Index, sources: pd.Index, path: Path) -> None:
    """The dense matrix as CSV, a block of rows at a time. Arrow writes it ten times as fast as pandas."""
    import pyarrow as pa
    from pyarrow import csv

    rows, columns = ([str(as_text(name)) for name in names] for names in (targets, sources))
    step = max(1, _CELLS_AT_ONCE // len(columns))
    with path.open("wb") as file:
        for start in range(0, len(rows), step):
            block = weights[start : start + step].toarray("F").T
            table = pa.table([rows[start : start + step], *block], names=["target", *columns])
            csv.write_csv(table, file, csv.WriteOptions(include_header=start == 0))
