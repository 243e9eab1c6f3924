import json

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch import InputError, OdniWarning


def chain(dates=400, series=4, seed=0):
    """A leads B, and all share a shock."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=(dates, series)) + 0.4 * rng.normal(size=(dates, 1))
    y[1:, 1] += 0.7 * y[:-1, 0]
    return pd.DataFrame(y, pd.bdate_range("2020-01-01", periods=dates), list("ABCDEFGH")[:series])


@pytest.mark.parametrize(("lags", "horizon"), [(4, 10), (1, 1), (2, 25)])
def test_the_table_equals_pyconnectedness_in_any_units(lags, horizon):
    peer = pytest.importorskip("pyconnectedness")
    table = chain() * [1, 100, 0.01, 1] + [0, -500, 0, 3]
    ours = odni.connectedness(table, lags=lags, horizon=horizon)
    theirs = peer.static_connectedness(table, horizon, lags=lags)
    assert ours.total == pytest.approx(theirs.total, abs=1e-8)
    np.testing.assert_allclose(ours.table, theirs.fevd, atol=1e-8, rtol=0)
    expected = np.c_[theirs.directional_to, theirs.directional_from, theirs.net]
    np.testing.assert_allclose(ours.nodes()[["to", "from", "net"]], expected, atol=1e-8, rtol=0)


def test_windows_equal_pyconnectedness_whatever_the_step_and_memory():
    peer = pytest.importorskip("pyconnectedness")
    table = chain(160)
    theirs = peer.dynamic_connectedness(table, 60, 10, lags=2)
    ours = odni.connectedness(table, lags=2, window=60)
    assert ours.total.index.equals(theirs.total.index)
    np.testing.assert_allclose(ours.total, theirs.total, atol=1e-8, rtol=0)
    np.testing.assert_allclose(ours.rolling["net"], theirs.net.to_numpy().ravel(), atol=1e-8, rtol=0)
    stepped = odni.connectedness(table, lags=2, window=60, step=7, memory="1MiB").total
    pd.testing.assert_series_equal(stepped, ours.total[::-7][::-1], check_freq=False)


def test_the_leader_gives_and_the_baseline_is_the_same_table():
    result = odni.connectedness(chain(), lags=1)
    assert result.table.loc["B", "A"] > 2 * result.table.loc["A", "B"]
    assert "A gives most" in result.finding() and "B takes most" in result.finding()
    np.testing.assert_allclose(100 * odni.baseline(chain(), "diebold_yilmaz"), result.table * (1 - np.eye(4)))


def test_unrelated_series_name_no_giver_however_high_their_total():
    result = odni.connectedness(np.random.default_rng(0).normal(size=(250, 25)))
    assert result.total > 30 and result.floor == pytest.approx(result.total, rel=0.15)
    assert "little sign" in result.finding() and "gives most" not in result.finding()


def test_bad_columns_are_set_aside_and_gaps_left_out():
    clean = chain()
    clean.iloc[[5, 90], 2] = np.nan
    table = clean.assign(flat=0.1, empty=np.nan, twin=2 * clean["A"], new=chain(seed=1)["A"].tail(40))
    with pytest.warns(OdniWarning, match=r"flat \(constant.*empty \(no values.*new \(only 40 dates.*twin"):
        result = odni.connectedness(table)
    assert result.total == pytest.approx(odni.connectedness(clean.dropna()).total)
    assert "398 of 400" in result.remarks[0]


def test_a_window_with_a_frozen_series_is_marked_and_spares_the_rest():
    table = chain()
    table.iloc[:100, 3] = 0.25
    with pytest.warns(OdniWarning, match="No value for"):
        total = odni.connectedness(table, lags=1, window=60).total
    assert total.iloc[:41].isna().all() and total.iloc[42:].notna().all()


def test_prices_are_taken_as_they_are_with_a_warning():
    with pytest.warns(OdniWarning, match="may be prices"):
        odni.connectedness(np.exp(chain(2000).cumsum() / 100))


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (chain()[["A"]], {}, "two series"),
        (chain(0), {}, "no rows"),
        (chain(20), {}, "need 22 dates"),
        (chain(), {"window": 10}, "longer window"),
        (chain(), {"window": 401}, "shorter"),
        (chain(), {"step": 5}, "Give window"),
        (chain(), {"lags": 0}, "lags is 0"),
        (chain().assign(D=np.arange(-200.0, 200)), {}, "trend"),
    ],
)
def test_bad_input_names_its_remedy(table, options, words):
    with pytest.raises(InputError, match=words):
        odni.connectedness(table, **options)


@pytest.mark.parametrize("window", [None, 100])
def test_the_command_measures_the_returns_of_a_price_file(odni_command, tmp_path, window):
    prices = 100 * np.exp(chain().cumsum() / 100)
    prices.rename_axis("date").to_csv(tmp_path / "prices.csv")
    flags = ["--window", window] if window else []
    status, out, _ = odni_command(
        "connectedness", tmp_path / "prices.csv", "--json", "--out", tmp_path / "out", *flags
    )
    printed, loaded = json.loads(out), odni.load(tmp_path / "out")
    expected = odni.connectedness(chain().iloc[1:], window=window)
    assert status == 0 and printed["total"] == pytest.approx(expected.overall)
    assert "log returns" in printed["finding"] == loaded.finding()
    np.testing.assert_allclose(loaded.total, expected.total)


def test_the_2012_paper_through_python_and_the_command(real_data, odni_command):
    path = real_data / "panels" / "dy2012_log_variance.csv.gz"
    assert round(odni.connectedness(pd.read_csv(path, index_col="date")).total, 2) == 12.59
    assert "12.59%" in odni_command("connectedness", path)[1]


@pytest.mark.parametrize(("beta", "opening"), [(0, "There is little sign"), (2, "9")])
def test_a_high_floor_neither_hides_spillovers_nor_passes_for_them(beta, opening):
    rng = np.random.default_rng(0)
    result = odni.connectedness(beta * rng.normal(size=(300, 1)) + rng.normal(size=(300, 60)))
    assert result.floor > 70 and result.finding().startswith(opening) and "inflate" in result.finding()
