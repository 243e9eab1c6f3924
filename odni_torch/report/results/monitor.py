"""The report of a monitor."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.errors import require
from odni_torch.execution.output import versions
from odni_torch.monitoring.result import Monitor
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    Axis,
    Chart,
    Layer,
    Panel,
    rows,
    series,
    times,
)
from odni_torch.report.page import Page, Table, day

_MEANINGS = {
    "density": "Density: how connected the network is",
    "distance": "Distance: how much it changed in a day",
    "strength": "Strength: how much its links explain",
    "links": "Links that pass the significance test",
}
_LINES: dict[str, dict[str, Any]] = {
    "_floor": {"name": "Noise floor", "colour": GREY, "size": 0.6, "opacity": 0.6},
    "": {"name": "Indicator", "colour": BLUE},
    "_limit": {"name": "Alert level", "colour": ORANGE, "dash": "dash", "size": 1.3},
}
_MOST_ASSETS, _MOST_COLUMNS = 60, 250


def indicators_chart(result: Monitor, index: Any = None) -> Chart:
    table = result.indicators
    (x, axis), (heading, level) = times(table["date"]), _market(table, index)

    def alerts(values: pd.Series, column: str) -> Layer:
        on = np.flatnonzero(table.get(column, ()))
        return Layer("points", x[on], values.iloc[on], colour=RED, size=4, name="Alert")

    panels = [Panel(heading, [series(x, level, colour=INK), alerts(level, "alert")], axis, Axis("Level"))]
    measured = table.dropna(axis=1, how="all")
    for name in filter(measured.__contains__, _MEANINGS):
        layers = [
            series(x, table[name + end], **look) for end, look in _LINES.items() if name + end in measured
        ]
        layers.append(alerts(table[name], f"{name}_alert"))
        panels.append(Panel(_MEANINGS[name], layers, axis, Axis(name.capitalize())))
    caption = f"Each date uses the {result.options.days:,} days up to it."
    if result.options.floors:
        caption += " A floor is the same measure where there is nothing to find. An alert must clear it, and the past."
    return Chart("Rolling indicators against the market", caption, panels, height=140)


def _market(table: pd.DataFrame, index: Any) -> tuple[str, pd.Series]:
    if index is not None:
        level = pd.DataFrame(index).iloc[:, 0].reindex(table["date"])
        require(level.notna().any(), "index has none of the monitor's dates. Give its prices by date.")
        return "The index", level
    returns = table["market_return"].fillna(0)
    # Returns this large are not fractions, so they cannot be compounded.
    if returns.abs().mean() > 0.1:
        return "The market: the assets' mean return, summed", returns.cumsum()
    return "The market: the assets' mean return, compounded", 100 * np.exp(returns.cumsum() - returns.iloc[0])


def orders_chart(result: Monitor) -> Chart | None:
    """The monitor has only one date."""
    ranks, dates = result.ranks, result.indicators["date"]
    if len(dates) < 2:
        return None
    if result.options.method == "bayes":
        values = ranks["relative_order"]
        about = "1 is first in the network's order, upstream of the others, and 0 is last."
    else:
        sent = ranks.groupby("date")["sent"]
        values = (sent.rank() - 1) / (sent.transform("size") - 1)
        about = "Assets are ranked each day by the weight that they send: 1 sends most, and 0 least."
    step = -(-len(dates) // _MOST_COLUMNS)
    # Counted back from the end, so that the last column is the latest and is full.
    block = (len(dates) - 1 - pd.Index(dates).get_indexer(ranks["date"])) // step
    cells = values.groupby([ranks["asset"], block], sort=False).mean().unstack()
    cells = cells.reindex(columns=range((len(dates) - 1) // step, -1, -1))
    order = cells.mean(axis=1).sort_values(ascending=False).index
    if len(order) > _MOST_ASSETS:
        about += f" Of {len(order):,} assets, the {_MOST_ASSETS} highest on average are shown."
    order, (x, axis) = order[:_MOST_ASSETS], times(dates)
    z, x = cells.loc[order].to_numpy(), x[::-step][::-1]
    layer = Layer("cells", x, np.arange(len(order)), z=z, name="Relative order", size=1)
    about += f" A column is the mean of {step} dates." * (step > 1)
    about += " An asset is blank while it is not in the network." * bool(np.isnan(z).any())
    panel = Panel("", [layer], Axis(axis.label), rows(list(order), "Asset", 20))
    return Chart(
        "Who leads, over time", about, [panel], height=60 + max(min(24 * len(order), 240), 9.5 * len(order))
    )


FIGURES = {"indicators": indicators_chart, "orders": orders_chart}


def page(result: Monitor, health: pd.DataFrame | None = None, reading: Any = ()) -> Page:
    table, summary, options = result.indicators, result.summary(), result.options
    first, last = table["date"].iloc[0], table["date"].iloc[-1]
    latest = result.ranks[result.ranks["date"] == last]
    latest = latest.sort_values("relative_order" if options.method == "bayes" else "sent", ascending=False)
    finding = [result.finding()]
    if len(latest):
        role = "First in the order" if options.method == "bayes" else "Main senders"
        finding.append(f"{role} on {day(last)}: {', '.join(map(str, latest['asset'][:5]))}.")
    floors = summary.dropna(subset="mean_floor")
    if len(floors):
        means = (
            f"{each.indicator} {each.mean:.3g} against {each.mean_floor:.3g}" for each in floors.itertuples()
        )
        finding.append(f"Means beside their noise floors: {', '.join(means)}.")
    figures = {f"dates, {day(first)} to {day(last)}": len(table), "assets": result.ranks["asset"].nunique()}
    figures |= {"days in a window": options.days} | (
        {"dates on alert": table["alert"].sum()} if options.floors else {}
    )
    tables = [
        Table("Indicators", summary),
        Table("Alerts, the latest first", result.alerts[::-1] if options.floors else table[:0]),
        Table(f"Assets on {day(last)}", latest.drop(columns="date")),
        Table("The latest dates", table[::-1].head(250)),
    ]
    return Page(
        f"Network monitor ({'Bayesian network' if options.method == 'bayes' else 'ODNI'})",
        finding,
        tables,
        {
            "options": asdict(options) | {"window": options.days},
            "versions": versions(),
            "inputs": result.inputs,
        },
        figures={name: f"{value:,}" for name, value in figures.items()},
        notes=result.notes,
        reading=[*reading, *result.reuse],
        health=health,
    )
