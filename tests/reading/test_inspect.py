"""`odni inspect`, and the health that it reports."""

import hashlib
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from odni_torch.options.reading import ReadOptions
from odni_torch.reading import read_panel


def test_each_finding_is_reported_by_name(write, odni_command):
    names = ["FINE", "SPLIT", "PEG", "LATE", "EARLY", "GAP", "NEGATIVE"]
    walk = 100 * np.exp(np.random.default_rng(3).normal(0, 0.01, (120, 7)).cumsum(axis=0))
    walk[60:, 1] /= 4
    walk[20:80, 2] = walk[20, 2]
    walk[:30, 3] = walk[100:, 4] = walk[40:50, 5] = walk[90, 1:] = np.nan
    walk[7, 6] = -1
    path = write(pd.DataFrame(walk, pd.bdate_range("2020-01-01", periods=120), names).to_csv())
    panel = read_panel(path)
    expected = ["", "split?", "frozen", "starts late", "ends early", "gaps", "non-positive"]
    assert list(panel.health.findings) == expected
    assert panel.inputs[0]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    status, out, _ = odni_command("inspect", path)
    assert status == 0
    for words in [
        "SPLIT (2020-03-25)",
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


def test_inspect_does_not_load_torch(prices, write):
    code = "import sys; from odni_torch.cli.app import main; main(sys.argv[1:]); sys.exit('torch' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", code, "inspect", write(prices.to_csv())], capture_output=True)
    assert run.returncode == 0, run.stderr
