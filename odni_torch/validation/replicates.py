"""The null comparison of the paper's Table 2, and link stability: the same selection on many made markets."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from odni_torch.core.timing import Timing
from odni_torch.core.weights import CHANNELS
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.execution.executors import Pool, run_chunks
from odni_torch.execution.seeds import Streams
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.infer import InferOptions
from odni_torch.options.validation import ValidateOptions
from odni_torch.validation.selection import SELECTIONS, Selector, mean_over
from odni_torch.validation.surrogates import NULLS, block_rows

_CHUNKS = 20


@dataclass(frozen=True)
class Replicates:
    """The real market and its links, on the CPU, as a task for any worker."""

    y: Tensor
    controls: Tensor | None
    timing: Timing
    options: InferOptions
    settings: ValidateOptions
    compute: ComputeOptions
    links: dict[str, Tensor]  # by selection, as [1, lag, 4, target, source]
    pairs: Tensor  # [target, source]: the asset pairs that pass the false discovery rate

    def null(self, name: str, y: Tensor, selector: Selector, numbers: np.ndarray) -> dict[str, Tensor]:
        made = NULLS[name](y, Streams.of(self.settings.seed, numbers.tolist(), y.device).child(name))
        top, lifts = selector.top(made)
        found = {f"{key} fixed": mean_over(lifts, links.to(y.device)) for key, links in self.links.items()}
        found["top"], found["top links"] = mean_over(lifts, top), top.sum((1, 3, 4))
        found["fdr"], found["fdr links"] = (torch.full_like(found["top"], torch.nan) for _ in range(2))
        if retests := int((numbers < self.settings.retests).sum()):
            chosen = selector.fdr(
                made[:retests], None if self.controls is None else self.controls.to(y.device)
            )[0]
            found["fdr"][:retests] = mean_over(lifts[:retests], chosen)
            found["fdr links"][:retests] = chosen.sum((1, 3, 4))
        return found

    def resample(self, y: Tensor, selector: Selector, numbers: np.ndarray) -> dict[str, Tensor]:
        streams = Streams.of(self.settings.seed, numbers.tolist(), y.device).child("bootstrap")
        rows = block_rows(len(y), self.settings.block, streams)
        controls = None if self.controls is None else self.controls.to(y.device)[:, rows].transpose(0, 1)
        top, pairs = selector.top(y[rows])[0].any(1), selector.fdr(y[rows], controls)[1]
        return {"top": top[:, self.links["top"][0].any(0)], "fdr": pairs[:, self.pairs]}

    def run(self, kind: str, numbers: np.ndarray) -> dict[str, np.ndarray]:
        """The replicates `numbers` of a null, or of the bootstrap, in batches that fit the memory."""
        device = resolve_device(self.compute.device)
        budget, y = memory_budget(device, self.compute.memory), self.y.to(device)
        selector = Selector(self.options, self.timing.to(device), budget // 2)
        work = partial(self.resample if kind == "bootstrap" else partial(self.null, kind), y, selector)
        each = 32 * y.numel() + 300 * len(self.timing.lags) * y.shape[1] ** 2
        size = chunk_size(each, budget // 2, device, "one surrogate market")
        pieces = list(in_chunks(lambda part: work(numbers[part]), len(numbers), size))
        return {name: torch.cat([piece[name] for piece in pieces]).cpu().numpy() for name in pieces[0]}

    def spread(self, kind: str, count: int, pool: Pool) -> dict[str, np.ndarray]:
        # A GPU wants one large batch; elsewhere chunks also pace the progress bar.
        whole = not pool.remote and resolve_device(self.compute.device).type == "cuda"
        chunks = pool.chunks(range(count), count if whole else max(count // _CHUNKS, 1))
        return run_chunks(partial(self.run, kind), chunks, pool, label=kind.replace("_", " ").capitalize())


def null_table(task: Replicates, lifts: Tensor, count: int, pool: Pool) -> pd.DataFrame:
    """Observed lifts against each null, with links selected anew on every surrogate and with them held fixed."""
    rows = []
    for name in NULLS if count else ():
        found = task.spread(name, count, pool)
        for selection in SELECTIONS:
            links = task.links[selection].sum((0, 1, 3, 4)).numpy()
            observed = mean_over(lifts, task.links[selection])[0].numpy()
            ran = ~np.isnan(found[f"{selection} links"][:, 0])
            # A surrogate in which nothing is selected shows no lift.
            anew = np.nan_to_num(found[selection][ran], nan=1), found[f"{selection} links"][ran]
            for null, (drawn, held) in (
                (name, anew),
                (f"{name}_fixed", (found[f"{selection} fixed"], links[None])),
            ):
                for c, channel in enumerate(CHANNELS if len(drawn) else ()):
                    mean, beaten = drawn[:, c].mean(), (drawn[:, c] >= observed[c] - 1e-12).sum()
                    p_value = (1 + beaten) / (1 + len(drawn)) if links[c] else np.nan
                    counts = (links[c], held[:, c].mean(), len(drawn))
                    rows.append(
                        (channel, selection, null, observed[c], mean, observed[c] / mean, p_value, *counts)
                    )
    columns = ["channel", "selection", "null", "observed_lift", "null_lift", "ratio", "p_value"]
    table = pd.DataFrame(rows, columns=[*columns, "links", "null_links", "surrogates"])
    return table.sort_values("selection", ascending=False, kind="stable", ignore_index=True)


def stability_table(task: Replicates, assets: pd.Index, pool: Pool) -> pd.DataFrame:
    """The share of resamples in which each link is selected again. Under fdr a link is a pair, in any channel."""
    if not task.settings.bootstrap:
        return pd.DataFrame(columns=["source", "target", "channel", "selection", "stability"])
    found = task.spread("bootstrap", task.settings.bootstrap, pool)
    channel, *top = task.links["top"][0].any(0).nonzero().numpy().T
    ends = {"fdr": (*task.pairs.nonzero().numpy().T, "any"), "top": (*top, np.array(list(CHANNELS))[channel])}
    tables = [
        pd.DataFrame(
            {"source": assets[source], "target": assets[target], "channel": label, "selection": name}
        )
        .assign(stability=found[name].mean(0))
        .sort_values("stability", ascending=False, kind="stable")
        for name, (target, source, label) in ends.items()
    ]
    return pd.concat(tables, ignore_index=True)
