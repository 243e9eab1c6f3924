"""The report of a validation: its tests, then the network that they concern."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.validation import Validation
from odni_torch.errors import require
from odni_torch.report import links, networks
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Axis,
    Chart,
    Subplot,
    dots,
    rows,
    segments,
    upright,
)
from odni_torch.report.link_tables import CHANNEL, CHANNEL_NAMES, ENDS, tail_words
from odni_torch.report.page import Column, Page, Table, sentences
from odni_torch.report.results import network
from odni_torch.report.rings import tally

_SELECTIONS = {"fdr": "Significant", "top": "Largest weight"}
_HEADINGS = {"fdr": "Channel links that are significant", "top": "Pairs of largest weight (the paper's rule)"}
_APART = "Each channel is tested on its own here, so its count can differ from the explorer's."
_NULLS = {
    "shuffle": "Shuffled days",
    "sign_flip": "Flipped signs",
    "shuffle_fixed": "Shuffled days, same links",
    "sign_flip_fixed": "Flipped signs, same links",
}
_WHICH = {
    "selection": Column(
        "Selection", "Significant pairs, or those of largest weight as in the ODNI paper.", words=_SELECTIONS
    ),
    "channel": CHANNEL,
}
_HELD = {
    "channel": CHANNEL,
    "exposures": Column("Source's big moves", "On the later dates, while the target was quiet."),
    "events": Column("Followed", "How many of those the target's big move followed."),
    "lift": Column("Later lift", "The lift on the later dates, which played no part in choosing the link."),
    "median_pair_lift": Column("Median pair's lift", "The later lift that half of all pairs beat."),
    "ahead": Column("Ahead"),
}
_HOLDOUT = _WHICH | {
    "links": Column("Links"),
    "baseline": Column("Usual probability", "Of the target's big move, on any later date.", percent=True),
    "conditional": Column(
        "Probability after the source", "Of the target's big move, after the source's.", percent=True
    ),
    "lift": _HELD["lift"],
    "all_pairs_lift": Column(
        "All pairs' lift", "The mean of every pair. Only the excess over it is owed to the links."
    ),
}
_NULL = _WHICH | {
    "null": Column(
        "Null market",
        "A copy of the market with the links destroyed. Shuffling removes all dependence; flipping signs removes "
        "only direction. Links are chosen anew in each market, unless it keeps the same links as the paper does.",
        words=_NULLS,
    ),
    "links": Column("Links"),
    "observed_lift": Column("Real lift"),
    "null_lift": Column("Null lift"),
    "p_value": Column("p-value", "At least 1 in one more than the number of null markets."),
    "surrogates": Column("Markets"),
}
_STABILITY = _WHICH | {
    "stability": Column(
        "Found again", "The share of resamples in which the link is chosen again.", percent=True
    )
}


def held_chart(result: Validation) -> Chart | None:
    """The earlier dates gave no link to try on the later ones."""
    table = result.held
    if table is None or (shown := table.dropna(subset="lift").head(links.MOST_ROWS)).empty:
        return None
    y, lift, median = range(len(shown)), shown["lift"], shown["median_pair_lift"]
    layers = [
        upright(1, len(shown)),
        segments(median, y, lift, y, colour=GREY),
        *dots(median, y, name="The median pair", colour=GREY, hollow=True),
        *dots(lift, y, name="The link", colour=BLUE),
    ]
    x = Axis("Lift on the later dates", (0, 1.08 * np.nanmax([1, *lift, *median])))
    caption = (
        f"{_split(result)} A link held if it lies to the right of the median pair. "
        f"The best supported come first: {tally(len(shown), len(table))}."
    )
    subplot = Subplot("", layers, x, links.link_rows(shown))
    return Chart("Did each link hold?", caption, [subplot], height=links.height(shown))


def holdout_chart(result: Validation) -> Chart:
    table = _holdout(result)
    marks = [
        (table, "all_pairs_lift", {"name": "All pairs", "colour": GREY, "symbol": "square"}),
        (table, "lift", {"name": "Selected links", "colour": BLUE}),
    ]
    caption = f"{_split(result)} Shared volatility lifts all pairs, so only the gap counts. {_APART}"
    return _lifts("Lift on the later dates, by channel", caption, marks)


def null_chart(result: Validation) -> Chart | None:
    """No null markets were drawn: surrogates is 0."""
    if (null := result.null).empty:
        return None
    shuffled, flipped, fixed = (
        null[null["null"] == name] for name in ("shuffle", "sign_flip", "shuffle_fixed")
    )
    marks = [
        (shuffled, "null_lift", {"name": _NULLS["shuffle"], "colour": GREY, "symbol": "square"}),
        (flipped, "null_lift", {"name": _NULLS["sign_flip"], "colour": ORANGE, "symbol": "diamond"}),
        (fixed, "observed_lift", {"name": "The real market", "colour": BLUE}),
    ]
    caption = (
        "Mean lift of links selected anew in each null market. Shuffling removes all dependence. Flipping each "
        "day's signs keeps shared volatility and removes only direction, so it is the harder test. "
        f"A market with no links counts as 1. {_APART}"
    )
    return _lifts("Lift against null markets", caption, marks)


def _lifts(title: str, caption: str, marks: list[tuple[pd.DataFrame, str, dict[str, Any]]]) -> Chart:
    """The last of `marks` gives the number of links."""
    channels, subplots = pd.Index(list(CHANNEL_NAMES)), []
    top = 1.1 * np.nanmax([1, *(table[column].max() for table, column, _ in marks)])
    for selection, heading in _HEADINGS.items():
        layers, counts = [upright(1, 4)], pd.Series(0, channels)
        for table, column, look in marks:
            own = table[table["selection"] == selection].set_index("channel").reindex(channels)
            layers += dots(own[column], range(4), **look)
            counts = own["links"].fillna(0).astype(int)
        names = [f"{CHANNEL_NAMES[label]}: {tally(count, count)}" for label, count in counts.items()]
        subplots.append(
            Subplot(heading, layers, Axis("Mean lift", (0, top)), rows(names), empty=not counts.any())
        )
    return Chart(title, caption, subplots, 2, 170)


def stability_chart(result: Validation) -> Chart | None:
    """There are no links, or no resamples: bootstrap is 0."""
    table = result.stability.query("selection == 'fdr'")
    if table.empty:
        return None
    shown = result.network.edges().head(links.MOST_ROWS)[ENDS].merge(table)
    layers = dots(shown["stability"], range(len(shown)), 0, shown["stability"], colour=INK, size=6)
    x = Axis("Resamples in which the link is found again", (0, 1.02), percent=True)
    caption = (
        f"The history is redrawn {result.options.bootstrap:,} times from blocks of its own dates. "
        f"The best supported come first: {tally(len(shown), len(table))}."
    )
    subplot = Subplot("", layers, x, links.link_rows(shown))
    return Chart("How stable each link is", caption, [subplot], height=links.height(shown))


def channels_chart(result: Validation, selection: str = "top") -> Chart:
    return networks.channels_chart(result.network, rule=_rule(result, selection))


def degrees_chart(result: Validation, selection: str = "top") -> Chart:
    return networks.channel_degrees_chart(result.network, _rule(result, selection))


def returns_chart(result: Validation, returns: Any = None) -> Chart | None:
    """It needs returns=, the table that was validated."""
    return links.returns_chart(result.network, returns)


def link_chart(result: Validation, source: Any = None, target: Any = None) -> Chart | None:
    """The network has no links: name a pair with source= and target=."""
    return links.link_chart(result.network, source, target)


FIGURES = {
    "holdout": holdout_chart,
    "held": held_chart,
    "null": null_chart,
    "stability": stability_chart,
    "network": lambda result: networks.network_chart(result.network),
    "channels": channels_chart,
    "channel_degrees": degrees_chart,
    "link": link_chart,
    "returns": returns_chart,
}


def page(result: Validation) -> Page:
    whole, held, holdout = network.page(result.network), result.held, _holdout(result)
    null = result.null.sort_values("selection", kind="stable")
    tables = [
        *([] if held is None else [Table.of("Each link on the later dates", held, _HELD, _split(result))]),
        Table.of("The later dates, by channel", holdout[holdout["links"] > 0], _HOLDOUT, _split(result)),
        Table.of("Against null markets", null.dropna(subset="p_value"), _NULL),
        Table.of("Stability", result.stability.sort_values("selection", kind="stable"), _STABILITY),
    ]
    return dataclasses.replace(
        whole,
        title="Are the links real?",
        finding=[
            *sentences(result.finding()),
            f"On the whole sample: {whole.finding[0]} {tail_words(result.network.options)}",
        ],
        tables=tables + whole.tables,
        settings={"network": result.network.options},
        explorer_last=True,
    )


def _holdout(result: Validation) -> pd.DataFrame:
    """With the later dates' own tail thresholds."""
    return result.holdout.query("thresholds == 'test'").sort_values("selection", kind="stable")


def _split(result: Validation) -> str:
    first = f"{result.options.split:.0%} of the {result.network.unit}s"
    return f"Links are chosen on the first {first}, and measured on the rest."


def _rule(result: Validation, selection: str) -> networks.RuleKeywords:
    require(selection in _SELECTIONS, f"selection {selection!r} is unknown. Use top or fdr.")
    return result.rules()[selection]
