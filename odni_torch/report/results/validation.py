"""The report of a validation: its tests, then the network that they concern."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.errors import require
from odni_torch.network import words
from odni_torch.report import links, networks
from odni_torch.report.charts import (
    BLUE,
    CHANNEL_STYLES,
    GREY,
    INK,
    ORANGE,
    Axis,
    Chart,
    Layer,
    Panel,
    dots,
    rows,
    short,
    upright,
)
from odni_torch.report.page import Page, Table
from odni_torch.report.results import network
from odni_torch.report.rings import tally
from odni_torch.validation import Validation

_SELECTIONS = {
    "fdr": "Links at the false discovery rate",
    "top": "Links of largest weight (the paper's rule)",
}


def holdout_chart(result: Validation) -> Chart:
    table = result.holdout[result.holdout["thresholds"] == "test"]
    marks = [
        (table, "all_pairs_lift", {"name": "All pairs", "colour": GREY, "symbol": "square"}),
        (table, "lift", {"name": "Selected links", "colour": BLUE}),
    ]
    caption = (
        f"Links are selected on the first {result.settings.split:.0%} of the rows and measured on the rest, with that "
        "period's own tail thresholds. Shared volatility lifts all pairs, so only the gap is owed to the selection."
    )
    return _lifts("Lift on held-out rows", caption, marks)


def null_chart(result: Validation) -> Chart | None:
    """No null markets were drawn: surrogates is 0."""
    if result.null.empty:
        return None
    shuffled, flipped = (result.null[result.null["null"] == name] for name in ("shuffle", "sign_flip"))
    marks = [
        (shuffled, "null_lift", {"name": "Shuffled returns", "colour": GREY, "symbol": "square"}),
        (flipped, "null_lift", {"name": "Flipped signs", "colour": ORANGE, "symbol": "diamond"}),
        (
            result.null[result.null["null"] == "shuffle_fixed"],
            "observed_lift",
            {"name": "Observed", "colour": BLUE},
        ),
    ]
    caption = (
        "Mean lift of links selected anew in each null market. Shuffling removes all dependence. Flipping each day's "
        "signs keeps shared volatility and removes only direction, so it is the harder test. "
        "A market with no links counts as 1."
    )
    return _lifts("Lift against null markets", caption, marks)


def _lifts(title: str, caption: str, marks: list[tuple[pd.DataFrame, str, dict[str, Any]]]) -> Chart:
    channels, panels = pd.Index(list(CHANNEL_STYLES)), []
    top = 1.1 * np.nanmax([1, *(table[column].max() for table, column, _ in marks)])
    for selection, heading in _SELECTIONS.items():
        layers, counts = [upright(1, 4)], pd.Series(0, channels)
        for table, column, look in marks:
            own = table[table["selection"] == selection].set_index("channel").reindex(channels)
            layers += dots(own[column], range(4), **look)
            counts = own["links"].fillna(0)
        names = [f"{CHANNEL_STYLES[label]['name']} ({count:,.0f})" for label, count in counts.items()]
        panels.append(Panel(heading, layers, Axis("Mean lift", (0, top)), rows(names, "Channel (links)")))
    return Chart(title, caption, panels, 2, 170)


def stability_chart(result: Validation) -> Chart | None:
    """There are no links, or no resamples: bootstrap is 0."""
    table = result.stability[result.stability["selection"] == "fdr"]
    shown = result.network.edges().head(25)[["source", "target"]].merge(table)
    if shown.empty:
        return None
    names = [f"{short(a)} → {short(b)}" for a, b in zip(shown["source"], shown["target"], strict=True)]
    layers: list[Layer] = dots(
        shown["stability"], range(len(shown)), 0, shown["stability"], colour=INK, size=6
    )
    x = Axis("Resamples in which the link is selected again", (0, 1.02), percent=True)
    caption = (
        f"The best supported come first: {tally(len(shown), len(table))}, "
        f"in {result.settings.bootstrap:,} block-bootstrap resamples."
    )
    panel = Panel("", layers, x, rows(names, "Link", 44))
    return Chart("How stable each link is", caption, [panel], height=70 + 13 * len(shown))


def channels_chart(result: Validation, selection: str = "top") -> Chart:
    return networks.channels_chart(result.network, rule=_rule(result, selection))


def degrees_chart(result: Validation, selection: str = "top") -> Chart:
    return networks.channel_degrees_chart(result.network, _rule(result, selection))


def _rule(result: Validation, selection: str) -> networks.Rule:
    require(selection in _SELECTIONS, f"selection {selection!r} is unknown. Use top or fdr.")
    return result.top_rule if selection == "top" else None


def returns_chart(result: Validation, returns: Any = None) -> Chart | None:
    """It needs returns=, the table that was validated."""
    return links.returns_chart(result.network, returns)


def link_chart(result: Validation, source: Any = None, target: Any = None) -> Chart | None:
    """The network has no links: name a pair with source= and target=."""
    return links.link_chart(result.network, source, target)


FIGURES = {
    "holdout": holdout_chart,
    "null": null_chart,
    "stability": stability_chart,
    "network": lambda result: networks.network_chart(result.network),
    "channels": channels_chart,
    "channel_degrees": degrees_chart,
    "link": link_chart,
    "returns": returns_chart,
}


def page(result: Validation, health: pd.DataFrame | None = None) -> Page:
    base, summary = network.page(result.network, health=health), result.summary()
    top = words.selection(result.network._rule(result.top_rule)).split(", with")[0]
    verdicts = [
        _verdict(summary[summary["selection"] == name], which)
        for name, which in (("fdr", "at the false discovery rate"), ("top", top))
    ]
    tables = [
        Table(
            "Tests at a glance", summary, "p_shuffle tests for any dependence, and p_sign_flip for direction."
        ),
        Table("Hold-out test", result.holdout, "thresholds says which period's quantiles define an event."),
        Table(
            "Null markets",
            result.null,
            "A null that ends in _fixed keeps the observed links, as the paper does.",
        ),
        Table("Stability", result.stability),
    ]
    return dataclasses.replace(
        base,
        title="Validation of a tail-trigger network",
        finding=[*base.finding[:2], *verdicts, links.tail_words(result.network.options)],
        unseen=["network"],
        tables=tables + base.tables,
        record={**base.record, "validation": dataclasses.asdict(result.settings) | result.top_rule},
    )


def _verdict(table: pd.DataFrame, which: str) -> str:
    table = table.dropna(subset="lift")
    if table.empty:
        return f"The earlier rows gave no channel links {which}, so there are none to test on held-out rows."
    lift, everyone = (np.average(table[name], weights=table["links"]) for name in ("lift", "all_pairs_lift"))
    ahead = (table["lift"] > table["all_pairs_lift"]).sum()
    return (
        f"On held-out rows, the {table['links'].sum():,} channel links selected {which} have a mean lift of "
        f"{lift:.2f}, against {everyone:.2f} for all pairs. They are ahead in {ahead} of {len(table)} channels."
    )
