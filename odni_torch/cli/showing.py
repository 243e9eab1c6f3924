"""The report and figures that every command writes beside its tables."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from odni_torch.display import Viewable

Figures = Annotated[
    bool,
    Parameter(negative=(), help="Also write each figure as PNG, SVG and PDF, into the subfolder figures."),
]


def write_views(result: Viewable, stage: Path, figures: bool, **choices: Any) -> None:
    """Write report.html, and the figures if asked, into a staged folder."""
    result.report(stage / "report.html", **choices)
    if figures:
        result.save_figures(stage / "figures", **choices)


def print_written(out: Path) -> None:
    print(f"\nWrote {out}. Open {out / 'report.html'}")
