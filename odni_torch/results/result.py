"""The one kind of labelled result."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.sparse import sparray

from odni_torch.errors import OdniWarning, listed, require
from odni_torch.options.base import Count, checked
from odni_torch.results import latex
from odni_torch.results.archive import write_archive
from odni_torch.results.columns import Column
from odni_torch.results.exports import write_csv
from odni_torch.results.folders import adding, replacing
from odni_torch.results.ownership import FORMAT_VERSION, archive_of
from odni_torch.results.provenance import Provenance
from odni_torch.results.schemas import schema_of, to_fields

FIGURE_FORMATS = ("png", "svg", "pdf")
_MOST_LATEX_ROWS = 10_000
# From version 3, pandas copies a table's values only when one of its holders edits them.
_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """The answer to one question. Printing it gives the finding, and every table that it hands out is a copy.

    Attributes
    ----------
    options
        The options that it was computed with.
    provenance
        Its inputs, device and versions.
    problems
        Sentences on what was set aside or failed. The function that made the result warns of each.
    remarks
        Further sentences on how to read it.
    """

    # The name in run.json, and of its modules in `results.schemas`, `results.migrations` and `report.results`.
    kind: ClassVar[str]
    format_version: ClassVar[int] = FORMAT_VERSION
    # What `export` may write, so that a file in the way is noticed before the work.
    files: ClassVar[tuple[str, ...]] = ()

    options: Any
    provenance: Provenance = field(default_factory=Provenance)
    problems: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()

    def finding(self) -> str:
        """The answer, in plain sentences."""
        raise NotImplementedError

    def summary(self) -> pd.DataFrame | pd.Series:
        """The main figures."""
        raise NotImplementedError

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that `save` writes as CSV files, by name."""
        raise NotImplementedError

    def columns(self) -> dict[str, Column]:
        """The heading, meaning and format of its tables' columns, by name."""
        return {}

    def notes(self) -> list[str]:
        """What to look out for: the problems, then the remarks."""
        return [*self.problems, *self.remarks]

    def facts(self) -> dict[str, Any]:
        """What run.json and ``--json`` say besides the finding, the notes and the provenance."""
        return {"summary": self.summary()}

    def record(self) -> dict[str, Any]:
        """What run.json and ``--json`` hold."""
        provenance = {name: value for name, value in vars(self.provenance).items() if name != "health"}
        words = {"finding": self.finding(), "notes": self.notes(), "problems": self.problems}
        return {**self._identity(), **words, **self.facts(), "options": self.options, **provenance}

    def save(self, folder: str | Path) -> None:
        """Write the tables, run.json and the archive that `load` reads, in place of any result in `folder`.

        Files that no odni run wrote are never replaced, and a failure leaves the folder as it was.
        """
        with self.saving(folder):
            pass

    @contextmanager
    def saving(self, folder: str | Path) -> Iterator[Path]:
        """`save`, with any files that the block writes into the folder that it is given."""
        with replacing(folder, self.record()) as stage:
            write_archive(
                stage / self.archive_name(), self._identity(), to_fields(self, schema_of(self.kind))
            )
            self.export(stage)
            yield stage

    def for_storage(self) -> Self:
        """The result as it is stored. One that puts off some of its work until it is needed completes it here."""
        return self

    def export(self, folder: Path) -> None:
        """Write the files that other programs read into an empty folder."""
        for name, table in self.tables().items():
            write_csv(table, folder / f"{name}.csv")

    @classmethod
    def archive_name(cls) -> str:
        """The file that holds the whole result."""
        return archive_of(cls.kind)

    def to_latex(self, table: str | None = None, *, digits: int = 3, columns: Sequence[str] = ()) -> str:
        """The named one of `tables`, or the first, as LaTeX for the booktabs package.

        Names are escaped, and numbers have `digits` significant digits unless their column has its own format.
        `columns` picks from a table that is too wide for a page.
        """
        tables = self.tables()
        require(table is None or table in tables, f"table {table!r} is unknown. Use {', '.join(tables)}.")
        rows = tables[table or next(iter(tables))]
        wanted = [columns] if isinstance(columns, str) else list(columns)
        unknown = [name for name in wanted if name not in rows]
        require(not unknown, f"the table has no column {listed(unknown)}. Use {', '.join(map(str, rows))}.")
        return latex.table(rows[wanted] if wanted else rows, self.columns(), checked("digits", digits, Count))

    def save_latex(self, folder: str | Path, *, digits: int = 3) -> list[Path]:
        """Write the tables into `folder` as NAME.tex, and return the files.

        Empty tables are left out. So, with a warning, are those of over 10,000 rows, which `to_latex` still gives.
        """
        sizes = {name: len(rows) for name, rows in self.tables().items()}
        if too_long := [name for name, size in sizes.items() if size > _MOST_LATEX_ROWS]:
            message = f"Wrote no LaTeX for {listed(too_long)}: no paper holds over {_MOST_LATEX_ROWS:,} rows."
            warnings.warn(f"{message} Use the CSV files.", OdniWarning, stacklevel=2)
        files = {f"{name}.tex": name for name, size in sizes.items() if 0 < size <= _MOST_LATEX_ROWS}
        with adding(folder) as stage:
            for file, name in files.items():
                (stage / file).write_text(self.to_latex(name, digits=digits), encoding="utf-8")
        return [Path(folder, file) for file in files]

    def plot(self, figure: str | None = None, ax: Any = None, **choices: Any) -> Any:
        """Draw the named figure, or the first, and return its matplotlib axes: an array for several panels.

        Give `ax` to draw into your own axes, one for each panel. `choices` are the figure's own.
        """
        return _views().plot(self, figure, ax, choices)

    def report(
        self,
        path: str | Path = "report.html",
        *,
        health: pd.DataFrame | None = None,
        show_returns: bool | None = None,
        **choices: Any,
    ) -> Path:
        """Write the report: one HTML file that needs no network. `choices` are those of its figures.

        `health` replaces the table of each series as read. The page holds raw returns only if `show_returns` is
        set, or if ``returns=`` is among the choices.
        """
        return _views().write_report(self, Path(path), choices, health, show_returns)

    def save_figures(
        self,
        folder: str | Path,
        formats: str | Sequence[str] = FIGURE_FORMATS,
        *,
        bare: bool = False,
        width: float | None = None,
        **choices: Any,
    ) -> list[Path]:
        """Write every figure into `folder`, and return their files.

        `bare` figures are for a paper: their titles and captions go into captions.txt. `width` is in millimetres.
        It is 254 by default, or 90, a journal's column, for bare figures. Text keeps its size at any width.
        """
        return _views().write_figures(self, Path(folder), formats, choices, bare, width)

    def _identity(self) -> dict[str, Any]:
        return {"kind": self.kind, "format_version": self.format_version}

    def __getattribute__(self, name: str) -> Any:
        value = object.__getattribute__(self, name)
        return value if name.startswith("_") else _detached(value)

    def __repr__(self) -> str:
        return "\n".join([self.finding(), *self.notes()])

    def _repr_html_(self) -> str:
        return _views().notebook(self)


def _detached(value: Any) -> Any:
    """A copy of anything that its receiver could edit."""
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.copy(deep=not _COPIES_ON_WRITE)
    if isinstance(value, np.ndarray | sparray):
        return value.copy()
    if isinstance(value, dict):
        return {key: _detached(item) for key, item in value.items()}
    return copy.deepcopy(value) if isinstance(value, list | Provenance) else value


def _views() -> ModuleType:
    # Drawing loads on first use, so a result costs nothing until it is looked at.
    from odni_torch.report import views

    return views
