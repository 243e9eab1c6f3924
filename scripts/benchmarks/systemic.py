"""The systemic screen, beside infer, statsmodels and frds."""

import warnings

import numpy as np
import pandas as pd
import torch

import odni_torch as odni
from benchmarks import DATA, Row, current, measure, seconds
from odni_torch.analyses.systemic.measures import ranked_measures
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
    everyone = torch.ones(1, 640, dtype=torch.bool, device=device)
    ours = measure(lambda: ranked_measures(assets, market, everyone, SystemicOptions(), 2**30), repeat=3)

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


def banks():
    """Log returns with the index as SP500, market values and liabilities: the real firms, or as many made-up ones."""
    if (DATA / "banks").exists():
        files = (DATA / "banks" / f"{name}.csv.gz" for name in ("prices", "market_cap", "liabilities"))
        prices, values, debts = (pd.read_csv(file, index_col=0, parse_dates=True) for file in files)
        return odni.to_returns(prices), values, debts
    y = odni.simulate("factor_volatility", assets=20, length=4667, device="cpu").returns[0].numpy()
    returns = pd.DataFrame(y, pd.bdate_range("2002-01-01", periods=len(y))).add_prefix("F")
    values = np.exp(returns.cumsum())
    return returns.assign(SP500=returns.mean(axis=1)), values, 10 * values[::63]


def bench_srisk(device):
    from frds.measures import SRISK
    from frds.measures._long_run_mes import USE_CPP_EXTENSION

    returns, values, debts = banks()
    inputs = {"market": "SP500", "weights": values, "liabilities": debts, "device": device}
    results = []
    ours = seconds(lambda: results.append(odni.systemic(returns, window=250, step=1, **inputs)))
    history = results[0].rolling.dropna(subset="srisk")
    # frds takes up to minutes for one figure, so only the largest of June 2007 is timed.
    firm = history[history["date"] == "2007-06-29"].nlargest(1, "srisk").iloc[0]
    known = np.expm1(returns.loc[: firm["date"], [firm["asset"], "SP500"]].tail(500)).to_numpy()
    with warnings.catch_warnings(action="ignore"):
        theirs = seconds(SRISK(*known.T, firm["market_value"], firm["liabilities"]).estimate) * len(history)
    note = f"ours adds every other measure, with rank intervals; peer: 1 of {len(history):,} figures, scaled"
    if not USE_CPP_EXTENSION:
        note += ", in Python, as its extension does not load"
    yield Row("SRISK of 20 firms on every date of 17 years", ours, "frds loop", theirs, note)
