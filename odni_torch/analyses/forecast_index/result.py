"""What `forecast_index` returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from odni_torch.analyses.forecast_index.accuracy import BENCHMARKS, rmse_table
from odni_torch.analyses.forecast_index.columns import columns_for
from odni_torch.analyses.forecast_index.models import PLACEBO_OF
from odni_torch.data.notes import count
from odni_torch.errors import require
from odni_torch.market import Step
from odni_torch.options.forecast import ForecastOptions
from odni_torch.results import Column, Result

_SAVED = ("granger", "significant_days", "forecasts", "outlook", "rmse", "positive_shares")
_LEVEL = 0.05


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Forecast(Result):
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
        date, index_return, density and distance, as used. Empty in a folder of format version 1.
    thresholds
        Each day's response beside the rolling percentiles that mark tail days.
    """

    kind = "forecast"
    files = tuple(f"{name}.csv" for name in _SAVED)

    options: ForecastOptions
    granger: pd.DataFrame
    significant_days: pd.DataFrame
    forecasts: pd.DataFrame
    outlook: pd.DataFrame
    rmse: pd.DataFrame
    positive_shares: pd.DataFrame
    series: pd.DataFrame
    thresholds: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """Per response and hypothesis: significant days beside the placebos', and accuracy over all days."""
        counts = ["response", "model", "days", "significant", "noise_mean", "shifted_mean", "shifted_p_value"]
        scores = [f"{figure}_vs_{benchmark}" for benchmark in BENCHMARKS for figure in ("change", "p")]
        overall = self.rmse.loc[self.rmse["sample"] == "all", ["response", "model", "rmse", *scores]]
        return self.significant_days[counts].merge(overall, on=["response", "model"])

    def predictors(self) -> dict[str, str]:
        """In words, what each hypothesis adds to the index's own past."""
        first, second = (name.replace("_", " ") for name in (self.options.density, self.options.distance))
        return {"H1a": first, "H1b": second, "H2": f"{first} and {second}"}

    def wins(self, among: int = 1) -> pd.DataFrame:
        """The rows of `rmse` in which the indicators beat both benchmarks by more than luck.

        Bonferroni's correction allows for every response, model and sample, in `among` results such as this one.
        """
        table = self.rmse[self.rmse["model"].isin(list(PLACEBO_OF))]
        cut = _LEVEL / max(1, among * len(table))
        better = [(table[f"dm_vs_{rival}"] < 0) & (table[f"p_vs_{rival}"] < cut) for rival in BENCHMARKS]
        return table[better[0] & better[1]]

    def finding(self) -> str:
        """In plain words, whether the indicators improve the forecasts."""
        unit, wins, names = (
            Step.of(pd.Index(self.granger["date"].unique())).name,
            self.wins(),
            self.predictors(),
        )
        tried = f"{count(self.forecasts['date'].nunique(), 'forecast')} of the next {unit}'s loss and size of move"
        rivals = "both the index's own past and a plain moving average of its moves"
        if self.rmse["p_vs_ewma"].isna().all():
            return f"The history is too short to tell whether the indicators help. It gives only {tried}."
        if wins.empty:
            verdict = (
                f"The indicators do not reliably help to forecast the index. In {tried}, no model with the "
                f"monitor's {names['H2']} beat {rivals} by more than luck."
            )
        else:
            best = wins.loc[wins["change_vs_ewma"].idxmin()]
            days = (
                ""
                if best["sample"] == "all"
                else f" after the largest {100 - best['percentile']:.3g}% of moves"
            )
            verdict = (
                f"The indicators help to forecast the index. In {tried}, they beat {rivals} by more than luck. "
                f"The largest gain came from {names[best['model']]}, which cut the error in the "
                f"{best['response'].replace('_', ' ')}{days} by {-best['change_vs_ewma']:.0%} against the moving "
                "average. That is predictive, not causal."
            )
        return f"{verdict}\n{self.accuracy()}"

    def accuracy(self) -> str:
        """A sentence on the errors over all days, against the plain volatility forecast."""
        change = self.summary()["change_vs_ewma"].dropna()
        if change.empty:
            return "No forecast has a known outcome yet."
        low, high = change.min(), change.max()
        if low > 0:
            spread = f"{low:.1%} to {high:.1%} larger"
        elif high < 0:
            spread = f"{-high:.1%} to {-low:.1%} smaller"
        else:
            spread = f"between {abs(low):.1%} smaller and {high:.1%} larger"
        return f"Over all dates, the models' errors were {spread} than the moving average's."

    def rmse_after_the_fact(self) -> pd.DataFrame:
        """`rmse` with tail days picked by the very value being forecast. This looks ahead.

        It serves only to compare with the published figures, whose tail-day counts follow this rule.
        """
        require(
            len(self.thresholds), "format version 1 did not store the thresholds. Run the forecasts again."
        )
        table = rmse_table(self.forecasts, self.thresholds, after_the_fact=True)
        return table[table["sample"] != "all"].reset_index(drop=True)

    def columns(self) -> dict[str, Column]:
        return columns_for(self.predictors())

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in _SAVED}

    def facts(self) -> dict[str, Any]:
        return {"helps": not self.wins().empty, "summary": self.summary(), "outlook": self.outlook}
