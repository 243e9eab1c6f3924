"""A systemic-risk screen in plain sentences."""

from typing import TYPE_CHECKING

import pandas as pd

from odni_torch.data.notes import count, label, listing

if TYPE_CHECKING:
    from odni_torch.analyses.systemic.result import Systemic

_NAMED = 3
_SAME_PERIOD = 0.75


def finding(result: "Systemic") -> list[str]:
    """A paragraph for each part of the answer."""
    systemic, exposed = (result.leaders(measure) for measure in ("delta_covar", "exposure_covar"))
    edges, (first, last) = result.edges(), (label(result.dates[end]) for end in (0, -1))
    headline = _headline({"systemic": systemic, "exposed": exposed})
    if len(edges):
        ending = "" if len(edges) > 1 else "es" if verb(result) == "crash" else "s"
        headline += f"; {count(len(edges), 'pair')} {verb(result)}{ending} together beyond the market"
    return [
        f"{headline}. This describes {count(len(result.dates), result.unit)}, {first} to {last}, with "
        f"{result.market} as the market. It shows what moves together, not what causes what.",
        *_leaders("Most systemic (the market falls furthest when they are in distress)", systemic),
        *_leaders("Most exposed (they fall furthest when the market is in distress)", exposed),
        *_pairs(result, edges),
        *_twins(result.twins()),
        *([] if result.options.window is None else [_movers(result)]),
    ]


def units(result: "Systemic") -> str:
    """How to read the measures."""
    return (
        f"Rank 1 is the largest loss. Distress is the worst {100 * result.options.level:g}% of {result.unit}s. "
        "Losses are in the units of the returns: a log return of 0.01 is about 1%."
    )


def verb(result: "Systemic") -> str:
    return "crash" if result.options.side == "lower" else "surge"


def main_group(cluster: pd.Series) -> str:
    """The group that holds most of a cluster's members, if one does."""
    return cluster["group"] if cluster.get("in_group", 0) > cluster["assets"] / 2 else ""


def _headline(rankings: dict[str, pd.DataFrame]) -> str:
    """A leader is named only if it can be told apart from most of the others, and with those that rival it."""
    clauses, leaderless = [], []
    for role, leaders in rankings.items():
        if len(leaders) < 2 or leaders["like_first"][1:].mean() > 0.5:
            leaderless.append(f"the most {role}")
            continue
        rivals = _rivals(leaders)
        doubt = f" (too close to call against {rivals})" if rivals else ""
        clauses.append(f"{label(leaders['asset'].iloc[0])} ranks as the most {role}{doubt}")
    if not clauses:
        return f"No asset stands out as {' or '.join(leaderless)}"
    return " and ".join(clauses + [f"none stands out as {role}" for role in leaderless])


def _rivals(leaders: pd.DataFrame) -> str:
    """Those that cannot be told apart from the first: by name if they are few."""
    alike = leaders["asset"][1:][leaders["like_first"][1:]]
    if len(alike) > _NAMED:
        return f"{len(alike):,} of the other {len(leaders) - 1:,}"
    return listing(alike, _NAMED) if len(alike) else ""


def _leaders(heading: str, leaders: pd.DataFrame) -> list[str]:
    if len(leaders) < 2:
        return []
    if leaders["like_first"].all():
        first = label(leaders["asset"].iloc[0])
        return [f"{heading}: {first} comes first, but cannot be told apart from any of the others."]
    top, rivals = leaders.iloc[0], _rivals(leaders)
    named = ", ".join(map(label, leaders["asset"][:_NAMED]))
    span = f"could rank anywhere from 1 to {top['rank_high']:,}, and " * bool(top["rank_high"] > 2)
    standing = f"{span}cannot be told apart from {rivals}" if rivals else "is clear of all the others"
    paragraph = f"{heading}: {named}. {label(top['asset'])} {standing}."
    if top["days"] < _SAME_PERIOD * (usual := leaders["days"].median()):
        paragraph += (
            f" It has {top['days']:,} returns against a usual {usual:,.0f}, so it may lead only because it is "
            "measured on other crises."
        )
    return [paragraph]


def _pairs(result: "Systemic", edges: pd.DataFrame) -> list[str]:
    move, fdr = verb(result), result.options.fdr
    if not result.tested:
        return [
            f"No pair could be tested for days when both {move}: telling a pair from the market takes at least "
            "four assets that trade on the same days. Add more."
        ]
    beyond = f"on the same {result.unit} more often than the market explains"
    if edges.empty:
        nearest = result.pairs().head(1).query("p_value < 1 and events > expected + 1")
        closest = "".join(
            f" The closest, which may be chance: {_pair(each)}." for each in nearest.itertuples()
        )
        return [
            f"None of {count(result.tested, 'pair')} is shown to {move} {beyond}, at a {100 * fdr:g}% false "
            f"discovery rate.{closest} A pair must clearly beat {result.margin:.1f} times the expected odds, so "
            "weaker ties may be there unseen. More dates, or a wider tail (--tail), would show more."
        ]
    strongest = edges.sort_values("twins", kind="stable").head(2)
    sentences = [
        f"Pairs that {move} {beyond}: {len(edges):,} of {result.tested:,}. Up to about {100 * fdr:g}% of them may "
        f"be chance. Strongest: {'; '.join(map(_pair, strongest.itertuples()))}."
    ]
    clusters, nodes = result.clusters(), result.nodes().sort_values("pairs", ascending=False, kind="stable")
    if len(clusters):
        largest = "; ".join(_cluster(row, nodes) for _, row in clusters.head(_NAMED).iterrows())
        which = ", of which the largest are" if len(clusters) > _NAMED else ""
        sentences.append(f"They form {count(len(clusters), 'cluster')}{which}: {largest}.")
    return sentences


def _pair(pair: tuple) -> str:
    _, first, second, events, expected, *_ = pair
    return f"{label(first)} and {label(second)}, {events:,} times against {expected:.0f} expected"


def _cluster(row: pd.Series, nodes: pd.DataFrame) -> str:
    names = listing(nodes.loc[nodes["cluster"] == row["cluster"], "asset"], 4)
    return f"{names} (mostly {label(group)})" if (group := main_group(row)) else names


def _twins(twins: pd.DataFrame) -> list[str]:
    names = [f"{label(first)} and {label(second)}" for first, second, _ in twins.itertuples(index=False)]
    shown = "; ".join(names[:8]) + (f"; and {len(names) - 8:,} more" if names[8:] else "")
    return [f"These move almost as one, like one firm under two tickers: {shown}."] if names else []


def _movers(result: "Systemic") -> str:
    before, now = map(label, result.compared)
    span = f"From the window that ends on {before} to the one that ends on {now}"
    if before == now:
        return "There is only one window, so no rank can be compared. Give a shorter window or step."
    clauses, caveat = [], ""
    for measure, role in (("delta_covar", "systemic"), ("exposure_covar", "exposure")):
        clear = result.movers(measure).query("clear")
        moves = {"rose": clear.query("rise > 0")["asset"], "fell": clear.query("rise < 0")["asset"][::-1]}
        parts = [f"{way} for {listing(names, _NAMED)}" for way, names in moves.items() if len(names)]
        if parts:
            clauses.append(f"the {role} rank clearly {', and '.join(parts)}")
            caveat = " About 1 asset in 100 shows such a change by chance."
        else:
            clauses.append(f"no change in {role} rank can be told from chance")
    return f"{span}, {'; '.join(clauses)}.{caveat}"
