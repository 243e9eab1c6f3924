"""From any result to its figures, its report and its notebook display."""

import dataclasses
import importlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from odni_torch.errors import InputError, require
from odni_torch.options.exports import ExportOptions
from odni_torch.report.charts import Chart
from odni_torch.report.page import Page, render_notebook, render_page
from odni_torch.results import Result
from odni_torch.results.folders import adding
from odni_torch.results.result import FIGURE_FORMATS

Choices = dict[str, Any]
_DPI, _JOURNAL_DPI = 200, 600


def charts(result: Result, choices: Choices, unseen: Sequence[str] = ()) -> Iterator[tuple[str, Chart]]:
    """Every figure that has something to show with these choices, by name."""
    for name, make in _view(result).FIGURES.items():
        if name not in unseen and (chart := _call(make, result, choices)) and not chart.empty:
            yield name, chart


def plot(result: Result, figure: str | None, ax: Any, choices: Choices) -> Any:
    from odni_torch.report import printing

    figures = _view(result).FIGURES
    require(figure is None or figure in figures, f"figure {figure!r} is unknown. Use {', '.join(figures)}.")
    names = [figure] if figure else list(figures)
    _check(choices, [figures[name] for name in names])
    reasons = []
    for name in names:
        if chart := _call(figures[name], result, choices):
            return printing.plot(chart, ax)
        reasons.append(chart.reason)
    raise InputError(f"there is nothing to draw in figure {names[0]!r}. {reasons[0]}")


def write_report(
    result: Result,
    path: Path,
    choices: Choices,
    health: pd.DataFrame | None = None,
    show_returns: bool | None = None,
) -> Path:
    """Charts of raw returns are left out unless `show_returns` is true, or is None and `returns` is a choice."""
    view = _view(result)
    _check(choices, [view.page, *view.FIGURES.values()])
    require(path.suffix in (".html", ".htm"), f"{path}: a report is a web page. End its name in .html.")
    page, provenance = page_of(result, choices), result.provenance
    if health is not None:
        require(isinstance(health, pd.DataFrame), "health must be a table, such as read_panel(...).health.")
        provenance = dataclasses.replace(provenance, health=health)
    if show_returns is None:
        show_returns = choices.get("returns") is not None
    drawn = dict(charts(result, choices, page.unseen))
    shown = {name: chart for name, chart in drawn.items() if show_returns or not chart.holds_returns}
    html = render_page(
        page, shown, provenance, [chart.title for name, chart in drawn.items() if name not in shown]
    )
    with adding(path.parent) as stage:
        # A file name that is not valid Unicode must not cost the report.
        (stage / path.name).write_text(html, encoding="utf-8", errors="replace")
    return path


def write_figures(
    result: Result,
    folder: Path,
    formats: str | Sequence[str],
    choices: Choices,
    bare: bool,
    width: float | None,
) -> list[Path]:
    from odni_torch.report import printing

    view, formats = _view(result), [formats] if isinstance(formats, str) else list(formats)
    _check(choices, [view.page, *view.FIGURES.values()])
    require(
        formats and set(formats) <= set(FIGURE_FORMATS),
        f"formats are {formats}. Use {', '.join(FIGURE_FORMATS)}.",
    )
    asked = ExportOptions(figures=True, bare=bare, width=width)
    files, captions, dpi = [], [], _JOURNAL_DPI if asked.bare else _DPI
    with adding(folder) as stage:
        for name, chart in charts(result, choices):
            paths: dict[str, Any] = {suffix: stage / f"{name}.{suffix}" for suffix in formats}
            if asked.bare:
                chart, words = chart.bare()
                captions.append(f"{name}: {words}\n")
            printing.save(chart, paths, dpi, asked.points)
            files += [folder / path.name for path in paths.values()]
        if captions:
            (stage / "captions.txt").write_text("\n".join(captions), encoding="utf-8")
    return sorted(files)


def notebook(result: Result) -> str:
    from odni_torch.report import printing

    chart = next((chart for _, chart in charts(result, {})), None)
    return render_notebook(page_of(result, {}), chart, printing.png(chart) if chart else b"")


def page_of(result: Result, choices: Choices) -> Page:
    """The result's own page, with the finding, notes, columns and options that every result has."""
    page = _call(_view(result).page, result, choices)
    return dataclasses.replace(
        page,
        finding=f"{result.finding()}\n{page.finding}",
        notes=result.notes(),
        columns={**result.columns(), **page.columns},
        settings={"options": result.options, **page.settings},
    )


def _view(result: Result) -> ModuleType:
    return importlib.import_module(f"odni_torch.report.results.{result.kind}")


def _parameters(function: Callable) -> list[str]:
    return list(inspect.signature(function).parameters)[1:]


def _call(function: Callable, result: Result, choices: Choices) -> Any:
    return function(result, **{name: choices[name] for name in _parameters(function) if name in choices})


def _check(choices: Choices, functions: list[Callable]) -> None:
    known = sorted({name for function in functions for name in _parameters(function)})
    for name in choices:
        require(
            name in known, f"unknown option {name}. " + (f"Use {', '.join(known)}." if known else "Drop it.")
        )
