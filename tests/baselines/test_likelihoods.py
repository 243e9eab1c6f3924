"""The Clayton copula and DCC-GARCH: planted parameters, the equations as printed, and other packages."""

import numpy as np
import pytest
import torch
from arch import arch_model
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal, rankdata

from odni_torch.baselines import METHODS
from odni_torch.baselines.copula import clayton_theta
from odni_torch.baselines.correlation import fit_dcc
from odni_torch.baselines.garch import fit_garch


def clayton_sample(theta, days, seed=0):
    rng = np.random.default_rng(seed)
    u, w = rng.random((2, days))
    return np.c_[u, ((w ** (-theta / (1 + theta)) - 1) * u**-theta + 1) ** (-1 / theta)]


def pseudo_observations(y):
    return rankdata(y, axis=0) / (len(y) + 1)


def theta_of(y):
    return clayton_theta(torch.tensor(y[None]))[0, 0, 1]


@given(theta=st.floats(0.01, 12), seed=st.integers(0, 99), decimals=st.sampled_from([1, 12]))
def test_clayton_maximises_the_likelihood_over_shared_days(theta, seed, decimals):
    y = clayton_sample(theta, 300, seed).round(decimals)
    y[:20, 0] = y[15:40, 1] = np.nan
    u, v = pseudo_observations(y[40:]).T

    def cost(t):
        return -np.log((1 + t) * (u * v) ** (-1 - t) * (u**-t + v**-t - 1) ** (-2 - 1 / t)).sum()

    best = minimize_scalar(cost, bounds=(1e-5, 28), options={"xatol": 1e-8}).x
    assert theta_of(y) == pytest.approx(best, abs=1e-5 if best > 1e-3 else 1e-3)


@pytest.mark.parametrize("theta", [0.1, 1, 6])
def test_clayton_matches_pyvinecopulib(theta):
    vines = pytest.importorskip("pyvinecopulib")
    y = clayton_sample(theta, 2000)
    copula = vines.Bicop(family=vines.BicopFamily.clayton)
    copula.fit(np.asfortranarray(pseudo_observations(y)))
    assert theta_of(y) == pytest.approx(copula.parameters.item(), rel=1e-3)


def test_clayton_scores_lower_tail_dependence():
    x, y = clayton_sample(2, 5000).T
    scores = METHODS["clayton"](torch.tensor(np.c_[x, y, -y, x][None]))[0]
    assert torch.equal(scores, scores.T)
    assert scores[0, 1] == pytest.approx(2**-0.5, abs=0.01)
    assert scores[0, 2] == 0
    assert scores[0, 3] == pytest.approx(2 ** (-1 / 28))


def dcc_sample(days, assets, a=0.04, b=0.92):
    rng = np.random.default_rng(0)
    target = 0.4 + 0.6 * np.eye(assets)
    q, variance, y = target, np.ones(assets), np.empty((days, assets))
    for t in range(days):
        z = np.linalg.cholesky(q) @ rng.standard_normal(assets) / np.sqrt(np.diag(q))
        y[t] = z * np.sqrt(variance)
        q = (1 - a - b) * target + a * np.outer(z, z) + b * q
        variance = 0.05 + 0.1 * y[t] ** 2 + 0.85 * variance
    return y + 0.05


@pytest.fixture(scope="module")
def planted():
    return dcc_sample(5000, 4)


def test_dcc_recovers_planted_parameters(planted):
    fit = fit_dcc(planted)
    assert fit.a == pytest.approx(0.04, abs=0.005)
    assert fit.b == pytest.approx(0.92, abs=0.015)
    np.testing.assert_allclose(np.mean([m[:4] for m in fit.margins], 0), [0.05, 0.05, 0.1, 0.85], atol=0.02)


def test_margins_match_arch_in_any_unit(planted):
    for series in planted.T:
        ours, theirs = fit_garch(series), arch_model(series).fit(disp="off")
        np.testing.assert_allclose(ours[:4], theirs.params, atol=3e-4)
        assert ours.log_likelihood == pytest.approx(theirs.loglikelihood, abs=1e-3)
        np.testing.assert_allclose(fit_garch(series * 1e-4).residuals, theirs.std_resid, atol=5e-3)


@pytest.mark.parametrize("assets", [2, 19])
def test_dcc_likelihood_and_network_are_the_recursion_as_printed(assets):
    y = dcc_sample(333, assets)
    fit = fit_dcc(y)
    z = np.column_stack([margin.residuals for margin in fit.margins])
    deviations = (y - [margin.mean for margin in fit.margins]) / z
    q = target = z.T @ z / len(z)
    likelihood, network = -np.log(deviations).sum(), 0
    for shock in z:
        r = q / np.sqrt(np.outer(np.diag(q), np.diag(q)))
        likelihood += multivariate_normal.logpdf(shock, cov=r)
        network += abs(r) / len(z)
        q = (1 - fit.a - fit.b) * target + fit.a * np.outer(shock, shock) + fit.b * q
    assert fit.a > 0
    assert fit.log_likelihood == pytest.approx(likelihood, abs=1e-6)
    np.testing.assert_allclose(METHODS["dcc"](torch.tensor(y[None]))[0], network - np.eye(assets), atol=1e-12)


def test_dcc_matches_pymgarch(planted):
    theirs = pytest.importorskip("pymgarch").DCC().fit(planted, compute_se=False)
    ours = fit_dcc(planted)
    assert ours.log_likelihood == pytest.approx(theirs.loglikelihood, abs=0.1)
    np.testing.assert_allclose([ours.a, ours.b], theirs.psi, atol=1e-3)
    np.testing.assert_allclose(ours.mean_absolute_correlation, abs(theirs.R).mean(0), atol=1e-3)
