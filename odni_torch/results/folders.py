"""The one writer of result folders. A folder holds one whole result, and files that are not a run's stay.

A result is written into ``.odni-PID-TOKEN/new`` inside its folder. The files that it replaces are kept in
``old`` beside that, while the new ones move into place, run.json last. Until run.json has moved, a failure is
undone at once, and a killed run is undone by the next one. A lock keeps a second writer waiting meanwhile.
"""

import os
import re
import secrets
import shutil
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from odni_torch.errors import InputError, OdniWarning, listed, require
from odni_torch.results.exports import to_json
from odni_torch.results.ownership import (
    FIGURES,
    FORMAT_VERSION,
    HEADER,
    LATEX,
    archive_of,
    edited_views,
    is_view,
    owned_files,
    read_header,
    sha256,
    stays_inside,
)

# Release 0.1.0 named its stages with eight random characters.
_STAGE = re.compile(r"\.odni-(\d+-[0-9a-f]{8}|[a-z0-9_]{8})")
_LOCK = ".odni.lock"
# Later runs build on these kinds, so no other kind may take their folder.
_KEPT = {"monitor": "a monitor's history", "risk_model": "a saved risk model"}
# In seconds: how long a second writer waits for the first, and after how long it says so.
_PATIENCE, _SILENT_WAIT = 600, 5


@contextmanager
def locked(folder: str | Path) -> Iterator[None]:
    """Keep every other writer out of `folder`, in this process or another, until the block ends.

    Hold it from reading a result to saving its successor, so that no other run's work is lost in between. The
    holder may save, and may lock the folder again. A folder that is still empty afterwards is not left behind.
    """
    folder = Path(folder)
    with ExitStack() as stack:
        with _reporting_refusal(folder):
            nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
            require(nearest.is_dir(), f"{nearest} is a file, and results need a folder. Choose another path.")
            folder.mkdir(parents=True, exist_ok=True)
            stack.callback(_remove_empty, folder, until=nearest)
            stack.enter_context(_holding(folder, _PATIENCE))
        yield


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
        # An edited report or figure stays listed as it was written, so that later runs know it for the user's too.
        _write_header(new, {**header, "files": edited_views(folder) | files})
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

    The page, the figures and the LaTeX of a result's folder join its list of files, so that a rerun leaves none behind.
    One of those that was edited since is never replaced.
    """
    folder = Path(folder)
    home = folder.parent if folder.name in (FIGURES, LATEX) and read_header(folder.parent) else folder
    with locked(home), _staged(folder) as stage:
        yield stage
        staged = {(folder / name).relative_to(home).as_posix(): stage / name for name in _names_in(stage)}
        if edited := [home / name for name in edited_views(home) if name in staged]:
            raise InputError(
                f"{edited[0]} was edited since odni wrote it. Move it away, or choose another path."
            )
        views = {name: sha256(path) for name, path in staged.items() if is_view(name)}
        for name, path in staged.items():
            _move(path, home / name)
        header = read_header(home)
        if views and header and 1 < header["format_version"] <= FORMAT_VERSION:
            header["files"] |= views
            _write_header(stage, header)
            _move(stage / HEADER, home / HEADER)


def recover(folder: Path) -> None:
    """Undo whatever killed runs left in `folder`. A reader waits for no writer, and needs no right to write."""
    if _stages(folder):
        with suppress(OSError), _holding(folder, patience=0):
            pass


@contextmanager
def _holding(folder: Path, patience: float) -> Iterator[None]:
    """Hold the folder's lock. The system frees that of a killed run, so any stage that is found then is dead."""
    from filelock import FileLock  # only a writer waits for its import

    path = folder.resolve() / _LOCK
    lock = FileLock(path, is_singleton=True)
    if lock.is_locked:
        yield
        return
    try:
        held = lock.acquire(timeout=min(patience, _SILENT_WAIT))
    except TimeoutError:
        if patience <= _SILENT_WAIT:
            raise
        warnings.warn(
            f"Waiting for another odni run, which is writing to {folder}.", OdniWarning, stacklevel=2
        )
        held = lock.acquire(timeout=patience)
    with held:
        try:
            for stage in _stages(folder):
                with suppress(OSError):
                    _close(stage)
            yield
        finally:
            # Removed while it is held: a waiting writer notices that, and locks a new file.
            with suppress(OSError):
                path.unlink()


def _stages(folder: Path) -> list[Path]:
    return [path for path in folder.glob(".odni-*") if _STAGE.fullmatch(path.name)]


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    with locked(folder), _reporting_refusal(folder):
        # Not mkdtemp, whose owner-only rights would follow the files out on Windows.
        stage = folder / f".odni-{os.getpid()}-{secrets.token_hex(4)}"
        stage.mkdir()
        try:
            yield stage
        finally:
            _close(stage)


@contextmanager
def _reporting_refusal(folder: Path) -> Iterator[None]:
    """Turn the system's refusal to write into a message."""
    try:
        yield
    except TimeoutError as error:
        raise InputError(
            f"another odni run has been writing to {folder} for over {_PATIENCE // 60} minutes. "
            "Let it end, or choose another folder."
        ) from error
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
    earlier = read_header(folder) or {}
    earlier_kind = earlier.get("kind")
    require(
        earlier.get("format_version", 0) <= FORMAT_VERSION,
        f"{folder} was written by a newer release, and this one would replace it. "
        "Upgrade odni_torch, or choose another folder.",
    )
    # An archive opens without its run.json, so it counts as the folder's result too.
    held = earlier_kind or next((each for each in _KEPT if (folder / archive_of(each)).is_file()), None)
    if held in _KEPT and held != kind:
        raise InputError(
            f"{folder} holds {_KEPT[held]}, which this result would replace. "
            f"Give it a folder of its own, such as {folder / kind}."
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
        for name, written in header["files"].items():
            path = folder / name
            if (
                stays_inside(name)
                and not (new / name).exists()
                and path.is_file()
                and sha256(path) == written
            ):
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
