import json

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni
from odni_torch import InputError, OdniWarning
from odni_torch.data.dataset import as_dataset
from odni_torch.report.views import charts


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


def test_the_quantile_baseline_is_the_mean_of_the_two_tails_tables():
    tails = odni.connectedness(chain(), quantile=[0.1, 0.9], bootstrap=0)
    expected = (tails.table.loc[0.1] + tails.table.loc[0.9]) / 2 * (1 - np.eye(4))
    np.testing.assert_allclose(100 * odni.baseline(chain(), "quantile_connectedness", tail=0.2), expected)


def test_unrelated_series_name_no_giver_however_high_their_total():
    result = odni.connectedness(np.random.default_rng(0).normal(size=(250, 25)))
    assert result.total > 30 and result.floor == pytest.approx(result.total, rel=0.15)
    assert "little sign" in result.finding() and "gives most" not in result.finding()


def test_bad_columns_are_set_aside_and_gaps_left_out():
    clean = chain()
    clean.iloc[[5, 90], 2] = np.nan
    table = clean.assign(flat=0.1, empty=np.nan, twin=2 * clean["A"], new=chain(seed=1)["A"].tail(40))
    with pytest.warns(OdniWarning, match=r"flat \(constant.*empty \(empty.*new \(would cost.*twin"):
        result = odni.connectedness(table)
    assert result.total == pytest.approx(odni.connectedness(clean.dropna()).total)
    assert "398 of 400" in result.remarks[0]


@pytest.mark.parametrize("quantile", [None, 0.25])
def test_a_window_with_a_frozen_series_is_marked_and_spares_the_rest(quantile):
    table = chain()
    table.iloc[:100, 3] = 0.25
    with pytest.warns(OdniWarning, match="No value for"):
        total = odni.connectedness(table, lags=1, window=60, quantile=quantile).total
    assert total.iloc[:41].isna().all() and total.iloc[42:].notna().all()


def test_prices_are_taken_as_they_are_with_a_warning():
    with pytest.warns(OdniWarning, match="may be prices"):
        odni.connectedness(np.exp(chain(2000).cumsum() / 100))


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (chain()[["A"]], {}, "at least two"),
        (chain(0), {}, "no rows"),
        (chain(20), {}, "need 22 dates"),
        (chain(), {"window": 10}, "longer window"),
        (chain(), {"window": 401}, "shorter"),
        (chain(), {"step": 5}, "Give window"),
        (chain(), {"lags": 0}, "lags is 0"),
        (chain(), {"lags": "best"}, "lags is 'best'"),
        (chain(200), {"quantile": 0.01}, "too few: 4 series with 1 lag at the quantile 0.01 need 306 dates"),
        (
            chain(),
            {"quantile": [0.5, 0.95], "window": 50},
            "window has 50 dates.*quantile 0.95.*less extreme",
        ),
        (chain(), {"quantile": 5}, "quantile is 5, and must be less than 1"),
        (chain(), {"bands": [5, 20], "horizon": 10}, "longer horizon"),
        (chain(), {"bands": 1}, "bands is 1"),
        (chain(), {"model": "tvp", "window": 100}, "window has no effect"),
        (chain(), {"model": "tvp", "quantile": 0.5}, "quantile has no effect"),
        (chain(150), {"model": "tvp"}, "prior is 200.*shorter"),
        (chain(), {"decay": 0.96}, "decay has no effect"),
        (chain(), {"pairwise": True}, "Give window"),
        (chain(), {"bootstrap": 3}, "10 or more"),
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
    assert (loaded.measured, loaded.unit, expected.measured) == ("log returns", "trading day", "values")
    np.testing.assert_allclose(loaded.total, expected.total)


def test_the_2012_paper_through_python_and_the_command(real_data, odni_command):
    path = real_data / "panels" / "dy2012_log_variance.csv.gz"
    assert round(odni.connectedness(pd.read_csv(path, index_col="date")).total, 2) == 12.59
    assert "12.59%" in odni_command("connectedness", path)[1]


@pytest.mark.parametrize(("beta", "opening"), [(0, "There is little sign"), (2, "The total")])
def test_a_high_floor_neither_hides_spillovers_nor_passes_for_them(beta, opening):
    rng = np.random.default_rng(0)
    result = odni.connectedness(beta * rng.normal(size=(300, 1)) + rng.normal(size=(300, 60)))
    assert result.floor > 70 and result.finding().startswith(opening) and "inflate" in result.finding()


def test_a_failed_firm_is_set_aside_by_name_and_costs_no_dates():
    table = chain(series=5)
    table.iloc[150:, 4], table.iloc[149, 4] = np.nan, -60
    with pytest.warns(OdniWarning, match=r"E \(ends early: its last move is on 2020-07-28"):
        result = odni.connectedness(table)
    assert len(result.dates) == 400 and result.total == pytest.approx(
        odni.connectedness(table.iloc[:, :4]).total
    )


def test_one_series_that_runs_on_sets_no_other_aside():
    table = chain()
    table.iloc[350:, 1:] = np.nan
    assert list(odni.connectedness(table).series) == list("ABCD")


def test_the_banks_keep_their_eighteen_years(real_data):
    with pytest.warns(OdniWarning, match=r"LEH \(ends early"):
        result = odni.connectedness(odni.read_panel(real_data / "banks" / "prices.csv.gz"))
    assert result.dates[-1].year == 2019 and result.nodes()["net"].abs().max() < 50


@pytest.mark.parametrize("step", [1, 20])
def test_a_peak_that_one_date_makes_is_never_given_without_its_cause(step):
    table = chain(600)
    table.iloc[399, 2] = 400
    result = odni.connectedness(table, window=200, step=step)
    highest = f"{result.total.max():.1f}%"
    sentences = [line for line in str(result).splitlines() if highest in line]
    assert result.total.idxmax() in table.index[399:404] and result.total.max() > 2 * result.total.median()
    assert sentences and all("C's value of 400 on 2021-07-13" in line for line in sentences)
    assert (highest in result.finding()) == (step == 20)


def test_a_note_says_how_often_windows_explode():
    y = np.random.default_rng(0).standard_t(4, (400, 1)) + 0.2 * np.random.default_rng(1).normal(
        size=(400, 8)
    )
    tail, mean = (
        odni.connectedness(y, lags=1, quantile=each, window=80, bootstrap=0) for each in (0.05, None)
    )
    assert "of 10 windows" in " ".join(tail.remarks) and "of 10 windows" not in " ".join(mean.remarks)


def test_controls_and_closing_times_are_not_silently_ignored():
    dataset = as_dataset(chain(), controls=["D"], closes=dict.fromkeys("ABC", "XNYS"))
    with pytest.warns(OdniWarning, match="not used"):
        problems = " ".join(odni.connectedness(dataset).problems)
    assert "controls are not used" in problems and "closing times are not used" in problems


@pytest.mark.parametrize("quantile", [None, [0.05, 0.5, 0.95]], ids=["mean", "quantiles"])
def test_unrelated_series_seldom_pass_their_floor_or_get_a_giver(quantile):
    rng, findings = np.random.default_rng(0), []
    for _ in range(40):
        unlike = rng.standard_t([3, 5, 30, 30], (200, 4))
        findings.append(odni.connectedness(unlike, quantile=quantile, bootstrap=10).finding())
    assert sum("little sign" not in finding for finding in findings) <= 5
    assert sum("On balance" in finding for finding in findings) <= 1


def test_a_tail_total_of_noise_is_high_and_so_is_its_floor():
    result = odni.connectedness(np.random.default_rng(0).normal(size=(2000, 11)), quantile=0.05, bootstrap=0)
    assert result.overall == pytest.approx(84, abs=1) and result.floor == pytest.approx(
        result.overall, abs=0.7
    )
    assert result.finding().startswith("There is little sign") and result.quantiles["centred"].item() < 5


def test_equals_get_no_giver_and_intervals_hold_the_truth():
    rng, named, held = np.random.default_rng(0), 0, []
    for _ in range(60):
        result = odni.connectedness(rng.normal(size=(500, 1)) + rng.normal(size=(500, 4)), lags=1)
        totals, nodes = result.totals().iloc[0], result.nodes()
        named += "On balance" in result.finding()
        # Each of three correlations is a half.
        held.append(
            [totals["low"] < 100 * 0.75 / 1.75 < totals["high"], *(nodes["net_low"] * nodes["net_high"] < 0)]
        )
    assert named <= 5 and (np.mean(held, 0) > 0.85).all()


def test_two_equal_givers_are_both_named_and_neither_as_the_first():
    rng, findings = np.random.default_rng(0), []
    for _ in range(30):
        y = rng.normal(size=(600, 4))
        y[1:, 2:] += 0.7 * y[:-1, :2]
        result = odni.connectedness(y, lags=1)
        assert [role[:4] for role in result.tables()["nodes"]["role"]] == ["give", "give", "take", "take"]
        findings.append(result.finding())
    assert sum("gives most" in finding for finding in findings) <= 4


def test_pairs_and_the_corrected_total_follow_from_the_table():
    result = odni.connectedness(chain(), lags=1)
    table, pairs = result.table, result.pairs()
    assert result.corrected == pytest.approx((table.sum().sum() - np.trace(table)) / 3)
    assert list(pairs.loc[pairs["clear"], ["source", "target"]].iloc[0]) == ["A", "B"] and len(pairs) == 6
    for pair in pairs.itertuples():
        assert pair.net == pytest.approx(
            table.loc[pair.target, pair.source] - table.loc[pair.source, pair.target]
        )
        assert pair.net_low <= pair.net <= pair.net_high
    np.testing.assert_allclose(result.net_table.sum(), result.nodes()["net"])


@pytest.mark.parametrize("window", [None, 150])
def test_the_papers_table_has_the_margins_and_the_total_in_its_corner(window):
    peer = pytest.importorskip("pyconnectedness")
    table = chain().rename(columns={"A": "S&P_500"})
    result = odni.connectedness(table, lags=1, window=window, step=125 if window else 1)
    pieces = [table[first : first + window] for first in (0, 125, 250)] if window else [table]
    theirs = [peer.static_connectedness(piece, 10, lags=1) for piece in pieces]
    printed = result.spillovers
    for name, ours in {
        "fevd": printed.iloc[:4, :4],
        "directional_from": printed["From others"].iloc[:4],
        "directional_to": printed.loc["To others"].iloc[:4],
        "net": printed.loc["Net"].iloc[:4],
        "total": printed.loc["To others", "From others"],
    }.items():
        np.testing.assert_allclose(ours, np.mean([getattr(each, name) for each in theirs], 0), atol=1e-8)
    assert r"Target & S\&P\_500 & B & C & D & From others \\" in result.to_latex("spillovers")


def test_several_quantiles_are_each_quantile_alone():
    table, options = chain(), {"window": 150, "step": 10, "bootstrap": 10}
    several, alone = (odni.connectedness(table, quantile=each, **options) for each in ([0.9, 0.5], 0.9))
    assert several.overall[0.9] == alone.overall and several.floor[0.9] == alone.floor
    pd.testing.assert_series_equal(several.total[0.9], alone.total, check_names=False)
    pd.testing.assert_frame_equal(several.table.loc[0.9], alone.table)
    pd.testing.assert_frame_equal(several.at(0.9).nodes(), alone.nodes())
    assert list(several.nodes()["quantile"]) == [0.5] * 4 + [0.9] * 4
    with pytest.raises(InputError, match=r"no quantile 0\.1\. Use 0\.5, 0\.9"):
        several.at(0.1)


@pytest.mark.parametrize("related", [True, False])
def test_the_finding_on_one_band_of_several_quantiles_names_the_band(related):
    table = chain() if related else np.random.default_rng(0).normal(size=(400, 4))
    result = odni.connectedness(table, quantile=[0.25, 0.5], bands=5, bootstrap=0)
    answer = result.at(band="1 to 5").finding().splitlines()[0]
    assert ("little sign" not in answer) == related and "In the band 1 to 5, the total" in answer


@pytest.mark.parametrize(
    ("flags", "figures"),
    [
        (
            "--quantile 0.1,0.5 --bands 5 --window 150 --step 10 --pairwise",
            {"quantiles", "quantile_time", "pairs"},
        ),
        ("--model tvp --lags bic --prior 100 --bands 5", set()),
    ],
    ids=["quantile", "tvp"],
)
def test_the_command_saves_and_draws_each_model(odni_command, tmp_path, flags, figures):
    chain(250).rename(columns={"A": "band", "B": "=B"}).rename_axis("date").to_csv(tmp_path / "values.csv")
    arguments = [tmp_path / "values.csv", "--kind", "values", "--bootstrap", 10, "--out", tmp_path / "out"]
    status, out, message = odni_command("connectedness", *arguments, *flags.split())
    assert status == 0, message
    loaded = odni.load(tmp_path / "out")
    assert out.startswith(loaded.finding()) and "within 5 trading days" in out
    assert set(pd.read_csv(tmp_path / "out" / "total.csv")["band"]) == {"all", "1 to 5", "over 5"}
    drawn = dict(charts(loaded, {}))
    assert set(drawn) == {"total", "net", "network", "table", "rolling", "to", "from", *figures}
    assert len(drawn["to"].subplots) == 4
