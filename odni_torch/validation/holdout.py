"""The hold-out test of the paper's Table 1."""

import pandas as pd
import torch

from odni_torch.core.tails import tail_events
from odni_torch.core.volatility import over_past_volatility
from odni_torch.core.weights import CHANNELS, without_diagonal
from odni_torch.errors import require
from odni_torch.network.panel import Market
from odni_torch.validation.selection import Selector, conditionals, mean_over


def holdout_table(market: Market, selector: Selector, split: float) -> pd.DataFrame:
    """Select links on the first rows, and measure their lift on the rest."""
    options, y = selector.options, market.y[None]
    cut = round(split * y.shape[1])
    needed = max(options.rows_needed, options.lags[-1] + 1)
    require(
        min(cut, y.shape[1] - cut) >= needed,
        f"a split of {split:g} leaves {cut} rows to select on and {y.shape[1] - cut} to test on, and each part "
        f"needs {needed}. Give more rows, or move the split.",
    )
    train = Selector(options, market.timing.rows(slice(cut)), selector.budget)
    controls = market.features(cut)
    chosen = {
        "top": train.top(y[:, :cut])[0],
        "fdr": train.fdr(y[:, :cut], None if controls is None else controls[:, :cut])[0],
    }

    scaled, sides = over_past_volatility(y) if options.adaptive else y, options.sides(options.fit_depth)
    events = {
        "test": tail_events(scaled[:, cut:], *sides),
        "train": tail_events(scaled, *sides, cut)[:, cut:],
    }
    tables = []
    for thresholds, flags in events.items():
        chance, rate = conditionals(flags, ~scaled[:, cut:].isnan(), market.timing.rows(slice(cut, None)))
        lift = chance / rate
        for selection, links in chosen.items():
            columns = {
                "links": links.sum((1, 3, 4)),
                "baseline": mean_over(rate, links & lift.isfinite()),
                "conditional": mean_over(chance, links & lift.isfinite()),
                "lift": mean_over(lift, links),
                "share_above_one": mean_over(
                    torch.where(lift.isfinite(), (lift > 1).double(), torch.nan), links
                ),
                "all_pairs_lift": mean_over(lift, without_diagonal(torch.ones_like(links))),
            }
            labels = {"channel": list(CHANNELS), "selection": selection, "thresholds": thresholds}
            tables.append(
                pd.DataFrame(labels | {name: column[0].tolist() for name, column in columns.items()})
            )
    return pd.concat(tables).sort_values("selection", ascending=False, kind="stable", ignore_index=True)
