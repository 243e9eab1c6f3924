"""The report of a network."""

import numpy as np
import pandas as pd

from odni_torch.network import Network
from odni_torch.network.groups import Groups, group_of
from odni_torch.report import links, networks
from odni_torch.report.explorer import explorer_data
from odni_torch.report.page import Page, Table, day, sentences

FIGURES = {
    "network": networks.network_chart,
    "planted": networks.planted_chart,
    "groups": networks.groups_chart,
    "channels": networks.channels_chart,
    "degrees": networks.degrees_chart,
    "channel_degrees": networks.channel_degrees_chart,
    "link": links.link_chart,
    "returns": links.returns_chart,
    "weights": networks.weights_chart,
}
_NEAR_MISSES = 10


def page(
    network: Network,
    groups: Groups | None = None,
    planted: pd.DataFrame | None = None,
    health: pd.DataFrame | None = None,
) -> Page:
    summary, edges, record = network.summary(), network.edges(), network.record.header()
    labels = None if groups is None else group_of(groups, network.assets)
    tables = [Table("Links", edges) if len(edges) else _near_misses(network)]
    if groups is not None and len(edges):
        tables.append(Table("Groups", network.by_group(groups), "density is links per tested pair."))
    tables += [Table("Assets", _assets(network, labels)), Table("Set aside", network.set_aside.reset_index())]
    figures = {"links": summary["links"], "assets": summary["assets"], "pairs tested": summary["pairs"]}
    figures[f"rows, {day(summary['start'])} to {day(summary['end'])}"] = summary["rows"]
    empty = ["groups", "degrees"] * edges.empty + [
        "channels",
        "channel_degrees",
    ] * network.channel_edges().empty
    return Page(
        "Tail-trigger network",
        [*sentences(summary["finding"]), *_details(network, edges, planted)],
        tables,
        record | {"context": {name: record.get(name) for name in ("controls", "device")}},
        figures={name: f"{value:,}" for name, value in figures.items()},
        notes=network.notes(),
        reading=record.get("reading_notes", ()),
        health=health,
        unseen=["network", *empty],
        explorer=lambda: explorer_data(network, networks.ring_order(network, groups), labels, planted),
    )


def _details(network: Network, edges: pd.DataFrame, planted: pd.DataFrame | None) -> list[str]:
    options, found = network.options, []
    if len(edges):
        best = edges.iloc[0]
        found.append(
            f"The best supported link: a{links.evidence(best)[1:]} {links.tail_words(options, best['tail'])}"
        )
        found[-1] += " Each link has its own depth, in column tail." * bool(options.depths[1:])
    if planted is not None:
        right = len(edges.merge(planted[["source", "target"]]))
        found.append(f"Planted links found: {right} of {len(planted)}. False links: {len(edges) - right}.")
    return found


def _near_misses(network: Network) -> Table:
    scores = network.record.score.ravel()
    count = min(_NEAR_MISSES, network.pair_count)
    table = network._pair_table(np.argpartition(scores, -count)[-count:])
    return Table("The pairs that came closest", table[table["source"] != table["target"]], "None is a link.")


def _assets(network: Network, groups: pd.Series | None) -> pd.DataFrame:
    nodes = network.nodes()
    if len(hours := network.record.hours):
        nodes.insert(
            1, "close_utc", [f"{minutes // 60 % 24:02.0f}:{minutes % 60:02.0f}" for minutes in hours[:, 1]]
        )
    if groups is not None:
        nodes.insert(1, "group", groups.to_numpy())
    return nodes.sort_values(["out_degree", "in_degree"], ascending=False, kind="stable")
