"""Breadth and the triggered share against their definitions, one window and one cell at a time."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from oracles import var_market
from scipy.optimize import minimize

from odni_torch import encode
from odni_torch.analyses.monitor import monitor
from odni_torch.analyses.monitor.tail_days import tail_days


def literal_events(window, share):
    """[tail, day, asset]: at or beyond the quantile. Ties at the edge join if that leaves the rate no further off."""
    events = np.zeros((2, *window.shape), bool)
    for tail, sign in enumerate((1, -1)):
        for asset, values in enumerate(sign * window.T):
            if len(seen := values[~np.isnan(values)]):
                edge, wanted = np.quantile(seen, share + 1e-12, method="lower"), share * len(seen)
                without, within = (values < edge).sum(), (values <= edge).sum()
                joins = within == without + 1 or within - wanted <= wanted - without + 1e-9
                events[tail, :, asset] = values <= edge if joins else values < edge
    return events


def literal_triggered_share(window, share, lag):
    events, credited, total = literal_events(window, share), 0, 0
    for tail in range(2):
        cells = [
            (events[tail, day, asset], 1, *np.delete(events[:, day - lag], asset, axis=1).sum(1))
            for day in range(lag, len(window))
            for asset in range(window.shape[1])
            if not np.isnan(window[day, asset]) and not events[tail, day - lag, asset]
        ]
        cells = np.array(cells, float)
        active, exposure = cells[cells[:, 0] == 1, 1:], cells[:, 1:].sum(0)
        best = minimize(
            lambda counts, x=active / exposure: counts.sum() - np.log(x @ counts).sum(),
            np.full(3, len(active) / 3),
            bounds=[(1e-9, None)] * 3,
            options={"ftol": 1e-15, "gtol": 1e-9},
        )
        credited, total = credited + best.x[1:].sum(), total + len(active)
    return credited / total


@given(
    values=arrays(float, (2, 2, 27), elements=st.sampled_from([np.nan, *range(-6, 7)]), fill=st.nothing()),
    share=st.sampled_from([0.01, 0.1, 0.25, 0.49]),
)
def test_tail_days_are_those_of_each_window_sorted_alone(values, share):
    windows = torch.tensor(values).unfold(2, 20, 1).transpose(1, 2).flatten(0, 1)
    day, real = tail_days(torch.tensor(values), (~windows.isnan()).sum(-1), 20, share)
    found = torch.zeros(len(windows), 2, 2, 20, dtype=torch.bool).scatter(-1, day, real)
    np.testing.assert_array_equal(found.mT, [literal_events(window.T.numpy(), share) for window in windows])


def test_rounded_prices_give_the_monitor_the_tail_days_of_infer():
    prices = (5 + np.random.default_rng(0).normal(0, 0.01, (401, 6)).cumsum(0)).round(2)
    changes = torch.tensor(np.diff(prices, axis=0).round(2))
    day, real = tail_days(changes.T[None], torch.full((1, 6), 400), 400, 0.05)
    found = torch.zeros(2, 6, 400, dtype=torch.bool).scatter(-1, day[0], real[0])
    assert found.sum(-1).max() > 20 and torch.equal(found.flip(0).flatten(0, 1).T, encode(changes))


@pytest.mark.parametrize(("assets", "lag", "tail"), [(2, 1, 0.3), (5, 2, 0.2), (18, 1, 0.1)])
def test_each_date_is_the_optimum_of_the_tied_likelihood_and_a_weighted_share(assets, lag, tail):
    returns = pd.DataFrame(var_market(1, 200, assets, common=1.0)[0])
    returns.iloc[::13, 0] = returns.iloc[:70, 2:3] = np.nan
    table = monitor(returns, window=120, lag=lag, tail=tail, pairwise=False).indicators.set_index("date")
    weights, order = 0.5 ** (np.arange(120)[::-1] / 5), np.random.default_rng(0).permutation(120)
    for date in (119, 150, 151, 199):
        window = returns.loc[:date].tail(120).dropna(axis=1, thresh=96).to_numpy()
        for suffix, days in (("", window), ("_floor", window[order])):
            share = literal_triggered_share(days, tail / 2, lag)
            assert table.loc[date, f"triggered_share{suffix}"] == pytest.approx(share, abs=1e-4)
            falling, trading = literal_events(days, tail / 2)[0].sum(1), (~np.isnan(days)).sum(1)
            assert table.loc[date, f"breadth{suffix}"] == pytest.approx(
                falling @ weights / (trading @ weights)
            )


def test_floors_keep_same_day_dependence():
    rng = np.random.default_rng(0)
    returns = rng.normal(size=(4000, 6)) + 2 * rng.normal(size=(4000, 1))
    table = monitor(returns, window=200, pairwise=False).indicators
    assert table["triggered_share"].mean() == pytest.approx(table["triggered_share_floor"].mean(), rel=0.35)
    for name in ("breadth", "breadth_floor"):
        assert table[name].std() == pytest.approx(table["breadth_noise"].mean(), rel=0.15)
    assert table["breadth_noise"].mean() > 1.5 * np.sqrt(0.05 * 0.95 / 6 * 0.07)


def test_a_small_memory_budget_changes_nothing():
    returns = var_market(1, 260, 14, common=1.0)[0]
    small, large = (monitor(returns, window=200, memory=memory).indicators for memory in ("1MiB", "1GB"))
    pd.testing.assert_frame_equal(small, large, atol=1e-8)
