"""The result of `compare`."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from odni_torch.analyses.compare import words
from odni_torch.data.names import locate
from odni_torch.errors import require
from odni_torch.network import Network
from odni_torch.options.base import Share, checked
from odni_torch.options.compare import CompareOptions
from odni_torch.results import Result
from odni_torch.results.columns import Column


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Result):
    """Each pair's pass-through in two periods, and whether it changed.

    Attributes
    ----------
    before, during
        Each period's own network. A link that only one of them has is no evidence of a change.
    tests
        How many ordered pairs the false discovery rate covers, each once for every lag.
    volatility_ratio
        The typical asset's mean absolute return in the period during, over that in the period before.
    """

    kind = "comparison"
    files = tuple(f"{name}.csv" for name in ("edges", "pairs", "links_before", "links_during", "set_aside"))

    options: CompareOptions
    before: Network
    during: Network
    tests: int
    volatility_ratio: float
    _set_aside: dict[Hashable, str]
    _pairs: pd.DataFrame

    def finding(self) -> str:
        """Whether any pair changed, the clearest one, and what could have been missed. A sentence a line."""
        sentences = [
            words.verdict(self._changed, self.before.pair_count, self.before.dates, self.during.dates)
        ]
        if len(self._changed):
            sentences.append(words.clearest(self._changed.iloc[0], self.before.step, self.before.meaning))
        return "\n".join([*sentences, words.missable(self.detectable_change(), self.before.meaning)])

    def notes(self) -> list[str]:
        """What was set aside, how sure the changes are, and what does not count as one."""
        return [
            *self.problems,
            *words.how_sure(len(self._changed), self.options.fdr),
            *words.echoes(self.echoes()),
            *words.unmeasured(self._pairs, self.tests),
            words.method(self.volatility_ratio, has_controls=bool(self.provenance.controls)),
            words.networks(len(self.before.edges()), len(self.during.edges())),
            *self.remarks,
        ]

    def summary(self) -> pd.Series:
        """The main counts, and the finding."""
        figures: dict[str, Any] = {"assets": len(self.before.assets), "set_aside": len(self._set_aside)}
        for name, network in (("before", self.before), ("during", self.during)):
            dates = network.dates
            figures |= {f"{name}_start": dates[0], f"{name}_end": dates[-1], f"{name}_rows": len(dates)}
            figures[f"{name}_links"] = len(network.edges())
        figures |= {
            "pairs": self.before.pair_count,
            "changed": len(self._changed),
            "detectable_change": self.detectable_change(),
            "volatility_ratio": self.volatility_ratio,
            "finding": self.finding(),
        }
        return pd.Series(figures, dtype=object)

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"changes": self._changed.head(100).copy()}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            "edges": self.edges(),
            "pairs": self.pairs(),
            "links_before": self.before.edges(),
            "links_during": self.during.edges(),
            "set_aside": self.set_aside.reset_index(),
        }

    def columns(self) -> dict[str, Column]:
        return self.before.columns() | words.COLUMNS

    @property
    def set_aside(self) -> pd.Series:
        """Why each asset that is not compared was left out."""
        return pd.Series(self._set_aside, dtype=str, name="reason").rename_axis("asset")

    def edges(self, *, fdr: float | None = None) -> pd.DataFrame:
        """The pairs that changed, the clearest first, at the comparison's false discovery rate or at `fdr`.

        `echoes` names the other sources whose pass-through into the same target moved the same way, but only
        when taken alone.
        """
        fdr = self.options.fdr if fdr is None else checked("fdr", fdr, Share)
        changed, echoes = self._pairs[self._pairs["q_value"] <= fdr], self._echoes(fdr)
        names = (
            echoes.groupby([echoes["target"], echoes["change"] > 0], sort=False)["source"].agg(list).to_dict()
        )
        alike = [names.get(key) for key in zip(changed["target"], changed["change"] > 0, strict=True)]
        return changed.assign(
            echoes=pd.array([each and ", ".join(map(str, each)) for each in alike], dtype="str")
        )

    def pairs(self, *, source: Hashable = None, target: Hashable = None) -> pd.DataFrame:
        """Every pair that was measured, changed or not; optionally only those out of `source` or into `target`."""
        pairs, assets = self._pairs, self.before.assets
        for end, name in (("source", source), ("target", target)):
            if name is not None:
                require(name not in self._set_aside, f"{name} was set aside: {self._set_aside.get(name)}.")
                pairs = pairs[pairs[end].isin(assets[locate(assets, [name], end)])]
        return pairs.reset_index(drop=True).copy()

    def echoes(self) -> pd.DataFrame:
        """The pairs that changed when taken alone, but not clearly once the target's other sources are held fixed."""
        return self._echoes(self.options.fdr)

    def detectable_change(self) -> float:
        """The change of pass-through that would have been found four times in five, in the median pair."""
        return float(self._pairs["detectable_change"].median())

    def _echoes(self, fdr: float) -> pd.DataFrame:
        pairs = self._pairs[(self._pairs["q_value_alone"] <= fdr) & (self._pairs["q_value"] > fdr)]
        return pairs.sort_values("q_value_alone", kind="stable", ignore_index=True)

    @cached_property
    def _changed(self) -> pd.DataFrame:
        return self.edges()
