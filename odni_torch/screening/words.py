"""A systemic-risk screen in plain sentences."""

from typing import TYPE_CHECKING

import pandas as pd

from odni_torch.data.notes import count, label, listing

if TYPE_CHECKING:
    from odni_torch.screening.result import Systemic

_NAMED = 3


def finding(result: "Systemic") -> list[str]:
    """A paragraph for each part of the answer."""
    systemic, exposed = (result.leaders(measure) for measure in ("delta_covar", "exposure_covar"))
    first, last = (label(result.dates[end]) for end in (0, -1))
    return [
        f"{_headline(systemic, exposed)} This describes {count(len(result.dates), result.unit)}, {first} to {last}, "
        "and shows what moves together, not what causes what.",
        *_leaders("Most systemic (ΔCoVaR: the market's extra loss when the asset is in distress)", systemic),
        *_leaders(
            "Most exposed (exposure CoVaR: the asset's extra loss when the market is in distress)", exposed
        ),
        f"The market is {result.market}, and distress is the worst {100 * result.options.level:g}% of "
        f"{result.unit}s. Losses are in the units of the returns: a log return of 0.01 is about 1%.",
        *_pairs(result),
        *_twins(result.twins()),
        *([] if result.options.window is None else [_movers(result)]),
    ]


def verb(result: "Systemic") -> str:
    return "crash" if result.options.side == "lower" else "surge"


def main_group(cluster: pd.Series) -> str:
    """The group that holds most of a cluster's members, if one does."""
    return cluster["group"] if cluster.get("in_group", 0) > cluster["assets"] / 2 else ""


def _stands_out(leaders: pd.DataFrame) -> bool:
    return not leaders["like_first"].all()


def _headline(systemic: pd.DataFrame, exposed: pd.DataFrame) -> str:
    clauses = []
    for role, leaders in {"systemic": systemic, "exposed": exposed}.items():
        if _stands_out(leaders):
            doubt = " (though not clearly)" * bool(leaders["like_first"][1:].mean() > 0.5)
            clauses.append(f"{label(leaders['asset'].iloc[0])} ranks as the most {role}{doubt}")
        else:
            unclear = role
    if not clauses:
        return "No asset stands out as the most systemic or the most exposed."
    if len(clauses) == 1:
        clauses.append(f"no asset stands out as the most {unclear}")
    return f"{', and '.join(clauses)}."


def _leaders(heading: str, leaders: pd.DataFrame) -> list[str]:
    if len(leaders) < 2:
        return []
    if not _stands_out(leaders):
        return [f"{heading}: the {len(leaders):,} ranks cannot be told apart."]
    values = leaders.iloc[:, 1]
    named = ", ".join(
        f"{label(asset)} {value:.3g}" for asset, value in zip(leaders["asset"][:_NAMED], values, strict=False)
    )
    top, alike = leaders.iloc[0], leaders["like_first"].sum() - 1
    if alike:
        sure = (
            f"The first could rank anywhere from 1 to {top['rank_high']:,}, and cannot be told apart from "
            f"{alike:,} of the other {len(leaders) - 1:,}."
        )
    else:
        sure = "The first is clear of all the others."
    return [f"{heading}: {named}, against a median of {values.median():.3g}. {sure}"]


def _pairs(result: "Systemic") -> list[str]:
    edges, move, fdr = result.edges(), verb(result), result.options.fdr
    if not result.tested:
        return [
            f"No pair could be tested for days when both {move}: telling a pair from the market takes at least "
            "four assets that trade on the same days. Add more."
        ]
    beyond = f"on the same {result.unit} more often than the market explains"
    if edges.empty:
        nearest = result.pairs().head(1).query("p_value < 1")
        closest = "".join(
            f" The closest, which may be chance: {_pair(each)}." for each in nearest.itertuples()
        )
        return [
            f"None of {count(result.tested, 'pair')} is shown to {move} {beyond}, at a {100 * fdr:g}% false "
            f"discovery rate.{closest} More dates, or a wider tail (--tail), would show weaker ties."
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
    clauses = []
    for measure, role in (("delta_covar", "systemic"), ("exposure_covar", "exposure")):
        clear = result.movers(measure).query("clear")
        moves = {"rose": clear.query("rise > 0")["asset"], "fell": clear.query("rise < 0")["asset"][::-1]}
        parts = [f"{way} for {listing(names, _NAMED)}" for way, names in moves.items() if len(names)]
        if parts:
            clauses.append(f"the {role} rank clearly {', and '.join(parts)}")
        else:
            clauses.append(f"no change in {role} rank can be told from chance")
    return f"{span}, {'; '.join(clauses)}."
