"""What the commands that analyse price files share."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from odni_torch.errors import InputError, listed
from odni_torch.options.base import Options
from odni_torch.options.reading import ReadOptions
from odni_torch.options.validation import ContextOptions

if TYPE_CHECKING:
    import pandas as pd

    from odni_torch.data import Dataset


def read_dataset(
    files: Iterable[Path],
    reading: ReadOptions | None = None,
    context: ContextOptions | None = None,
    side_files: Iterable[Path | str | None] = (),
) -> "Dataset":
    """Read the files, with any controls and closing times. `side_files` that exist are recorded as inputs too."""
    import pandas as pd

    from odni_torch.data.names import locate
    from odni_torch.reading import read_panel, read_side_file
    from odni_torch.reading.sources import fingerprint

    reading, context = reading or ReadOptions(), context or ContextOptions()
    dataset = read_panel(list(files), reading)
    returns = dataset.returns
    # Unlike pathlib, os.path takes text that is too long for a file's name, such as a list of assets.
    sides = [Path(name) for name in (context.closes, *side_files) if name and os.path.isfile(name)]  # noqa: PTH113
    inputs = [*dataset.inputs, *map(fingerprint, sides)]

    paths = [Path(name) for name in context.controls if name not in returns and os.path.exists(name)]  # noqa: PTH110
    names = split_names([name for name in context.controls if Path(name) not in paths], returns.columns)
    controls = [returns.iloc[:, locate(returns.columns, names, "controls")]] if names else []
    if names:
        returns = returns.drop(columns=controls[0].columns)
    notes, warnings = dataset.notes, dataset.warnings
    for path in paths:
        extra = read_side_file(path, dataset, gauges=True)
        controls.append(extra.table if extra.kind == "prices" else extra.returns)
        notes, warnings = notes + extra.notes, warnings + extra.warnings
        inputs += extra.inputs
    joined = pd.concat(controls, axis=1, sort=True) if controls else None
    return replace(
        dataset,
        returns=returns,
        controls=joined,
        closes=context.closes,
        inputs=inputs,
        notes=notes,
        warnings=warnings,
    )


@contextmanager
def naming(files: Iterable[Path]) -> Iterator[None]:
    """Put the files' names before any complaint about the returns that came from them."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{listed(list(files), 3)}: {error}") from None


def split_names(values: Any, assets: "pd.Index") -> list[str]:
    """Names from flags, split at commas unless the whole is an asset's name."""
    return [name.strip() for value in values for name in ([value] if value in assets else value.split(","))]


def link_keywords(options: Options, assets: "pd.Index") -> dict[str, Any]:
    """The options as a verb's keywords, with the names in `sources` and `targets` split."""
    keywords = options.keywords()
    for end in ("sources", "targets"):
        keywords[end] = keywords[end] and split_names(keywords[end], assets)
    return keywords
