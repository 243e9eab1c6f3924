"""`load`: any saved result, by its kind."""

import importlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import odni_torch
from odni_torch.errors import InputError, require
from odni_torch.results.archive import content_of, read_archive, reporting_damage
from odni_torch.results.folders import recover
from odni_torch.results.ownership import FORMAT_VERSION, HEADER, archive_of, read_header
from odni_torch.results.schemas import Fields, from_fields, schema_of

# Each kind's class, by its public name. A class loads only when a folder of its kind is opened.
KINDS = {
    "network": "Network",
    "validation": "Validation",
    "comparison": "Comparison",
    "systemic": "Systemic",
    "connectedness": "Connectedness",
    "risk_model": "RiskModel",
    "prediction": "Prediction",
    "stress": "Stress",
    "walk_forward": "WalkForward",
    "monitor": "Monitor",
    "dag": "Dag",
    "forecast": "Forecast",
    "monitor_study": "MonitorStudy",
    "monte_carlo": "MonteCarlo",
}


def load(folder: str | Path) -> Any:
    """Open the result that `save` or a command wrote, in this release or an earlier one.

    Parameters
    ----------
    folder
        The result's folder.

    Returns
    -------
    Result
        Of the type that was saved, with the same finding and tables.

    Examples
    --------
    >>> odni.infer(odni.demo_market()[0]).save("result")
    >>> links = odni.load("result").edges()
    """
    kind, fields = _read_fields(Path(folder))
    result_class = getattr(odni_torch, KINDS[kind])
    with reporting_damage(Path(folder)):
        return from_fields(result_class, fields, schema_of(kind))


def _read_fields(folder: Path) -> tuple[str, Fields]:
    """The kind of the result in `folder`, and its fields by today's schema."""
    recover(folder)
    header = read_header(folder) or _lone_archive(folder)
    kind = header["kind"]
    require(kind != "simulation", f"{folder} holds simulated returns. Read them with read_returns.")
    require(kind in KINDS, f"{folder} holds a {kind}, which is new. Upgrade odni_torch.")
    if _known_version(folder, header) == 1:
        with reporting_damage(folder):
            return kind, _with_subfolders(_migrations(kind).from_version_1(folder, header))
    path = folder / archive_of(kind)
    require(path.is_file(), f"{folder} lacks {path.name}, which holds the result. Run the analysis again.")
    with reporting_damage(path):
        stored, arrays = read_archive(path)
        version = _known_version(path, stored)
        fields = content_of(stored, arrays)
        return kind, _migrations(kind).from_version_2(fields) if version == 2 else fields


def _with_subfolders(value: Any) -> Any:
    """Fields with the result that each path among them stands for."""
    if isinstance(value, dict):
        return {key: _with_subfolders(item) for key, item in value.items()}
    return _read_fields(value)[1] if isinstance(value, Path) else value


def _migrations(kind: str) -> Any:
    return importlib.import_module(f"odni_torch.results.migrations.{kind}")


def _lone_archive(folder: Path) -> dict[str, Any]:
    """An archive opens without its run.json, if it states its own format version."""
    for kind in KINDS:
        if (path := folder / archive_of(kind)).is_file():
            with reporting_damage(path), suppress(KeyError):
                return {"kind": kind, "format_version": int(read_archive(path)[0]["format_version"])}
    state = f"its {HEADER} is damaged or not odni's" if (folder / HEADER).exists() else f"it has no {HEADER}"
    raise InputError(f"{folder} holds no result: {state}. Give a folder that save or a command wrote.")


def _known_version(path: Path, header: dict[str, Any]) -> int:
    version = header["format_version"]
    require(
        version <= FORMAT_VERSION,
        f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. Upgrade odni_torch.",
    )
    return version
