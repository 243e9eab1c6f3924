"""The study of Chan, Chu and So, from prices to forecast errors."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from odni_torch.analyses.forecast_index import Forecast, forecast_index
from odni_torch.analyses.monitor.history import History, conflict, dates_beyond
from odni_torch.analyses.monitor.result import CHUNKS, Monitor, read_history
from odni_torch.analyses.monitor.rolling import Run
from odni_torch.data import Dataset, to_returns
from odni_torch.errors import InputError, require
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.monitor import MonitorStudyOptions
from odni_torch.options.workers import WorkerOptions
from odni_torch.results import Column, Provenance, Result

_COLUMNS = {
    "ess": Column("ess", "The equivalent sample size of the network's prior. Larger values give more arcs."),
    "indicator": Column("Indicator"),
    "mean": Column("Mean"),
    "5%": Column("5th percentile"),
    "95%": Column("95th percentile"),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MonitorStudy(Result):
    """The study of Chan, Chu and So: a Bayesian monitor and its forecasts for each equivalent sample size (ess).

    Attributes
    ----------
    monitors, forecasts
        By ess. Each is also saved by itself, in ``ess_<value>`` and its subfolder ``forecast``.
    """

    kind = "monitor_study"
    files = ("summary.csv", "rmse.csv", "networks.csv")

    options: MonitorStudyOptions
    monitors: dict[float, Monitor]
    forecasts: dict[float, Forecast]
    _rmse: pd.DataFrame

    def finding(self) -> str:
        """Whether the networks help to forecast the index, over all the settings."""
        forecasts = self.forecasts
        helpful = [f"{ess:g}" for ess, each in forecasts.items() if len(each.wins(among=len(forecasts)))]
        tried = ", ".join(f"{ess:g}" for ess in forecasts)
        headline = (
            f"The networks help to forecast the index at ess {', '.join(helpful)}."
            if helpful
            else "The networks do not reliably help to forecast the index."
        )
        headline += (
            f" The weight of their prior (ess) was set to {tried}, and the verdict allows for trying each."
        )
        return "\n".join(
            [headline, *(f"At ess {ess:g}: {each.accuracy()}" for ess, each in forecasts.items())]
        )

    def summary(self) -> pd.DataFrame:
        """Per ess, response and hypothesis: significant days beside the placebos', and overall accuracy."""
        return _stacked({ess: forecast.summary() for ess, forecast in self.forecasts.items()}, "ess")

    def rmse(self) -> pd.DataFrame:
        """Forecast errors under both tail-day rules. ``after_the_fact`` looks ahead."""
        return self._rmse.copy()

    def networks(self) -> pd.DataFrame:
        """The spread of each monitor's indicators."""
        columns = ["assets", "arcs", "density", "density_floor", "distance", "distance_floor"]
        spreads = {
            ess: each.indicators[columns].dropna(axis=1, how="all").describe([0.05, 0.5, 0.95]).T
            for ess, each in self.monitors.items()
        }
        return _stacked({ess: table.reset_index(names="indicator") for ess, table in spreads.items()}, "ess")

    def columns(self) -> dict[str, Column]:
        return next(iter(self.forecasts.values())).columns() | _COLUMNS

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"summary": self.summary(), "rmse": self.rmse(), "networks": self.networks()}

    def export(self, folder: Path) -> None:
        super().export(folder)
        for ess, each in self.monitors.items():
            each.save(_subfolder(folder, ess))
            self.forecasts[ess].save(_subfolder(folder, ess) / "forecast")


def _subfolder(folder: Path, ess: float) -> Path:
    return folder / f"ess_{ess:.12g}"


def _stacked(tables: dict[Any, pd.DataFrame], key: str) -> pd.DataFrame:
    return pd.concat(tables, names=[key]).reset_index(key).reset_index(drop=True)


class StudyRun:
    """The study of these prices. It reuses the monitors in `folder`, where finished work waits until it is saved."""

    def __init__(
        self,
        stocks: Dataset,
        index: Dataset,
        options: MonitorStudyOptions,
        compute: ComputeOptions,
        workers: WorkerOptions,
        folder: Path,
    ) -> None:
        returns, index_returns = shared_returns(stocks, index, options)
        self._stocks, self._index = replace(stocks, returns=returns), replace(index, returns=index_returns)
        self._options, self._folder = options, folder
        self._runs = {
            each.ess: Run(self._stocks, each, compute, workers, folder) for each in options.monitors()
        }

    def result(self) -> MonitorStudy:
        monitors = {ess: run.result(self._reusable(ess)) for ess, run in self._runs.items()}
        keywords = self._options.forecast.keywords()
        forecasts = {ess: forecast_index(each, self._index, **keywords) for ess, each in monitors.items()}
        rules = {
            ess: _stacked({"written": each.rmse, "after_the_fact": each.rmse_after_the_fact()}, "tail_rule")
            for ess, each in forecasts.items()
        }
        # A study is about the past, so only what is wrong with the data counts, and not their age.
        problems = [problem for run in self._runs.values() for problem in run.problems]
        problems += [problem for forecast in forecasts.values() for problem in forecast.problems]
        return MonitorStudy(
            options=self._options,
            provenance=Provenance.of(self._stocks, self._index),
            problems=tuple(dict.fromkeys(problems)),
            monitors=monitors,
            forecasts=forecasts,
            _rmse=_stacked(rules, "ess"),
        )

    def clear(self) -> None:
        """Remove the work that waited in the folder, once the study is saved."""
        shutil.rmtree(self._folder / CHUNKS, ignore_errors=True)

    def _reusable(self, ess: float) -> History | None:
        """A study describes its files alone, so it takes over no dates from beyond them."""
        run = self._runs[ess]
        with suppress(InputError):
            earlier = read_history(_subfolder(self._folder, ess))
            if earlier and not conflict(earlier, run.options, run.mean_return):
                return None if dates_beyond(earlier, run.mean_return.index[run.windows.ends]) else earlier
        return None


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
