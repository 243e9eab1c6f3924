import json

import numpy as np
import pandas as pd
import pass_through_twin as twin
import pytest
import torch
from scipy import stats

import odni_torch as odni
from odni_torch.analyses.compare import changes
from odni_torch.core.pass_through import LinkRegressions
from odni_torch.core.timing import Timing

PERIODS = {"before": ("2001", "2004"), "during": ("2005", "2008")}
DATES = pd.bdate_range("2001-01-01", "2008-12-31")
IS_DURING = DATES.year > 2004


def market(before=0.3, during=0.3, volatility=1, common=0, seed=0, assets=6, generator="factor_volatility"):
    """S0 passes its moves on to S1, and S2 to S3 by an unchanging 0.3."""
    y = odni.simulate(generator, assets=assets, length=len(DATES), seed=seed).returns[0].numpy()
    y[IS_DURING] = volatility * y[IS_DURING] + np.random.default_rng(seed).normal(
        0, common, (IS_DURING.sum(), 1)
    )
    y[1:, 1] += np.where(IS_DURING, during, before)[1:] * y[:-1, 0]
    y[1:, 3] += 0.3 * y[:-1, 2]
    return pd.DataFrame(y, DATES).add_prefix("S")


def ends(table):
    return list(zip(table["source"], table["target"], strict=True))


@pytest.fixture(scope="module")
def returns():
    return market(0.1, 0.5, volatility=2, seed=1)


@pytest.fixture(scope="module")
def comparison(returns):
    return odni.compare(returns, **PERIODS)


def test_the_changed_pair_is_found_and_its_lookalikes_are_not(comparison):
    edges = comparison.edges()
    assert list(edges)[:6] == ["source", "target", "before", "during", "p_value", "q_value"]
    assert ends(edges) == [("S0", "S1")]
    assert edges["change"].item() == pytest.approx(0.4, abs=0.1)
    assert set(comparison.echoes()["target"]) == {"S1"}
    assert comparison.echoes()["source"][0] in edges["echoes"][0]
    assert (
        comparison.finding().startswith("1 of 30 pairs changed")
        and "could have missed" in comparison.finding()
    )
    assert ("S2", "S3") in set(ends(comparison.before.edges())) & set(ends(comparison.during.edges()))


def test_the_tests_match_the_formulas(comparison, returns):
    pairs = comparison.pairs()

    def welch(source, given):
        """The slopes, the change and its p-value. The two sources' coefficients are the first and the fourth."""
        periods, kept = (returns[~IS_DURING], returns[IS_DURING]), [0, 3][: len(given) + 1]
        fits = [
            twin.regress(*twin.design(period, source, "S1", others=[period[name].shift() for name in given]))
            for period in periods
        ]
        slopes, variances = np.array([[fit.coefficients[0], fit.covariance[0, 0]] for fit in fits]).T
        freedom = variances.sum() ** 2 / (variances**2 / [fit.freedom for fit in fits]).sum()
        change = (fits[1].coefficients - fits[0].coefficients)[kept]
        covariance = (fits[0].covariance + fits[1].covariance)[np.ix_(kept, kept)]
        # Each slope's score if the other is unchanged. Where the other's is the larger, it is let go.
        scores = np.linalg.solve(covariance, change) / np.diag(np.linalg.inv(covariance)) ** 0.5
        score = scores[0] if abs(scores).argmax() == 0 else change[0] / covariance[0, 0] ** 0.5
        return slopes, score, 2 * stats.t.sf(abs(score), freedom)

    for row in pairs[pairs["target"] == "S1"].itertuples():
        slopes, score, alone = welch(row.source, [])
        _, held, given = welch(row.source, ["S0"] * (row.source != "S0"))
        assert [row.before, row.during] == pytest.approx(slopes, abs=1e-4)
        assert row.p_value == pytest.approx(max(alone, given) if score * held > 0 else 1, rel=5e-3)
    np.testing.assert_allclose(pairs["q_value"], stats.false_discovery_control(pairs["p_value"]))


@pytest.mark.parametrize("crisis", [{"volatility": 3}, {"common": 0.03}])
def test_higher_volatility_alone_is_no_change(crisis):
    comparisons = [odni.compare(market(seed=seed, **crisis), **PERIODS) for seed in range(30)]
    assert sum(len(each.edges()) > 0 for each in comparisons) <= 3
    assert sum("no clear change in any of 30 pairs" in each.finding() for each in comparisons) >= 27


def test_a_change_of_the_stated_detectable_size_is_found_about_four_times_in_five():
    one_pair = {"sources": ["S0"], "targets": ["S1"], **PERIODS}
    size = odni.compare(market(0, 0, assets=4, generator="independent"), **one_pair).detectable_change()
    y = odni.simulate("independent", runs=100, assets=2, length=len(DATES)).returns
    y /= y.std(1, keepdim=True)
    deviations = market(0, 0, assets=4, generator="independent").std()
    y[:, 1:, 1] += torch.tensor(IS_DURING[1:] * size * deviations["S0"] / deviations["S1"]) * y[:, :-1, 0]
    periods = [LinkRegressions(y[:, rows], Timing((1,))) for rows in (~IS_DURING, IS_DURING)]
    allowed = torch.tensor([[[False, False]], [[True, False]]])
    fits = changes.measure_changes(periods, (1,), allowed, torch.ones(2, dtype=torch.bool), 2**28).alone
    assert 0.68 <= (fits.change > 1.96 * fits.change_variance.sqrt()).float().mean() <= 0.9


def test_each_run_of_a_batch_is_as_it_would_be_alone():
    y = torch.tensor(np.stack([market(0.1, 0.5, seed=seed, assets=4) for seed in range(3)]))

    def measured(runs):
        periods = [LinkRegressions(runs[:, rows], Timing((1,))) for rows in (~IS_DURING, IS_DURING)]
        allowed, asked = ~torch.eye(4, dtype=torch.bool)[:, None], torch.ones(4, dtype=torch.bool)
        return changes.measure_changes(periods, (1,), allowed, asked, 2**28)

    together, alone = measured(y), measured(y[2:])
    assert together.source[24:].tolist() == (alone.source + 8).tolist()
    torch.testing.assert_close(
        together.given_others.change[24:], alone.given_others.change, rtol=1e-4, atol=1e-5
    )


def test_a_shortlist_keeps_the_change_and_pays_for_every_pair(comparison, returns, monkeypatch):
    monkeypatch.setattr(changes, "SHORTLIST", 2)
    narrow = odni.compare(returns, **PERIODS, memory="20MB")
    assert (len(narrow.pairs()), narrow.tests) == (12, 30)
    assert narrow.edges()["q_value"].tolist() == pytest.approx(
        comparison.edges()["q_value"].tolist(), rel=1e-3
    )
    assert ends(odni.compare(returns, **PERIODS, sources=["S4"], targets=["S1"]).pairs()) == [("S4", "S1")]


def test_controls_closing_times_and_lags_are_honoured(returns):
    assert odni.compare(returns.assign(S6=returns["S0"] * 1.001), **PERIODS, controls="S6").edges().empty
    same_date = returns.assign(S1=returns["S1"].shift(-1))
    closes = dict.fromkeys(returns, "14:00-20:00") | {"S0": "01:00-06:00"}
    edges = odni.compare(same_date, **PERIODS, closes=closes).edges()
    assert edges[["source", "target", "lag"]].iloc[0].tolist() == ["S0", "S1", 0]
    edges = odni.compare(returns.assign(S1=returns["S1"].shift()), **PERIODS, lag="1-2").edges()
    assert (ends(edges), edges["lag"].tolist()) == ([("S0", "S1")], [2])


def test_a_series_that_one_period_lacks_is_set_aside_from_both(returns):
    late = returns.assign(NEW=returns["S4"].sample(frac=1, random_state=0).to_numpy()).copy()
    late.loc[:"2004", "NEW"] = np.nan
    with pytest.warns(odni.OdniWarning, match="NEW .empty in the period before"):
        comparison = odni.compare(late, **PERIODS)
    assert "NEW" not in comparison.during.assets and comparison.set_aside.index.tolist() == ["NEW"]


def test_a_period_too_short_to_test_for_links_is_not_passed_off_as_having_none(returns):
    with pytest.warns(odni.OdniWarning, match="Links of the period before: S0, .* too few usable days"):
        comparison = odni.compare(returns, before=(DATES[0], DATES[70]), during=PERIODS["during"], lag="1-5")
    assert len(comparison.problems) == 1


def test_periods_may_be_stamps_open_ends_or_row_labels(comparison, returns):
    rows = int((~IS_DURING).sum())
    for table, before, during in (
        (returns.tz_localize("America/New_York"), (None, DATES[rows - 1]), (DATES[rows].date(), None)),
        (returns.reset_index(drop=True), (0, rows - 1), (rows, 10**6)),
    ):
        pd.testing.assert_frame_equal(
            odni.compare(table, before=before, during=during).pairs(), comparison.pairs()
        )


@pytest.mark.parametrize(
    ("during", "cause"),
    [
        (("2004-12-01", "2008"), "overlap: both hold 2004-12-01 to 2004-12-31"),
        (("2005-01-01", "2005-02-01"), "during is too short: it holds 22 rows"),
        (("2020", "2021"), "cover 2001-01-01 to 2008-12-31"),
        (("2008", "2005"), "Swap the two"),
        (("03/04/2005", "2008"), "Write it as YYYY-MM-DD"),
        (("2005-13-45", "2008"), "Write it as YYYY-MM-DD"),
        ("2005", "must be a first and a last date"),
    ],
)
def test_a_bad_period_is_refused_with_its_cause(returns, during, cause):
    with pytest.raises(odni.InputError, match=cause):
        odni.compare(returns, before=PERIODS["before"], during=during)


def test_the_command_saves_what_python_gives_with_both_networks_drawn(
    odni_command, comparison, returns, tmp_path
):
    returns.to_csv(tmp_path / "returns.csv")
    periods = ["--before", *PERIODS["before"], "--during", *PERIODS["during"]]
    status, printed, _ = odni_command(
        "compare", tmp_path / "returns.csv", *periods, "--out", tmp_path / "out"
    )
    assert status == 0 and printed.startswith(comparison.finding())
    loaded = odni.load(tmp_path / "out")
    pd.testing.assert_frame_equal(loaded.edges(), comparison.edges(), rtol=1e-3)
    assert json.loads((tmp_path / "out" / "run.json").read_text())["summary"]["changed"] == 1
    assert [ax.get_title().split()[0] for ax in loaded.plot("networks")] == ["Before", "During"]
    status, _, message = odni_command("compare", tmp_path / "returns.csv", *periods[:3])
    assert status == 2 and "--during" in message
