"""The two promises to users of release 0.1.0: their programs run, and what they stored opens."""

import re
from pathlib import Path

import pandas as pd
import pytest

import odni_torch as odni

HERE = Path(__file__).parent
EXAMPLES = dict(
    re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", (HERE / "examples.md").read_text(), re.DOTALL | re.MULTILINE)
)
KINDS = {
    "network": "Network",
    "network_modes": "Network",
    "network_dateutil": "Network",
    "validation": "Validation",
    "prediction": "Prediction",
    "walk_forward": "WalkForward",
    "monitor": "Monitor",
    "monitor_bayes": "Monitor",
    "forecast": "Forecast",
    "monitor_study": "MonitorStudy",
    "monte_carlo": "MonteCarlo",
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_released_examples_run(page, run_examples):
    assert run_examples(EXAMPLES[page]) > 0


@pytest.mark.parametrize("name", KINDS)
def test_a_released_folder_opens_with_the_same_figures(name, tmp_path):
    stored = HERE / "folders" / name
    result = odni.load(stored)
    assert type(result).__name__ == KINDS[name]
    result.save(tmp_path)
    assert odni.load(tmp_path).finding() == result.finding()
    assert result.report(tmp_path / "report.html").is_file()

    # groups.csv came from a file of the user's, which the result never held.
    for path in (path for path in stored.glob("*.csv") if path.name != "groups.csv"):
        then, now = pd.read_csv(path), pd.read_csv(tmp_path / path.name)
        pd.testing.assert_frame_equal(now[then.columns], then, check_dtype=False, rtol=1e-9, obj=path.name)
