"""Risk forecasts and their backtest, beside arch's loop over assets."""

import warnings

import numpy as np
import pandas as pd

import odni_torch as odni
from benchmarks import DATA, STAND_IN, Row, current, measure, seconds
from odni_torch.options.risk import PredictOptions

STOCKS = 'y = odni.simulate("regimes", assets={}, length=2520, device="cpu").returns[0].numpy() / 100'
# Rows that `walk_forward` wants for its first fit.
FEWEST_RETURNS = 324


def garch_value_at_risk(returns, refit, first=None):
    """Each level's value at risk from the row `first` or the middle, from arch's GJR-GARCH with skewed t errors.

    A fit that does not converge leaves its days empty.
    """
    from arch import arch_model

    tables = {level: pd.DataFrame(np.nan, returns.index, returns.columns) for level in PredictOptions.levels}
    for asset, column in returns.items():
        # Its optimiser wants returns of about 1 in size.
        scaled, seen = column.dropna() / column.std(), column.notna().to_numpy()
        for known in range(first or max(len(returns) // 2, FEWEST_RETURNS), len(returns), refit):
            start, stop = seen[:known].sum(), seen[: known + refit].sum()
            if start < FEWEST_RETURNS or start == stop:
                continue
            model = arch_model(scaled.iloc[:stop], p=1, o=1, q=1, dist="skewt", rescale=False)
            with warnings.catch_warnings(action="ignore"):
                fit = model.fit(last_obs=start, disp="off", show_warning=False)
                shape = fit.params.to_numpy()[-2:]
                if fit.convergence_flag or not np.isfinite(model.distribution.partial_moment(2, 0, shape)):
                    continue
            spread = np.sqrt(fit.forecast(start=start - 1, reindex=False).variance.to_numpy()[:-1, 0])
            for level, table in tables.items():
                quantile = fit.params["mu"] + spread * model.distribution.ppf(level, shape)
                table.loc[scaled.index[start:stop], asset] = -quantile * column.std()
    return tables


def bench_backtest(device):
    path = DATA / "panels" / "indices_stooq_11.csv.gz"
    returns = odni.demo_market()[0] if STAND_IN else odni.read_returns(path)
    ours = measure(lambda: odni.walk_forward(returns, refit=500, device=device).risk_scores(), repeat=2)
    theirs = seconds(lambda: garch_value_at_risk(returns, 500))
    yield Row(
        "Backtest of the 11 indices, refitted every 500 days", ours, "arch's GJR-GARCH", theirs, STAND_IN
    )
    book = dict.fromkeys(returns, 1 / returns.shape[1])
    ours = measure(
        lambda: odni.walk_forward(returns, refit=500, portfolio=book, device=device).verdict, repeat=2
    )
    yield Row(
        "The same with a book of all 11, from 1,000 scenarios a day",
        ours,
        "arch's GJR-GARCH",
        theirs,
        STAND_IN,
    )


def bench_saved_model(device):
    returns = odni.simulate("regimes", assets=3000, length=2520, device="cpu").returns[0].numpy() / 100
    models = []
    fitting = seconds(lambda: models.append(odni.fit_risk(returns[:-20], device=device)))
    ours = measure(lambda: odni.predict(returns, model=models[0], device=device), repeat=2)
    yield Row("predict from a fitted model, 3,000 stocks", ours, "fit_risk", fitting)


def bench_paths(device):
    setup = f"{STOCKS.format(100)}; model = odni.fit_risk(y); book = dict.fromkeys(range(100), 1e4)"
    options = f"model=model, portfolio=book, horizon=10, paths=100_000, memory='200MB', device={device!r}"
    timing = current(f"odni.predict(y, {options})", setup, traffic=True)
    yield Row("100,000 ten-day paths of a book of 100 stocks, within 200 MB", timing)
