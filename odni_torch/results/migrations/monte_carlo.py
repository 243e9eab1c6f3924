"""A `MonteCarlo` as earlier releases stored it."""

import json
from pathlib import Path
from typing import Any

from odni_torch.results.exports import read_csv
from odni_torch.results.migrations import version_1
from odni_torch.results.schemas import Fields


def from_version_2(fields: Fields) -> Fields:
    return fields


def from_version_1(folder: Path, header: Fields) -> Fields:
    fields, grids = version_1.result(header), header["options"]["grids"]
    fields["options"] |= {"generator": None, "grids": grids}
    runs = read_csv(folder / "runs.csv").astype(
        dict.fromkeys(("links", "false_links", "true_links"), "Int64")
    )
    runs["error"] = runs["error"].astype(object).fillna("").astype(str)
    for column in runs.columns[runs.columns.get_loc("run") + 1 : runs.columns.get_loc("precision")]:
        runs[column] = runs[column].map(str if column == "grid" else _setting, na_action="ignore")
    first_grid: Fields = next(iter(grids.values()), {})
    fields |= {
        "problems": tuple(
            f"{method} failed in {len(failed):,} of its runs. Its means leave them out."
            for method, failed in runs[runs["failed"]].groupby("method")
        ),
        "runs": runs,
        "example": read_csv(folder / "example.csv").astype({"true": bool, "selected": bool}),
        "example_assets": first_grid.get("assets", [header["options"]["simulation"]["assets"]])[0],
    }
    return from_version_2(fields)


def _setting(cell: Any) -> Any:
    """A setting's label. A CSV column that holds both 0.1 and scan gives its numbers as text."""
    try:
        return json.loads(cell)
    except (TypeError, ValueError):
        return cell
