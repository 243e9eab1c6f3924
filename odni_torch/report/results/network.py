"""The report of a network."""

import math

import pandas as pd

from odni_torch.market.groups import Groups
from odni_torch.network import Network
from odni_torch.network.columns import ASSETS, GROUP_TOTALS, SAME_DATE, pooled_columns
from odni_torch.network.transmission import TAILS
from odni_torch.report import link_tables, links, networks
from odni_torch.report.explorer import explorer_data
from odni_torch.report.page import Page, Table, day
from odni_torch.report.rings import MOST_ASSETS

FIGURES = {
    "network": networks.network_chart,
    "planted": networks.planted_chart,
    "groups": networks.groups_chart,
    "group_links": links.group_links_chart,
    "pass_through": links.pass_through_chart,
    "lifts": links.lifts_chart,
    "link": links.link_chart,
    "channels": networks.channels_chart,
    "degrees": networks.degrees_chart,
    "channel_degrees": networks.channel_degrees_chart,
    "returns": links.returns_chart,
    "weights": networks.weights_chart,
}
# The explorer shows what these would.
_IN_THE_EXPLORER = ("network", "channels", "channel_degrees", "Links")
_NO_LINK = "None is a link: each may well be chance."


def page(network: Network, groups: Groups | None = None, planted: pd.DataFrame | None = None) -> Page:
    edges, labels = network.edges(), networks.group_labels(network, groups)
    tables = [
        _links(network, edges),
        Table.of(
            "Markets that fall on the same date",
            network.same_date(),
            SAME_DATE,
            "Their hours overlap, so one piece of news can move both. These are not tested, and are not links. "
            "The count leaves out the dates when the later market had just had a big fall.",
        ),
        *_group_tables(network, labels),
        _assets(network, labels),
        Table("Set aside", network.set_aside.reset_index()),
    ]
    return Page(
        networks.TITLE,
        tables,
        finding="" if planted is None else link_tables.recovered(edges, planted),
        figures=_figures(network, edges),
        unseen=_IN_THE_EXPLORER,
        explorer=lambda: explorer_data(network, networks.ring_order(network, labels), labels, planted),
    )


def _figures(network: Network, edges: pd.DataFrame) -> dict[str, str]:
    dates, lift = network.dates, network.detectable_lift()
    figures = {
        f"link{'s' * (len(edges) != 1)}, of {network.pair_count:,} pairs tested": f"{len(edges):,}",
        "assets": f"{len(network.assets):,}",
        f"{network.unit}s, {day(dates[0])} to {day(dates[-1])}": f"{len(dates):,}",
    }
    if len(edges) and edges["transmission"].notna().all():
        figures["of the links shown to be contagion"] = f"{(edges['transmission'] == TAILS).sum():,}"
    # It holds for a typical target at one depth, so a weaker link that was found would belie it.
    if lift is not None and math.isfinite(lift) and not (edges["lift"] < lift).any():
        figures["the usual chance of a big move: the weakest link this sample would find"] = (
            f"{lift:.1f} times"
        )
    return figures


def _links(network: Network, edges: pd.DataFrame) -> Table:
    if len(edges):
        return Table.of("Links", edges, link_tables.shown_columns(network, edges))
    # Pairs that were picked from thousands for their tails look like contagion, so they get no such verdict.
    rows = network.closest().drop(columns=["transmission", "stronger_after"])
    return Table.of("The pairs that came closest", rows, link_tables.shown_columns(network, rows), _NO_LINK)


def _group_tables(network: Network, labels: pd.Series | None) -> list[Table]:
    tables = []
    if (tested := network.group_links()) is not None:
        columns = pooled_columns(network.unit)
        about = "Each group's big moves are pooled, so a link can show here that no pair of assets shows."
        if tested["selected"].any():
            tables.append(Table.of("Links between groups", tested[tested["selected"]], columns, about))
        else:
            tables.append(Table.of("The groups that came closest", tested.head(5), columns, _NO_LINK))
    if labels is not None:
        totals = network.by_group(labels)
        tables.append(Table.of("Assets' links, totalled by group", totals[totals["links"] > 0], GROUP_TOTALS))
    return tables


def _assets(network: Network, groups: pd.Series | None) -> Table:
    nodes, closes = network.nodes(), network.closing_times
    if closes is not None:
        nodes["close"] = [f"{minutes // 60 % 24:02.0f}:{minutes % 60:02.0f}" for minutes in closes]
    if groups is not None:
        nodes["group"] = groups.to_numpy()
    if nodes["tested"].all():
        del nodes["tested"]
    nodes = nodes.sort_values(["out_degree", "in_degree"], ascending=False, kind="stable")
    if len(nodes) <= MOST_ASSETS and (nodes["out_degree"].any() or closes is not None):
        return Table.of("Assets", nodes, ASSETS)
    return Table.of("Assets with links", nodes[nodes["out_degree"] + nodes["in_degree"] > 0], ASSETS)
