"""The entry point: finds the commands, and turns a user's error into one message."""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cyclopts import App, CycloptsError, Parameter

from odni_torch import __version__
from odni_torch.cli import commands
from odni_torch.errors import OdniError, OdniWarning
from odni_torch.execution.startup import brief_spinning


def build_app() -> App:
    app = App(
        name="odni",
        help="Learn whose extreme moves trigger whose.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
    )
    for module in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{module.name}").command
        # Markdown reflows the options' help, but its parser would slow the bare `odni --help`.
        app.command(command, name=module.name, help_format="markdown")
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends with exit status 2 and no traceback."""
    from odni_torch.execution.progress import show_progress
    from odni_torch.execution.verbs import reporting_problems

    # A console that cannot show a name, as under cp1252, gets its escapes.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with (
            brief_spinning(),
            _fewer_collections(),
            show_progress(),
            reporting_problems(),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("always", OdniWarning)
            warnings.showwarning = lambda message, *_: print(f"odni: {message}", file=sys.stderr)
            build_app()(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except (OdniError, CycloptsError) as error:
        print(f"odni: {error}", file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Loading torch and pandas makes millions of objects and no garbage, and looking for it takes 0.3 s."""
    # For the same reason, exit need not look for it: that takes another 0.4 s.
    atexit.register(gc.freeze)
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
