"""What each kind of result stores: a module for each kind, whose `SCHEMA` gives the type of every field.

A field is stored under its name, without a leading underscore. A nested dict describes a dataclass within
the result, or each of several. Option classes and `Provenance` are public, and are stored under their own
keywords. No class is ever named in a file, so classes may be renamed and moved freely.

To add, rename or reshape a field, change it in the schema, and have the kind's module in
`odni_torch.results.migrations` give it to what earlier releases stored.
"""

import dataclasses
import importlib
from collections.abc import Callable, Mapping
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from odni_torch.options.base import Options
from odni_torch.results.provenance import Provenance

Fields = dict[str, Any]

# The fields of every result.
RESULT = {"options": Options, "provenance": Provenance, "problems": tuple, "remarks": tuple}
# What a result may keep of its market.
MEANING = {"kind": str, "assumed": bool}
STEP = {"unit": str, "seconds": float | None}
# As ``field(default=None, metadata=NOT_STORED)``: what a result holds in memory alone, such as raw returns.
NOT_STORED = {"stored": False}


def schema_of(kind: str) -> Fields:
    return importlib.import_module(f"{__name__}.{kind}").SCHEMA


def attributes(record: Any) -> dict[str, str]:
    """The attributes of a dataclass, by the names under which they are stored."""
    stored = [field.name for field in dataclasses.fields(record) if field.metadata.get("stored", True)]
    return {name.lstrip("_"): name for name in stored}


def record_in(hint: Any) -> type | None:
    """The dataclass within a type hint, such as ``Hours | None`` or ``dict[float, Monitor]``."""
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return hint
    return next(filter(None, map(record_in, get_args(hint))), None)


def to_fields(value: Any, schema: Any) -> Any:
    """`value` with plain dicts in place of its dataclasses."""
    if dataclasses.is_dataclass(value):
        value = value.for_storage() if hasattr(value, "for_storage") else value
        names = attributes(value)
        declared = _declared(schema, names, type(value))
        return {name: to_fields(vars(value)[names[name]], declared.get(name)) for name in names}
    return _each(value, lambda item: to_fields(item, schema))


def from_fields(hint: Any, value: Any, schema: Any) -> Any:
    """Undo `to_fields`. Classes come from the type `hint` alone, so a file cannot ask for one."""
    record = record_in(hint)
    if record is None or value is None:
        return value
    if record not in _alternatives(hint):
        return _each(value, lambda item: from_fields(record, item, schema))
    names, hints = attributes(record), get_type_hints(record)
    declared = _declared(schema, value, record)
    built = {
        names[name]: from_fields(hints[names[name]], item, declared.get(name)) for name, item in value.items()
    }
    return record(**built)


def _declared(schema: Any, names: Mapping[str, Any], record: type) -> Fields:
    """The schema of a record with these fields. They must match, so that no default stands in for stored data."""
    if issubclass(record, Options | Provenance):
        return {}
    declared = schema if isinstance(schema, dict) else {}
    if differing := sorted(names.keys() ^ declared.keys()):
        raise TypeError(f"{record.__name__} and its schema in {__name__} differ in the fields {differing}")
    return declared


def _each(value: Any, change: Callable[[Any], Any]) -> Any:
    """A container with each of its items changed; anything else as it is."""
    if isinstance(value, dict):
        return {key: change(item) for key, item in value.items()}
    if isinstance(value, list):
        return [change(item) for item in value]
    return tuple(map(change, value)) if isinstance(value, tuple) else value


def _alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
