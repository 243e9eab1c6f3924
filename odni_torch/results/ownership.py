"""A folder's run.json, and which of the folder's files belong to the run that it describes."""

import hashlib
import json
from pathlib import Path, PureWindowsPath
from typing import Any

from odni_torch.results.migrations import version_1

FORMAT_VERSION = 3
HEADER = "run.json"
REPORT = "report.html"
# The subfolders that a command writes when asked to.
FIGURES, LATEX = "figures", "latex"


def archive_of(kind: str) -> str:
    """The file that holds a whole result of this kind."""
    return "windows.npz" if kind == "monitor" else f"{kind}.npz"


def read_header(folder: Path) -> dict[str, Any] | None:
    """The folder's run.json, always with `kind` and `format_version`; None unless an odni run wrote one."""
    try:
        header = json.loads((folder / HEADER).read_bytes())
        if kind := version_1.kind_of(header):
            return header | {"kind": kind, "format_version": 1}
        is_ours = "odni_torch" in header["versions"] and isinstance(header["files"], dict)
        return (
            header if is_ours and isinstance(header["kind"], str) and header["format_version"] > 1 else None
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def owned_files(folder: Path) -> set[Path]:
    """The files in `folder` that an odni run wrote. One that somebody has edited since is theirs."""
    header = read_header(folder)
    if header is None:
        return set()
    old = header["format_version"] == 1
    listed = dict.fromkeys(version_1.files_of(folder, header)) if old else header["files"]
    owned = {folder / HEADER}
    for name, recorded in listed.items():
        path = folder / name
        if not (stays_inside(name) and path.is_file()):
            continue
        if path.name == HEADER and path.parent != folder:
            owned |= owned_files(path.parent)
        # Nobody edits an archive: one that differs is damaged.
        elif old or path.suffix == ".npz" or sha256(path) == recorded:
            owned.add(path)
    return owned


def edited_views(folder: Path) -> dict[str, str]:
    """The listed report, figures and LaTeX tables that somebody has edited, with their hashes as written."""
    header = read_header(folder)
    listed = header["files"] if header and header["format_version"] > 1 else {}
    return {
        name: recorded
        for name, recorded in listed.items()
        if is_view(name) and (folder / name).is_file() and sha256(folder / name) != recorded
    }


def is_view(name: str) -> bool:
    """Whether a file, named from a result's folder, is one that a result can draw again at any time."""
    return name == REPORT or (PureWindowsPath(name).parent.name in (FIGURES, LATEX) and stays_inside(name))


def stays_inside(name: str) -> bool:
    """Whether a listed name lies within its folder. A run.json may come from anyone."""
    path = PureWindowsPath(name)
    return not path.anchor and ".." not in path.parts


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
