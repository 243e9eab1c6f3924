"""Links up close: their pass-through and lifts, one link's evidence, and the returns with their big moves."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.frames import as_numbers
from odni_torch.data.names import locate
from odni_torch.errors import require
from odni_torch.network import Network
from odni_torch.network.words import CATCHING_UP, catches_up, later, reading
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    MOVES,
    PALE,
    RED,
    Axis,
    Chart,
    Layer,
    NoChart,
    Subplot,
    dots,
    rows,
    segments,
    series,
    short,
    times,
    upright,
)
from odni_torch.report.link_tables import BEYOND_COUNTS, SENTENCE, tail_words
from odni_torch.report.rings import tally

MOST_ROWS = 25
_STRETCH, _MOST_MARKS = 60, 1500


def pass_through_chart(network: Network) -> Chart | NoChart:
    """Each link's pass-through after big moves and after ordinary ones."""
    links = network.edges()
    if (shown := links.dropna(subset="transmission").head(MOST_ROWS)).empty:
        return NoChart("The network has no links, or was stored without their pass-through.")
    looks = {
        "pass_through": {"name": "Big moves", "colour": RED, "symbol": "diamond"},
        "pass_through_ordinary": {"name": "Ordinary moves", "colour": BLUE},
    }
    caption = (
        f"The share of the source's move that reappears in the target, for {tally(len(shown), len(links))}, the "
        "best supported first: 0.5 means that a fall of 1% is followed by one of 0.5%. Bars are 95% intervals. "
        "A link is contagion, and marked tails, only if big moves pass on more than ordinary ones explain. "
        f"{tail_words(network.options)}"
    )
    if catches_up(shown).any():
        caption += f" Where all moves pass on, beware: {CATCHING_UP}."
    names = [f"{name}: {kind}" for name, kind in zip(_arrows(shown), shown["transmission"], strict=True)]
    return two_pass_throughs("How much each link passes on", caption, shown, looks, rows(names, most=72))


def two_pass_throughs(
    title: str, caption: str, pairs: pd.DataFrame, looks: Mapping[str, Mapping[str, Any]], names: Axis
) -> Chart:
    """A row per pair, with the two columns that `looks` names one above the other, each with its interval."""
    layers = [upright(0, len(pairs))]
    for (column, look), offset in zip(looks.items(), (-0.17, 0.17), strict=True):
        low, high = pairs[f"{column}_low"], pairs[f"{column}_high"]
        layers += dots(pairs[column], np.arange(len(pairs)) + offset, low, high, size=6, **look)
    subplot = Subplot("", layers, Axis("Pass-through"), names)
    return Chart(title, caption, [subplot], height=60 + 22 * len(pairs))


def lifts_chart(network: Network) -> Chart | NoChart:
    """Each link's lift, with its interval."""
    links = network.edges()
    if (shown := links.head(MOST_ROWS)).empty:
        return NoChart("The network has no links.")
    y = range(len(shown))
    layers = [
        upright(1, len(shown)),
        *dots(shown["lift"], y, shown["lift_low"], shown["lift_high"], colour=BLUE),
    ]
    x = Axis("Lift: times the target's usual rate", (0, 1.05 * np.nanmax([1, *shown["lift_high"]])))
    caption = (
        f"How many times likelier the target's big move is after the source's, for {tally(len(shown), len(links))}, "
        "the best supported first. Bars are 95% intervals. The dotted line is no effect, but shared volatility "
        "alone puts most pairs above it."
    )
    if (shown["lift_low"] <= 1).any():
        caption += f" {BEYOND_COUNTS}"
    return Chart(
        "How often big moves follow",
        caption,
        [Subplot("", layers, x, link_rows(shown))],
        height=height(shown),
    )


def group_links_chart(network: Network) -> Chart | NoChart:
    """The pooled lift of each link between groups."""
    tested = network.group_links()
    if tested is None or (found := tested[tested["selected"]]).empty:
        return NoChart("It needs a link between groups, which infer tests when it is given groups=.")
    shown = found.head(MOST_ROWS)
    layers = [upright(1, len(shown)), *dots(shown["lift"], range(len(shown)), 1, shown["lift"], colour=BLUE)]
    caption = (
        "How often big moves in the second group followed those in the first, over what the second's own volatility "
        f"predicts, for {tally(len(shown), len(found))}. All members are pooled, so a small lift can be significant."
    )
    subplot = Subplot("", layers, Axis("Pooled lift"), link_rows(shown))
    return Chart("Links between groups", caption, [subplot], height=height(shown))


def link_rows(links: pd.DataFrame) -> Axis:
    """An axis with a row per link."""
    return rows(_arrows(links), most=60)


def _arrows(links: pd.DataFrame) -> list[str]:
    return [f"{short(link.source, 28)} → {short(link.target, 28)}" for link in links.itertuples()]


def height(links: pd.DataFrame) -> float:
    return 60 + 15 * len(links)


def returns_chart(
    network: Network,
    returns: Any = None,
    assets: Any = None,
    source: Hashable = None,
    target: Hashable = None,
) -> Chart | NoChart:
    """Two assets' returns, with their tail days marked."""
    if returns is None:
        return NoChart("It needs returns=, the table that the network was learnt from.")
    table, dates, events = as_numbers(returns, "returns"), network.dates, network.events
    if assets is None:
        link = _link(network, source, target)
        longest = network.nodes().nlargest(2, "observations")["asset"]
        assets = list(longest) if link is None else [link["source"], link["target"]]
    names = network.assets[
        locate(network.assets, assets if isinstance(assets, list | tuple) else [assets], "assets")
    ]
    fits = names.isin(table.columns).all() and dates.isin(table.index).all()
    require(fits, "returns lacks dates or assets of the network. Give the table that it was learnt from.")
    (x, axis), subplots = times(dates), []
    for name in names:
        y = table[name].reindex(dates).to_numpy(float)
        layers = [series(x, y, colour=PALE, size=0.6)]
        for tail, label, colour, symbol in (
            ("POS", "Big rise", BLUE, "triangle-up"),
            ("NEG", "Big fall", RED, "triangle-down"),
        ):
            days = np.flatnonzero(events[tail, name])
            days = days[np.argsort(-abs(y[days]))[:_MOST_MARKS]]
            layers.append(Layer("points", x[days], y[days], name=label, colour=colour, symbol=symbol, size=4))
        subplots.append(Subplot(short(name, 60), layers, axis, Axis("Return")))
    caption = f"{tail_words(network.options)} Returns from prices are log returns: -0.4 is a fall of 33%."
    if len(x) * max(network.options.fit_sides) > _MOST_MARKS:
        caption += f" The largest {_MOST_MARKS:,} of each tail are marked."
    return Chart("Returns and their big moves", caption, subplots, height=165, holds_returns=True)


def link_chart(network: Network, source: Hashable = None, target: Hashable = None) -> Chart | NoChart:
    """One link's latest pairs of big moves, and its lift at each lag."""
    if (link := _link(network, source, target)) is None:
        return NoChart("The network has no links: name a pair with source= and target=.")
    ends = link["source"], link["target"]
    subplots = [
        _pairs_subplot(network.event_pairs(*ends), link),
        _lift_subplot(network.lift_by_lag(*ends), link["lag"], network.unit),
    ]
    title = f"{short(link['source'], 30)} → {short(link['target'], 30)}: the evidence for one link"
    about = reading(link, network.meaning), evidence(link, network), f"The q-value is {link['q_value']:.2g}."
    caption = " ".join(filter(None, about))
    if not subplots[1].empty:
        caption += " Bars are 95% intervals. Shared volatility can lift every lag; a trigger stands out."
    return Chart(title, caption, subplots, height=165)


def evidence(link: pd.Series, network: Network) -> str:
    """A link's counts in plain words."""
    first, then = MOVES[link["channel"]]
    names = {end: short(link[end], 40) for end in ("source", "target")}
    counts = {name: f"{link[name]:,}" for name in ("events", "exposures")}
    return SENTENCE.format(
        first=first,
        then=then,
        when=later(link["lag"], network.step),
        lift=f"{link['lift']:.1f}",
        **names,
        **counts,
    )


def _link(network: Network, source: Hashable, target: Hashable) -> pd.Series | None:
    table = (
        network.edges() if (source, target) == (None, None) else network.pairs(source=source, target=target)
    )
    return table.iloc[0] if len(table) else None


def _pairs_subplot(days: pd.DataFrame, link: pd.Series) -> Subplot:
    lag, paired = link["lag"], np.flatnonzero(days["followed"])
    # The latest stretch is not picked for its looks, as the busiest would be.
    stop = min((paired[-1] if len(paired) else len(days)) + 10, len(days))
    start = max(min(stop - _STRETCH, paired[-8:][0] - lag - 10 if len(paired) else stop), 0)
    x, axis = times(days.index[start:stop])
    shown, layers, names = paired[paired - lag >= start] - start, [], []
    for row, (end, move) in enumerate(zip(("source", "target"), MOVES[link["channel"]], strict=True)):
        moved = x[days[end].to_numpy()[start:stop]]
        layers.append(segments(moved, row - 0.2, moved, row + 0.2, colour=GREY, name="Big move"))
        names.append(f"{short(link[end])} {move}")
    layers += [
        segments(x[shown - lag], 0, x[shown], 1, size=1, colour=RED, name="One followed the other"),
        Layer("points", x[np.r_[shown - lag, shown]], np.repeat([0, 1], len(shown)), size=5, colour=RED),
    ]
    return Subplot(f"The latest {len(shown)} of {len(paired):,} times", layers, axis, rows(names))


def _lift_subplot(profile: pd.DataFrame, lag: int, unit: str) -> Subplot:
    lags, own = profile["lag"], profile[profile["lag"] == lag]
    limits = lags.min() - 0.5, lags.max() + 0.5
    layers = [
        segments(limits[0], 1, limits[1], 1, colour=GREY, dash="dot", name="No effect"),
        segments(lags, profile["lift_low"], lags, profile["lift_high"], colour=INK),
        Layer("points", lags, profile["lift"], size=6),
        Layer("points", own["lag"], own["lift"], size=9, colour=RED, symbol="diamond", name="The link's lag"),
    ]
    x = Axis(f"{unit.capitalize()}s later", limits, whole=True)
    return Subplot("Lift by lag", layers, x, Axis("Lift"), empty=len(profile) < 2)
