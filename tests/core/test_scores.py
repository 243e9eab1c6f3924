import numpy as np
import pytest
import statsmodels.api as sm
import torch
from scipy import stats

from odni_torch.core import logistic
from odni_torch.core.discoveries import by_weight, q_values, share_of
from odni_torch.core.indicators import Indicators


def regression(seed=0, days=4000):
    rng = np.random.default_rng(seed)
    design = np.c_[np.ones(days), rng.normal(size=(days, 3))]
    sources = rng.random((days, 4)) < 0.1 + 0.1 * (design[:, 1:2] > 0)
    sources[:, 2:] &= ~sources[:, :2]
    outcome = rng.random(days) < stats.logistic.cdf(design @ [-1, 0.8, -0.4, 0] + 0.2 * sources[:, 0])
    return design, sources, outcome.astype(float)


def fitted(design, outcome):
    y = torch.tensor(outcome)[None]
    return logistic.fit_logistic(torch.tensor(design).T[None], y, torch.ones_like(y))


def test_the_baseline_and_its_score_tests_match_statsmodels():
    design, sources, outcome = regression()
    fit, oracle = fitted(design, outcome), sm.GLM(outcome, design, sm.families.Binomial()).fit()
    np.testing.assert_allclose(fit.coefficients[0], oracle.params, atol=3e-3)
    scores, _ = logistic.score_tests(fit, Indicators(torch.tensor(sources)[None]).sums(fit.daily), 2, 0)
    expected = [oracle.score_test(exog_extra=column[:, None] * 1.0)[0].item() ** 0.5 for column in sources.T]
    np.testing.assert_allclose(scores.flatten().abs(), expected, atol=0.05)


def test_a_separable_baseline_with_wild_features_still_converges():
    design, _, _ = regression(days=300)
    design[:5, 2] = 400
    fit = fitted(design, (design[:, 1] > 1.5).astype(float))
    assert fit.converged.all()
    assert fit.coefficients.isfinite().all()


@pytest.mark.parametrize(("days", "counts"), [(126, range(15, 40, 4)), (30, range(7, 16, 2))])
def test_normal_scores_track_the_exact_far_tail(days, counts):
    chances = np.random.default_rng(0).uniform(0.01, 0.15, days)
    exact, variance = stats.poisson_binom(chances), chances * (1 - chances)
    for count in counts:
        parts = (count - chances.sum(), variance.sum(), variance @ chances / variance.sum())
        p = stats.norm.sf(logistic.normal_score(*(torch.tensor([part]) for part in parts)).item())
        mid_p = exact.pmf(np.arange(count, days + 1)).sum() - exact.pmf(count) / 2
        assert 0.8 * mid_p < p
        assert np.log(p) < 0.85 * np.log(mid_p)


def test_q_values_match_scipy():
    p = np.random.default_rng(0).random((3, 50)) ** 3
    p[:, :5] = 1
    np.testing.assert_allclose(q_values(torch.tensor(p), 50), stats.false_discovery_control(p, axis=1))
    np.testing.assert_allclose(
        q_values(torch.tensor(p[:, 5:]), 50), stats.false_discovery_control(p, axis=1)[:, 5:]
    )


def test_selection_by_weight_keeps_ties_and_never_takes_a_zero():
    weights = torch.tensor([[0, 0.3, 0.2], [0.2, 0, 0], [0.1, 0, 0]])
    assert [int(by_weight(weights, None, count).sum()) for count in (1, 2, 9)] == [1, 3, 4]
    assert by_weight(weights, 0.2, 1).sum() == 3
    assert (share_of(110, 0.15), share_of(132, 0.15), share_of(20, 0.15)) == (17, 20, 3)


def test_sparse_and_dense_sums_agree():
    active = torch.rand(1, 300, 140, generator=torch.Generator().manual_seed(0)) < 0.05
    values = torch.rand(1, 150, 300, dtype=torch.float64)
    assert Indicators(active).sparse
    torch.testing.assert_close(Indicators(active).sums(values), values @ active.double(), rtol=1e-6, atol=0)
    assert torch.equal(Indicators(active).sums(values.round()), values.round() @ active.double())
