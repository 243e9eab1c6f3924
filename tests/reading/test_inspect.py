"""`odni inspect`, and the health that it reports."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from odni_torch.options.reading import ReadOptions
from odni_torch.reading import read_panel
from odni_torch.results.folders import replacing


def test_each_finding_is_reported_by_name(write, odni_command):
    names = ["FINE", "SPLIT", "PEG", "LATE", "EARLY", "GAP", "NEGATIVE"]
    walk = 100 * np.exp(np.random.default_rng(3).normal(0, 0.01, (120, 7)).cumsum(axis=0))
    walk[60:, 1] /= 4
    walk[20:80, 2] = walk[20, 2]
    walk[:30, 3] = walk[100:, 4] = walk[40:50, 5] = walk[90, 1:] = np.nan
    walk[7, 6] = -1
    path = write(pd.DataFrame(walk, pd.bdate_range("2020-01-01", periods=120), names).to_csv())
    dataset = read_panel(path)
    expected = ["", "split?", "frozen", "starts late", "ends early", "gaps", "non-positive"]
    assert list(dataset.health.findings) == expected
    assert dataset.inputs[0]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    status, out, _ = odni_command("inspect", path)
    assert status == 0
    for words in [
        "% on 2020-03-25)",
        "PEG (unchanged for 59 days in a row from 2020-01-30)",
        "LATE (starts on 2020-02-12)",
        "GAP (misses up to 10 days in a row)",
        "NEGATIVE (1)",
        "traded: 2020-05-06",
    ]:
        assert words in out


SAVED = {
    "formulas": (lambda p: p.set_axis(["=1+1", "-x", '@a,"b"'], axis=1), []),
    "percent": (lambda p: p.pct_change() * 100, []),
    "large returns": (lambda p: p.diff(), ["--kind", "returns"]),
    "assets named like figures": (
        lambda p: p.set_axis(["Open", "Close", "Low"], axis=1),
        ["--layout", "wide"],
    ),
    "levels": (lambda p: p - p.mean(), ["--kind", "levels"]),
    "undated": (lambda p: p.reset_index(drop=True), []),
    "intraday": (
        lambda p: p.set_axis(pd.date_range("2021-03-01", periods=40, freq="h", tz="Asia/Tokyo")),
        [],
    ),
}


@pytest.mark.parametrize("case", SAVED)
def test_the_saved_table_reads_back_exactly(case, prices, write, odni_command, tmp_path):
    change, flags = SAVED[case]
    path, saved = write(change(prices / 3).to_csv()), tmp_path / "new" / "clean.csv"
    assert odni_command("inspect", path, "--save", saved, *flags)[0] == 0
    first = read_panel(path, ReadOptions(**{flags[0][2:]: flags[1]} if flags else {}))
    again = read_panel(saved)
    pd.testing.assert_frame_equal(again.table, first.table, check_exact=True)
    assert again.kind == first.kind
    assert case != "formulas" or saved.read_text().startswith("date,'=1+1,'-x,")


def test_saving_never_overwrites_an_input(prices, write, odni_command, tmp_path):
    path = write(prices.to_csv(sep=";"), "folder/prices.csv")
    before = path.read_bytes()
    (tmp_path / "link").symlink_to(path.parent)
    status, _, error = odni_command("inspect", path.parent, "--save", tmp_path / "link" / "prices.csv")
    assert (status, path.read_bytes()) == (2, before)
    assert "is one of the inputs" in error


def test_saving_replaces_another_file_only_when_asked(prices, write, odni_command):
    path, target = write(prices.to_csv()), write("my own work\n", "clean.csv")
    status, _, error = odni_command("inspect", path, "--save", target)
    assert (status, target.read_text()) == (2, "my own work\n") and "--replace" in error
    assert odni_command("inspect", path, "--save", target, "--replace")[0] == 0
    assert odni_command("inspect", path, "--save", target)[0] == 0
    assert sorted(each.name for each in path.parent.iterdir()) == ["clean.csv", "prices.csv"]


def test_json_is_one_object_with_the_finding(prices, write, odni_command):
    record = json.loads(odni_command("inspect", write(prices.to_csv()), "--json")[1])
    assert record["finding"].startswith(
        "3 series of prices from 2021-02-15 to 2021-04-09, giving 39 trading days"
    )
    assert [row["asset"] for row in record["health"]] == list(prices)


def test_a_result_in_the_folder_is_not_read_as_data(prices, write, same):
    folder = write(prices.to_csv(), "folder/prices.csv").parent
    for home in (folder, folder / "result"):
        with replacing(
            home, {"kind": "network", "format_version": 2, "versions": {"odni_torch": "0"}}
        ) as stage:
            (prices * 2).to_csv(stage / "weights.csv")
            same(read_panel(folder).table, prices)
    same(read_panel(folder).table, prices)


def test_a_simulations_returns_are_data_and_its_links_are_not():
    dataset = read_panel(Path(__file__).parents[1] / "released" / "folders" / "simulation")
    assert [Path(each["path"]).name for each in dataset.inputs] == ["returns.csv"]


def test_inspect_does_not_load_torch(prices, write):
    code = "import sys; from odni_torch.cli.app import main; main(sys.argv[1:]); sys.exit('torch' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", code, "inspect", write(prices.to_csv())], capture_output=True)
    assert run.returncode == 0, run.stderr
