"""Paths to the bytes of each table: folders, archives and compression."""

import bz2
import gzip
import hashlib
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa

from odni_torch.data.notes import label
from odni_torch.errors import InputError, require
from odni_torch.reading import limits
from odni_torch.results.ownership import owned_files, read_header

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq"}
_SUFFIXES |= {".dta", ".rda", ".rdata", ".rds", ".gz", ".bz2", ".xz", ".zst", ".zip"}
_UNPACKERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_PIECE = 2**22


@dataclass(frozen=True)
class Source:
    """One unpacked file. `where` starts its messages, and `stem` names its asset if nothing else does."""

    where: str
    stem: str
    data: bytes


def list_files(paths: Paths) -> dict[Path, bool]:
    """Each file once, in order, and whether it was named outright rather than found in a folder."""
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    files: dict[str, tuple[Path, bool]] = {}
    for given in paths:
        require(isinstance(given, str | os.PathLike), f"expected the path of a file, not {label(given)!r}.")
        path = Path(os.path.expanduser(given))  # noqa: PTH111  Path.expanduser raises on an unknown user.
        try:
            found = _tables_in(path) if path.is_dir() else [path]
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check the path.") from None
        require(
            found, f"{path}: this folder holds no CSV, Excel or Parquet file of data. Name one that does."
        )
        for file in found:
            files.setdefault(os.path.realpath(file), (file, file is path))
    require(files, "no file was given. Name a price file or a folder of them.")
    return dict(files.values())


def _tables_in(folder: Path) -> list[Path]:
    """The folder's table files, without those of a result that was written there. Simulated returns are data."""
    is_simulation = (read_header(folder) or {}).get("kind") == "simulation"
    ours = {path for path in owned_files(folder) if not (is_simulation and path.name.startswith("returns"))}
    return sorted(
        path for path in folder.iterdir() if _is_table(path) and path not in ours and path.is_file()
    )


def _is_table(path: PurePath) -> bool:
    # Excel's lock files start with ~$, and macOS leaves ._ twins.
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith((".", "~$"))


def read_bytes(path: Path) -> bytes:
    too_large = f"{path}: larger than the limit of {limits.MOST_BYTES // 2**30} GiB a file. Split it."
    try:
        require(path.stat().st_size <= limits.MOST_BYTES, too_large)
        require(path.is_file() or path.is_fifo(), f"{path}: not a file. Check the path.")
        with path.open("rb") as file:
            data = file.read() if path.is_file() else _read_up_to(file, limits.MOST_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    require(len(data) <= limits.MOST_BYTES, too_large)
    return data


def fingerprint(path: Path, data: bytes | None = None) -> dict[str, Any]:
    """What run.json records of an input file, whose bytes may be at hand already."""
    data = read_bytes(path) if data is None else data
    return {"path": str(path), "sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}


def unpack(path: Path, data: bytes) -> Iterator[Source]:
    """The file itself, or what it unpacks to. A zip archive counts as a folder."""
    where, stem = str(path), _stem(path)
    opener = next((opener for magic, opener in _UNPACKERS.items() if data.startswith(magic)), None)
    try:
        if opener:
            unpacked = _read_up_to(opener(io.BytesIO(data)), limits.unpacked_limit(len(data)))
            limits.require_unpacked(where, len(unpacked), len(data))
            yield Source(where, stem, unpacked)
        elif data.startswith(b"PK\x03\x04") and not _is_workbook(archive := open_archive(where, data)):
            members = [name for name in sorted(archive.namelist()) if _is_table(PurePath(name))]
            require(
                members, f"{where}: this archive holds no CSV, Excel or Parquet file. Check the download."
            )
            for name in members:
                with archive.open(name) as member:
                    unpacked = _read_up_to(member, limits.MOST_BYTES)
                yield Source(f"{where}/{label(name)}", _stem(PurePath(name)), unpacked)
        else:
            yield Source(where, stem, data)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{where}: cannot be unpacked ({error}). Fetch or save it again.") from None


def open_archive(where: str, data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    limits.require_unpacked(where, sum(member.file_size for member in archive.infolist()), len(data))
    return archive


def _is_workbook(archive: zipfile.ZipFile) -> bool:
    return bool({"[Content_Types].xml", "mimetype"} & set(archive.namelist()))


def _read_up_to(stream: Any, limit: int) -> bytes:
    """All of `stream`, or a little more than `limit` bytes of it."""
    data = io.BytesIO()
    while data.tell() <= limit and data.write(stream.read(_PIECE)):
        pass
    return data.getvalue()


def _stem(path: PurePath) -> str:
    """The name without its file suffixes, so that 0005.HK.csv.gz gives 0005.HK."""
    while path.suffix.lower() in _SUFFIXES:
        path = path.with_suffix("")
    return path.name
