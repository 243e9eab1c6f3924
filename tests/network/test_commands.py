import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import odni_torch as odni

CONFIGS = Path(__file__).resolve().parents[2] / "configs"


@pytest.fixture
def prices(tmp_path):
    returns = odni.demo_market()[0].iloc[:1500, [0, 3, 4, 8]].set_axis(list("ABCD"), axis=1)
    (100 * np.exp(returns.cumsum())).to_csv(tmp_path / "prices.csv")
    return tmp_path / "prices.csv"


def test_infer_writes_what_python_gives(odni_command, prices, tmp_path):
    (tmp_path / "sectors.csv").write_text("asset,sector\nA,Banks\nB,Retail\nC,Banks\nD,Banks\n")
    flags = ["--tail", "0.1,0.3", "--lag", "1-2", "--sources", "A,B", "--groups", tmp_path / "sectors.csv"]
    status, printed, _ = odni_command("infer", prices, "--out", tmp_path / "out", *flags)
    assert status == 0
    assert printed.startswith("Big moves in A tend to be followed the next trading day in")
    expected = odni.infer(odni.read_returns(prices), tail=[0.1, 0.3], lag=[1, 2], sources=["A", "B"]).edges()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out" / "edges.csv"), expected, check_dtype=False)
    record = json.loads((tmp_path / "out" / "run.json").read_text())
    assert record["inputs"][0]["sha256"] == hashlib.sha256(prices.read_bytes()).hexdigest()
    assert (record["options"]["lag"], record["versions"]["odni_torch"]) == ([1, 2], odni.__version__)
    assert pd.read_csv(tmp_path / "out" / "groups.csv")["links"].sum() == 3


def test_a_long_list_of_controls_is_not_taken_for_a_file(odni_command, prices):
    long_names = {"C": "C" * 150, "D": "D" * 150}
    pd.read_csv(prices).rename(columns=long_names).to_csv(prices, index=False)
    status, printed, _ = odni_command("infer", prices, "--controls", ",".join(long_names.values()), "--json")
    assert status == 0 and json.loads(printed)["assets"] == ["A", "B"]


def test_a_side_file_with_an_equals_sign_in_its_path_is_recorded(odni_command, prices, tmp_path):
    (weights := tmp_path / "date=2024.csv").write_text("asset,weight\nA,0.5\nB,0.5\n")
    assert odni_command("predict", prices, "--portfolio", weights, "--out", tmp_path / "out")[0] == 0
    assert [each["name"] for each in odni.load(tmp_path / "out").provenance.inputs] == [
        prices.name,
        weights.name,
    ]


def test_controls_come_from_files_or_from_the_input(odni_command, prices, tmp_path):
    pd.read_csv(prices, usecols=["date", "A"]).rename(columns={"A": "VIX"}).to_csv(
        tmp_path / "vix.csv", index=False
    )
    assert (
        odni_command(
            "infer", prices, "--out", tmp_path, "--controls", "D", "--controls", tmp_path / "vix.csv"
        )[0]
        == 0
    )
    network = odni.load(tmp_path)
    assert (network.assets.tolist(), network.provenance.controls) == (list("ABC"), ("D", "VIX"))
    assert network.edges(source="A").empty


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tail", "7"], "between 0 and 1"),
        (["--lag", "0"], "lag is"),
        (["--device", "cuda:99"], "cannot be used"),
        (["--end", "2005-02-01"], "too few"),
        (["--assets", "A"], "at least two assets"),
        (["--memory", "1MiB", "--lag", "1-9"], "needs about"),
        (["--closes", "absent.csv"], "absent.csv"),
        (["--fdr", "lots"], "fdr"),
    ],
)
def test_bad_input_ends_with_one_message_and_keeps_earlier_results(
    odni_command, prices, tmp_path, flags, cause
):
    odni.infer(odni.read_returns(prices)).save(tmp_path)
    earlier = (tmp_path / "edges.csv").read_text()
    status, _, message = odni_command("infer", prices, "--out", tmp_path, *flags)
    assert (status, message.count("\n")) == (2, 1)
    assert cause in message
    assert (tmp_path / "edges.csv").read_text() == earlier


def test_the_demo_finds_its_planted_links(odni_command, tmp_path):
    status, printed, _ = odni_command("demo", "--out", tmp_path)
    assert status == 0
    assert "Simulated data" in printed
    assert "8 of 8" in printed
    assert {"edges.csv", "nodes.csv", "weights.csv", "run.json", "report.html"} <= {
        p.name for p in tmp_path.iterdir()
    }


def test_the_fx_study_runs_on_the_built_in_panel(odni_command, tmp_path):
    config = tmp_path / "quick.toml"
    config.write_text((CONFIGS / "fx.toml").read_text() + "surrogates = 3\nretests = 1\nbootstrap = 1\n")
    status, printed, _ = odni_command("run", config, "--out", tmp_path / "out")
    assert status == 0
    assert "European Central Bank" in printed
    assert (
        pd.read_csv(tmp_path / "out" / "holdout.csv").query("selection == 'top'")["links"].tolist()
        == [20] * 8
    )
    assert "Name a price file" in odni_command("run", CONFIGS / "indices.toml")[2]


def test_validate_writes_its_tables(odni_command, prices, tmp_path):
    assert (
        odni_command("validate", prices, "--out", tmp_path / "v", "--surrogates", 2, "--bootstrap", 0)[0] == 0
    )
    null = pd.read_csv(tmp_path / "v" / "null.csv")
    assert list(null)[:7] == [
        "channel",
        "selection",
        "null",
        "observed_lift",
        "null_lift",
        "ratio",
        "p_value",
    ]


def test_the_us_indices_lead_tokyo_and_hong_kong(odni_command, real_data, tmp_path):
    odni_command(
        "infer", real_data / "panels" / "indices_stooq_11.csv.gz", "--calendar", "common", "--out", tmp_path
    )
    links = pd.read_csv(tmp_path / "edges.csv").query("source in ['SPX', 'DJI', 'NDQ'] and q_value < 1e-10")
    assert {"NKX", "HSI"} <= set(links["target"])


def test_the_pegs_tail_rates_are_reported(odni_command, real_data, tmp_path):
    printed = odni_command("infer", real_data / "panels" / "fx_h10_12.csv.gz", "--out", tmp_path)[1]
    assert re.search(r"CNY 5.0\d% up and 5.0\d% down \(39% zero returns\)", printed)


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import odni_torch.cli.app as app; app.main(['--help'])", "torch pandas numpy"),
        (
            "import odni_torch as odni; odni.infer(odni.simulate(length=300).returns[0])",
            "arch cyclopts plotly dask matplotlib numba exchange_calendars odni_torch.reading",
        ),
    ],
)
def test_imports_stay_light(code, unwanted):
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not set(done.stdout.splitlines()[-1].split()) & set(unwanted.split())
