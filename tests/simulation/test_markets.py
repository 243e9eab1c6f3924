import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from odni_torch.execution.seeds import Streams
from odni_torch.simulation import MARKETS, demo_market, plant, simulate
from odni_torch.simulation.markets import Parts, recurrence


def correlation(a, b):
    return np.mean([stats.spearmanr(x, y).statistic for x, y in zip(a.numpy(), b.numpy(), strict=True)])


def tail_signs(y):
    return (y >= np.nanquantile(y, 0.95, axis=0)) * 1 - (y <= np.nanquantile(y, 0.05, axis=0))


@given(rows=st.integers(1, 60), seed=st.integers(0, 99))
def test_recurrence_matches_a_plain_loop(rows, seed):
    keep, add = np.random.default_rng(seed).random((2, 2, rows, 3))
    x = np.full_like(keep, 0.7)
    for t in range(1, rows):
        x[:, t] = keep[:, t - 1] * x[:, t - 1] + add[:, t - 1]
    np.testing.assert_allclose(recurrence(torch.tensor(keep), torch.tensor(add), 0.7), x)


@pytest.mark.parametrize("market", MARKETS[:6])
def test_markets_share_what_they_should_and_have_no_links(market):
    y, graph = simulate(market, runs=8, assets=4, length=5000)
    assert not graph.any()
    assert 0.005 < y.std() < 0.03
    assert abs(correlation(y[:, :-1, 0], y[:, 1:, 1])) < 0.02
    assert (correlation(y[..., 0], y[..., 1]) > 0.2) == (market not in ("independent", "common_volatility"))
    assert (correlation(y[:, :-1, 0].abs(), y[:, 1:, 1].abs()) > 0.015) == (market != "independent")


@pytest.mark.parametrize(
    ("market", "flat", "zeros"),
    [
        ("stale", [0, 1, 2], 0.2),
        ("weekly_filled", [0, 1, 2], 0.8),
        ("weekend_filled", [0, 2, 4, 6, 8], 2 / 7),
    ],
)
def test_filled_prices_stand_still_and_then_catch_up(market, flat, zeros):
    y = simulate(market, runs=4, length=5000).returns
    shares = (y == 0).double().mean((0, 1))
    assert shares.nonzero()[:, 0].tolist() == flat
    np.testing.assert_allclose(shares[flat], zeros, atol=0.01)
    # The move that ends a pause holds those that the others made during it.
    pause = (y[:, :-1, 0] == 0) & (y[:, 1:, 0] != 0)
    assert stats.spearmanr(y[:, 1:, 0][pause], y[:, :-1, 9][pause]).statistic > 0.08


def test_last_trade_prices_lag_as_those_of_a_finely_sampled_market_do():
    y, graph = simulate("last_trade", runs=6, assets=8, length=5000)
    assert not graph.any()

    random, ticks = np.random.default_rng(0), 200
    market = random.normal(size=(20_000 * ticks)).cumsum().reshape(-1, ticks)
    last = [random.integers(ticks, size=(len(market), trades)).max(1) for trades in (6, 9)]
    first, second = (np.diff(market[np.arange(len(market)), tick]) for tick in last)
    lagged_share = (first[1:] @ second[:-1] + second[1:] @ first[:-1]) / (2 * first @ second)

    y, others = y.clamp(-0.05, 0.05), ~torch.eye(8, dtype=torch.bool)
    lagged, same_bar = ((y[:, 1:].mT @ past)[:, others].sum() for past in (y[:, :-1], y[:, 1:]))
    assert lagged / same_bar == pytest.approx(lagged_share, abs=0.02)
    assert lagged_share > 0.04


def test_penny_prices_move_in_whole_ticks():
    y = simulate("penny", length=3000).returns[0]
    ticks = y[:, 0] / y[y[:, 0] > 0, 0].min()
    np.testing.assert_allclose(ticks, ticks.round(), atol=1e-9)
    assert ((y == 0).double().mean(0) > 0.2).tolist() == [True] * 3 + [False] * 7


@pytest.mark.parametrize(("market", "period"), [("weekday", 5), ("hourly_opens", 24), ("announcements", 63)])
def test_one_assets_turbulent_slot_comes_just_before_the_next_ones(market, period):
    y = simulate(market, runs=4, assets=3, length=40 * period).returns
    sizes = y.abs().unflatten(1, (40, period)).mean((0, 1))
    assert (sizes.argmax(0).diff() % period).tolist() == [1, 1]
    assert (sizes.amax(0) > 1.5 * sizes.median(0).values).all()


def test_assets_of_one_sector_move_closer_together():
    y = simulate("regimes", runs=8, assets=10, length=3000).returns
    assert correlation(y[..., 0], y[..., 2]) > correlation(y[..., 0], y[..., 1]) + 0.1


def test_skewed_noise_is_standardised_and_leans_to_losses():
    draws = Parts(Streams.of(0, [0], torch.device("cpu")), 500_000, 1, 8.0).skewed_noise("x", 1)
    assert (draws.mean(), draws.std()) == pytest.approx((0, 1), abs=0.02)
    assert -draws.quantile(0.01) > 1.2 * draws.quantile(0.99)


@pytest.mark.parametrize(("sign", "lag"), [("same", 1), ("either", 3)])
def test_jumps_follow_the_sources_tail_days_as_stated(sign, lag):
    base = np.random.default_rng(0).normal(size=(40_000, 4)) * [1, 2, 3, 4]
    base[:9000, 1] = base[::50, 2] = np.nan
    y, graph = plant(base, links=1, trigger_probability=0.3, jump=2, jump_sign=sign, trigger_lag=lag)
    ((target, source),) = graph.nonzero().tolist()
    assert np.array_equal(y.isnan(), np.isnan(base))
    steps = (y.numpy() - base) / (2 * np.nanstd(base, axis=0))
    assert not np.nan_to_num(np.delete(steps, target, 1)).any()
    seen = ~np.isnan(steps[lag:, target])
    cause, step = tail_signs(y.numpy())[:-lag, source][seen], steps[lag:, target][seen]
    assert not step[cause == 0].any()
    np.testing.assert_allclose(np.abs(step[step != 0]), 1)
    assert np.mean(step[cause != 0] != 0) == pytest.approx(0.3, abs=0.03)
    assert np.mean((step * cause)[step != 0]) == pytest.approx(float(sign == "same"), abs=0.1)


def test_a_jump_can_trigger_the_next_one():
    base = np.random.default_rng(1).normal(size=(20_000, 10))
    y, graph = (part.numpy() for part in plant(base, links=22))
    jumped = (y != base)[1:]
    explained = (np.abs(tail_signs(y)[:-1]) @ graph.T > 0)[jumped].mean()
    assert explained > 0.99 > 0.8 > (np.abs(tail_signs(base)[:-1]) @ graph.T > 0)[jumped].mean()


@given(assets=st.integers(2, 7), share=st.floats(0, 1), seed=st.integers(0, 99))
def test_exactly_the_asked_number_of_distinct_links_is_planted(assets, share, seed):
    links = round(share * assets * (assets - 1))
    graph = simulate("independent", runs=3, seed=seed, assets=assets, length=20, links=links).graph
    assert graph.sum((1, 2)).tolist() == [links] * 3
    assert not graph.diagonal(dim1=1, dim2=2).any()


def test_planting_leaves_the_given_returns_alone():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3))).assign(empty=np.nan)
    for returns in (frame.copy(), torch.tensor(frame.to_numpy())):
        assert plant(returns, links=12).returns[:, :3].isfinite().all()
        np.testing.assert_array_equal(returns, frame)


def test_late_assets_are_missing_until_they_list():
    missing = simulate("factor", runs=3, assets=20, length=400, late=0.2, links=30).returns.isnan()
    assert missing[:, 0].sum(-1).tolist() == [4, 4, 4]
    assert not missing[:, 301:].any()
    assert (missing[:, 1:] <= missing[:, :-1]).all()


def test_the_demo_market_holds_the_links_that_it_lists():
    returns, links = demo_market()
    assert returns.equals(demo_market()[0])
    assert returns.index.is_monotonic_increasing
    assert returns.columns.str.startswith("Sim ").all()
    signs = pd.DataFrame(tail_signs(returns.to_numpy()), columns=returns.columns)
    followed = signs.shift(fill_value=0).T @ signs
    others = followed.stack().loc[lambda pairs: [a != b for a, b in pairs.index]]
    assert set(others.nlargest(len(links)).index) == set(zip(links["source"], links["target"], strict=True))
