"""The rolling Granger tests and LASSO forecasts at the size of the Hang Seng study: 3,334 windows."""

import warnings
from importlib.util import find_spec
from itertools import product

import numpy as np
import pandas as pd

from benchmarks import Row, seconds
from odni_torch.analyses.forecast_index import forecast_index
from odni_torch.analyses.forecast_index.granger import f_tests
from odni_torch.analyses.forecast_index.models import hypotheses, responses

DAYS, WINDOW = 3373, 40
WINDOWS = DAYS - WINDOW + 1


def market():
    rng = np.random.default_rng(0)
    density = np.convolve(rng.random(DAYS + 29), np.ones(30) / 30, "valid")
    return 0.01 * rng.standard_t(4, DAYS), density, rng.random(DAYS)


def lagged(series, start, lags):
    """The window's regressors, tomorrow's last."""
    stop = start + WINDOW + 1
    return np.column_stack(
        [x[start + lags - back : stop - back] for x in series for back in range(1, lags + 1)]
    )


def bench_granger(device):
    returns, *indicators = market()
    jobs = [
        (y, predictors)
        for y in responses(returns).values()
        for predictors in hypotheses(*indicators).values()
    ]
    ours = seconds(lambda: [f_tests(y, predictors, WINDOW, 5).p_value() for y, predictors in jobs], repeat=3)
    job = f"{WINDOWS * len(jobs) * 5:,} Granger tests"
    if not find_spec("statsmodels"):
        yield Row(job, ours)
        return
    from statsmodels.api import OLS

    def loop(starts):
        for start, (y, predictors), lags in product(starts, jobs, range(1, 6)):
            x = np.c_[np.ones(WINDOW - lags), lagged([y, *predictors], start, lags)[:-1]]
            later = y[start + lags : start + WINDOW]
            OLS(later, x).fit().compare_f_test(OLS(later, x[:, : lags + 1]).fit())

    starts = range(0, WINDOWS, 50)
    theirs = seconds(lambda: loop(starts)) * WINDOWS / len(starts)
    yield Row(job, ours, "statsmodels loop", theirs, f"peer scaled from {len(starts)} windows")


def bench_study(device):
    returns, density, distance = market()
    dates = pd.bdate_range("2008-01-01", periods=DAYS)
    indicators = pd.DataFrame({"density": density, "distance": distance}, dates)
    ours = seconds(lambda: forecast_index(indicators, pd.Series(returns, dates)), repeat=2)
    job = f"Forecast study, {WINDOWS:,} windows, with tests and placebos"
    if not find_spec("sklearn"):
        yield Row(job, ours)
        return
    from sklearn.linear_model import LassoCV
    from sklearn.model_selection import TimeSeriesSplit
    from sklearn.preprocessing import scale

    models = {"H0": []} | hypotheses(density, distance)

    def loop(starts):
        for start, y, model in product(starts, responses(returns).values(), models):
            lags = 3 if model == "H2" else 5
            x = scale(lagged([y, *models[model]], start, lags))
            LassoCV(cv=TimeSeriesSplit(5)).fit(x[:-1], y[start + lags : start + WINDOW]).predict(x[-1:])

    starts = range(0, WINDOWS, 200)
    with warnings.catch_warnings(action="ignore"):
        theirs = seconds(lambda: loop(starts)) * WINDOWS / len(starts)
    yield Row(
        job, ours, "LassoCV loop", theirs, f"peer: H0 to H2 forecasts only, scaled from {len(starts)} windows"
    )
