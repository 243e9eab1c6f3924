"""The user's own functions in a study: their names, and what stands in for their version."""

import hashlib
import importlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from odni_torch.errors import InputError

Function = Callable[..., Any]


def name_of(function: str | Function) -> str:
    if isinstance(function, str):
        return function
    inner = getattr(function, "func", function)  # a functools.partial goes by its function's name
    return getattr(inner, "__name__", type(inner).__name__)


def is_importable_name(name: str) -> bool:
    """Whether `name` has the form module:function."""
    module, _, function = name.partition(":")
    return bool(module and function)


def imported(name: str, role: str) -> Function:
    """The function that ``module:function`` names. `role` starts any message."""
    module, _, function = name.partition(":")
    try:
        return getattr(importlib.import_module(module), function)
    except Exception as error:
        raise InputError(f"{role} {name}: {type(error).__name__}: {error}. Check that it imports.") from error


def fingerprint(function: Function, answer: np.ndarray) -> str:
    """A digest of the function's module and one of its answers, so that an edit starts a study afresh."""
    text = ""
    with suppress(TypeError, OSError):
        text = inspect.getsource(inspect.getmodule(function))  # type: ignore[arg-type]
    # Another device or thread count changes the last bits, which must not void finished work.
    mantissa, exponent = np.frexp(np.nan_to_num(answer))
    return hashlib.sha256(text.encode() + np.ldexp(mantissa.round(3), exponent).tobytes()).hexdigest()
