import numpy as np
import pandas as pd
import pytest
import torch
from device_checks import EmulatedGpu
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from torch.utils._python_dispatch import TorchDispatchMode

import odni_torch as odni
from odni_torch.core.tails import tail_events
from odni_torch.core.volatility import decayed_sum


@pytest.mark.parametrize("days", [2, 21, 101, 250, 1001])
@pytest.mark.parametrize("tail", [0.02, 0.1, 0.5])
def test_each_run_matches_numpy_quantiles(days, tail):
    y = np.random.default_rng(days).standard_t(4, (2, 3, days, 4))
    low, high = np.quantile(y, [tail / 2, 1 - tail / 2], axis=-2, keepdims=True)
    expected = np.concatenate([y >= high - 1e-12, y <= low + 1e-12], -1)
    np.testing.assert_array_equal(odni.encode(y, tail), expected)


def test_quantiles_use_each_assets_own_observations():
    y = np.random.default_rng(0).normal(size=(400, 3))
    y[:150, 0] = y[::3, 1] = y[:, 2] = np.nan
    events = odni.encode(y).numpy()
    assert not events[np.tile(np.isnan(y), 2)].any()
    for column in (0, 1):
        seen = ~np.isnan(y[:, column])
        np.testing.assert_array_equal(
            events[seen][:, [column, 3 + column]], odni.encode(y[seen][:, [column]])
        )


class RefuseToOrderNan(TorchDispatchMode):
    """CUDA's radix selection puts a NaN first if its sign bit is set, and a CPU puts it last."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket.__name__ in ("topk", "sort", "kthvalue", "searchsorted"):
            assert not args[0].isnan().any()
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_short_history_keeps_both_tails_whatever_the_sign_of_its_nans(dtype):
    y = np.random.default_rng(0).normal(size=(1000, 3)).astype(dtype)
    y[:800, 0], y[:800, 1] = np.nan, np.copysign(np.nan, -1)
    with RefuseToOrderNan():
        assert odni.encode(torch.from_numpy(y)).sum(0).tolist() == [10, 10, 50] * 2
    with EmulatedGpu():
        assert odni.encode(torch.from_numpy(y).cuda()).sum(0).tolist() == [10, 10, 50] * 2


def test_an_asset_with_no_known_rows_has_no_events():
    y = torch.tensor(np.random.default_rng(0).normal(size=(200, 2)))
    y[:100, 0] = torch.nan
    events = tail_events(y, 0.05, 0.05, known=100)
    assert not events[:, ::2].any()
    assert events[:100, 1::2].sum(0).tolist() == [5, 5]


@pytest.mark.parametrize(("block", "expected"), [(4, 7), (5, 8), (30, 3)])
def test_a_tied_block_joins_whole_or_not_at_all(block, expected):
    y = np.r_[-9, -8, -7, np.full(block, -5.0), np.arange(117 - block)][:, None]
    assert odni.encode(y)[:, 1].sum() == expected


@given(y=arrays(float, (40, 3), elements=st.sampled_from([-2, -1, 0, 1, np.nan])), tail=st.floats(0.01, 0.99))
def test_ties_are_never_split_and_no_value_is_in_both_tails(y, tail):
    events = odni.encode(y, tail).numpy()
    assert not (events[:, :3] & events[:, 3:]).any()
    np.testing.assert_array_equal(odni.encode(y[::-1], tail).numpy()[::-1], events)
    np.testing.assert_array_equal(odni.encode(-y, tail), np.roll(events, 3, 1))


def test_upper_and_lower_tails_may_differ():
    events = odni.encode(np.random.default_rng(0).normal(size=(1000, 1)), upper=0.02, lower=0.2)
    assert events.sum(0).tolist() == [20, 200]


def test_adaptive_thresholds_spread_events_over_calm_and_wild_years():
    y = np.random.default_rng(0).normal(size=(4000, 2)) * np.repeat([1, 5], 2000)[:, None]
    assert odni.encode(y)[:2000].sum() < 5
    assert 350 < odni.encode(y, adaptive=True)[:2000].sum() < 450


@pytest.mark.parametrize("length", [1, 32, 33, 2500])
def test_decayed_sums_match_pandas(length):
    values = np.random.default_rng(0).random(length)
    expected = pd.Series(values).ewm(alpha=0.03).sum()
    np.testing.assert_allclose(decayed_sum(torch.tensor(values), 0.97), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("y", "tail", "cause"),
    [
        (np.ones(5), 0.1, "shape"),
        (np.array([[1, np.inf], [0, 1]]), 0.1, "infinite at row 0, column 1"),
        (np.ones((5, 2)), 10, "between 0 and 1"),
        (np.ones((5, 2)), float("nan"), "between 0 and 1"),
        ([["a", "b"]], 0.1, "numbers only"),
    ],
)
def test_bad_input_names_the_cause(y, tail, cause):
    with pytest.raises(odni.InputError, match=cause):
        odni.encode(y, tail)
