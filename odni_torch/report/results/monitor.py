"""The report of a monitor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.monitor import Monitor
from odni_torch.analyses.monitor.alerts import STRESS, alert_possible
from odni_torch.analyses.monitor.columns import NAMES
from odni_torch.data.notes import count
from odni_torch.errors import require
from odni_torch.report.charts import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    RED,
    Axis,
    Chart,
    Layer,
    NoChart,
    Subplot,
    rows,
    series,
    shade,
    times,
)
from odni_torch.report.page import Measure, Page, Span, Table, day

_TITLES = {
    "breadth": "Breadth: the share of recent moves that were extreme falls",
    "triggered_share": "Triggered share: extreme moves that follow other assets'",
    "density": "Density: how connected the network is",
    "distance": "Distance: how much it changed in a day",
    "strength": "Strength: how much its links explain",
    "links": "Links that pass the significance test",
}
_LINES: dict[str, dict[str, Any]] = {
    "_floor": {"name": "Noise floor", "colour": GREY, "size": 0.6, "opacity": 0.6},
    "": {"name": "Indicator", "colour": BLUE},
    "_limit": {"name": "Alert level", "colour": ORANGE, "size": 1.0},
}
_MOST_ASSETS, _MOST_COLUMNS, _SHORTCUTS = 60, 250, 6


def indicators_chart(result: Monitor, index: Any = None, connectedness: Any = None) -> Chart:
    table = result.indicators
    (x, axis), measured = times(table["date"]), table.dropna(axis=1, how="all")
    blind = shade(x, ~alert_possible(table), name="No alert possible")
    alerts = shade(x, table["alert"], RED, 0.25, name="Alert")
    subplots = [market_subplot(result, index, [blind, alerts])]
    for name in _shown(result):
        lines = [
            series(x, table[name + end], **look) for end, look in _LINES.items() if name + end in measured
        ]
        on = np.flatnonzero(table.get(f"{name}_alert", ()))
        passed = Layer("points", x[on], table[name].iloc[on], colour=RED, size=3, name="Past its alert level")
        subplots.append(
            Subplot(_TITLES[name], [blind, *lines, passed], axis, Axis(NAMES[name], percent=name in STRESS))
        )
    if connectedness is not None:
        total = getattr(connectedness, "total", None)
        require(
            isinstance(total, pd.Series), "connectedness must be a rolling one. Give connectedness a window."
        )
        total = _on_dates(total, table["date"], "connectedness").ffill(limit=5, limit_area="inside")
        title = "Total connectedness (Diebold and Yilmaz), which raises no alert"
        subplots.append(Subplot(title, [alerts, series(x, total, colour=GREEN)], axis, Axis("Percent")))
    caption = f"Each date is judged on the {result.options.days:,} dates up to it."
    if result.options.floors:
        caption += " A noise floor is the same measure where there is nothing to find."
    if connectedness is not None:
        window = connectedness.options.window
        caption += f" Connectedness is of {len(connectedness.series):,} series"
        caption += f", over {count(window, 'date')}." if window else ", with time-varying coefficients."
    if "triggered_share" in measured:
        caption += (
            " The triggered share includes shared volatility, and raises an alert only when it rises sharply."
        )
    return Chart("Stress against the market", caption, subplots, height=140)


def _shown(result: Monitor) -> list[str]:
    return result.headline_summary()["indicator"].tolist()


def market_subplot(result: Monitor, index: Any = None, shades: Sequence[Layer] = ()) -> Subplot:
    level, (x, axis) = result.market(), times(result.indicators["date"])
    if index is not None:
        title, level = "The index", _on_dates(pd.DataFrame(index).iloc[:, 0], level.index, "index")
        scale = Axis("Level", log=bool(level.min() > 0))
    elif level.name == "level":
        title, scale = "The market: the assets' mean return, compounded", Axis("Level, log scale", log=True)
    else:
        title, scale = "The market: the assets' mean change, summed", Axis("Sum")
    return Subplot(title, [*shades, series(x, level, colour=INK)], axis, scale)


def _on_dates(values: pd.Series, dates: Any, name: str) -> pd.Series:
    values = values.reindex(dates)
    require(values.notna().any(), f"{name} has none of the monitor's dates. Give its values by date.")
    return values


def orders_chart(result: Monitor) -> Chart | NoChart:
    leaders, dates = result.leaders, result.indicators["date"]
    if leaders["date"].nunique() < 2:
        return NoChart("No asset leads by more than noise for long enough to draw.")
    step = -(-len(dates) // _MOST_COLUMNS)
    # Counted back from the end, so that the last column is the latest and is full.
    block = (len(dates) - 1 - pd.Index(dates).get_indexer(leaders["date"])) // step
    cells = pd.crosstab(leaders["asset"].astype(str), block) / step
    cells = cells.reindex(columns=range((len(dates) - 1) // step, -1, -1)).fillna(0)
    order = cells.sum(axis=1).sort_values(ascending=False).index
    about = (
        "An asset is marked while it is among the first three in the network's order, and that order is no noise."
        if result.options.method == "bayes"
        else "An asset is marked while the others' extreme moves follow its own by more than noise."
    )
    about += f" A column is {step} dates, and is darker the more of them are marked." * (step > 1)
    if len(order) > _MOST_ASSETS:
        about += f" Of {len(order):,} such assets, the {_MOST_ASSETS} marked most often are shown."
    order, (x, axis) = order[:_MOST_ASSETS], times(dates)
    z = cells.loc[order].to_numpy()
    # A cell is drawn around its x, so that is the middle of its dates.
    middles = (len(dates) - 1 - step * cells.columns.to_numpy() - (step - 1) // 2).clip(min=0)
    layer = Layer("cells", x[middles], np.arange(len(order)), z=z, name="Share of dates", size=1)
    subplot = Subplot("", [layer], axis, rows(list(order), "Asset", 20))
    return Chart(
        "Who leads, over time", about, [subplot], height=70 + max(min(24 * len(order), 240), 9.5 * len(order))
    )


FIGURES = {"indicators": indicators_chart, "orders": orders_chart}


def page(result: Monitor) -> Page:
    leaders, last = result.leaders, result.indicators["date"].iloc[-1]
    latest = leaders[leaders["date"] == last].filter(["asset", "sent", "received", "relative_order"])
    tables = [
        Table("Indicators", result.headline_summary()),
        Table("Periods on alert, the most stressed first", result.periods, dated=("start", "end")),
        Table(f"Leaders on {day(last)}", latest),
    ]
    return Page(
        "Stress monitor" if result.options.method == "odni" else "Bayesian-network monitor",
        tables,
        span=_span(result, leaders),
    )


def _nobody(result: Monitor) -> pd.Series:
    """On each date on which leaders were sought, what stands for none."""
    return pd.Series("nobody", result.ranks["date"].unique())


def _span(result: Monitor, leaders: pd.DataFrame) -> Span:
    table, level = result.indicators, result.market()
    possible = alert_possible(table)
    first = leaders.drop_duplicates("date").set_index("date")["asset"].astype(str)
    dated = table.assign(
        alert=table["alert"].astype("boolean").where(possible),
        alert_possible=possible,
        level=level.to_numpy(),
        leader=first.reindex(table["date"]).fillna(_nobody(result)).to_numpy(),
    )
    measures = [
        Measure("Dates on alert", "alert", "count"),
        Measure("Alert possible", "alert_possible", "count"),
    ]
    for name in _shown(result):
        measures.append(Measure(f"Highest {NAMES[name].lower()}", name, "highest", percent=name in STRESS))
    if level.name == "level":
        measures += [Measure("Market", "level", "change"), Measure("Deepest fall", "level", "fall")]
    if len(first):
        measures.append(Measure("Leader, most often", "leader", "commonest"))
    periods = result.periods.head(_SHORTCUTS).sort_values("start")
    return Span(
        dated, measures, {f"Alert of {day(row.start)}": (row.start, row.end) for row in periods.itertuples()}
    )
