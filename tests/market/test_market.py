"""The one layer that says what the numbers are, which series count and what a row spans."""

import numpy as np
import pandas as pd
import pytest
import torch

import odni_torch as odni
from odni_torch.data import as_dataset
from odni_torch.market import Meaning, Needs, Reason, Step, describe, prepare, usable

pytestmark = pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")

ANY = Needs(analysis="a test")
RETURNS = pd.DataFrame(
    np.random.default_rng(0).normal(0, 0.01, (300, 4)),
    pd.bdate_range("2020-01-01", periods=300),
    list("ABCD"),
)
PRICES = 100 * np.exp(RETURNS.cumsum())


def market_of(data, needs=ANY, **context):
    return prepare(as_dataset(data, **context), needs, "cpu")


@pytest.mark.parametrize("form", [np.array, pd.Series, torch.tensor])
@pytest.mark.parametrize(("kind", "halved"), [("returns", -0.5), ("log_returns", np.log(0.5))])
def test_a_price_that_halves_twice_loses_three_quarters(form, kind, halved):
    meaning, move = Meaning(kind), form([halved])
    assert float(meaning.to_simple(move)[0]) == pytest.approx(-0.5)
    assert float(meaning.log_to_simple(2 * meaning.to_log(move))[0]) == pytest.approx(-0.75)
    assert float(meaning.from_simple(form([-0.5]))[0]) == pytest.approx(halved)
    assert float(meaning.from_log(meaning.to_log(move))[0]) == pytest.approx(halved)


def test_only_a_bare_table_says_what_was_assumed():
    assert market_of(odni.to_returns(PRICES)).meaning == Meaning("log_returns")
    assert not market_of(odni.to_returns(PRICES)).remarks
    assert "simple returns" in market_of(RETURNS).remarks[0]
    assert market_of(100 * RETURNS).meaning == Meaning("levels", assumed=True)


def test_reasons_are_values_and_follow_the_needs():
    short = RETURNS["A"].where(np.arange(300) > 270)
    table = RETURNS.assign(FLAT=0.0, NONE=np.nan, PRICE=PRICES["A"], SHORT=short)
    always = {"FLAT": usable.CONSTANT, "NONE": usable.EMPTY, "PRICE": usable.PRICE_LEVELS}
    assert market_of(table).set_aside == always
    linked = market_of(table, Needs.of_links(odni.InferOptions()))
    assert linked.set_aside.pop("SHORT").cause == usable.FEW_EVENTS and linked.set_aside == always
    assert list(linked.returns) == list("ABCD") and linked.y.shape == (300, 4)


def test_many_reasons_are_grouped_by_cause():
    reasons = {name: Reason("short", f"{name} rows") for name in "ABC"} | {"D": usable.CONSTANT}
    assert describe(reasons) == "A, B, C (short); D (constant)"


def test_context_that_an_analysis_cannot_use_is_never_ignored_in_silence():
    context = {"controls": "D", "closes": dict.fromkeys("ABC", "16:00")}
    unused = market_of(RETURNS, **context)
    assert unused.controls is None and unused.hours is None and unused.provenance.controls == ()
    assert [problem.split(" are not")[0] for problem in unused.problems] == [
        "The controls",
        "The closing times",
    ]
    used = market_of(RETURNS, Needs.of_links(odni.InferOptions()), **context)
    assert not used.problems and used.provenance.controls == ("D",) and used.hours is not None


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("B", ("trading day", "12 trading days", "on the next trading day", "the next trading day")),
        ("W", ("week", "12 weeks", "in the next week", "the next week")),
        ("5min", ("5-minute bar", "1 hour", "over the next 5 minutes", "5 minutes later")),
        ("h", ("1-hour bar", "12 hours", "over the next hour", "1 hour later")),
    ],
)
def test_a_row_is_named_by_its_length(step, words):
    found = Step.of(pd.date_range("2024-01-01", periods=50, freq=step))
    assert (found.name, found.span(12), found.ahead(), found.later()) == words


def test_a_series_has_stopped_only_from_its_own_dates_on():
    table = RETURNS.copy()
    table.iloc[200:, 0], table.iloc[250:, 1] = np.nan, 0.0
    market = market_of(table)
    assert market.stopped == {"A": usable.ABSENT, "B": usable.FROZEN}
    assert market.trading(np.array([199, 260, 299]))[:, :2].tolist() == [
        [True, True],
        [False, True],
        [False, False],
    ]


def test_data_are_stale_when_old_or_frozen_but_not_over_a_weekend():
    friday = pd.Timestamp("2021-02-19")
    prices = PRICES[:friday]
    assert market_of(odni.to_returns(prices)).staleness(friday + pd.Timedelta(days=4)) is None
    assert "10 days ago" in market_of(odni.to_returns(prices)).staleness(friday + pd.Timedelta(days=10))
    for days, is_stale in ((2, False), (4, True)):
        filled = prices.reindex(prices.index.union(pd.date_range(friday, periods=days + 1))).ffill()
        found = market_of(odni.to_returns(filled)).staleness(filled.index[-1])
        assert (found is not None and "no price has changed since 2021-02-19" in found) == is_stale


def test_a_series_has_just_frozen_only_if_its_repeats_are_unusual_for_it():
    table = RETURNS.assign(B=RETURNS["B"].where(RETURNS["B"].abs() > 0.005, 0))
    table.iloc[-3:, :2] = 0.0
    assert usable.just_frozen(table).tolist() == ["A"]
