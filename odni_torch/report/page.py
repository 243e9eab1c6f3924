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
from odni_torch.report.plain import day, plain
from odni_torch.report.spans import Measure, Span
from odni_torch.report.tables import MOST_ROWS, Column, Table, in_words
from odni_torch.results import Provenance
from odni_torch.results.exports import to_json

__all__ = ["Column", "Measure", "Page", "Span", "Table", "day", "render_notebook", "render_page", "sentences"]

_ASSETS = Path(__file__).with_name("assets")
_NOTEBOOK_ROWS = 10


@dataclass(frozen=True)
class Page:
    """What a report says besides its charts. `finding` leads with its headline; a notebook shows the first table.

    `figures` are the few numbers under the finding. `columns` describe the columns of all the tables. `settings`
    are sets of options by heading. `unseen` names the charts and tables that only a notebook or a file shows.
    `explorer` is called only for a full page.
    """

    title: str
    finding: Sequence[str]
    tables: list[Table]
    _: KW_ONLY
    figures: Mapping[str, str] = field(default_factory=dict)
    columns: Mapping[str, Column] = field(default_factory=dict)
    notes: Sequence[str] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    unseen: Sequence[str] = ()
    span: Span | None = None
    explorer: Callable[[], dict[str, Any]] | None = None
    explorer_last: bool = False


def render_page(page: Page, charts: dict[str, Chart], provenance: Provenance) -> str:
    charts = {name: chart.without_empty() for name, chart in charts.items()}
    health = [] if provenance.health is None else [_health_table(provenance.health)]
    tables = [table for table in page.tables if len(table.rows) and table.title not in page.unseen]
    every_table = [_table_data(table, page) for table in (*tables, *health)]
    explorer = page.explorer and page.explorer()
    data = {
        "charts": [chart.subplots for chart in charts.values()],
        "tables": every_table,
        "span": page.span and page.span.data(),
        "explorer": explorer,
        "shades": SHADES,
    }
    run = {"device": provenance.device, "controls": provenance.controls, **provenance.versions}
    settings = json.loads(to_json({**page.settings, "reading": provenance.reading, "run": run}))
    return _template("page.html").render(
        page=page,
        charts=charts,
        tables=tables,
        health=health,
        most_rows=MOST_ROWS,
        glossary=_glossary([each["columns"] for each in (explorer, *every_table) if each]),
        inputs=provenance.inputs,
        reading=provenance.reading_notes,
        settings={name: list(_flat(value)) for name, value in settings.items() if value},
        data=plain(data),
        plotly=_plotly() if charts else "",
        version=__version__,
    )


def render_notebook(page: Page, chart: Chart | None, picture: bytes) -> str:
    """Static HTML with no script, which every notebook viewer shows."""
    table = next((each for each in page.tables if len(each.rows)), None)
    return _template("notebook.html").render(
        page=page,
        chart=chart,
        picture=base64.b64encode(picture).decode(),
        table=table,
        most_rows=_NOTEBOOK_ROWS,
        rows=table and _static_rows(table, page),
    )


def sentences(text: str) -> list[str]:
    """The first sentence, as a headline, and then each paragraph of the rest."""
    first, *others = filter(None, text.splitlines())
    # A full stop before a small letter, or in "U.S.", "Inc." or "Corp.", belongs to a name.
    end = r"(?<=\.)(?<!\.\w\.)(?<!Inc\.)(?<!Corp\.)(?<!Co\.)(?<!Ltd\.) (?![a-z(])"
    return [*re.split(end, first, maxsplit=1), *others]


def _table_data(table: Table, page: Page) -> dict[str, Any]:
    columns = table.described({**GLOSSARY, **page.columns})
    return {
        "columns": columns,
        "rows": in_words(table.rows.head(MOST_ROWS), columns),
        "extents": page.span and page.span.extents(table),
    }


def _glossary(tables: list[dict[str, Column]]) -> dict[str, str]:
    """Each heading's meaning, in the order of the tables."""
    meanings: dict[str, dict[str, None]] = {}
    for column in (column for columns in tables for column in columns.values() if column.meaning):
        meanings.setdefault(column.label, {})[column.meaning] = None
    return {label: " ".join(each) for label, each in meanings.items()}


def _static_rows(table: Table, page: Page) -> str:
    columns = table.described({**GLOSSARY, **page.columns})
    rows = in_words(table.rows.head(_NOTEBOOK_ROWS), columns)
    for name, column in columns.items():
        if column.percent:
            rows[name] = rows[name].map("{:.2%}".format, na_action="ignore")
        elif column.decimals is not None:
            rows[name] = rows[name].map(f"{{:.{column.decimals}f}}".format, na_action="ignore")
    rows = rows.set_axis([column.label for column in columns.values()], axis=1)
    return rows.to_html(index=False, na_rep="-", float_format="{:.3g}".format, border=0)


def _health_table(health: pd.DataFrame) -> Table:
    """Findings come first, and a fault that no series has gets no column."""
    names = [name for name in health if not health[name].isin([0, ""]).all()]
    names.sort(key=lambda name: name not in ("asset", "findings"))
    return Table("Each series as read", health[names], columns=HEALTH)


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
