import numpy as np
import pandas as pd
import pass_through_twin as twin
import pytest
import statsmodels.api as sm
import torch

import odni_torch as odni
from odni_torch.core.pass_through import CONTRASTS, LaggedSources, LinkRegressions, tail_contrasts
from odni_torch.core.tails import tail_events
from odni_torch.core.timing import Timing


def one(regressions, source, target, lag=1):
    return regressions.slopes(
        torch.tensor([target]), LaggedSources(torch.tensor([source]), torch.tensor([lag]))
    )


@pytest.fixture(scope="module")
def y():
    returns = odni.simulate("factor_volatility", runs=3, assets=4, length=700, links=4, late=0.3).returns
    returns[:, 300:305, 1] = torch.nan
    return returns


@pytest.mark.parametrize("in_sessions", [False, True])
def test_links_of_many_runs_and_lags_match_the_formulas(y, in_sessions):
    session = torch.arange(700) // 35 if in_sessions else None
    timing = Timing((1, 3), session, earlier=torch.ones(4, 4, dtype=torch.bool))
    tails = tail_events(y, 0.05, 0.05).mT.unflatten(1, (2, -1))
    control = torch.randn(1, 700, generator=torch.Generator().manual_seed(0))
    links = torch.tensor([[0, 0, 1, 1], [1, 2, 1, 3], [2, 1, 3, 0], [2, 3, 0, 1]])
    run, source, target, lag = links.T
    fit = LinkRegressions(y, timing, tails, control).slopes(
        4 * run + target, LaggedSources(4 * run + source, lag)
    )

    for found, (run, source, target, lag) in zip(
        torch.stack(tail_contrasts(fit), -1), links.tolist(), strict=True
    ):
        rises, falls = tails[run, :, source].numpy()
        others, keep = (
            [pd.Series(control[0]).shift(max(lag, 1))],
            np.arange(700) % 35 >= max(lag, 1) * in_sessions,
        )
        table = pd.DataFrame(y[run])
        expected = twin.tail_figures(table, source, target, falls, rises, lag=lag, others=others, keep=keep)
        np.testing.assert_allclose(found, [expected[name] for name in CONTRASTS], rtol=1e-3, atol=1e-5)


def test_other_sources_are_held_fixed_and_an_empty_place_is_none(y):
    given = LaggedSources(torch.tensor([[2, -1]]), torch.tensor([[2, 1]]))
    fit = LinkRegressions(y, Timing((1, 2))).slopes(
        torch.tensor([1]), LaggedSources(*torch.tensor([[0], [1]])), given
    )
    table = pd.DataFrame(y[0])
    expected = twin.regress(*twin.design(table, 0, 1, others=[table[2].shift(2)]))
    found = [fit.slope[0, -1].item(), fit.covariance[0, -1, -1].item(), fit.freedom.item()]
    assert (
        fit.slope[0, 0].item() == pytest.approx(expected.coefficients[3], rel=1e-3)
        and fit.slope[0, 1].isnan()
    )
    assert found == pytest.approx(
        [expected.coefficients[0], expected.covariance[0, 0], expected.freedom], rel=1e-3
    )


def test_with_nothing_to_clip_it_is_weighted_least_squares_with_hc3_errors():
    table = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (400, 2)))
    table[1] += 0.3 * table[0].shift(fill_value=0)
    regressors, weights = sm.add_constant(table.shift()[1:]), twin.scale(table[1]).shift()[1:] ** -2
    expected = sm.WLS(table[1][1:], regressors, weights).fit(cov_type="HC3")
    fit = one(LinkRegressions(torch.tensor(table.to_numpy())[None], Timing((1,))), 0, 1)
    assert [fit.slope.item(), fit.covariance.sqrt().item()] == pytest.approx(
        [expected.params[0], expected.bse[0]], rel=1e-4
    )


def test_one_wild_day_does_not_decide_the_slope():
    y = torch.randn(1, 2000, 2, generator=torch.Generator().manual_seed(0))
    y[0, 1:, 1] += 0.5 * y[0, :-1, 0]
    y[0, 1000, 0] = 60
    assert np.polyfit(y[0, :-1, 0], y[0, 1:, 1], 1)[0] < 0.2
    assert one(LinkRegressions(y, Timing((1,))), 0, 1).slope.item() > 0.43


def test_a_tail_with_no_days_spoils_only_the_contrasts_that_need_it(y):
    tails = tail_events(y, 0.05, 0.05).mT.unflatten(1, (2, -1))
    tails[:, 0] = False
    estimates, errors = tail_contrasts(one(LinkRegressions(y, Timing((1,)), tails), 0, 1))
    assert [name for name, value in zip(CONTRASTS, estimates[0], strict=True) if value.isnan()] == [
        "rise",
        "asymmetry",
    ]
    assert errors[0, CONTRASTS.index("tail")] == errors[0, CONTRASTS.index("fall")]
