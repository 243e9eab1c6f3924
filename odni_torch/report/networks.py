"""A whole network's charts."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from odni_torch.network import Network, words
from odni_torch.network.groups import Groups, group_of
from odni_torch.report import rings
from odni_torch.report.charts import (
    BLUE,
    CHANNEL_STYLES,
    GREY,
    INK,
    RED,
    WIDTH,
    Axis,
    Chart,
    Layer,
    Panel,
    rows,
    segments,
    short,
)
from odni_torch.report.labels import place_labels, text_width
from odni_torch.report.rings import ARROWS

Rule = dict[str, Any] | None
_OWN_ORDER, _MOST_CELLS, _MOST_LABELS = 30, 40, 25


def ring_order(network: Network, groups: Groups | None) -> pd.Index:
    """By group; else as in the file, which is often by region; or, for many assets, with linked ones together."""
    assets = network.assets
    if groups is not None:
        return assets[np.argsort(group_of(groups, assets).to_numpy(), kind="stable")]
    if len(assets) <= _OWN_ORDER:
        return assets
    if (links := network.edges().head(rings.MOST_LINKS)).empty:
        return assets
    from scipy.sparse.csgraph import reverse_cuthill_mckee  # slow to load, and small networks do without

    ends = tuple(assets.get_indexer(links[end]) for end in ("source", "target"))
    graph = csr_array((np.ones(len(links)), ends), (len(assets),) * 2)
    return assets[reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True)]


def network_chart(network: Network, groups: Groups | None = None, rule: Rule = None) -> Chart:
    links = _with_widths(network.edges(**rule or {}))
    assets = rings.members(ring_order(network, groups), links)
    drawn = rings.among(links, assets)
    styled = [(drawn[drawn["channel"] == label], look) for label, look in CHANNEL_STYLES.items()]
    panels: dict[str, rings.Styled] = {f"{rings.tally(len(drawn), len(links))} {_cut(network, rule)}": styled}
    caption = f"{_caption(network, assets)} Its colour is the pair's best supported channel."
    return rings.chart("Whose tail events trigger whose", caption, assets, panels, 1)


def channels_chart(network: Network, groups: Groups | None = None, rule: Rule = None) -> Chart:
    links = _with_widths(network.channel_edges(**rule or {}))
    # Taking the channels in turn gives each a share of a full ring.
    in_turn = links.iloc[np.argsort(links.groupby("channel").cumcount(), kind="stable")]
    assets = rings.members(ring_order(network, groups), in_turn, 40)
    panels: dict[str, rings.Styled] = {}
    for label, look in CHANNEL_STYLES.items():
        drawn = rings.among(own := links[links["channel"] == label], assets)
        title = f"{look['name']} ({label}): {rings.tally(len(drawn), len(own))}"
        panels[title] = [(drawn, {"colour": look["colour"]})]
    caption = f"Channel links {_cut(network, rule)}. {_caption(network, assets)}"
    return rings.chart("The four channels", caption, assets, panels, 2)


def planted_chart(network: Network, planted: pd.DataFrame | None = None) -> Chart | None:
    """It needs planted=, a table of the true links with columns source and target."""
    if planted is None:
        return None
    return rings.recovery(
        network.assets, planted, {"Recovered": network.edges()}, f"Links {_cut(network, None)}."
    )


def degrees_chart(network: Network, rule: Rule = None) -> Chart:
    nodes = network.nodes(**rule or {})
    return _degrees({"": nodes}, 1, f"Links {_cut(network, rule)}.")


def channel_degrees_chart(network: Network, rule: Rule = None) -> Chart:
    links, tables = network.channel_edges(**rule or {}), {}
    for label, look in CHANNEL_STYLES.items():
        ends = links[links["channel"] == label]
        counts = {
            f"{side}_degree": ends[end].value_counts().reindex(network.assets, fill_value=0).to_numpy()
            for side, end in (("out", "source"), ("in", "target"))
        }
        tables[f"{look['name']} ({label})"] = pd.DataFrame({"asset": network.assets, **counts})
    return _degrees(tables, 2, f"Channel links {_cut(network, rule)}.")


def weights_chart(network: Network, groups: Groups | None = None) -> Chart:
    record, links, nodes = network.record, network.edges(), network.nodes().set_index("asset")
    order, most = ring_order(network, groups), rings.MOST_ASSETS
    busy = nodes.index[np.lexsort([-nodes["observations"], -nodes["out_degree"] - nodes["in_degree"]])]
    targets, sources = (network.assets[part] for part in (record.targets, record.sources))
    down, across = (
        order[order.isin(busy[busy.isin(side)][: most if len(side) <= most else _MOST_CELLS])]
        for side in (targets, sources)
    )
    cells = network.sparse_weights[targets.get_indexer(down)][:, sources.get_indexer(across)].toarray()
    cells[np.equal.outer(down.to_numpy(object), across.to_numpy(object))] = np.nan
    links = links[links["target"].isin(down) & links["source"].isin(across)]
    spots = across.get_indexer(links["source"]), down.get_indexer(links["target"])
    size = 7 if len(down) < 20 else 4
    marks = Layer("points", *spots, colour=RED, size=size, hollow=True, name="Selected link")
    caption = (
        "The paper's weights (Eq. 20). Noise gives weight to many pairs; only the marked ones are links."
    )
    if cells.size < record.score.size:
        caption += (
            f" Of {len(network.assets):,} assets, these {max(cells.shape)} have the most links, then rows."
        )
    return _matrix("Weight of every pair", caption, pd.DataFrame(cells, down, across), "Weight", [marks])


def groups_chart(network: Network, groups: Groups | None = None) -> Chart | None:
    """It needs groups=, each asset's sector or country."""
    if groups is None:
        return None
    totals = network.by_group(groups)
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
    return _matrix("Links between groups", caption, table, "Links", marks)


def _matrix(title: str, caption: str, table: pd.DataFrame, measure: str, marks: list[Layer]) -> Chart:
    (down, across), z = table.shape, table.to_numpy(float)
    top = np.nanmax(z, initial=0) or 1
    cells = Layer("cells", np.arange(across), np.arange(down), z=z, name=measure, size=top)
    names = [short(name, 24) for name in table.columns]
    widest = max(map(text_width, names))
    x = Axis("Source", (-0.5, across - 0.5), names=names, turned=(widest + 6) * across > WIDTH - widest - 130)
    panel = Panel("", [cells, *marks], x, rows(table.index, "Target", 24))
    return Chart(
        title, caption, [panel], height=max(min(28 * down, 300), 9.5 * down) + 60 + widest * x.turned
    )


def _degrees(tables: dict[str, pd.DataFrame], columns: int, cut: str) -> Chart:
    keys = ["out_degree", "in_degree"]
    tops = pd.concat(tables.values())[keys].max().clip(lower=1).to_numpy()
    # The axes match unless that would flatten one of them, as a hub among hundreds of stocks does.
    limits = np.outer([-0.08, 1.15], tops if tops.max() > 2 * tops.min() + 4 else [tops.max()] * 2)
    panels, height, diagonal = [], 300 if columns == 1 else 240, limits[1].min()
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
        out = Axis("Links out (out-degree)", limits[:, 0].tolist(), whole=True)
        into = Axis("Links in (in-degree)", limits[:, 1].tolist(), whole=True)
        panels.append(Panel(title, layers, out, into))
    caption = f"{cut} Below the dotted line an asset mostly sends, and above it mostly receives."
    return Chart("Senders and receivers" + " by channel" * (columns > 1), caption, panels, columns, height)


def _together(names: list[Hashable], most: int) -> str:
    joined = ", ".join(map(short, names))
    return joined if len(joined) <= most or not names[1:] else f"{len(names):,} assets"


def _with_widths(links: pd.DataFrame) -> pd.DataFrame:
    excess = np.log(links["lift"].fillna(1).clip(lower=1))
    return links.assign(
        width=0.7 + 0.45 * np.round(4 * excess / (excess.head(rings.MOST_LINKS).max() or 1)).clip(0, 4)
    )


def _cut(network: Network, rule: Rule) -> str:
    return words.selection(network._rule(rule or {}))


def _caption(network: Network, shown: pd.Index) -> str:
    text = f"{ARROWS} A wider arrow has a higher lift."
    if 0 < len(shown) < len(network.assets):
        return f"Of {len(network.assets):,} assets, the {len(shown)} in the best supported links are shown. {text}"
    return text
