"""From any result to its figures, its report and its notebook display."""

import importlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from odni_torch.display import FORMATS, Viewable
from odni_torch.errors import InputError, require
from odni_torch.execution.output import staged
from odni_torch.report.charts import Chart
from odni_torch.report.page import render_notebook, render_page

Choices = dict[str, Any]


def charts(result: Viewable, choices: Choices) -> Iterator[tuple[str, Chart]]:
    """Every figure that the result and the choices allow, by name."""
    for name, make in _view(result).FIGURES.items():
        if chart := _call(make, result, choices):
            yield name, chart


def plot(result: Viewable, figure: str | None, ax: Any, choices: Choices) -> Any:
    from odni_torch.report import printing

    figures = _view(result).FIGURES
    require(figure is None or figure in figures, f"figure {figure!r} is unknown. Use {', '.join(figures)}.")
    makers = [figures[figure]] if figure else list(figures.values())
    _check(choices, makers)
    for make in makers:
        if chart := _call(make, result, choices):
            return printing.plot(chart, ax)
    raise InputError(f"there is nothing to draw in figure {figure!r}. {inspect.getdoc(makers[0])}")


def write_report(result: Viewable, path: Path, choices: Choices) -> Path:
    view = _view(result)
    _check(choices, [view.page, *view.FIGURES.values()])
    require(path.suffix in (".html", ".htm"), f"{path}: a report is a web page. End its name in .html.")
    html = render_page(_call(view.page, result, choices), dict(charts(result, choices)))
    with staged(path.parent) as stage:
        # A file name that is not valid Unicode must not cost the report.
        (stage / path.name).write_text(html, encoding="utf-8", errors="replace")
    return path


def write_figures(
    result: Viewable, folder: Path, formats: str | Sequence[str], choices: Choices
) -> list[Path]:
    from odni_torch.report import printing

    view, formats = _view(result), [formats] if isinstance(formats, str) else list(formats)
    _check(choices, [view.page, *view.FIGURES.values()])
    require(formats and set(formats) <= set(FORMATS), f"formats are {formats}. Use {', '.join(FORMATS)}.")
    with staged(folder) as stage:
        for name, chart in charts(result, choices):
            printing.save(chart, {suffix: stage / f"{name}.{suffix}" for suffix in formats})
        return sorted(folder / path.name for path in stage.iterdir())


def notebook(result: Viewable) -> str:
    from odni_torch.report import printing

    _, chart = next(charts(result, {}))
    return render_notebook(_view(result).page(result), chart, printing.png(chart))


def _view(result: Viewable) -> ModuleType:
    return importlib.import_module(f"odni_torch.report.results.{result._view}")


def _parameters(function: Callable) -> list[str]:
    return list(inspect.signature(function).parameters)[1:]


def _call(function: Callable, result: Viewable, choices: Choices) -> Any:
    return function(result, **{name: choices[name] for name in _parameters(function) if name in choices})


def _check(choices: Choices, functions: list[Callable]) -> None:
    known = sorted({name for function in functions for name in _parameters(function)})
    for name in choices:
        require(
            name in known, f"unknown option {name}. " + (f"Use {', '.join(known)}." if known else "Drop it.")
        )
