import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, log_loss

import odni_torch as odni

RETURNS = odni.demo_market()[0].iloc[:3000, [0, 3, 4, 7, 9]]
BANKS, RETAIL = "Sim North Banks", "Sim North Retail"


@pytest.mark.parametrize("options", [{}, {"adaptive": True, "lag": [1, 2], "tail": [0.1, 0.3]}])
def test_a_crash_raises_its_targets_chances_and_names_the_source(options):
    result = odni.predict(RETURNS, crash=BANKS, **options)
    chances = result.probabilities.set_index("asset")
    assert chances.gt(0).all(axis=None)
    assert (chances["upper"] + chances["lower"] < 1).all()
    assert chances.loc[RETAIL, "lower"] > 2 * chances.loc[RETAIL, "lower_actual"]
    behind = result.sources.query("target == @RETAIL").iloc[0]
    assert (behind["source"], behind["state"]) == (BANKS, "NEG")
    assert behind["lower_added"] > 0.05
    np.testing.assert_allclose(
        odni.predict(RETURNS, **options).probabilities["lower"], chances["lower_actual"]
    )


def test_an_asset_that_stopped_trading_gets_no_probability():
    table = RETURNS.copy()
    table.iloc[-50:, 1] = np.nan
    assert odni.predict(table).probabilities["lower"].isna().tolist() == [False, True, False, False, False]


def test_a_market_with_no_links_gets_the_volatility_forecast():
    result = odni.predict(np.random.default_rng(0).normal(size=(600, 3)))
    assert result.sources.empty
    np.testing.assert_allclose(result.probabilities["lower"], result.probabilities["lower_volatility"])


def test_the_network_beats_both_baselines_on_unseen_days():
    result = odni.walk_forward(RETURNS, refit=750)
    scores, forecasts = result.summary().set_index("model"), result.forecasts
    for name, oracle in (("log_loss", log_loss), ("brier", brier_score_loss)):
        assert scores.loc["network", name] == pytest.approx(oracle(forecasts["event"], forecasts["network"]))
        assert scores[name].sort_values().index.tolist() == ["network", "volatility", "constant"]
    assert (result.reliability().groupby("model")["count"].sum() == len(forecasts)).all()


@pytest.mark.parametrize("options", [{}, {"adaptive": True, "lag": [1, 2]}])
def test_later_data_never_changes_an_earlier_probability(options):
    changed = RETURNS[:1500].copy()
    changed[1200:] *= -5
    before, after = (
        odni.walk_forward(table, first=1000, refit=400, controls="Sim South Energy", **options).forecasts
        for table in (RETURNS[:1700], changed)
    )
    before, after = (
        table[table["date"] <= changed.index[1200]].drop(columns="event") for table in (before, after)
    )
    assert len(before) == 201 * 8
    pd.testing.assert_frame_equal(before, after, rtol=1e-7)
