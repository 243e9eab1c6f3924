"""A network's links as a page words them."""

from typing import Any

import pandas as pd

from odni_torch.data.notes import count
from odni_torch.network import Network
from odni_torch.network.columns import CHANNEL_NAMES
from odni_torch.network.transmission import ALL_MOVES, SIZE, TAILS, UNCLEAR
from odni_torch.options.infer import InferOptions
from odni_torch.report.charts import BLUE, GREY, INK, ORANGE, RED
from odni_torch.report.glossary import GLOSSARY
from odni_torch.report.tables import Column

ENDS = ["source", "target"]
CHANNEL = Column("Channel", "The source's big move, then the target's.", words=CHANNEL_NAMES | {"any": "Any"})
TRANSMISSION_STYLES: dict[str, dict[str, Any]] = {
    TAILS: {"colour": RED, "dash": "solid", "name": "Tails: contagion"},
    ALL_MOVES: {"colour": BLUE, "dash": "solid", "name": "All moves"},
    SIZE: {"colour": ORANGE, "dash": "dash", "name": "Size, not direction"},
    UNCLEAR: {"colour": GREY, "dash": "dot", "name": "Unclear"},
}
# The style of a link whose pass-through is not known, as in a network that an earlier release stored.
UNMEASURED: dict[str, Any] = {"colour": INK, "dash": "solid", "name": "Link"}
# assets/evidence.js fills this in too.
SENTENCE = (
    "After {exposures} big {first}s in {source}, {target} had a big {then} {when} {events} times: {lift} times its "
    "usual rate. The count leaves out the times when {target} had just had a big {then} itself."
)
BEYOND_COUNTS = (
    "The test reads the target's whole move against its volatility at the time, so it can find a link that the "
    "plain count does not show."
)


def about_channels(network: Network) -> str:
    """What may be read into the numbers of links in the four channels."""
    about = (
        "Each channel is tested on its own, so a link can pass in one and narrowly fail in another. "
        "Unequal counts do not show that falls and rises differ."
    )
    sides = network.edges()["stronger_after"].dropna()
    if sides.empty:
        return about
    shown = [f"{side} pass on more in {n:,}" for side in ("falls", "rises") if (n := (sides == side).sum())]
    verdict = f"that {' and '.join(shown)}" if shown else "neither to pass on more in any"
    return f"{about} A direct test finds {verdict} of the {count(len(sides), 'link')}."


def shown_columns(network: Network, links: pd.DataFrame) -> dict[str, Column]:
    """The columns of a table of links, in order, but for those that say nothing about these `links`."""
    columns = {name: GLOSSARY[name] for name in ENDS} | network.columns()
    return {name: column for name, column in columns.items() if name in links and links[name].notna().any()}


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
