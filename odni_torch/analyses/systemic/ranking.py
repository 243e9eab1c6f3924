"""Every measure of every asset as tables: over all days, and within each window."""

import numpy as np
import pandas as pd
import torch

from odni_torch.analyses.systemic.amounts import Amounts
from odni_torch.analyses.systemic.balance_sheets import balance_sheets
from odni_torch.analyses.systemic.market_return import MarketReturn
from odni_torch.analyses.systemic.measures import TAIL_MEASURES, ranked_measures
from odni_torch.analyses.systemic.ranks import FIGURES
from odni_torch.analyses.systemic.srisk import ranked_shortfalls
from odni_torch.market import Market
from odni_torch.options.systemic import SystemicOptions


def ranking(
    market: Market,
    market_return: MarketReturn,
    weights: Amounts | None,
    liabilities: Amounts | None,
    options: SystemicOptions,
    window: int,
    step: int = 1,
) -> pd.DataFrame:
    """A row per asset and per window of `window` rows, by the window's last `date`.

    The last window ends on the last row, and the others `step` rows apart. No figure uses a later row than its date.
    """
    dates, assets, device = market.returns.index, market.returns.columns, market.device
    ends = np.arange(len(dates) - 1, window - 2, -step)[::-1].copy()
    y, system = market.y.mT, torch.tensor(market_return.values, device=device)
    failed = failed_on(market, weights, ends)

    first = int(ends[0]) + 1 - window
    windows = y[:, first:].unfold(1, window, step).transpose(0, 1), system[first:].unfold(0, window, step)
    tail = ranked_measures(*windows, torch.tensor(~failed, device=device), options, market.memory_bytes)
    measures, figures = list(TAIL_MEASURES), [tail.figures]

    sheets = None
    if weights is not None and liabilities is not None:
        sheets = balance_sheets(weights, liabilities, dates, ends, options.reporting_lag)
    if market_return.no_beta is None:
        rows, alive = (torch.tensor(each, device=device) for each in (ends, market.trading(ends) & ~failed))
        figures.append(
            ranked_shortfalls(
                y, system, market.meaning, rows, alive, tail.established, sheets, options, market.memory_bytes
            )
        )
        measures += ["lrmes"] if sheets is None else ["lrmes", "srisk"]

    index = pd.MultiIndex.from_product([dates[ends], assets], names=["date", "asset"])
    names = [measure + ending for measure in measures for ending in FIGURES]
    table = pd.DataFrame(torch.cat(figures, 2).cpu().numpy().reshape(len(index), -1), index, names)
    if sheets is not None:
        for name, column in sheets.beside(table["srisk"].to_numpy().reshape(failed.shape)).items():
            table[name] = column.ravel()
    days, established = (each.flatten().cpu().numpy() for each in (tail.days, tail.established))
    return table.assign(days=days, short_history=~established, failed=failed.ravel()).reset_index()


def with_whole_ranks(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with integer ranks, in each column where none is missing."""
    whole = [name for name in table if "_rank" in name and not table[name].hasnans]
    return table.astype(dict.fromkeys(whole, int)).reset_index(drop=True)


def failed_on(market: Market, weights: Amounts | None, rows: np.ndarray) -> np.ndarray:
    """``[row, asset]``: whose price or market value had dropped to 0 on each of these rows."""
    table = market.returns
    failed = np.zeros((len(rows), table.shape[1]), bool)
    if market.meaning.kind == "returns":
        wiped_out = table.to_numpy() <= -1
        failed |= wiped_out.any(0) & (rows[:, None] >= wiped_out.argmax(0))
    if not isinstance(table.index, pd.DatetimeIndex):
        return failed
    dates = table.index[rows].tz_localize(None)
    failures = pd.Series(market.dataset.failures, dtype=dates.dtype).reindex(table.columns)
    failed |= dates.to_numpy()[:, None] >= failures.to_numpy()
    if weights is not None and weights.is_dated:
        values = weights.table.loc[:, (weights.table == 0).any()].ffill()
        # Zeros before a listing are no failure.
        dropped = (values == 0) & (values.cummax() > 0)
        dropped = dropped.reindex(dates, method="ffill", fill_value=False)
        failed |= dropped.reindex(columns=table.columns, fill_value=False).to_numpy(bool)
    return failed
