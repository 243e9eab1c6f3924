"""What all option classes share: the usual ranges, and the one check of them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from annotated_types import Ge, Gt, Le, Lt

from odni_torch.errors import InputError, require

Count = Annotated[int, Ge(1)]
Whole = Annotated[int, Ge(0)]
Seed = Annotated[int, Ge(0), Lt(2**63)]
Positive = Annotated[float, Gt(0), Lt(math.inf)]
NonNegative = Annotated[float, Ge(0), Lt(math.inf)]
Probability = Annotated[float, Gt(0), Lt(1)]
Share = Annotated[float, Gt(0), Le(1)]


@dataclass(frozen=True, kw_only=True)
class Options:
    """A frozen set of options. Flags, choices and annotated ranges are checked here; a subclass checks the rest."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            # Defaults need no check, so a default run never waits for pydantic to load.
            is_default = type(value) is type(field.default) and value == field.default
            if not is_default and _is_constrained(field.type):
                object.__setattr__(self, field.name, checked(field.name, value, field.type))

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> Self:
        """The options that `keywords` hold, such as a verb's ``locals()``."""
        return cls(**{field.name: keywords[field.name] for field in fields(cls) if field.name in keywords})

    def keywords(self) -> dict[str, Any]:
        """The options as a verb's keyword arguments."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def refuse(self, names: Iterable[str], where: str) -> None:
        """Refuse any of the options `names` that is set, since it would be ignored."""
        for name in names:
            require(
                getattr(self, name) == getattr(type(self), name),
                f"{name} has no effect {where}. Leave it out.",
            )


def checked(name: str, value: Any, annotation: Any) -> Any:
    """`value` as the plain Python type that `annotation` describes, or an error that names the option."""
    from pydantic import ValidationError

    try:
        return _adapter(annotation).validate_python(value)
    except ValidationError as error:
        rule = error.errors()[0]["msg"].removeprefix("Input should ").replace("valid integer", "whole number")
        raise InputError(
            f"{name} is {value!r}, and must {rule.replace('less than inf', 'finite')}."
        ) from None


def ascending(name: str, given: Any, annotation: Any) -> tuple[Any, ...]:
    """One value, several, or text with commas between them, as distinct checked numbers."""
    if isinstance(given, str):
        given = given.split(",")
    values = given if isinstance(given, Iterable) else [given]
    return tuple(sorted({checked(name, value, annotation) for value in values}))


@cache
def _adapter(annotation: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(annotation)


def _is_constrained(annotation: Any) -> bool:
    if annotation is bool or get_origin(annotation) in (Annotated, Literal):
        return True
    return any(map(_is_constrained, get_args(annotation)))
