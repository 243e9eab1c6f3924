"""Progress bars, silent unless the caller asks for them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

_shown = ContextVar("progress", default=False)


@contextmanager
def show_progress(shown: bool | None = True) -> Iterator[None]:
    """Within this block, work that lasts over two seconds shows a bar with a time estimate on stderr.

    None keeps the setting of the enclosing block.
    """
    token = _shown.set(_shown.get() if shown is None else shown)
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def progress_bar(total: int, label: str | None) -> "Iterator[tqdm]":
    """A bar over `total` steps. A bar with no label, or inside another, stays hidden."""
    from tqdm import tqdm  # not at the top, which `odni --help` would pay for

    visible = _shown.get() and label is not None
    # A log file keeps every update, and cannot erase the bar, which must therefore end its line.
    logged = visible and not sys.stderr.isatty()
    pause = 10 if logged else 0.5
    bar = tqdm(total=total, desc=label, disable=not visible, delay=2, mininterval=pause, leave=logged)
    with bar, show_progress(_shown.get() and not visible):
        yield bar
