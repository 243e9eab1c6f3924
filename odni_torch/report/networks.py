"""A whole network's charts."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from odni_torch.market.groups import Groups, group_of
from odni_torch.network import Network
from odni_torch.network.columns import LIFT
from odni_torch.report import rings
from odni_torch.report.charts import (
    BLUE,
    CHANNEL_STYLES,
    FONT,
    GREY,
    INK,
    RED,
    Axis,
    Chart,
    Layer,
    NoChart,
    Subplot,
    segments,
    short,
)
from odni_torch.report.link_tables import ENDS, TRANSMISSION_STYLES, UNMEASURED, about_channels
from odni_torch.report.matrices import matrix
from odni_torch.report.rings import ARROWS

RuleKeywords = dict[str, Any] | None
TITLE = "Whose moves are followed by whose"
_MIRROR = {"NEG->NEG": "POS->POS", "POS->POS": "NEG->NEG", "NEG->POS": "POS->NEG", "POS->NEG": "NEG->POS"}
_ALIKE = {"colour": GREY, "dash": "dot", "name": "Passes only with rise and fall swapped"}
_OWN_ORDER, _MOST_CELLS, _MOST_LABELS = 30, 40, 25


def group_labels(network: Network, groups: Groups | None) -> pd.Series | None:
    """Each asset's group: as chosen for the figure, or else as the network knows it."""
    return network.groups if groups is None else group_of(groups, network.assets)


def ring_order(network: Network, groups: Groups | None) -> pd.Index:
    """By group; else as in the file, which is often by region; or, for many assets, with linked ones together."""
    assets = network.assets
    if (labels := group_labels(network, groups)) is not None:
        return assets[np.argsort(labels.to_numpy(), kind="stable")]
    if len(assets) <= _OWN_ORDER:
        return assets
    if (links := network.edges().head(rings.MOST_LINKS)).empty:
        return assets
    from scipy.sparse.csgraph import reverse_cuthill_mckee  # slow to load, and small networks do without

    ends = tuple(assets.get_indexer(links[end]) for end in ("source", "target"))
    graph = csr_array((np.ones(len(links)), ends), (len(assets),) * 2)
    return assets[reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True)]


def network_chart(network: Network, groups: Groups | None = None, rule: RuleKeywords = None) -> Chart:
    links = _with_widths(network.edges(**rule or {}))
    assets = rings.members(ring_order(network, groups), links)
    drawn = rings.among(links, assets)
    heading = f"{rings.tally(len(drawn), len(links))} {_cut(network, rule)}"
    return rings.chart(TITLE, _caption(network, assets), assets, {heading: by_transmission(drawn)}, 1)


def by_transmission(links: pd.DataFrame) -> rings.Styled:
    """The links of each kind, with its style."""
    kinds = links["transmission"]
    styled = [(links[kinds == kind], look) for kind, look in TRANSMISSION_STYLES.items()]
    return [*styled, (links[kinds.isna()], UNMEASURED)]


def channels_chart(network: Network, groups: Groups | None = None, rule: RuleKeywords = None) -> Chart:
    links = _with_widths(network.channel_edges(**rule or {}))
    mirrored = _mirrored(links, network.edges(**rule or {}))
    # Taking the channels in turn gives each a share of a full ring.
    in_turn = links.iloc[np.argsort(links.groupby("channel").cumcount(), kind="stable")]
    assets = rings.members(ring_order(network, groups), in_turn, 40)
    subplots: dict[str, rings.Styled] = {}
    for label, look in CHANNEL_STYLES.items():
        own, alike = (table[table["channel"] == label] for table in (links, mirrored))
        drawn = rings.among(own, assets)
        title = f"{look['name']}: {rings.tally(len(drawn), len(own))}"
        title += f", and {len(alike):,} not shown to differ" * bool(len(alike))
        subplots[title] = [(rings.among(alike, assets), _ALIKE), (drawn, {"colour": look["colour"]})]
    caption = f"{_about_channels(network, rule)} {_caption(network, assets)}"
    return rings.chart("The four channels", caption, assets, subplots, 2)


def _mirrored(channel_links: pd.DataFrame, links: pd.DataFrame) -> pd.DataFrame:
    """The channels that fail their own test, though their mirror image passes and the two are not shown to differ."""
    symmetric = channel_links.merge(links.loc[links["stronger_after"] == "neither", ENDS])
    mirrors = symmetric.assign(channel=symmetric["channel"].map(_MIRROR).astype(str), width=0.7)
    passes = mirrors.merge(channel_links[[*ENDS, "channel"]], how="left", indicator=True)["_merge"] == "both"
    return mirrors[~passes.to_numpy()]


def _about_channels(network: Network, rule: RuleKeywords) -> str:
    return f"Links {_cut(network, rule)}. {about_channels(network)}"


def planted_chart(network: Network, planted: pd.DataFrame | None = None) -> Chart | NoChart:
    """The true links beside those that were found."""
    if planted is None:
        return NoChart("It needs planted=, a table of the true links with columns source and target.")
    return rings.recovery(
        network.assets, planted, {"Recovered": network.edges()}, f"Links {_cut(network, None)}."
    )


def degrees_chart(network: Network, rule: RuleKeywords = None) -> Chart:
    nodes = network.nodes(**rule or {})
    return _degrees({"": nodes}, 1, f"Links {_cut(network, rule)}.")


def channel_degrees_chart(network: Network, rule: RuleKeywords = None) -> Chart:
    tables = {look["name"]: network.nodes(label, **rule or {}) for label, look in CHANNEL_STYLES.items()}
    return _degrees(tables, 2, _about_channels(network, rule))


def weights_chart(network: Network, groups: Groups | None = None) -> Chart:
    edges, nodes = network.edges(), network.nodes().set_index("asset")
    order, most = ring_order(network, groups), rings.MOST_ASSETS
    busy = nodes.index[np.lexsort([-nodes["observations"], -nodes["out_degree"] - nodes["in_degree"]])]
    targets, sources = network.targets, network.sources
    down, across = (
        order[order.isin(busy[busy.isin(side)][: most if len(side) <= most else _MOST_CELLS])]
        for side in (targets, sources)
    )
    cells = network.sparse_weights[targets.get_indexer(down)][:, sources.get_indexer(across)].toarray()
    cells[np.equal.outer(down.to_numpy(object), across.to_numpy(object))] = np.nan
    links = edges[edges["target"].isin(down) & edges["source"].isin(across)]
    spots = across.get_indexer(links["source"]), down.get_indexer(links["target"])
    size = 7 if len(down) < 20 else 4
    marks = Layer("points", *spots, colour=RED, size=size, hollow=True, name="Selected link")
    caption = (
        "The ODNI paper's trigger strength. Noise gives weight to many pairs; only the marked ones are links."
    )
    if cells.size < len(targets) * len(sources):
        caption += f" Of {len(network.assets):,} assets, these {max(cells.shape)} have the most links."
    return matrix(
        "Weight of every pair",
        caption,
        pd.DataFrame(cells, down.rename("target"), across.rename("source")),
        "Weight",
        [marks],
        edges.empty,
    )


def groups_chart(network: Network, groups: Groups | None = None) -> Chart | NoChart:
    """The number of links from each group to each."""
    if (labels := group_labels(network, groups)) is None:
        return NoChart("It needs groups=, each asset's sector or country.")
    totals = network.by_group(labels)
    everyone = pd.unique(totals[["source", "target"]].to_numpy().ravel())
    kept = sorted(everyone[:_MOST_CELLS])
    table = totals.pivot(index="target", columns="source", values="links").reindex(index=kept, columns=kept)
    caption = (
        f"All {totals['links'].sum():,} links, totalled. The table of groups gives them per tested pair."
    )
    if len(kept) < len(everyone):
        caption = f"The {len(kept)} groups with the largest totals, of {len(everyone):,}."
    marks = []
    for dark, colour in ((False, INK), (True, "#FFFFFF")) if len(kept) <= 20 else ():
        y, x = np.nonzero((table > 0) & ((table > table.max(axis=None) / 2) == dark))
        text = [f"{count:,.0f}" for count in table.to_numpy()[y, x]]
        marks.append(Layer("labels", x, y, text=text, size=9, colour=colour))
    return matrix(
        "Assets' links, totalled by group", caption, table, "Links", marks, not totals["links"].any()
    )


def _degrees(tables: dict[str, pd.DataFrame], columns: int, cut: str) -> Chart:
    keys = ["out_degree", "in_degree"]
    tops = pd.concat(tables.values())[keys].max().clip(lower=1).to_numpy()
    # The axes match unless that would flatten one of them, as a hub among hundreds of stocks does.
    limits = np.outer([-0.08, 1.15], tops if tops.max() > 2 * tops.min() + 4 else [tops.max()] * 2)
    subplots, height, diagonal = [], 300 if columns == 1 else 240, limits[1].min()
    for title, table in tables.items():
        spots = table.groupby(keys)["asset"].agg(list)
        spots = spots.iloc[
            np.argsort([-np.hypot(*(spot / limits[1])) for spot in spots.index], kind="stable")
        ]
        x, y = (spots.index.get_level_values(key).to_numpy() for key in keys)
        texts = [(_together(names, 26), _together(names, 0)) for names in spots[:_MOST_LABELS]]
        layers = [
            segments(0, 0, diagonal, diagonal, colour=GREY, dash="dot", size=0.8),
            Layer("points", x, y, colour=BLUE, size=6.5, text=[_together(names, 120) for names in spots]),
            Layer("names", x, y, text=texts, size=FONT),
        ]
        out = Axis("Links out", limits[:, 0].tolist(), whole=True)
        into = Axis("Links in", limits[:, 1].tolist(), whole=True)
        subplots.append(Subplot(title, layers, out, into, empty=not x.any()))
    caption = f"{cut} Below the dotted line an asset mostly sends, and above it mostly receives."
    return Chart("Senders and receivers" + " by channel" * (columns > 1), caption, subplots, columns, height)


def _together(names: list[Hashable], most: int) -> str:
    joined = ", ".join(map(short, names))
    return joined if len(joined) <= most or not names[1:] else f"{len(names):,} assets"


def _with_widths(links: pd.DataFrame) -> pd.DataFrame:
    excess = np.log(links["lift"].fillna(1).clip(lower=1))
    return links.assign(
        width=0.7 + 0.45 * np.round(4 * excess / (excess.head(rings.MOST_LINKS).max() or 1)).clip(0, 4)
    )


def _cut(network: Network, rule: RuleKeywords) -> str:
    return str(network.rule(**rule or {}))


def _caption(network: Network, shown: pd.Index) -> str:
    text = f"{ARROWS} A wider arrow has a higher lift: {LIFT}."
    if 0 < len(shown) < len(network.assets):
        return f"Of {len(network.assets):,} assets, the {len(shown)} in the best supported links are shown. {text}"
    return text
