"""Reruns, revisions and workers."""

import json
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from benchmarks.monitor import hang_seng, jumping_market

from odni_torch.analyses.forecast_index import forecast_index
from odni_torch.analyses.monitor import bayes, monitor

CONFIGS = Path(__file__).parents[2] / "configs"
QUICK = {
    "bayes": {"window": 20, "effort": 0.02, "graphs": 3},
    "odni": {"window": 40, "tail": 0.3, "alert_score": 0.5},
}
both_methods = pytest.mark.parametrize("method", QUICK)


def panel(method):
    returns = jumping_market(260, 16 if method == "bayes" else 6, jump=170)
    returns.iloc[:215, 1] = returns.iloc[100:, 2] = np.nan
    return returns


def quick(returns, method, **options):
    return monitor(returns, method=method, **QUICK[method] | options)


@cache
def whole(method):
    return quick(panel(method), method)


def assert_same(found, expected):
    for name in ("indicators", "ranks", "alerts"):
        table = getattr(expected, name)
        table = table[table["date"] <= found.indicators["date"].max()]
        pd.testing.assert_frame_equal(getattr(found, name), table, rtol=0, atol=1e-7)


@both_methods
def test_later_data_never_changes_an_earlier_indicator_alert_or_forecast(method):
    returns = panel(method)
    early = quick(returns.iloc[:210].dropna(axis=1, how="all"), method)
    assert len(early.alerts)
    assert_same(early, whole(method))
    index = returns.mean(axis=1)
    first, later = (
        forecast_index(result.indicators, index.iloc[:rows], placebos=1).forecasts
        for result, rows in ((early, 210), (whole(method), 260))
    )
    pd.testing.assert_frame_equal(
        first, later[later["date"] <= index.index[209]].reset_index(drop=True), atol=1e-6
    )


@both_methods
def test_a_window_depends_only_on_its_data_its_date_and_the_seed(method):
    part = panel(method).iloc[190:, ::-1]
    columns = ["density", "distance", "strength", "density_floor", "strength_floor"]
    expected = whole(method).indicators[columns].tail(20).to_numpy()
    np.testing.assert_allclose(
        quick(part, method, memory="4MB").indicators[columns].tail(20), expected, atol=1e-7
    )
    assert not np.allclose(quick(part, method, seed=1).indicators[columns].tail(20), expected)


@both_methods
def test_a_rerun_computes_only_new_days_and_equals_a_full_run(method, tmp_path):
    returns = panel(method)
    quick(returns.iloc[:200].dropna(axis=1, how="all"), method).save(tmp_path)
    longer = quick(returns, method, previous=tmp_path)
    assert longer.computed == 60
    assert_same(longer, whole(method))
    assert quick(returns, method, previous=longer, alert_score=2.5).computed == 0
    assert quick(returns.tail(50), method, previous=longer, seed=1).computed == 51 - QUICK[method]["window"]


def test_another_processors_last_bit_is_no_revision():
    assert quick(np.nextafter(panel("odni"), 1), "odni", previous=whole("odni")).computed == 0


@both_methods
def test_revised_history_is_noticed_and_recomputed(method):
    returns = panel(method)
    returns.iloc[60, 0] *= -50
    revised = quick(returns, method, previous=whole(method))
    assert revised.computed == QUICK[method]["window"] + 1
    assert f"earlier dates, {returns.index[60].date()} to" in revised.reuse[-1]
    assert_same(revised, quick(returns, method))
    assert quick(panel(method).drop(index=returns.index[-3]), method, previous=whole(method)).computed == 2


@both_methods
def test_threads_give_the_same_numbers(method, monkeypatch, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    torch.set_num_threads(2)
    assert_same(quick(panel(method).iloc[:70], method), whole(method))
    assert torch.get_num_threads() == 2


def test_workers_give_the_same_numbers():
    pytest.importorskip("distributed")
    assert_same(quick(panel("bayes").iloc[:70], "bayes", workers=2, device="cpu"), whole("bayes"))


def write_prices(returns, path):
    (100 * np.exp(returns.cumsum())).to_csv(path)


def test_the_command_resumes_after_a_kill_and_then_adds_new_days(odni_command, tmp_path, monkeypatch):
    returns, file, out = jumping_market(160, 4, 100), tmp_path / "prices.csv", tmp_path / "out"
    command = ["monitor", file, "--method", "bayes", "--window", 20, "--graphs", 2, "--effort", 0.01, "--out"]
    write_prices(returns.iloc[:150], file)
    measured, measure = [], bayes.measure

    def killed_once(windows, ends):
        measured.append(len(ends))
        if len(measured) == 2:
            raise RuntimeError("killed")
        return measure(windows, ends)

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(bayes, "measure", killed_once)
    with pytest.raises(RuntimeError, match="killed"):
        odni_command(*command, out)
    assert odni_command(*command, out)[0] == 0
    assert sum(measured) - measured[1] == 130
    write_prices(returns, file)
    assert "Took 130 dates from the previous run, and computed 10." in odni_command(*command, out)[1]
    odni_command(*command, tmp_path / "full")
    for name in ("indicators.csv", "ranks.csv", "alerts.csv"):
        assert (out / name).read_text() == (tmp_path / "full" / name).read_text()
    assert not (out / ".chunks").exists()
    assert json.loads((out / "run.json").read_text())["inputs"][0]["name"] == file.name


def test_the_command_refuses_a_short_file_and_keeps_its_input(odni_command, tmp_path):
    file = tmp_path / "ranks.csv"
    write_prices(jumping_market(40, 3, 0), file)
    status, _, error = odni_command("monitor", file, "--out", tmp_path / "out")
    assert status == 2 and str(file) in error and "--window" in error and not (tmp_path / "out").exists()
    status, _, error = odni_command("monitor", file, "--window", 30, "--out", tmp_path)
    assert status == 2 and "ranks.csv" in error and file.read_text().startswith("date,S00")


def test_a_study_runs_from_prices_to_both_tail_rules(odni_command, tmp_path):
    returns = jumping_market(150, 5, 75)
    returns.iloc[50, 0] = np.nan
    stocks, index, config, out = (
        tmp_path / name for name in ("stocks.csv", "index.csv", "study.toml", "out")
    )
    write_prices(returns, stocks)
    write_prices(returns.mean(axis=1).rename("index").drop(returns.index[9]), index)
    paper = (CONFIGS / "dow.toml").read_text().replace("2017-09-19", "2015-01-01").replace("10, 500", "500")
    config.write_text(paper.replace("effort = 1", "effort = 0.01") + "[forecast]\nplacebos = 2\n")
    assert odni_command("run", config, stocks, index, "--out", out, "--no-figures")[0] == 0
    assert pd.read_csv(out / "ess_500" / "indicators.csv")["assets"].tolist() == [5] * (148 - 29)
    rmse = pd.read_csv(out / "rmse.csv")
    assert set(rmse["ess"]) == {1, 500} and set(rmse["tail_rule"]) == {"written", "after_the_fact"}
    assert set(pd.read_csv(out / "summary.csv")["days"]) == {148 - 30 - 40 + 1}
    assert odni_command("run", config, stocks, "--out", out)[0] == 2


def test_the_config_gives_the_papers_days_and_stocks(real_data):
    returns = hang_seng()
    stocks = returns.notna().rolling(30).sum().iloc[29:].eq(30).sum(axis=1)
    assert (len(returns), stocks.min(), stocks.max()) == (3403, 46, 60)
