import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from device_checks import no_stray_tensors
from scipy import stats

from odni_torch import load, network
from odni_torch.analyses.studies import MonteCarlo, evaluate, monte_carlo
from odni_torch.analyses.studies.study import planned
from odni_torch.errors import InputError, OdniWarning
from odni_torch.options.config import read_toml, shipped_studies
from odni_torch.options.infer import InferOptions
from odni_torch.simulation import simulate

CONFIGS = Path(__file__).resolve().parents[2] / "configs"
SMALL = {"assets": 4, "length": 600, "burn_in": 0, "density": 0.4, "weight": 0.5}


def lagged(y, power=1):
    return (y[:, 1:].mT @ y[:, :-1]).abs() ** power


def test_the_benchmark_gives_odni_the_papers_f1():
    (f1,) = monte_carlo("benchmark", runs=40, methods=["odni"]).summary()["f1"]
    assert f1 == pytest.approx(0.740, abs=0.04)


def test_a_var_wins_on_the_papers_generator_and_loses_where_only_tails_transmit():
    def f1(config, **changes):
        return monte_carlo(CONFIGS / config, runs=8, methods=["odni", "var", "covar"], **changes).summary()[
            "f1"
        ]

    odni, var, covar = f1("benchmark.toml")
    assert covar < odni - 0.1 < var - 0.2
    odni, var, _ = f1("tail_only.toml", grids={"one": {"jump_sign": ["either"]}})
    assert var < odni - 0.2


def test_every_shipped_monte_carlo_config_is_valid():
    tables = [table for path in shipped_studies().values() if "study" not in (table := read_toml(path))]
    counts = [len(planned(table, "config", {}).study.settings) for table in tables]
    assert max(counts) == 30


def test_each_row_is_its_own_setting_method_and_run():
    grids = {
        "crossed": {"coupling": [0.5, 1], "tail": [0.2, "scan"]},
        "sizes": {"length": [400, 600], "lag": [[1, 2]]},
    }
    with no_stray_tensors():
        result = monte_carlo(
            runs=2, seed=4, methods=["odni", "odni_fdr", lagged], simulation=SMALL, grids=grids
        )
    assert len(result.runs) == 6 * 3 * 2
    for (coupling, length, tail, lag), rows in result.runs.groupby(
        ["coupling", "length", "tail", "lag"], sort=False
    ):
        y, graph = simulate(runs=2, seed=4, **SMALL | {"coupling": coupling, "length": length})
        options = InferOptions(tail=tail, lag=str(lag))
        links = network.find_links(y, options)
        expected = [
            evaluate(network.estimate(y, options).weights.round(decimals=9), graph),
            evaluate(-links.p_value, graph, selected=links.selected),
            evaluate(lagged(y), graph),
        ]
        for name in ("precision", "recall", "f1", "average_precision"):
            np.testing.assert_allclose(rows[name], torch.cat([getattr(each, name) for each in expected]))
        assert rows["uses_true_graph"].tolist() == [True, True, False, False, True, True]


def test_cells_share_batches_and_a_market_is_simulated_once():
    batches = []

    def counted(y):
        batches.append(tuple(y.shape[:2]))
        return lagged(y)

    grids = {"a": {"density": [0.2, 0.4]}, "b": {"coupling": [1, 2]}, "c": {"length": [300, 600]}}
    assert len(monte_carlo(runs=5, methods=[counted], simulation=SMALL, grids=grids).runs) == 30
    assert batches == [(15, 600), (5, 300)]


def test_the_memory_budget_changes_no_number():
    study = {
        "runs": 24,
        "methods": ["odni", "odni_fdr", lagged],
        "simulation": SMALL,
        "grids": {"a": {"tail": [0.1, 0.3]}},
    }
    pd.testing.assert_frame_equal(
        monte_carlo(**study).runs, monte_carlo(memory="4MB", **study).runs, rtol=1e-9
    )


def test_selection_rules_replace_the_best_f1_threshold():
    grids = {"top": {"top": [3]}, "share": {"share": [0.15]}, "cut": {"threshold": [0.02]}}
    result = monte_carlo(runs=3, methods=["odni"], simulation=SMALL, grids=grids)
    weights = network.estimate(simulate(runs=3, **SMALL).returns, InferOptions()).weights
    assert result.runs["links"].tolist() == [3, 3, 3, 2, 2, 2, *(weights >= 0.02).sum((1, 2)).tolist()]
    assert not result.runs["uses_true_graph"].any()
    assert result.summary()["odni_threshold"].fillna(0).tolist() == [0, 0, 0.02]


def test_the_threshold_of_odni_fdr_selects_its_links():
    runs = monte_carlo(runs=8, methods=["odni_fdr"], simulation=SMALL).runs
    p_values = network.find_links(simulate(runs=8, **SMALL).returns).p_value.numpy()
    below = (p_values <= runs["threshold"].to_numpy()[:, None, None]).sum((1, 2))
    assert below.tolist() == runs["links"].tolist() and below.any()


def test_summary_intervals_match_scipy():
    result = monte_carlo(runs=30, methods=[lagged], simulation=SMALL | {"weight": 0.15})
    (row,), runs = result.summary().itertuples(), result.runs
    assert (row.f1_low, row.f1_high) == pytest.approx(stats.ttest_1samp(runs["f1"], 0).confidence_interval())
    assert result.spread()["f1"].item() == pytest.approx(stats.tstd(runs["f1"]))
    wilson = stats.binomtest(int((runs["false_links"] > 0).sum()), 30).proportion_ci(method="wilson")
    assert (row.any_false_low, row.any_false_high) == pytest.approx(wilson)


def test_the_example_is_run_zero():
    # The first setting's market is not the first to be simulated.
    result = monte_carlo(runs=9, simulation=SMALL, grids={"a": {"length": [500, 600]}}, memory="5MB")
    counts = result.example.groupby("method")[["selected", "true"]].sum()
    assert (
        counts.to_numpy().tolist()
        == result.runs.query("run == 0 and length == 500")[["links", "true_links"]].to_numpy().tolist()
    )


def test_a_failed_fit_is_recorded_and_left_out_of_the_means():
    def fragile(y):
        if (y[:, 0, 0] > 0).any():
            raise ArithmeticError("singular")
        scores = lagged(y).numpy()
        y.zero_()
        return scores

    with pytest.warns(OdniWarning, match="fragile failed in . of its runs .ArithmeticError: singular"):
        result = monte_carlo(runs=9, methods=[fragile, lagged], simulation=SMALL)
    bad = (simulate(runs=9, **SMALL).returns[:, 0, 0] > 0).numpy()
    first, second = result.runs[:9], result.runs[9:]
    assert first["failed"].tolist() == first["f1"].isna().tolist() == bad.tolist()
    assert result.summary()["failed"].tolist() == [bad.sum(), 0]
    assert result.summary()["f1"][0] == pytest.approx(second["f1"][~bad].mean())


def test_a_method_of_the_wrong_shape_is_named():
    with pytest.raises(InputError, match=r"method abs: it gave shape \(3, 600, 4\)"):
        monte_carlo(runs=3, methods=[abs], simulation=SMALL)


class Interrupted:
    """A method that counts its runs, and stops the study as Ctrl-C would once it has done `limit`."""

    def __init__(self, limit=np.inf, power=1):
        self.limit, self.power, self.done = limit, power, 0

    def __call__(self, y):
        if self.done >= self.limit:
            raise KeyboardInterrupt
        self.done += len(y)
        return lagged(y, self.power)


@pytest.mark.parametrize(
    ("changes", "power", "resumes"),
    [
        ({"memory": "9MB"}, 1, True),
        ({"seed": 1}, 1, False),
        ({"threshold_grid": 3}, 1, False),
        ({}, -1, False),
    ],
)
def test_a_stopped_study_resumes_only_if_nothing_that_matters_changed(tmp_path, changes, power, resumes):
    study = {"runs": 30, "simulation": SMALL, "memory": "4MB"}
    with pytest.raises(KeyboardInterrupt):
        monte_carlo(methods=[Interrupted(20)], out=tmp_path, **study)
    assert not (tmp_path / "runs.csv").exists()
    method = Interrupted(power=power)
    result = monte_carlo(methods=[method], out=tmp_path, **study | changes)
    assert (method.done < 30) == resumes
    assert (tmp_path / "chunks").exists() != resumes
    pd.testing.assert_frame_equal(result.runs, monte_carlo(methods=[method], **study | changes).runs)


def test_the_command_runs_a_config_with_the_users_own_method(odni_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    Path("own_method.py").write_text("def score(y, power):\n    return (y[:, 1:].mT @ y[:, :-1]) ** power\n")
    Path("study.toml").write_text(
        '[simulation]\nassets = 4\nlength = 400\n[grids."=depth"]\ntail = [0.2, "scan", [0.1, 0.3]]\n'
        '[method_options."own_method:score"]\npower = 2\n'
    )
    status, printed, _ = odni_command(
        "run", "study.toml", "--runs", 2, "--methods", "odni,own_method:score", "--no-figures"
    )
    assert status == 0
    assert "using the true graph" in printed
    runs = pd.read_csv("results/study/runs.csv")
    assert list(runs)[:8] == ["method", "run", "grid", "tail", "precision", "recall", "f1", "threshold"]
    assert runs["tail"].unique().tolist() == ["0.2", "scan", "0.1,0.3"]
    assert set(runs["grid"]) == {"'=depth"}
    assert len(runs) == 2 * len(pd.read_csv("results/study/summary.csv")) == 12
    assert json.loads(Path("results/study/run.json").read_text())["options"]["runs"] == 2


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("rnus = 3", "'rnus'"),
        ("[simulation]\ndensty = 0.1", "'simulation.densty'"),
        ("[odni]\ntial = 0.1", "'odni.tial'"),
        ("[grids.a]\nlenght = [100]", "'grids.a.lenght'"),
        ("[grids.a]\ndensity = [0.1, 7]", "grids.a: cell 2"),
        ("[grids.a]\ndensity = []", "grids.a.density is empty"),
        ("[grids.a]\ndensity = 0.1", "grids.a.density"),
        ("[grids.a]\ncoupling = [1, 1.0]", "one value twice"),
        ('methods = ["odin"]', "unknown method 'odin'"),
        ('methods = ["math:sqrt"]', "unknown method 'math:sqrt'"),
        ('methods = ["var"]\n[method_options.var]\nlags = 2', "'lags'"),
        ('generator = "math:sqrt"', "unknown key 'generator'"),
        ('[simulation]\ngenerator = "math:sqrt"', "generator"),
        ('[odni]\nsources = ["S01"]', "sources has no effect"),
        ('study = "montecarlo"', "unknown study 'montecarlo'"),
        ("runs = 1_000_000_000", "runs in all"),
        ("[simulation]\nlength = 100_000_000_000", "needs about"),
        ("runs = ", "TOML"),
    ],
)
def test_a_bad_config_ends_with_one_message_and_no_output(odni_command, tmp_path, config, message):
    (tmp_path / "study.toml").write_text(config)
    status, _, error = odni_command("run", tmp_path / "study.toml", "--out", tmp_path / "out")
    assert (status, error.count("\n")) == (2, 1)
    assert message in error
    assert not (tmp_path / "out").exists()


def test_a_shipped_study_runs_by_name_and_prints_one_object(odni_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, printed, _ = odni_command("run", "representative", "--json", "--no-figures")
    record = json.loads(printed)
    assert (status, record["device"], record["options"]["runs"]) == (0, "cpu", 1)
    assert record["finding"] == load("results/representative").finding()
    assert not Path("results/representative/figures").exists()
    status, _, error = odni_command("run", "bench")
    assert status == 2 and "benchmark, coupling" in error


def test_a_failed_report_leaves_the_earlier_result_whole_and_loses_no_work(
    odni_command, tmp_path, monkeypatch
):
    (tmp_path / "study.toml").write_text('runs = 2\nmethods = ["odni"]\n[simulation]\nlength = 300\n')
    command = ("run", tmp_path / "study.toml", "--out", tmp_path / "out", "--no-figures")
    assert odni_command(*command)[0] == 0
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    def fail(*_, **__):
        raise InputError("no room")

    monkeypatch.setattr(MonteCarlo, "report", fail)
    assert odni_command(*command, "--seed", 1)[0] == 2
    assert {path: path.read_bytes() for path in before} == before
    assert list((tmp_path / "out" / "chunks").rglob("*.npz"))


def test_the_number_of_planted_links_can_be_varied():
    market = {"generator": "independent", "assets": 4, "length": 300}
    result = monte_carlo(runs=2, methods=[lagged], simulation=market, grids={"a": {"links": [1, 5]}})
    assert result.summary()[["planted_links", "true_links"]].to_numpy().tolist() == [[1, 1], [5, 5]]
