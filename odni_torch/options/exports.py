"""What is written beside a result for a paper: its figures, and its tables as LaTeX."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from odni_torch.options.base import Options

# In millimetres: a page's figure, and one column of a journal.
_USUAL_WIDTH, _COLUMN_WIDTH = 254, 90


@dataclass(frozen=True, kw_only=True)
class ExportOptions(Options):
    """Files that a command also writes.

    Parameters
    ----------
    figures
        Also write each figure as PNG, SVG and PDF, into the subfolder figures.
    bare
        Write the figures for a paper: a column wide, with their titles and captions in captions.txt.
    width
        Width of the figures in millimetres. The default is 254, or 90 for bare ones.
    latex
        Also write each table as LaTeX, into the subfolder latex.
    """

    figures: bool = False
    bare: bool = False
    width: Annotated[float, Ge(60), Le(600)] | None = None
    latex: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bare or self.width:
            object.__setattr__(self, "figures", True)

    @property
    def points(self) -> float:
        """The figures' width in points."""
        return (self.width or (_COLUMN_WIDTH if self.bare else _USUAL_WIDTH)) * 72 / 25.4
