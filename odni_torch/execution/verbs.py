"""What every public function that runs an analysis shares: its help, its progress bars and its warnings."""

import difflib
import inspect
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

from odni_torch.errors import OdniWarning, OptionError
from odni_torch.execution.progress import show_progress
from odni_torch.options.compute import ComputeOptions

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

_COMMON = """
Parameters
----------
returns
    A `Dataset`, or a data frame, array or tensor with a row per day and a column per asset. NaN is missing.
controls
    Series that links must beat as well as volatility: a table of returns or levels, or names of columns of
    `returns`, which then leave the analysis.
closes
    Trading hours: ``"indices"``, a file, or a mapping from each asset to its exchange's code or its hours,
    such as ``{"NKX": "XTKS", "BTC": "00:00-24:00 UTC"}``.
cross_sessions
    Let lags of intraday data reach across session breaks.
workers
    A number of workers to start on this machine, or `WorkerOptions` for a cluster. They never change the result.
progress
    Show progress bars on long work.
"""
_PARAMETERS = re.compile(r"^Parameters\n-+$(.*?)(?=\n+\w[\w ]*\n---|\Z)", re.DOTALL | re.MULTILINE)
_caller_reports = ContextVar("caller_reports", default=False)


def verb(*options: type) -> Callable[[Callable[Arguments, Answer]], Callable[Arguments, Answer]]:
    """Make a function a public verb.

    A parameter that its docstring leaves out is described as the classes `options` describe it. An unknown
    keyword is refused with the nearest known one, `progress` takes effect, and a result's `problems` warn.
    """

    def decorate(function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
        names = list(inspect.signature(function).parameters)

        @wraps(function)
        def call(*args: Arguments.args, **keywords: Arguments.kwargs) -> Answer:
            for unknown in keywords.keys() - set(names):
                choices = difflib.get_close_matches(unknown, names, n=1, cutoff=0.75) or names[1:]
                raise OptionError(
                    f"unknown option '{unknown}' for {function.__name__}. Use {', '.join(choices)}."
                )
            with show_progress(keywords.get("progress")), reporting_problems():  # type: ignore[arg-type]
                result = function(*args, **keywords)
            if not _caller_reports.get():
                for problem in getattr(result, "problems", ()):
                    warnings.warn(problem, OdniWarning, stacklevel=2)
            return result

        call.__doc__ = _completed(inspect.getdoc(function) or "", names, (*options, ComputeOptions))
        return call

    return decorate


@contextmanager
def reporting_problems() -> Iterator[None]:
    """Within this block verbs do not warn, since the caller passes their results' problems on."""
    token = _caller_reports.set(True)
    try:
        yield
    finally:
        _caller_reports.reset(token)


def _completed(docstring: str, names: list[str], options: tuple[type, ...]) -> str:
    """`docstring` with an entry for each of `names`, in order."""
    sources = [docstring, *(base.__doc__ or "" for each in options for base in each.__mro__), _COMMON]
    entries: dict[str, str] = {}
    for source in reversed(sources):
        if section := _PARAMETERS.search(inspect.cleandoc(source)):
            entries |= dict(re.findall(r"^(\w+).*\n((?: +.*\n?)+)", section[1], re.MULTILINE))
    described = "\n".join(f"{name}\n{entries[name].rstrip()}" for name in names if name in entries)
    return _PARAMETERS.sub(lambda _: f"Parameters\n----------\n{described}", docstring)
