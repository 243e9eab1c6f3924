"""CoVaR, tail Granger and the VAR against their definitions, and the interface that all baselines share."""

from itertools import permutations, product

import numpy as np
import pytest
import torch
from device_checks import CountSyncs, no_stray_tensors
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.tsa.api import VAR

from odni_torch import InputError
from odni_torch.baselines import METHODS, batches, tails
from odni_torch.core.tails import tail_events

TENSOR_METHODS = ["tail_granger", "var", "diebold_yilmaz", "all_pairs"]


def markets(runs=3, days=400, assets=4, seed=0):
    """Correlated returns in which asset 0 leads asset 1."""
    rng = np.random.default_rng(seed)
    y = rng.standard_t(6, (runs, days, assets)) + 0.5 * rng.standard_normal((runs, days, 1))
    y[:, 1:, 1] += 0.9 * y[:, :-1, 0]
    return torch.tensor(y)


def each_pair(y, score):
    scores = np.zeros((y.shape[1],) * 2)
    for target, source in permutations(range(y.shape[1]), 2):
        scores[target, source] = score(target, source)
    return scores


@given(
    seed=st.integers(0, 99),
    days=st.integers(150, 300),
    lag=st.integers(0, 3),
    level=st.sampled_from([0.5, 0.9, 0.95]),
    decimals=st.sampled_from([0, 9]),
    missing=st.sampled_from([0, 0.2]),
)
def test_covar_is_eq_26_with_ties_and_gaps(seed, days, lag, level, decimals, missing):
    y = markets(2, days, seed=seed).numpy().round(decimals)
    y[np.random.default_rng(seed).random(y.shape) < missing] = np.nan
    method = METHODS["lagged_covar"] if lag else METHODS["covar"]
    scores = method(torch.tensor(y), level=level, **({"lag": lag} if lag else {}))
    loss = -y[1]
    distress = (loss >= np.nanquantile(loss, level, axis=0))[: days - lag]
    expected = each_pair(loss, lambda j, i: abs(np.nanquantile(loss[lag:, j][distress[:, i]], level)))
    np.testing.assert_allclose(scores[1], expected, atol=1e-12)


@pytest.mark.parametrize("lag", [1, 3])
def test_tail_granger_sums_squared_correlations_of_hits(lag):
    y = markets(1)
    y[0, 50:90, 2] = torch.nan
    hits, seen = tail_events(y[0], 0.1, 0.1).numpy(), ~y[0].isnan().numpy()

    def score(target, source):
        days = seen[lag:, target] & seen[:-lag, source]
        return days.sum() * sum(
            np.corrcoef(hits[lag:, b][days], hits[:-lag, a][days])[0, 1] ** 2
            for b, a in product((target, target + 4), (source, source + 4))
        )

    np.testing.assert_allclose(METHODS["tail_granger"](y, tail=0.2, lag=lag)[0], each_pair(y[0], score))


@pytest.mark.parametrize("lag", [1, 3])
def test_var_matches_statsmodels(lag):
    y = markets(2) * torch.tensor([1e-3, 1, 10, 1]) + 0.3
    fit = VAR(y[1].numpy()).fit(lag)
    expected = each_pair(y[1], lambda j, i: np.sqrt(fit.test_causality(j, i).test_statistic))
    np.testing.assert_allclose(METHODS["var"](y, lag=lag)[1], expected, rtol=1e-7)


def test_var_skips_days_whose_lag_is_missing_and_never_joins_across_them():
    y = markets(1)
    y[0, [0, 10, 200], [3, 1, 2]] = torch.nan
    rows = np.c_[np.ones(399), y[0, :-1], y[0, 1:]]
    x, later = np.hsplit(rows[~np.isnan(rows).any(1)], [5])
    slopes, squares, *_ = np.linalg.lstsq(x, later)
    t = slopes / np.sqrt(np.outer(np.diag(np.linalg.inv(x.T @ x)), squares / (len(x) - 5)))
    np.testing.assert_allclose(METHODS["var"](y)[0], abs(t[1:].T) * (1 - np.eye(4)))


@pytest.mark.parametrize(("lag", "horizon"), [(1, 10), (3, 6), (2, 1)])
def test_diebold_yilmaz_is_the_generalised_variance_decomposition(lag, horizon):
    y = markets(1)
    fit = VAR(y[0].numpy()).fit(lag)
    responses, noise = fit.ma_rep(horizon)[:horizon], fit.sigma_u
    total = np.einsum("hij,jk,hik->i", responses, noise, responses)
    shares = ((responses @ noise) ** 2).sum(0) / np.diag(noise) / total[:, None]
    expected = shares / shares.sum(1, keepdims=True) * (1 - np.eye(4))
    np.testing.assert_allclose(METHODS["diebold_yilmaz"](y, lag=lag, horizon=horizon)[0], expected)


@pytest.mark.parametrize("name", ["var", "tail_granger", "diebold_yilmaz"])
def test_the_leader_is_the_column_and_the_follower_the_row(name):
    assert (METHODS[name](markets(days=2000)).flatten(1).argmax(1) == 1 * 4 + 0).all()


@pytest.mark.parametrize("name", METHODS)
def test_a_run_does_not_depend_on_neighbours_pieces_or_threads(name, monkeypatch):
    y = markets()
    y[0, :100, 0] = -9
    before, threads = y.clone(), torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        together = METHODS[name](y)
        torch.set_num_threads(1)
        monkeypatch.setattr(batches, "PIECE_BYTES", 1)
        monkeypatch.setattr(tails, "PIECE_BYTES", 1)
        apart = METHODS[name](y)
    finally:
        torch.set_num_threads(threads)
    assert together.shape == (3, 4, 4) and torch.equal(y, before)
    assert (together[1:].diagonal(dim1=1, dim2=2) == 0).all()
    torch.testing.assert_close(apart, together, rtol=1e-12, atol=0, equal_nan=True)


@pytest.mark.parametrize("name", [name for name in METHODS if name != "all_pairs"])
@pytest.mark.parametrize("fault", [torch.nan, torch.inf, 0.1])
def test_a_failed_run_is_all_nan_and_spares_the_others(name, fault):
    y = markets()
    y[1, :, 2] = fault
    scores = METHODS[name](y)
    assert scores[[0, 2]].isfinite().all()
    # CoVaR is well defined for a constant series.
    assert scores[1].isnan().all() or ("covar" in name and fault == 0.1)


@pytest.mark.parametrize("name", ["var", "diebold_yilmaz", "dcc"])
def test_joint_models_fail_on_twins_and_on_too_few_days(name):
    y = markets(1)
    assert METHODS[name](y[:, :6]).isnan().all()
    y[0, :, 3] = 2 * y[0, :, 2]
    assert METHODS[name](y).isnan().all()


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("var", {"lag": 0}),
        ("lagged_covar", {"lag": 400}),
        ("covar", {"level": 95}),
        ("tail_granger", {"tail": 0}),
        ("diebold_yilmaz", {"horizon": 0}),
    ],
)
def test_a_bad_option_is_named(name, option):
    with pytest.raises(InputError, match=next(iter(option))):
        METHODS[name](markets(1), **option)


@pytest.mark.parametrize("name", TENSOR_METHODS)
def test_tensor_methods_stay_on_their_device_and_seldom_wait(name):
    counts = []
    for y in (markets(2), markets(12)):
        with no_stray_tensors(), CountSyncs() as counter:
            assert METHODS[name](y).device == y.device
        counts.append((counter.syncs, counter.operations))
    assert counts[0] == counts[1] and counts[0][0] == 0


@pytest.mark.gpu
@pytest.mark.parametrize("name", METHODS)
def test_cuda_matches_the_cpu(name):
    scores = METHODS[name](markets().cuda())
    assert scores.is_cuda
    torch.testing.assert_close(scores.cpu(), METHODS[name](markets()))
