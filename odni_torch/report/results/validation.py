"""The report of a validation: its tests, then the network that they concern."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from odni_torch.analyses.validation import Validation
from odni_torch.analyses.validation.columns import COLUMNS, NULL_NAMES
from odni_torch.analyses.validation.verdicts import FAILED, HELD, LINK_LEVEL, UNCLEAR
from odni_torch.data.notes import count
from odni_torch.errors import require
from odni_torch.report import links, networks
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    RED,
    Axis,
    Chart,
    NoChart,
    Subplot,
    dots,
    rows,
    segments,
    upright,
)
from odni_torch.report.link_tables import CHANNEL, CHANNEL_NAMES, ENDS, about_channels
from odni_torch.report.page import Page, Table
from odni_torch.report.results import network
from odni_torch.report.rings import tally

_HEADINGS = {"fdr": "Channel links that are significant", "top": "Pairs of largest weight (the paper's rule)"}
_HELD = [
    "channel",
    "verdict",
    "score",
    "expected_score",
    "p_value",
    "exposures",
    "events",
    "lift",
    "median_pair_lift",
]
_HOLDOUT = ["selection", "channel", "links", "baseline", "conditional", "lift", "all_pairs_lift"]
_NULL = ["selection", "channel", "null", "links", "observed_lift", "null_lift", "p_value", "surrogates"]
_STABILITY = ["selection", "channel", "stability"]
_VERDICT_COLOURS = {HELD: BLUE, FAILED: RED, UNCLEAR: GREY}


def held_chart(result: Validation) -> Chart | NoChart:
    """Each link's score on the later dates, beside the one that its earlier strength would give."""
    if (table := result.held) is not None and "score" not in table:
        return _lift_of_each_link(result, table)
    if table is None or (shown := table.dropna(subset="score").head(links.MOST_ROWS)).empty:
        return NoChart("The earlier dates gave no link to try on the later ones.")
    y, score, expected = np.arange(len(shown)), shown["score"], shown["expected_score"]
    layers = [
        upright(-ndtri(LINK_LEVEL), len(shown)),
        segments(expected, y, score, y, colour=PALE),
        *dots(expected, y, name="If as strong as before", colour=GREY, hollow=True),
    ]
    for verdict, colour in _VERDICT_COLOURS.items():
        chosen = (shown["verdict"] == verdict).to_numpy()
        layers += dots(score[chosen], y[chosen], name=verdict.capitalize(), colour=colour)
    x = Axis("Score on the later dates, in standard errors")
    caption = (
        f"{_split(result)} A link held if the test that found it passes again, to the right of the dotted line. "
        f"The best supported come first: {tally(len(shown), len(table))}."
    )
    subplot = Subplot("", layers, x, links.link_rows(shown))
    return Chart("Did each link hold?", caption, [subplot], height=links.height(shown))


def _lift_of_each_link(result: Validation, table: pd.DataFrame) -> Chart | NoChart:
    """What a result can show that was stored without the retest."""
    if (shown := table.dropna(subset="lift").head(links.MOST_ROWS)).empty:
        return NoChart("The earlier dates gave no link to try on the later ones.")
    y = range(len(shown))
    layers = dots(shown["median_pair_lift"], y, name="The median pair", colour=GREY, hollow=True)
    layers += dots(shown["lift"], y, name="The link", colour=BLUE)
    subplot = Subplot("", layers, Axis("Lift on the later dates"), links.link_rows(shown))
    return Chart("Each link's later lift", _split(result), [subplot], height=links.height(shown))


def holdout_chart(result: Validation) -> Chart:
    """The links' mean lift on the later dates, beside all pairs'."""
    table = _holdout(result)
    series = [
        (table, "all_pairs_lift", {"name": "All pairs", "colour": GREY, "symbol": "square"}),
        (table, "lift", {"name": "Selected links", "colour": BLUE}),
    ]
    caption = f"{_split(result)} Shared volatility lifts all pairs, so only the gap counts. "
    return _lifts("Lift on the later dates, by channel", caption + about_channels(result.network), series)


def null_chart(result: Validation) -> Chart | NoChart:
    """The links' mean lift, beside that in each kind of null market."""
    if (null := result.null).empty:
        return NoChart("No null markets were drawn: surrogates is 0.")
    shuffled, flipped, fixed = (
        null[null["null"] == name] for name in ("shuffle", "sign_flip", "shuffle_fixed")
    )
    series = [
        (shuffled, "null_lift", {"name": NULL_NAMES["shuffle"], "colour": GREY, "symbol": "square"}),
        (flipped, "null_lift", {"name": NULL_NAMES["sign_flip"], "colour": ORANGE, "symbol": "diamond"}),
        (fixed, "observed_lift", {"name": "The real market", "colour": BLUE}),
    ]
    caption = (
        "Mean lift of links selected anew in each null market. Shuffling removes all dependence. Flipping each "
        "day's signs keeps shared volatility and removes only direction, so it is the harder test. "
        f"A market with no links counts as 1. {about_channels(result.network)}"
    )
    return _lifts("Lift against null markets", caption, series)


def _lifts(title: str, caption: str, series: list[tuple[pd.DataFrame, str, dict[str, Any]]]) -> Chart:
    """The last of `series` gives the number of links."""
    channels, subplots = pd.Index(list(CHANNEL_NAMES)), []
    top = 1.1 * np.nanmax([1, *(table[column].max() for table, column, _ in series)])
    for selection, heading in _HEADINGS.items():
        layers = [upright(1, 4)]
        for table, column, look in series:
            own = table[table["selection"] == selection].set_index("channel").reindex(channels)
            layers += dots(own[column], range(4), **look)
        counts = own["links"].fillna(0).astype(int)
        names = [f"{CHANNEL_NAMES[label]}: {count(number, 'link')}" for label, number in counts.items()]
        subplots.append(
            Subplot(heading, layers, Axis("Mean lift", (0, top)), rows(names), empty=not counts.any())
        )
    return Chart(title, caption, subplots, 2, 170)


def stability_chart(result: Validation) -> Chart | NoChart:
    """How often resamples select each link again."""
    table = result.stability.query("selection == 'fdr'")
    if table.empty:
        return NoChart("There are no links, or no resamples: bootstrap is 0.")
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


def returns_chart(result: Validation, returns: Any = None) -> Chart | NoChart:
    """The returns around the links. It needs `returns`, the table that was validated."""
    return links.returns_chart(result.network, returns)


def link_chart(result: Validation, source: Any = None, target: Any = None) -> Chart | NoChart:
    """The evidence for one link: the best supported, or the one from `source` to `target`."""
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
    untried = "They are links of the whole sample, with no test on dates that played no part in finding them."
    tables = [
        *([] if held is None else [_table("Each link on the later dates", held, _HELD, _split(result))]),
        Table("Links that were never tried", result.untried()[[*ENDS, "q_value"]], untried),
        _table("The later dates, by channel", holdout[holdout["links"] > 0], _HOLDOUT, _split(result)),
        _table("Against null markets", null.dropna(subset="p_value"), _NULL),
        _table("Stability", result.stability.sort_values("selection", kind="stable"), _STABILITY),
    ]
    return dataclasses.replace(
        whole,
        title="Are the links real?",
        tables=tables + whole.tables,
        columns=result.network.columns(),
        settings={"network": result.network.options},
        explorer_last=True,
    )


def _table(title: str, rows: pd.DataFrame, names: list[str], note: str = "") -> Table:
    """A table in the validation's own words, some of which differ from the network's for a column of that name."""
    columns = COLUMNS | {"channel": CHANNEL}
    return Table.of(title, rows, {name: columns[name] for name in names}, note)


def _holdout(result: Validation) -> pd.DataFrame:
    """With the later dates' own tail thresholds."""
    return result.holdout.query("thresholds == 'test'").sort_values("selection", kind="stable")


def _split(result: Validation) -> str:
    first = f"{result.options.split:.0%} of the {result.network.step.name}s"
    return f"Links are chosen on the first {first}, and measured on the rest."


def _rule(result: Validation, selection: str) -> networks.RuleKeywords:
    require(selection in _HEADINGS, f"selection {selection!r} is unknown. Use top or fdr.")
    return result.rules()[selection]
