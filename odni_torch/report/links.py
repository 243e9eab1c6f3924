"""One link up close: the returns with their tail events, and the evidence lag by lag."""

import dataclasses
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.core.weights import CHANNELS
from odni_torch.data.frames import as_numbers, locate
from odni_torch.errors import require
from odni_torch.network import Network
from odni_torch.network.tallies import Tallies
from odni_torch.options.infer import InferOptions
from odni_torch.report.charts import (
    BLUE,
    GREY,
    INK,
    PALE,
    RED,
    Axis,
    Chart,
    Layer,
    Panel,
    rows,
    segments,
    series,
    short,
    times,
)

MOVES = {"NEG": "fall", "POS": "rise"}
_LAGS, _STRETCH, _MOST_MARKS = 10, 60, 1500


def returns_chart(
    network: Network,
    returns: Any = None,
    assets: Any = None,
    source: Hashable = None,
    target: Hashable = None,
) -> Chart | None:
    """It needs returns=, the table that the network was learnt from."""
    if returns is None:
        return None
    record, table = network.record, as_numbers(returns, "returns")
    if assets is None:
        link = _link(network, source, target)
        longest = network.nodes().nlargest(2, "observations")["asset"]
        assets = list(longest) if link is None else [link["source"], link["target"]]
    places = locate(network.assets, assets if isinstance(assets, list | tuple) else [assets], "assets")
    names = network.assets[places]
    fits = names.isin(table.columns).all() and record.dates.isin(table.index).all()
    require(fits, "returns lacks dates or assets of the network. Give the table that it was learnt from.")
    (x, axis), panels = times(record.dates), []
    bits = record.events[record.options.fit_position]
    for name, place in zip(names, places, strict=True):
        y = table[name].reindex(record.dates).to_numpy(float)
        layers = [series(x, y, colour=PALE, size=0.6)]
        for side, label, colour, symbol in (
            (0, "Rise", BLUE, "triangle-up"),
            (1, "Fall", RED, "triangle-down"),
        ):
            days = np.flatnonzero(np.unpackbits(bits[side * len(network.assets) + place], count=len(y)))
            days = days[np.argsort(-abs(y[days]))[:_MOST_MARKS]]
            layers.append(Layer("points", x[days], y[days], name=label, colour=colour, symbol=symbol, size=4))
        panels.append(Panel(short(name, 60), layers, axis, Axis("Return", percent=np.nanstd(y) < 0.2)))
    caption = tail_words(record.options)
    if len(x) * max(record.options.sides(record.options.fit_depth)) > _MOST_MARKS:
        caption += f" The largest {_MOST_MARKS:,} of each tail are marked."
    return Chart("Returns and their tail events", caption, panels, height=165)


def link_chart(network: Network, source: Hashable = None, target: Hashable = None) -> Chart | None:
    """The network has no links: name a pair with source= and target=."""
    if (link := _link(network, source, target)) is None:
        return None
    options, channel = network.options, list(CHANNELS).index(link["channel"])
    # With one lag, Eq. 8 is taken at each lag in turn. Several lags share their rows, as they did in the fit.
    alone = range(1, min(max(_LAGS, network.lags[0] + 2), len(network.record.dates) - 1) + 1)
    profile, pairs = [], None
    for lag in [options.lag] if network.lags[1:] else alone:
        tallies = _pair_tallies(network, link, lag)
        lags = np.array(tallies.timing.lags)
        zero = np.zeros_like(lags)
        figures = tallies.columns(zero, zero + 1, zero + channel, np.arange(len(lags)), zero)
        allowed = tallies.timing.allowed(torch.ones(1, dtype=torch.long, device="cpu"), 2)[0, :, 0].numpy()
        profile.append(pd.DataFrame(figures | {"lag": lags})[allowed])
        if link["lag"] in lags:
            pairs = _pairs_panel(tallies, link)
    assert pairs is not None
    title = f"{short(link['source'], 30)} → {short(link['target'], 30)}: the evidence for one link"
    caption = (
        f"{evidence(link, 30)} {tail_words(options, link['tail'])} The q-value is {link['q_value']:.2g}. "
        "Bars are 95% intervals. Shared volatility lifts every lag above 1; a trigger stands out from the others."
    )
    return Chart(title, caption, [pairs, _lift_panel(pd.concat(profile), link["lag"])], height=175)


def tail_words(options: InferOptions, depth: float | None = None) -> str:
    """What counts as an event."""
    upper, lower = (f"{100 * share:g}%" for share in options.sides(depth or options.fit_depth))
    text = f"A fall is a return among an asset's lowest {lower}, and a rise among its highest {upper}"
    return text + ", in units of past volatility" * options.adaptive + "."


def evidence(link: pd.Series, most: int = 60) -> str:
    """A link in plain words."""
    first, then = (MOVES[tail] for tail in link["channel"].split("->"))
    later = (
        f"{link['lag']} row{'s' * int(link['lag'] > 1)} later" if link["lag"] else "later on the same date"
    )
    text = (
        f"A {first} in {short(link['source'], most)} was followed by a {then} in {short(link['target'], most)} "
        f"{later} on {link['events']:,} of {link['exposures']:,} occasions: {link['lift']:.1f} times the usual rate"
    )
    adjusted = f", and {link['adjusted_lift']:.1f} times what volatility and other sources predict"
    return f"{text}{adjusted if np.isfinite(link['adjusted_lift']) else ''}."


def _link(network: Network, source: Hashable, target: Hashable) -> pd.Series | None:
    table = (
        network.edges() if (source, target) == (None, None) else network.pairs(source=source, target=target)
    )
    return table.iloc[0] if len(table) else None


def _pair_tallies(network: Network, link: pd.Series, lag: Any) -> Tallies:
    """The counts of the link's two assets alone, at its depth."""
    record, ends = network.record, network.assets.get_indexer([link["source"], link["target"]])
    depth = np.argmin([abs(sum(record.options.sides(each)) - link["tail"]) for each in record.options.depths])
    narrowed = dataclasses.replace(
        record,
        assets=record.assets[ends],
        options=dataclasses.replace(record.options, lag=lag),
        hours=record.hours[ends] if len(record.hours) else record.hours,
        observed=record.observed[ends],
        events=record.events[depth, np.r_[ends, ends + len(record.assets)]][None],
    )
    return Tallies(narrowed)


def _pairs_panel(tallies: Tallies, link: pd.Series) -> Panel:
    (first, then), lag, timing = CHANNELS[link["channel"]], link["lag"], tallies.timing
    lagged, events = tallies.lagged(0), tallies.unpacked(tallies.record.events[0])
    active = lagged.sources[0, :, 1 + 4 * timing.lags.index(lag) + 2 * first]
    paired = np.flatnonzero((lagged.fired[0, 2 * then + 1] * active).numpy()) + timing.first
    # The latest stretch is not picked for its looks, as the busiest would be.
    stop = min((paired[-1] if len(paired) else len(events)) + 10, len(events))
    start = max(min(stop - _STRETCH, paired[-8:][0] - lag - 10 if len(paired) else stop), 0)
    x, axis = times(tallies.record.dates[start:stop])
    shown, layers = paired[paired - lag >= start] - start, []
    for row, column in enumerate((2 * first, 2 * then + 1)):
        days = x[events[start:stop, column]]
        layers.append(segments(days, row - 0.2, days, row + 0.2, colour=GREY, name="Tail event"))
    look = {"colour": RED, "name": "Event pair"}
    layers.append(segments(x[shown - lag], 0, x[shown], 1, size=1, **look))
    layers.append(
        Layer("points", x[np.r_[shown - lag, shown]], np.repeat([0, 1], len(shown)), size=5, colour=RED)
    )
    ends = zip(("source", "target"), link["channel"].split("->"), strict=True)
    names = rows([f"{short(link[end])} {MOVES[tail]}" for end, tail in ends])
    return Panel(f"The latest {len(shown)} of {len(paired):,} event pairs", layers, axis, names)


def _lift_panel(profile: pd.DataFrame, lag: int) -> Panel:
    lags, own = profile["lag"], profile[profile["lag"] == lag]
    limits = lags.min() - 0.5, lags.max() + 0.5
    layers = [
        segments(limits[0], 1, limits[1], 1, colour=GREY, dash="dot", name="No effect"),
        segments(lags, profile["lift_low"], lags, profile["lift_high"], colour=INK),
        Layer("points", lags, profile["lift"], size=6),
        Layer("points", own["lag"], own["lift"], size=9, colour=RED, symbol="diamond", name="The link's lag"),
    ]
    return Panel("Lift by lag", layers, Axis("Lag (rows)", limits, whole=True), Axis("Lift"))
