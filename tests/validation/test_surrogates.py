import numpy as np
import pytest
import torch
from scipy.stats import chisquare

import odni_torch as odni
from odni_torch.analyses.validation.surrogates import null_events, sign_flip
from odni_torch.execution.seeds import Streams

CPU = torch.device("cpu")


def ragged(days, assets=3):
    y = torch.tensor(np.random.default_rng(0).gamma(3, size=(days, assets)))
    y[: days // 3, 0] = y[::4, 1] = torch.nan
    return y


@pytest.mark.parametrize("sides", [{}, {"upper": 0.02, "lower": 0.15}])
def test_flipped_events_are_the_events_of_the_flipped_returns(sides):
    y, streams = ragged(3000), Streams.of(0, range(20), CPU)
    events = null_events(y, odni.InferOptions(**sides), 2**30).sign_flip(streams)
    assert torch.equal(events, odni.encode(sign_flip(y, streams), **sides))


def test_shuffled_events_keep_their_numbers_and_gaps_and_fall_on_any_day_alike():
    y, options = ragged(120), odni.InferOptions(tail=0.3)
    shortcut, streams = null_events(y, options, 2**30), Streams.of(0, range(3000), CPU)
    events = shortcut.shuffle(streams)
    assert (events.sum(1) == odni.encode(y, 0.3).sum(0)).all()
    assert not (events[..., :3] & events[..., 3:]).any()
    assert not events[:, y.isnan().repeat(1, 2)].any()
    for channel in range(6):
        assert chisquare(events[:, ~y[:, channel % 3].isnan(), channel].sum(0).numpy()).pvalue > 0.001
    together = (events[..., 1] & events[..., 2]).sum(1).double().mean()
    assert float(together) == pytest.approx(
        int(events[0, :, 1].sum() * events[0, :, 2].sum()) / 120, rel=0.03
    )
    assert torch.equal(shortcut.shuffle(streams[7:9]), events[7:9])


@pytest.mark.parametrize("options", [{"adaptive": True}, {"tail": 0.6}])
def test_adaptive_and_wide_tails_are_encoded_from_returns(options):
    assert null_events(ragged(500), odni.InferOptions(**options), 2**30) is None
