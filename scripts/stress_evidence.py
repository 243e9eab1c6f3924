"""How well a shock's assumed moves, and the estimates for a missing history, match what really happened."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from benchmarks import DATA

import odni_torch as odni
from odni_torch.analyses.risk.history.comovement import comovement
from odni_torch.analyses.risk.history.past_moves import PastMoves

SHOCKED = {
    "panels/etf_22.parquet": ["SPY", "TLT", "GLD"],
    "panels/indices_stooq_11.csv.gz": ["SPX", "DAX"],
    "panels/fx_h10_12.csv.gz": ["AUD", "CAD"],
}
FIRST_ROW, KEPT_RETURNS, YOUNG = 750, 60, 40


def shock_errors(returns, asset):
    """The mean absolute error of each estimate, in the other assets' deviations, on days among the worst 1% so far."""
    errors, sizes = [], returns.std().drop(asset)
    is_extreme = returns[asset] <= returns[asset].expanding(FIRST_ROW).quantile(0.01).shift()
    for row in np.flatnonzero(is_extreme):
        before, day = returns.iloc[:row], returns.iloc[row]
        moves = comovement(PastMoves(before, np.zeros(before.shape, bool)), day[[asset]]).moves.assign(
            none=0.0
        )
        errors.append(moves.sub(day, axis=0).drop(asset).abs().div(sizes, axis=0).mean())
    return {"days": len(errors), **pd.DataFrame(errors).mean()}


def short_histories(dataset):
    """Figures of stocks whose history is cut to its last rows, over their figures with all of it."""
    returns = dataset.returns.dropna(axis=1, thresh=len(dataset.returns) - 5)
    returns = returns.loc[:, returns.iloc[-1].notna()]
    young = returns.columns[np.random.default_rng(0).choice(returns.shape[1], YOUNG, replace=False)]
    cut = returns.copy()
    cut.loc[cut.index[:-KEPT_RETURNS], young] = np.nan
    book, figures = dict.fromkeys(young, 1.0), []
    for table in (returns, cut):
        data = replace(dataset, returns=table, table=table, kind="log_returns")
        risk = odni.predict(data, portfolio=book).risk.query("level == 0.01").set_index("asset")["var"]
        replay = odni.stress(data, portfolio=book, replay=("2015-08-17", "2015-08-25"), next_day=False)
        figures.append((risk[[*young, "portfolio"]], replay.holdings.set_index("asset")["move"][young]))
    (risk, moves), (estimated_risk, estimated_moves) = figures
    ratios = estimated_risk / risk
    print(f"Value at risk of the book: {ratios['portfolio']:.2f}")
    print(f"Of each stock, 5%, 50%, 95%: {ratios[young].quantile([0.05, 0.5, 0.95]).round(2).tolist()}")
    print(f"Replay of the book: {estimated_moves.mean():.1%} for {moves.mean():.1%}")
    print(f"Of each stock, mean absolute error: {(estimated_moves - moves).abs().mean():.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", odni.OdniWarning)
    rows = {}
    for file, assets in SHOCKED.items():
        panel = odni.read_returns(DATA / file, calendar="common", splits="keep")
        rows |= {asset: shock_errors(panel, asset) for asset in assets}
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(2))
    short_histories(odni.read_panel(DATA / "panels" / "stocks_sp500_ragged.csv.gz", splits="keep"))
