"""A whole network's charts."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from odni_torch.market.groups import Groups, group_of
from odni_torch.network import Network
from odni_torch.report import rings
from odni_torch.report.charts import (
    BLUE,
    CHANNEL_STYLES,
    GREY,
    INK,
    RED,
    SEVERAL_CHANNELS,
    WIDTH,
    Axis,
    Chart,
    Layer,
    Subplot,
    segments,
    short,
)
from odni_torch.report.labels import place_labels
from odni_torch.report.link_tables import CHANNEL_VIEWS, further_channels, with_channels
from odni_torch.report.matrices import matrix
from odni_torch.report.rings import ARROWS

RuleKeywords = dict[str, Any] | None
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
    links = network.edges(**rule or {})
    links = _with_widths(with_channels(links, further_channels(network, links, (rule or {}).get("fdr"))))
    assets = rings.members(ring_order(network, groups), links)
    drawn = rings.among(links, assets)
    single = drawn[~drawn["several"]]
    styled = [(single[single["channel"] == label], look) for label, look in CHANNEL_STYLES.items()]
    styled.append((drawn[drawn["several"]], SEVERAL_CHANNELS))
    heading = f"{rings.tally(len(drawn), len(links))} {_cut(network, rule)}"
    return rings.chart(
        "Whose big moves are followed by whose", _caption(network, assets), assets, {heading: styled}, 1
    )


def channels_chart(network: Network, groups: Groups | None = None, rule: RuleKeywords = None) -> Chart:
    links, about = _by_channel(network, rule)
    links = _with_widths(links)
    # Taking the channels in turn gives each a share of a full ring.
    in_turn = links.iloc[np.argsort(links.groupby("channel").cumcount(), kind="stable")]
    assets = rings.members(ring_order(network, groups), in_turn, 40)
    subplots: dict[str, rings.Styled] = {}
    for label, look in CHANNEL_STYLES.items():
        drawn = rings.among(own := links[links["channel"] == label], assets)
        title = f"{look['name']} ({label}): {rings.tally(len(drawn), len(own))}"
        subplots[title] = [(drawn, {"colour": look["colour"]})]
    return rings.chart("The four channels", f"{about} {_caption(network, assets)}", assets, subplots, 2)


def _by_channel(network: Network, rule: RuleKeywords) -> tuple[pd.DataFrame, str]:
    """A row per link and channel, and how they relate to the links of all channels together."""
    selection = network.rule(**rule or {})
    if selection.by_weight:
        about = f"Pairs chosen {selection}. Each channel is ranked on its own, so these differ from the links overall."
        return network.channel_edges(**rule or {}), about
    links = network.edges(**rule or {})
    tests = pd.concat([links, further_channels(network, links, selection.value)], ignore_index=True)
    return tests, f"Links {selection}. {CHANNEL_VIEWS}"


def planted_chart(network: Network, planted: pd.DataFrame | None = None) -> Chart | None:
    """It needs planted=, a table of the true links with columns source and target."""
    if planted is None:
        return None
    return rings.recovery(
        network.assets, planted, {"Recovered": network.edges()}, f"Links {_cut(network, None)}."
    )


def degrees_chart(network: Network, rule: RuleKeywords = None) -> Chart:
    nodes = network.nodes(**rule or {})
    return _degrees({"": nodes}, 1, f"Links {_cut(network, rule)}.")


def channel_degrees_chart(network: Network, rule: RuleKeywords = None) -> Chart:
    (links, about), tables = _by_channel(network, rule), {}
    for label, look in CHANNEL_STYLES.items():
        ends = links[links["channel"] == label]
        counts = {
            f"{side}_degree": ends[end].value_counts().reindex(network.assets, fill_value=0).to_numpy()
            for side, end in (("out", "source"), ("in", "target"))
        }
        tables[f"{look['name']} ({label})"] = pd.DataFrame({"asset": network.assets, **counts})
    return _degrees(tables, 2, about)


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


def groups_chart(network: Network, groups: Groups | None = None) -> Chart | None:
    """It needs groups=, each asset's sector or country."""
    if (labels := group_labels(network, groups)) is None:
        return None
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
            place_labels(x, y, texts, limits, (WIDTH / columns - 60, height - 70)),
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
    text = f"{ARROWS} A wider arrow has a higher lift."
    if 0 < len(shown) < len(network.assets):
        return f"Of {len(network.assets):,} assets, the {len(shown)} in the best supported links are shown. {text}"
    return text
