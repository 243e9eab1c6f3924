"""Risk forecasts and their backtest, beside the first release and arch's loop over assets."""

import warnings

import numpy as np
import pandas as pd

import odni_torch as odni
from benchmarks import DATA, STAND_IN, Row, beside_release, current, measure, seconds
from odni_torch.options.risk import PredictOptions

INDICES = (
    "odni.demo_market()[0]"
    if STAND_IN
    else f"odni.read_returns(r'{DATA / 'panels' / 'indices_stooq_11.csv.gz'}')"
)
STOCKS = 'y = odni.simulate("regimes", assets={}, length=2520, device="cpu").returns[0].numpy()'
# Earlier returns that `walk_forward` wants of an asset.
FEWEST_RETURNS = 324


def garch_value_at_risk(returns, refit):
    """Each level's value at risk over the second half of `returns`, from arch's GJR-GARCH with skewed t errors.

    A fit that does not converge leaves its days empty.
    """
    from arch import arch_model

    tables = {level: pd.DataFrame(np.nan, returns.index, returns.columns) for level in PredictOptions.levels}
    for asset, column in returns.items():
        percent, seen = 100 * column.dropna(), column.notna().to_numpy()
        for known in range(max(len(returns) // 2, FEWEST_RETURNS), len(returns), refit):
            start, stop = seen[:known].sum(), seen[: known + refit].sum()
            if start < FEWEST_RETURNS or start == stop:
                continue
            model = arch_model(percent.iloc[:stop], p=1, o=1, q=1, dist="skewt", rescale=False)
            with warnings.catch_warnings(action="ignore"):
                fit = model.fit(last_obs=start, disp="off", show_warning=False)
                shape = fit.params.to_numpy()[-2:]
                if fit.convergence_flag or not np.isfinite(model.distribution.partial_moment(2, 0, shape)):
                    continue
            spread = np.sqrt(fit.forecast(start=start - 1, reindex=False).variance.to_numpy()[:-1, 0])
            for level, table in tables.items():
                quantile = fit.params["mu"] + spread * model.distribution.ppf(level, shape)
                table.loc[percent.index[start:stop], asset] = -quantile / 100
    return tables


def bench_predict(device):
    setup = f"returns = {INDICES}"
    for job, verb in (("predict", "predict"), ("walk_forward, refitted every 250 days,", "walk_forward")):
        statement = f"odni.{verb}(returns, device={device!r}).summary()"
        yield beside_release(
            f"{job} on the 11 indices", statement, setup, repeat=2, note=STAND_IN.strip("; ")
        )


def bench_backtest(device):
    path = DATA / "panels" / "indices_stooq_11.csv.gz"
    returns = odni.demo_market()[0] if STAND_IN else odni.read_returns(path)
    ours = measure(lambda: odni.walk_forward(returns, refit=500, device=device).risk_scores(), repeat=2)
    theirs = seconds(lambda: garch_value_at_risk(returns, 500))
    yield Row(
        "Backtest of the 11 indices, refitted every 500 days", ours, "arch's GJR-GARCH", theirs, STAND_IN
    )


def bench_saved_model(device):
    returns = odni.simulate("regimes", assets=3000, length=2520, device="cpu").returns[0].numpy()
    models = []
    fitting = seconds(lambda: models.append(odni.fit_risk(returns[:-20], device=device)))
    ours = measure(lambda: odni.predict(returns, model=models[0], device=device), repeat=2)
    yield Row("predict from a fitted model, 3,000 stocks", ours, "fit_risk", fitting)


def bench_stocks(device):
    statement = f"odni.predict(y, memory='200MB', device={device!r})"
    yield beside_release("predict, 1,000 stocks, 2,520 days, within 200 MB", statement, STOCKS.format(1000))


def bench_paths(device):
    setup = f"{STOCKS.format(100)}; model = odni.fit_risk(y)"
    statement = f"odni.predict(y, model=model, horizon=10, crash=0, device={device!r})"
    yield Row(
        "A what-if over 10 days: 100 stocks, twice 10,000 paths", current(statement, setup, traffic=True)
    )
