import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from scipy.stats import norm
from slow_twin import SlowTest

import odni_torch as odni
from odni_torch.core import stepwise
from odni_torch.core.covariates import Moves, Units, asset_covariates, market_covariates, peer_weights
from odni_torch.core.null_model import fit_null
from odni_torch.core.power import detectable_lift
from odni_torch.core.responses import EXCESS, binned_quantiles, read_responses
from odni_torch.core.scale import fit_scale
from odni_torch.core.schedules import take_out_timetables
from odni_torch.core.significance import TESTS_PER_DEPTH, best_score, combined, normal_score, taken_alone
from odni_torch.core.timing import Timing
from odni_torch.network.evidence import evidence_tiles, read_history
from odni_torch.options.infer import InferOptions


def evidence(y, controls=None, **options):
    """Of one market, with its history."""
    options, y = InferOptions(**options), torch.as_tensor(y)
    history = read_history(y[None], Timing(options.lags), options, controls)
    (found,) = evidence_tiles(history, torch.arange(y.shape[1]), options, 1, 2**30)
    return type(found)(*(field[0].numpy() for field in found)), history


def noise(days, assets, seed=0):
    return np.random.default_rng(seed).normal(size=(days, assets))


@pytest.mark.parametrize(
    ("options", "controlled"), [({}, False), ({"tail": (0.1, 0.3), "lag": (1, 2)}, True)]
)
def test_the_batched_test_matches_its_slow_twin(options, controlled):
    y = odni.simulate("common_volatility", assets=5, length=2500, seed=6).returns[0].numpy()
    y /= y.std(0)
    # Asset 3 blends the true sources of asset 0, so it enters first and has to leave.
    y[:, 3] = y[:, 1] + y[:, 2] + 0.9 * y[:, 3]
    y[1:, 0] += 0.7 * (y[:-1, 1] + y[:-1, 2])
    y[2:, 4] -= 0.3 * y[:-2, 1]
    y[1:, 4] *= 1 + 0.6 * (abs(y[:-1, 2]) > 1.6)
    y[:300, 4] = y[700:720, 0] = np.nan
    y[np.random.default_rng(0).random(len(y)) < 0.05, 0] = 0
    controls = noise(1, len(y), 1) + y[:, 1] / 4 if controlled else ()
    found, history = evidence(y, torch.tensor(controls) if controlled else None, **options)
    events = dict(zip(history.depths, history.events[:, 0].unflatten(1, (2, -1)).mT.numpy(), strict=True))

    for target in (0, 4):
        slow = SlowTest(y, events, target, history.timing.lags, controls)
        parents, dropped = slow.search()
        assert controlled or target > 0 or dropped == [(1, 3)]
        assert found.days[target] == slow.usable.sum()
        assert sorted(asset for _, asset in parents) == sorted(set(found.parents[target]) - {-1})
        assert slow.is_contested() == (controlled or target == 0)
        given = parents if slow.is_contested() else {}
        for asset in set(range(5)) - {target}:
            tests = np.array([slow.tests((lag, asset), given) for lag in history.timing.lags])
            scores, channels = tests[..., :10].max(-1), np.maximum(tests[..., :4], tests[..., 10:])
            np.testing.assert_allclose(found.by_lag[target, asset], scores.max(1), atol=0.01)
            np.testing.assert_allclose(found.by_channel[target, asset], channels.max((0, 1)), atol=0.01)
            best = found.lag[target, asset], found.depth[target, asset]
            assert found.score[target, asset] == pytest.approx(scores[best], abs=0.01)


def test_the_far_tail_of_the_excess_score_holds_for_heavy_tailed_moves():
    random, events, days = np.random.default_rng(0), 100, 200_000
    z = torch.tensor(random.standard_t(4, (1, days)))
    excess = read_responses(z, torch.ones_like(z), (0.1,))[0, 0, EXCESS]
    sums = excess[random.integers(days, size=(40_000, events))].sum(1) - events * excess.mean()
    scores = normal_score(sums, events * excess.var().expand_as(sums), excess.mean())
    assert 20 <= (scores > 3.09).sum() <= 55  # 40 are due
    assert (sums / sums.std() > 3.09).sum() > 100


@pytest.mark.parametrize("depths", [(0.1,), (0.05, 0.1, 0.2)])
def test_every_test_taken_alone_passes_at_its_level_and_all_together_at_no_more(depths):
    # Sums over nested tails, as those of a source's events are.
    steps = torch.randn(1, len(depths), 12, 200_000, generator=torch.Generator().manual_seed(0))
    sizes = torch.tensor(depths)[:, None, None]
    scores = (steps * sizes.diff(dim=0, prepend=sizes[:1] * 0).sqrt()).cumsum(1) / sizes.sqrt()
    tests = combined(*scores.chunk(2, 2), depths)
    passing = (taken_alone(tests, depths) > norm.isf(0.01)).float().mean(-1)
    np.testing.assert_allclose(passing, 0.01, atol=0.0015)
    any_passes = best_score(tests).amax(1) > norm.isf(0.01 / TESTS_PER_DEPTH / len(depths))
    assert 0.005 < any_passes.float().mean() < 0.0105


def test_given_parents_stay_whatever_their_scores():
    y = noise(3000, 4)
    y[:, 3] += y[:, 1]
    y[1:, 0] += 0.4 * y[:-1, 1]
    _, history = evidence(y)
    null = fit_null(history, torch.tensor([0, 2]), 0)
    free = stepwise.search(history, null, null.testable)
    same = stepwise.search(history, null, null.testable, free.parents)
    forced = stepwise.search(history, null, null.testable, torch.tensor([[-1, 3], [-1, -1]]))
    assert free.parents[:, :2].tolist() == [[1, -1], [-1, -1]]
    assert forced.parents[:, :3].tolist() == [[3, 1, -1], [-1, -1, -1]]
    assert torch.equal(same.tests, free.tests)


@pytest.mark.parametrize("correlation", [0.0, 0.03, 0.1])
def test_leaving_uncontested_targets_unsearched_adds_hardly_a_link(monkeypatch, correlation):
    draws = np.random.default_rng(0).standard_t(6, (20, 3000, 11))
    y = correlation**0.5 * draws[..., :1] + (1 - correlation) ** 0.5 * draws[..., 1:]
    y[:, 1:, 5:] += 0.4 * (y[:, :-1, :5] + np.roll(y[:, :-1, :5], 1, -1))
    selected = odni.find_links(y).selected
    monkeypatch.setattr(stepwise._Stepwise, "settle_uncontested", lambda *_: None)
    searched = odni.find_links(y).selected
    assert searched.sum() >= 200
    assert (selected != searched).sum() <= 2


def test_the_scale_is_the_laplace_regression():
    covariates = np.c_[np.ones(5000), noise(5000, 2) / 2]
    # Sizes with no outliers, which the fit would bound.
    size = np.exp(covariates @ [-0.2, 0.5, -0.3]) * np.random.default_rng(1).uniform(0, 2, 5000)
    oracle = sm.GLM(size, covariates, sm.families.Gamma(sm.families.links.Log())).fit().params
    rows = torch.tensor(covariates.T)[None]
    np.testing.assert_allclose(
        fit_scale(rows, torch.tensor(size)[None], rows @ rows.mT)[0], oracle, atol=2e-3
    )


def volatility_covariates(moves, market_unit, weights, state=(None, None)):
    own, own_state = asset_covariates(moves.x, moves.size, weights @ moves.size, state[0])
    shared, shared_state = market_covariates(moves.market / market_unit, moves.breadth, state[1])
    return torch.stack(torch.broadcast_tensors(*own, *shared), -2), (own_state, shared_state)


def test_covariates_look_backwards_and_step_forward_along_paths():
    y = odni.simulate("factor_volatility", assets=5, length=300, late=0.4).returns.mT
    x = Units.of(y).standardise(y)
    learnt = Moves.of(x).market_unit(), peer_weights(Moves.of(x).surprises(), torch.arange(5))
    whole, _ = volatility_covariates(Moves.of(x), *learnt)
    first, state = volatility_covariates(Moves.of(x[..., :-1]), *learnt)
    last, _ = volatility_covariates(Moves.of(x[..., -1:].expand(3, -1, -1)), *learnt, state)
    torch.testing.assert_close(torch.cat([first, last[2:]], -1), whole)


def test_quantiles_match_numpy_on_the_usable_days():
    z, usable, shares = noise(2, 20_000), noise(2, 20_000, 1) > -1, [0.01, 0.05, 0.5, 0.7, 0.99]
    expected = [np.quantile(row[days], shares) for row, days in zip(z, usable, strict=True)]
    np.testing.assert_allclose(
        binned_quantiles(torch.tensor(z), torch.tensor(usable * 1.0), shares), expected, atol=0.01
    )


@pytest.mark.parametrize("period", [5, 24, 63, None])
def test_a_timetable_is_found_and_other_series_are_left_alone(period):
    slot = np.arange(6000) % period if period else np.random.default_rng(0).integers(5, size=6000)
    given = torch.tensor(noise(2, 6000)).float()
    given[0, slot == 2] *= 3
    x = given.clone()
    profile = take_out_timetables(x, torch.ones_like(x), None if period else torch.tensor(slot))
    assert profile[0, slot == 2].mean() / profile[0, slot != 2].mean() == pytest.approx(3, rel=0.2)
    assert x[0, slot == 2].std() == pytest.approx(x[0, slot != 2].std().item(), rel=0.15)
    assert torch.equal(x[1], given[1])


def test_a_source_that_only_subtracts_from_a_parent_is_no_link():
    news, priced, own = noise(6000, 3).T
    y = np.c_[np.roll(news, 1) + own, news + priced, priced]
    assert odni.find_links(y).selected.nonzero().tolist() == [[0, 1]]


def test_a_parent_names_its_near_twins_and_no_distant_ones():
    y = noise(4000, 6)
    y[:, 2], y[:, 3] = y[:, 1] + 0.25 * y[:, 2], y[:, 1] + 1.5 * y[:, 3]
    y[1:, 0] += 0.4 * (y[:-1, 1] + y[:-1, 4])
    found, _ = evidence(y)
    twins = {
        int(parent): set(row) - {-1} for parent, row in zip(found.parents[0], found.twins[0], strict=True)
    }
    assert twins in ({1: {2}, 4: set(), -1: set()}, {2: {1}, 4: set(), -1: set()})


@pytest.mark.parametrize(("channel", "after", "push"), [(0, 1, 1), (1, -1, -1), (2, 1, -1), (3, -1, 1)])
def test_the_channel_agrees_with_a_shift_of_the_whole_move(channel, after, push):
    y = noise(4000, 3)
    y[1:, 0] += 0.6 * push * (after * y[:-1, 1] > 1.645)
    links = odni.find_links(y)
    assert links.selected[0, 1]
    assert links.channel[0, 1] == channel
    assert (links.channel_q_value[:, 0, 1] < 0.05).nonzero().tolist() == [[channel]]


@pytest.mark.parametrize("adaptive", [False, True])
def test_volatility_alone_predicts_the_events_of_a_market_with_no_links(adaptive):
    y = odni.simulate("factor_volatility", assets=8, length=8000, late=0.2).returns[0]
    pairs = odni.infer(y, adaptive=adaptive).pairs()
    # Each pair shows its best of four channels, which is a little above the rest.
    assert 1 < pairs["adjusted_lift"].median() < 1.25
    assert adaptive or pairs["lift"].median() > 1.7


def test_series_that_cannot_be_tested_fail_and_harm_no_other():
    y = noise(1500, 6)
    y[1:, 0] += 0.5 * y[:-1, 1]
    y[:, 2], y[:, 3], y[np.arange(1500) % 5 > 0, 4], y[40:, 5] = np.nan, 0.003, 0, np.nan
    links = odni.find_links(y)
    assert links.failed.tolist() == [False, False, True, True, True, True]
    assert links.selected.nonzero().tolist() == [[0, 1]]
    assert not links.p_value.isnan().any()


def test_the_screen_of_a_wide_market_loses_no_link(monkeypatch):
    y, _ = odni.simulate("factor", assets=110, length=1500, links=50, trigger_probability=0.4, late=0.2)
    screened = odni.find_links(y)
    monkeypatch.setattr(stepwise, "SCREEN_FROM", 10**6)
    full = odni.find_links(y)
    assert full.selected.sum() > 40
    assert torch.equal(screened.selected, full.selected)
    torch.testing.assert_close(
        screened.p_value[full.selected].log(), full.p_value[full.selected].log(), rtol=1e-3, atol=0
    )


@pytest.mark.parametrize(("days", "assets"), [(500, 6), (2000, 3)])
def test_a_link_of_the_detectable_lift_is_found_about_four_times_in_five(days, assets):
    lift, random = detectable_lift(days, 12 * assets * (assets - 1), 0.1, 0.05), np.random.default_rng(0)
    y = random.normal(size=(100, days, assets))
    cause = np.sign(y[:, :-1, 0]) * (abs(y[:, :-1, 0]) > 1.645)
    spontaneous = 0.05 * (1 - 0.05 * lift) / 0.95
    fires = (random.random(cause.shape) < (0.05 * lift - spontaneous) / (1 - spontaneous)) & (cause != 0)
    y[:, 1:, 1] = np.where(fires, cause * (2 + random.exponential(0.35, cause.shape)), y[:, 1:, 1])
    upper = pd.DataFrame(y[:, 1:, 1]).rank(axis=1, pct=True).to_numpy() > 0.95
    assert upper[cause > 0].mean() / 0.05 == pytest.approx(lift, rel=0.1)
    assert 0.68 <= odni.find_links(y).selected[:, 1, 0].double().mean() <= 0.92


def test_too_short_a_sample_could_show_no_link():
    assert detectable_lift(60, 1000, 0.1, 0.05) == detectable_lift(0, 22, 0.1, 0.05) == np.inf


def test_a_long_sample_does_not_take_sudden_crises_for_links():
    y = odni.simulate("regimes", runs=80, length=30_000, assets=6, seed=9).returns
    assert odni.find_links(y).selected.any((1, 2)).float().mean() < 0.1
