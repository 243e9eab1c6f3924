"""A monitor gives no all-clear on a frozen feed, no alarm at every opening bell, and loses no day to a second run."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from benchmarks.monitor import steady_market

import odni_torch as odni

pytestmark = pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")
QUICK = {"window": 200, "pairwise": False}


def ending_today(returns):
    return returns.set_axis(
        pd.bdate_range(end=pd.Timestamp.now().normalize(), periods=len(returns), name="date")
    )


def crashing():
    returns = steady_market(300, 8, 0.5)
    returns.iloc[-6:] -= 0.05
    return returns


def status_of(odni_command, returns, folder, *flags):
    (100 * np.exp(ending_today(returns).cumsum())).to_csv(folder / "prices.csv")
    status, printed, _ = odni_command(
        "monitor", folder / "prices.csv", "--window", 200, "--no-pairwise", "--exit-on-alert", *flags
    )
    return status, printed


def repeating(returns, rows, columns=slice(None)):
    later = steady_market(len(returns) + rows, 8, 0.5, seed=1)
    later.iloc[: len(returns)] = returns.to_numpy()
    later.iloc[len(returns) :, columns] = 0.0
    return later


def test_repeated_rows_keep_the_alert_and_end_with_the_status_of_no_answer(odni_command, tmp_path):
    assert status_of(odni_command, crashing(), tmp_path)[0] == 3
    status, printed = status_of(odni_command, repeating(crashing(), 15), tmp_path)
    assert status == 4 and printed.startswith("ALERT") and "no price has changed since" in printed


def test_series_that_have_just_frozen_do_not_pass_for_calm(odni_command, tmp_path):
    frozen = repeating(steady_market(300, 8, 0.5), 4, slice(0, 4))
    frozen.iloc[-4:, 4:] -= 0.05
    result, absent = odni.monitor(frozen, **QUICK), odni.monitor(frozen.mask(frozen == 0), **QUICK)
    assert result.indicators["breadth"].iloc[-1] == pytest.approx(
        absent.indicators["breadth"].iloc[-1], rel=0.05
    )
    assert "S00, S01, S02, S03" in result.problems[0]
    assert status_of(odni_command, repeating(steady_market(300, 8, 0.5), 4, slice(0, 6)), tmp_path)[0] == 4


def test_old_data_end_with_that_status_unless_their_date_was_asked_for(odni_command, tmp_path):
    returns = steady_market(300, 4, 0.3)
    returns.to_csv(tmp_path / "returns.csv")
    command = ["monitor", tmp_path / "returns.csv", "--window", 200, "--no-pairwise", "--exit-on-alert"]
    status, printed, _ = odni_command(*command)
    assert status == 4 and "The data are stale" in printed
    status, printed, _ = odni_command(*command, "--end", returns.index[-1].date())
    assert status == 0 and "stale" not in printed
    assert odni_command(*command, "--end", "2020-01-01")[0] == 4


def bars(days, seed=0):
    """Half-hour bars whose first two are three times as wild as the rest."""
    stamps = pd.bdate_range("2024-01-02", periods=days).repeat(13) + pd.to_timedelta(
        np.tile(570 + 30 * np.arange(13), days), "min"
    )
    wild = np.tile(np.where(np.arange(13) < 3, 3.0, 1.0), days)[:, None]
    return steady_market(13 * days, 10, 0.3, seed).set_axis(stamps.tz_localize("America/New_York")) * wild


def test_the_opening_is_no_crisis_but_a_crisis_at_noon_is():
    returns = bars(120)
    returns.iloc[-8:-3] -= 0.03
    result = odni.monitor(returns, **QUICK)
    table = result.indicators.set_index("date")
    by_hour = table["breadth"].groupby(table.index.hour).mean()
    assert by_hour.max() < 1.2 * by_hour.min()
    assert table["alert"].iloc[-4] and table["alert"][:-8].mean() < 0.005
    assert "30-minute bars" in result.finding() and "episode" in result.finding()


def test_intraday_figures_never_look_ahead_and_a_shorter_download_keeps_them():
    returns = bars(70)
    whole, earlier = odni.monitor(returns, **QUICK), odni.monitor(returns[:-20], **QUICK)
    pd.testing.assert_frame_equal(earlier.indicators, whole.indicators[:-20], atol=1e-8)
    extended = odni.monitor(returns[-13 * 45 :], previous=earlier, **QUICK)
    pd.testing.assert_frame_equal(extended.indicators, whole.indicators, atol=1e-8)
    assert extended.computed == 20


def test_two_runs_into_one_folder_keep_the_newer_day(tmp_path):
    returns, runs = steady_market(60, 3, 0.3), []
    for rows in (60, 59):
        returns[:rows].to_csv(tmp_path / f"{rows}.csv")
        flags = ["--method", "bayes", "--window", "50", "--out", tmp_path / "out"]
        command = [sys.executable, "-m", "odni_torch", "monitor", tmp_path / f"{rows}.csv", *flags]
        runs.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    assert [run.wait() for run in runs] == [0, 0]
    assert odni.load(tmp_path / "out").indicators["date"].iloc[-1] == returns.index[-1]


def test_pooled_floors_are_those_of_shuffled_windows():
    returns = steady_market(900, 5, 0.5)
    table = odni.monitor(returns, window=200).indicators
    shuffled = np.stack([np.random.default_rng(seed).permuted(returns[:200], axis=0) for seed in range(200)])
    strength = odni.fit(odni.encode(shuffled)).weights.sum((1, 2))
    assert table["strength_floor"].mean() == pytest.approx(float(strength.mean()), rel=0.1)
    assert table["strength_floor"].std() == pytest.approx(float(strength.std()), rel=0.3)
