"""The two promises to users: programs written for commit 3ffce88 run, and what any release stored opens."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import odni_torch as odni
from odni_torch.report.views import charts

HERE = Path(__file__).parent
EXAMPLES = dict(
    re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", (HERE / "examples.md").read_text(), re.DOTALL | re.MULTILINE)
)
# `folders` holds format version 1, which commit bf6e74d wrote, and `format_2` what commit 3ffce88 wrote.
STORED = sorted(
    path.parent.relative_to(HERE).as_posix()
    for path in HERE.glob("*/*/run.json")
    if path.parent.name != "simulation"
)
FIGURES = json.loads((HERE / "format_2" / "figures.json").read_text())


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_released_examples_run(page, run_examples):
    assert run_examples(EXAMPLES[page]) > 0


@pytest.mark.parametrize("name", STORED)
def test_a_released_folder_opens_whole(name, tmp_path):
    stored = HERE / name
    result = odni.load(stored)
    assert stored.name.startswith(result.kind)
    result.save(tmp_path)
    assert odni.load(tmp_path).finding() == result.finding()
    assert result.report(tmp_path / "report.html").is_file()

    tables = sorted(stored.rglob("*.csv"))
    if name.startswith("format_2"):
        assert set(FIGURES[stored.name]) <= {figure for figure, _ in charts(result, {})}
    else:
        # groups.csv came from a file of the user's, which the result never held.
        tables = [path for path in tables if path.name != "groups.csv"]
    for path in tables:
        then, now = pd.read_csv(path), pd.read_csv(tmp_path / path.relative_to(stored))
        pd.testing.assert_frame_equal(now[then.columns], then, check_dtype=False, rtol=1e-9, obj=path.name)


@pytest.mark.filterwarnings("ignore::odni_torch.OdniWarning")
@pytest.mark.parametrize("name", ["risk_model", "risk_model_controls"])
def test_a_released_model_forecasts_its_assets_as_it_did(name, tmp_path):
    home = HERE / "format_2"
    odni.load(home / name).save(tmp_path)
    controls = odni.read_returns(home / "data" / "control.csv") if name.endswith("controls") else None
    risk, chances = (
        pd.read_csv(home / "forecasts" / f"{name}_{each}.csv") for each in ("risk", "probabilities")
    )
    for end in risk["end"].unique():
        data = odni.read_panel(home / "data" / "prices.csv", end=end)
        prediction = odni.predict(data, model=tmp_path, controls=controls)
        for stored, now in ((risk, prediction.risk), (chances, prediction.probabilities)):
            then = stored[stored["end"] == end].drop(columns="end").reset_index(drop=True)
            pd.testing.assert_frame_equal(now[then.columns], then, check_dtype=False, rtol=1e-4)
