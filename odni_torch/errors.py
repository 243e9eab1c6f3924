"""What the library raises and warns with. Each message names the cause and the remedy."""


class OdniError(Exception):
    """Base of every error that a user can put right."""


class InputError(OdniError, ValueError):
    """The data or an option cannot be used as given."""


class OdniWarning(UserWarning):
    """The result stands, but part of the input was set aside or needs a look."""


def require(condition: object, message: str) -> None:
    """Raise `InputError` unless `condition` holds."""
    if not condition:
        raise InputError(message)
