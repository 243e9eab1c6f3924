"""Compiling sequential loops with numba. Nothing here loads torch."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """A decorator that compiles a function with numba's `options`, such as ``fastmath``.

    The function releases the GIL, so that threads scale, and divides as NumPy does. Its machine code is kept beside
    the package or in the user's cache folder; where neither can be written, each process compiles it again.
    """
    # Once a callee is inlined, the compiler can drop the reference counts of the arrays that it is given.
    chosen: dict[str, Any] = {"nogil": True, "error_model": "numpy", "forceinline": True} | options

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, njit(function, cache=True, **chosen))
        except RuntimeError:
            return cast(Function, njit(function, **chosen))

    return decorate
