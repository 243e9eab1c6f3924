"""The result of `validate`."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.validation import words
from odni_torch.analyses.validation.columns import COLUMNS
from odni_torch.analyses.validation.verdicts import NOT_TRIED, UNCLEAR, Verdict, judge_all
from odni_torch.core.weights import CHANNELS
from odni_torch.network import Network
from odni_torch.network.selection import Rule
from odni_torch.options.validation import ValidateOptions
from odni_torch.results import Column, Result

_ENDS = ["source", "target"]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Validation(Result):
    """Whether a network's links hold out of sample, against null markets, and under resampling.

    Attributes
    ----------
    held
        Each link of the training rows, with its score, p-value and verdict on the rest.
    holdout
        Mean lifts on the held-out rows, by channel, selection and thresholds.
    null
        Mean lifts on all rows beside those of surrogate markets, with p-values.
    stability
        The share of resamples in which each link is selected again.
    network
        The network of all rows, with links at the false discovery rate.
    weight_rule
        What the selection called top selects by.
    """

    kind = "validation"
    files = tuple(
        f"{name}.csv"
        for name in ("held", "untried", "holdout", "null", "stability", "channel_links", "degrees")
    )

    options: ValidateOptions
    held: pd.DataFrame | None
    holdout: pd.DataFrame
    null: pd.DataFrame
    stability: pd.DataFrame
    network: Network
    weight_rule: Rule

    @property
    def verdict(self) -> Verdict:
        """What most links did on later data: "held" or "did not hold"; or else "cannot tell"."""
        return UNCLEAR if (verdicts := self._verdicts) is None else judge_all(verdicts)

    def untried(self) -> pd.DataFrame:
        """The links of the whole sample that were not tried on later data, mostly since only it shows them."""
        edges = self.network.edges()[["source", "target", "channel", "lag", "q_value"]]
        if (held := self.held) is None or (verdicts := self._verdicts) is None:
            return edges
        reported, tried = (
            pd.MultiIndex.from_frame(each[_ENDS]) for each in (edges, held[verdicts != NOT_TRIED])
        )
        return edges[~reported.isin(tried)].reset_index(drop=True)

    def finding(self) -> str:
        """Whether the links held, and which were never tried. A sentence a line."""
        if (verdicts := self._verdicts) is None:
            return words.SAVED_WITHOUT_RETEST
        sentences = words.held_out(self.verdict, verdicts, self.options.split, self.network.step)
        return "\n".join(sentences + words.never_tried(self.untried(), len(self.network.edges())))

    def notes(self) -> list[str]:
        """What the null markets and the resamples show, and then the network's own notes."""
        sentences = words.against_nulls(self.null, self.options)
        sentences += words.stable(self.stability, self.options.bootstrap)
        if (held := self.held) is not None and held.empty:
            sentences = words.largest_weights_held_out(self.summary().query("selection == 'top'")) + sentences
        return list(dict.fromkeys([*self.problems, *sentences, *self.network.notes()]))

    def facts(self) -> dict[str, Any]:
        return {"verdict": self.verdict, **super().facts()}

    @property
    def _verdicts(self) -> pd.Series | None:
        """Each link's verdict; None in a result that was stored without the retest."""
        return None if (held := self.held) is None else held.get("verdict")

    def summary(self) -> pd.DataFrame:
        """A row per selection and channel: the hold-out lift beside all pairs', and each null's p-value."""
        keys, holdout, null = ["selection", "channel"], self.holdout, self.null
        table = holdout.loc[holdout["thresholds"] == "test", [*keys, "links", "lift", "all_pairs_lift"]]
        anew = null[~null["null"].astype(str).str.endswith("_fixed")]
        p_values = anew.pivot(index=keys, columns="null", values="p_value").add_prefix("p_")
        return table.join(p_values, on=keys).reset_index(drop=True)

    def rules(self) -> dict[str, dict[str, Any]]:
        """Each selection, as the keywords that the network's methods take."""
        return {"top": {self.weight_rule.name: self.weight_rule.value}, "fdr": {}}

    def channel_links(self) -> pd.DataFrame:
        """The four channel networks on all rows, under both selections."""
        tables = [
            self.network.channel_edges(**rule).assign(selection=name) for name, rule in self.rules().items()
        ]
        return pd.concat(tables, ignore_index=True)

    def degrees(self) -> pd.DataFrame:
        """Each asset's in- and out-degree in each of those networks."""
        assets, links, tables = self.network.assets, self.channel_links(), []
        for selection, channel in product(self.rules(), CHANNELS):
            own = links[(links["selection"] == selection) & (links["channel"] == channel)]
            table = pd.DataFrame({"asset": assets, "channel": channel, "selection": selection})
            for degree, end in (("out_degree", "source"), ("in_degree", "target")):
                table[degree] = np.bincount(assets.get_indexer(own[end]), minlength=len(assets))
            tables.append(table)
        return pd.concat(tables, ignore_index=True)

    def columns(self) -> dict[str, Column]:
        return self.network.columns() | COLUMNS

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"holdout": self.holdout, "null": self.null, "stability": self.stability}
        tables |= {"channel_links": self.channel_links(), "degrees": self.degrees()}
        return tables if self.held is None else {"held": self.held, "untried": self.untried()} | tables

    def export(self, folder: Path) -> None:
        super().export(folder)
        self.network.save(folder / "network")
