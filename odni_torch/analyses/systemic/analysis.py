"""`systemic`: from a table of returns to co-crash pairs, clusters and ranked measures."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.analyses.systemic import cautions
from odni_torch.analyses.systemic.amounts import Amounts, is_file, read_amounts
from odni_torch.analyses.systemic.clusters import clusters_of, twins_of
from odni_torch.analyses.systemic.crash_model import crashes_of, fit_crash_model
from odni_torch.analyses.systemic.market_return import given_market, mean_market, split_market
from odni_torch.analyses.systemic.measures import TAIL_MEASURES
from odni_torch.analyses.systemic.pairs import model_bytes, odds_margin, score_pairs
from odni_torch.analyses.systemic.ranking import failed_on, ranking, with_whole_ranks
from odni_torch.analyses.systemic.result import Systemic
from odni_torch.data.dataset import Dataset, as_dataset
from odni_torch.errors import require
from odni_torch.execution.chunks import CACHE_BYTES, chunk_size, require_memory
from odni_torch.execution.verbs import verb
from odni_torch.market import Market, Needs, as_text, prepare
from odni_torch.market.groups import Groups, group_of, unmatched
from odni_torch.options.systemic import SystemicOptions
from odni_torch.results import Provenance


@verb(SystemicOptions)
def systemic(
    returns: Any,
    *,
    market: Any = None,
    weights: Any = None,
    liabilities: Any = None,
    groups: Groups | None = None,
    group_column: str | None = None,
    tail: float = SystemicOptions.tail,
    side: str = SystemicOptions.side,
    fdr: float = SystemicOptions.fdr,
    level: float = SystemicOptions.level,
    market_fall: float = SystemicOptions.market_fall,
    half_life: int = SystemicOptions.half_life,
    capital_ratio: float = SystemicOptions.capital_ratio,
    reporting_lag: int = SystemicOptions.reporting_lag,
    window: int | None = SystemicOptions.window,
    step: int | None = SystemicOptions.step,
    resamples: int = SystemicOptions.resamples,
    seed: int = SystemicOptions.seed,
    min_events: int = SystemicOptions.min_events,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Systemic:
    """Find who would lose most or lack capital in a crash, and who crashes together beyond the market.

    Parameters
    ----------
    market
        The market that the measures are taken against, if not the assets' mean: its returns, a file of its
        prices, or the name of a column of `returns`, which then leaves the analysis.
    weights
        Market values: a table by date, one figure a firm, or a file of either. Without `market`, they weight the
        assets' mean.
    liabilities
        Book liabilities, in the same forms and the same unit of money as `weights`. They add leverage and SRISK.
    groups
        Each asset's sector or country, as a mapping, a table or a file. Pairs are totalled between groups.
    group_column
        The column of that table or file to use, if not its sector column or else its first.

    Returns
    -------
    Systemic
        With `nodes` for the measures and their ranks, `edges` for the pairs, and `clusters`.

    Examples
    --------
    >>> screen = odni.systemic(odni.load_indices())
    >>> pairs, measures = screen.edges(), screen.nodes()
    """
    options = SystemicOptions.among(locals())
    _require_inputs_agree(options, market, weights, liabilities)
    require(
        groups is not None or group_column is None, "group_column picks a column of groups. Give groups too."
    )
    dataset, index = as_dataset(returns), None
    if market is not None:
        dataset, index = split_market(dataset, market)
    tails = (options.tail / 2, options.tail / 2)
    needs = Needs(analysis="a screen", tails=tails, tail_events=options.min_events, consecutive=True)
    whole = prepare(dataset, needs, device, memory)
    dates, assets = whole.returns.index, whole.returns.columns
    _require_days(dates, options)
    labels = None if groups is None else group_of(groups, assets, group_column, reading=dataset.reading)
    amounts = {
        what: read_amounts(given, dataset, assets, what)
        for what, given in {"weights": weights, "liabilities": liabilities}.items()
        if given is not None
    }
    require(
        not is_file(liabilities) or not amounts["weights"].table.equals(amounts["liabilities"].table),
        "weights and liabilities hold the same figures. Give each its own file, or head one column liabilities.",
    )

    sound = _without_doubtful_losses(whole)
    nodes, rolling, market_name, problems = _measures(sound, index, amounts, options)
    pairs, tests = _co_crashes(whole, options)
    nodes["cluster"] = clusters_of(pairs[pairs["q_value"] <= options.fdr], len(nodes), options.seed)
    problems += cautions.of_gaps(sound, nodes, tests, options) + cautions.of_amounts(amounts, dates, options)
    return Systemic(
        _pairs=pairs,
        _nodes=nodes,
        rolling=rolling,
        groups=labels,
        _twins=twins_of(pairs, whole.returns.to_numpy()),
        tested=int(tests.sum()) // 2,
        margin=odds_margin(len(nodes)),
        market=market_name,
        dates=dates,
        step=whole.clock.step,
        meaning=whole.meaning,
        set_aside=as_text(whole.set_aside),
        options=options,
        provenance=_provenance(whole, index, *(each.source for each in amounts.values())),
        problems=(*whole.problems, *problems, *(() if labels is None else unmatched(labels))),
        remarks=(*cautions.of_histories(whole, nodes), *whole.remarks),
    )


def _require_inputs_agree(options: SystemicOptions, market: Any, weights: Any, liabilities: Any) -> None:
    if liabilities is not None:
        require(weights is not None, "SRISK sets liabilities against market values. Give those as weights.")
        return
    options.refuse(("capital_ratio", "reporting_lag"), "without liabilities")
    require(
        market is None or weights is None,
        "market and weights both set the market. Give one of them, or add liabilities for SRISK.",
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


def _provenance(market: Market, *sides: Dataset | None) -> Provenance:
    """The provenance of the returns and of the side tables, with each input named once."""
    whole = Provenance.of(replace(market.dataset, controls=None), *filter(None, sides), device=market.device)
    return replace(whole, inputs=tuple({each["sha256"]: each for each in whole.inputs}.values()))


def _without_doubtful_losses(market: Market) -> Market:
    """`market` with no returns for the series whose losses are in doubt. One false jump moves no count of crashes."""
    doubts, assets = market.loss_doubts, market.returns.columns
    if not doubts:
        return market
    # Here a last price of 0 is a failure, which ends the firm's ranks and leaves its history sound.
    failed = assets[failed_on(market, None, np.array([len(market.returns) - 1]))[0]]
    doubts = {name: doubt for name, doubt in doubts.items() if name not in failed}
    returns = market.returns.mask(np.broadcast_to(assets.isin(list(doubts)), market.returns.shape))
    sound = replace(market, returns=returns, dataset=replace(market.dataset, loss_doubts=doubts))
    sound.require_sound_losses()
    return sound


def _measures(
    market: Market, index: Dataset | None, amounts: dict[str, Amounts], options: SystemicOptions
) -> tuple[pd.DataFrame, pd.DataFrame | None, str, list[str]]:
    """A row per asset; a row per window and asset, if there is a window; the market's name; and any problems."""
    weights, liabilities = amounts.get("weights"), amounts.get("liabilities")
    system = (
        mean_market(market.returns, market.meaning, weights) if index is None else given_market(index, market)
    )
    known = int(np.isfinite(system.values).sum())
    require(
        known >= options.days_needed,
        f"the market has a return on {known:,} of the assets' dates, and {options.days_needed} are needed. "
        f"Check {'the dates of weights' if index is None else 'its dates'}.",
    )
    problems = list(system.problems)
    if system.no_beta:
        require(
            liabilities is None, f"SRISK needs returns of the firms and the market, and {system.no_beta}."
        )
        options.refuse(("market_fall", "half_life"), f"here, since {system.no_beta}")
        if market.meaning.is_returns:
            problems.append(f"There is no LRMES: {system.no_beta}.")

    nodes = ranking(market, system, weights, liabilities, options, len(market.returns)).drop(columns="date")
    require(
        liabilities is None or nodes["srisk"].count(),
        "no firm has recent returns, a market value and liabilities on the last date. Check their names and dates.",
    )
    rolling = None
    if options.window is not None:
        step = options.step or max(options.window // 10, 1)
        rolling = ranking(market, system, weights, liabilities, options, options.window, step)
        is_ranked = rolling[[f"{measure}_rank" for measure in TAIL_MEASURES]].notna().any(axis=1)
        rolling = with_whole_ranks(rolling[is_ranked].drop(columns="failed"))
    return with_whole_ranks(nodes), rolling, system.name, problems


def _co_crashes(market: Market, options: SystemicOptions) -> tuple[pd.DataFrame, np.ndarray]:
    """The tested pairs, by their assets' positions, and how many each asset is in."""
    days, assets = market.y.shape
    held, each = model_bytes(assets, days), 100 * days
    require_memory(held + max(each, 100 * assets), market.memory_bytes, f"A screen of {assets:,} assets")
    spare = market.memory_bytes - held
    size = chunk_size(each, spare, market.device, "One asset's events", CACHE_BYTES)
    crashes = crashes_of(market.y if options.side == "lower" else -market.y, options.tail / 2, size)
    pairs, tests = score_pairs(crashes, fit_crash_model(crashes, size), options.fdr, spare)
    table = pd.DataFrame({name: column.cpu().numpy() for name, column in pairs._asdict().items()})
    return table.astype(dict.fromkeys(("first", "second", "events"), np.int32)), tests.cpu().numpy()
