import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch import InputError
from odni_torch.market.groups import UNGROUPED, group_of, unmatched
from odni_torch.network.sectors import describe

GROUPS = {asset: "ABCDEF"[asset % 6] for asset in range(60)}


def links(returns, groups=GROUPS, **options):
    return odni.infer(returns, groups=groups, **options).group_links()


def found(table):
    return table.loc[table["selected"], ["source", "target", "channel", "lag"]].to_numpy().tolist()


def a_leads_b(lag=1, chance=0.3):
    """Each member of B may crash after a day when members of A did, but after none in particular."""
    y = odni.simulate("factor_volatility", assets=60, length=2500).returns[0].numpy()
    crashed = (y[:, ::6] < np.quantile(y[:, ::6], 0.05, axis=0)).mean(1, keepdims=True)
    follows = np.random.default_rng(0).random((2500, 10)) < chance * np.roll(crashed, lag, 0)
    y[:, 1::6] -= 3 * y[:, 1::6].std(0) * follows
    return y


def test_pooling_finds_a_link_that_no_pair_shows():
    y = a_leads_b()
    table = links(y)
    assert found(table) == [["A", "B", "NEG->NEG", 1]] and len(table) == 30 and table["lift"][0] > 1.2
    assert odni.infer(y).edges().empty and "A leads B" in describe(table, 0.05)
    pd.testing.assert_frame_equal(links(y, memory="30MB"), table, rtol=1e-2)


def test_lags_closing_times_and_chosen_ends_are_honoured():
    assert found(links(a_leads_b(2), lag=(1, 2))) == [["A", "B", "NEG->NEG", 2]]
    same_day = pd.DataFrame(a_leads_b(0, 0.6), pd.bdate_range("2010-01-01", periods=2500))
    closes = {
        asset: "01:00-06:00 UTC" if group == "A" else "09:00-16:00 UTC" for asset, group in GROUPS.items()
    }
    table = links(same_day, closes=closes)
    assert ["A", "B", 0] in table.query("selected")[["source", "target", "lag"]].to_numpy().tolist()
    assert set(table.query("lag == 0")["source"]) == {"A"}
    assert set(links(same_day.rename(columns=str), targets=["1", "7"])["target"]) == {"B"}


@pytest.mark.parametrize("market", ["factor_volatility", "regimes", "stale"])
def test_markets_with_no_links_give_none(market):
    runs = odni.simulate(market, runs=6, assets=60, length=1500, late=0.2).returns
    assert sum(links(y)["selected"].any() for y in runs) <= 1


def test_sectors_that_only_echo_a_lagging_market_lead_nothing():
    y = odni.simulate("factor", assets=60, length=2500).returns[0].numpy()
    y[1:] += 0.3 * y[:-1].mean(1, keepdims=True)
    table = links(y)
    assert found(table) == [] and "no group is shown to lead" in describe(table, 0.05)


def test_assets_with_no_group_are_named_and_form_none():
    with pytest.warns(odni.OdniWarning, match="No group for 58 of 60"):
        table = links(a_leads_b(), {0: "A", 6: "A"})
    assert table.empty and "two groups" in describe(table, 0.05)
    labels = group_of({" aapl": "Tech", "5": "Banks", "gone": "Oil"}, pd.Index(["AAPL", "0005", "XOM"]))
    assert labels.tolist() == ["Tech", "Banks", UNGROUPED]
    assert unmatched(labels) == ("No group for 1 of 3 assets: XOM.",) and unmatched(labels[:2]) == ()
    with pytest.raises(InputError, match="names none of the assets"):
        group_of({"other": "Tech"}, labels.index)
