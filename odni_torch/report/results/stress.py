"""The report of a stress test."""

from dataclasses import replace

import numpy as np
import pandas as pd

from odni_torch.analyses.stress import Stress
from odni_torch.analyses.stress.columns import holding_view, scenario_view
from odni_torch.analyses.stress.words import rows_of, worst
from odni_torch.data.notes import label
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    RED,
    Axis,
    Chart,
    NoChart,
    Subplot,
    dots,
    rows,
    segments,
    series,
    short,
    times,
    upright,
)
from odni_torch.report.page import Page, Table

_MOST_ROWS, _MOST_PANELS, _FRONT_ROWS = 20, 6, 10


def _profit_axis(result: Stress) -> Axis:
    return Axis("Profit", percent=not result.book.is_money)


def _bars(profits: pd.Series) -> list:
    """A loss or a gain on each row, as a line from 0."""
    layers, y = [upright(0, len(profits))], np.arange(len(profits))
    for name, colour, chosen in (("Loss", RED, profits <= 0), ("Gain", BLUE, profits > 0)):
        layers += dots(profits[chosen], y[chosen], 0, profits[chosen], name=name, colour=colour, size=6)
    return layers


def _worst_first(scenarios: pd.DataFrame) -> list:
    """The scenarios that get a panel."""
    return list(scenarios.nsmallest(_MOST_PANELS, "pnl").itertuples())


def holdings_chart(result: Stress) -> Chart:
    subplots, longest = [], 0
    for scenario in _worst_first(result.scenarios):
        shown = holding_view(result, scenario.scenario).head(_MOST_ROWS).sort_values("pnl")
        names, longest = rows(list(shown["asset"]), "Holding", 20), max(longest, len(shown))
        subplots.append(
            Subplot(short(scenario.scenario, 50), _bars(shown["pnl"]), _profit_axis(result), names)
        )
    caption = "What each holding makes or loses."
    if (held := len(result.book.at_risk)) > _MOST_ROWS:
        caption += f" The {_MOST_ROWS} largest of {held:,} are shown."
    if len(result.scenarios) > _MOST_PANELS:
        caption += f" The {_MOST_PANELS} worst of {len(result.scenarios):,} scenarios are shown."
    return Chart("Profit by holding", caption, subplots, min(len(subplots), 2), 80 + 14 * longest)


def scenarios_chart(result: Stress) -> Chart | NoChart:
    if len(result.scenarios) < 2:
        return NoChart("There is only one scenario.")
    shown = result.scenarios.nsmallest(_MOST_ROWS, "pnl")
    layers = _bars(shown["pnl"])
    layers += dots(
        shown["worst_pnl"], range(len(shown)), name="A replay at its worst", colour=INK, symbol="x", size=6
    )
    subplot = Subplot("", layers, _profit_axis(result), rows(list(shown["scenario"]), "Scenario", 36))
    caption = f"The book's profit in each of the {len(shown)} worst scenarios."
    return Chart("Profit by scenario", caption, [subplot], height=80 + 18 * len(shown))


def paths_chart(result: Stress) -> Chart | NoChart:
    subplots = []
    for scenario in _worst_first(result.scenarios.query("rows > 1")):
        path = rows_of(result.paths, scenario)
        x, axis = times(path["date"])
        layers = [
            series(x, np.zeros(len(x)), colour=GREY, dash="dot"),
            series(x, path["pnl"], 1.4, colour=RED),
        ]
        # The panels cover different dates, so they must not zoom together.
        subplots.append(
            Subplot(short(scenario.scenario, 50), layers, replace(axis, time=False), _profit_axis(result))
        )
    if not subplots:
        return NoChart("No replay is longer than one row.")
    caption = "The profit of today's book, bought on the first date and held unchanged."
    return Chart("The way there", caption, subplots, min(len(subplots), 2), 160)


def moves_chart(result: Stress) -> Chart | NoChart:
    shocks = result.scenarios[result.scenarios["kind"] == "shock"]
    if shocks.empty:
        return NoChart("No scenario is a shock.")
    name = shocks.nsmallest(1, "pnl")["scenario"].iloc[0]
    largest = holding_view(result, name).head(_MOST_ROWS)
    shown = largest.reindex(columns=["asset", "move", "historical", "recent"])
    y, described = range(len(shown)), result.columns()
    layers = [
        upright(0, len(shown)),
        segments(shown["historical"], y, shown["recent"], y, colour=GREY, size=0.8),
    ]
    layers += dots(shown["historical"], y, name=described["historical"].label, colour=BLUE, hollow=True)
    layers += dots(
        shown["recent"], y, name=described["recent"].label, colour=RED, symbol="square", hollow=True
    )
    layers += dots(shown["move"], y, name="Assumed", colour=INK, size=5)
    subplot = Subplot(
        "", layers, Axis("Move", percent=result.meaning.is_returns), rows(list(shown["asset"]), "Holding", 20)
    )
    caption = f"In {label(name)}. Where the two estimates lie far apart, the assumed move is uncertain."
    return Chart("How the holdings move with the shock", caption, [subplot], height=90 + 14 * len(shown))


FIGURES = {
    "holdings": holdings_chart,
    "scenarios": scenarios_chart,
    "paths": paths_chart,
    "moves": moves_chart,
}


def page(result: Stress) -> Page:
    book, scenario = result.book, worst(result)
    figures = {
        "Profit" if len(result.scenarios) == 1 else "Profit in the worst scenario": book.text(
            scenario.pnl, signed=True
        ),
        "Net value": book.text(book.net),
        "Gross value": book.text(book.gross),
    }
    if pd.notna(result.var):
        figures["Value at risk today, 1%"] = book.text(result.var)
    scenarios, held, tables = scenario_view(result), holding_view(result, scenario.scenario), result.tables()
    are_many = len(scenarios) > _FRONT_ROWS
    front = [
        Table(
            f"{'The worst scenarios' if are_many else 'Scenarios'}, with data up to {label(result.date)}",
            scenarios.head(_FRONT_ROWS),
        ),
        Table(f"The largest profits and losses in {label(scenario.scenario)}", held.head(_FRONT_ROWS)),
    ]
    # A table that the front shows whole is not repeated.
    titled = [Table("Every scenario", tables["scenarios"])] if are_many else []
    if len(scenarios) > 1 or len(held) > _FRONT_ROWS:
        titled.append(Table("Holdings", tables["holdings"]))
    # A replay's moves are the data's own returns, which a page does not pass on.
    supposed = result.scenarios.query("kind != 'replay'")["scenario"]
    moves = tables["moves"][tables["moves"]["scenario"].isin(supposed)]
    titled += [
        Table(
            "The most extreme days like each shock",
            result.precedents,
            "What the first shocked asset really did, and what today's book would have made.",
        ),
        Table(
            f"The next {result.step.name}",
            result.book.held_first(result.next_day),
            "Assets that are not held come last.",
        ),
        Table(
            "Every asset's supposed move",
            result.book.held_first(moves),
            "Assets that are not held come last.",
        ),
    ]
    return Page("Stress test", titled, figures=figures, front=front)
