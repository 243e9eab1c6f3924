"""The HTML page: one file, with its scripts and data inside."""

import base64
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from odni_torch import __version__
from odni_torch.report.charts import SHADES, Chart
from odni_torch.report.glossary import GLOSSARY, HEALTH
from odni_torch.report.plain import TABLE_DIGITS, plain
from odni_torch.report.spans import Measure, Span
from odni_torch.report.tables import Table, in_words
from odni_torch.results import Provenance
from odni_torch.results.columns import NAMES, Column, cells, day, holds_numbers
from odni_torch.results.exports import to_json

__all__ = ["Column", "Measure", "Page", "Span", "Table", "day", "render_notebook", "render_page"]

_ASSETS = Path(__file__).with_name("assets")
_STATIC_ROWS = 10
_LEADING_SENTENCES = 3
_FLAG = re.compile(r"(?<![\w-])--[a-z]")
# A full stop before a small letter, or in "U.S.", "Inc." or "St.", belongs to a name.
_SENTENCE_END = re.compile(
    r"(?<=\.)(?<!\.[^\W\d]\.)(?<!Inc\.)(?<!Corp\.)(?<!Co\.)(?<!Ltd\.)(?<!St\.) (?![a-z(])"
)


@dataclass(frozen=True)
class Page:
    """What a report says besides its charts. A notebook shows the first table.

    `views.page_of` gives every page its result's finding, notes, columns and options. A kind's own `finding`,
    `columns` and `settings` (sets of options by heading) add to those.

    The first three sentences of the finding lead the page, and any others follow `figures`, its few main numbers.
    `front` are short tables that stand with them, on the first printed sheet, and need no script. `unseen` names
    the charts and tables that only a notebook or a file shows. `explorer` is called only for a full page.
    """

    title: str
    tables: list[Table]
    _: KW_ONLY
    finding: str = ""
    figures: Mapping[str, str] = field(default_factory=dict)
    front: Sequence[Table] = ()
    columns: Mapping[str, Column] = field(default_factory=dict)
    notes: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    unseen: Sequence[str] = ()
    span: Span | None = None
    explorer: Callable[[], dict[str, Any]] | None = None
    explorer_last: bool = False

    @property
    def lead(self) -> list[str]:
        """The headline, and at most two more sentences."""
        return sentences(self.finding)[:_LEADING_SENTENCES]

    @property
    def details(self) -> list[str]:
        """The rest of the finding, line by line: the sentences of one line belong together."""
        rest = self.finding
        for sentence in self.lead:
            rest = rest.lstrip().removeprefix(sentence)
        return [line.strip() for line in rest.splitlines() if line.strip()]

    @property
    def cautions(self) -> list[str]:
        """The notes, without the advice on flags that ends some of them. Most readers cannot run the command."""
        split = filter(None, map(sentences, self.notes))
        return [
            " ".join([first, *(each for each in rest if not _FLAG.search(each))]) for first, *rest in split
        ]

    @property
    def advice(self) -> list[str]:
        """The whole of the notes that `cautions` cuts short."""
        return [note for note in self.notes if any(map(_FLAG.search, sentences(note)[1:]))]


def render_page(
    page: Page, charts: dict[str, Chart], provenance: Provenance, withheld: Sequence[str] = ()
) -> str:
    """`withheld` are the titles of the charts that were left out because they hold raw returns."""
    charts = {name: chart.without_empty() for name, chart in charts.items()}
    health = [] if provenance.health is None else [_health_table(provenance.health)]
    tables = [table for table in page.tables if len(table.rows) and table.title not in page.unseen]
    every_table = [_table_data(table, page) for table in (*tables, *health)]
    front = [table for table in page.front if len(table.rows)]
    explorer = page.explorer and page.explorer()
    data = {
        "tables": every_table,
        "span": page.span and page.span.data(),
        "explorer": explorer,
        "shades": SHADES,
        "name_columns": NAMES,
    }
    run = {"device": provenance.device, "controls": provenance.controls, **provenance.versions}
    settings = json.loads(to_json({**page.settings, "reading": provenance.reading, "run": run}))
    return _template("page.html").render(
        page=page,
        charts=charts,
        tables=tables,
        front=[(table, _static_rows(table, page)) for table in front],
        health=health,
        withheld=withheld,
        glossary=_glossary(
            [
                *(_columns(table, page) for table in front),
                *(each["columns"] for each in (explorer, *every_table) if each),
            ]
        ),
        inputs=provenance.inputs,
        reading=provenance.reading_notes,
        settings={name: list(_flat(value)) for name, value in settings.items() if value},
        data=plain(data, TABLE_DIGITS) | {"charts": plain([chart.subplots for chart in charts.values()])},
        plotly=_plotly() if charts else "",
        version=__version__,
    )


def render_notebook(page: Page, chart: Chart | None, picture: bytes) -> str:
    """Static HTML with no script, which every notebook viewer shows."""
    table = next((each for each in (*page.front, *page.tables) if len(each.rows)), None)
    return _template("notebook.html").render(
        page=page,
        chart=chart,
        picture=base64.b64encode(picture).decode(),
        table=table,
        rows=table and _static_rows(table, page),
    )


def sentences(text: str) -> list[str]:
    """Each sentence of a text."""
    return [sentence for line in text.splitlines() for sentence in _SENTENCE_END.split(line) if sentence]


def _columns(table: Table, page: Page) -> dict[str, Column]:
    return table.described({**GLOSSARY, **page.columns})


def _table_data(table: Table, page: Page) -> dict[str, Any]:
    columns = _columns(table, page)
    return {
        "columns": columns,
        "rows": in_words(table.held, columns),
        "total": len(table.rows),
        "printed_if": table.printed_if,
        "extents": page.span and page.span.extents(table),
    }


def _glossary(tables: list[dict[str, Column]]) -> dict[str, str]:
    """Each heading's meaning, in the order of the tables."""
    meanings: dict[str, dict[str, None]] = {}
    for column in (column for columns in tables for column in columns.values() if column.meaning):
        meanings.setdefault(column.label, {})[column.meaning] = None
    return {label: " ".join(each) for label, each in meanings.items()}


def _static_rows(table: Table, page: Page) -> str:
    """A table's first rows as plain HTML."""
    columns, rows = _columns(table, page), table.rows.head(_STATIC_ROWS)
    return _template("table.html").render(
        columns=columns.values(),
        rows=cells(rows, columns).to_numpy(),
        is_number=[holds_numbers(values) for _, values in rows.items()],
        total=len(table.rows),
    )


def _health_table(health: pd.DataFrame) -> Table:
    """Findings come first, and a fault that no series has gets no column.

    Paper holds only the first rows, so series with bad values come before those that merely start late.
    """
    faults = [name for name in ("suspected_splits", "non_positive", "infinite", "missing") if name in health]
    health = health.sort_values(faults, ascending=False, kind="stable")
    names = [name for name in health if name == "findings" or not health[name].isin([0, ""]).all()]
    names.sort(key=lambda name: name not in ("asset", "findings"))
    printed_if = "findings" if "findings" in health else None
    return Table("Each series as read", health[names], columns=HEALTH, printed_if=printed_if)


def _flat(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        elif value is not None and value not in ([], ()):
            yield (
                f"{prefix}{name}",
                ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value),
            )


def _plotly() -> str:
    from plotly.offline import get_plotlyjs  # a notebook, or a page without figures, does without

    return get_plotlyjs()


@cache
def _template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.globals["asset"] = lambda file: (_ASSETS / file).read_text(encoding="utf-8")
    return templates.get_template(name)
