"""The result of `systemic`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from odni_torch.analyses.systemic import words
from odni_torch.analyses.systemic.columns import COLUMNS
from odni_torch.analyses.systemic.ranks import CONFIDENCE
from odni_torch.data.notes import label
from odni_torch.errors import InputError, require
from odni_torch.market import Meaning, Step
from odni_torch.market.groups import UNGROUPED, Groups, group_of
from odni_torch.options.base import Share, checked
from odni_torch.options.systemic import SystemicOptions
from odni_torch.results import Column, Result

MEASURES = ("srisk", "mes", "lrmes", "delta_covar", "exposure_covar")
_SENTENCES = 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Systemic(Result):
    """Who would lose most or lack capital in a crash, and who crashes together. Rank 1 is always the largest loss.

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
    step, meaning
        What one row of the returns spans, and what their numbers are.
    set_aside
        The reason for each series that was left out.
    groups
        Each asset's group; None if none were given.
    rolling
        The measures and ranks of `nodes` within each window, by its last `date`; None without a window.
    """

    kind: ClassVar[str] = "systemic"
    files: ClassVar[tuple[str, ...]] = tuple(
        f"{name}.csv"
        for name in ("edges", "nodes", "clusters", "twins", "groups", "rolling", "movers", "total_srisk")
    )

    options: SystemicOptions
    tested: int
    margin: float
    market: str
    dates: pd.Index
    step: Step
    meaning: Meaning
    set_aside: dict[Hashable, str]
    groups: pd.Series | None
    rolling: pd.DataFrame | None
    # Pairs name their assets by position in `_nodes`.
    _pairs: pd.DataFrame
    _twins: pd.DataFrame
    _nodes: pd.DataFrame

    @property
    def unit(self) -> str:
        """What one date spans, such as a trading day."""
        return self.step.name

    @property
    def measures(self) -> tuple[str, ...]:
        """The measures that this screen has, led by the one that best foretold losses: SRISK, or else MES."""
        return tuple(name for name in MEASURES if name in self._nodes)

    @property
    def total_srisk(self) -> pd.Series | None:
        """The sum of the firms' shortfalls on each window's last date; None without a window and liabilities."""
        if (rolling := self.rolling) is None or "srisk" not in rolling:
            return None
        shortfalls = rolling["srisk"].clip(lower=0).groupby(rolling["date"], sort=False)
        return shortfalls.sum(min_count=1).dropna()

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
        """A row per asset: the `measures`, their ranks with 95% intervals, and its cluster."""
        ends = self._selected()[["first", "second"]].to_numpy().ravel()
        nodes = self._nodes.assign(pairs=np.bincount(ends, minlength=len(self._nodes)))
        return nodes if self.groups is None else nodes.assign(group=self.groups.to_numpy())

    def leaders(self, measure: str = "delta_covar") -> pd.DataFrame:
        """The assets by their rank on `measure`. Short histories are left out, except under SRISK.

        `like_first` marks those that cannot be told apart from the first, as their intervals overlap.
        """
        table = self._one_measure(self._nodes, measure).sort_values("rank", ignore_index=True)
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

        `clear` marks the assets whose two intervals do not overlap, which happens to a few in a hundred by chance.
        `p_value` sets the change against the half-widths of the intervals that face each other, and allows for the
        number of assets (Bonferroni). Short histories are left out.
        """
        if (rolling := self.rolling) is None:
            raise InputError("movers compares two windows. Give systemic a window.")
        before, now = (self._one_measure(rolling[rolling["date"] == end], measure) for end in self.compared)
        both = before.merge(now, on="asset", suffixes=("_before", ""))
        both["rise"] = both["rank_before"] - both["rank"]
        both["clear"] = (both["rank_high"] < both["rank_low_before"]) | (
            both["rank_low"] > both["rank_high_before"]
        )
        rose = both["rise"] > 0
        now_reach = (both["rank_high"] - both["rank"]).where(rose, both["rank"] - both["rank_low"])
        before_reach = (both["rank_before"] - both["rank_low_before"]).where(
            rose, both["rank_high_before"] - both["rank_before"]
        )
        # Ranks are whole, so an interval reaches up to a place further than it shows.
        error = np.hypot(now_reach + 1, before_reach + 1) / ndtri((1 + CONFIDENCE) / 2)
        # An interval rests on a window's few days of distress, so the ratio has Student's tails.
        freedom = self.options.level * (self.options.window or 0) - 1
        both["p_value"] = (2 * len(both) * stdtr(freedom, -both["rise"].abs() / error)).clip(upper=1)
        shown = both[["asset", "rank_before", "rank", "rise", "clear", "p_value"]]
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
        """The main columns of `nodes`, by the first of the `measures`."""
        nodes, lead = self.nodes(), self.measures[0]
        ranked = [measure + end for measure in self.measures for end in ("", "_rank")]
        if lead == "srisk":
            nodes = nodes.sort_values("srisk_rank", ignore_index=True)
            ranked[2:2] = ["srisk_share", "leverage"]
        else:
            nodes = nodes.sort_values(["short_history", f"{lead}_rank"], ignore_index=True)
        return nodes[["asset", *ranked, "short_history", "cluster", "pairs"]]

    def finding(self) -> str:
        """Who would lack capital, or else who loses most; and who crashes together."""
        return " ".join(self._sentences()[:_SENTENCES])

    def notes(self) -> list[str]:
        """The problems; then what the finding has no room for, and how far to trust it."""
        options, lead = self.options, self.measures[0]
        details = self._sentences()[_SENTENCES:]
        details += words.pair_cautions(self._named(self._pairs.head(1)), self.margin, options)
        details += words.largest_clusters(self.clusters(), self.nodes()) + words.moving_as_one(self.twins())
        details += words.other_crises(self.leaders(lead)) if lead == "mes" else [words.capital_rule(options)]
        if self.rolling is not None:
            what = "capital shortfall" if lead == "srisk" else "loss in distress"
            details.append(words.changes(self.movers(lead), self.compared, what))
        first, last = (label(self.dates[end]) for end in (0, -1))
        details.append(
            f"This describes {len(self.dates):,} {self.unit}s, {first} to {last}, with {self.market} as the "
            "market. It shows what moves together, not what causes what."
        )
        return [*self.problems, *details, *self.remarks]

    def _sentences(self) -> list[str]:
        pairs = words.crashing_together(self.edges(), self.tested, self.options)
        if self.measures[0] == "mes":
            return [
                words.largest_loss(self.leaders("mes"), self.unit, self.meaning),
                pairs,
                words.NO_LEVERAGE,
            ]
        sentences = words.shortfalls(self.leaders("srisk"), self.market, self.dates[-1], self.options)
        if (totals := self.total_srisk) is not None:
            sentences += words.peak(self.rolling, totals)
        return [*sentences, pairs]

    def columns(self) -> dict[str, Column]:
        return dict(COLUMNS)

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
            movers = pd.concat(
                {measure: self.movers(measure) for measure in self.measures}, names=["measure"]
            )
            tables |= {"rolling": self.rolling, "movers": movers.reset_index("measure")}
        if (totals := self.total_srisk) is not None:
            tables["total_srisk"] = totals.reset_index()
        return tables

    def facts(self) -> dict[str, Any]:
        counts = {"assets": len(self._nodes), "pairs": len(self._selected()), "tested": self.tested}
        leaders = {measure: self.leaders(measure).head(10) for measure in self.measures}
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

    def _one_measure(self, nodes: pd.DataFrame, measure: str) -> pd.DataFrame:
        require(
            measure in self.measures,
            f"this screen has no measure {measure!r}. Use {', '.join(self.measures)}.",
        )
        ranks = {f"{measure}_{name}": name for name in ("rank", "rank_low", "rank_high")}
        nodes = nodes if measure == "srisk" else nodes[~nodes["short_history"]]
        table = nodes[["asset", measure, *ranks, "days"]].dropna()
        return table.rename(columns=ranks).astype(dict.fromkeys(ranks.values(), int))
