"""Scoring forecasts: RMSE over all days and over tail days (Eqs. 11 and 12), and Diebold-Mariano tests."""

import math

import numpy as np
import pandas as pd
from scipy.special import stdtr

from odni_torch.analyses.forecast_index.models import responses
from odni_torch.options.forecast import ForecastOptions

# What a model must beat: the response's own lags, and the plain volatility forecast.
BENCHMARKS = ("H0", "ewma")
# Below this, the estimate of a test's variance is itself mostly noise.
_LEAST_DAYS = 20


def tail_thresholds(returns: pd.Series, options: ForecastOptions) -> pd.DataFrame:
    """Each day's value of each response, beside percentiles of the `tail_window` days that end with it."""
    tables = []
    for response, y in responses(returns.to_numpy()).items():
        past = pd.Series(y).rolling(options.tail_window, min_periods=1)
        for percentile in options.percentiles:
            columns = {"date": returns.index, "response": response, "percentile": percentile, "value": y}
            tables.append(pd.DataFrame(columns).assign(threshold=past.quantile(percentile / 100)))
    return pd.concat(tables, ignore_index=True)


def rmse_table(
    forecasts: pd.DataFrame, thresholds: pd.DataFrame, *, after_the_fact: bool = False
) -> pd.DataFrame:
    """Each model's RMSE over all days and over tail days, and how it compares with the benchmarks.

    A tail day's forecast is one made on a day above its threshold. `after_the_fact` holds the day being
    forecast to that threshold instead, which no forecaster could do.
    """
    rows = []
    for response, table in forecasts.groupby("response", sort=False):
        errors = table.assign(error=table["forecast"] - table["actual"])
        squares = errors.pivot(index="made_on", columns="model", values="error")[table["model"].unique()] ** 2
        actual = table.groupby("made_on")["actual"].first()
        samples = {np.nan: squares}
        for percentile, days in thresholds[thresholds["response"] == response].groupby(
            "percentile", sort=False
        ):
            days = days.set_index("date").loc[squares.index]
            samples[percentile] = squares[(actual if after_the_fact else days["value"]) > days["threshold"]]
        for percentile, sample in samples.items():
            name = "all" if np.isnan(percentile) else "tail_after_the_fact" if after_the_fact else "tail"
            labels = {"response": response, "sample": name, "percentile": percentile}
            rows += [labels | _scores(sample.dropna(), model) for model in sample]
    return pd.DataFrame(rows)


def _scores(squares: pd.DataFrame, model: str) -> dict:
    rmse = np.sqrt(squares.mean())
    scores = {"model": model, "days": len(squares), "rmse": rmse[model]}
    for benchmark in BENCHMARKS:
        statistic, p_value = diebold_mariano((squares[model] - squares[benchmark]).to_numpy())
        change = rmse[model] / rmse[benchmark] - 1 if rmse[benchmark] > 0 else np.nan
        scores |= {
            f"change_vs_{benchmark}": change,
            f"dm_vs_{benchmark}": statistic,
            f"p_vs_{benchmark}": p_value,
        }
    return scores


def diebold_mariano(differences: np.ndarray) -> tuple[float, float]:
    """Statistic and two-sided p-value for a zero mean of one-day forecasts' loss `differences`.

    The variance is Newey and West's, since losses cluster with volatility. The small-sample correction
    and the t distribution are Harvey, Leybourne and Newbold's.
    """
    n = len(differences)
    if n < _LEAST_DAYS or np.ptp(differences) == 0:
        return np.nan, np.nan
    lags = math.ceil(n ** (1 / 3))
    d = differences - differences.mean()
    spread = d @ d + 2 * sum((1 - lag / (lags + 1)) * (d[lag:] @ d[:-lag]) for lag in range(1, lags + 1))
    statistic = differences.mean() * np.sqrt(n * (n - 1) / spread)
    return statistic, 2 * stdtr(n - 1, -abs(statistic))
