"""The report of Diebold and Yilmaz's connectedness."""

import numpy as np
import pandas as pd

from odni_torch.report.charts import (
    BLUE,
    GREY,
    RED,
    Axis,
    Chart,
    Layer,
    Subplot,
    dots,
    rows,
    series,
    short,
    style,
    times,
    upright,
)
from odni_torch.report.page import Column, Page, Table, sentences
from odni_torch.spillovers import Connectedness

_MOST_SERIES, _MOST_LINES = 40, 6
_COLUMNS = {
    "to": Column(
        "To others", "Its shares of the other series' forecast-error variances, summed, in percent."
    ),
    "from": Column(
        "From others", "The share of its forecast-error variance that goes with others, in percent."
    ),
    "net": Column("Net", "To others, less from others."),
}


def total_chart(result: Connectedness) -> Chart | None:
    """It needs a rolling window."""
    if result.options.window is None:
        return None
    total = result.total
    x, axis = times(total.index)
    floor = np.full(len(x), result.window_floor)
    layers = [
        series(x, floor, name="Unrelated series", colour=GREY, dash="dot"),
        series(x, total, name="Total connectedness", colour=BLUE),
    ]
    caption = f"Each date uses the {result.options.window:,} dates up to it."
    return Chart("Total connectedness over time", caption, [Subplot("", layers, axis, Axis("Percent"))])


def net_chart(result: Connectedness) -> Chart:
    nodes = _extremes(result, _MOST_SERIES)
    y, names = np.arange(len(nodes)), rows(list(nodes["asset"]), "", 20)
    net = [upright(0, len(nodes)), *dots(nodes["net"], y, 0, nodes["net"], name="Net", colour=GREY)]
    both = [
        *dots(nodes["to"], y, name="To the others", colour=RED),
        *dots(nodes["from"], y, name="From the others", colour=BLUE, symbol="diamond"),
    ]
    subplots = [
        Subplot("Given less taken", net, Axis("Percentage points"), names),
        Subplot("Given and taken", both, Axis("Percentage points"), names),
    ]
    caption = "Over all dates. What a series gives is summed over the others, so it can pass 100."
    return Chart("Who gives and who takes", caption + _shown(result), subplots, 2, 90 + 14 * len(nodes))


def table_chart(result: Connectedness) -> Chart:
    assets = list(_extremes(result, _MOST_SERIES)["asset"])
    shares = result.table.loc[assets, assets].to_numpy(copy=True)
    np.fill_diagonal(shares, np.nan)
    places = np.arange(len(assets))
    cells = Layer("cells", places, places, z=shares, name="Percent", size=np.nanmax(shares))
    sources = Axis("Source", names=[short(name) for name in assets], turned=True)
    caption = "The share of a target's forecast-error variance that goes with each source. Its own is blank."
    subplot = Subplot("", [cells], sources, rows(assets, "Target", 20))
    return Chart("The connectedness table", caption + _shown(result), [subplot], height=200 + 8 * len(assets))


def rolling_chart(result: Connectedness) -> Chart | None:
    """It needs a rolling window."""
    if result.options.window is None:
        return None
    assets = list(_extremes(result, _MOST_LINES)["asset"])
    net = result.rolling.pivot(index="date", columns="asset", values="net")
    x, axis = times(net.index)
    subplots = []
    for number, asset in enumerate(assets):
        zero = series(x[[0, -1]], [0, 0], colour=GREY, dash="dot")
        line = series(x, net[asset], colour=style(number)["colour"])
        subplots.append(Subplot(short(asset, 40), [zero, line], axis, Axis("Net, points")))
    caption = "Above zero a series gives more than it takes." + _shown(result, _MOST_LINES)
    return Chart("Net connectedness over time", caption, subplots, 2, 150)


FIGURES = {"total": total_chart, "net": net_chart, "table": table_chart, "rolling": rolling_chart}


def page(result: Connectedness) -> Page:
    tables = [Table("Each series, over all dates", result.summary(), "In percentage points.")]
    if len(table := result.table) <= _MOST_SERIES:
        note = "In percent. A row is a target, and sums to 100; a column is a source."
        # Numbered columns, since a series may have any name.
        columns = {f"source {place}": Column(str(name)) for place, name in enumerate(table)}
        shares = table.set_axis(list(columns), axis=1).reset_index()
        tables.append(Table("The connectedness table", shares, note, columns=columns))
    figures = {
        "total connectedness": f"{result.overall:.1f}%",
        "for unrelated series": f"{result.floor:.1f}%",
        "series": f"{len(table):,}",
        "dates": f"{len(result.dates):,}",
    }
    return Page(
        "Connectedness (Diebold and Yilmaz)",
        sentences(result.finding()),
        tables,
        figures=figures,
        columns=_COLUMNS,
    )


def _extremes(result: Connectedness, most: int) -> pd.DataFrame:
    nodes = result.summary()
    return nodes if len(nodes) <= most else pd.concat([nodes.head(most // 2), nodes.tail(most // 2)])


def _shown(result: Connectedness, most: int = _MOST_SERIES) -> str:
    total = len(result.table)
    return f" Of {total:,} series, the {most // 2} largest net givers and takers are shown." * (total > most)
