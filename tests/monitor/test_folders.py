"""No run destroys a history unasked, and what release 0.1.0 stored opens and extends."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from benchmarks.monitor import steady_market

import odni_torch as odni
from odni_torch.analyses.monitor import Monitor, monitor, rolling
from odni_torch.errors import InputError, OdniWarning
from odni_torch.execution.stores import ChunkStore
from odni_torch.results.exports import read_csv

RELEASED = Path(__file__).parents[1] / "released" / "folders"
RETURNS = steady_market(260, 4, 0.3)
QUICK = {"window": 100, "pairwise": False}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def saved(tmp_path):
    monitor(RETURNS[:240], **QUICK).save(tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def rerun(odni_command, saved):
    def run(returns, *flags):
        returns.to_csv(saved.parent / "returns.csv")
        return odni_command("monitor", saved.parent / "returns.csv", "--no-pairwise", "--out", saved, *flags)

    return run


@pytest.mark.parametrize("rows", [slice(130, 260), slice(140, 260), slice(0, 150), slice(50, 200)])
def test_a_shorter_download_keeps_every_date(rerun, saved, rows):
    assert rerun(RETURNS[rows], "--window", 100)[0] == 0
    expected = monitor(RETURNS[: max(240, rows.stop)], **QUICK).indicators
    pd.testing.assert_frame_equal(odni.load(saved).indicators, expected, atol=1e-8, check_dtype=False)


def test_a_stale_download_and_a_removed_date_are_pointed_out(rerun):
    assert f"These data end on {RETURNS.index[199].date()}" in rerun(RETURNS[:200], "--window", 100)[1]
    date = RETURNS.index[230]
    assert f"no longer hold: {date.date()}." in rerun(RETURNS.drop(date), "--window", 100)[1]


def test_what_a_killed_run_left_goes_with_the_next_days_data(rerun, saved):
    ChunkStore(saved / ".chunks", "yesterday").put(np.arange(2), {"density": np.zeros(2)})
    assert rerun(RETURNS, "--window", 100)[0] == 0 and not (saved / ".chunks").exists()


def test_a_history_outlives_its_run_json(rerun, saved, tmp_path):
    (saved / "run.json").write_text("{")
    before = contents(saved)
    status, _, message = rerun(RETURNS, "--window", 100)
    assert status == 2 and "rescues" in message and contents(saved) == before
    monitor(RETURNS[130:], previous=saved, **QUICK).save(tmp_path / "other")
    assert len(odni.load(tmp_path / "other").indicators) == 161


@pytest.mark.parametrize("step", ["D", "h"])
def test_zoned_dates_keep_their_day_in_a_table_and_continue_unzoned_ones(tmp_path, step):
    dates = pd.date_range("2020-03-20", periods=len(RETURNS), freq=step, tz="Europe/Berlin")
    zoned = RETURNS.set_axis(dates)
    monitor(zoned[:240], **QUICK).save(tmp_path)
    plain = dates.tz_localize(None) if step == "D" else dates.tz_convert(None)
    stored = read_csv(tmp_path / "indicators.csv")["date"]
    assert stored.dt.tz_localize(None).tolist() == plain[99:240].tolist()
    result = monitor(RETURNS.set_axis(plain)[130:], previous=tmp_path, **QUICK)
    assert monitor(zoned[130:], previous=result, **QUICK).indicators["date"].tolist() == dates[99:].tolist()


def test_a_short_download_corrects_the_last_close(saved):
    corrected = RETURNS[:240].copy()
    corrected.iloc[-1] -= 0.1
    result = monitor(corrected[-102:], previous=saved, **QUICK)
    pd.testing.assert_frame_equal(result.indicators, monitor(corrected, **QUICK).indicators, atol=1e-8)


def test_dates_that_no_window_covers_are_marked_and_filled_later(saved):
    with pytest.warns(OdniWarning, match="No window covers 14 dates"):
        result = monitor(RETURNS[155:], previous=saved, **QUICK)
    assert result.indicators["date"].tolist() == RETURNS.index[99:].tolist()
    assert (~result.indicators["alert_possible"]).sum() == 14
    filled = monitor(RETURNS[138:], previous=result, **QUICK)
    pd.testing.assert_frame_equal(filled.indicators, monitor(RETURNS, **QUICK).indicators, atol=1e-8)


@pytest.mark.parametrize(
    ("returns", "window", "reason"),
    [
        (RETURNS, 110, "window 100, not 110"),
        (steady_market(260, 4, 0.3, seed=1), 100, "other data"),
        (RETURNS.iloc[:, :3], 100, "other data"),
        (RETURNS.shift(300, "B"), 100, "share no date"),
        (RETURNS.drop(RETURNS.index[150:160]), 100, "10 dates that these data skip"),
    ],
)
def test_other_data_or_options_are_refused_before_the_work(
    rerun, saved, monkeypatch, returns, window, reason
):
    before, other = contents(saved), monitor(returns, previous=saved, window=window, pairwise=False)
    assert other.computed == len(other.indicators) and reason in other.reuse[0]
    with pytest.raises(InputError, match=reason):
        other.save(saved)
    with monkeypatch.context() as patch:
        patch.delattr(rolling.Run, "result")
        status, _, message = rerun(returns, "--window", window)
    assert status == 2 and reason in message and "--fresh" in message and contents(saved) == before
    other.save(saved, fresh=True)
    assert odni.load(saved).finding() == other.finding()


def test_fresh_discards_one_history_and_no_other(rerun, saved, tmp_path):
    shutil.copytree(RELEASED / "monitor", tmp_path / "other")
    assert rerun(RETURNS, "--window", 200, "--fresh")[0] == 0
    assert len(odni.load(saved).indicators) == 61
    with pytest.raises(InputError, match="other options"):
        odni.load(saved).save(tmp_path / "other")


@pytest.mark.parametrize("rows", [slice(100, 260), slice(0, 239)])
def test_saving_a_shorter_result_is_refused(saved, rows):
    with pytest.raises(InputError, match="that this result lacks"):
        monitor(RETURNS[rows], **QUICK).save(saved)


def test_a_failed_report_leaves_the_folder_as_it_was(rerun, saved, monkeypatch):
    before = contents(saved)
    monkeypatch.setattr(Monitor, "report", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rerun(RETURNS, "--window", 100)
    assert contents(saved) == before


@pytest.mark.parametrize("released", [False, True])
def test_a_damaged_archive_gives_a_message_or_the_whole_result(saved, tmp_path, released):
    folder = shutil.copytree(RELEASED / "monitor", tmp_path / "old") if released else saved
    whole, archive = odni.load(folder).indicators, folder / "windows.npz"
    good = archive.read_bytes()
    for place in np.random.default_rng(0).integers(len(good), size=25):
        archive.write_bytes(good[:place] + bytes([good[place] ^ 0x55]) + good[place + 1 :])
        try:
            pd.testing.assert_frame_equal(odni.load(folder).indicators, whole)
        except InputError as error:
            assert "damaged" in str(error)


def test_a_damaged_history_is_replaced_only_when_asked(rerun, saved):
    (saved / "windows.npz").write_bytes(b"PK\x03\x04 cut short")
    with pytest.warns(OdniWarning, match="damaged"):
        assert monitor(RETURNS, previous=saved, **QUICK).computed == 161
    status, _, message = rerun(RETURNS, "--window", 100)
    assert status == 2 and "damaged" in message and "--fresh" in message
    assert rerun(RETURNS, "--window", 100, "--fresh")[0] == 0


@pytest.mark.parametrize(
    ("name", "start", "end", "options"),
    [
        ("monitor", "2021-01-01", "2022-04-29", {"window": 250}),
        ("monitor", "2021-03-01", "2022-04-29", {"window": 250}),
        ("monitor_bayes", None, "2020-05-29", {"method": "bayes", "window": 20}),
    ],
)
def test_a_released_folder_extends_and_keeps_its_figures(tmp_path, name, start, end, options):
    folder, prices = shutil.copytree(RELEASED / name, tmp_path / name), RELEASED / "data" / "prices.csv"
    old = odni.load(folder)
    returns = odni.read_returns(prices, start=start, end=end)
    monitor(returns, previous=folder, **options).save(folder)
    new, full = odni.load(folder), monitor(returns, **options).indicators
    assert new.computed == 21
    kept = ["date", "assets", "density", "distance", "strength", "strength_floor", "market_return"]
    before = new.indicators[kept][: len(old.indicators)]
    pd.testing.assert_frame_equal(before, old.indicators[kept], check_dtype=False)
    pd.testing.assert_frame_equal(
        new.ranks[old.ranks.columns][: len(old.ranks)], old.ranks, check_dtype=False
    )
    assert list(new.indicators) == list(full) and set(old.indicators) <= set(full)
    if name == "monitor":
        stress = ["breadth", "triggered_share"]
        np.testing.assert_allclose(new.indicators[stress][-len(full) :], full[stress], atol=1e-8)


@pytest.mark.parametrize(("revision", "recomputed"), [("last bit", 0), ("value", 30), ("removed date", 29)])
def test_a_released_folder_notices_revisions_and_not_rounding(revision, recomputed):
    old = odni.load(RELEASED / "monitor")
    returns = odni.read_returns(RELEASED / "data" / "prices.csv", start="2021-01-01")
    returns = np.nextafter(returns[: old.indicators["date"].iloc[-1]], 1)
    if revision == "value":
        returns.iloc[-30, 0] += 0.01
    elif revision == "removed date":
        returns = returns.drop(index=returns.index[-30])
    extended = monitor(returns, previous=old, window=250)
    assert extended.computed == recomputed
    assert monitor(returns, previous=extended, window=250).computed == 0


def test_a_released_study_is_run_again_from_its_monitors(odni_command, tmp_path):
    folder, data = shutil.copytree(RELEASED / "monitor_study", tmp_path / "study"), RELEASED / "data"
    files = [data / name for name in ("monitors.toml", "stocks.csv", "index.csv")]
    before = odni.load(folder)
    status, _, message = odni_command("run", *files, "--out", folder, "--no-figures")
    assert status == 0, message
    after = odni.load(folder)
    assert [each.computed for each in after.monitors.values()] == [0, 0]
    pd.testing.assert_frame_equal(after.summary(), before.summary(), check_dtype=False)
    assert odni.load(folder / "ess_10" / "forecast").finding() == after.forecasts[10].finding()
