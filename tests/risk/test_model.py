"""The tensor code, against known distributions and brute force."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import odni_torch as odni
from odni_torch.analyses.risk.model.closed_markets import Dependence
from odni_torch.analyses.risk.model.residuals import Forecast, residual_days, residual_quantiles
from odni_torch.analyses.risk.model.scale import Rows

BUDGET = 2**30


def correlated(days, correlation, seed=0):
    covariance = [[1, correlation], [correlation, 1]]
    return torch.tensor(np.random.default_rng(seed).multivariate_normal([0, 0], covariance, days).T).float()


def test_quantiles_probabilities_and_shortfall_match_students_t():
    sample = torch.tensor(stats.t.rvs(5, size=(2, 200_000), random_state=0)).float()
    forecast = Forecast(torch.full((2, 1), 0.5), torch.full((2, 1), 2.0), residual_quantiles(sample))
    truth = stats.t(5, 0.5, 2)
    for level in (0.01, 0.05):
        at_risk, shortfall = forecast.losses([level])[0, :, 0, 0]
        assert at_risk == pytest.approx(-truth.ppf(level), rel=0.02)
        assert shortfall == pytest.approx(-truth.expect(ub=truth.ppf(level), conditional=True), rel=0.03)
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
    given = Dependence.of(days, torch.tensor([0])).given(forecast, torch.tensor([[-2.0, torch.nan]]))
    np.testing.assert_allclose(given.mean[1], [-0.6 * 3, 0], rtol=0.05)
    np.testing.assert_allclose(given.scale[1], 0.8 * 3, rtol=0.03)


@pytest.mark.parametrize("lag", [1, [1, 3]])
def test_paths_and_small_pieces_give_what_reading_the_rows_gives(returns, lag):
    model = odni.fit_risk(returns, lag=lag)._model
    volatility, y = model.volatility, torch.tensor(returns.to_numpy()[:104]).T
    slots = torch.zeros(105, dtype=torch.long)
    filtered = model.filter(y, slots, None, BUDGET)
    rows, whole = filtered.rows, filtered.forecast(model.network)
    torch.testing.assert_close(model.filter(y, slots, None, 5000).forecast(model.network), whole)

    past = volatility.follow(rows.columns(slice(100)), BUDGET)[1].for_paths()
    for row in range(100, 104):
        # The second path is what really happened.
        paths, usual = y[:, row, None] * torch.tensor([-3.0, 1.0]), rows.usual[:, :1]
        step = Rows(paths, rows.high[:, :1], rows.low[:, :1], usual, torch.zeros(0, 2))
        signals, past = volatility.advance(step, past, paths=True)
        stepped = model.network.forecast(volatility, signals, usual)
        torch.testing.assert_close(stepped.mean[:, 1], whole.mean[:, row])
        torch.testing.assert_close(stepped.scale[:, 1], whole.scale[:, row])


def test_independent_normal_returns_give_the_textbook_figures():
    table = pd.DataFrame(np.random.default_rng(1).normal(0, 0.01, (2000, 4)), columns=list("ABCD"))
    fitted = odni.fit_risk(table)
    for horizon in (1, 9):
        result = odni.predict(table, model=fitted, horizon=horizon, portfolio=dict.fromkeys("ABCD", 0.25))
        risk = result.risk
        spread = 0.01 * horizon**0.5 * np.where(risk["asset"] == "portfolio", 0.5, 1)
        quantile = stats.norm.isf(risk["level"])
        np.testing.assert_allclose(risk["var"], spread * quantile, rtol=0.12)
        np.testing.assert_allclose(risk["es"], spread * stats.norm.pdf(quantile) / risk["level"], rtol=0.15)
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
