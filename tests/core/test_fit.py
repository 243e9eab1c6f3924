import numpy as np
import pytest
import torch
from device_checks import CountSyncs, no_stray_tensors
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from oracles import asset_weights, design, objective, optimality_gap, var_market
from yardsticks import literal_loop

import odni_torch as odni
from odni_torch.core import ascent, solve, working_set
from odni_torch.core.indicators import Indicators
from odni_torch.core.newton import Progress, newton
from odni_torch.core.problems import Lagged
from odni_torch.core.timing import Timing
from odni_torch.network import fitting, tiles


def events_of(runs, days, assets, **market):
    return odni.encode(var_market(runs, days, assets, **market))


def assert_optimal(events, fit, lags=(1,), observed=None):
    assert fit.converged.all()
    for target in range(events.shape[1]):
        x, y = design(np.asarray(events), target, lags, observed)
        p_cond, p_eff = (part[..., target, :].flatten().numpy() for part in (fit.p_cond, fit.p_eff))
        np.testing.assert_allclose(p_cond, y @ x / np.maximum(x.sum(0), 1), atol=1e-15)
        assert optimality_gap(x, y, p_eff, fit.epsilon[target].item()) < 1e-6


def test_the_default_solver_reaches_the_limit_of_the_literal_loop():
    events = events_of(1, 600, 3)[0]
    p_cond, p_eff = literal_loop(events.numpy(), steps=20_000, tol=1e-11)
    fit = odni.fit(events)
    np.testing.assert_allclose(fit.p_cond, p_cond, atol=1e-15)
    np.testing.assert_allclose(fit.p_eff, p_eff, atol=1e-7)
    assert (fit.p_eff[p_eff < 1e-9] == 0).all()


@pytest.mark.parametrize("steps", [1, 2, 7, 60, 2000])
def test_em_matches_the_literal_loop_step_for_step(steps):
    events = events_of(2, 400, 3)
    fit = odni.fit(events, lag=2, solver="em", em_steps=steps)
    for run in range(2):
        _, p_eff = literal_loop(events[run].numpy(), lag=2, steps=steps)
        np.testing.assert_allclose(fit.p_eff[run], p_eff, atol=1e-13)
    assert fit.converged.any() if steps == 2000 else fit.steps.max() == steps


def test_weights_follow_equations_16_to_20():
    fit = odni.fit(events_of(1, 800, 4)[0])
    w2, w = asset_weights(fit.p_cond.numpy(), fit.p_edge.numpy(), fit.epsilon.numpy())
    np.testing.assert_allclose(fit.p_edge * fit.p_cond, fit.p_eff, atol=1e-15)
    np.testing.assert_allclose(fit.channel_weights, w2, atol=1e-15)
    np.testing.assert_allclose(fit.weights, w, atol=1e-15)
    np.testing.assert_allclose(fit.channels[2][1, 0], w2[4 + 1, 0])  # POS->NEG, from asset 0 to asset 1


@given(
    events=arrays(bool, (14, 6)), observed=arrays(bool, (14, 3)), lag=st.integers(1, 4), masked=st.booleans()
)
def test_any_small_input_is_solved_to_optimality(events, observed, lag, masked):
    observed = observed if masked else None
    assert_optimal(events, odni.fit(events, lag, observed=observed), (lag,), observed)


@pytest.mark.parametrize(
    ("days", "assets", "common"), [(60, 20, 0), (300, 30, 3), (100, 70, 1), (900, 70, 0.5)]
)
def test_hard_cases_are_certified_and_ignore_column_order(days, assets, common):
    y = var_market(1, days, assets, common=common)[0]
    y[: days // 3, :5] = np.nan
    events, observed = odni.encode(y), ~np.isnan(y)
    fit = odni.fit(events, observed=observed)
    assert_optimal(events[:, :], fit, observed=observed)
    order = np.random.default_rng(0).permutation(assets)
    both = np.r_[order, assets + order]
    shuffled = odni.fit(events[:, both], observed=observed[:, order], memory="4MB")
    np.testing.assert_allclose(shuffled.p_eff, fit.p_eff[both][:, both], atol=1e-7)


def test_with_more_sources_than_events_the_objective_is_no_lower_than_ems():
    events = events_of(1, 150, 12, common=1)[0]
    fit, em = odni.fit(events), odni.fit(events, solver="em")
    for target in range(24):
        x, y = design(events.numpy(), target)
        ours, theirs = (objective(x, y, f.p_eff[target].numpy(), f.epsilon[target].item()) for f in (fit, em))
        assert ours >= theirs - 1e-9


@pytest.mark.parametrize("assets", [4, 40])
def test_identical_columns_share_their_weight_equally(assets):
    y = var_market(1, 700, assets)[0]
    single, triple = (odni.fit(odni.encode(panel)).p_eff for panel in (y, np.c_[y, y[:, :1], y[:, :1]]))
    assert single[1:assets, 0].sum() > 0
    for twin in (0, assets, assets + 1):
        np.testing.assert_allclose(triple[1:assets, twin], single[1:assets, 0] / 3, atol=1e-8)


def test_working_sets_reach_the_same_optimum_as_the_full_problem(monkeypatch):
    events = events_of(3, 250, 36, common=1)
    by_sets = odni.fit(events)
    monkeypatch.setattr(solve, "WORKING_SETS_FROM", 10**6)
    np.testing.assert_allclose(by_sets.p_eff, odni.fit(events).p_eff, atol=1e-7)


@pytest.mark.parametrize(("days", "assets"), [(2000, 4), (300, 20), (300, 600)])
def test_a_poor_ascent_and_rounded_prices_change_nothing_but_the_steps(monkeypatch, days, assets):
    events = events_of(1, days, assets, common=1)
    lagged, targets = Lagged(events, None, Timing((1,))), torch.arange(8)
    expected = solve.solve(lagged, targets, odni.InferOptions())
    prices = working_set.Tile.prices
    monkeypatch.setattr(ascent, "_STEPS_A_ROUND", 0)
    monkeypatch.setattr(
        working_set.Tile, "prices", lambda *given, **how: prices(*given, **how) * (1 - 2**-10)
    )
    found = solve.solve(lagged, targets, odni.InferOptions())
    assert found.converged.all()
    np.testing.assert_allclose(found.p_eff, expected.p_eff, atol=1e-7)
    for target in targets:
        x, y = design(events[0].numpy(), target)
        assert optimality_gap(x, y, found.p_eff[0, target].numpy(), found.epsilon[0, target].item()) < 1e-6


def test_the_ascent_leaves_newton_about_one_step():
    lagged = Lagged(events_of(2, 3000, 10, common=1), None, Timing((1,)))
    counts = lagged.counts(torch.arange(20))
    rows = lagged.rows(counts)
    start, _ = ascent.ascend(rows, ascent.first_guess(rows, counts.p_cond.flatten(0, 1).float()), 4)
    finished = newton(rows.to(torch.float64), Progress.at(start.double()), 50)
    assert finished.solved.all() and finished.steps.double().mean() < 1.2


@pytest.mark.parametrize("runs", [1, 7])
def test_threads_change_nothing(monkeypatch, runs):
    events, cores = events_of(runs, 300, 12, common=1), torch.get_num_threads()
    alone = odni.fit(events)
    for module in (tiles, fitting):
        monkeypatch.setattr(module, "FIT_PIECE_BYTES", 500_000)
    torch.set_num_threads(3)
    try:
        np.testing.assert_allclose(odni.fit(events).p_eff, alone.p_eff, atol=1e-8)
    finally:
        torch.set_num_threads(cores)


@pytest.mark.parametrize("solver", ["newton", "em"])
def test_results_ignore_batch_neighbours_and_chunk_size(solver):
    events = events_of(6, 3000, 4, common=1)
    options = {"solver": solver} | ({"em_steps": 120} if solver == "em" else {})
    together = odni.fit(events.view(2, 3, 3000, 8), **options)
    assert together.weights.shape == (2, 3, 4, 4)
    assert together.converged.shape == together.epsilon.shape == (2, 3, 8)
    np.testing.assert_allclose(odni.fit(events[4], **options).p_eff, together.p_eff[1, 1], atol=1e-12)
    chunked = odni.fit(events, memory="1MiB", **options)
    np.testing.assert_allclose(chunked.p_eff, together.p_eff.flatten(0, 1), atol=1e-12)


@pytest.mark.parametrize("assets", [6, 40])
def test_a_start_saves_steps_and_leaves_the_optimum_alone(assets):
    y = var_market(2, 501, assets, common=2)
    earlier, events = odni.fit(odni.encode(y[:, :-1])), odni.encode(y[:, 1:])
    cold, warm = odni.fit(events), odni.fit(events, start=earlier)
    np.testing.assert_allclose(warm.p_eff, cold.p_eff, atol=1e-7)
    assert warm.steps.sum() < cold.steps.sum()
    unrelated = odni.fit(events, start=odni.fit(events.flip(0)))
    np.testing.assert_allclose(unrelated.p_eff, cold.p_eff, atol=1e-7)


def test_lags_compete_in_one_problem():
    events = events_of(1, 500, 3)[0]
    fit = odni.fit(events, lag=[1, 2, 4])
    assert fit.p_eff.shape == (3, 6, 6)
    assert_optimal(events, fit, (1, 2, 4))
    torch.testing.assert_close(fit.weights, fit.lag_weights.amax(0))


@pytest.mark.parametrize(("assets", "solver"), [(4, "newton"), (4, "em"), (70, "newton")])
def test_every_tensor_is_made_on_the_inputs_device(assets, solver):
    y = torch.tensor(var_market(1, 200, assets))
    options = {"solver": solver} | ({"em_steps": 5} if solver == "em" else {})
    expected = odni.fit(odni.encode(y, adaptive=True), **options).weights
    with no_stray_tensors():
        weights = odni.fit(odni.encode(y, adaptive=True), **options).weights
    torch.testing.assert_close(weights, expected)


def test_host_waits_are_few_and_do_not_grow_with_the_batch():
    events = events_of(2, 2000, 5)
    counts = []
    for copies in (1, 20):
        batch = events.repeat(copies, 1, 1)
        with CountSyncs() as counter:
            odni.fit(batch)
        counts.append(counter.syncs)
    assert counts[0] == counts[1] < 30


def test_counts_stay_exact_under_autocast():
    events = events_of(1, 8000, 2)
    with torch.autocast("cpu"):
        p_cond = odni.fit(events).p_cond
    assert torch.equal(p_cond, odni.fit(events).p_cond)


@pytest.mark.gpu
@pytest.mark.parametrize(("assets", "solver"), [(10, "newton"), (10, "em"), (100, "newton")])
def test_cuda_matches_the_cpu(assets, solver):
    y = torch.tensor(var_market(3, 1500, assets, common=1))
    events = odni.encode(y.cuda())
    assert torch.equal(events.cpu(), odni.encode(y))
    on_gpu, on_cpu = odni.fit(events, solver=solver), odni.fit(events.cpu(), solver=solver)
    assert on_gpu.weights.is_cuda
    torch.testing.assert_close(on_gpu.p_eff.cpu(), on_cpu.p_eff, atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("events", "options", "cause"),
    [
        (np.zeros((9, 4), bool), {"lag": 0}, "lag is 0"),
        (np.zeros((9, 4), bool), {"lag": 1.5}, "whole number"),
        (np.zeros((9, 4), bool), {"lag": 9}, "more than the 9 rows"),
        (np.zeros((9, 3), bool), {}, "two columns per asset"),
        (np.full((9, 4), 0.3), {}, "encode first"),
        (np.zeros((9, 4), bool), {"solver": "lbfgs"}, "'newton' or 'em'"),
        (np.zeros((9, 4), bool), {"em_steps": 5}, "em_steps"),
        (np.zeros((9, 4), bool), {"lags": 2}, "Use lag"),
        (np.zeros((9, 4), bool), {"observed": np.ones((9, 4), bool)}, "observed has shape"),
        (np.zeros((9000, 400), bool), {"memory": "2MB"}, "needs about"),
    ],
)
def test_bad_input_names_the_cause(events, options, cause):
    with pytest.raises(odni.InputError, match=cause):
        odni.fit(events, **options)


@pytest.mark.parametrize(("runs", "rows"), [(1, 1), (1, 131), (3, 6)])
def test_rough_sums_are_within_a_few_percent_even_for_a_source_that_takes_every_term(runs, rows):
    random = torch.Generator().manual_seed(0)
    active = torch.rand(runs, 2000, 40, generator=random) < 0.2
    active[..., 0] = True
    values = torch.zeros(runs, rows, 2000)
    values[..., ::16] = 1 + 4 * torch.rand(runs, rows, 125, generator=random)
    values[0, rows // 2] *= rows == 1
    found = Indicators(active).rough_sums(values, 125)
    torch.testing.assert_close(found, values @ active.float(), rtol=0.02, atol=0)
