"""The result of a Monte Carlo study."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from odni_torch.analyses.studies import latex, words
from odni_torch.analyses.studies.columns import study_columns
from odni_torch.analyses.studies.tables import (
    differences_table,
    spread_table,
    summary_table,
)
from odni_torch.options.base import Whole, checked
from odni_torch.options.study import StudyOptions
from odni_torch.results import Column, Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MonteCarlo(Result):
    """How well each method recovered the true links.

    Attributes
    ----------
    runs
        One row per setting, method and run. Where `uses_true_graph`, the threshold is that of the best F1.
    example
        Run 0 of the first setting: each method's selected pairs and the true ones.
    example_assets
        The number of assets in that run.
    """

    kind = "monte_carlo"
    files = ("runs.csv", "summary.csv", "differences.csv", "example.csv", "summary.tex", "differences.tex")

    options: StudyOptions
    runs: pd.DataFrame
    example: pd.DataFrame
    example_assets: int

    def finding(self) -> str:
        """Which method recovers links best. It names none unless its paired differences exclude 0."""
        return words.finding(self.runs, self._summary, self.options)

    def summary(self) -> pd.DataFrame:
        """Means per setting and method, each with a 95% Monte Carlo interval in its `_low` and `_high` columns."""
        return self._summary.copy()

    def spread(self) -> pd.DataFrame:
        """How far single runs stray from the summary's means: their standard deviations, row for row."""
        return spread_table(self.runs, self.options)

    def differences(self) -> pd.DataFrame:
        """For each setting and pair of methods, the mean of `method` less `versus`, with 95% intervals.

        Both ran on the same markets, so these paired intervals are the ones to compare methods by.
        """
        return self._differences.copy()

    def to_latex(self, table: str | None = None, *, digits: int = 3, columns: Sequence[str] = ()) -> str:
        """The named one of `tables`, by default the summary, as LaTeX for the booktabs package.

        The summary and the differences give each figure with its interval, to `digits` decimals.
        """
        if columns or table not in (None, "summary", "differences"):
            return super().to_latex(table or "summary", digits=digits, columns=columns)
        rows = self._differences if table == "differences" else self._summary
        return latex.tabular(rows, self.options, checked("digits", digits, Whole))

    def columns(self) -> dict[str, Column]:
        return study_columns(self.options)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "runs": self.runs,
            "summary": self.summary(),
            "differences": self.differences(),
            "example": self.example,
        }

    def notes(self) -> list[str]:
        return [*super().notes(), *words.caveats(self._summary, self.options)]

    def facts(self) -> dict[str, Any]:
        return {"summary": self.summary(), "differences": self.differences()}

    def export(self, folder: Path) -> None:
        super().export(folder)
        (folder / "summary.tex").write_text(self.to_latex(), encoding="utf-8")
        (folder / "differences.tex").write_text(self.to_latex("differences"), encoding="utf-8")

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return summary_table(self.runs, self.options)

    @cached_property
    def _differences(self) -> pd.DataFrame:
        return differences_table(self.runs, self.options)
