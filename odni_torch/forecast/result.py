"""What `forecast_index` returns."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from odni_torch.display import Viewable
from odni_torch.execution.output import staged, versions, write_csv, write_json
from odni_torch.forecast.accuracy import BENCHMARKS, rmse_table
from odni_torch.forecast.models import PLACEBO_OF
from odni_torch.options.forecast import ForecastOptions

FORMAT = 1
_SAVED = ("granger", "significant_days", "forecasts", "outlook", "rmse", "positive_shares")


@dataclass(frozen=True, kw_only=True, eq=False)
class Forecast(Viewable):
    """Whether a monitor's indicators lead an index's loss and absolute return.

    Attributes
    ----------
    granger
        date, response, model, lag, f_statistic and p_value of every rolling test.
    significant_days
        Per response and hypothesis, the days with any significant lag, beside the placebos' counts.
    forecasts
        date, made_on, response, model, forecast and actual of every forecast whose outcome is known.
    outlook
        The forecasts made on the last day, for the day after it.
    rmse
        Per response, sample of days and model: RMSE, and its change and Diebold-Mariano test against H0
        and against the plain volatility forecast.
    positive_shares
        The share of positive distance coefficients, by size of the absolute return.
    series
        date, index_return, density and distance, as used.
    thresholds
        Each day's response beside the rolling percentiles that mark tail days.
    """

    _view = "forecast"

    granger: pd.DataFrame = field(repr=False)
    significant_days: pd.DataFrame = field(repr=False)
    forecasts: pd.DataFrame = field(repr=False)
    outlook: pd.DataFrame = field(repr=False)
    rmse: pd.DataFrame = field(repr=False)
    positive_shares: pd.DataFrame = field(repr=False)
    series: pd.DataFrame = field(repr=False)
    thresholds: pd.DataFrame = field(repr=False)
    options: ForecastOptions
    notes: tuple[str, ...] = ()
    inputs: tuple[dict[str, Any], ...] = ()

    def summary(self) -> pd.DataFrame:
        """Per response and hypothesis: significant days beside the placebos', and accuracy over all days."""
        counts = ["response", "model", "days", "significant", "noise_mean", "shifted_mean", "shifted_p_value"]
        scores = [f"{figure}_vs_{benchmark}" for benchmark in BENCHMARKS for figure in ("change", "p")]
        overall = self.rmse.loc[self.rmse["sample"] == "all", ["response", "model", "rmse", *scores]]
        return self.significant_days[counts].merge(overall, on=["response", "model"])

    def finding(self) -> str:
        """In plain words, whether the indicators improve the forecasts."""
        networks = self.rmse[self.rmse["model"].isin(list(PLACEBO_OF))]
        # Bonferroni: among this many comparisons, some would pass at 5% by luck.
        cut = 0.05 / len(networks)
        sentences = []
        for benchmark, rival in zip(
            BENCHMARKS, ("the index's own lags", "the plain volatility forecast"), strict=True
        ):
            wins = networks[(networks[f"dm_vs_{benchmark}"] < 0) & (networks[f"p_vs_{benchmark}"] < cut)]
            names = ", ".join(
                f"{win.model} for {win.response} on "
                + ("all days" if win.sample == "all" else f"tail days (percentile {win.percentile:g})")
                for win in wins.itertuples()
            )
            sentences.append(
                f"Significantly better than {rival}: {names}."
                if names
                else f"No network model forecasts significantly better than {rival}."
            )
        return " ".join(sentences)

    def rmse_after_the_fact(self) -> pd.DataFrame:
        """`rmse` with tail days picked by the very value being forecast. This looks ahead.

        It serves only to compare with the published figures, whose tail-day counts follow this rule.
        """
        table = rmse_table(self.forecasts, self.thresholds, after_the_fact=True)
        return table[table["sample"] != "all"].reset_index(drop=True)

    def write(self, folder: Path) -> None:
        """Write the tables and run.json into a folder that is already staged."""
        for name in _SAVED:
            write_csv(getattr(self, name), folder / f"{name}.csv")
        record = {
            "format": FORMAT,
            "kind": "forecast",
            "options": asdict(self.options),
            "versions": versions(),
        }
        write_json(record | {"inputs": self.inputs, "notes": self.notes}, folder / "run.json")

    def save(self, folder: str | Path) -> None:
        """Write the tables of results as CSV, and run.json, into `folder`."""
        with staged(folder, keep=[each.get("path") for each in self.inputs]) as stage:
            self.write(stage)
