"""What kind of link each is, and that the finding, the page and the figures say no more."""

from pathlib import Path

import numpy as np
import pandas as pd
import pass_through_twin as twin
import pytest
from scipy import stats

import odni_torch as odni
from odni_torch.network import pair_tables, transmission
from odni_torch.results.archive import read_arrays

FIGURES = ["pass_through", "pass_through_ordinary", "tail_p_value", "asymmetry_p_value", "transmission"]
EFFECTS = {
    "linear": lambda x, low, high, rng: 0.3 * x,
    "tails": lambda x, low, high, rng: 0.3 * x * ((x <= low) | (x >= high)),
    "falls": lambda x, low, high, rng: 0.5 * x * (x <= low),
    "size": lambda x, low, high, rng: x * ((x <= low) | (x >= high)) * rng.choice([-1, 1], len(x)),
}


def market(effect, seed=0, links=10, length=5000):
    """Asset i passes `effect` on to asset i + links, in a market with a factor and hidden volatility."""
    y = odni.simulate("factor_volatility", assets=2 * links, length=length, seed=seed).returns[0].numpy()
    for source in range(links):
        x = y[:-1, source]
        y[1:, links + source] += EFFECTS[effect](
            x, *np.quantile(x, [0.05, 0.95]), np.random.default_rng(source)
        )
    return pd.DataFrame(y, pd.bdate_range("2001-01-01", periods=length)).add_prefix("S")


def planted(network, links=10):
    edges = network.edges()
    found = edges[edges["target"].str[1:].astype(int) - edges["source"].str[1:].astype(int) == links]
    assert len(found) >= 0.9 * links
    return found


def catching_up(seed):
    """Last-trade prices of an index and five thin stocks, 5 to 10 trades a bar, under fat-tailed common news."""
    rng, bars, steps = np.random.default_rng(seed), 5000, 30
    news = rng.standard_t(4, (bars, 1)) * rng.normal(size=(bars, steps))
    prices = np.cumsum(news.reshape(-1, 1) + 0.5 * rng.normal(size=(bars * steps, 6)), 0)
    traded = rng.random(prices.shape) < np.r_[steps, rng.uniform(5, 10, 5)] / steps
    last = np.maximum.accumulate(np.arange(len(prices))[:, None] * traded)[steps - 1 :: steps]
    return np.diff(np.take_along_axis(prices, last, 0), axis=0) / 1000


@pytest.fixture(scope="module")
def small():
    returns = market("tails", links=3, length=2000)
    returns.iloc[:200, 0] = np.nan
    return returns, odni.infer(returns)


def test_pairs_that_were_picked_for_their_tails_but_are_no_links_get_no_verdict():
    network = odni.infer(odni.simulate("factor_volatility", assets=60, length=1200, seed=1).returns[0])
    closest = network.closest(100)
    assert network.edges().empty and (closest["tail_p_value"] < 0.05).sum() > 10
    assert set(closest["transmission"]) <= {"all moves", "unclear"}
    assert (closest["stronger_after"] == "neither").all()


def test_every_figure_of_a_link_matches_the_formulas(small):
    returns, network = small
    pairs, links = network.pairs(), len(network.edges())
    scores = network._scores
    least = stats.norm.isf(0.05 * links / 30 / scores.tests_per_pair)
    for row in pairs.iloc[[0, links - 1, 10]].itertuples():
        rises, falls = (network.events[tail, row.source] for tail in ("POS", "NEG"))
        figures = twin.tail_figures(returns, row.source, row.target, falls, rises)
        z = {name: estimate / error for name, (estimate, error) in figures.items()}
        excess, room = (
            z["excess"] * np.sign(z["tail"]),
            stats.norm.isf(row.p_value / scores.tests_per_pair) - least,
        )
        number = scores.pairs.numbers(
            *(np.array([returns.columns.get_loc(end)]) for end in (row.source, row.target))
        )
        room *= scores.size_score(number).item() < least
        found = stats.norm.sf(excess - room * figures["excess"][1] / figures["tail"][1]) if room > 0 else 1
        expected = {
            "pass_through": figures["tail"][0],
            "pass_through_low": figures["tail"][0] - 1.96 * figures["tail"][1],
            "pass_through_ordinary_high": figures["ordinary"][0] + 1.96 * figures["ordinary"][1],
            "pass_through_fall": figures["fall"][0],
            "pass_through_plain": figures["plain"][0],
            "tail_p_value": max(stats.norm.sf(excess) / found, 2 * stats.norm.sf(abs(z["tail"]))),
            "asymmetry_p_value": 2 * stats.norm.sf(abs(z["asymmetry"])),
        }
        assert {name: getattr(row, name) for name in expected} == pytest.approx(expected, rel=2e-3, abs=1e-12)


def test_linear_links_are_not_called_contagion():
    network = odni.infer(market("linear"))
    links = planted(network)
    assert set(links["transmission"]) == {"all moves"} and set(links["stronger_after"]) == {"neither"}
    assert (
        links["pass_through_low"].lt(0.3).mean() >= 0.8 and links["pass_through_high"].gt(0.3).mean() >= 0.8
    )
    assert network.finding().startswith("Moves in") and "may not be tradable" in network.finding()
    assert "pass on more" not in str(network)


@pytest.mark.parametrize(
    ("effect", "kind", "side", "said"),
    [
        ("tails", "tails", "neither", "contagion (big moves pass on more"),
        ("falls", "tails", "falls", "Big falls pass on more than big rises"),
        ("size", "size", "neither", "no clear direction"),
    ],
)
def test_a_planted_kind_is_named(effect, kind, side, said):
    network = odni.infer(market(effect))
    links = planted(network)
    assert (links["transmission"] == kind).mean() >= 0.8 and (links["stronger_after"] == side).mean() >= 0.8
    assert said in str(network) and len(network.finding().splitlines()) == 3


def test_last_trade_prices_make_no_tail_links():
    links = pd.concat([odni.infer(catching_up(seed)).edges() for seed in range(12)])
    # Their tails are steeper, since a big move holds more of the common news. That must not pass for contagion.
    assert len(links) >= 50 and (links["pass_through"] > links["pass_through_ordinary_high"]).mean() > 0.5
    assert (links["transmission"] == "tails").mean() <= 0.1


def test_a_faint_lead_of_last_trade_prices_is_not_passed_off_as_contagion():
    networks = [odni.infer(y) for y in odni.simulate("last_trade", runs=16, length=5000).returns]
    linked = [network for network in networks if (network.edges()["pass_through"] > 0).any()]
    assert len(linked) >= 4 and sum("may not be tradable" not in str(network) for network in linked) <= 1


def test_the_finding_gives_the_plain_average_where_the_target_has_mostly_moved():
    returns = catching_up(0)
    network = odni.infer(returns, sources=[0], targets=[1])
    x, y = returns[:-1, 0], returns[1:, 1]
    is_big, plain = abs(x) > np.quantile(abs(x), 0.9), network.edges()["pass_through_plain"].item()
    assert plain == pytest.approx(np.mean(y[is_big] * np.sign(x[is_big])) / np.mean(abs(x[is_big])), abs=0.03)
    assert (
        f"followed by {plain:.2g}% on average" in str(network)
        and "if 1 has not yet moved" in network.finding()
    )


def test_a_control_that_carries_the_move_takes_it_out_of_the_pass_through():
    rng = np.random.default_rng(0)
    control, own, noise = rng.normal(0, 0.01, (3, 3000))
    returns = pd.DataFrame({"A": control + own, "B": noise + 0.5 * np.roll(control, 1), "C": control})
    assert odni.infer(returns[["A", "B"]]).pairs(source="A")["pass_through_ordinary"].item() > 0.2
    assert abs(odni.infer(returns, controls="C").pairs(source="A")["pass_through_ordinary"].item()) < 0.05


def test_links_under_another_rule_have_their_figures_before_and_after_saving(small, tmp_path, monkeypatch):
    for module in (transmission, pair_tables):
        monkeypatch.setattr(module, "MOST_ROWS", 8)
    returns, network = small
    network.save(tmp_path)
    loaded = odni.load(tmp_path)
    for table in (lambda each: each.edges(top=8), lambda each: each.closest(8), odni.Network.pairs):
        pd.testing.assert_frame_equal(table(loaded), table(network))
        assert table(loaded)[FIGURES].head(8).notna().all(axis=None)
    assert network.pairs()[FIGURES][8:].isna().all(axis=None)
    assert network.pairs(source="S5")[FIGURES].notna().all(axis=None)
    stored = read_arrays(tmp_path / "network.npz").values()
    assert not [array for array in stored if array.dtype.kind == "f" and len(returns) in array.shape]


def test_a_network_of_an_earlier_release_lacks_the_figures_and_claims_none():
    network = odni.load(Path(__file__).parents[1] / "released" / "format_2" / "network")
    assert len(network.edges()) and network.edges()[FIGURES].isna().all(axis=None)
    assert network.finding().startswith("Moves in") and "contagion" not in str(network)


def test_tied_sources_are_all_named_and_none_is_called_the_largest():
    finding = odni.infer(market("linear", links=5, length=3000)).finding().splitlines()[0]
    assert all(f"S{source}" in finding for source in range(5)) and "most" not in finding


def test_bars_are_spoken_of_in_minutes_and_a_bare_table_says_what_it_assumed(small):
    bars = small[0].set_axis(pd.date_range("2024-01-01", periods=2000, freq="5min"))
    network = odni.infer(bars / 10)  # the size of five minutes' moves
    assert "5 minutes later" in network.finding() and "next bar" not in str(network)
    assert "taken as simple returns" in network.notes()[-1]


def test_channel_counts_come_with_what_the_direct_test_found():
    network = odni.infer(market("linear", length=700))
    counts = network.channel_edges()["channel"].value_counts()
    assert counts["NEG->NEG"] != counts["POS->POS"]
    falls, rises = network.plot("channels")[:2]
    assert "not shown to differ" in falls.get_title() + rises.get_title()
    assert "finds neither" in " ".join(text.get_text() for text in falls.figure.texts).replace("\n", " ")


@pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")
def test_the_indices_are_interdependent_and_the_finding_names_both_leaders(real_data):
    panel = odni.read_panel(real_data / "panels" / "indices_stooq_11.csv.gz")
    network = odni.infer(panel)
    assert set(network.edges()["transmission"]) == {"all moves"}
    assert all(name in network.finding().splitlines()[0] for name in ("SPX", "TSX"))
    assert "The hours of 30 pairs overlap" in str(odni.infer(panel, closes="indices"))
