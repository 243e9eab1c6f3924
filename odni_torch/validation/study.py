"""`validate`: the paper's real-market study, with the comparisons that it lacks."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from odni_torch.core.weights import CHANNELS
from odni_torch.display import Viewable
from odni_torch.errors import require
from odni_torch.execution.executors import open_executor
from odni_torch.execution.output import staged, write_csv, write_json
from odni_torch.execution.progress import show_progress
from odni_torch.network.closes import Closes
from odni_torch.network.inference import infer_record
from odni_torch.network.panel import prepare
from odni_torch.network.result import Network
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.config import from_keywords, take_keywords
from odni_torch.options.infer import InferOptions
from odni_torch.options.validation import PAPER_SHARE, ValidateOptions
from odni_torch.options.workers import WorkerOptions
from odni_torch.validation.holdout import holdout_table
from odni_torch.validation.replicates import Replicates, null_table, stability_table
from odni_torch.validation.selection import Selector

_SMALL_PANEL, _MANY_SURROGATES, _FEW_SURROGATES = 30, 1000, 39


@dataclass(frozen=True, eq=False)
class Validation(Viewable):
    """The tests of a network. `network` is fitted to all rows, with links at the false discovery rate."""

    _view = "validation"

    holdout: pd.DataFrame
    null: pd.DataFrame
    stability: pd.DataFrame
    network: Network
    settings: ValidateOptions
    top_rule: dict[str, Any]

    def channel_links(self) -> pd.DataFrame:
        """The four channel networks on all rows, under both selections."""
        return pd.concat(
            [self.network.channel_edges(**rule).assign(selection=name) for name, rule in self._rules.items()],
            ignore_index=True,
        )

    def degrees(self) -> pd.DataFrame:
        """Each asset's in- and out-degree in each of those networks."""
        tables = [
            self.network.nodes(channel, **rule).assign(channel=channel, selection=name)
            for name, rule in self._rules.items()
            for channel in CHANNELS
        ]
        return pd.concat(tables, ignore_index=True)[
            ["asset", "channel", "selection", "out_degree", "in_degree"]
        ]

    @property
    def _rules(self) -> dict[str, dict[str, Any]]:
        return {"top": self.top_rule, "fdr": {}}

    def summary(self) -> pd.DataFrame:
        """A row per selection and channel: the hold-out lift beside all pairs', and each null's p-value."""
        keys = ["selection", "channel"]
        table = self.holdout[self.holdout["thresholds"] == "test"][[*keys, "links", "lift", "all_pairs_lift"]]
        anew = self.null[~self.null["null"].astype(str).str.endswith("_fixed")]
        p_values = anew.pivot(index=keys, columns="null", values="p_value").add_prefix("p_")
        return table.join(p_values, on=keys).reset_index(drop=True)

    def save(self, folder: str | Path) -> None:
        """Write the tables and run.json, and the network into the subfolder ``network``."""
        tables = {"holdout": self.holdout, "null": self.null, "stability": self.stability}
        tables |= {"channel_links": self.channel_links(), "degrees": self.degrees()}
        record = self.network.record.header() | {"format": "odni_torch.validation", "format_version": 1}
        with staged(folder) as stage:
            for name, table in tables.items():
                write_csv(table, stage / f"{name}.csv")
            write_json(
                record | {"validate": dataclasses.asdict(self.settings) | self.top_rule}, stage / "run.json"
            )
            self.network.save(stage / "network")


def validate(
    returns: Any,
    *,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    workers: WorkerOptions | int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Validation:
    """Test the links of `returns` out of sample, against null markets, and under resampling.

    Takes what `infer` takes, and the fields of `ValidateOptions`. `threshold`, `top` or `share` sets the
    selection called ``top``, which is otherwise the paper's 15% of pairs per channel.
    """
    settings = take_keywords(ValidateOptions, options)
    chosen = from_keywords(InferOptions, options)
    require(
        not (chosen.sources or chosen.targets), "validate tests all pairs. Leave out sources and targets."
    )
    market = prepare(
        returns, chosen, device, memory, controls=controls, closes=closes, cross_sessions=cross_sessions
    )
    if settings.surrogates is None:
        small = market.y.shape[1] <= _SMALL_PANEL
        settings = dataclasses.replace(settings, surrogates=_MANY_SURROGATES if small else _FEW_SURROGATES)
    selector, features = Selector(chosen, market.timing, market.budget), market.features()
    workers = WorkerOptions(workers=workers) if isinstance(workers, int) else workers
    compute = ComputeOptions(device=str(device), memory=None if memory is None else str(memory))

    with show_progress(progress), open_executor(workers, compute) as pool:
        holdout = holdout_table(market, selector, settings.split)
        by_fdr = dataclasses.replace(chosen, threshold=None, top=None, share=None)
        record = infer_record(dataclasses.replace(market, options=by_fdr))
        (top, lifts), (fdr, pairs) = selector.top(market.y[None]), selector.fdr(market.y[None], features)
        task = Replicates(
            market.y.cpu(),
            None if features is None else features.cpu(),
            market.timing.to(torch.device("cpu")),
            chosen,
            settings,
            pool.compute,
            {"top": top.cpu(), "fdr": fdr.cpu()},
            pairs[0].cpu(),
        )
        null = null_table(task, lifts.cpu(), settings.surrogates or 0, pool)
        stability = stability_table(task, market.returns.columns, pool)
    rule = {"share": PAPER_SHARE} if chosen.rule == "fdr" else {chosen.rule: getattr(chosen, chosen.rule)}
    return Validation(holdout, null, stability, Network(record), settings, rule)
