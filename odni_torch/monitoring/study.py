"""The study of Chan, Chu and So, from prices to forecast errors."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from odni_torch.data import Dataset, to_returns
from odni_torch.display import Viewable
from odni_torch.errors import require
from odni_torch.execution.output import staged, versions, write_csv, write_json
from odni_torch.forecast import Forecast, forecast_index
from odni_torch.monitoring.history import FORMAT
from odni_torch.monitoring.result import Monitor
from odni_torch.monitoring.rolling import run_monitor
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.monitor import MonitorStudyOptions
from odni_torch.options.workers import WorkerOptions


@dataclass(frozen=True, eq=False)
class MonitorStudy(Viewable):
    """A monitor and its forecasts for each equivalent sample size."""

    _view = "monitor_study"

    monitors: dict[float, Monitor]
    forecasts: dict[float, Forecast]
    options: MonitorStudyOptions
    inputs: tuple[dict[str, Any], ...]

    def summary(self) -> pd.DataFrame:
        """Per ess, response and hypothesis: significant days beside the placebos', and overall accuracy."""
        return _stacked({ess: forecast.summary() for ess, forecast in self.forecasts.items()}, "ess")

    def rmse(self) -> pd.DataFrame:
        """Forecast errors under both tail-day rules. ``after_the_fact`` looks ahead."""
        rules = {
            ess: _stacked({"written": each.rmse, "after_the_fact": each.rmse_after_the_fact()}, "tail_rule")
            for ess, each in self.forecasts.items()
        }
        return _stacked(rules, "ess")

    def networks(self) -> pd.DataFrame:
        """The spread of each monitor's indicators."""
        columns = ["assets", "arcs", "density", "density_floor", "distance", "distance_floor"]
        spreads = {
            ess: each.indicators[columns].dropna(axis=1, how="all").describe([0.05, 0.5, 0.95]).T
            for ess, each in self.monitors.items()
        }
        return _stacked({ess: table.reset_index(names="indicator") for ess, table in spreads.items()}, "ess")

    def save(self, folder: str | Path) -> None:
        """Write summary.csv, rmse.csv, networks.csv and run.json."""
        with staged(folder, keep=[source["path"] for source in self.inputs]) as stage:
            for table in (self.summary, self.rmse, self.networks):
                write_csv(table(), stage / f"{table.__name__}.csv")
            record = {"format": FORMAT, "kind": "monitor_study", "options": asdict(self.options)}
            write_json(record | {"versions": versions(), "inputs": self.inputs}, stage / "run.json")


def _stacked(tables: dict[Any, pd.DataFrame], key: str) -> pd.DataFrame:
    return pd.concat(tables, names=[key]).reset_index(key).reset_index(drop=True)


def run_study(
    stocks: Dataset,
    index: Dataset,
    options: MonitorStudyOptions,
    compute: ComputeOptions,
    workers: WorkerOptions | None,
    out: Path,
) -> MonitorStudy:
    """Run the study into `out`. Each monitor has its own folder, ``ess_<value>``, and resumes from it."""
    returns, index_returns = shared_returns(stocks, index, options)
    inputs, monitors, forecasts = (*stocks.inputs, *index.inputs), {}, {}
    for each in options.monitors():
        folder = out / f"ess_{each.ess:.12g}"
        monitors[each.ess] = run_monitor(returns, each, compute, workers, folder, folder, stocks.inputs)
        forecast = forecast_index(monitors[each.ess].indicators, index_returns, **asdict(options.forecast))
        forecasts[each.ess] = replace(forecast, inputs=inputs)
        forecasts[each.ess].save(folder / "forecast")
    study = MonitorStudy(monitors, forecasts, options, inputs)
    study.save(out)
    return study


def shared_returns(
    stocks: Dataset, index: Dataset, options: MonitorStudyOptions
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The stocks' and the index's returns, between the dates on which both have prices."""
    for panel in (stocks, index):
        require(panel.kind == "prices", f"{panel.inputs[0]['path']}: holds returns. The study needs prices.")
    where, series = index.inputs[0]["path"], index.table.shape[1]
    require(
        series == 1, f"{where}: holds {series} series. Give the index last, or name it under [index] assets."
    )
    prices = stocks.table.dropna(how="all")
    dates = prices.index.intersection(index.table.dropna().index)
    require(len(dates) > 1, f"{where}: has no run of dates in common with the stocks. Check the files.")
    prices = prices.loc[dates]
    if options.carry_prices:
        prices = prices.ffill(limit_area="inside")
    returns = to_returns(prices, options.stocks.calendar)
    return returns, to_returns(index.table.loc[dates], "all")
