"""A screen in plain sentences, from its tables."""

import pandas as pd

from odni_torch.data.notes import count, label, listing, together
from odni_torch.market import Meaning
from odni_torch.options.systemic import SystemicOptions

_NAMED = 3
_SAME_PERIOD = 0.75
# A rank has changed if its p-value is at most this.
CHANGE_LEVEL = 0.05

NO_LEVERAGE = (
    "Leverage is missing: with liabilities and market values, the screen also says who would lack capital."
)


def verb(options: SystemicOptions) -> str:
    return "crash" if options.side == "lower" else "surge"


def units(options: SystemicOptions, unit: str, meaning: Meaning) -> str:
    """How to read the measures."""
    numbers = f"{meaning.name}: 0.01 is about 1%" if meaning.is_returns else "the units of the input"
    return (
        f"Rank 1 is the largest loss. Distress is the worst {100 * options.level:g}% of {unit}s, and losses in "
        f"distress are in {numbers}. A crash is a fall of the market by {100 * options.market_fall:g}%."
    )


def money(amount: float) -> str:
    """A sum in the user's own unit, which is not known."""
    return f"{amount:,.0f}" if abs(amount) >= 100 else f"{amount:.3g}"


def main_group(cluster: pd.Series) -> str:
    """The group that holds most of a cluster's members, if one does."""
    return cluster["group"] if cluster.get("in_group", 0) > cluster["assets"] / 2 else ""


def shortfalls(leaders: pd.DataFrame, market: str, date: object, options: SystemicOptions) -> list[str]:
    """Who would lack capital in a crash, from the `leaders` by SRISK."""
    crash = f"As of {label(date)}, a {100 * options.market_fall:g}% fall of {market} would leave"
    firms, short = count(len(leaders), "firm"), leaders[leaders["srisk"] > 0]
    if short.empty:
        return [f"{crash} none of {firms} short of capital (their SRISK is negative)."]
    total, top = short["srisk"].sum(), short.iloc[0]
    rivals = _rivals(leaders)
    standing = f", though too close to call against {rivals}" if rivals else ""
    if not rivals and len(short) > 1:
        standing = f", followed by {together([label(name) for name in short['asset'][1:_NAMED]])}"
    return [
        f"{crash} {len(short):,} of {firms} short of capital, by {money(total)} in all (their SRISK, in the unit of "
        "the market values).",
        f"{label(top['asset'])} has the largest shortfall, {top['srisk'] / total:.0%} of the total{standing}.",
    ]


def capital_rule(options: SystemicOptions) -> str:
    """What SRISK supposes."""
    return (
        f"A firm is short of capital when its market value is under {100 * options.capital_ratio:g}% of its assets. "
        f"A balance sheet counts from {count(options.reporting_lag, 'day')} after its date."
    )


def peak(rolling: pd.DataFrame, totals: pd.Series) -> list[str]:
    """When total SRISK was highest, and who made it up."""
    if not totals.max() > 0:
        return []
    firms = rolling[(rolling["date"] == totals.idxmax()) & (rolling["srisk"] > 0)].nlargest(_NAMED, "srisk")
    return [
        f"Among the dates measured, the total was highest on {label(totals.idxmax())}, at {money(totals.max())}, when "
        f"{together([label(name) for name in firms['asset']])} made up {firms['srisk_share'].sum():.0%} of it."
    ]


def largest_loss(leaders: pd.DataFrame, unit: str, meaning: Meaning) -> str:
    """Who loses most when the market does, from the `leaders` by MES."""
    days = f"the market's worst {unit}s"
    if not _stands_out(leaders):
        return f"No asset stands out as losing most on {days}."
    top, rivals = leaders.iloc[0], _rivals(leaders)
    loss = f"{100 * top['mes']:.3g}%" if meaning.is_returns else f"{top['mes']:.3g}"
    doubt = f", though too close to call against {rivals}" if rivals else ""
    return f"{label(top['asset'])} loses most on {days}, {loss} on average{doubt}."


def other_crises(leaders: pd.DataFrame) -> list[str]:
    """A caution if the first of the `leaders` has a much shorter history than the rest."""
    if not _stands_out(leaders) or leaders["days"][0] >= _SAME_PERIOD * (usual := leaders["days"].median()):
        return []
    return [
        f"{label(leaders['asset'][0])} has {leaders['days'][0]:,} returns against a usual {usual:,.0f}, so it may "
        "lead only because it is measured on other crises."
    ]


def _stands_out(leaders: pd.DataFrame) -> bool:
    """A leader is named only if it can be told apart from most of the others."""
    return len(leaders) > 1 and leaders["like_first"][1:].mean() <= 0.5


def _rivals(leaders: pd.DataFrame) -> str:
    """Those that cannot be told apart from the first: by name if they are few."""
    alike = leaders["asset"][1:][leaders["like_first"][1:]]
    if len(alike) > _NAMED:
        return f"{len(alike):,} of the other {len(leaders) - 1:,}"
    return together([label(name) for name in alike]) if len(alike) else ""


def crashing_together(edges: pd.DataFrame, tested: int, options: SystemicOptions) -> str:
    """How many pairs were selected, and the clearest that is not one firm twice."""
    move = verb(options)
    if not tested:
        return f"No pair could be tested for days when both {move}, which takes at least four assets on the same days."
    beyond = "together more often than the market explains"
    if edges.empty:
        return f"None of {count(tested, 'pair')} is shown to {move} {beyond}."
    clearest = _pair(edges.sort_values("twins", kind="stable").iloc[0])
    if len(edges) == 1:
        return f"One of {count(tested, 'pair')} tends to {move} {beyond}: {clearest}."
    return f"{len(edges):,} of {tested:,} pairs {move} {beyond}, most clearly {clearest}."


def _pair(pair: pd.Series) -> str:
    names = f"{label(pair['asset_a'])} and {label(pair['asset_b'])}"
    return f"{names} ({pair['events']:,} times against {pair['expected']:.0f} expected)"


def pair_cautions(best: pd.DataFrame, margin: float, options: SystemicOptions) -> list[str]:
    """How far to trust the pairs, or their absence, given the `best` supported of them."""
    if best.empty:
        return []
    pair = best.iloc[0]
    if pair["q_value"] <= options.fdr:
        return [f"Up to about {100 * options.fdr:g}% of the pairs may be chance."]
    caution = (
        f"A pair must clearly beat {margin:.1f} times the expected odds, so weaker ties may be there unseen. More "
        "dates, or a wider tail, would show more."
    )
    if pair["p_value"] < 1 and pair["events"] > pair["expected"] + 1:
        caution += f" The closest, which may be chance: {_pair(pair)}."
    return [caution]


def largest_clusters(clusters: pd.DataFrame, nodes: pd.DataFrame) -> list[str]:
    """The largest clusters, each by its best-connected members."""
    if clusters.empty:
        return []
    nodes, described = nodes.sort_values("pairs", ascending=False, kind="stable"), []
    for _, row in clusters.head(_NAMED).iterrows():
        names = listing(nodes.loc[nodes["cluster"] == row["cluster"], "asset"], 4)
        described.append(f"{names} (mostly {label(group)})" if (group := main_group(row)) else names)
    which = ", of which the largest are" if len(clusters) > _NAMED else ""
    return [f"The pairs form {count(len(clusters), 'cluster')}{which}: {'; '.join(described)}."]


def moving_as_one(twins: pd.DataFrame) -> list[str]:
    names = [f"{label(first)} and {label(second)}" for first, second, _ in twins.itertuples(index=False)]
    shown = "; ".join(names[:8]) + (f"; and {len(names) - 8:,} more" if names[8:] else "")
    return [f"These move almost as one, like one firm under two tickers: {shown}."] if names else []


def changes(movers: pd.DataFrame, compared: tuple[object, ...], what: str) -> str:
    """Whose rank by `what` changed between two windows by more than chance would give any asset."""
    before, now = map(label, compared)
    if before == now:
        return "There is only one window, so no rank can be compared. Give a shorter window or step."
    changed = movers[movers["p_value"] <= CHANGE_LEVEL]
    ways = {"rose": changed.query("rise > 0")["asset"], "fell": changed.query("rise < 0")["asset"][::-1]}
    parts = [f"{way} for {listing(names, _NAMED)}" for way, names in ways.items() if len(names)]
    verdict = (
        f"the rank by {what} {', and '.join(parts)}"
        if parts
        else f"no change in the ranks by {what} can be told from chance"
    )
    return f"From the window that ends on {before} to the one that ends on {now}, {verdict}."
