import numpy as np
import pandas as pd
import pytest
import torch

from odni_torch.baselines import METHODS, baseline
from odni_torch.errors import InputError, OdniWarning


@pytest.fixture
def returns():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((500, 4)) + rng.standard_normal((500, 1))
    return pd.DataFrame(values / 100, pd.bdate_range("2020-01-01", periods=500), list("ABCD"))


@pytest.mark.parametrize("name", METHODS)
def test_labels_survive_and_dates_are_put_in_order(returns, name):
    scores = baseline(returns[::-1], name, device="cpu")
    assert (scores.index.name, scores.columns.name, list(scores)) == ("target", "source", list("ABCD"))
    np.testing.assert_allclose(scores, METHODS[name](torch.tensor(returns.to_numpy()[None]))[0], rtol=1e-9)


@pytest.mark.parametrize("name", ["covar", "clayton", "lagged_covar", "tail_granger"])
def test_a_pairs_score_ignores_other_assets_gaps(returns, name):
    whole = baseline(returns, name)
    returns.iloc[:260, 2] = returns.iloc[280:, 3] = np.nan
    with pytest.warns(OdniWarning, match="2 pairs of 12"):
        ragged = baseline(returns, name)
    assert np.isnan(ragged.loc["C", "D"]) and ragged.isna().sum().sum() == 2
    assert ragged.loc["A", "B"] == pytest.approx(whole.loc["A", "B"])


@pytest.mark.parametrize("name", ["var", "dcc", "diebold_yilmaz"])
def test_joint_models_say_how_many_days_they_keep(returns, name):
    returns.iloc[:200, 2] = np.nan
    with pytest.warns(OdniWarning, match=r"300 of 500.*: C"):
        pd.testing.assert_frame_equal(baseline(returns, name), baseline(returns[200:], name))
    returns.iloc[250:, 3] = np.nan
    with pytest.raises(InputError, match=r"50 of 500.*: D, C"):
        baseline(returns, name)


def test_short_and_constant_series_are_set_aside(returns):
    with pytest.warns(OdniWarning, match="peg, empty"):
        scores = baseline(returns.assign(peg=0.0, empty=np.nan), "var")
    np.testing.assert_allclose(scores.iloc[:4, :4], baseline(returns, "var"))
    assert scores.loc["peg"].drop("peg").isna().all()


def test_a_users_method_plugs_in(returns):
    scores = baseline(returns, lambda y, lag: (y.mT @ y) ** lag, lag=2)
    assert scores.loc["A", "B"] == pytest.approx((returns["A"] @ returns["B"]) ** 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: baseline(r, "garch"), "not known"),
        (lambda r: baseline(r, "var", level=0.9), "no option 'level'"),
        (lambda r: baseline(np.exp(r.cumsum()), "var"), "to_returns"),
        (lambda r: baseline(r.reset_index(), "var"), "the index"),
        (lambda r: baseline(r.assign(E="x"), "var"), "not numeric"),
        (lambda r: baseline(r.assign(E=np.inf), "var"), "E of returns is infinite"),
        (lambda r: baseline(r[:50], "var"), "min_days"),
        (lambda r: baseline(r[:0], "var"), "empty"),
        (lambda r: baseline(r.assign(E=r["A"]), "var"), "duplicates"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(returns, call, message):
    with pytest.raises(InputError, match=message):
        call(returns)
