"""The solvers, the bands and the filter, against other software and against their equations as printed."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from device_checks import EmulatedGpu
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from statsmodels.regression.quantile_regression import QuantReg
from statsmodels.tsa.api import VAR

import odni_torch as odni
from odni_torch.analyses.connectedness.resampling import block_weights
from odni_torch.autoregression.fitting import is_stable, quantile_coefficients
from odni_torch.autoregression.interior_point import quantile_regression
from odni_torch.autoregression.products import lagged_products, window_products, with_lags
from odni_torch.execution.seeds import Streams


def panel(dates=300, series=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.standard_t(5, (dates, series)) + 0.5 * rng.normal(size=(dates, 1))
    for date in range(1, dates):
        y[date] += 0.3 * y[date - 1]
        y[date, 1] += 0.4 * y[date - 1, 0]
    return y


def responses(slopes, noise, horizon):
    """``[step, target, source]``, from powers of the companion matrix."""
    series, size = slopes.shape
    companion = np.vstack([slopes, np.eye(size - series, size)])
    return np.array([np.linalg.matrix_power(companion, h)[:series, :series] @ noise for h in range(horizon)])


def table_of(slopes, noise, horizon=10):
    parts = (responses(slopes, noise, horizon) ** 2).sum(0) / np.diag(noise)
    return 100 * parts / parts.sum(1, keepdims=True)


def loss(residuals, level):
    return (residuals * (level - (residuals < 0))).sum()


@pytest.mark.parametrize(("lags", "length", "step"), [(1, 60, 1), (4, 50, 3), (2, 30, 7), (3, 117, 1)])
def test_the_products_are_those_of_the_rows(lags, length, step):
    y = torch.tensor(panel(120))[None]
    rows = with_lags(y, lags)[0]
    np.testing.assert_allclose(lagged_products(y, lags)[0], rows.T @ rows, atol=1e-10)
    # A value that has left a window must leave no trace in it.
    rows[5] = 1e12
    each = [rows[first : first + length] for first in range(0, len(rows) - length + 1, step)]
    expected = [window.T @ window for window in each]
    np.testing.assert_allclose(window_products(rows, length, step), expected, rtol=1e-10)


def test_each_round_of_refits_doubles_each_block_and_each_pair_equally_often():
    weights = block_weights(188, 10, Streams.of(0, range(40), torch.device("cpu"))).numpy()
    np.testing.assert_allclose(weights.repeat(10, 1)[:, :188].mean(1), 1)
    first, second = np.where(weights > 1, 1, -1).reshape(2, 20, 19)
    for signs in (first, second):
        assert (signs.sum(0) == 0).all() and (signs.T @ signs == 20 * np.eye(19)).all()
    assert (first != second).any()


@pytest.mark.parametrize("level", [0.05, 0.5, 0.9])
def test_both_solvers_and_the_table_equal_statsmodels(level):
    y = panel()
    rows = with_lags(torch.tensor(y)[None], 2)
    x, now = rows[0, :, :-3].numpy(), rows[0, :, -3:].numpy()
    expected = np.array([QuantReg(each, x).fit(level, p_tol=1e-10, max_iter=5000).params for each in now.T]).T
    np.testing.assert_allclose(quantile_coefficients(rows, 2, level, len(x))[0], expected, atol=1e-4)
    np.testing.assert_allclose(
        quantile_regression(rows[..., :-3], rows[..., -3:], level)[0], expected, atol=1e-4
    )

    residuals = now - x @ expected
    result = odni.connectedness(y * [1, 1e4, 1e-4] + [0, 50, 0], quantile=level, lags=2, bootstrap=0)
    np.testing.assert_allclose(result.table, table_of(expected[1:].T, residuals.T @ residuals), atol=1e-2)
    centred = 100 - table_of(expected[1:].T, np.cov(residuals.T)).diagonal().mean()
    assert result.quantiles["centred"].item() == pytest.approx(centred, abs=1e-2)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 99),
    level=st.sampled_from([0.1, 0.25, 0.5, 0.95]),
    decimals=st.sampled_from([0, 1, 9]),
    step=st.sampled_from([1, 3, 45]),
)
def test_every_window_reaches_the_least_loss_even_with_ties(seed, level, decimals, step):
    rows = with_lags(torch.tensor(panel(41 + 3 * step, seed=seed).round(decimals))[None], 1)
    stacks = rows[0].unfold(0, 40, step).mT
    by_simplex = quantile_coefficients(rows, 1, level, 40, step)
    from_inside = quantile_regression(stacks[..., :-3], stacks[..., -3:], level)
    for window in (0, 1, 3):
        x, y = stacks[window, :, :-3].numpy(), stacks[window, :, -1].numpy()
        least = -linprog(-y, A_eq=x.T, b_eq=np.zeros(4), bounds=(level - 1, level)).fun
        for found in (by_simplex, from_inside):
            assert loss(y - x @ found[window, :, -1].numpy(), level) == pytest.approx(least, rel=1e-6)


def test_a_window_equals_a_fit_of_its_own_dates_whatever_the_memory():
    y, options = panel(400), {"quantile": [0.1, 0.5], "bands": 4, "horizon": 20, "bootstrap": 0}
    rolling = odni.connectedness(y, window=100, step=3, memory="1MiB", pairwise=True, **options)
    for end in (99, 252, 399):
        alone = odni.connectedness(y[end - 99 : end + 1], **options).at(0.1, "over 4")
        within = rolling.at(0.1, "over 4")
        assert within.total[end] == pytest.approx(alone.overall, abs=1e-5)
        for pair in within.rolling_pairs.query("date == @end").itertuples():
            assert pair.net == pytest.approx(alone.net_table.loc[pair.target, pair.source], abs=1e-5)


@pytest.mark.parametrize("horizon", [40, 41])
def test_bands_split_the_fourier_transform_and_sum_to_the_whole(horizon):
    y = panel()
    fit = VAR(y).fit(2)
    power = (
        np.abs(np.fft.fft(responses(np.hstack(fit.coefs), fit.sigma_u, horizon), horizon + 1, axis=0)) ** 2
    )
    power /= np.diag(fit.sigma_u)
    power *= 100 / power.sum((0, 2))[:, None]
    turns = np.abs(np.fft.fftfreq(horizon + 1))
    half_turns = (turns / turns.max()).round(9)
    masks = [half_turns >= 1 / 4, (half_turns < 1 / 4) & (half_turns >= 1 / 10), half_turns < 1 / 10]

    result = odni.connectedness(y, lags=2, horizon=horizon, bands=[10, 4])
    assert list(result.bands["band"]) == ["1 to 4", "4 to 10", "over 10"]
    for name, mask in zip(result.bands["band"], masks, strict=True):
        np.testing.assert_allclose(result.at(band=name).table, power[mask].sum(0), atol=1e-8)
    assert result.bands["total"].sum() == pytest.approx(
        odni.connectedness(y, lags=2, horizon=horizon).overall
    )


def literal_filter(y, lags, prior, forgetting, decay):
    series, start = y.shape[1], VAR(y[:prior] - y[:prior].mean(0)).fit(lags)
    y, noise = y - y[:prior].mean(0), start.sigma_u
    stable = slopes = np.hstack(start.coefs)
    doubt = np.kron(noise, np.linalg.inv(start.endog_lagged.T @ start.endog_lagged)[1:, 1:])
    for date in range(lags, len(y)):
        z = np.kron(np.eye(series), y[date - lags : date][::-1].ravel())
        surprise = y[date] - z @ slopes.ravel()
        noise = decay * noise + (1 - decay) * np.outer(surprise, surprise)
        gain = doubt @ z.T @ np.linalg.inv(noise + z @ doubt @ z.T)
        slopes = slopes + (gain @ surprise).reshape(slopes.shape)
        doubt = (doubt - gain @ z @ doubt) / forgetting
        doubt = (doubt + doubt.T) / 2
        companion = np.vstack([slopes, np.eye(series * (lags - 1), series * lags)])
        is_kept = np.abs(np.linalg.eigvals(companion)).max() >= 1
        stable = stable if is_kept else slopes
        yield 100 - table_of(stable, noise).diagonal().mean(), is_kept


def test_the_filter_follows_its_equations_in_any_units_and_keeps_the_last_stable_slopes():
    y = panel(160)
    y[120:128, 0] = 3 * 2.0 ** np.arange(8)
    settings = {"lags": 2, "prior": 60, "forgetting": 0.98, "decay": 0.96}
    totals, kept = zip(*literal_filter(y, **settings), strict=True)
    result = odni.connectedness(y * [1e-3, 1, 100] + [0, 7, 0], model="tvp", bootstrap=0, **settings)
    assert any(kept) and list(result.total.index) == list(range(2, 160))
    np.testing.assert_allclose(result.total, totals, atol=1e-6)
    assert result.overall == pytest.approx(np.mean(totals))


def test_the_filter_never_looks_ahead():
    y, options = panel(200), {"model": "tvp", "prior": 80, "lags": "aic", "bootstrap": 0}
    changed = y.copy()
    changed[130:] = 5 * panel(70, seed=1) + 20
    before, after = (odni.connectedness(each, **options).total for each in (y, changed))
    np.testing.assert_allclose(after.loc[:129], before.loc[:129], atol=1e-9)
    assert abs(after[140] - before[140]) > 1


def test_stability_is_that_of_the_roots():
    slopes = 0.35 * np.random.default_rng(0).normal(size=(300, 3, 6))
    roots = np.array([np.abs(np.linalg.eigvals(np.vstack([each, np.eye(3, 6)]))).max() for each in slopes])
    plain = np.abs(roots - 1) > 1e-3
    found = is_stable(torch.tensor(slopes).unflatten(2, (2, 3))).numpy()
    assert 0.2 < found.mean() < 0.8 and (found == (roots < 1))[plain].all()


def test_the_chosen_lags_are_those_of_statsmodels():
    chosen = set()
    for seed, criterion in product(range(3), ["aic", "bic", "hq"]):
        y = panel(400, seed=seed)
        y[3:, 2] += 0.25 * y[:-3, 0]
        scores = VAR(y).select_order(10).ics[criterion.replace("hq", "hqic")]
        result = odni.connectedness(y, lags=criterion, bootstrap=0)
        assert result.lags == 1 + np.argmin(scores[1:]) and criterion.upper() in result.finding()
        chosen.add(result.lags)
    assert len(chosen) > 1


def published(real_data, name):
    return pd.read_csv(real_data / "connectedness" / f"{name}.csv.gz", index_col=0)


def test_the_quantile_totals_of_r(real_data):
    options = {"quantile": 0.5, "lags": 1, "window": 199, "bootstrap": 0}
    result = odni.connectedness(published(real_data, "cgs2021"), horizon=20, **options)
    assert result.total.mean() == pytest.approx(20.90, abs=0.005)
    np.testing.assert_allclose(np.diag(result.mean_table), [75.84, 76.47, 74.82, 89.27], atol=0.005)
    bands = odni.connectedness(published(real_data, "gcat2022"), horizon=100, bands=[5], **options).bands
    np.testing.assert_allclose(bands["total"], [39.34, 11.98], atol=0.005)


def test_the_frequency_and_time_varying_totals_of_r(real_data):
    bands = odni.connectedness(published(real_data, "example_sim"), lags=2, horizon=100, bands=[4]).bands
    np.testing.assert_allclose(bands["total"], [1.93, 58.24], atol=0.005)
    drifting = odni.connectedness(published(real_data, "gg2018"), model="tvp", bootstrap=0)
    assert drifting.total.mean() == pytest.approx(27.27, abs=0.3)


@pytest.mark.parametrize(
    ("options", "launches", "waits"),
    [
        ({"quantile": 0.1, "window": 80, "step": 5, "bands": 4, "horizon": 8}, 20_000, 45),
        ({"model": "tvp", "prior": 40, "pairwise": True}, 8_000, 30),
    ],
    ids=["quantile", "tvp"],
)
def test_a_gpu_gives_the_cpus_figures_with_few_waits(options, launches, waits):
    y = panel(102)
    expected = odni.connectedness(y, bootstrap=10, device="cpu", **options).tables()
    with EmulatedGpu() as gpu:
        found = odni.connectedness(y, bootstrap=10, device="cuda", **options).tables()
    for name, table in expected.items():
        pd.testing.assert_frame_equal(found[name], table, atol=1e-4, obj=name)
    assert gpu.peak > 0 and not gpu.compiled
    assert gpu.launches <= launches and gpu.waits <= waits, (gpu.launches, gpu.waited_for)


def test_memory_does_not_grow_with_the_windows():
    with EmulatedGpu() as gpu:
        result = odni.connectedness(
            panel(150), quantile=0.5, window=60, bootstrap=0, device="cuda", memory="2MiB"
        )
    # All at once, these windows would take nearly twice as much.
    assert len(result.total) == 91 and gpu.peak < 2 * 2**20
