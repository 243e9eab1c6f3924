"""`systemic`: from a table of returns to co-crash pairs, clusters and ranked measures."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.analyses.systemic.clusters import clusters_of, twins_of
from odni_torch.analyses.systemic.market_return import given_market, mean_market, split_market
from odni_torch.analyses.systemic.measures import MEASURES
from odni_torch.analyses.systemic.null_model import fit_null_model, tail_days
from odni_torch.analyses.systemic.pairs import model_bytes, odds_margin, score_pairs
from odni_torch.analyses.systemic.ranks import Ranked, ranked_measures
from odni_torch.analyses.systemic.result import Systemic
from odni_torch.data.calendars import row_unit
from odni_torch.data.dataset import as_dataset
from odni_torch.data.names import Weights
from odni_torch.data.notes import count, listing
from odni_torch.errors import require
from odni_torch.execution.chunks import chunk_size, require_memory
from odni_torch.execution.verbs import verb
from odni_torch.market import Market, Needs, as_text, prepare
from odni_torch.market.groups import Groups, group_of, unmatched
from odni_torch.options.systemic import SystemicOptions
from odni_torch.results import Provenance

_CPU_BYTES = 24 * 2**20
_OUTSIZED = 20


@verb(SystemicOptions)
def systemic(
    returns: Any,
    *,
    market: Any = None,
    weights: Weights | None = None,
    groups: Groups | None = None,
    group_column: str | None = None,
    tail: float = SystemicOptions.tail,
    side: str = SystemicOptions.side,
    fdr: float = SystemicOptions.fdr,
    level: float = SystemicOptions.level,
    window: int | None = SystemicOptions.window,
    step: int | None = SystemicOptions.step,
    resamples: int = SystemicOptions.resamples,
    seed: int = SystemicOptions.seed,
    min_events: int = SystemicOptions.min_events,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Systemic:
    """Find who crashes together beyond the market, who is systemic and who is exposed.

    Parameters
    ----------
    market
        The market that MES and CoVaR are taken against, if not the assets' mean: its returns, a file of its
        prices, or the name of a column of `returns`, which then leaves the analysis.
    weights
        Take the market as the mean with these weights, such as market values: a mapping, a Series or a file.
    groups
        Each asset's sector or country, as a mapping, a table or a file. Pairs are totalled between groups.
    group_column
        The column of that table or file to use, if not its sector column or else its first.

    Returns
    -------
    Systemic
        With `edges` for the pairs, `nodes` for the measures and their ranks, and `clusters`.

    Examples
    --------
    >>> screen = odni.systemic(odni.load_indices())
    >>> pairs, measures = screen.edges(), screen.nodes()
    """
    options = SystemicOptions.among(locals())
    require(market is None or weights is None, "market and weights both set the market. Give one of them.")
    require(
        groups is not None or group_column is None, "group_column picks a column of groups. Give groups too."
    )
    dataset, given = as_dataset(returns), None
    if market is not None:
        dataset, given = split_market(dataset, market)
    tails = (options.tail / 2, options.tail / 2)
    needs = Needs(analysis="a screen", tails=tails, tail_events=options.min_events, consecutive=True)
    checked = prepare(dataset, needs, device, memory)
    table = checked.returns
    _require_days(table.index, options)
    labels = None if groups is None else group_of(groups, table.columns, group_column)
    if given is None:
        market_return, provenance = mean_market(table, weights), checked.provenance
    else:
        market_return = given_market(given.returns, table.index, options.days_needed)
        provenance = Provenance.of(dataset, given, device=checked.y.device)

    pairs, tests = _co_crashes(checked, options)
    nodes, rolling = _measures(checked, market_return.values, options)
    nodes["cluster"] = clusters_of(pairs[pairs["q_value"] <= options.fdr], len(nodes), options.seed)
    problems = [*checked.problems, *market_return.problems, *(() if labels is None else unmatched(labels))]
    if tests.any() and not tests.all():
        problems.append(
            f"No pair was tested for {listing(table.columns[tests == 0])}: too few days to compare."
        )
    if len(unmeasured := nodes.loc[nodes[list(MEASURES)].isna().any(axis=1), "asset"]):
        problems.append(
            f"Measures are missing for {listing(unmeasured)}: they need {options.days_needed} days of returns "
            "that vary, beside the market's."
        )
    return Systemic(
        _pairs=pairs,
        _nodes=nodes,
        rolling=rolling,
        groups=labels,
        _twins=twins_of(pairs, table.to_numpy()),
        tested=int(tests.sum()) // 2,
        margin=odds_margin(len(nodes)),
        market=market_return.name,
        dates=table.index,
        unit=row_unit(table.index),
        set_aside=as_text(checked.set_aside),
        options=options,
        provenance=provenance,
        problems=tuple(problems),
        remarks=_remarks(nodes, table),
    )


def _require_days(dates: pd.Index, options: SystemicOptions) -> None:
    days = len(dates)
    require(
        dates.is_unique or not options.window,
        "two rows have one label, and windows go by it. Reset the index.",
    )
    require(
        days >= options.days_needed,
        f"{days} rows are too few: {options.min_events} tail days at level {options.level} need "
        f"{options.days_needed}. Give more rows, or a larger level.",
    )
    require(
        (options.window or 0) < days,
        f"window is {options.window}, and there are only {days:,} rows of returns. Give a shorter one.",
    )


def _co_crashes(market: Market, options: SystemicOptions) -> tuple[pd.DataFrame, np.ndarray]:
    """The tested pairs, by their assets' positions, and how many each asset is in."""
    days, assets = market.y.shape
    held, each = model_bytes(assets, days), 100 * days
    require_memory(held + max(each, 100 * assets), market.memory_bytes, f"A screen of {assets:,} assets")
    size = chunk_size(each, market.memory_bytes - held, market.y.device, "One asset's events", _CPU_BYTES)
    tails = tail_days(market.y if options.side == "lower" else -market.y, options.tail / 2, size)
    pairs, tests = score_pairs(tails, fit_null_model(tails, size), options.fdr, market.memory_bytes - held)
    table = pd.DataFrame({name: column.cpu().numpy() for name, column in pairs._asdict().items()})
    return table.astype(dict.fromkeys(("first", "second", "events"), np.int32)), tests.cpu().numpy()


def _measures(
    market: Market, market_return: np.ndarray, options: SystemicOptions
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """A row per asset over all days, and a row per window and asset if there is a window."""
    y, system = market.y.mT, torch.tensor(market_return, device=market.y.device)
    assets, dates = market.returns.columns.rename("asset"), market.returns.index
    nodes = _labelled(ranked_measures(y[None], system[None], options, market.memory_bytes), assets)
    if (window := options.window) is None:
        return nodes, None
    step = options.step or max(window // 10, 1)
    first = (len(dates) - window) % step
    windows = y[:, first:].unfold(1, window, step).transpose(0, 1)
    ranked = ranked_measures(windows, system[first:].unfold(0, window, step), options, market.memory_bytes)
    ends = dates[first + window - 1 :: step]
    rolling = _labelled(ranked, pd.MultiIndex.from_product([ends, assets], names=["date", "asset"]))
    return nodes, rolling


def _labelled(ranked: Ranked, index: pd.Index) -> pd.DataFrame:
    figures, days, established = (part.flatten(0, 1).cpu().numpy() for part in ranked)
    names = [measure + end for measure in MEASURES for end in ("", "_rank", "_rank_low", "_rank_high")]
    table = pd.DataFrame(figures.reshape(len(index), -1), index, names)
    table = table.assign(days=days, short_history=~established)
    if "date" in index.names:
        table = table.dropna(how="all", subset=list(MEASURES))
    whole = [name for name in names if "_rank" in name and not table[name].hasnans]
    return table.astype(dict.fromkeys(whole, int)).reset_index()


def _remarks(nodes: pd.DataFrame, returns: pd.DataFrame) -> tuple[str, ...]:
    remarks = []
    if len(short := nodes.loc[nodes["short_history"], "asset"]):
        remarks.append(
            "A short history gives extreme measures by chance, so it is ranked without pushing others down, and is "
            f"never named as a leader. That holds for {count(len(short), 'asset')}: {listing(short, 5)}."
        )
    values = returns.to_numpy()
    if len(stale := returns.columns[(values == 0).sum(0) > 0.25 * (values == values).sum(0)]):
        remarks.append(
            f"Over a quarter of the returns of {listing(stale, 5)} are exactly 0. The test of pairs skips those "
            "days and the next. The measures keep them, and may understate the losses."
        )
    sizes = np.nanmean(abs(values), 0)
    if len(outsized := returns.columns[sizes > _OUTSIZED * np.median(sizes)]):
        remarks.append(
            f"The returns of {listing(outsized, 5)} are over {_OUTSIZED} times the usual size, which decides the "
            "ranks. If they are in percent, divide them by 100."
        )
    return tuple(remarks)
