"""Where a result came from."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import PurePath, PureWindowsPath
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd

from odni_torch import __version__
from odni_torch.data import Dataset

_version = cache(metadata.version)


def versions() -> dict[str, str]:
    """The versions that a result depends on."""
    libraries = {name: _version(name) for name in ("torch", "numpy", "pandas", "scipy")}
    return {"odni_torch": __version__, "python": python_version(), **libraries}


@dataclass(frozen=True, kw_only=True, eq=False)
class Provenance:
    """The inputs, device and versions behind a result. Results are sent on, so it names no folder.

    Attributes
    ----------
    inputs
        The name, sha256 and bytes of each file, or of the table that was passed.
    reading
        The options that files were read with.
    reading_notes
        Sentences on how the files were read, and on what deserves a look in them.
    reading_warnings
        Those of the sentences that bear on the result.
    health
        A row per series that was read.
    controls
        The names of the control series.
    device
        Where the result was computed.
    versions
        Of this package, Python and the numerical libraries.
    """

    inputs: tuple[dict[str, Any], ...] = ()
    reading: dict[str, Any] = field(default_factory=dict)
    reading_notes: tuple[str, ...] = ()
    reading_warnings: tuple[str, ...] = ()
    health: pd.DataFrame | None = field(default=None, repr=False)
    controls: tuple[Any, ...] = ()
    device: str = "cpu"
    versions: dict[str, str] = field(default_factory=versions)

    @classmethod
    def of(cls, *datasets: Dataset, device: Any = "cpu") -> "Provenance":
        """The provenance of a result of `datasets`. The first gives the reading options, health and controls."""
        first = datasets[0]
        inputs = [entry for each in datasets for entry in each.inputs or [_digest(each.returns)]]
        return cls(
            inputs=named_inputs(inputs),
            reading={} if first.reading is None else dict(vars(first.reading)),
            reading_notes=without_folders([note for each in datasets for note in each.notes], inputs),
            reading_warnings=without_folders([note for each in datasets for note in each.warnings], inputs),
            health=first.health,
            controls=() if first.controls is None else tuple(first.controls.columns.tolist()),
            device=str(device),
        )


def _digest(table: pd.DataFrame) -> dict[str, Any]:
    values = np.ascontiguousarray(table.to_numpy().T)
    return {
        "name": "table in memory",
        "sha256": hashlib.sha256(values.data).hexdigest(),
        "bytes": values.nbytes,
    }


def named_inputs(inputs: Iterable[Mapping[str, Any]]) -> tuple[dict[str, Any], ...]:
    """Each input's name, hash and size, without its folder."""
    # A Windows path splits at either slash, so it serves for a result from any system.
    return tuple(
        {"name": each.get("name") or PureWindowsPath(each["path"]).name}
        | {key: each[key] for key in ("sha256", "bytes") if key in each}
        for each in inputs
    )


def without_folders(sentences: Iterable[str], inputs: Iterable[Mapping[str, Any]]) -> tuple[str, ...]:
    folders = {str(PurePath(each["path"]).parent) for each in inputs if "path" in each} - {"."}
    for folder in sorted(folders, key=len, reverse=True):
        sentences = [sentence.replace(folder + os.sep, "") for sentence in sentences]
    return tuple(sentences)
