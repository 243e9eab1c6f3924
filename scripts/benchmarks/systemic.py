"""The systemic screen and connectedness, beside infer, statsmodels and pyconnectedness."""

import warnings

import numpy as np
import pandas as pd
import torch

import odni_torch as odni
from benchmarks import Row, current, measure, seconds
from odni_torch.analyses.systemic.ranks import ranked_measures
from odni_torch.options.systemic import SystemicOptions


def stocks(assets, days):
    return odni.simulate("regimes", assets=assets, length=days, late=0.2, device="cpu").returns[0]


def bench_screen(device):
    setup = 'y = odni.simulate("regimes", assets=3000, length=2520, device="cpu").returns[0].numpy()'
    ours, theirs = (current(f"odni.{verb}(y, device={device!r})", setup) for verb in ("systemic", "infer"))
    yield Row("systemic, 3,000 stocks, 2,520 days", ours, "infer", theirs)


def bench_covar(device):
    from statsmodels.api import QuantReg, add_constant

    y, sample = stocks(640, 1257), 64
    assets, market = y.mT[None].to(device), y.nanmean(1)[None].to(device)
    ours = measure(lambda: ranked_measures(assets, market, SystemicOptions(), 2**30), repeat=3)

    def loop():
        for asset in y.mT[:sample].numpy():
            seen = np.isfinite(asset)
            pair = asset[seen], market[0].cpu().numpy()[seen]
            for x, response in (pair, pair[::-1]):
                QuantReg(response, add_constant(x)).fit(q=0.05)

    with warnings.catch_warnings(action="ignore"):
        theirs = seconds(loop) * 640 / sample
    note = f"ours adds MES and 400 resamples; peer: {sample} stocks, scaled"
    yield Row("Both CoVaRs, 640 stocks, 1,257 days", ours, "statsmodels loop", theirs, note)


def bench_connectedness(device):
    import pyconnectedness

    table = pd.DataFrame(torch.randn(829, 19, generator=torch.Generator().manual_seed(0)).double().numpy())
    ours = measure(lambda: odni.connectedness(table, lags=2, window=200, device=device), repeat=3)
    theirs = seconds(lambda: pyconnectedness.dynamic_connectedness(table, 200, lags=2))
    yield Row("connectedness, 630 windows of 19 series", ours, "pyconnectedness", theirs)
