"""Config files: finding them, and reading them into option classes."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from odni_torch.errors import InputError, require

Options = TypeVar("Options")


def shipped_studies() -> dict[str, Path]:
    """The configs that come with the package, by name."""
    package = Path(__file__).resolve().parents[1]
    # A wheel holds them inside the package, and a clone beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_config(config: str | Path) -> Path:
    """The file `config`, or else the shipped study of that name."""
    path = Path(config)
    if path.exists() and not path.is_dir():
        return path
    shipped = shipped_studies()
    require(
        str(config) in shipped,
        f"{config}: no such file. Check the path, or name a shipped study: {', '.join(shipped)}.",
    )
    return shipped[str(config)]


def read_toml(path: str | Path) -> dict[str, Any]:
    """The tables of a TOML file."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise InputError(f"{path}: not UTF-8 TOML: {error}") from None


def from_table(cls: type[Options], table: Mapping[str, Any], where: str) -> Options:
    """Build an option class, nested ones included, from a TOML table. `where` starts any message."""
    import pydantic

    try:
        return pydantic.TypeAdapter(cls).validate_python(table, extra="forbid")
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        if fault["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
            raise InputError(f"{where}: unknown key '{key}'. Check its spelling.") from None
        reason = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"{where}: {key}: {reason}" if key else f"{where}: {reason}") from None
