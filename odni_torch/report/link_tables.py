"""A network's links as a page words them."""

from typing import Any

import pandas as pd

from odni_torch.data.notes import count
from odni_torch.network import Network
from odni_torch.network.transmission import ALL_MOVES, SIZE, TAILS, UNCLEAR
from odni_torch.options.infer import InferOptions
from odni_torch.report.charts import BLUE, CHANNEL_STYLES, GREY, INK, ORANGE, RED
from odni_torch.report.glossary import GLOSSARY
from odni_torch.report.tables import Column

ENDS = ["source", "target"]
CHANNEL_NAMES = {label: look["name"] for label, look in CHANNEL_STYLES.items()}
CHANNEL = Column("Channel", "The source's big move, then the target's.", words=CHANNEL_NAMES | {"any": "Any"})
TRANSMISSION_STYLES: dict[str, dict[str, Any]] = {
    TAILS: {"colour": RED, "dash": "solid", "name": "Tails: contagion"},
    ALL_MOVES: {"colour": BLUE, "dash": "solid", "name": "All moves"},
    SIZE: {"colour": ORANGE, "dash": "dash", "name": "Size, not direction"},
    UNCLEAR: {"colour": GREY, "dash": "dot", "name": "Unclear"},
}
# The style of a link whose pass-through is not known, as in a network that an earlier release stored.
UNMEASURED: dict[str, Any] = {"colour": INK, "dash": "solid", "name": "Link"}
LIFT = "how many times likelier the target's big move is after the source's"
# assets/evidence.js fills this in too.
SENTENCE = (
    "After {exposures} big {first}s in {source}, {target} had a big {then} {when} {events} times: {lift} times its "
    "usual rate. The count leaves out the times when {target} had just had a big {then} itself."
)
BEYOND_COUNTS = (
    "The test reads the target's whole move against its volatility at the time, so it can find a link that the "
    "plain count does not show."
)
CHANNEL_VIEWS = (
    "A link is shown in its best supported channel, and in any other that is significant on its own. A pair that "
    "is no link is in no channel here, though channels.csv may list it, as it tests the channels apart."
)


def link_columns(network: Network) -> dict[str, Column]:
    """The columns of a table of links, in order."""
    unit = network.unit
    return {
        "source": GLOSSARY["source"],
        "target": GLOSSARY["target"],
        "transmission": Column(
            "Transmission",
            "Tails: big moves pass on more than ordinary ones, which is contagion. All moves: ordinary ones pass "
            "on too, as when the target only catches up. Size: turbulence passes on, in no clear direction.",
        ),
        "pass_through": Column(
            "Pass-through",
            "The share of a big move in the source that reappears in the target: 0.5 means that a fall of 4% is "
            "followed by one of 2%, if the target has not yet moved.",
        ),
        "pass_through_ordinary": Column("On ordinary days", "The same share for all other moves."),
        "stronger_after": Column(
            "Stronger after", "Whether big falls or big rises are shown to pass on more, or neither."
        ),
        "q_value": GLOSSARY["q_value"],
        "lift": Column(
            "Lift", f"{LIFT.capitalize()} than on any {unit}. Shared volatility alone puts it above 1."
        ),
        "channels": Column(
            "Counted on",
            "The source's big move, then the target's. The counts and the lift are those of the first that is "
            "named. Naming one does not mean that the others are weaker.",
        ),
        "twins": Column("Near twins", "Other sources that would have predicted the target about as well."),
        "lag": Column(
            "Lag",
            f"How many {unit}s later the target moves. 0 is the same date, after the source's earlier close.",
        ),
        "exposures": Column(
            "Occasions",
            "The source's big moves, counting only those when the target had not just had its own.",
        ),
        "events": Column("Followed", "On how many of those occasions the target's big move followed."),
        "adjusted_lift": Column(
            "Adjusted lift", "The lift, against what volatility and the target's other sources predict."
        ),
        "weight": Column(
            "Weight",
            "The ODNI paper's trigger strength. It can be 0 for a real link whose source has a near twin.",
        ),
    }


def about_channels(network: Network) -> str:
    """What may be read into the numbers of links in the four channels."""
    about = "Each channel is tested on its own, so a link can pass in one and narrowly fail in another."
    sides = network.edges()["stronger_after"].dropna()
    if sides.empty:
        return f"{about} Unequal counts do not show that falls and rises differ."
    shown = [f"{side} in {number:,}" for side in ("falls", "rises") if (number := (sides == side).sum())]
    verdict = f"finds {' and '.join(shown)} of the" if shown else "finds neither in any of the"
    return (
        f"{about} Unequal counts therefore show no asymmetry. The direct test of which pass on more, falls or "
        f"rises, {verdict} {count(len(sides), 'link')}."
    )


def further_channels(network: Network, links: pd.DataFrame, fdr: float | None = None) -> pd.DataFrame:
    """The channels of `links` that are significant on their own, other than each link's best supported one."""
    tests = network.channel_edges(fdr=fdr or network.options.fdr)
    tests = tests.merge(links[[*ENDS, "channel"]], on=ENDS, suffixes=("", "_of_link"))
    return tests[tests["channel"] != tests.pop("channel_of_link")]


def with_channels(links: pd.DataFrame, further: pd.DataFrame) -> pd.DataFrame:
    """`links` with the column `channels`, which names all of a link's, and `several`."""
    named: dict[tuple[Any, Any], str] = {}
    for source, target, channel in further[[*ENDS, "channel"]].itertuples(index=False):
        named[source, target] = f"{named.get((source, target), '')}, {CHANNEL_NAMES[channel].lower()}"
    others = pd.Series(
        [named.get(ends, "") for ends in zip(*map(links.get, ENDS), strict=True)], links.index, str
    )
    return links.assign(
        channels=links["channel"].map(CHANNEL_NAMES).astype(str) + others, several=others != ""
    )


def shown_columns(network: Network, links: pd.DataFrame) -> dict[str, Column]:
    """Those of `link_columns` that say something about `links`."""
    return {
        name: column
        for name, column in link_columns(network).items()
        if name in links and links[name].notna().any()
    }


def recovered(links: pd.DataFrame, planted: pd.DataFrame) -> str:
    right = len(links.merge(planted[ENDS]))
    return f"Planted links found: {right} of {len(planted)}. False links: {len(links) - right}."


def tail_words(options: InferOptions, depth: float | None = None) -> str:
    """What counts as a big move."""
    upper, lower = (f"{100 * share:g}%" for share in options.sides(depth or options.fit_depth))
    text = (
        f"A big fall is among an asset's lowest {lower} of returns, and a big rise among its highest {upper}"
    )
    return text + ", in units of past volatility" * options.adaptive + "."
