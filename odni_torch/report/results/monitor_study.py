"""The report of the study of Chan, Chu and So: each equivalent sample size side by side."""

import dataclasses

import pandas as pd

from odni_torch.analyses.forecast_index import Forecast
from odni_torch.analyses.forecast_index.columns import model_names
from odni_torch.analyses.monitor import MonitorStudy
from odni_torch.errors import require
from odni_torch.report.charts import Axis, Chart, NoChart, Subplot, series, style, times
from odni_torch.report.page import Page, Table
from odni_torch.report.results import forecast, monitor

_MEAN_DAYS = 20


def _first(result: MonitorStudy) -> Forecast:
    return next(iter(result.forecasts.values()))


def granger_chart(result: MonitorStudy) -> Chart:
    tables = []
    for ess, each in result.forecasts.items():
        table = each.significant_days
        tables.append(table.assign(row=f"ess {ess:g}: " + table["model"].map(model_names(each.predictors()))))
    return forecast.significant_days(pd.concat(tables), result.options.forecast.level)


def rmse_chart(result: MonitorStudy) -> Chart:
    tables = [each.rmse.assign(prefix=f"ess {ess:g}: ") for ess, each in result.forecasts.items()]
    return forecast.rmse_changes(
        pd.concat(tables, ignore_index=True), model_names(_first(result).predictors())
    )


def indicators_chart(result: MonitorStudy) -> Chart:
    # The index's own level would give its returns away on a page that is sent on.
    subplots = [monitor.market_subplot(next(iter(result.monitors.values())))]
    for name in ("density", "distance"):
        layers = []
        for number, (ess, each) in enumerate(result.monitors.items()):
            table, colour = each.indicators, style(number)["colour"]
            x, axis = times(table["date"])
            means = table[name].rolling(_MEAN_DAYS, 1).mean()
            layers.append(series(x, means, name=f"ess {ess:g}", colour=colour, size=1.1))
        subplots.append(Subplot("", layers, axis, Axis(name.capitalize())))
    caption = (
        f"Indicators are {_MEAN_DAYS}-day means. "
        "ess is the equivalent sample size of the network's prior, which the paper does not state."
    )
    return Chart("Rolling indicators", caption, subplots, height=150)


def orders_chart(result: MonitorStudy, ess: float | None = None) -> Chart | NoChart:
    """Who heads the network's order over time, at one equivalent sample size."""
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


def page(result: MonitorStudy) -> Page:
    tables = [
        forecast.glance(result.summary()),
        Table("The networks", result.networks()[["ess", "indicator", "mean", "5%", "95%"]]),
    ]
    return Page("Bayesian-network monitor study", tables)
