"""What release 0.1.0 wrote. Its run.json names its kind in several ways, and lists no files."""

from pathlib import Path
from typing import Any

from odni_torch.results.provenance import named_inputs, without_folders

_FILES = {
    "network": "network.npz edges.csv nodes.csv channels.csv lags.csv set_aside.csv weights.csv edges.parquet "
    "network.graphml",
    "validation": "holdout.csv null.csv stability.csv channel_links.csv degrees.csv network/run.json",
    "prediction": "probabilities.csv sources.csv",
    "walk_forward": "scores.csv reliability.csv forecasts.parquet",
    "monte_carlo": "runs.csv summary.csv example.csv",
    "monitor": "indicators.csv ranks.csv alerts.csv windows.npz",
    "forecast": "granger.csv significant_days.csv forecasts.csv outlook.csv rmse.csv positive_shares.csv",
    "monitor_study": "summary.csv rmse.csv networks.csv",
    "simulation": "links.csv",
}
_FIGURES = (
    "network planted groups channels degrees channel_degrees link returns weights holdout null stability "
    "probabilities sources reliability advantage comparison precision_recall robustness recovery indicators "
    "orders granger rmse forecasts shares"
)
_RISK_OPTIONS = ("tail", "upper", "lower", "adaptive", "lag", "fdr", "min_events")
_GROUP_TOTALS = b"source,target,links,pairs,density,weight"


def kind_of(header: dict[str, Any]) -> str | None:
    """The kind of result that a run.json of version 1 describes; None if it is anything else."""
    stated = header.get("format")
    if stated == 1:
        kind = header.get("kind") or header.get("study") or "simulation"
    else:
        kind = str(stated).partition("odni_torch.")[2]
    return kind if str(kind) in _FILES and "odni_torch" in header.get("versions", ()) else None


def files_of(folder: Path, header: dict[str, Any]) -> list[str]:
    """The names that the run may have written."""
    names = [*_FILES[header["kind"]].split(), *header.get("files", ()), "report.html"]
    names += [f"figures/{name}.{suffix}" for name in _FIGURES.split() for suffix in ("png", "svg", "pdf")]
    # That release left a network in place when another command used its folder.
    if (folder / "network.npz").is_file():
        names += _FILES["network"].split()
    if header["kind"] == "monitor_study":
        names += [path.relative_to(folder).as_posix() for path in folder.glob("ess_*/**/run.json")]
    totals = folder / "groups.csv"
    if totals.is_file() and totals.read_bytes().startswith(_GROUP_TOTALS):
        names.append(totals.name)
    return names


def result(header: dict[str, Any]) -> dict[str, Any]:
    """The fields that every result has."""
    inputs = header.get("inputs", ())
    provenance = {
        "inputs": named_inputs(inputs),
        "reading": header.get("reading", {}),
        "reading_notes": without_folders(header.get("reading_notes", ()), inputs),
        "controls": tuple(header.get("controls", ())),
        "device": header.get("device", "not recorded"),
        "versions": header["versions"],
    }
    return {
        "options": _with_tuples(header["options"]),
        "provenance": provenance,
        "problems": (),
        "remarks": (),
    }


def risk_options(header: dict[str, Any]) -> dict[str, Any]:
    """Its forecasts recorded every option of `infer`, and looked one row ahead."""
    used = {name: header["options"][name] for name in _RISK_OPTIONS}
    return _with_tuples(used) | {"window": 2000, "horizon": 1, "paths": 10_000, "seed": 0}


def _with_tuples(value: Any) -> Any:
    """Options hold tuples, which JSON wrote as lists."""
    if isinstance(value, dict):
        return {name: _with_tuples(item) for name, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
