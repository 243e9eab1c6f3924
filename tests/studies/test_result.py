from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import odni_torch as odni
from odni_torch.analyses.studies.tables import labels_table
from odni_torch.options.study import StudyOptions

RELEASED = Path(__file__).parents[1] / "released" / "folders" / "monte_carlo"
# Markets differ far more than methods do, so only a paired comparison tells the methods apart.
RANDOM = np.random.default_rng(0)
MARKETS, NOISE = RANDOM.uniform(0.2, 0.8, 20), RANDOM.normal(0, 0.01, 20)
NOISE -= NOISE.mean()


def study_of(f1, methods=("a", "b"), true_links=5, **options):
    """A result whose runs have the scores `f1`, as ``[setting, method, run]``."""
    study = StudyOptions(runs=np.shape(f1)[-1], methods=methods, **options)
    f1 = np.ravel(f1)
    rates = dict.fromkeys(("precision", "recall", "f1", "threshold", "fpr", "average_precision"), f1)
    counts = {"links": 1 + 0 * f1, "false_links": (f1 > 0.5) + 0 * f1, "true_links": true_links + 0 * f1}
    runs = labels_table(study).assign(**rates, **counts, failed=np.isnan(f1), error="")
    return odni.MonteCarlo(options=study, runs=runs, example=pd.DataFrame(), example_assets=2)


def test_differences_are_scipys_paired_intervals_on_the_runs_that_both_finished():
    a, b = MARKETS + 0.02 + NOISE, np.where(np.arange(20) == 3, np.nan, MARKETS)
    table = study_of([[a, b, a], [b, a, b]], ("a", "b", "c"), grids={"g": {"lag": [1, 2]}}).differences()
    assert table["lag"].tolist() == [1, 1, 1, 2, 2, 2]
    assert (table["method"] + table["versus"]).tolist() == ["ab", "ac", "bc"] * 2
    assert table["runs"].tolist() == [19, 20, 19, 19, 19, 19]
    low, high = stats.ttest_rel(a, b, nan_policy="omit").confidence_interval()
    np.testing.assert_allclose(table.loc[[0, 3], ["f1_low", "f1_high"]], [[low, high], [-high, -low]])


@pytest.mark.parametrize(
    ("f1", "opening"),
    [
        ([MARKETS, MARKETS + 0.02 + NOISE], "b* recovers the links best: its F1 is 0.020 above that of a*"),
        (
            [MARKETS, MARKETS + 0.002 + NOISE],
            "No method is clearly ahead: these runs cannot tell b* and a* apart",
        ),
        ([MARKETS, MARKETS], "No method is clearly ahead"),
        ([[0.1], [0.9]], "One run cannot show"),
        (
            [MARKETS, MARKETS * np.nan],
            "Mean F1, which is 1 if every true link is found and no other, over 20",
        ),
        ([[np.nan], [np.nan]], "Every run failed"),
    ],
)
def test_the_finding_names_only_a_winner_that_the_intervals_support(f1, opening):
    assert study_of([f1]).finding().startswith(opening)


def test_the_leader_must_beat_every_rival_and_not_only_the_runner_up():
    noisy = MARKETS - 0.01 + 10 * NOISE
    finding = study_of([[MARKETS + 0.01 + NOISE / 10, MARKETS, noisy]], ("a", "b", "c")).finding()
    assert "cannot tell a* and c* apart" in finding


def test_settings_are_judged_one_by_one():
    ahead, level = MARKETS + 0.05 + NOISE, MARKETS + NOISE
    f1 = [[ahead, MARKETS], [ahead, MARKETS], [MARKETS, ahead], [level, MARKETS]]
    assert study_of(f1, grids={"g": {"lag": [1, 2, 3, 4]}}).finding().splitlines()[0] == (
        "a* recovers the links best in 2 of 4 settings, b* in 1. In the other 1 no method is clearly ahead."
    )


def test_markets_without_links_count_false_alarms():
    study = study_of([[[0.9, 0, 0, 0]]], ("odni_fdr",), true_links=0)
    assert study.finding() == (
        "ODNI's link test reported a link in 1 of 4 markets that had none (25.0%; 95% interval 4.6% to 69.9%)."
    )
    assert "Runs with a false link" in study.to_latex() and study.differences().empty


def test_latex_keeps_names_as_text_and_holds_the_summarys_figures():
    study = study_of([[MARKETS, MARKETS / 2]], ("my_a", r"[b] & 5% \input{x}"), grids={"$#~^": {"lag": [2]}})
    row = study.summary().iloc[0]
    first, second = study.to_latex(digits=2).split("\\midrule\n")[1].splitlines()[:2]
    assert first.startswith(r"\$\#\textasciitilde{}\textasciicircum{} & 2 & my\_a$^*$ & ")
    assert rf"${row.f1:.2f}\ [{row.f1_low:.2f}, {row.f1_high:.2f}]$" in first
    assert r"{[}b] \& 5\% \textbackslash{}input\{x\}" in second
    assert "Versus" in study.to_latex("differences")


def test_a_folder_of_the_first_release_opens_whole(tmp_path):
    study = odni.load(RELEASED)
    for name in ("runs", "summary", "example"):
        stored = pd.read_csv(RELEASED / f"{name}.csv").drop(columns="error", errors="ignore")
        pd.testing.assert_frame_equal(study.tables()[name][list(stored)], stored, check_dtype=False)
    assert study.provenance.versions["odni_torch"] == "0.1.0"
    study.save(tmp_path)
    again = odni.load(tmp_path)
    assert (again.finding(), again.options) == (study.finding(), study.options)
    pd.testing.assert_frame_equal(again.summary(), study.summary())
    assert "Differences between methods" in again.report(tmp_path / "report.html").read_text("utf-8")
    assert again.plot("recovery").size > 1
