"""A command's report, a study's charts, and the scripts that draw pictures."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pictures
import pytest
import reproduce

import odni_torch as odni
from odni_torch.analyses.studies.columns import METHOD_NAMES
from odni_torch.report import views

SMALL = {"runs": 3, "simulation": {"assets": 5, "length": 800}}


@pytest.fixture
def prices(market, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = 100 * np.exp(market(4, 2, rows=500).cumsum())
    table.to_csv("prices.csv")
    return table


def named(panel):
    return {layer.name: layer for layer in panel.layers}


def test_infer_writes_its_report_without_matplotlib_or_raw_returns(prices, tmp_path, page_data):
    pd.Series(["Banks", "Banks", "Oil", "Oil"], prices.columns, name="sector").to_csv(
        "sectors.csv", index_label="asset"
    )
    code = """
import sys
from odni_torch.cli.app import main
main("infer prices.csv --groups sectors.csv --out out".split())
assert not {"matplotlib", "plotly.graph_objs._figure"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    totals = page_data(tmp_path / "out" / "report.html")["charts"][0][0]["layers"][0]["z"]
    assert totals == [[1, 0], [1, 0]]
    assert not (tmp_path / "out" / "figures").exists()
    assert "figure-returns" not in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_figures_need_a_folder(odni_command):
    status, _, error = odni_command("demo", "--figures")
    assert (status, "--out" in error) == (2, True)


def test_comparison_and_recovery_hold_the_studys_numbers():
    study = odni.monte_carlo(methods=["odni", "var", "all_pairs"], **SMALL)
    charts, summary = dict(views.charts(study, {})), study.summary().sort_values("f1", ascending=False)
    assert set(charts) == {"comparison", "precision_recall", "recovery"}
    panel = charts["comparison"].subplots[0]
    assert [name.rstrip("*") for name in panel.y.names] == list(summary["method"].map(METHOD_NAMES))
    np.testing.assert_allclose(named(panel)["Recall"].x, summary["recall"])
    assert "true graph" in charts["comparison"].caption
    contour = charts["precision_recall"].subplots[0].layers[0]
    np.testing.assert_allclose(2 * contour.x * contour.y / (contour.x + contour.y), 0.2)
    run = study.runs.query("method == 'odni' and run == 0").iloc[0]
    right = run["links"] - run["false_links"]
    counts = f"{right} found, {run['true_links'] - right} missed, {run['false_links']} false"
    assert charts["recovery"].subplots[1].title == f"ODNI's weight*: {counts}"


def test_numeric_grids_are_lines_and_others_are_compared(page_data, tmp_path):
    grids = {"dense": {"density": [0.4, 0.2, 0.3]}, "deep": {"tail": [0.1, "scan"]}}
    study = odni.monte_carlo(methods=["odni"], grids=grids, **SMALL)
    charts = dict(views.charts(study, {}))
    means = named(charts["robustness"].subplots[2])["ODNI's weight*"]
    np.testing.assert_allclose(means.y, study.runs.groupby("density")["f1"].mean()[[0.2, 0.3, 0.4]])
    assert charts["comparison"].subplots[0].y.names == ["tail 0.1", "tail scan"]
    assert len(page_data(study.report(tmp_path / "report.html"))["charts"]) == 4


def test_a_study_whose_method_always_fails_still_reports(tmp_path):
    def broken(returns):
        return returns.mT @ returns * np.nan

    with pytest.warns(odni.OdniWarning):
        study = odni.monte_carlo(methods=[broken], **SMALL)
    assert "Every run failed" in study.report(tmp_path / "report.html").read_text("utf-8")
    assert study.plot().get_xlabel() == "Mean over runs"


def test_reproduce_names_figures_as_the_paper_does_and_skips_absent_data(tmp_path, capsys):
    reproduce.main(["representative", "dow", "--data", str(tmp_path), "--out", str(tmp_path)])
    starts = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}
    for suffix, start in starts.items():
        assert (tmp_path / "odni_paper" / f"figure_3.{suffix}").read_bytes().startswith(start)
    assert "dow: skipped" in capsys.readouterr().out


def test_the_readme_picture_is_small(tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "PICTURES", tmp_path)
    pictures.save(pictures.links(odni.load_indices()), "links")
    assert 10_000 < (tmp_path / "links.png").stat().st_size < 80_000
