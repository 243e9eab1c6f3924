"""The tensor code, against known distributions and brute force."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import odni_torch as odni
from odni_torch.analyses.risk.dynamics import Past, Rows
from odni_torch.analyses.risk.paths import contributions, scenario_losses, tail_factor
from odni_torch.analyses.risk.residuals import Forecast, residual_days, residual_quantiles
from odni_torch.analyses.risk.same_day import Dependence, correlation_factor

BUDGET = 2**30


def correlated(days, correlation, seed=0):
    covariance = [[1, correlation], [correlation, 1]]
    return torch.tensor(np.random.default_rng(seed).multivariate_normal([0, 0], covariance, days).T).float()


def test_quantiles_probabilities_and_shortfall_match_students_t():
    sample = torch.tensor(stats.t.rvs(5, size=(2, 200_000), random_state=0)).float()
    forecast = Forecast(torch.full((2, 1), 0.5), torch.full((2, 1), 2.0), residual_quantiles(sample))
    truth = stats.t(5, 0.5, 2)
    for level in (0.01, 0.05):
        at_risk, shortfall = forecast.losses(level)[:, 0, 0]
        # The tails are widened by a few percent on purpose.
        assert 1 < at_risk / -truth.ppf(level) < 1.06
        assert 1 < shortfall / -truth.expect(ub=truth.ppf(level), conditional=True) < 1.07
        below = forecast.tail_probabilities(at_risk, -at_risk)[1, 0, 0]
        assert below == pytest.approx(level, rel=1e-4)
    assert forecast.tail_probabilities(torch.tensor(3.0), torch.tensor(0.0))[0, 0, 0] == pytest.approx(
        truth.sf(3), rel=0.05
    )


def test_residual_days_keep_dependence_across_gaps():
    residuals = torch.cat([correlated(1000, 0.8), correlated(1000, 0.8)[:1]])
    residuals[1, :600] = torch.nan
    days = residual_days(residuals, residual_quantiles(residuals), BUDGET)
    assert days.isfinite().all()
    assert torch.equal(days[0].argsort(), residuals[0].argsort())
    assert days.corrcoef()[0, 1] == pytest.approx(0.8, abs=0.1)


def test_conditioning_matches_the_bivariate_normal():
    days = correlated(20_000, 0.6)
    forecast = Forecast(
        torch.zeros(2, 2), torch.tensor([[2.0], [3.0]]).expand(2, 2), residual_quantiles(days)
    )
    given, _ = Dependence.of(days, torch.tensor([0])).given(forecast, torch.tensor([[-2.0, torch.nan]]))
    np.testing.assert_allclose(given.mean[1], [-0.6 * 3, 0], rtol=0.05)
    np.testing.assert_allclose(given.scale[1], 0.8 * 3, rtol=0.03)


def test_a_portfolios_spread_follows_recent_correlation():
    days, recent = correlated(5000, 0.0), correlated(400, 0.99, seed=1)
    long, hedged, single = (
        float(correlation_factor(torch.tensor(weights)[:, None], recent, days))
        for weights in ([1.0, 1.0], [1.0, -1.0], [3.0, 0.0])
    )
    assert (long, hedged, single) == pytest.approx((1.89**0.5, 0.11**0.5, 1), rel=0.15)
    assert single == pytest.approx(1)


def test_a_portfolio_whose_days_lack_a_tail_is_drawn_up_to_its_holdings():
    heavy = torch.from_numpy(np.random.default_rng(0).standard_t(3, 500)).float()
    # Each asset has a heavy tail, and their difference has none.
    days = torch.stack([heavy, heavy + torch.linspace(-1, 1, 500)])
    alone, short, hedged = tail_factor(torch.tensor([[2.0, 0, 1], [0, -1, -1]]), days).unbind(-1)
    torch.testing.assert_close(torch.stack([alone, short]), torch.ones(2, 2, 2))
    assert hedged[0, 1] > hedged[0, 0] > 1.1 and (hedged >= 1).all()


def test_scenario_losses_and_their_parts_match_numpy():
    returns, weights = correlated(2000, 0.5), torch.tensor([2.0, -0.5], dtype=torch.float64)
    total = (weights.float() @ returns).numpy()
    losses, parts = scenario_losses(torch.tensor(total)), contributions(returns, weights, torch.ones(1))
    for position, level in enumerate((0.01, 0.05)):
        worst = np.argsort(total)[: round(2000 * level)]
        expected = -np.quantile(total, level, method="hazen"), -total[worst].mean()
        np.testing.assert_allclose(losses[position], expected, rtol=1e-5)
        np.testing.assert_allclose(parts[position].sum(-1), expected, rtol=1e-5)
        np.testing.assert_allclose(parts[position, 1], -weights * returns[:, worst].mean(-1), rtol=1e-4)


@pytest.mark.parametrize("lag", [1, [1, 3]])
def test_paths_and_small_pieces_give_what_reading_the_rows_gives(returns, lag):
    model = odni.fit_risk(returns, lag=lag)._model
    volatility, y = model.volatility, torch.tensor(returns.to_numpy()[:104]).T
    rows, _ = model.tails.rows(y, None)
    whole = model.network.forecast(volatility, volatility.advance(rows, Past())[0])
    pieces = model.network.forecast(volatility, volatility.follow(rows, 5000)[0])
    torch.testing.assert_close(pieces, whole)

    past = volatility.follow(rows.columns(slice(100)), BUDGET)[1].for_paths()
    for row in range(100, 104):
        # The second path is what really happened.
        paths = y[:, row, None] * torch.tensor([-3.0, 1.0])
        step = Rows(paths, rows.high[:, :1], rows.low[:, :1], torch.zeros(0, 2))
        signals, past = volatility.advance(step, past, paths=True)
        stepped = model.network.forecast(volatility, signals)
        torch.testing.assert_close(stepped.columns(slice(1, 2)), whole.columns(slice(row, row + 1)))


def test_independent_normal_returns_give_the_textbook_figures():
    table = pd.DataFrame(np.random.default_rng(1).normal(0, 0.01, (2000, 4)), columns=list("ABCD"))
    fitted = odni.fit_risk(table)
    for horizon in (1, 9):
        result = odni.predict(table, model=fitted, horizon=horizon, portfolio=dict.fromkeys("ABCD", 0.25))
        risk = result.risk
        spread = 0.01 * horizon**0.5 * np.where(risk["asset"] == "portfolio", 0.5, 1)
        quantile = stats.norm.isf(risk["level"])
        np.testing.assert_allclose(risk["var"], spread * quantile, rtol=0.2)
        np.testing.assert_allclose(risk["es"], spread * stats.norm.pdf(quantile) / risk["level"], rtol=0.25)
    assert result.sources.empty
    np.testing.assert_array_equal(result.probabilities["lower"], result.probabilities["lower_volatility"])


def test_a_control_that_leads_the_assets_enters_their_forecast():
    random = np.random.default_rng(2)
    lead = random.normal(0, 0.01, 1000)
    table = pd.DataFrame(
        {"LEAD": lead} | {name: np.roll(lead, 1) / 2 + random.normal(0, 0.01, 1000) for name in "AB"}
    )
    fitted = odni.fit_risk(table, controls="LEAD")
    table.iloc[-1, 0] = -0.03
    assert (odni.predict(table, model=fitted, controls="LEAD").probabilities["lower"] > 0.15).all()
    with pytest.raises(odni.InputError, match=r"controls do not match.*lack LEAD"):
        odni.predict(table[["A", "B"]], model=fitted)


def test_false_jumps_leave_other_assets_losses_alone_and_their_own_nearly_so():
    clean = np.random.default_rng(0).standard_t(5, (1500, 8)) * 0.01
    faulty = clean.copy()
    faulty[[300, 700, 900], [0, 1, 2]] = np.log([0.5, 0.25, 0.01])
    before, after = (
        odni.predict(each).risk.query("level == 0.01")["es"].to_numpy() for each in (clean, faulty)
    )
    np.testing.assert_allclose(after[3:], before[3:], rtol=0.05)
    np.testing.assert_allclose(after[:3], before[:3], rtol=0.2)
