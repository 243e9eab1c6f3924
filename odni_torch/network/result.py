"""The labelled result of `infer`."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from odni_torch.display import Viewable
from odni_torch.execution.output import staged, write_csv, write_json
from odni_torch.network import export, groups, words
from odni_torch.network.pair_tables import PairTables
from odni_torch.network.record import Record
from odni_torch.options.infer import InferOptions

if TYPE_CHECKING:
    import networkx as nx


class Network(PairTables, Viewable):
    """A fitted and tested network. Printing it gives the finding in plain words."""

    _view = "network"

    @property
    def options(self) -> InferOptions:
        return self.record.options

    @property
    def set_aside(self) -> pd.Series:
        """Why each asset that is not in the network was left out."""
        return pd.Series(self.record.set_aside, dtype=str, name="reason").rename_axis("asset")

    def nodes(self, channel: str | None = None, **rule: Any) -> pd.DataFrame:
        """A row per asset: degrees and strengths over the links, or over one channel's; tail rates; status."""
        record, count = self.record, len(self.assets)
        links = self.edges(**rule) if channel is None else self.channel_edges(**rule)
        if channel is not None:
            links = links[links["channel"] == words.known_channel(channel)]
        table: dict[str, Any] = {"asset": self.assets}
        for measure, weights in (("degree", None), ("strength", links["weight"])):
            for side, end in (("out", "source"), ("in", "target")):
                table[f"{side}_{measure}"] = np.bincount(self.assets.get_indexer(links[end]), weights, count)
        table["observations"] = np.bitwise_count(record.observed).sum(-1, dtype=int)
        events = np.bitwise_count(record.events[self.record.options.fit_position]).sum(-1).reshape(2, -1)
        table["upper_rate"], table["lower_rate"] = events / table["observations"]
        table["upper_epsilon"], table["lower_epsilon"] = record.epsilon.reshape(2, -1)
        table["converged"] = record.converged.reshape(2, -1).all(0)
        table["tested"] = np.isin(np.arange(count), record.targets[~record.failed])
        return pd.DataFrame(table)

    def senders(self, top: int = 10) -> pd.DataFrame:
        """The rows of `nodes` with the most links out."""
        return self._leaders("out", top)

    def receivers(self, top: int = 10) -> pd.DataFrame:
        """The rows of `nodes` with the most links in."""
        return self._leaders("in", top)

    def _leaders(self, side: str, top: int) -> pd.DataFrame:
        nodes = self._nodes[self._nodes[f"{side}_degree"] > 0]
        return nodes.nlargest(top, [f"{side}_degree", f"{side}_strength"]).reset_index(drop=True)

    @cached_property
    def _nodes(self) -> pd.DataFrame:
        return self.nodes()

    def by_group(self, membership: groups.Groups, column: str | None = None, **rule: Any) -> pd.DataFrame:
        """Links totalled between groups such as sectors, given as a mapping or a file keyed by asset."""
        labels = groups.group_of(membership, self.assets, column)
        return groups.totals(self.edges(**rule), labels, self.record.sources, self.record.targets)

    @property
    def problems(self) -> list[str]:
        """Sentences on any target whose fit or baseline did not converge."""
        return words.problems(self)

    def summary(self) -> pd.Series:
        """The main counts and settings, and the finding in words."""
        record = self.record
        return pd.Series(
            {
                "assets": len(self.assets),
                "set_aside": len(record.set_aside),
                "rows": len(record.dates),
                "start": record.dates[0],
                "end": record.dates[-1],
                "tail": self.options.tail,
                "lag": self.options.lag,
                "selection": words.selection(self.options),
                "pairs": self.pair_count,
                "links": int(self._nodes["in_degree"].sum()),
                "senders": self.senders(5)["asset"].tolist(),
                "receivers": self.receivers(5)["asset"].tolist(),
                "converged": bool(record.converged.all() and not record.failed.any()),
                "finding": words.finding(self),
            },
            dtype=object,
        )

    def notes(self) -> list[str]:
        """Sentences on what was set aside, uneven tail rates, overlapping hours and failures."""
        return words.notes(self)

    def __repr__(self) -> str:
        return "\n".join([words.finding(self), *self.notes()])

    def to_networkx(self, **rule: Any) -> "nx.DiGraph":
        """The links as a directed graph from source to target, with every table column as an attribute."""
        return export.graph(self.nodes(**rule), self.edges(**rule))

    def with_provenance(self, facts: Mapping[str, Any]) -> "Network":
        """The same network, whose run.json also records `facts`, such as the input files."""
        return Network(dataclasses.replace(self.record, provenance={**self.record.provenance, **facts}))

    def save(self, folder: str | Path) -> None:
        """Write the tables, run.json and the file that `load` reads. A failure leaves `folder` as it was."""
        edges = self.edges()
        with staged(folder) as stage:
            self.record.write(stage)
            write_json({**self.record.header(), "summary": self.summary().to_dict()}, stage / "run.json")
            write_csv(edges, stage / "edges.csv")
            write_csv(self._nodes, stage / "nodes.csv")
            write_csv(self.channel_edges(), stage / "channels.csv")
            write_csv(self.lag_profiles(), stage / "lags.csv")
            write_csv(self.set_aside.reset_index(), stage / "set_aside.csv")
            export.write_weights(self.sparse_weights, self.record, stage / "weights.csv")
            export.write_parquet(edges, stage / "edges.parquet")
            export.write_graphml(export.graph(self._nodes, edges), stage / "network.graphml")


def load(folder: str | Path) -> Network:
    """The network that `Network.save` or `odni infer` wrote into `folder`."""
    return Network(Record.read(folder))
