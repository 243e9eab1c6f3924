"""The verdict on forecasts whose faults are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from odni_torch.analyses.risk.backtest import verdict, words

DAYS = pd.bdate_range("2010-01-01", periods=2000)
BARS = pd.DatetimeIndex(
    [day + pd.Timedelta(minutes=570 + 30 * bar) for day in DAYS[:200] for bar in range(13)]
)
STUDENT = stats.t(5)
LOSSES = {
    level: (STUDENT.isf(level), STUDENT.expect(lb=STUDENT.isf(level), conditional=True))
    for level in (0.01, 0.05)
}


def checks(realised, dates):
    """Of a forecast that says Student's t on every date."""
    rows = pd.DataFrame(realised, dates).stack().rename_axis(["date", "asset"]).reset_index(name="realised")
    risk = pd.concat([rows.assign(level=level, var=var, es=es) for level, (var, es) in LOSSES.items()])
    return pd.DataFrame(verdict.checks_of(risk, "assets"), columns=verdict.COLUMNS)


def noise(random, dates, assets=1):
    shape = len(dates), 1
    common = 0.8 * random.normal(size=shape) + 0.6 * random.normal(size=(len(dates), assets))
    return common / np.sqrt(random.chisquare(5, shape) / 5)


def clustered(x):
    for day in range(1, len(x)):
        x[day] *= 3 if x[day - 1] < -LOSSES[0.05][0] else 0.93
    return x


FAULTS = {
    "too low": ("rate", DAYS, lambda x: 1.3 * x),
    "too cautious": ("rate", DAYS, lambda x: 0.65 * x),
    "soon after a breach": ("clustering", DAYS, clustered),
    "red zone": ("worst window", DAYS, lambda x: x * np.where(DAYS.year == 2012, 2, 0.85)[:, None]),
    "on Mondays": ("weekday", DAYS, lambda x: x * np.where(DAYS.day_of_week == 0, 1.7, 0.8)[:, None]),
    "first bar": ("time of day", BARS, lambda x: x * np.where(BARS.hour == 9, 2.2, 0.9)[:, None]),
    "expected shortfall": ("shortfall", DAYS, lambda x: np.where(x < -LOSSES[0.01][0], 2 * x, x)),
}


@pytest.mark.parametrize("assets", [1, 8])
def test_a_right_forecast_mostly_holds_and_seldom_fails(assets):
    random = np.random.default_rng(0)
    found = [verdict.verdict_of(checks(noise(random, DAYS, assets), DAYS)) for _ in range(40)]
    assert found.count("did not hold") <= 2 and found.count("held") >= 30


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_found_and_named(fault):
    random, (check, dates, spoil) = np.random.default_rng(1), FAULTS[fault]
    tables = [checks(spoil(noise(random, dates)), dates) for _ in range(10)]
    assert not any(verdict.verdict_of(table) == "held" for table in tables)
    failed = [table[(table["check"] == check) & (table["result"] == "failed")] for table in tables]
    assert sum(len(rows) > 0 for rows in failed) >= 8
    rows = pd.concat([tables[0][tables[0]["check"] == "rate"].assign(result="passed"), max(failed, key=len)])
    assert "did not hold" in words.on_breaches(rows, "days") and fault in words.on_breaches(
        rows, "days"
    ).replace("Soon", "soon").replace("On ", "on ")


def test_a_short_test_cannot_tell():
    table = checks(noise(np.random.default_rng(0), DAYS[:120]), DAYS[:120])
    assert verdict.verdict_of(table) == "cannot tell" and "So few" in words.on_breaches(table, "days")


def test_the_rate_is_a_binomial_test_and_the_zones_are_basels():
    realised = np.zeros((2000, 1))
    realised[::66] = -4
    rate = checks(realised, DAYS).iloc[0]
    assert (rate["breaches"], rate["p_value"]) == (31, pytest.approx(2 * stats.binom.sf(30, 2000, 0.01)))
    assert [verdict.zone(count, 250, 0.01) for count in (4, 5, 9, 10)] == ["green", "yellow", "yellow", "red"]


def test_the_worst_windows_p_value_matches_simulation():
    realised = np.zeros((2000, 1))
    realised[500:750:28] = -4
    worst = checks(realised, DAYS).query("check == 'worst window'").iloc[0]
    counts = (np.random.default_rng(0).random((2000, 2001)) < 0.01).cumsum(1)
    simulated = ((counts[:, 250:] - counts[:, :-250]).max(1) >= 9).mean()
    assert worst["breaches"] == 9 and worst["p_value"] == pytest.approx(simulated, rel=0.35)
