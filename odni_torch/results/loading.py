"""`load`: any saved result, by its kind."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import odni_torch
from odni_torch.errors import InputError, require
from odni_torch.results.archive import read_archive, reporting_damage, restore
from odni_torch.results.folders import recover
from odni_torch.results.ownership import HEADER, read_header
from odni_torch.results.result import Result

# Each kind's class, by its public name. A class loads only when a folder of its kind is opened.
KINDS = {
    "network": "Network",
    "validation": "Validation",
    "systemic": "Systemic",
    "connectedness": "Connectedness",
    "risk_model": "RiskModel",
    "prediction": "Prediction",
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
    folder = Path(folder)
    recover(folder)
    header = read_header(folder) or _lone_archive(folder)
    require(header["kind"] != "simulation", f"{folder} holds simulated returns. Read them with read_returns.")
    require(header["kind"] in KINDS, f"{folder} holds a {header['kind']}, which is new. Upgrade odni_torch.")
    kind: type[Result] = getattr(odni_torch, KINDS[header["kind"]])
    _require_known(folder, header, kind)
    if header["format_version"] == 1:
        with reporting_damage(folder):
            return kind.from_version_1(folder, header)
    path = folder / kind.archive_name()
    require(path.is_file(), f"{folder} lacks {path.name}, which holds the result. Run the analysis again.")
    with reporting_damage(path):
        stored, arrays = read_archive(path)
        _require_known(path, stored, kind)
        return restore(kind, stored, arrays)


def _lone_archive(folder: Path) -> dict[str, Any]:
    """An archive opens without its run.json, if it states its own format version."""
    for path in sorted(folder.glob("*.npz")):
        kind = "monitor" if path.stem == "windows" else path.stem
        if kind in KINDS:
            with reporting_damage(path), suppress(KeyError):
                return {"kind": kind, "format_version": int(read_archive(path)[0]["format_version"])}
    state = f"its {HEADER} is damaged or not odni's" if (folder / HEADER).exists() else f"it has no {HEADER}"
    raise InputError(f"{folder} holds no result: {state}. Give a folder that save or a command wrote.")


def _require_known(path: Path, header: dict[str, Any], kind: type[Result]) -> None:
    require(
        header["format_version"] <= kind.format_version,
        f"{path} has format version {header['format_version']}, and this release reads up to "
        f"{kind.format_version}. Upgrade odni_torch.",
    )
