"""Every verb reads one market in one way."""

import dataclasses
from functools import cache

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni

pytestmark = pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")

LOG_RETURNS = odni.demo_market()[0].iloc[:800, [0, 3, 4, 7]].set_axis(list("ABCD"), axis=1)
PRICES = 100 * np.exp(LOG_RETURNS.cumsum())
DATES = PRICES.index
BOOK = {"A": 1000, "B": -400}
VERBS = {
    "infer": {},
    "validate": {"surrogates": 0, "bootstrap": 0},
    "compare": {"before": (DATES[0], DATES[399]), "during": (DATES[400], DATES[-1])},
    "systemic": {"resamples": 40},
    "connectedness": {},
    "fit_risk": {},
    "predict": {"portfolio": BOOK},
    "walk_forward": {"first": 740},
    "stress": {"portfolio": BOOK, "shock": {"C": "-5%"}},
    "monitor": {"window": 700, "pairwise": False},
}


def run(name, data):
    return getattr(odni, name)(data, **VERBS[name])


@cache
def clean(name):
    return run(name, odni.to_returns(PRICES))


def said(result):
    return " ".join([result.finding(), *result.notes()])


@pytest.mark.parametrize("name", VERBS)
def test_filled_weekends_change_no_table(name):
    found = run(name, odni.to_returns(PRICES.asfreq("D").ffill())).tables()
    for title, table in clean(name).tables().items():
        pd.testing.assert_frame_equal(found[title], table, check_freq=False, obj=title)


# Connectedness takes any values as they are, and so assumes nothing.
@pytest.mark.parametrize("name", [name for name in VERBS if name != "connectedness"])
def test_only_a_bare_tables_result_says_what_it_assumed(name):
    assert "taken as simple returns" in said(run(name, PRICES.pct_change().iloc[1:]))
    assert "taken as simple returns" not in said(clean(name))


@pytest.mark.parametrize("name", ["predict", "stress"])
def test_money_from_a_bare_table_that_may_be_in_percent_is_doubted(name):
    calm = PRICES.pct_change().iloc[1:]
    percent = 0.9 * calm / calm.abs().max()
    assert "kind='percent'" in said(run(name, percent))
    assert "kind='percent'" not in said(run(name, calm))


@pytest.mark.parametrize("name", VERBS)
def test_controls_are_used_or_named_as_unused(name):
    returns = odni.to_returns(PRICES)
    dataset = odni.Dataset(returns=returns.iloc[:, :3], table=PRICES.iloc[:, :3], kind="prices")
    result = run(name, dataclasses.replace(dataset, controls=returns[["D"]]))
    assert (result.provenance.controls == ("D",)) != ("controls are not used" in said(result))


@pytest.mark.parametrize("name", [name for name in VERBS if name != "compare"])
def test_bars_are_named_by_their_length(name):
    bars = PRICES.set_axis(pd.date_range("2024-01-01", periods=800, freq="5min", tz="Asia/Tokyo"))
    words = said(run(name, odni.to_returns(bars)))
    assert "minute" in words and "trading day" not in words and "next bar" not in words
