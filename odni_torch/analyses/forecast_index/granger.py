"""Rolling Granger tests, what placebos make of them, and the sign of the distance's coefficient."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc, fdtri

from odni_torch.analyses.forecast_index.least_squares import rolling_regressions
from odni_torch.analyses.forecast_index.models import (
    PLACEBO_OF,
    Predictors,
    complete_windows,
    hypotheses,
    responses,
    white_noise,
)
from odni_torch.execution.progress import progress_bar
from odni_torch.options.forecast import ForecastOptions

_SIZE_BINS = 10


class FTests(NamedTuple):
    """By ``[window, lags - 1]``. The statistic is NaN where the predictors add no column, or data are missing."""

    statistic: np.ndarray
    restrictions: np.ndarray
    freedom: np.ndarray

    def p_value(self) -> np.ndarray:
        return fdtrc(self.restrictions, self.freedom, self.statistic)


def f_tests(y: np.ndarray, predictors: np.ndarray, window: int, lags: int) -> FTests:
    """Whether lags of `predictors` add to a constant and the own lags of `y`, for 1 to `lags` lags."""
    series = np.vstack([y, predictors])
    tests = []
    for lag in range(1, lags + 1):
        residual, rank, _ = rolling_regressions(y, series, lag, window)
        restrictions, freedom = rank[-1] - rank[lag - 1], window - lag - rank[-1]
        with np.errstate(divide="ignore", invalid="ignore"):
            statistic = np.maximum(residual[lag - 1] / residual[-1] - 1, 0) * freedom / restrictions
        tests.append((statistic, restrictions, freedom))
    statistic, restrictions, freedom = np.transpose(tests, (1, 2, 0))
    return FTests(statistic, restrictions.astype(int), freedom.astype(int))


def granger_table(days: pd.DataFrame, models: Predictors, options: ForecastOptions) -> pd.DataFrame:
    """One row per response, model, last day of a window, and number of lags."""
    complete = complete_windows(days["index_return"].to_numpy(), options.window)
    dates = days.index[options.window - 1 :][complete]
    tables = []
    for response, y in responses(days["index_return"].to_numpy()).items():
        for model, predictors in models.items():
            tests = f_tests(y, predictors, options.window, options.lags)
            columns = {
                "date": dates.repeat(options.lags),
                "response": response,
                "model": model,
                "lag": np.tile(np.arange(1, options.lags + 1), len(dates)),
                "f_statistic": tests.statistic[complete].ravel(),
                "p_value": tests.p_value()[complete].ravel(),
            }
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def significant_days(days: pd.DataFrame, options: ForecastOptions) -> pd.DataFrame:
    """Days on which any lag is significant, beside the same count under both placebos.

    White noise lacks the indicators' persistence, which by itself inflates the count. The second placebo
    keeps it: the indicators are rotated in time by at least a window, which cuts any tie to the index.
    """
    returns = days["index_return"].to_numpy()
    present = ~np.isnan(returns)
    indicators = days[["density", "distance"]].to_numpy().T
    critical = fdtri(np.arange(3 * options.lags + 1)[:, None], np.arange(options.window), 1 - options.level)

    def count(models: Predictors) -> dict[tuple[str, str], int]:
        counts = {}
        for response, y in responses(returns).items():
            for model, predictors in models.items():
                tests = f_tests(y, predictors, options.window, options.lags)
                passed = tests.statistic > critical[tests.restrictions, tests.freedom]
                counts[response, model] = int(passed.any(1).sum())
        return counts

    room = np.arange(options.window, present.sum() - options.window + 1)
    shifts = np.random.default_rng(options.seed).permutation(room)[: options.placebos]
    noise, shifted = [], []
    with progress_bar(options.placebos + len(shifts), "Placebos") as bar:
        for draw in range(options.placebos):
            noise.append(count(white_noise(len(days), options.seed, draw)))
            bar.update()
        for shift in shifts:
            moved = indicators.copy()
            moved[:, present] = np.roll(indicators[:, present], shift, axis=1)
            shifted.append(count(hypotheses(*moved)))
            bar.update()
    tested = int(complete_windows(returns, options.window).sum())
    return pd.DataFrame(
        {"response": response, "model": model, "days": tested, "significant": found}
        | _against("noise", found, [counts[response, PLACEBO_OF[model]] for counts in noise])
        | _against("shifted", found, [counts[response, model] for counts in shifted])
        for (response, model), found in count(hypotheses(*indicators)).items()
    )


def _against(name: str, found: int, counts: list[int]) -> dict[str, float]:
    draws = pd.Series(counts, dtype=float)
    p_value = (1 + (draws >= found).sum()) / (1 + len(draws))
    figures = {"low": draws.min(), "mean": draws.mean(), "high": draws.max(), "p_value": p_value}
    return {f"{name}_{key}": value for key, value in figures.items()}


def positive_shares(days: pd.DataFrame, options: ForecastOptions) -> pd.DataFrame:
    """How often yesterday's distance has a positive coefficient, by tenth of the day's absolute return.

    Each window regresses the absolute return on yesterday's absolute return, density and distance.
    """
    size = days["index_return"].abs().to_numpy()

    def slopes(predictor: np.ndarray) -> np.ndarray:
        series = np.stack([size, days["density"].to_numpy(), predictor])
        return rolling_regressions(size, series, 1, options.window).slope[-1]

    placebo = white_noise(len(days), options.seed)["placebo_H1"][0]
    windows = pd.DataFrame(
        {
            "size": size[options.window - 1 :],
            "real": slopes(days["distance"].to_numpy()),
            "placebo": slopes(placebo),
        }
    ).dropna()
    windows[["real", "placebo"]] = (windows[["real", "placebo"]] > 0).astype(float)
    tenth = np.ceil(windows["size"].rank(method="max") * _SIZE_BINS / len(windows))
    shares = windows.groupby(tenth).agg(
        low=("size", "min"),
        high=("size", "max"),
        days=("size", "size"),
        share_positive=("real", "mean"),
        placebo_share_positive=("placebo", "mean"),
    )
    return shares.reset_index(drop=True)
