"""What every result can show. Drawing loads on first use, so a result costs nothing until it is looked at."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

FORMATS = ("png", "svg", "pdf")


class Viewable:
    """Figures, a report and a notebook display. docs/reports.md lists each result's figures and choices."""

    # The module of `report.results` that knows this result.
    _view: ClassVar[str]

    def plot(self, figure: str | None = None, ax: Any = None, **choices: Any) -> Any:
        """Draw the named figure, or the first, and return its matplotlib axes: an array for several panels.

        Give `ax` to draw into your own axes, one for each panel.
        """
        return _views().plot(self, figure, ax, choices)

    def report(self, path: str | Path = "report.html", **choices: Any) -> Path:
        """Write the report: one HTML file that needs no network."""
        return _views().write_report(self, Path(path), choices)

    def save_figures(
        self, folder: str | Path, formats: str | Sequence[str] = FORMATS, **choices: Any
    ) -> list[Path]:
        """Write every figure into `folder`, and return the files."""
        return _views().write_figures(self, Path(folder), formats, choices)

    def _repr_html_(self) -> str:
        return _views().notebook(self)


def _views() -> ModuleType:
    from odni_torch.report import views

    return views
