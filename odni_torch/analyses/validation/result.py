"""The result of `validate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from odni_torch.analyses.validation import words
from odni_torch.core.weights import CHANNELS
from odni_torch.network import Network
from odni_torch.network.selection import Rule
from odni_torch.network.words import CAUTION
from odni_torch.options.validation import ValidateOptions
from odni_torch.results import Result
from odni_torch.results.exports import read_csv


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Validation(Result):
    """Whether a network's links hold out of sample, against null markets, and under resampling.

    Attributes
    ----------
    held
        Each link of the training rows, with its lift on the rest beside the median pair's.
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
        f"{name}.csv" for name in ("held", "holdout", "null", "stability", "channel_links", "degrees")
    )

    options: ValidateOptions
    held: pd.DataFrame | None
    holdout: pd.DataFrame
    null: pd.DataFrame
    stability: pd.DataFrame
    network: Network
    weight_rule: Rule

    @classmethod
    def from_version_1(cls, folder: Path, header: dict[str, Any]) -> Self:
        network, settings = Network.from_version_1(folder / "network", header), dict(header["validate"])
        name = next(name for name in ("threshold", "top", "share") if name in settings)
        return cls(
            options=ValidateOptions.among(settings),
            provenance=network.provenance,
            problems=network.problems,
            held=None,
            holdout=read_csv(folder / "holdout.csv"),
            null=read_csv(folder / "null.csv"),
            stability=read_csv(folder / "stability.csv"),
            network=network,
            weight_rule=Rule(name, settings[name]),
        )

    def finding(self) -> str:
        """Whether the links held. A sentence a line."""
        if self.held is None:
            sentences = words.channels_held_out(self.summary().query("selection == 'fdr'"))
        else:
            sentences = words.held_out(self.held, self.options.split, self.network.unit)
            if self.held.empty:
                sentences += words.largest_weights_held_out(self.summary().query("selection == 'top'"))
        sentences += words.against_nulls(self.null) + words.stable(self.stability, self.options.bootstrap)
        return "\n".join([*sentences, CAUTION])

    def notes(self) -> list[str]:
        """The network's notes."""
        return self.network.notes()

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
        tables = [
            self.network.nodes(channel, **rule).assign(channel=channel, selection=name)
            for name, rule in self.rules().items()
            for channel in CHANNELS
        ]
        return pd.concat(tables, ignore_index=True)[
            ["asset", "channel", "selection", "out_degree", "in_degree"]
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"holdout": self.holdout, "null": self.null, "stability": self.stability}
        tables |= {"channel_links": self.channel_links(), "degrees": self.degrees()}
        return tables if self.held is None else {"held": self.held} | tables

    def export(self, folder: Path) -> None:
        super().export(folder)
        self.network.save(folder / "network")
