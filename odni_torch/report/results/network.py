"""The report of a network."""

import pandas as pd

from odni_torch.network import Network
from odni_torch.network.groups import Groups
from odni_torch.report import link_tables, links, networks
from odni_torch.report.explorer import explorer_data
from odni_torch.report.page import Column, Page, Table, day, sentences
from odni_torch.report.rings import MOST_ASSETS

FIGURES = {
    "network": networks.network_chart,
    "planted": networks.planted_chart,
    "groups": networks.groups_chart,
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
_ASSET_COLUMNS = {
    "group": Column("Group"),
    "close": Column("Close (UTC)"),
    "out_degree": Column("Links out", "How many assets it leads."),
    "in_degree": Column("Links in", "How many assets lead it."),
    "observations": Column("Returns"),
    "tested": Column("Tested as a target"),
}
_GROUP_COLUMNS = {
    "source": Column("From"),
    "target": Column("To"),
    "links": Column("Links"),
    "pairs": Column("Pairs tested"),
    "density": Column("Share linked", "Links among the tested pairs of two groups.", percent=True),
}
_SAME_DATE_COLUMNS = {
    "closes_first": Column("Closes first"),
    "closes_later": Column("Closes later"),
    "exposures": Column("Big falls of the first"),
    "events": Column("The later fell too"),
    "lift": Column("Lift"),
}


def page(network: Network, groups: Groups | None = None, planted: pd.DataFrame | None = None) -> Page:
    edges, dates, labels = network.edges(), network.dates, networks.group_labels(network, groups)
    tables = [
        _links(network, edges),
        Table.of(
            "Markets that fall on the same date",
            network.same_date(),
            _SAME_DATE_COLUMNS,
            "Their hours overlap, so one piece of news can move both. These are not tested, and are not links. "
            "The count leaves out the dates when the later market had just had a big fall.",
        ),
        *_group_tables(network, labels),
        _assets(network, labels),
        Table("Set aside", network.set_aside.reset_index(), columns={"reason": Column("Reason")}),
    ]
    figures = {"links": len(edges), "assets": len(network.assets), "pairs tested": network.pair_count}
    figures[f"{network.unit}s, {day(dates[0])} to {day(dates[-1])}"] = len(dates)
    return Page(
        "Whose big moves are followed by whose",
        [*sentences(network.finding()), *_details(network, edges, planted)],
        tables,
        figures={name: f"{value:,}" for name, value in figures.items()},
        unseen=_IN_THE_EXPLORER,
        explorer=lambda: explorer_data(network, networks.ring_order(network, labels), labels, planted),
    )


def _details(network: Network, edges: pd.DataFrame, planted: pd.DataFrame | None) -> list[str]:
    options, found = network.options, []
    if len(edges):
        best = edges.iloc[0]
        depth = link_tables.tail_words(options, best["tail"])
        depth += " Each link has its own such share, which its evidence gives." * bool(options.depths[1:])
        found.append(f"The best supported link: a{links.evidence(best, network.unit)[1:]} {depth}")
    if planted is not None:
        right = len(edges.merge(planted[link_tables.ENDS]))
        found.append(f"Planted links found: {right} of {len(planted)}. False links: {len(edges) - right}.")
    return found


def _links(network: Network, edges: pd.DataFrame) -> Table:
    rows = edges if len(edges) else network.closest()
    rows = link_tables.with_channels(rows, link_tables.further_channels(network, rows))
    columns = link_tables.shown_columns(network, rows)
    if len(edges):
        return Table.of("Links", rows, columns)
    return Table.of("The pairs that came closest", rows, columns, "None is a link: each may well be chance.")


def _group_tables(network: Network, labels: pd.Series | None) -> list[Table]:
    if labels is None:
        return []
    totals = network.by_group(labels)
    return [Table.of("Assets' links, totalled by group", totals[totals["links"] > 0], _GROUP_COLUMNS)]


def _assets(network: Network, groups: pd.Series | None) -> Table:
    nodes, closes = network.nodes(), network.closing_times
    if closes is not None:
        nodes["close"] = [f"{minutes // 60 % 24:02.0f}:{minutes % 60:02.0f}" for minutes in closes]
    if groups is not None:
        nodes["group"] = groups.to_numpy()
    if nodes["tested"].all():
        del nodes["tested"]
    nodes = nodes.sort_values(["out_degree", "in_degree"], ascending=False, kind="stable")
    if len(nodes) <= MOST_ASSETS:
        return Table.of("Assets", nodes, _ASSET_COLUMNS)
    return Table.of("Assets with links", nodes[nodes["out_degree"] + nodes["in_degree"] > 0], _ASSET_COLUMNS)
