"""Links selected on the first rows and measured on the rest, as in the paper's Table 1."""

import pandas as pd
import torch
from torch import Tensor

from odni_torch.analyses.validation.selection import (
    mean_over,
    significant_links,
    top_links,
    weights_and_lifts,
)
from odni_torch.core.lifts import PairCounts, pair_counts
from odni_torch.core.tails import tail_events
from odni_torch.core.volatility import over_past_volatility
from odni_torch.core.weights import CHANNELS, without_diagonal
from odni_torch.errors import require
from odni_torch.market import Market
from odni_torch.network import Links
from odni_torch.network.pipeline import Pipeline
from odni_torch.network.selection import Rule
from odni_torch.options.infer import InferOptions


def training_rows(market: Market, options: InferOptions, split: float) -> int:
    rows = len(market.y)
    cut, needed = round(split * rows), max(market.needs.rows, options.lags[-1] + 1)
    require(
        min(cut, rows - cut) >= needed,
        f"a split of {split:g} leaves {cut} rows to select on and {rows - cut} to test on, and each part "
        f"needs {needed}. Give more rows, or move the split.",
    )
    return cut


def hold_out(
    market: Market, options: InferOptions, rule: Rule, cut: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The mean lifts after row `cut` by channel and selection, and each significant link's own."""
    whole = Pipeline.of(market, options, cut)
    y, controls = market.y[None], whole.controls
    training = Pipeline(
        options,
        whole.timing.rows(slice(cut)),
        market.memory_bytes,
        None if controls is None else controls[:, :cut],
    )
    links = training.links(y[:, :cut])
    chosen = {
        "top": top_links(weights_and_lifts(training.fit(y[:, :cut]))[0], rule),
        "fdr": significant_links(links, whole.timing.lags, options.fdr),
    }

    scaled, sides = over_past_volatility(y) if options.adaptive else y, options.fit_sides
    observed, timing = ~scaled[:, cut:].isnan(), whole.timing.rows(slice(cut, None))
    events = {
        "test": tail_events(scaled[:, cut:], *sides),
        "train": tail_events(scaled, *sides, cut)[:, cut:],
    }
    measured = {name: pair_counts(flags, observed, timing) for name, flags in events.items()}
    # A pair that could not have been selected at a lag has no place among all pairs.
    everyone = torch.arange(y.shape[-1], device=y.device)
    candidates = without_diagonal(timing.allowed(everyone, len(everyone)).transpose(0, 1))[None, :, None]
    candidates = candidates.expand_as(chosen["top"])
    tables = [
        _means(counts, mask, candidates).assign(selection=selection, thresholds=thresholds)
        for selection, mask in chosen.items()
        for thresholds, counts in measured.items()
    ]
    table = pd.concat(tables, ignore_index=True)
    table = table[["channel", "selection", "thresholds", *table.columns[1:-2]]]
    return table, _each_link(links, measured["test"], candidates, market, timing.lags)


def _means(counts: PairCounts, links: Tensor, candidates: Tensor) -> pd.DataFrame:
    lifts = counts.lift
    measurable = links & lifts.isfinite()
    columns = {
        "links": links.sum((1, 3, 4)),
        "baseline": mean_over(counts.rate.expand_as(lifts), measurable),
        "conditional": mean_over(counts.probability, measurable),
        "lift": mean_over(lifts, measurable),
        "share_above_one": mean_over((lifts > 1).double(), measurable),
        "all_pairs_lift": mean_over(lifts, candidates),
    }
    return pd.DataFrame(
        {"channel": list(CHANNELS)} | {name: column[0].tolist() for name, column in columns.items()}
    )


def _each_link(
    links: Links, later: PairCounts, candidates: Tensor, market: Market, lags: tuple[int, ...]
) -> pd.DataFrame:
    """Each link's later lift in its best channel, beside the median pair's, which half of all pairs beat."""
    target, source = links.selected[0].nonzero().unbind(-1)
    lag, channel = links.lag[0, target, source], links.channel[0, target, source]
    position = torch.searchsorted(lag.new_tensor(lags), lag)
    lifts, at = later.lift, (0, position, channel, target, source)
    usable = candidates & lifts.isfinite()
    typical = lifts.masked_fill(~usable, torch.nan)[0].flatten(-2).cpu().nanmedian(-1).values
    assets = market.returns.columns
    table = pd.DataFrame(
        {
            "source": assets[source.tolist()],
            "target": assets[target.tolist()],
            "channel": pd.Index(list(CHANNELS))[channel.tolist()],
            "lag": lag.cpu().numpy(),
            "training_q_value": links.q_value[0, target, source].cpu().numpy(),
            "exposures": later.exposed[at].long().cpu().numpy(),
            "events": later.followed[at].long().cpu().numpy(),
            "expected": (later.exposed * later.rate)[at].cpu().numpy(),
            "lift": lifts[at].cpu().numpy(),
            "median_pair_lift": typical[position.cpu(), channel.cpu()].numpy(),
        }
    )
    table["ahead"] = table["lift"] > table["median_pair_lift"]
    return table.sort_values("training_q_value", kind="stable", ignore_index=True)
