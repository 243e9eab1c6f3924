"""Links selected on the first rows and measured on the rest: by lift, as in the paper's Table 1, and by test."""

from dataclasses import replace

import pandas as pd
import torch
from torch import Tensor

from odni_torch.analyses.validation.retest import Period, retest
from odni_torch.analyses.validation.selection import (
    mean_over,
    significant_links,
    top_links,
    weights_and_lifts,
)
from odni_torch.analyses.validation.verdicts import judge_links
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
    """How many rows the links are selected on. Both parts must have enough for the tails."""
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
    """The mean lifts after row `cut` by channel and selection, and the retest of each significant link."""
    whole, y = Pipeline.of(market, options, cut), market.y[None]
    earlier, later = (_period(y, whole, rows) for rows in (slice(cut), slice(cut, None)))
    encoded = earlier.pipeline.encode(earlier.y)
    links = earlier.pipeline.links(earlier.y, encoded)
    chosen = {
        "top": top_links(weights_and_lifts(earlier.pipeline.fit(earlier.y, encoded))[0], rule),
        "fdr": significant_links(links, whole.timing.lags, options.fdr),
    }

    scaled, sides = over_past_volatility(y) if options.adaptive else y, options.fit_sides
    observed, timing = ~scaled.isnan(), later.pipeline.timing
    events = {
        "test": tail_events(scaled[:, cut:], *sides),
        "train": tail_events(scaled, *sides, cut)[:, cut:],
    }
    measured = {name: pair_counts(flags, observed[:, cut:], timing) for name, flags in events.items()}
    training = pair_counts(*encoded, earlier.pipeline.timing)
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
    held = _each_link(
        links, (earlier, later), (training, measured["test"]), candidates, market.returns.columns
    )
    return table, held


def _period(y: Tensor, whole: Pipeline, rows: slice) -> Period:
    controls = None if whole.controls is None else whole.controls[:, rows]
    return Period(y[:, rows], replace(whole, timing=whole.timing.rows(rows), controls=controls))


def _means(counts: PairCounts, links: Tensor, candidates: Tensor) -> pd.DataFrame:
    """A row per channel, with means over its `links`."""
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
    links: Links,
    periods: tuple[Period, Period],
    counts: tuple[PairCounts, PairCounts],
    candidates: Tensor,
    assets: pd.Index,
) -> pd.DataFrame:
    """Each link's verdict, and its later lift in its best channel beside the median pair's."""
    target, source = links.selected[0].nonzero().unbind(-1)
    lag, channel = links.lag[0, target, source], links.channel[0, target, source]
    position = torch.searchsorted(lag.new_tensor(periods[0].pipeline.timing.lags), lag)
    (training, later), at = counts, (0, position, channel, target, source)
    share = later.exposed[at] / training.exposed[at].clamp(min=1)
    training_score, score = retest(*periods, target, source).numpy().T

    lifts = later.lift
    usable = candidates & lifts.isfinite()
    typical = lifts.masked_fill(~usable, torch.nan)[0].flatten(-2).cpu().nanmedian(-1).values
    table = pd.DataFrame(
        {
            "source": assets[source.tolist()],
            "target": assets[target.tolist()],
            "channel": pd.Index(list(CHANNELS))[channel.tolist()],
            "lag": lag.cpu().numpy(),
            "training_q_value": links.q_value[0, target, source].cpu().numpy(),
            **judge_links(training_score, score, share.cpu().numpy()),
            "exposures": later.exposed[at].long().cpu().numpy(),
            "events": later.followed[at].long().cpu().numpy(),
            "expected": (later.exposed * later.rate)[at].cpu().numpy(),
            "lift": lifts[at].cpu().numpy(),
            "median_pair_lift": typical[position.cpu(), channel.cpu()].numpy(),
        }
    )
    table["ahead"] = table["lift"] > table["median_pair_lift"]
    return table.sort_values("training_q_value", kind="stable", ignore_index=True)
