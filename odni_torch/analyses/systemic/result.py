"""The result of `systemic`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from odni_torch.analyses.systemic import words
from odni_torch.analyses.systemic.measures import MEASURES
from odni_torch.errors import InputError, require
from odni_torch.market.groups import UNGROUPED, Groups, group_of
from odni_torch.options.base import Share, checked
from odni_torch.options.systemic import SystemicOptions
from odni_torch.results import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Systemic(Result):
    """Who crashes together, who is systemic and who is exposed. Rank 1 is always the largest loss.

    Attributes
    ----------
    tested
        How many pairs were tested.
    margin
        The odds ratio that a pair's p-value is against.
    market
        What the measures were taken against.
    dates
        The dates of the returns.
    unit
        What one date spans, such as a trading day.
    set_aside
        The reason for each series that was left out.
    groups
        Each asset's group; None if none were given.
    rolling
        The measures and ranks of `nodes` within each window, by its last `date`; None without a window.
    """

    kind: ClassVar[str] = "systemic"
    files: ClassVar[tuple[str, ...]] = tuple(
        f"{name}.csv" for name in ("edges", "nodes", "clusters", "twins", "groups", "rolling", "movers")
    )

    options: SystemicOptions
    tested: int
    margin: float
    market: str
    dates: pd.Index
    unit: str
    set_aside: dict[Hashable, str]
    groups: pd.Series | None
    rolling: pd.DataFrame | None
    # Pairs name their assets by position in `_nodes`.
    _pairs: pd.DataFrame
    _twins: pd.DataFrame
    _nodes: pd.DataFrame

    def edges(self, *, fdr: float | None = None) -> pd.DataFrame:
        """The pairs selected at `fdr`, or at the result's own rate, best supported first. They have no direction."""
        return self._named(self._selected(fdr))

    def pairs(self) -> pd.DataFrame:
        """The columns of `edges` for every tested pair. Past 1,000 assets, only for those of smallest p-value."""
        return self._named(self._pairs)

    def twins(self) -> pd.DataFrame:
        """Pairs whose returns are almost the same, as those of one firm under two tickers are."""
        return self._by_name(self._twins)

    def nodes(self) -> pd.DataFrame:
        """A row per asset: MES, ΔCoVaR and exposure CoVaR, their ranks with 95% intervals, and its cluster."""
        ends = self._selected()[["first", "second"]].to_numpy().ravel()
        nodes = self._nodes.assign(pairs=np.bincount(ends, minlength=len(self._nodes)))
        return nodes if self.groups is None else nodes.assign(group=self.groups.to_numpy())

    def leaders(self, measure: str = "delta_covar") -> pd.DataFrame:
        """The assets by their rank on `measure`, less short histories.

        `like_first` marks those that cannot be told apart from the first, as their intervals overlap.
        """
        table = _one_measure(self._nodes, measure).sort_values("rank", ignore_index=True)
        overlaps = table["rank_low"] <= table["rank_high"].head(1).max()
        return table.assign(like_first=overlaps | np.isclose(table[measure], table[measure].max(), 1e-6, 0))

    def clusters(self) -> pd.DataFrame:
        """A row per cluster, the largest first: its size, the pairs within it, and its members by their pairs."""
        nodes, selected = self.nodes(), self._selected()
        first, second = (nodes["cluster"].to_numpy()[selected[end]] for end in ("first", "second"))
        members = nodes[nodes["cluster"] > 0].sort_values("pairs", ascending=False, kind="stable")
        grouped = members.groupby("cluster")
        table = grouped.size().to_frame("assets")
        table["pairs"] = pd.Series(first[first == second]).value_counts().reindex(table.index, fill_value=0)
        if "group" in nodes:
            known = members[members["group"] != UNGROUPED].groupby("cluster")["group"]
            table["group"] = known.agg(lambda groups: groups.mode()[0])
            table["in_group"] = known.agg(lambda groups: groups.value_counts().iloc[0])
        table["members"] = grouped["asset"].agg(lambda names: ", ".join(map(str, names)))
        return table.reset_index()

    def by_group(self, membership: Groups, column: str | None = None) -> pd.DataFrame:
        """Selected pairs within and between groups such as sectors, beside all the pairs that there are."""
        labels, selected = group_of(membership, pd.Index(self._nodes["asset"]), column), self._selected()
        codes, names = pd.factorize(labels, sort=True)
        found = np.zeros((len(names), len(names)), int)
        np.add.at(found, tuple(np.sort(codes[selected[["first", "second"]].to_numpy()]).T), 1)
        a, b = np.triu_indices(len(names))
        sizes = np.bincount(codes)
        possible = np.where(a == b, sizes[a] * (sizes[a] - 1) // 2, sizes[a] * sizes[b])
        table = pd.DataFrame(
            {"group_a": names[a], "group_b": names[b], "pairs": found[a, b], "possible": possible}
        )
        table = table[possible > 0].assign(density=lambda rows: rows["pairs"] / rows["possible"])
        return table.sort_values("pairs", ascending=False, kind="stable", ignore_index=True)

    def movers(self, measure: str) -> pd.DataFrame:
        """Ranks on `measure` in the last window and one window earlier, the largest rise first.

        `clear` marks the assets whose two intervals do not overlap. Short histories are left out.
        """
        if (rolling := self.rolling) is None:
            raise InputError("movers compares two windows. Give systemic a window.")
        before, now = (_one_measure(rolling[rolling["date"] == end], measure) for end in self.compared)
        both = before.merge(now, on="asset", suffixes=("_before", ""))
        both["rise"] = both["rank_before"] - both["rank"]
        both["clear"] = (both["rank_high"] < both["rank_low_before"]) | (
            both["rank_low"] > both["rank_high_before"]
        )
        shown = both[["asset", "rank_before", "rank", "rise", "clear"]]
        return shown.sort_values("rise", ascending=False, kind="stable", ignore_index=True)

    @property
    def compared(self) -> tuple[Any, ...]:
        """The last dates of the two windows that `movers` compares. They overlap only if the data is too short."""
        if (rolling := self.rolling) is None:
            return ()
        ends = rolling["date"].drop_duplicates()
        places = self.dates.get_indexer_for(ends)
        apart = np.count_nonzero(places <= places[-1] - (self.options.window or 0))
        return ends.iloc[max(apart - 1, 0)], ends.iloc[-1]

    def summary(self) -> pd.DataFrame:
        """The main columns of `nodes`, the most systemic first and short histories last."""
        nodes = self.nodes().sort_values(["short_history", "delta_covar_rank"], ignore_index=True)
        ranked = [measure + end for measure in MEASURES for end in ("", "_rank")]
        return nodes[["asset", *ranked, "cluster", "pairs"]]

    def finding(self) -> str:
        return "\n".join(words.finding(self))

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "edges": self.edges(),
            "nodes": self.nodes(),
            "clusters": self.clusters(),
            "twins": self.twins(),
        }
        if self.groups is not None:
            tables["groups"] = self.by_group(self.groups)
        if self.rolling is not None:
            movers = pd.concat({measure: self.movers(measure) for measure in MEASURES}, names=["measure"])
            tables |= {"rolling": self.rolling, "movers": movers.reset_index("measure")}
        return tables

    def facts(self) -> dict[str, Any]:
        counts = {"assets": len(self._nodes), "pairs": len(self._selected()), "tested": self.tested}
        leaders = {measure: self.leaders(measure).head(10) for measure in MEASURES}
        return counts | {"market": self.market, "leaders": leaders, "clusters": self.clusters().head(10)}

    def _selected(self, fdr: float | None = None) -> pd.DataFrame:
        rate = self.options.fdr if fdr is None else checked("fdr", fdr, Share)
        return self._pairs[self._pairs["q_value"] <= rate]

    def _named(self, pairs: pd.DataFrame) -> pd.DataFrame:
        expected = pairs["expected"].astype(float)
        figures = pairs.assign(expected=expected, lift=pairs["events"] / expected.where(expected > 0))
        figures = figures[["first", "second", "events", "expected", "lift", "z", "p_value", "q_value"]]
        assets = len(self._nodes)
        keys, twins = (each["first"] * assets + each["second"] for each in (pairs, self._twins))
        return self._by_name(figures.astype({"z": float}).assign(twins=keys.isin(twins)))

    def _by_name(self, pairs: pd.DataFrame) -> pd.DataFrame:
        assets = self._nodes["asset"].array
        named = pairs.assign(**{end: assets.take(pairs[end].to_numpy()) for end in ("first", "second")})
        return named.rename(columns={"first": "asset_a", "second": "asset_b"}).reset_index(drop=True)


def _one_measure(nodes: pd.DataFrame, measure: str) -> pd.DataFrame:
    require(measure in MEASURES, f"measure {measure!r} is unknown. Use {', '.join(MEASURES)}.")
    ranks = {f"{measure}_{name}": name for name in ("rank", "rank_low", "rank_high")}
    table = nodes.loc[~nodes["short_history"], ["asset", measure, *ranks, "days"]].dropna()
    return table.rename(columns=ranks).astype(dict.fromkeys(ranks.values(), int))
