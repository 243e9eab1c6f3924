"""What the commands that analyse a price file share."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from odni_torch.errors import InputError, listed
from odni_torch.options.infer import InferOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.validation import ContextOptions

if TYPE_CHECKING:
    import pandas as pd

    from odni_torch.data import Dataset
    from odni_torch.network import Network


def read_market(
    files: list[Path], reading: ReadOptions, options: InferOptions, context: ContextOptions
) -> "tuple[Dataset, dict[str, Any], dict[str, Any]]":
    """Read and describe the files. Gives the panel, the library's keyword arguments, and facts for run.json."""
    import pandas as pd

    from odni_torch.data.frames import locate
    from odni_torch.reading import read_panel
    from odni_torch.reading.sources import fingerprint

    panel = read_panel(files, reading)
    print(*panel.notes, sep="\n")
    assets, inputs = panel.returns.columns, list(panel.inputs)
    keywords = dataclasses.asdict(options) | {
        "closes": context.closes,
        "cross_sessions": reading.cross_sessions,
    }
    for end in ("sources", "targets"):
        keywords[end] = keywords[end] and split_names(keywords[end], assets)
    if context.closes not in (None, "indices") and Path(context.closes).is_file():
        inputs.append(fingerprint(Path(context.closes)))

    paths = [Path(name) for name in context.controls if name not in assets and Path(name).exists()]
    names = split_names([name for name in context.controls if Path(name) not in paths], assets)
    controls = [panel.returns.iloc[:, locate(assets, names, "controls")]] if names else []
    for extra in (
        read_panel(path, ReadOptions(calendar="all", date_order=reading.date_order)) for path in paths
    ):
        controls.append(extra.table if extra.kind == "prices" else extra.returns)
        inputs += extra.inputs
    keywords["controls"] = pd.concat(controls, axis=1, sort=True) if controls else None
    keywords["returns"] = panel.returns.drop(columns=names)
    facts = {"inputs": inputs, "reading": dataclasses.asdict(reading), "reading_notes": panel.notes}
    return panel, keywords, facts


@contextmanager
def naming(files: list[Path]) -> Iterator[None]:
    """Put the files' names before any complaint about the returns that came from them."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{listed(files, 3)}: {error}") from None


def input_paths(facts: dict[str, Any]) -> list[str]:
    return [entry["path"] for entry in facts["inputs"]]


def split_names(values: Any, assets: "pd.Index") -> list[str]:
    """Names from flags, split at commas unless the whole is an asset's name."""
    return [name.strip() for value in values for name in ([value] if value in assets else value.split(","))]


def print_table(table: "pd.DataFrame", most: int = 15, digits: int = 3) -> None:
    if len(table):
        style = f".{digits}g"
        print(
            f"\n{table.head(most).to_string(index=False, na_rep='-', float_format=lambda value: format(value, style))}"
        )
    if len(table) > most:
        print(f"... and {len(table) - most:,} more")


def print_network(network: "Network") -> None:
    print(f"\n{network}")
    edges = network.edges()
    shown = ["source", "target", "channel", "lag", "weight", "lift", "adjusted_lift", "events", "q_value"]
    shown += ["tail"] * (len(network.options.depths) > 1) + ["overlap"] * ("overlap" in edges)
    print_table(edges[shown])
