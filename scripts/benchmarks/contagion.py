"""Pass-through and `compare`, beside a loop over statsmodels' regressions."""

import warnings
from functools import partial
from itertools import permutations

import pandas as pd
import statsmodels.api as sm

import odni_torch as odni
from benchmarks import STAND_IN, Row, indices, seconds

warnings.simplefilter("ignore", odni.OdniWarning)


def by_statsmodels(returns, pairs):
    """Each pair's weighted regression with HC3 errors. It has no instruments, and holds no other source fixed."""
    weights, earlier = (
        returns.abs().ewm(halflife=11).mean().shift(2).to_numpy() ** -2,
        returns.shift().to_numpy(),
    )
    values = returns.to_numpy()
    for source, target in pairs:
        regressors = sm.add_constant(earlier[2:, [source, target]])
        sm.WLS(values[2:, target], regressors, weights[2:, target], missing="drop").fit(cov_type="HC3")


def bench_pass_through(device):
    returns = indices()
    network, pairs = odni.infer(returns, device=device), list(permutations(range(returns.shape[1]), 2))
    peer = seconds(lambda: by_statsmodels(returns, pairs), 2)
    job = f"Pass-through of all {len(pairs)} pairs of the indices"
    yield Row(
        job,
        seconds(network.pairs, 3),
        "statsmodels WLS",
        peer,
        f"{STAND_IN}the peer fits one slope, not three",
    )


def bench_compare(device):
    for assets in (10, 30):
        y = odni.simulate("factor_volatility", assets=assets, length=5000, links=assets).returns[0].cpu()
        returns, pairs = pd.DataFrame(y.numpy()), list(permutations(range(assets), 2))
        periods = {"before": (0, 2499), "during": (2500, None)}
        ours = seconds(partial(odni.compare, returns, **periods, device=device), 3)
        peer = sum(seconds(partial(by_statsmodels, half, pairs)) for half in (returns[:2500], returns[2500:]))
        note = "ours also infers both networks, and holds other sources fixed"
        yield Row(f"`compare`, n={assets}, T=5,000", ours, "statsmodels WLS", peer, note)
