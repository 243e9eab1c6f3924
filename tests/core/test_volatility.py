import numpy as np
import pandas as pd
import torch

from odni_torch.core.schedules import usual_sizes
from odni_torch.core.volatility import riskmetrics_volatility


def test_riskmetrics_matches_pandas_across_gaps():
    returns = pd.Series(np.random.default_rng(0).normal(size=300))
    returns[[0, 1, 50, 51, 52, 200]] = np.nan
    found = riskmetrics_volatility(torch.tensor(returns.to_numpy()))
    np.testing.assert_allclose(found, (returns**2).ewm(alpha=0.06).mean() ** 0.5)


def test_usual_sizes_find_a_timetable_with_a_night_and_no_other():
    random = np.random.default_rng(0)
    sizes, slots = np.r_[12, np.linspace(2, 0.7, 25)], np.arange(26 * 300) % 26
    regimes = np.exp(np.sin(np.arange(len(slots)) / 300))
    returns = random.normal(size=(2, len(slots))) * regimes * np.stack([sizes[slots], np.ones(len(slots))])
    timed, plain = usual_sizes(torch.tensor(returns), torch.tensor(slots), 26).numpy()
    # What the sample shows to one who knows the regimes. By chance alone it is up to 10% from `sizes`.
    shown = abs(returns[0] / regimes).reshape(-1, 26).mean(0)
    np.testing.assert_allclose(timed / np.median(timed / shown), shown, rtol=0.08)
    assert (plain == 1).all()
