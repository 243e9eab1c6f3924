import numpy as np
import pandas as pd
import pytest
import torch
from device_checks import no_stray_tensors
from oracles import design

import odni_torch as odni
from odni_torch.analyses.validation.surrogates import block_rows, shuffle, sign_flip
from odni_torch.execution.seeds import Streams

RETURNS = odni.demo_market()[0].iloc[:2000, [0, 3, 4, 7, 8]]
QUICK = {"surrogates": 39, "retests": 3, "bootstrap": 4}
CHANNELS = ["POS->POS", "NEG->NEG", "POS->NEG", "NEG->POS"]


@pytest.fixture(scope="module")
def result():
    return odni.validate(RETURNS, **QUICK)


@pytest.mark.parametrize("thresholds", ["test", "train"])
def test_hold_out_lifts_match_a_count_by_hand(result, thresholds):
    train, test = RETURNS[:1400], RETURNS[1400:].to_numpy()
    low, high = np.quantile(test if thresholds == "test" else train, [0.05, 0.95], axis=0)
    if thresholds == "train":  # the last training value in each tail marks its edge
        low, high = train[train <= low].max().to_numpy(), train[train >= high].min().to_numpy()
    events, lifts = np.c_[test >= high, test <= low], {}
    for target, name in enumerate(RETURNS):
        x, y = design(events, 5 + target)
        lifts |= {
            (s, name): y @ x[:, i] / x[:, i].sum() / events[:, 5 + target].mean()
            for i, s in enumerate(RETURNS)
            if s != name
        }
    top = odni.infer(train).channel_edges(share=0.15).query("channel == 'POS->NEG'")
    row = result.holdout.set_index(["channel", "selection", "thresholds"]).loc["POS->NEG", "top", thresholds]
    assert row["links"] == len(top) == 3
    assert row["lift"] == pytest.approx(
        np.mean([lifts[pair] for pair in zip(top["source"], top["target"], strict=True)])
    )
    assert row["all_pairs_lift"] == pytest.approx(np.mean(list(lifts.values())))


def test_nulls_tell_shared_volatility_from_direction(result):
    null = result.null.query("selection == 'top'").set_index(["null", "channel"])
    observed = result.channel_links().query("selection == 'top'").groupby("channel")["lift"].mean()
    np.testing.assert_allclose(null.loc["shuffle", "observed_lift"], observed[CHANNELS])
    np.testing.assert_allclose(null.loc["shuffle_fixed", "null_lift"], 1, atol=0.15)
    assert (null.loc["shuffle", "null_lift"] > 1.3).all()
    assert (null.loc["shuffle", "p_value"] <= 0.05).all()
    assert (null.loc["sign_flip", "p_value"] <= 0.05).tolist() == [True, True, False, False]


def test_planted_links_are_stable_and_degrees_add_up(result):
    stable = result.stability.query("selection == 'fdr' and stability == 1")
    assert len(stable.merge(odni.demo_market()[1])) == 4
    assert (
        result.degrees().query("selection == 'top'").groupby("channel")["in_degree"].sum().tolist() == [3] * 4
    )


def test_the_finding_leads_with_the_verdict_and_the_nulls_follow_in_the_notes(result):
    assert result.verdict == "held" == result.record()["verdict"] and result.finding().startswith(
        "The links held"
    )
    assert len(result.finding().splitlines()) <= 3 and "cannot give a p-value under 0.25" in str(result)
    assert "p = 0.05 is the least that 19" in str(odni.validate(RETURNS, surrogates=19, bootstrap=0))
    unlinked = odni.validate(np.random.default_rng(0).permuted(RETURNS, axis=0), **QUICK)
    assert unlinked.verdict == "cannot tell" and unlinked.finding().startswith("There is nothing to confirm")
    all_pairs = unlinked.summary().query("selection == 'top'")["all_pairs_lift"].mean()
    assert f"against {all_pairs:.2f} times among all pairs" in str(unlinked)


def test_a_links_later_events_match_a_count_by_hand():
    returns = odni.load_indices()
    result = odni.validate(returns, surrogates=0, bootstrap=0)
    link, later = result.held.iloc[0], returns.iloc[round(0.7 * len(returns)) :]
    crashed = (later <= later.quantile(0.05)).astype(float).where(later.notna())
    source, target = crashed[link["source"]], crashed[link["target"]]
    followers = target.shift(-1)[(source == 1) & (target == 0)].dropna()
    assert (link["channel"], link["exposures"], link["events"]) == (
        "NEG->NEG",
        len(followers),
        followers.sum(),
    )
    assert link["expected"] == pytest.approx(len(followers) * target.mean(), rel=0.02)


def test_results_ignore_the_memory_budget_and_the_default_device(result):
    with no_stray_tensors():
        again = odni.validate(RETURNS, **QUICK, memory="12MB")
    for name in ("holdout", "null", "stability"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(result, name))


def test_surrogates_keep_what_they_should():
    y = torch.tensor(RETURNS[:200].to_numpy())
    y[:30, 0] = y[90:95, 2] = torch.nan
    streams = Streams.of(0, range(3), y.device)
    shuffled, flipped, centre = shuffle(y, streams), sign_flip(y, streams), y.nanmedian(0).values
    assert (shuffled.isnan() == y.isnan()).all()
    torch.testing.assert_close(shuffled.sort(1).values[1], y.sort(0).values, equal_nan=True)
    assert (shuffled == y).double().mean() < 0.03
    torch.testing.assert_close(
        (flipped - centre).prod(-1).abs()[0], (y - centre).prod(-1).abs(), equal_nan=True
    )
    assert ((flipped - centre)[..., 1] * (flipped - centre)[..., 3]).allclose(
        (y - centre)[:, 1] * (y - centre)[:, 3]
    )
    assert (block_rows(200, 50, streams).view(3, 4, 50).diff() % 200 == 1).all()


def test_lags_closes_controls_and_gaps_go_through():
    table = RETURNS.copy()
    table.iloc[:1500, 3] = np.nan
    closes = dict(zip(table, ["6:00", "16:00", "16:00", "20:00", "20:00"], strict=True))
    options = {
        "lag": [1, 2],
        "closes": closes,
        "controls": "Sim South Banks",
        "surrogates": 2,
        "bootstrap": 2,
    }
    holdout = odni.validate(table, **options).holdout
    assert holdout.query("selection == 'fdr' and channel == 'NEG->NEG'")["lift"].min() > 3


def test_a_split_that_leaves_too_few_rows_is_refused():
    with pytest.raises(odni.InputError, match="20 to test on"):
        odni.validate(RETURNS, split=0.99)


def test_the_index_panel_is_within_15_percent_of_the_paper(real_data):
    returns = odni.read_returns(real_data / "panels" / "indices_stooq_11.csv.gz", calendar="common")
    result = odni.validate(returns, surrogates=2, retests=0, bootstrap=0)
    holdout = result.holdout.query("selection == 'top' and thresholds == 'test'")
    np.testing.assert_allclose(holdout["lift"], [2.254, 4.075, 1.370, 2.986], rtol=0.15)
    observed = result.null.query("selection == 'top' and null == 'shuffle'")["observed_lift"]
    np.testing.assert_allclose(observed, [3.117, 4.441, 1.878, 2.932], rtol=0.15)


@pytest.mark.gpu
def test_cuda_matches_the_cpu():
    on_gpu, on_cpu = (odni.validate(RETURNS, **QUICK, device=device) for device in ("cuda", "cpu"))
    pd.testing.assert_frame_equal(on_gpu.null, on_cpu.null, rtol=1e-3)


def test_a_cluster_gives_the_same_surrogates(result):
    pytest.importorskip("distributed")
    pd.testing.assert_frame_equal(odni.validate(RETURNS, **QUICK, workers=1).null, result.null)


@pytest.mark.parametrize(
    ("surrogates", "retests", "advice"),
    [(3, 19, "--surrogates"), (19, 3, "--retests"), (3, 3, "--surrogates and --retests")],
)
def test_too_few_null_markets_name_the_options_that_fall_short(surrogates, retests, advice):
    notes = odni.validate(RETURNS, surrogates=surrogates, retests=retests, bootstrap=0).notes()
    assert f"3 null markets cannot give a p-value under 0.25. Raise {advice} to 19 or more." in notes
