"""The one writer of result folders. A folder holds one whole result, and files that are not a run's stay.

A result is written into ``.odni-PID-TOKEN/new`` inside its folder. The files that it replaces are kept in
``old`` beside that, while the new ones move into place, run.json last. Until run.json has moved, a failure is
undone at once, and a killed run is undone by the next one.
"""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from odni_torch.errors import InputError, listed, require
from odni_torch.results.exports import to_json
from odni_torch.results.ownership import HEADER, REPORT, owned_files, read_header, sha256, stays_inside

# Release 0.1.0 named its stages with eight random characters.
_STAGE = re.compile(r"\.odni-(?:(?P<process>\d+)-[0-9a-f]{8}|[a-z0-9_]{8})")
# These kinds hold what cannot be computed again, so no other kind may take their folder.
_HISTORIES = ("monitor",)
# In seconds. A network drive stamps files by its own clock.
_CLOCK_SLACK = 60


def require_writable(folder: str | Path, kind: str, names: Iterable[str] = ()) -> None:
    """Refuse, before any long work, a folder that cannot take a result of this kind with the files `names`."""
    folder = Path(folder)
    with _staged(folder):
        _replaceable(folder, kind, [*names, HEADER], set())


@contextmanager
def replacing(folder: str | Path, header: Mapping[str, Any]) -> Iterator[Path]:
    """Yield an empty folder. Once the block succeeds, its files replace the result in `folder`, all or none.

    `header` becomes run.json, with the list of files added. Files that it names as `inputs` are never touched.
    """
    folder = Path(folder)
    with _staged(folder) as stage:
        new = stage / "new"
        new.mkdir()
        yield new
        files = {name: sha256(new / name) for name in _names_in(new)}
        _write_header(new, {**header, "files": files})
        inputs = {each["sha256"] for each in header.get("inputs", ())}
        earlier = _replaceable(folder, header["kind"], [*files, HEADER], inputs)
        _keep_copies(earlier, folder, stage / "old")
        for path in earlier - {folder / name for name in (*files, HEADER)}:
            path.unlink()
        for name in (*files, HEADER):
            _move(new / name, folder / name)
    for path in earlier:
        _remove_empty(path.parent, until=folder)


@contextmanager
def adding(folder: str | Path) -> Iterator[Path]:
    """Yield an empty folder whose files then move into `folder`, for files that the caller asked for by name.

    The page and the figures of a result's folder join its list of files, so that a rerun leaves none behind.
    """
    folder = Path(folder)
    with _staged(folder) as stage:
        yield stage
        names = _names_in(stage)
        for name in names:
            _move(stage / name, folder / name)
        home = folder.parent if folder.name == "figures" else folder
        views = [folder / name for name in names if name == REPORT or home != folder]
        header = read_header(home)
        if views and header and header["format_version"] > 1:
            header["files"] |= {path.relative_to(home).as_posix(): sha256(path) for path in views}
            _write_header(stage, header)
            _move(stage / HEADER, home / HEADER)


def recover(folder: Path) -> None:
    """Undo and remove whatever killed runs left in `folder`."""
    for stage in folder.glob(".odni-*"):
        match = _STAGE.fullmatch(stage.name)
        with suppress(OSError):
            if match and not (match["process"] and _is_running(int(match["process"]), stage)):
                _close(stage)


def _is_running(process: int, stage: Path) -> bool:
    """A process that is younger than the stage only shares its number, as every run in a container does."""
    try:
        return psutil.Process(process).create_time() < stage.stat().st_mtime + _CLOCK_SLACK
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        require(nearest.is_dir(), f"{nearest} is a file, and results need a folder. Choose another path.")
        recover(folder)
        # Not mkdtemp, whose owner-only rights would follow the files out on Windows.
        stage = folder / f".odni-{os.getpid()}-{secrets.token_hex(4)}"
        stage.mkdir(parents=True)
        try:
            yield stage
        finally:
            _close(stage)
            _remove_empty(folder, until=nearest)
    except OSError as error:
        file = Path(error.filename2 or error.filename or folder)
        if (folder / file.name).is_file() and isinstance(error, PermissionError):
            raise InputError(
                f"{folder / file.name} cannot be replaced, so the folder is as it was. "
                "Close any program that has the file open, or choose another folder."
            ) from error
        raise InputError(f"{folder}: cannot write here ({error.strerror}). Choose another folder.") from error


def _replaceable(folder: Path, kind: str, names: list[str], inputs: set[str]) -> set[Path]:
    """The files of the earlier result, which the new one may remove. Refuses if other files are in its way."""
    earlier_kind = (read_header(folder) or {}).get("kind")
    require(
        earlier_kind == kind or earlier_kind not in _HISTORIES,
        f"{folder} holds a {earlier_kind}'s history, which this result would replace. "
        f"Give it a folder of its own, such as {folder / kind}.",
    )
    owned = owned_files(folder)
    read = {path for path in owned if inputs and sha256(path) in inputs}
    wanted = [folder / name for name in names]
    if clash := [path for path in wanted if path in read]:
        raise InputError(f"{clash[0]} is an input, and a result would replace it. Choose another folder.")
    if clash := [path for path in wanted if os.path.lexists(path) and path not in owned]:
        require(
            earlier_kind or not any(path.suffix == ".npz" for path in clash),
            f"{listed(clash, 3)} would be replaced, and no readable {HEADER} says that odni wrote them. Choose "
            f"another folder. If {folder} holds a result, odni.load(folder).save(other) rescues it.",
        )
        raise InputError(
            f"{listed(clash, 3)} would be replaced. odni keeps a file that it did not write, or that was edited "
            "since. Move it away, or choose another folder."
        )
    return owned - read


def _keep_copies(files: set[Path], folder: Path, old: Path) -> None:
    old.mkdir()
    for path in files:
        copy = old / path.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        try:
            copy.hardlink_to(path)
        except OSError:  # some drives have no hard links
            shutil.copy2(path, copy)


def _close(stage: Path) -> None:
    """Remove a stage. If its files had begun to move into place, but not all had, put the old ones back first."""
    folder, new, old = stage.parent, stage / "new", stage / "old"
    if old.is_dir() and (header := read_header(new)):
        for name in filter(stays_inside, header["files"]):
            if not (new / name).exists() and (folder / name).exists():
                _move(folder / name, new / name)
                _remove_empty((folder / name).parent, until=folder)
        for name in _names_in(old):
            if not (folder / name).exists():
                _move(old / name, folder / name)
        (new / HEADER).unlink()
    shutil.rmtree(stage, ignore_errors=True)


def _write_header(folder: Path, header: Mapping[str, Any]) -> None:
    # A file name that is not valid Unicode must not cost the result.
    (folder / HEADER).write_text(to_json(header) + "\n", encoding="utf-8", errors="replace")


def _names_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _move(path: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    path.replace(to)


def _remove_empty(folder: Path, until: Path) -> None:
    with suppress(OSError):
        while folder.absolute() != until.absolute():
            folder.rmdir()
            folder = folder.parent
