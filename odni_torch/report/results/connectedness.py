"""The report of Diebold and Yilmaz's connectedness."""

import numpy as np
import pandas as pd

from odni_torch.analyses.connectedness import Connectedness
from odni_torch.report.charts import (
    BLUE,
    GREY,
    RED,
    Axis,
    Chart,
    Subplot,
    dots,
    rows,
    series,
    short,
    style,
    times,
    upright,
)
from odni_torch.report.matrices import matrix
from odni_torch.report.page import Column, Page, Table, sentences

_MOST_SERIES, _MOST_LINES = 40, 6
_COLUMNS = {
    "target": Column("Target", "The series whose forecast-error variance the row divides."),
    "to": Column(
        "To others",
        "Its shares of the other series' forecast-error variances, summed, in percent.",
        decimals=1,
    ),
    "from": Column(
        "From others",
        "The share of its forecast-error variance that goes with others, in percent.",
        decimals=1,
    ),
    "net": Column("Net", "To others, less from others.", decimals=1),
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
    shares = result.table.loc[assets, assets].mask(np.eye(len(assets), dtype=bool))
    caption = "The share of a target's forecast-error variance that goes with each source. Its own is blank."
    return matrix("The connectedness table", caption + _shown(result), shares, "Percent")


def rolling_chart(result: Connectedness) -> Chart | None:
    """It needs a rolling window."""
    if (rolling := result.rolling) is None:
        return None
    assets = list(_extremes(result, _MOST_LINES)["asset"])
    net = rolling.pivot(index="date", columns="asset", values="net")
    x, axis = times(net.index)
    subplots = []
    for number, asset in enumerate(assets):
        zero = series(x[[0, -1]], [0, 0], colour=GREY, dash="dot")
        line = series(x, net[asset], colour=style(number)["colour"])
        # One huge day can make the model explode for a few windows, which would flatten all the rest.
        low, high = net[asset].quantile([0.005, 0.995]).fillna(0)
        room = 0.15 * (high - low) + 1
        y = Axis("Net, points", (min(low, 0) - room, max(high, 0) + room))
        subplots.append(Subplot(short(asset, 40), [zero, line], axis, y))
    caption = "Above zero a series gives more than it takes. Brief spikes may run off the scale." + _shown(
        result, _MOST_LINES
    )
    return Chart("Net connectedness over time", caption, subplots, 2, 150)


FIGURES = {"total": total_chart, "net": net_chart, "table": table_chart, "rolling": rolling_chart}


def page(result: Connectedness) -> Page:
    tables = [Table("Each series, over all dates", result.summary(), "In percentage points.")]
    if len(table := result.table) <= _MOST_SERIES:
        note = "In percent. A row is a target, and sums to 100; a column is a source."
        # Numbered columns, since a series may have any name.
        columns = {f"source {place}": Column(str(name), decimals=1) for place, name in enumerate(table)}
        shares = table.set_axis(list(columns), axis=1).reset_index()
        tables.append(Table("The connectedness table", shares, note, columns=columns))
    figures = {
        "total connectedness": f"{result.overall:.2f}%",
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
