"""Stress tests of a book of 500 names, beside `predict` on the same book."""

import warnings

import numpy as np
import pandas as pd

import odni_torch as odni
from benchmarks import DATA, STAND_IN, Row, seconds

NAMES = 500


def stocks():
    """Members of the S&P 500, of which some start late and some have stopped; or a simulated market."""
    if STAND_IN:
        returns = odni.simulate("regimes", assets=NAMES, length=1260, device="cpu").returns[0].numpy()
        return odni.data.as_dataset(pd.DataFrame(returns / 100, pd.bdate_range("2013-01-01", periods=1260)))
    return odni.read_panel(DATA / "panels" / "stocks_sp500_ragged.csv.gz", splits="keep")


def bench_stress(device):
    with warnings.catch_warnings(action="ignore"):
        data = stocks()
        recent = data.returns.iloc[-5:]
        names = recent.columns[recent.notna().all() & recent.any()][:NAMES]
        book = pd.Series(np.random.default_rng(0).normal(1e5, 1e5, len(names)), names)
        common = {"portfolio": book, "device": device}
        scenarios = {
            "the worst day, week and month": {},
            "a shock": {"shock": {names[0]: "-10%"}},
            "a replay of a quarter": {"replay": ("2015-06-30", "2015-09-30")},
            "a reverse test": {"loss": "5%"},
        }
        forecast = seconds(lambda: odni.predict(data, **common), repeat=2)
        took = {
            job: seconds(lambda scenario=scenario: odni.stress(data, **common, **scenario), repeat=2)
            for job, scenario in scenarios.items()
        }
    for job, ours in took.items():
        note = f"{STAND_IN}with the next day; {ours / forecast:.2f} times as long"
        yield Row(f"stress of {len(names)} names: {job}", ours, "predict", forecast, note)
