"""The report of a Monte Carlo study."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.studies.columns import METHOD_NAMES
from odni_torch.analyses.studies.result import MonteCarlo
from odni_torch.analyses.studies.tables import is_linkless, setting_columns
from odni_torch.analyses.studies.words import ORACLE, starred
from odni_torch.errors import require
from odni_torch.report import rings
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    SKY,
    Axis,
    Chart,
    Layer,
    NoChart,
    Subplot,
    band,
    dots,
    rows,
    short,
    style,
)
from odni_torch.report.page import Page, Table
from odni_torch.simulation import asset_names

_MEASURES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "threshold": "Threshold"}
_MOST_PANELS, _MOST_SERIES, _MOST_RUNS, _MOST_SETTINGS = 8, 10, 200, 60


def comparison_chart(result: MonteCarlo) -> Chart | NoChart:
    """Each method's mean precision, recall and F1, or its share of false alarms, with their intervals."""
    if (table := _unswept(result, result.summary())).empty:
        return NoChart("The study's settings are all in the figure robustness.")
    # With one method the settings are compared, in one subplot.
    each, apart = ("label", "setting") if len(result.options.methods) > 1 else ("setting", "label")
    looks = {
        "precision": (SKY, "square", -0.22),
        "recall": (ORANGE, "diamond", 0.22),
        "f1": (INK, "circle", 0),
    }
    names = _MEASURES | {"any_false": "Runs with a false link"}
    title = "How well each method recovers the links"
    if linkless := is_linkless(table):
        looks, title = {"any_false": (BLUE, "circle", 0)}, "False alarms in markets with no links"
    order = table[each].unique()[:_MOST_SETTINGS]
    if each == "label" and not linkless:
        order = table.groupby(each)["f1"].mean().sort_values(ascending=False).index
    subplots = []
    for heading, part in list(table.groupby(apart, sort=False))[:_MOST_PANELS]:
        part, layers = part.set_index(each).reindex(order), []
        for name, (colour, symbol, shift) in looks.items():
            values = part[name], np.arange(len(order)) + shift, part[f"{name}_low"], part[f"{name}_high"]
            layers += dots(
                *values, name=names[name], colour=colour, symbol=symbol, size=7 if not shift else 5.5
            )
        x = Axis("Share of runs", (-0.005, 1.1 * table["any_false_high"].max()), percent=True)
        x = x if linkless else Axis("Mean over runs", (-0.02, 1.02))
        subplots.append(
            Subplot(
                short(heading, 48),
                layers,
                x,
                rows(list(order), "Method" if each == "label" else "Setting", 60),
            )
        )
    caption = _caption(result, table, "Bars are 95% Monte Carlo intervals.", len(subplots) * len(order))
    return Chart(title, caption, subplots, min(len(subplots), 2), 80 + 22 * len(order))


def precision_recall_chart(result: MonteCarlo) -> Chart | NoChart:
    """Each run's precision against its recall, by method."""
    runs = _unswept(result, result.runs).dropna(subset=["precision", "recall"])
    summary = (
        _unswept(result, result.summary()).groupby(["setting", "label"])[["recall", "precision"]].first()
    )
    subplots, labels = [], list(runs["label"].unique())
    for setting, part in list(runs.groupby("setting", sort=False))[:_MOST_PANELS]:
        layers, means = _contours(), []
        for label, own in part.groupby("label", sort=False):
            look, some = style(labels.index(label)), own.head(_MOST_RUNS)
            layers.append(Layer("points", some["recall"], some["precision"], size=3.5, opacity=0.3, **look))
            spot = [[value] for value in summary.loc[setting, label]]
            means.append(Layer("points", *spot, size=13, colour="#FFFFFF", symbol=look["symbol"]))
            means.append(Layer("points", *spot, size=10, name=label, **look))
        axes = Axis("Recall", (-0.02, 1.15)), Axis("Precision", (-0.02, 1.04))
        subplots.append(Subplot(short(setting, 52), layers + means[::2] + means[1::2], *axes))
    if not subplots:
        return NoChart("The markets have no links, or the study's settings are all in the figure robustness.")
    about = "Small marks are runs that selected a link, large marks are means, and curves join points of equal F1."
    caption = _caption(result, runs, about, len(subplots) * len(labels))
    return Chart(
        "Precision against recall", caption, subplots, min(len(subplots), 2), 280 if subplots[1:] else 400
    )


def _contours() -> list[Layer]:
    levels, layers = np.array([0.2, 0.4, 0.6, 0.8, 0.9]), []
    for f1 in levels:
        recall = np.geomspace(f1 / (2 - f1), 1, 60)
        layers.append(Layer("line", recall, f1 * recall / (2 * recall - f1), colour=PALE, size=0.8))
    text, ends = [f"F1 {f1:g}" for f1 in levels], (np.full(len(levels), 1.01), levels / (2 - levels))
    return [*layers, Layer("labels", *ends, text=text, angle=0 * levels, colour=GREY, size=8)]


def robustness_chart(result: MonteCarlo, grid: str | None = None) -> Chart | NoChart:
    """How recovery changes along each grid, or along the one named."""
    sweeps, summary, subplots = _sweeps(result), _labelled(result, result.summary()), []
    require(grid is None or grid in sweeps, f"grid {grid!r} is not drawn. Use {', '.join(sweeps) or 'none'}.")
    summary = summary.join(result.spread()[list(_MEASURES)].add_suffix("_spread"))
    runs, names = _labelled(result, result.runs[result.runs["run"] < _MOST_RUNS]), []
    for name in list(sweeps)[:_MOST_PANELS] if grid is None else [grid]:
        column, *others = sweeps[name]
        means, each = (
            table[table["grid"] == name].pipe(lambda own, by=others: own.assign(series=_series(own, by)))
            for table in (summary, runs)
        )
        names += [series for series in means["series"].unique() if series not in names]
        for measure, heading in _MEASURES.items():
            # Methods' thresholds are on different scales, so only the first method's are drawn.
            kept = means[means["method"] == means["method"].iloc[0]] if measure == "threshold" else means
            layers = []
            for series, own in kept.sort_values(column, kind="stable").groupby("series", sort=False):
                layers += _sweep(
                    own, each[each["series"] == series], column, measure, style(names.index(series))
                )
            y = Axis(heading, None if measure == "threshold" else (-0.03, 1.03))
            subplots.append(Subplot("", layers, Axis(column.replace("_", " ").capitalize()), y))
    about = (
        "Dots are runs and lines their means. A band spans one standard deviation of the runs on each side."
    )
    caption = _caption(result, summary, about)
    if not subplots:
        return NoChart("No grid runs through the values of a numeric option.")
    return Chart("How recovery depends on the setting", caption, subplots, 4, 155)


def _sweep(
    means: pd.DataFrame, runs: pd.DataFrame, column: str, measure: str, look: dict[str, Any]
) -> list[Layer]:
    x, y, colour = means[column].astype(float), means[measure], look["colour"]
    spread = means[f"{measure}_spread"]
    # Runs fan out a little, so that they do not hide one another.
    jitter = (runs["run"] * 0.618 % 1 - 0.5) * 0.3 * x.diff().min()
    return [
        Layer(
            "points", runs[column].astype(float) + jitter, runs[measure], size=2.2, opacity=0.3, colour=colour
        ),
        band(x, y - spread, y + spread, colour=colour, opacity=0.15),
        Layer("line", x, y, colour=colour, size=1.5),
        Layer("points", x, y, size=5, name=means["series"].iloc[0], **look),
    ]


def recovery_chart(result: MonteCarlo, method: str | None = None) -> Chart | NoChart:
    """The first run's true links beside those that the first methods, or the one named, recover."""
    options, example = result.options, result.example
    require(
        method in (None, *options.methods),
        f"method {method!r} was not run. Use {', '.join(options.methods)}.",
    )
    if example.empty:
        return NoChart("The first run has no links, and no method found any.")
    labels = _labelled(result, result.runs.drop_duplicates("method")).set_index("method")["label"]
    methods = [method] if method else options.methods[:3]
    found = {labels[name]: example[(example["method"] == name) & example["selected"]] for name in methods}
    true = example[example["true"]].drop_duplicates(["source", "target"])
    assets = pd.Index(asset_names(result.example_assets))
    oracle = f" {ORACLE}" * any(label.endswith("*") for label in found)
    return rings.recovery(assets, true, found, f"The first run of the first setting.{oracle}")


FIGURES = {
    "comparison": comparison_chart,
    "precision_recall": precision_recall_chart,
    "robustness": robustness_chart,
    "recovery": recovery_chart,
}


def page(result: MonteCarlo) -> Page:
    options = result.options
    figures = {
        "methods": len(options.methods),
        "settings": len(options.settings),
        "runs per setting": options.runs,
    }
    columns = result.columns()
    summary = _named(result.summary()).assign(method=starred)

    def shown(table: pd.DataFrame) -> pd.DataFrame:
        return table[table.columns.intersection(list(columns))].dropna(axis=1, how="all")

    paired = "Each figure is the method's less the other's, on the same markets."
    return Page(
        "Monte Carlo study",
        [
            Table("Means by setting and method", shown(summary)),
            Table("Differences between methods", shown(_named(result.differences())), paired),
        ],
        figures={name: f"{value:,}" for name, value in figures.items() if value > 1},
    )


def _named(table: pd.DataFrame) -> pd.DataFrame:
    """With the methods called as the finding calls them."""
    names = {
        end: table[end].astype(str).replace(METHOD_NAMES) for end in ("method", "versus") if end in table
    }
    return table.assign(**names)


def _labelled(result: MonteCarlo, table: pd.DataFrame) -> pd.DataFrame:
    """With each row's method and setting in words."""
    names = _named(table)["method"].map(lambda name: short(name, 34))
    table = table.assign(label=starred(table.assign(method=names)), setting="")
    for name, grid in result.options.grids.items():
        own = table["grid"] == name
        columns = [setting_columns(result.options)[option] for option in grid]
        table.loc[own, "setting"] = _values(table[own], columns)
    return table


def _values(table: pd.DataFrame, columns: list[str]) -> Any:
    words = [f"{column.replace('_', ' ')} " + table[column].astype(str) for column in columns]
    return words[0].str.cat(words[1:], sep=", ") if words[1:] else words[0] if words else ""


def _series(table: pd.DataFrame, others: list[str]) -> pd.Series:
    return table["label"] + ", " + _values(table, others) if others else table["label"]


def _sweeps(result: MonteCarlo) -> dict[str, list[str]]:
    """The grids that read as lines, each with its longest option's column first."""
    options, sweeps = result.options, {}
    for name, grid in options.grids.items():
        order = sorted(grid, key=lambda option: -len(grid[option]))
        values = grid[order[0]] if order else []
        lines = len(options.methods) * np.prod([len(grid[option]) for option in order[1:]])
        linked = result.runs.loc[result.runs["grid"] == name, "true_links"].any()
        if linked and len(values) > 2 and lines <= _MOST_SERIES and all(isinstance(x, Real) for x in values):
            sweeps[name] = [setting_columns(options)[option] for option in order]
    return sweeps


def _unswept(result: MonteCarlo, table: pd.DataFrame) -> pd.DataFrame:
    return _labelled(result, table[~table["grid"].isin(list(_sweeps(result)))] if "grid" in table else table)


def _caption(result: MonteCarlo, table: pd.DataFrame, about: str, room: float = np.inf) -> str:
    parts = [f"Runs per setting: {result.options.runs:,}.", about]
    if len(table.drop_duplicates(["label", "setting"])) > room:
        parts.append("Only the first settings are shown; the table has them all.")
    return " ".join(parts + [ORACLE] * bool(table["uses_true_graph"].any()))
