"""What a screen must say of its input: what it could not measure, and what may mislead."""

import numpy as np
import pandas as pd

from odni_torch.analyses.systemic.amounts import Amounts
from odni_torch.analyses.systemic.balance_sheets import PLAUSIBLE_RATIOS
from odni_torch.analyses.systemic.measures import TAIL_MEASURES
from odni_torch.data.notes import count, label, listing
from odni_torch.market import Market
from odni_torch.options.systemic import SystemicOptions

_OUTSIZED = 20
_FRESH_MARKET_VALUE = pd.Timedelta(days=7)


def of_gaps(market: Market, nodes: pd.DataFrame, tests: np.ndarray, options: SystemicOptions) -> list[str]:
    """The assets that lack a test of their pairs, or a measure, and why."""
    assets, doubts = market.returns.columns, market.loss_doubts
    sentences = []
    if tests.any() and not tests.all():
        sentences.append(f"No pair was tested for {listing(assets[tests == 0])}: too few days to compare.")
    if doubts:
        causes = market.explain_doubts(doubts)
        sentences.append(f"No losses are given for {listing(doubts)}, nor counted in the market. {causes}")
    nodes = nodes[~assets.isin(list(doubts))]
    if len(unmeasured := nodes.loc[nodes[list(TAIL_MEASURES)].isna().any(axis=1), "asset"]):
        sentences.append(
            f"Measures are missing for {listing(unmeasured)}: they need {options.days_needed} days of returns "
            "that vary, beside the market's."
        )
    if "srisk" in nodes:
        left = nodes[nodes["srisk"].isna() & ~nodes["failed"]]
        for column, what in {
            "lrmes": "recent returns",
            "market_value": "market value",
            "liabilities": "liabilities",
        }.items():
            if len(lacking := left.loc[left[column].isna(), "asset"]):
                sentences.append(
                    f"SRISK and its total leave out {listing(lacking)}: no {what} on the last date."
                )
            left = left[left[column].notna()]
    return sentences


def of_amounts(amounts: dict[str, Amounts], dates: pd.Index, options: SystemicOptions) -> list[str]:
    """Market values and liabilities that fit no asset, or that do not follow the dates."""
    sentences = [
        f"The {what} of {listing(each.unknown)} fit no analysed asset, and are left out."
        for what, each in amounts.items()
        if each.unknown
    ]
    if "liabilities" not in amounts:
        return sentences
    if options.window and (undated := [what for what, each in amounts.items() if not each.is_dated]):
        sentences.append(
            f"The {' and '.join(undated)} have no dates, so SRISK over time applies the same figures to every "
            "window. Give tables by date for what was known at the time."
        )
    if amounts["weights"].is_dated:
        last = dates[-1].tz_localize(None)
        if last - (latest := amounts["weights"].table.loc[:last].index[-1]) > _FRESH_MARKET_VALUE:
            sentences.append(
                f"The latest market values are those of {label(latest)}. SRISK misses any fall since."
            )
    return sentences


def of_histories(market: Market, nodes: pd.DataFrame) -> list[str]:
    """The assets whose ranks should not be read as the others' are."""
    sentences = []
    if len(failed := nodes.loc[nodes["failed"], "asset"]):
        sentences.append(
            f"Not ranked, since the price or market value had dropped to 0: {listing(failed, 5)}."
        )
    if "leverage" in nodes and len(extreme := nodes.loc[nodes["leverage"] > PLAUSIBLE_RATIOS[1], "asset"]):
        sentences.append(
            f"Leverage is over {PLAUSIBLE_RATIOS[1]:g} for {listing(extreme, 5)}. Either the shares have lost nearly "
            "all their value, or the liabilities and the market value are in different units."
        )
    if len(short := nodes.loc[nodes["short_history"] & (nodes["days"] > 0), "asset"]):
        sentences.append(
            "A short history gives extreme losses by chance, so it is ranked without pushing others down, and is "
            f"never named as losing most. That holds for {count(len(short), 'asset')}: {listing(short, 5)}."
        )
    values, assets = market.returns.to_numpy(), market.returns.columns
    seen = np.isfinite(values)
    days = seen.sum(0)
    if len(stale := assets[(values == 0).sum(0) > 0.25 * days]):
        sentences.append(
            f"Over a quarter of the returns of {listing(stale, 5)} are exactly 0. The test of pairs skips those "
            "days and the next. The measures keep them, and may understate the losses."
        )
    sizes = abs(values).sum(0, where=seen) / days
    if len(outsized := assets[sizes > _OUTSIZED * np.median(sizes)]):
        sentences.append(
            f"The returns of {listing(outsized, 5)} are over {_OUTSIZED} times the usual size, which decides the "
            "ranks. If they are in percent, divide them by 100."
        )
    return sentences
