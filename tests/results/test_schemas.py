"""Each kind of result stores what its schema declares."""

import dataclasses
import pkgutil
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

import pytest

import odni_torch as odni
from odni_torch.options.base import Options
from odni_torch.results import Provenance, schemas
from odni_torch.results.loading import KINDS

DECLARED = [module.name for module in pkgutil.iter_modules(schemas.__path__) if module.name in KINDS]


def plain_types(hint):
    """The types that a hint allows, without their parameters, shapes and ranges."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return set().union(*map(plain_types, parts))
    if origin is Literal:
        return set(map(type, parts))
    if origin is Annotated:
        return plain_types(parts[0])
    return {NoneType if hint is None else getattr(hint, "array_type", origin or hint)}


def described(record):
    """The schema that the fields of a dataclass call for."""
    hints, schema = get_type_hints(record), {}
    for name, attribute in schemas.attributes(record).items():
        inner = schemas.record_in(hints[attribute])
        if inner is None:
            schema[name] = plain_types(hints[attribute])
        elif issubclass(inner, Options | Provenance):
            schema[name] = {Options if issubclass(inner, Options) else Provenance}
        else:
            schema[name] = described(inner)
    return schema


def declared(schema):
    return {
        name: declared(each) if isinstance(each, dict) else plain_types(each) for name, each in schema.items()
    }


@pytest.mark.parametrize("kind", DECLARED)
def test_a_results_fields_are_those_of_its_schema(kind):
    assert described(getattr(odni, KINDS[kind])) == declared(schemas.schema_of(kind))


@dataclasses.dataclass
class Part:
    _size: int
    cache: object = dataclasses.field(default=None, metadata=schemas.NOT_STORED)


@dataclasses.dataclass
class Whole:
    one: Part | None
    named: dict[str, Part]
    several: tuple[Part, ...]


PART = {"size": int}
WHOLE = {"one": PART, "named": PART, "several": PART}


@pytest.mark.parametrize("one", [None, Part(1)], ids=["absent", "present"])
def test_records_come_back_from_plain_dicts(one):
    fields = schemas.to_fields(Whole(one, {"a": Part(2, cache="private")}, (Part(3),)), WHOLE)
    assert fields == {"one": one and {"size": 1}, "named": {"a": {"size": 2}}, "several": ({"size": 3},)}
    assert schemas.from_fields(Whole, fields, WHOLE) == Whole(one, {"a": Part(2)}, (Part(3),))


def test_a_field_that_no_schema_declares_is_never_dropped_in_silence():
    with pytest.raises(TypeError, match=r"Part and its schema .* \['size'\]"):
        schemas.to_fields(Whole(Part(1), {}, ()), WHOLE | {"one": {}})
