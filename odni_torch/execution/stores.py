"""Finished chunks on disk, so that a killed job resumes."""

import hashlib
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from odni_torch import __version__
from odni_torch.errors import InputError

Arrays = dict[str, np.ndarray]

FORMAT = 1
_ITEMS = "__items__"


class ChunkStore:
    """The chunks of one job, in a subfolder of `folder` that is named after the job.

    `job` is everything that the numbers depend on, as JSON can hold it: options, seed and a hash of the input.
    Another job, version or format gets another subfolder, so their chunks never mix. A chunk records the numbers
    of its items (runs, windows, surrogates), so a job may resume with another chunk size.
    """

    def __init__(self, folder: str | Path, job: Any) -> None:
        record = json.dumps([FORMAT, __version__, job], sort_keys=True, default=str)
        self.folder = Path(folder) / hashlib.sha256(record.encode()).hexdigest()[:24]

    def put(self, items: np.ndarray, arrays: Arrays) -> None:
        """Store a chunk whole or not at all."""
        path = self.folder / f"{items[0]:09}-{len(items)}.npz"
        # Not a temporary file, whose owner-only rights would keep a colleague from resuming the job.
        partial = path.with_suffix(f".{os.getpid()}.partial")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays, **{_ITEMS: items})
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            raise InputError(
                f"{self.folder}: cannot write here ({error.strerror}). Choose another folder."
            ) from error
        finally:
            with suppress(OSError):
                partial.unlink()

    def __iter__(self) -> Iterator[tuple[np.ndarray, Arrays]]:
        """The items and arrays of each stored chunk, with no item twice. A damaged chunk counts as not done."""
        seen: set[int] = set()
        for path in sorted(self.folder.glob("*.npz")):
            try:
                with path.open("rb") as file:
                    arrays = dict(np.load(file, allow_pickle=False))
                items = arrays.pop(_ITEMS)
            except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
                continue
            if seen.isdisjoint(items.tolist()):
                seen.update(items.tolist())
                yield items, arrays

    def clear(self) -> None:
        """Remove this job's chunks once its results are saved, and any that a killed job left half written."""
        for path in self.folder.parent.glob("*/*-*.*.partial"):
            writer = path.suffixes[-2][1:]
            if writer.isdigit() and not psutil.pid_exists(int(writer)):
                path.unlink(missing_ok=True)
        for path in (*self.folder.glob("*.npz"), *self.folder.glob("*.partial")):
            path.unlink(missing_ok=True)
        with suppress(OSError):  # other jobs' chunks and the user's files stay
            self.folder.rmdir()
            self.folder.parent.rmdir()
