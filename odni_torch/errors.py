"""What the library raises and warns with. Each message names the cause and the remedy."""

from collections.abc import Sequence
from typing import Any


class OdniError(Exception):
    """Base of every error that a user can put right."""


class InputError(OdniError, ValueError):
    """The data or an option cannot be used as given."""


class OptionError(InputError, TypeError):
    """A function was given an option that it does not take."""


class SeveralColumnsError(InputError):
    """A file has several columns that may hold its values. A caller that knows what it wants picks from `titles`."""

    def __init__(self, message: str, titles: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.titles = list(titles)


class OdniWarning(UserWarning):
    """The result stands, but part of the input was set aside or needs a look."""


def require(condition: object, message: str) -> None:
    """Raise `InputError` unless `condition` holds."""
    if not condition:
        raise InputError(message)


def listed(names: Any, most: int = 12) -> str:
    """The first few of a sequence of names, for a message."""
    shown = ", ".join(map(str, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
