"""The labelled result of `infer`."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from odni_torch.core.power import detectable_lift
from odni_torch.core.weights import CHANNELS
from odni_torch.data.names import locate
from odni_torch.errors import require
from odni_torch.execution.verbs import verb
from odni_torch.market import Meaning, Step
from odni_torch.market.groups import Groups, group_of, totals
from odni_torch.network import export, words
from odni_torch.network.columns import network_columns
from odni_torch.network.effects import Effects
from odni_torch.network.events import Events
from odni_torch.network.matrices import PaperMatrices
from odni_torch.network.pair_tables import PairTables
from odni_torch.network.scores import Scores
from odni_torch.network.selection import Rule
from odni_torch.network.transmission import TAILS, PassThrough
from odni_torch.options.infer import InferOptions
from odni_torch.results import Column, Result

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Network(PaperMatrices, Result):
    """A fitted and tested network. In its matrices, rows are targets and columns are sources.

    A method that takes `fdr`, `threshold`, `top` or `share` selects links by that rule, in place of the
    network's own.

    Attributes
    ----------
    assets
        The assets that were analysed.
    dates
        The labels of the rows.
    groups
        Each asset's group, if `infer` was given them.
    meaning
        What the returns were, where that is known.
    """

    kind = "network"
    files = (
        *(f"{name}.csv" for name in ("edges", "nodes", "channels", "lags", "set_aside", "weights")),
        "edges.parquet",
        "network.graphml",
    )

    options: InferOptions
    assets: pd.Index
    dates: pd.Index
    groups: pd.Series | None = None
    meaning: Meaning | None
    _set_aside: dict[Hashable, str]
    _zero_share: np.ndarray
    _events: Events
    _effects: Effects
    _scores: Scores
    _pass_through: PassThrough
    _group_links: pd.DataFrame | None = None

    def for_storage(self) -> Self:
        """The network as its archive holds it."""
        return replace(self, _pass_through=self._tables.measured_for_storage())

    # The answer

    def finding(self) -> str:
        """Who leads whom, by how much, and whether that is contagion: at most three sentences, one a line."""
        return "\n".join(self._wording.finding())

    def notes(self) -> list[str]:
        """What was set aside or failed, how sure the links are, and the cautions that go with them."""
        return [
            *self.problems,
            *self._wording.cautions(),
            *words.tied_returns(self._nodes, self._zero_share, self.options.fit_sides),
            *words.overlaps(self._events.hours),
            *words.overfitting(self._nodes),
            *self.remarks,
        ]

    def summary(self) -> pd.Series:
        """The main counts and settings, and the finding."""
        figures = {
            "assets": len(self.assets),
            "set_aside": len(self._set_aside),
            "rows": len(self.dates),
            "start": self.dates[0],
            "end": self.dates[-1],
            "tail": self.options.tail,
            "lag": self.options.lag,
            "selection": str(self.rule()),
            "pairs": self.pair_count,
            "links": len(self._links),
            "tail_links": int((self._links["transmission"] == TAILS).sum()),
            "detectable_lift": self.detectable_lift(),
            "senders": self.senders(5)["asset"].tolist(),
            "receivers": self.receivers(5)["asset"].tolist(),
            "converged": bool(self._effects.converged.all() and not self._scores.failed.any()),
            "finding": self.finding(),
        }
        return pd.Series(figures, dtype=object)

    def facts(self) -> dict[str, Any]:
        named = {"assets": self.assets, "set_aside": self.set_aside.reset_index()}
        return super().facts() | named | {"best_links": self._links.head(100).copy()}

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "edges": self.edges(),
            "nodes": self._nodes.copy(),
            "channels": self.channel_edges(),
            "lags": self.lag_profiles(),
            "set_aside": self.set_aside.reset_index(),
        }
        if self._events.hours:
            tables["same_date"] = self.same_date()
        if self.groups is not None:
            tables["groups"] = self.by_group(self.groups)
            tables["group_links"] = self.group_links()
        return tables

    def columns(self) -> dict[str, Column]:
        return network_columns(self.unit)

    def export(self, folder: Path) -> None:
        super().export(folder)
        export.write_weights(self._effects.pair_weights, self.targets, self.sources, folder / "weights.csv")
        export.write_parquet(self._links, folder / "edges.parquet")
        export.write_graphml(export.graph(self._nodes, self._links), folder / "network.graphml")

    # What it covers

    @property
    def pair_count(self) -> int:
        """How many ordered pairs were tested."""
        return self._scores.pairs.count

    @property
    def lags(self) -> tuple[int, ...]:
        """The lags that competed, with 0 first where closing times were given."""
        return self._events.timing.lags

    @cached_property
    def step(self) -> Step:
        """What one row spans."""
        return Step.of(self.dates)

    @property
    def unit(self) -> str:
        """What one row is, such as a trading day or a 5-minute bar."""
        return self.step.name

    @property
    def set_aside(self) -> pd.Series:
        """Why each asset that is not in the network was left out."""
        return pd.Series(self._set_aside, dtype=str, name="reason").rename_axis("asset")

    @property
    def closing_times(self) -> pd.Series | None:
        """Each asset's usual close in minutes from midnight UTC, if closing times were given."""
        hours = self._events.hours
        return None if hours is None else pd.Series(hours.closes, self.assets, name="close")

    # Links

    def rule(
        self,
        *,
        fdr: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
        share: float | None = None,
    ) -> Rule:
        """The rule that selects links: the one given, or else the network's own."""
        offered: dict[str, Any] = {"fdr": fdr, "threshold": threshold, "top": top, "share": share}
        given = {name: value for name, value in offered.items() if value is not None}
        require(len(given) <= 1, f"{' and '.join(given)} are rival selection rules. Give one of them.")
        return Rule.of(InferOptions(**given) if given else self.options)

    @verb()
    def edges(
        self,
        *,
        source: Hashable = None,
        target: Hashable = None,
        fdr: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
        share: float | None = None,
    ) -> pd.DataFrame:
        """The links, best supported first; optionally only those out of `source` or into `target`."""
        rule = self.rule(fdr=fdr, threshold=threshold, top=top, share=share)
        if (source, target, rule) == (None, None, self.rule()):
            return self._links.copy()
        numbers = self._tables.selected(rule)
        if (source, target) != (None, None):
            numbers = np.intersect1d(numbers, self._between(source, target))
        return self._tables.of_pairs(numbers)

    def pairs(self, *, source: Hashable = None, target: Hashable = None) -> pd.DataFrame:
        """The columns of `edges` for every ordered pair of different assets, selected or not."""
        return self._tables.of_pairs(self._between(source, target))

    def closest(self, count: int = 10) -> pd.DataFrame:
        """The first `count` rows of `pairs`, without building the rest."""
        return self._tables.of_pairs(self._scores.strongest(count))

    def channels(self) -> pd.DataFrame:
        """A row per pair and channel, with q-values in the family of all channel tests.

        Beyond 500,000 pairs, only about that many, those of smallest p-value, are listed.
        """
        numbers = self._scores.detailed.numpy()
        numbers = numbers[np.not_equal(*self._scores.pairs.ends(numbers))]
        return self._tables.of_channels(np.repeat(numbers, 4), np.tile(np.arange(4), len(numbers)))

    @verb()
    def channel_edges(
        self,
        *,
        fdr: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
        share: float | None = None,
    ) -> pd.DataFrame:
        """The four channel networks' links. A rule by weight applies to each channel on its own."""
        rule = self.rule(fdr=fdr, threshold=threshold, top=top, share=share)
        return self._tables.of_channels(*self._tables.selected_channels(rule))

    @verb()
    def lag_profiles(
        self,
        *,
        fdr: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
        share: float | None = None,
    ) -> pd.DataFrame:
        """A row per link and lag: its weight, lift and p-value there, given the target's other sources."""
        rule = self.rule(fdr=fdr, threshold=threshold, top=top, share=share)
        return self._tables.of_lags(self._tables.selected(rule))

    def same_date(self, most: int = 5000) -> pd.DataFrame:
        """Markets whose hours overlap: how often the later closer also falls on a date when the earlier one does.

        One piece of news can move both, so these are not tested and are never links. The `most` highest lifts
        come first. Without closing times the table is empty.
        """
        return self._tables.of_overlaps(most)

    def group_links(self) -> pd.DataFrame | None:
        """Each ordered pair of groups, tested with its members' events pooled; None unless `infer` had groups."""
        return None if self._group_links is None else self._group_links.copy()

    def detectable_lift(self) -> float | None:
        """The lift at which a lone link into a typical target would have been found four times in five."""
        scores = self._scores
        if scores.days is None:
            return None
        tests, tail = self.pair_count * scores.tests_per_pair, sum(self.options.fit_sides)
        return detectable_lift(int(scores.days.median()), tests, tail, self.options.fdr)

    def lift_by_lag(self, source: Hashable, target: Hashable, lags: int = 10) -> pd.DataFrame:
        """One pair's counts and lift in its best channel, at the lags that competed or, if one did, at 1 to `lags`."""
        return self._tables.of_one_pair(self._between(source, target)[0], lags)

    def event_pairs(self, source: Hashable, target: Hashable) -> pd.DataFrame:
        """Day by day: the `source`'s and the `target`'s event in the pair's best test, and whether it `followed`."""
        return self._tables.of_days(self._between(source, target)[0]).set_axis(self.dates)

    # Assets

    @verb()
    def nodes(
        self,
        channel: str | None = None,
        *,
        fdr: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
        share: float | None = None,
    ) -> pd.DataFrame:
        """A row per asset: degrees and strengths over the links, or over one channel's; tail rates; status."""
        require(channel in (None, *CHANNELS), f"channel {channel!r} is unknown. Use {', '.join(CHANNELS)}.")
        select = self.edges if channel is None else self.channel_edges
        links = select(fdr=fdr, threshold=threshold, top=top, share=share)
        return self._tables.of_assets(links if channel is None else links[links["channel"] == channel])

    def senders(self, top: int = 10) -> pd.DataFrame:
        """The rows of `nodes` with the most links out."""
        return self._leaders("out", top)

    def receivers(self, top: int = 10) -> pd.DataFrame:
        """The rows of `nodes` with the most links in."""
        return self._leaders("in", top)

    @verb()
    def by_group(
        self,
        membership: Groups,
        column: str | None = None,
        *,
        fdr: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
        share: float | None = None,
    ) -> pd.DataFrame:
        """Links totalled between groups such as sectors, given as a mapping or a file keyed by asset."""
        links, pairs = self.edges(fdr=fdr, threshold=threshold, top=top, share=share), self._scores.pairs
        return totals(links, group_of(membership, self.assets, column), pairs.sources, pairs.targets)

    @verb()
    def to_networkx(
        self,
        *,
        fdr: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
        share: float | None = None,
    ) -> "nx.DiGraph":
        """The links as a directed graph from source to target, with every table column as an attribute."""
        links = self.edges(fdr=fdr, threshold=threshold, top=top, share=share)
        return export.graph(self._tables.of_assets(links), links)

    @cached_property
    def _tables(self) -> PairTables:
        return PairTables(
            self.assets, self.options, self._events, self._effects, self._scores, self._pass_through
        )

    @cached_property
    def _links(self) -> pd.DataFrame:
        return self._tables.of_pairs(self._tables.selected(self.rule()))

    @cached_property
    def _wording(self) -> words.Wording:
        return words.Wording(
            links=self._links,
            options=self.options,
            assets=len(self.assets),
            dates=self.dates,
            step=self.step,
            lags=self.lags,
            meaning=self.meaning,
            has_controls=bool(self.provenance.controls),
            closes=self.closing_times,
            group_links=self._group_links,
            detectable_lift=self.detectable_lift(),
        )

    @cached_property
    def _nodes(self) -> pd.DataFrame:
        return self._tables.of_assets(self._links)

    def _leaders(self, side: str, top: int) -> pd.DataFrame:
        nodes = self._nodes[self._nodes[f"{side}_degree"] > 0]
        return nodes.nlargest(top, [f"{side}_degree", f"{side}_strength"]).reset_index(drop=True)

    def _between(self, source: Hashable, target: Hashable) -> np.ndarray:
        """The numbers of the pairs from `source` to `target`. None stands for all."""
        pairs = self._scores.pairs
        for name in (source, target):
            require(name not in self._set_aside, f"{name} was set aside: {self._set_aside.get(name)}.")
        sources = pairs.sources if source is None else pairs.sources[locate(self.sources, [source], "source")]
        targets = pairs.targets if target is None else pairs.targets[locate(self.targets, [target], "target")]
        return pairs.between(sources, targets)
