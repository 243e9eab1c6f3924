"""The report of an index's forecasts."""

import numpy as np
import pandas as pd

from odni_torch.analyses.forecast_index import Forecast
from odni_torch.analyses.forecast_index.columns import RIVALS, model_names
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    Axis,
    Chart,
    Layer,
    NoChart,
    Subplot,
    dots,
    rows,
    segments,
    series,
    style,
    times,
    upright,
)
from odni_torch.report.page import Page, Table, day

RESPONSES = {"loss": "The index's loss", "absolute_return": "The index's absolute return"}
_PLACEBOS = (
    ("noise", "White noise", GREY, "square", -0.22),
    ("shifted", "Indicators shifted in time", ORANGE, "diamond", 0.22),
)


def glance(summary: pd.DataFrame) -> Table:
    return Table("Tests at a glance", summary.drop(columns=["noise_mean", "rmse", "p_vs_H0"]))


def granger_chart(result: Forecast) -> Chart:
    table = result.significant_days
    return significant_days(
        table.assign(row=table["model"].map(model_names(result.predictors()))), result.options.level
    )


def significant_days(table: pd.DataFrame, level: float) -> Chart:
    """A row per value of column `row`."""
    subplots = []
    for response, own in table.groupby("response", sort=False):
        y, layers = np.arange(len(own)), []
        for key, name, colour, symbol, shift in _PLACEBOS:
            mean, low, high = (own[f"{key}_{figure}"] for figure in ("mean", "low", "high"))
            layers += dots(mean, y + shift, low, high, name=name, colour=colour, symbol=symbol, size=5)
        layers += dots(own["significant"], y, name="The indicators", colour=BLUE, size=8)
        x = Axis(f"Days with a significant lag, of {own['days'].max():,}")
        subplots.append(Subplot(RESPONSES[response], layers, x, rows(list(own["row"]), "Predictor")))
    caption = (
        f"Each day tests whether an indicator's past adds to the index's own, at the {100 * level:g}% level. Bars span "
        "what meaningless indicators score: a real one tells something only where it lies to the right of both."
    )
    return Chart("Do the indicators lead the index?", caption, subplots, 2, 80 + 15 * len(table))


def rmse_chart(result: Forecast) -> Chart:
    return rmse_changes(result.rmse.assign(prefix=""), model_names(result.predictors()))


def rmse_changes(table: pd.DataFrame, hypotheses: dict[str, str]) -> Chart:
    """A row per sample of days, named after column `prefix`."""
    # In a short window, two high percentiles can pick the same days.
    table = table.drop_duplicates(["prefix", "response", "model", "days", "rmse"])
    sample = table["percentile"].map("above {:g}%".format).where(table["sample"] != "all", "all days")
    table = table.assign(row=table["prefix"] + sample + table["days"].map(" ({:,})".format))
    subplots, models = [], hypotheses | RIVALS
    for response, part in table.groupby("response", sort=False):
        names = pd.Index(part["row"].unique())
        layers = [upright(0, len(names))]
        for number, (model, name) in enumerate(models.items()):
            own = part[part["model"] == model]
            look = style(number) | ({"colour": GREY, "hollow": True} if model in RIVALS else {})
            y = names.get_indexer(own["row"]) + 0.13 * (number - 2)
            layers += dots(own["change_vs_H0"], y, name=name, size=6, **look)
        x = Axis("Change in error (RMSE) against its own past", percent=True)
        subplots.append(Subplot(RESPONSES[response], layers, x, rows(list(names), "Sample (days)", 40)))
    caption = (
        "Left of zero is better. A tail sample holds the forecasts made on days above that percentile of the recent "
        "past. Few days make for noisy figures, so a dot alone is no evidence."
    )
    return Chart("Do they improve the forecasts?", caption, subplots, 2, 80 + 30 * len(names))


def indicators_chart(result: Forecast) -> Chart | NoChart:
    if (table := result.series).empty:
        return NoChart("Format version 1 did not store the series.")
    (x, axis), names = times(table["date"]), result.predictors()
    level = series(x, table["index_return"].cumsum(), colour=INK)
    subplots = [Subplot("The index", [level], axis, Axis("Summed log return"))]
    for role, model in (("density", "H1a"), ("distance", "H1b")):
        line = series(x, table[role], colour=BLUE, size=0.7)
        subplots.append(Subplot("", [line], axis, Axis(names[model].capitalize())))
    caption = "The indicators as the tests and forecasts use them."
    return Chart("The indicators against the index", caption, subplots, height=125, holds_returns=True)


def forecasts_chart(result: Forecast) -> Chart | NoChart:
    subplots = []
    for response, table in result.forecasts.groupby("response", sort=False):
        by_model = {model: own.tail(250) for model, own in table.groupby("model")}
        x, axis = times(by_model["H0"]["date"])
        layers = [
            segments(x, 0, x, by_model["H0"]["actual"], colour=PALE, size=1.6, name="What happened"),
            series(
                x, by_model["ewma"]["forecast"], colour=ORANGE, dash="dash", size=1.3, name=RIVALS["ewma"]
            ),
            series(x, by_model["H2"]["forecast"], colour=BLUE, name="With both indicators"),
        ]
        subplots.append(Subplot(RESPONSES[response], layers, axis, Axis("Log return")))
    if not subplots:
        return NoChart("No forecast has a known outcome yet.")
    return Chart(
        "The latest forecasts", "Each is made the day before.", subplots, height=160, holds_returns=True
    )


def shares_chart(result: Forecast) -> Chart | NoChart:
    if (table := result.positive_shares).empty:
        return NoChart("There are too few days.")
    x, second = np.arange(len(table)) + 1, result.predictors()["H1b"]
    layers = [segments(0.5, 0.5, len(x) + 0.5, 0.5, colour=GREY, dash="dot")]
    for column, name, colour, symbol in (
        ("placebo_share_positive", "White noise", GREY, "square"),
        ("share_positive", second.capitalize(), BLUE, "circle"),
    ):
        layers.append(Layer("line", x, table[column], colour=colour))
        layers.append(Layer("points", x, table[column], colour=colour, symbol=symbol, size=6, name=name))
    across = Axis(
        "Days in groups by absolute return, from the calmest to the wildest", (0.5, len(x) + 0.5), whole=True
    )
    subplot = Subplot("", layers, across, Axis("Share positive", (0, 1), percent=True))
    caption = f"How often yesterday's {second} has a positive coefficient in the regression of today's absolute return."
    return Chart(f"Does high {second} come before large moves?", caption, [subplot], height=200)


FIGURES = {
    "granger": granger_chart,
    "rmse": rmse_chart,
    "indicators": indicators_chart,
    "forecasts": forecasts_chart,
    "shares": shares_chart,
}


def page(result: Forecast) -> Page:
    dates, outlook = result.granger["date"], result.outlook
    outlook = outlook[~outlook["model"].str.startswith("placebo")]
    tables = [
        glance(result.summary()),
        Table(f"Forecasts made on {day(dates.max())}", outlook.drop(columns="made_on")),
    ]
    figures = {
        f"dates tested, {day(dates.min())} to {day(dates.max())}": f"{dates.nunique():,}",
        "dates in a window": f"{result.options.window:,}",
    }
    title = "Forecasts of an index from a monitor"
    return Page(title, tables, figures=figures)
