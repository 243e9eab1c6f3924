"""The HTML page: one file, with its scripts and data inside."""

import base64
import dataclasses
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from odni_torch import __version__
from odni_torch.report.charts import SHADES, Chart
from odni_torch.report.glossary import GLOSSARY

_ASSETS = Path(__file__).with_name("assets")
MOST_ROWS = 5000


@dataclass(frozen=True)
class Table:
    title: str
    rows: pd.DataFrame
    note: str = ""


@dataclass(frozen=True)
class Page:
    """What a report says besides its charts. `finding` leads with its headline; a notebook shows the first table.

    `record` is what run.json holds: options, versions and inputs. `explorer` is called only for a full page.
    `unseen` names the charts that would only repeat the explorer, or be empty.
    """

    title: str
    finding: Sequence[str]
    tables: list[Table]
    record: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    figures: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    reading: Sequence[str] = ()
    health: pd.DataFrame | None = None
    unseen: Sequence[str] = ()
    explorer: Callable[[], dict[str, Any]] | None = None


def render_page(page: Page, charts: dict[str, Chart]) -> str:
    charts = {name: chart for name, chart in charts.items() if name not in page.unseen}
    health = [] if page.health is None else [Table("Each series as read", _findings_first(page.health))]
    inputs = page.record.get("inputs", ())
    tables = [table for table in page.tables if len(table.rows)]
    data = {
        "charts": [chart.panels for chart in charts.values()],
        "tables": [table.rows.head(MOST_ROWS) for table in (*tables, *health)],
        "explorer": page.explorer and page.explorer(),
        "glossary": GLOSSARY,
        "shades": SHADES,
    }
    # The script is read where it lies: the Python side of plotly is slow to import, and has nothing to add.
    plotly = Path(find_spec("plotly").origin).with_name("package_data") / "plotly.min.js"  # type: ignore[union-attr,arg-type]
    return _template("page.html").render(
        page=page,
        charts=charts,
        tables=tables,
        health=health,
        most_rows=MOST_ROWS,
        inputs=[{**each, "name": each.get("name") or PurePath(each["path"]).name} for each in inputs],
        reading=[_without_folders(sentence, inputs) for sentence in page.reading],
        settings={name: list(_flat(value)) for name, value in page.record.items() if isinstance(value, dict)},
        data=plain(data),
        plotly=plotly.read_text(encoding="utf-8"),
        version=__version__,
    )


def render_notebook(page: Page, chart: Chart, picture: bytes) -> str:
    """Static HTML with no script, which every notebook viewer shows."""
    table = page.tables[0]
    return _template("notebook.html").render(
        page=page,
        chart=chart,
        picture=base64.b64encode(picture).decode(),
        table=table,
        rows=table.rows.head(10).to_html(index=False, na_rep="-", float_format="{:.3g}".format, border=0),
    )


def plain(value: Any) -> Any:
    """`value` as JSON's types. Five digits are more than a page shows, and keep it small."""
    if isinstance(value, float | np.floating):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, pd.DataFrame):
        return {str(name): plain(column) for name, column in value.items()}
    if dataclasses.is_dataclass(value) or isinstance(value, Mapping):
        return {
            key: plain(item) for key, item in (value if isinstance(value, Mapping) else vars(value)).items()
        }
    if isinstance(value, np.ndarray | pd.Series | pd.Index):
        if value.dtype.kind == "M":
            return pd.Index(value).astype(str).where(pd.notna(value), "").tolist()
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, np.datetime64):
        return str(pd.Timestamp(value))
    return value.item() if isinstance(value, np.generic) else None if value is pd.NA else str(value)


def day(label: Any) -> str:
    return str(label).removesuffix(" 00:00:00")


def sentences(text: str) -> list[str]:
    """The first sentence, as a headline, and the rest. Only for text whose first sentence holds no user's name."""
    return re.split(r"(?<=\.) ", text, maxsplit=1)


def _findings_first(health: pd.DataFrame) -> pd.DataFrame:
    return health[sorted(health, key=lambda name: name not in ("asset", "findings"))]


def _without_folders(sentence: str, inputs: Sequence[Mapping[str, Any]]) -> str:
    """A report is sent on, and where its files lay is the sender's own business."""
    folders = {str(PurePath(each["path"]).parent) for each in inputs if "path" in each} - {"."}
    for folder in sorted(folders, key=len, reverse=True):
        sentence = sentence.replace(folder + os.sep, "")
    return sentence


def _flat(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        elif value is not None and value not in ([], ()):
            yield (
                f"{prefix}{name}",
                ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value),
            )


@cache
def _template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True, trim_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.globals["asset"] = lambda file: (_ASSETS / file).read_text(encoding="utf-8")
    return templates.get_template(name)
