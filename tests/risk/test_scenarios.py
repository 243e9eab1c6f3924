"""Every portfolio figure follows from one table of scenarios, and is money."""

import numpy as np
import pandas as pd
import pytest
import torch

import odni_torch as odni
from odni_torch.analyses.risk import measures
from odni_torch.analyses.risk.model.copula import Joint, Mixtures

pytestmark = pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")

BOOK = pd.Series({"BANKS": 700_000.0, "RETAIL": -400_000.0, "OIL": 150_000.0})


def by_numpy(profit, level):
    at_risk = -np.quantile(profit, level)
    return at_risk, -profit[profit <= -at_risk].mean()


def figures(result, asset="portfolio"):
    return result.risk.set_index(["asset", "level"]).loc[asset, ["var", "es"]]


@pytest.mark.parametrize("horizon", [1, 10])
@pytest.mark.parametrize("kind", ["returns", "log_returns"])
def test_every_figure_can_be_recomputed_from_the_scenarios(returns, kind, horizon):
    data = odni.to_returns(3 * returns[-600:], kind=kind)
    result = odni.predict(data, portfolio=BOOK, horizon=horizon, levels=[0.025, 0.01])
    scenarios = result.scenarios()
    assert (
        scenarios.shape == (10_000, 5) and list(scenarios) == list(returns) and scenarios.min(axis=None) > -1
    )
    assert (result.unit, result.fractions) == ("trading day", True)
    in_own_units = np.log1p(scenarios) if kind == "log_returns" else scenarios
    for asset, profit in in_own_units.assign(portfolio=scenarios[BOOK.index] @ BOOK).items():
        expected = [by_numpy(profit, level) for level in (0.01, 0.025)]
        np.testing.assert_allclose(figures(result, asset), expected, rtol=0.01)


@pytest.mark.parametrize("horizon", [1, 3])
def test_contributions_are_the_derivatives_of_the_shortfall(returns, model, horizon):
    def run(book):
        return odni.predict(returns, model=model, portfolio=book, horizon=horizon, levels=0.025)

    parts = run(BOOK).contributions.set_index("asset")
    np.testing.assert_allclose(parts["es"], parts["weight"] * parts["marginal_es"])
    for asset in BOOK.index:
        # The shortfall bends wherever a scenario enters the tail, so the bump is small.
        up, down = (figures(run(BOOK.mask(BOOK.index == asset, BOOK * factor))) for factor in (1.001, 0.999))
        assert (up - down)["es"].item() / 0.002 == pytest.approx(parts.loc[asset, "es"], rel=0.02)


def test_the_derivatives_of_normal_returns_match_the_textbook():
    covariance, amounts = np.array([[1, 0.6], [0.6, 2]]), np.array([2.0, -0.5])
    table = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 200_000).T
    found = measures.marginal_losses(torch.tensor(table).float(), torch.tensor(amounts), [0.05])[0].numpy()
    beta = covariance @ amounts / np.sqrt(amounts @ covariance @ amounts)
    np.testing.assert_allclose(found, [1.645 * beta, 2.063 * beta], atol=0.04)
    np.testing.assert_allclose(
        found[0] @ amounts, -np.quantile(amounts @ table, 0.05, method="hazen"), rtol=1e-5
    )


@pytest.mark.parametrize("book", [BOOK, BOOK.abs(), BOOK * [1, 2, 0.1]], ids=["mixed", "long", "hedged"])
def test_the_best_trade_is_that_of_a_search(returns, model, book):
    result = odni.predict(returns, model=model, portfolio=book, levels=0.05, paths=2000)
    scenarios, (trade,) = result.scenarios()[book.index].to_numpy(), result.best_trades.itertuples()
    after = {
        (asset, share * book[asset]): by_numpy(
            scenarios @ book + share * book[asset] * scenarios[:, place], 0.05
        )[1]
        for place, asset in enumerate(book.index)
        for share in np.linspace(-1, 1, 101)
    }
    asset, change = min(after, key=after.get)
    assert (trade.asset, trade.trade) == (asset, pytest.approx(change, rel=0.05))
    assert trade.es_after == pytest.approx(after[asset, change], rel=1e-3) and trade.es_after < trade.es


def test_no_trade_improves_a_perfect_hedge(returns):
    twins = returns[-600:].assign(TWIN=returns["OIL"])
    result = odni.predict(twins, portfolio={"OIL": 1e6, "TWIN": -1e6}, paths=1000)
    assert (result.best_trades["trade"] == 0).all() and "No trade in one holding" in str(result)


def test_a_long_never_loses_more_than_it_holds_and_a_short_can():
    wild = odni.to_returns(
        pd.DataFrame({"WILD": np.random.default_rng(0).normal(0, 0.15, 500)}), kind="log_returns"
    )
    long, short = (
        odni.predict(wild, portfolio={"WILD": amount}, horizon=10, paths=2000) for amount in (1e6, -1e6)
    )
    np.testing.assert_allclose(
        figures(long)["var"], -1e6 * np.expm1(-figures(long, "WILD")["var"]), rtol=1e-3
    )
    assert figures(long).max(axis=None) < 1e6 < figures(short)["var"][0.01]


def test_simple_and_log_returns_give_the_same_money(returns):
    log = odni.to_returns(returns[-600:], kind="log_returns")
    one, other = (odni.predict(each, portfolio=BOOK, horizon=3, paths=1000) for each in (log, np.expm1(log)))
    np.testing.assert_allclose(figures(one), figures(other), rtol=1e-3)
    np.testing.assert_allclose(
        np.expm1(-figures(one, "OIL")["var"]), -figures(other, "OIL")["var"], rtol=1e-3
    )


@pytest.mark.parametrize("horizon", [1, 2])
def test_scenarios_survive_saving(returns, model, horizon, tmp_path):
    result = odni.predict(returns, model=model, horizon=horizon, paths=500)
    result.save(tmp_path)
    pd.testing.assert_frame_equal(odni.load(tmp_path).scenarios(), result.scenarios())


def test_a_hedge_that_has_just_broken_is_risky(returns):
    basis = np.random.default_rng(0).normal(0, 0.001, 800)
    twins = pd.DataFrame({"A": returns["OIL"][-800:], "B": returns["OIL"][-800:] + basis})
    model, hedge = odni.fit_risk(twins), {"A": 1, "B": -1}
    calm = figures(odni.predict(twins, model=model, portfolio=hedge))["var"][0.01]
    assert calm == pytest.approx(2.33 * 0.001, rel=0.5)
    # Neither asset's own move is unusual.
    twins.iloc[-3:] = [[0.007, -0.007], [-0.007, 0.007], [0.007, -0.007]]
    assert figures(odni.predict(twins, model=model, portfolio=hedge))["var"][0.01] > 4 * calm


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"levels": 0.975}, "give 0.025"),
        ({"levels": [0]}, "levels is 0"),
        ({"levels": 0.0001}, "50,000 scenarios"),
    ],
)
def test_bad_levels_are_named(returns, model, options, message):
    with pytest.raises(odni.InputError, match=message):
        odni.predict(returns, model=model, **options)


@pytest.mark.parametrize("count", [999, 1024, 1025, 20_000])
def test_scenarios_are_ordered_by_their_scores(count):
    random, mixtures = np.random.default_rng(0), Mixtures.draw(count, 0, torch.device("cpu"))
    recent, days = random.normal(0, 0.1, (3, 2, 80)), random.normal(size=(3, 50))
    weights = np.c_[mixtures.weights, -mixtures.weights][:, :count]
    scores = recent @ weights + days[:, None, mixtures.day.numpy() % 50]
    ones = torch.ones(3, 2)
    order = Joint(ones, ones, ones, torch.tensor(recent).float(), ones, torch.tensor(days).float()).order(
        mixtures
    )
    assert (np.sort(order.numpy()) == np.arange(count)).all()
    np.testing.assert_allclose(np.take_along_axis(scores, order.numpy(), -1), np.sort(scores), atol=1e-3)
