import numpy as np
import pytest
import torch
from scipy import stats

from odni_torch.core.discoveries import q_values
from odni_torch.core.indicators import Indicators
from odni_torch.core.significance import normal_score, with_p_divided


@pytest.mark.parametrize(("days", "counts"), [(126, range(15, 40, 4)), (30, range(7, 16, 2))])
def test_normal_scores_track_the_exact_far_tail(days, counts):
    chances = np.random.default_rng(0).uniform(0.01, 0.15, days)
    exact, variance = stats.poisson_binom(chances), chances * (1 - chances)
    for count in counts:
        parts = (count - chances.sum(), variance.sum(), variance @ chances / variance.sum())
        p = stats.norm.sf(normal_score(*(torch.tensor([part]) for part in parts)).item())
        mid_p = exact.pmf(np.arange(count, days + 1)).sum() - exact.pmf(count) / 2
        assert 0.8 * mid_p < p
        assert np.log(p) < 0.85 * np.log(mid_p)


@pytest.mark.parametrize("divisor", [4, 8, 20])
def test_a_test_with_several_shares_of_the_error_rate_takes_no_more(divisor):
    scores = np.linspace(1.5, 12, 50)
    gained = stats.norm.sf(scores) / stats.norm.sf(with_p_divided(torch.tensor(scores), divisor))
    assert (0.8 * divisor < gained).all()
    assert (gained <= divisor).all()


def test_q_values_match_scipy():
    p = np.random.default_rng(0).random((3, 50)) ** 3
    p[:, :5] = 1
    np.testing.assert_allclose(q_values(torch.tensor(p), 50), stats.false_discovery_control(p, axis=1))
    np.testing.assert_allclose(
        q_values(torch.tensor(p[:, 5:]), 50), stats.false_discovery_control(p, axis=1)[:, 5:]
    )


def test_sparse_and_dense_sums_agree():
    generator = torch.Generator().manual_seed(0)
    active = torch.rand(1, 300, 140, generator=generator) < 0.05
    values = torch.rand(1, 150, 300, dtype=torch.float64, generator=generator)
    assert Indicators(active).sparse
    torch.testing.assert_close(Indicators(active).sums(values), values @ active.double(), rtol=1e-6, atol=0)
    assert torch.equal(Indicators(active).sums(values.round()), values.round() @ active.double())
