"""Every command writes its report, and each study's charts hold its tables' numbers."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import readme_picture
import reproduce

import odni_torch as odni
from odni_torch.report import printing, views

SMALL = {"runs": 3, "simulation": {"assets": 5, "length": 800}}


@pytest.fixture
def quick_figures(monkeypatch):
    """Small PNG files only. The test of scripts/reproduce.py makes the real ones."""
    save = printing.save
    monkeypatch.setattr(printing, "save", lambda chart, files: save(chart, {"png": files["png"]}, dpi=30))


@pytest.fixture
def prices(market, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = 100 * np.exp(market(4, 2, rows=500).cumsum())
    table.to_csv("prices.csv")
    table.mean(axis=1).rename("Index").to_csv("index.csv")
    return table


def named(panel):
    return {layer.name: layer for layer in panel.layers}


def figures(folder):
    return {path.stem for path in folder.glob("figures/*.png")}


def test_infer_writes_its_report_without_matplotlib_or_plotly(prices, tmp_path, page_data):
    pd.Series(["Banks", "Banks", "Oil", "Oil"], prices.columns, name="sector").to_csv(
        "sectors.csv", index_label="asset"
    )
    code = """
import sys
from odni_torch.cli.app import main
main("infer prices.csv --groups sectors.csv --out out".split())
assert not {"matplotlib", "plotly"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    totals = page_data(tmp_path / "out" / "report.html")["charts"][0][0]["layers"][0]["z"]
    assert totals == [[1, 0], [1, 0]]
    assert not (tmp_path / "out" / "figures").exists()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("validate prices.csv --surrogates 2 --retests 1 --bootstrap 2", {"holdout", "null", "stability"}),
        ("predict prices.csv --crash T000X --tail 0.2", {"probabilities", "sources"}),
        ("predict prices.csv --walk-forward --first 350 --tail 0.2", {"reliability", "advantage"}),
        ("monitor prices.csv --method odni --window 480", {"indicators", "orders"}),
    ],
)
def test_commands_write_a_working_page_and_figures(
    prices, odni_command, quick_figures, visit, tmp_path, command, expected
):
    assert odni_command(*command.split(), "--out", "out", "--figures")[0] == 0
    assert figures(tmp_path / "out") >= expected
    page = visit(tmp_path / "out" / "report.html")
    assert all(page.locator(f"#figure-{name} .js-plotly-plot").count() for name in expected)
    assert "prices.csv" in page.text_content("#health")


def test_a_monitor_study_and_a_forecast(prices, odni_command, quick_figures, page_data, tmp_path):
    settings = (
        "[monitor]\nmethod = 'bayes'\nwindow = 380\nfloors = false\ngraphs = 0\n[forecast]\nplacebos = 2"
    )
    (tmp_path / "study.toml").write_text(f"study = 'monitor'\ness = [1]\n{settings}")
    assert odni_command("run", "study.toml", "prices.csv", "index.csv", "--out", "out")[0] == 0
    assert figures(tmp_path / "out") == {"granger", "rmse", "indicators", "orders"}
    assert odni_command("forecast", "out/ess_1", "index.csv", "--placebos", 2, "--out", "next")[0] == 0
    counts = pd.read_csv("next/significant_days.csv").query("response == 'loss'")["significant"]
    for folder in ("out", "next"):
        assert page_data(tmp_path / folder / "report.html")["charts"][0][0]["layers"][-1]["x"] == list(counts)


def test_figures_need_a_folder(odni_command):
    status, _, error = odni_command("demo", "--figures")
    assert (status, "--out" in error) == (2, True)


def test_comparison_and_recovery_hold_the_studys_numbers():
    study = odni.monte_carlo(methods=["odni", "var", "all_pairs"], **SMALL)
    charts, summary = dict(views.charts(study, {})), study.summary().sort_values("f1", ascending=False)
    assert set(charts) == {"comparison", "precision_recall", "recovery"}
    panel = charts["comparison"].subplots[0]
    assert [name.rstrip("*") for name in panel.y.names] == list(summary["method"])
    np.testing.assert_allclose(named(panel)["Recall"].x, summary["recall"])
    assert "true graph" in charts["comparison"].caption
    contour = charts["precision_recall"].subplots[0].layers[0]
    np.testing.assert_allclose(2 * contour.x * contour.y / (contour.x + contour.y), 0.2)
    run = study.runs.query("method == 'odni' and run == 0").iloc[0]
    right = run["links"] - run["false_links"]
    counts = f"{right} found, {run['true_links'] - right} missed, {run['false_links']} false"
    assert charts["recovery"].subplots[1].title == f"odni*: {counts}"


def test_numeric_grids_are_lines_and_others_are_compared(page_data, tmp_path):
    grids = {"dense": {"density": [0.4, 0.2, 0.3]}, "deep": {"tail": [0.1, "scan"]}}
    study = odni.monte_carlo(methods=["odni"], grids=grids, **SMALL)
    charts = dict(views.charts(study, {}))
    means = named(charts["robustness"].subplots[2])["odni*"]
    np.testing.assert_allclose(means.y, study.runs.groupby("density")["f1"].mean()[[0.2, 0.3, 0.4]])
    assert charts["comparison"].subplots[0].y.names == ["tail 0.1", "tail scan"]
    assert len(page_data(study.report(tmp_path / "report.html"))["charts"]) == 4


def test_a_study_whose_method_always_fails_still_reports(tmp_path):
    def broken(returns):
        return returns.mT @ returns * np.nan

    with pytest.warns(odni.OdniWarning):
        study = odni.monte_carlo(methods=[broken], **SMALL)
    assert "3 runs failed" in study.report(tmp_path / "report.html").read_text("utf-8")
    assert study.plot().get_xlabel() == "Mean over runs"


def test_alerts_are_marked_on_their_dates(market):
    returns = market(4, 0, rows=260)
    returns.iloc[200:] = returns.iloc[200:, [0]].to_numpy() + returns.iloc[200:] / 20
    result = odni.monitor(returns, method="bayes", window=30, graphs=0)
    charts = dict(views.charts(result, {}))
    marked = named(charts["indicators"].subplots[0])["Alert"].x
    assert set(pd.DatetimeIndex(marked)) == set(result.alerts["date"])
    orders = charts["orders"].subplots[0]
    table = result.ranks.pivot(index="asset", columns="date", values="relative_order")
    np.testing.assert_allclose(orders.layers[0].z, table.loc[orders.y.names])
    assert "<img" in result._repr_html_()


def test_reproduce_names_figures_as_the_paper_does_and_skips_absent_data(tmp_path, capsys):
    reproduce.main(["representative", "dow", "--data", str(tmp_path), "--out", str(tmp_path)])
    starts = {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}
    for suffix, start in starts.items():
        assert (tmp_path / "odni_paper" / f"figure_3.{suffix}").read_bytes().startswith(start)
    assert "dow: skipped" in capsys.readouterr().out


def test_the_readme_picture_is_small(tmp_path):
    readme_picture.draw(tmp_path / "demo.png")
    assert 10_000 < (tmp_path / "demo.png").stat().st_size < 80_000
