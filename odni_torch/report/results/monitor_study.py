"""The report of the study of Chan, Chu and So: each equivalent sample size side by side."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.errors import require
from odni_torch.execution.output import versions
from odni_torch.monitoring.study import MonitorStudy
from odni_torch.report.charts import INK, Axis, Chart, Panel, series, style, times
from odni_torch.report.page import Page, Table
from odni_torch.report.results import forecast, monitor

_MEAN_DAYS = 20


def granger_chart(result: MonitorStudy) -> Chart:
    tables = [
        each.significant_days.assign(
            row=f"ess {ess:g}: " + each.significant_days["model"].map(forecast.MODELS)
        )
        for ess, each in result.forecasts.items()
    ]
    return forecast.significant_days(pd.concat(tables), result.options.forecast.level)


def rmse_chart(result: MonitorStudy) -> Chart:
    tables = [each.rmse.assign(prefix=f"ess {ess:g}: ") for ess, each in result.forecasts.items()]
    return forecast.rmse_changes(pd.concat(tables, ignore_index=True))


def indicators_chart(result: MonitorStudy) -> Chart:
    index = next(iter(result.forecasts.values())).series
    x, axis = times(index["date"])
    level = 100 * np.exp(index["index_return"].cumsum())
    panels = [Panel("The index, from 100", [series(x, level, colour=INK)], axis, Axis("Level"))]
    for name in ("density", "distance"):
        layers = [
            series(
                times(each.series["date"])[0],
                each.series[name].rolling(_MEAN_DAYS, 1).mean(),
                name=f"ess {ess:g}",
                colour=style(n)["colour"],
                size=1.1,
            )
            for n, (ess, each) in enumerate(result.forecasts.items())
        ]
        panels.append(Panel("", layers, axis, Axis(name.capitalize())))
    caption = (
        f"Indicators are {_MEAN_DAYS}-day means. "
        "ess is the equivalent sample size of the network's prior, which the paper does not state."
    )
    return Chart("Rolling indicators against the index", caption, panels, height=150)


def orders_chart(result: MonitorStudy, ess: float | None = None) -> Chart | None:
    ess = next(iter(result.monitors)) if ess is None else ess
    require(ess in result.monitors, f"ess {ess} was not run. Use {', '.join(map(str, result.monitors))}.")
    chart = monitor.orders_chart(result.monitors[ess])
    return chart and dataclasses.replace(chart, title=f"{chart.title} (ess {ess:g})")


FIGURES = {
    "granger": granger_chart,
    "rmse": rmse_chart,
    "indicators": indicators_chart,
    "orders": orders_chart,
}


def page(result: MonitorStudy, health: pd.DataFrame | None = None, reading: Any = ()) -> Page:
    options = dataclasses.asdict(result.options)
    parts = {name: options.pop(name) for name, value in list(options.items()) if isinstance(value, dict)}
    tables = [
        Table("Tests at a glance", result.summary()),
        Table("The networks", result.networks()),
        Table(
            "Forecast errors",
            result.rmse(),
            "The tail rule after_the_fact looks ahead, as no forecaster could.",
        ),
    ]
    notes = [each.notes for each in result.monitors.values()] + [
        each.notes for each in result.forecasts.values()
    ]
    return Page(
        "Bayesian-network monitor study",
        [
            forecast.headline(list(result.forecasts.values())),
            *(f"With ess {ess:g}: {each.finding()}" for ess, each in result.forecasts.items()),
        ],
        tables,
        {"study": options, **parts, "versions": versions(), "inputs": result.inputs},
        notes=list(dict.fromkeys(note for each in notes for note in each)),
        reading=reading,
        health=health,
    )
