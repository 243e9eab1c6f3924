"""The rolling Granger tests, LASSO forecasts and Diebold-Mariano test against other packages."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import t as student
from sklearn.linear_model import LassoCV
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.tsa.stattools import grangercausalitytests

from odni_torch.analyses.forecast_index.accuracy import diebold_mariano
from odni_torch.analyses.forecast_index.granger import f_tests
from odni_torch.analyses.forecast_index.lasso import lasso_forecasts
from odni_torch.analyses.forecast_index.models import hypotheses, responses


def market(days, response, seed=0):
    """A response that the distance leads, and a density that moves little, as real ones do."""
    rng = np.random.default_rng(seed)
    density, distance = 0.7 + 0.002 * rng.standard_normal(days).cumsum(), rng.random(days)
    returns = 0.02 * rng.standard_normal(days) * (0.2 + np.roll(distance, 1))
    return responses(returns)[response], density, distance


def lagged(series, lags):
    """A row for each day after the first `lags`, and one for the day after the last."""
    days = len(series[0])
    return np.array(
        [[x[t - back] for x in series for back in range(1, lags + 1)] for t in range(lags, days + 1)]
    )


def nested_f_test(y, predictors, lags):
    null, full = (
        sm.OLS(y[lags:], np.c_[np.ones(len(y) - lags), lagged(series, lags)[:-1]]).fit()
        for series in ([y], [y, *predictors])
    )
    return full.compare_f_test(null)[1]


@pytest.mark.parametrize("response", ["loss", "absolute_return"])
def test_one_predictor_matches_grangercausalitytests(response):
    y, density, _ = market(120, response)
    ours = f_tests(y, density[None], 40, 5).p_value()
    assert ours.shape == (81, 5)
    for start in (0, 1, 34, 35, 39, 80):
        theirs = grangercausalitytests(np.c_[y, density][start : start + 40], 5)
        np.testing.assert_allclose(
            ours[start], [theirs[lag][0]["ssr_ftest"][1] for lag in range(1, 6)], rtol=1e-8
        )


@given(seed=st.integers(0, 999), window=st.integers(27, 60), start=st.integers(0, 70), lags=st.integers(1, 5))
def test_h2_matches_nested_least_squares(seed, window, start, lags):
    y, density, distance = market(130, "loss", seed)
    predictors, days = hypotheses(density, distance)["H2"], slice(start, start + window)
    expected = nested_f_test(y[days], predictors[:, days], lags)
    assert f_tests(y, predictors, window, lags).p_value()[start, -1] == pytest.approx(expected, rel=1e-6)


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_a_flat_predictor_costs_no_degrees_of_freedom_and_tests_nothing_alone():
    y, density, distance = market(100, "loss")
    density[30:80] = 0.1
    models = hypotheses(density, distance)
    assert np.isnan(f_tests(y, models["H1a"], 40, 3).p_value()[30:41]).all()
    joint = f_tests(y, models["H2"], 40, 3).p_value()
    np.testing.assert_allclose(joint[30:41], f_tests(y, models["H1b"], 40, 3).p_value()[30:41])
    assert joint[28, 2] == pytest.approx(nested_f_test(y[28:68], models["H2"][:, 28:68], 3))


def test_a_huge_value_leaves_no_trace_outside_its_windows():
    y, _, distance = market(150, "loss")
    before = f_tests(y, distance[None], 40, 2).p_value()
    distance[60] = 1e12
    after = f_tests(y, distance[None], 40, 2).p_value()
    outside = np.r_[:21, 61:111]
    np.testing.assert_array_equal(after[outside], before[outside])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("response", ["loss", "absolute_return"])
@pytest.mark.parametrize(
    ("model", "window", "lags", "folds"),
    [("H0", 40, 5, 5), ("H1a", 40, 5, 5), ("H1b", 70, 2, 3), ("H2", 40, 3, 5)],
)
def test_lasso_matches_scikit_learn(response, model, window, lags, folds):
    y, density, distance = market(200, response)
    density[45:100] = 0.7
    predictors = hypotheses(density, distance).get(model, np.empty((0, 200)))
    ours = lasso_forecasts(y, predictors, window, lags, folds)
    assert len(ours) == 201 - window
    for start in np.linspace(0, 200 - window, 7, dtype=int):
        series = np.vstack([y, predictors])[:, start : start + window]
        x = lagged(series, lags)
        lasso = LassoCV(cv=TimeSeriesSplit(folds), tol=1e-11, max_iter=30_000)
        theirs = make_pipeline(StandardScaler(), lasso).fit(x[:-1], series[0, lags:]).predict(x[-1:])
        assert ours[start] == pytest.approx(theirs[0], abs=1e-9)


@given(seed=st.integers(0, 999), rate=st.sampled_from([0, 0.03, 0.3]))
def test_lasso_survives_ties_and_ignores_units(seed, rate):
    rng = np.random.default_rng(seed)
    y, density, distance = rng.integers(1, 3, (3, 150)) * (rng.random((3, 150)) < rate) / 1
    predictors = hypotheses(density, distance)["H2"]
    forecasts = lasso_forecasts(y, predictors, 40, 3, 5)
    assert np.isfinite(forecasts).all()
    np.testing.assert_allclose(lasso_forecasts(y / 1024, 64 * predictors, 40, 3, 5), forecasts / 1024)


def test_diebold_mariano_is_a_corrected_newey_west_t_test():
    differences = np.convolve(np.random.default_rng(0).standard_normal(202), np.ones(3), "valid") + 0.2
    fit = sm.OLS(differences, np.ones(200)).fit(cov_type="HAC", cov_kwds={"maxlags": 6})
    statistic = fit.tvalues[0] * np.sqrt(199 / 200)
    assert diebold_mariano(differences) == pytest.approx((statistic, 2 * student.sf(abs(statistic), 199)))
    assert np.isnan(diebold_mariano(np.zeros(50))).all() and np.isnan(diebold_mariano(differences[:9])).all()
