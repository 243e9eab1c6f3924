"""Writing results so that a failure or Ctrl-C leaves earlier ones whole."""

import json
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from platform import python_version
from typing import Any

import pandas as pd

from odni_torch import __version__
from odni_torch.errors import InputError, require

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def require_folder(folder: str | Path) -> None:
    """Refuse, before any long work, an output folder that a file stands in the way of."""
    nearest = next(path for path in (Path(folder), *Path(folder).absolute().parents) if path.exists())
    require(nearest.is_dir(), f"{nearest} is a file, and results need a folder. Choose another path.")


@contextmanager
def staged(folder: str | Path, keep: Iterable[str | Path | None] = ()) -> Iterator[Path]:
    """Yield an empty folder whose files move into `folder` together once the block succeeds.

    Other files in `folder` are the user's, and stay. So do the files in `keep`, such as the inputs.
    """
    folder = Path(folder)
    require_folder(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".odni-", dir=folder) as stage:
            yield Path(stage)
            moves = {p: folder / p.relative_to(stage) for p in Path(stage).rglob("*") if p.is_file()}
            inputs = {Path(path).resolve() for path in keep if path is not None}
            for final in moves.values():
                require(
                    final.resolve() not in inputs,
                    f"{final} is an input, and a result would replace it. Choose another folder.",
                )
                require(not final.is_dir(), f"{final} is a folder where a file belongs. Move it away.")
                final.parent.mkdir(parents=True, exist_ok=True)
            with _uninterrupted():
                for written, final in moves.items():
                    written.replace(final)
    except OSError as error:
        raise InputError(f"{folder}: cannot write here ({error.strerror}). Choose another folder.") from error


@contextmanager
def _uninterrupted() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def write_csv(table: pd.DataFrame, path: str | Path, *, index: bool = False) -> None:
    """Write a table whose names and text cells stay text in a spreadsheet."""
    safe = table.copy(deep=False)
    for column in safe.select_dtypes(["object", "string", "category"]):
        safe[column] = safe[column].astype("category").map(as_text, na_action="ignore")
    safe = safe.rename(columns=as_text, index=as_text if index else None)
    safe.rename_axis(index=as_text).to_csv(path, index=index, lineterminator="\n")


def write_json(record: Any, path: str | Path) -> None:
    """Write indented UTF-8 JSON; paths and dates become strings."""
    text = json.dumps(record, indent=2, ensure_ascii=False, default=str)
    Path(path).write_text(text + "\n", encoding="utf-8")


_version = cache(metadata.version)


def versions() -> dict[str, str]:
    """The versions that a result depends on."""
    libraries = {name: _version(name) for name in ("torch", "numpy", "pandas", "scipy")}
    return {"odni_torch": __version__, "python": python_version(), **libraries}
