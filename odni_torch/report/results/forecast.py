"""The report of an index's forecasts."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.execution.output import versions
from odni_torch.forecast import Forecast
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    Axis,
    Chart,
    Layer,
    Panel,
    dots,
    rows,
    segments,
    series,
    style,
    times,
    upright,
)
from odni_torch.report.page import Page, Table, day

MODELS = {"H1a": "Density (H1a)", "H1b": "Distance (H1b)", "H2": "Both (H2)"}
RESPONSES = {"loss": "The index's loss", "absolute_return": "The index's absolute return"}
_PLACEBOS = (
    ("noise", "White noise", GREY, "square", -0.22),
    ("shifted", "Indicators shifted in time", ORANGE, "diamond", 0.22),
)
_RIVALS = {"placebo_H1": "White noise", "ewma": "Plain volatility forecast"}


def granger_chart(result: Forecast) -> Chart:
    table = result.significant_days
    return significant_days(table.assign(row=table["model"].map(MODELS)), result.options.level)


def significant_days(table: pd.DataFrame, level: float) -> Chart:
    """A row per value of column `row`."""
    panels = []
    for response, own in table.groupby("response", sort=False):
        y, layers = np.arange(len(own)), []
        for key, name, colour, symbol, shift in _PLACEBOS:
            mean, low, high = (own[f"{key}_{figure}"] for figure in ("mean", "low", "high"))
            layers += dots(mean, y + shift, low, high, name=name, colour=colour, symbol=symbol, size=5)
        layers += dots(own["significant"], y, name="The indicators", colour=BLUE, size=8)
        x = Axis(f"Days with a significant lag, of {own['days'].max():,}")
        panels.append(Panel(RESPONSES[response], layers, x, rows(list(own["row"]), "Predictor")))
    caption = (
        f"Rolling Granger tests at the {100 * level:g}% level. Bars span the placebos' counts: "
        "an indicator tells something only where it lies to the right of both."
    )
    return Chart("Do the indicators lead the index?", caption, panels, 2, 80 + 15 * len(table))


def rmse_chart(result: Forecast) -> Chart:
    return rmse_changes(result.rmse.assign(prefix=""))


def rmse_changes(table: pd.DataFrame) -> Chart:
    """A row per sample of days, named after column `prefix`."""
    sample = table["percentile"].map("above {:g}%".format).where(table["sample"] != "all", "all days")
    table = table.assign(row=table["prefix"] + sample + table["days"].map(" ({:,})".format))
    panels, models = [], MODELS | _RIVALS
    for response, part in table.groupby("response", sort=False):
        names = pd.Index(part["row"].unique())
        layers = [upright(0, len(names))]
        for number, (model, name) in enumerate(models.items()):
            own = part[part["model"] == model]
            look = style(number) | ({"colour": GREY, "hollow": True} if model in _RIVALS else {})
            y = names.get_indexer(own["row"]) + 0.13 * (number - 2)
            layers += dots(own["change_vs_H0"], y, name=name, size=6, **look)
        x = Axis("Change in RMSE against own lags (H0)", percent=True)
        panels.append(Panel(RESPONSES[response], layers, x, rows(list(names), "Sample (days)", 40)))
    caption = (
        "Left of zero is better. A tail sample holds the forecasts made on days above that percentile of the recent "
        "past. Few days make for noisy figures: the table has the Diebold-Mariano p-values."
    )
    return Chart("Do they improve the forecasts?", caption, panels, 2, 80 + 30 * len(names))


def indicators_chart(result: Forecast) -> Chart:
    table = result.series
    x, axis = times(table["date"])
    panels = [
        Panel(
            "",
            [series(x, table["index_return"], colour=INK, size=0.6)],
            axis,
            Axis("Index return", percent=True),
        )
    ]
    panels += [
        Panel("", [series(x, table[name], colour=BLUE, size=0.7)], axis, Axis(name.capitalize()))
        for name in ("density", "distance")
    ]
    return Chart(
        "The indicators against the index",
        "The series as the tests and forecasts use them.",
        panels,
        height=125,
    )


def forecasts_chart(result: Forecast) -> Chart | None:
    """No forecast has a known outcome yet."""
    panels = []
    for response, table in result.forecasts.groupby("response", sort=False):
        by_model = {model: own.tail(250) for model, own in table.groupby("model")}
        x, axis = times(by_model["H0"]["date"])
        layers = [
            segments(x, 0, x, by_model["H0"]["actual"], colour=PALE, size=1.6, name="What happened"),
            series(
                x, by_model["ewma"]["forecast"], colour=ORANGE, dash="dash", size=1.3, name=_RIVALS["ewma"]
            ),
            series(x, by_model["H2"]["forecast"], colour=BLUE, name="With both indicators (H2)"),
        ]
        panels.append(Panel(RESPONSES[response], layers, axis, Axis("Size", percent=True)))
    return (
        Chart("The latest forecasts", "Each is made the day before.", panels, height=160) if panels else None
    )


def shares_chart(result: Forecast) -> Chart | None:
    """There are too few days."""
    if (table := result.positive_shares).empty:
        return None
    x = np.arange(len(table)) + 1
    layers = [segments(0.5, 0.5, len(x) + 0.5, 0.5, colour=GREY, dash="dot")]
    for column, name, colour, symbol in (
        ("placebo_share_positive", "White noise", GREY, "square"),
        ("share_positive", "Distance", BLUE, "circle"),
    ):
        layers.append(Layer("line", x, table[column], colour=colour))
        layers.append(Layer("points", x, table[column], colour=colour, symbol=symbol, size=6, name=name))
    across = Axis(
        "Days in groups by absolute return, from the calmest to the wildest", (0.5, len(x) + 0.5), whole=True
    )
    panel = Panel("", layers, across, Axis("Share positive", (0, 1), percent=True))
    caption = "How often yesterday's distance has a positive coefficient in the regression of today's absolute return."
    return Chart("Does a changing order come before large moves?", caption, [panel], height=200)


FIGURES = {
    "granger": granger_chart,
    "rmse": rmse_chart,
    "indicators": indicators_chart,
    "forecasts": forecasts_chart,
    "shares": shares_chart,
}


def page(result: Forecast, health: pd.DataFrame | None = None, reading: Any = ()) -> Page:
    dates = result.series["date"]
    tables = [
        Table("Tests at a glance", result.summary()),
        Table("Forecasts for the next day", result.outlook),
        Table("Days with a significant lag", result.significant_days),
        Table("Forecast errors", result.rmse),
    ]
    return Page(
        "Forecasts of an index from its network",
        [headline([result]), result.finding()],
        tables,
        {"options": asdict(result.options), "versions": versions(), "inputs": result.inputs},
        figures={
            f"days, {day(dates.iloc[0])} to {day(dates.iloc[-1])}": f"{len(dates):,}",
            "days forecast": f"{result.forecasts['date'].nunique():,}",
            "days in a window": f"{result.options.window:,}",
        },
        notes=result.notes,
        reading=reading,
        health=health,
    )


def headline(results: list[Forecast]) -> str:
    table = pd.concat([each.rmse for each in results])
    table = table[(table["sample"] == "all") & table["model"].isin(list(MODELS))]
    own, plain = ((table[f"change_vs_{rival}"] < 0).sum() for rival in ("H0", "ewma"))
    return (
        f"Of {len(table)} network models, {own or 'none'} beat the index's own lags over all days, "
        f"and {plain or 'none'} a plain volatility forecast."
    )
