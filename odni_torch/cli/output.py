"""How every command ends: it saves its result as one folder, then prints it as text or as JSON."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from odni_torch.errors import require
from odni_torch.options.exports import ExportOptions

if TYPE_CHECKING:
    import pandas as pd

    from odni_torch.results import Column, Provenance, Result

Switch = Annotated[bool, Parameter(negative=())]
Exports = Annotated[ExportOptions | None, Parameter(name="*", negative=())]
Json = Annotated[
    bool, Parameter(negative=(), help="Print one JSON object, with the finding, in place of text.")
]
ShowReturns = Annotated[
    bool, Parameter(negative=(), help="Put the figures of raw returns in report.html too.")
]

_MOST_READING_NOTES = 5


@dataclass(frozen=True)
class Output:
    """Where a command's result goes."""

    out: Path | None
    exports: ExportOptions | None = None
    json: bool = False
    show_returns: bool = False

    def check(self, kind: "type[Result]") -> None:
        """Refuse, before the work, a folder that could not take the result."""
        from odni_torch.results.folders import require_writable
        from odni_torch.results.ownership import REPORT

        exports = self.exports or ExportOptions()
        require(self.out or not exports.figures, "--figures needs a folder. Add --out DIR.")
        require(self.out or not exports.latex, "--latex needs a folder. Add --out DIR.")
        require(self.out or not self.show_returns, "--show-returns concerns the report. Add --out DIR.")
        if self.out is not None:
            require_writable(self.out, kind.kind, [*kind.files, kind.archive_name(), REPORT])

    def deliver(
        self,
        result: "Result",
        details: Callable[[], Sequence[str]] = tuple,
        *,
        choices: Mapping[str, Any] | None = None,
    ) -> None:
        """Save `result` with its report and print it. `details` gives the paragraphs that follow the finding.

        `choices` are those of the report and the figures.
        """
        from odni_torch.results.ownership import FIGURES, LATEX, REPORT

        exports = self.exports or ExportOptions()
        if self.out is not None:
            with result.saving(self.out) as stage:
                result.report(stage / REPORT, show_returns=self.show_returns, **choices or {})
                if exports.figures:
                    result.save_figures(
                        stage / FIGURES, bare=exports.bare, width=exports.width, **choices or {}
                    )
                if exports.latex:
                    result.save_latex(stage / LATEX)
        if self.json:
            for problem in result.problems:
                print(f"odni: {problem}", file=sys.stderr)
            print_json(result.record() | {"out": self.out})
            return
        provenance = result.provenance
        closing = f"Computed on {provenance.device}."
        closing += f" Wrote {self.out}. Open {self.out / REPORT}" if self.out else ""
        paragraphs = [result.finding(), *details(), "\n".join(result.notes()), _reading(provenance), closing]
        print(*filter(None, paragraphs), sep="\n\n")


def print_json(record: Mapping[str, Any]) -> None:
    from odni_torch.results.exports import to_json

    print(to_json(record, ascii_only=True))


def table_text(
    table: "pd.DataFrame", most: int = 15, digits: int = 3, *, columns: "Mapping[str, Column] | None" = None
) -> str:
    """The first rows of a table as a paragraph; nothing for an empty one.

    A result's `columns` give it the headings and formats of the page, and a key to what they mean.
    """
    from odni_torch.results.columns import cells, described

    if table.empty:
        return ""
    more = [f"... and {len(table) - most:,} more"] * (len(table) > most)
    columns = columns or {}
    shown = described(table.columns, columns).values()
    headings = [column.short or column.label for column in shown]
    text = cells(table.head(most), columns, digits).set_axis(headings, axis=1).to_string(index=False)
    key = [
        f"{heading}: {each.meaning}" for heading, each in zip(headings, shown, strict=True) if each.meaning
    ]
    return "\n".join([text, *more, *dict.fromkeys(key)])


def _reading(provenance: "Provenance") -> str:
    """How the files were read, in a few lines. What bears on the result comes before what does not."""
    notes = list(dict.fromkeys([*provenance.reading_notes[:1], *provenance.reading_warnings]))
    notes += [note for note in provenance.reading_notes if note not in notes]
    if len(notes) > _MOST_READING_NOTES:
        hidden = len(notes) - _MOST_READING_NOTES + 1
        notes[_MOST_READING_NOTES - 1 :] = [
            f"{hidden} more notes on the data are in odni inspect and the report."
        ]
    return "\n".join(notes)
