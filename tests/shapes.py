"""Holds every function of the package to the jaxtyping shapes in its annotations, while the tests run.

jaxtyping's own import hook would also wrap numba's kernels, and would check every other type on bad input that
the package must be left to refuse.
"""

import functools
import importlib
import inspect
import sys
from pathlib import Path
from types import UnionType
from typing import Union, get_args, get_origin

from jaxtyping import AbstractArray, jaxtyped

import odni_torch


def has_shape(hint):
    return (isinstance(hint, type) and issubclass(hint, AbstractArray)) or any(map(has_shape, get_args(hint)))


def fits(value, hint):
    parts = get_args(hint)
    if get_origin(hint) in (Union, UnionType):
        return any(fits(value, part) for part in parts)
    if get_origin(hint) is tuple and Ellipsis not in parts:
        return all(fits(*pair) for pair in zip(value, parts, strict=True))
    return isinstance(value, hint) if isinstance(hint, type) and hint is not float else True


def checked(function):
    hints = {name: hint for name, hint in function.__annotations__.items() if has_shape(hint)}
    if not hints:
        return function
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args, **keywords):
        result = function(*args, **keywords)
        values = signature.bind(*args, **keywords).arguments | {"return": result}
        with jaxtyped("context"):
            wrong = [name for name in hints if name in values and not fits(values[name], hints[name])]
        if wrong:
            seen = {name: getattr(values.get(name), "shape", None) for name in hints}
            raise AssertionError(
                f"{function.__module__}.{function.__qualname__}: {wrong} in {seen} break {hints}"
            )
        return result

    return call


def enforce_shapes():
    package = Path(odni_torch.__file__).parent
    replaced = {}
    for path in sorted(package.rglob("*.py")):
        if "from jaxtyping" not in path.read_text(encoding="utf-8"):
            continue
        module = importlib.import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
        defined = [
            value for value in vars(module).values() if getattr(value, "__module__", "") == module.__name__
        ]
        replaced |= {value: checked(value) for value in filter(inspect.isfunction, defined)}
        for kind in filter(inspect.isclass, defined):
            for name, method in list(vars(kind).items()):
                if inspect.isfunction(method):
                    setattr(kind, name, checked(method))
    for module in [module for name, module in sys.modules.items() if name.startswith("odni_torch.")]:
        for name, value in list(vars(module).items()):
            if inspect.isfunction(value):
                setattr(module, name, replaced.get(value, value))
