"""The report of a systemic-risk screen."""

import numpy as np
import pandas as pd

from odni_torch.analyses.systemic import Systemic
from odni_torch.analyses.systemic.columns import COLUMNS
from odni_torch.analyses.systemic.words import CHANGE_LEVEL, main_group, money, units, verb
from odni_torch.data.notes import count
from odni_torch.report import rings
from odni_torch.report.charts import (
    BLUE,
    COLOURS,
    GREY,
    PALE,
    RED,
    Axis,
    Chart,
    NoChart,
    Subplot,
    band,
    dots,
    rows,
    segments,
    series,
    short,
    times,
)
from odni_torch.report.matrices import matrix
from odni_torch.report.page import Page, Table, day

_MOST_NAMES, _MOST_CLUSTERS, _MOST_MOVERS, _MOST_GROUPS = 15, 8, 8, 30
_MOST_FIRMS = 7
_QUESTIONS = {
    "srisk": "Would lack most capital",
    "mes": "Loses most in distress",
    "lrmes": "Would lose most in a crash",
    "delta_covar": "Weighs most on the market",
}


def ranks_chart(result: Systemic) -> Chart | NoChart:
    """The first assets by the two leading measures, with their ranks' intervals."""
    subplots = []
    for measure in _charted(result):
        if (leaders := result.leaders(measure)).empty:
            return NoChart("No asset has enough days to be ranked.")
        shown = leaders.head(_MOST_NAMES)
        layers = dots(shown["rank"], range(len(shown)), shown["rank_low"], shown["rank_high"], colour=BLUE)
        x = Axis(f"Rank among {len(leaders):,}", (0.5, 1.03 * shown["rank_high"].max() + 0.5), whole=True)
        title = f"{_QUESTIONS[measure]}, by {COLUMNS[measure].label}"
        subplots.append(Subplot(title, layers, x, rows(list(shown["asset"]), "", 20)))
    caption = "Rank 1 is the largest loss. A bar is the rank's 95% interval: where two overlap, the order is unsure."
    return Chart("Who ranks first", caption, subplots, 2, 90 + 14 * len(shown))


def network_chart(result: Systemic) -> Chart | NoChart:
    """The selected pairs on a ring, coloured by cluster."""
    if (edges := result.edges()).empty:
        return NoChart("No pair was selected.")
    nodes = result.nodes().sort_values("pairs", ascending=False, kind="stable")
    if len(nodes) > rings.MOST_ASSETS:
        nodes = nodes[nodes["cluster"].between(1, _MOST_CLUSTERS)]
        places = nodes.groupby("cluster").cumcount().sort_values(kind="stable")
        nodes = nodes.loc[places.index[: rings.MOST_ASSETS]]
    cluster = nodes.set_index("asset")["cluster"].replace(0, len(edges) + 1).sort_values(kind="stable")
    among = edges[edges["asset_a"].isin(cluster.index) & edges["asset_b"].isin(cluster.index)]
    ends = [among[end].map(cluster) for end in ("asset_a", "asset_b")]
    within = ends[0].where((ends[0] == ends[1]) & (ends[0] <= _MOST_CLUSTERS), 0)
    names = _cluster_names(result)
    styled = [
        (
            pairs,
            {"colour": COLOURS[number - 1], "name": names[number]}
            if number
            else {"colour": PALE, "name": "Other pairs"},
        )
        for number, pairs in among.assign(width=1.4 if len(among) < 60 else 0.6).groupby(within)
    ]
    caption = (
        f"A line joins two assets that {verb(result.options)} together more often than the market explains."
    )
    if len(among) < len(edges):
        drawn = rings.tally(len(among), len(edges), "pair")
        caption += f" The best-connected members of the largest clusters are drawn, with {drawn}."
    return rings.chart(
        f"Assets that {verb(result.options)} together", caption, cluster.index, {"": styled}, 1
    )


def groups_chart(result: Systemic) -> Chart | NoChart:
    """The share of pairs that was selected, within and between groups."""
    if result.groups is None or (totals := result.by_group(result.groups))["pairs"].sum() == 0:
        return NoChart("It needs groups, and a selected pair.")
    names = pd.unique(totals[["group_a", "group_b"]].to_numpy().ravel())
    names, others = names[:_MOST_GROUPS], names[_MOST_GROUPS:]
    half = totals.pivot(index="group_a", columns="group_b", values="density").reindex(names, columns=names)
    shares = pd.DataFrame(100 * np.fmax(half.to_numpy(), half.to_numpy().T), names, names)
    caption = "Of all the pairs within or between groups, the share that was selected."
    if len(others):
        caption += f" The {_MOST_GROUPS} groups with the largest counts are shown; the table has the rest."
    return matrix("Pairs between groups", caption, shares, "Percent of pairs")


def movers_chart(result: Systemic) -> Chart | NoChart:
    """The largest changes of rank between two windows."""
    if result.options.window is None:
        return NoChart("It needs a rolling window, and an asset whose rank changed.")
    subplots, tallest = [], 0
    for measure in _charted(result):
        if (shown := _movers(result, measure, _MOST_MOVERS)).empty:
            continue
        y, clear, tallest = np.arange(len(shown)), shown["changed"].to_numpy(), max(tallest, len(shown))
        layers = [segments(shown["rank_before"], y, shown["rank"], y, colour=PALE, size=1.6)]
        layers += dots(shown["rank_before"], y, name="Before", colour=GREY, hollow=True, size=6)
        for on, name, colour in ((clear, "Now: a clear change", RED), (~clear, "Now: may be chance", GREY)):
            layers += dots(shown["rank"][on], y[on], name=name, colour=colour)
        title = f"By {COLUMNS[measure].label}"
        subplots.append(Subplot(title, layers, _rank_axis(shown), rows(list(shown["asset"]), "", 20)))
    before, now = map(day, result.compared)
    caption = (
        f"Ranks in the windows of {result.options.window:,} {result.unit}s that end on {before} and {now}. "
        "Rank 1 is the largest loss. Those that rose are on top."
    )
    return (
        Chart("Who rose and who fell", caption, subplots, 2, 90 + 14 * tallest)
        if subplots
        else NoChart("No rank changed.")
    )


def history_chart(result: Systemic) -> Chart | NoChart:
    """The ranks over time of the assets that rose and fell most."""
    measure = result.measures[0]
    if (rolling := result.rolling) is None or (shown := _movers(result, measure, 2)).empty:
        return NoChart("It needs a rolling window, and an asset whose rank changed.")
    dates = rolling["date"].drop_duplicates()
    (x, axis), last = times(dates), rolling[f"{measure}_rank_high"].max()
    subplots = []
    for asset in shown["asset"]:
        own = rolling[rolling["asset"] == asset].set_index("date").reindex(dates)
        low, rank, high = (own[f"{measure}_rank{end}"] for end in ("_low", "", "_high"))
        layers = [
            band(x, low, high, colour=PALE, opacity=0.5, name="95% interval"),
            series(x, rank, colour=BLUE, name="Rank"),
        ]
        subplots.append(Subplot(short(asset, 40), layers, axis, Axis("Rank", (last + 0.5, 0.5))))
    caption = f"The rank by {COLUMNS[measure].label} in each window, for those that rose and fell most."
    return Chart("Rank over time", caption, subplots, 2, 150)


def srisk_chart(result: Systemic) -> Chart | NoChart:
    """Total SRISK by date, stacked by firm."""
    if result.rolling is None or (totals := result.total_srisk) is None or not totals.max() > 0:
        return NoChart("It needs liabilities and a rolling window, and a firm that lacked capital.")
    firms = result.rolling.pivot(index="date", columns="asset", values="srisk").reindex(totals.index)
    firms = firms.clip(lower=0).fillna(0)
    largest = firms.sum().loc[lambda sums: sums > 0].nlargest(_MOST_FIRMS).index
    (x, axis), below = times(totals.index), np.zeros(len(totals))
    layers = []
    for colour, name in zip(COLOURS, largest, strict=False):
        above = below + firms[name].to_numpy()
        layers.append(band(x, below, above, colour=colour, opacity=0.85, name=short(name)))
        below = above
    if firms.drop(columns=largest).any(axis=None):
        layers.append(band(x, below, totals.to_numpy(), colour=PALE, name="The others"))
    layers.append(series(x, totals, name="Total"))
    caption = (
        f"The capital that the firms would have lacked after a {100 * result.options.market_fall:g}% fall of "
        f"{result.market}, from what was known on each date. A firm that fails leaves the total."
    )
    subplot = Subplot(
        "", layers, axis, Axis("SRISK, in the unit of the market values", (0, 1.05 * totals.max()))
    )
    return Chart("Total SRISK, and who made it up", caption, [subplot])


FIGURES = {
    "ranks": ranks_chart,
    "srisk": srisk_chart,
    "network": network_chart,
    "groups": groups_chart,
    "movers": movers_chart,
    "history": history_chart,
}


def page(result: Systemic) -> Page:
    nodes, edges, clusters = result.nodes(), result.edges(), result.clusters()
    clusters.insert(1, "members", clusters.pop("members"))
    pairs = edges[["asset_a", "asset_b", "events", "expected", "lift", "q_value"]]
    lead, reading = result.measures[0], units(result.options, result.unit, result.meaning)
    tables = [
        *([Table("Each firm's capital after a crash", _capital(nodes))] if lead == "srisk" else []),
        Table("Each asset's losses", _losses(nodes, result.measures), reading),
        Table("Clusters", clusters),
        Table(f"Pairs that {verb(result.options)} together", pairs),
        Table("Tickers that move almost as one", result.twins()),
    ]
    if result.groups is not None:
        tables.append(
            Table("Pairs within and between groups", result.by_group(result.groups).query("pairs > 0"))
        )
    if result.options.window is not None:
        changed = result.movers(lead).query(f"p_value <= {CHANGE_LEVEL}").drop(columns="clear")
        tables.append(Table(f"Clear changes in the rank by {COLUMNS[lead].label}", changed))
    figures = {
        "assets": len(nodes),
        f"pairs that {verb(result.options)} together": len(edges),
        "clusters": len(clusters),
    }
    total = {"total SRISK": money(nodes["srisk"].clip(lower=0).sum())} if lead == "srisk" else {}
    return Page(
        "Systemic-risk screen",
        tables,
        figures=total | {name: f"{number:,}" for name, number in figures.items()},
    )


def _charted(result: Systemic) -> list[str]:
    """The two measures that the charts of ranks show."""
    return [measure for measure in result.measures if measure in _QUESTIONS][:2]


def _capital(nodes: pd.DataFrame) -> pd.DataFrame:
    nodes = nodes.dropna(subset="srisk").sort_values("srisk_rank")
    return _ranked(nodes, ["srisk"]).join(
        nodes[["srisk_share", "lrmes", "leverage", "market_value", "liabilities"]]
    )


def _losses(nodes: pd.DataFrame, measures: tuple[str, ...]) -> pd.DataFrame:
    nodes = nodes.sort_values(["short_history", "mes_rank"])
    table = _ranked(nodes, [measure for measure in measures if measure != "srisk"])
    history = np.select([nodes.get("failed", False), nodes["short_history"]], ["failed", "short"], "")
    if (history != "").any():
        table.insert(1, "history", history)
    return table.join(nodes.filter(["cluster", "group", "days"]))


def _ranked(nodes: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """Each measure with its rank and the rank's interval."""
    table = nodes[["asset"]].copy()
    for name in measures:
        table[[name, f"{name}_rank"]] = nodes[[name, f"{name}_rank"]]
        low, high = (nodes[f"{name}_rank_{end}"].dropna().astype(int).astype(str) for end in ("low", "high"))
        table[f"{name}_range"] = low + "\N{EN DASH}" + high
    return table


def _cluster_names(result: Systemic) -> dict[int, str]:
    names = {}
    for _, row in result.clusters().head(_MOST_CLUSTERS).iterrows():
        group = main_group(row)
        about = count(row["assets"], "asset") + (f", mostly {short(group, 24)}" if group else "")
        names[row["cluster"]] = f"Cluster {row['cluster']} ({about})"
    return names


def _movers(result: Systemic, measure: str, most: int) -> pd.DataFrame:
    """The largest rises and falls, with clear ones before the rest."""
    movers = (
        result.movers(measure)
        .eval(f"changed = p_value <= {CHANGE_LEVEL}")
        .sort_values("changed", ascending=False, kind="stable")
    )
    rose = movers.query("rise > 0").head(most)
    fell = movers.query("rise < 0").sort_values(["changed", "rise"], ascending=[False, True]).head(most)
    return pd.concat([rose, fell[::-1]])


def _rank_axis(shown: pd.DataFrame) -> Axis:
    return Axis("Rank", (0.5, 1.03 * shown[["rank_before", "rank"]].max(axis=None) + 0.5), whole=True)
