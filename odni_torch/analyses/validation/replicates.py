"""The null comparison of the paper's Table 2, and link stability: the same selection on many made markets."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from odni_torch.analyses.validation.selection import (
    SELECTIONS,
    mean_over,
    significant_links,
    top_links,
    weights_and_lifts,
)
from odni_torch.analyses.validation.surrogates import NULLS, NullEvents, block_rows, null_events
from odni_torch.core.discoveries import p_values, q_values
from odni_torch.core.lifts import pair_counts
from odni_torch.core.weights import CHANNELS
from odni_torch.execution.chunks import chunk_size, in_chunks
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.execution.executors import Pool, run_chunks
from odni_torch.execution.seeds import Streams
from odni_torch.execution.threads import in_shares
from odni_torch.network.fitting import Encoded, Fit, fit_events
from odni_torch.network.pipeline import Pipeline
from odni_torch.network.selection import Rule
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.validation import ValidateOptions

_RETURNS_A_CHUNK = 60_000_000
_NULL_COLUMNS = [
    *("channel", "selection", "null", "observed_lift", "null_lift", "ratio", "p_value"),
    *("links", "null_links", "surrogates"),
]


@dataclass(frozen=True)
class Replicates:
    """The real market and its links, on the CPU, as a task for any worker.

    A replicate is one made market: a surrogate under a null, or a bootstrap resample. Its number alone sets its
    random stream, so the batches and the workers change no result.
    """

    y: Tensor
    pipeline: Pipeline
    rule: Rule
    settings: ValidateOptions
    compute: ComputeOptions
    links: dict[str, Tensor]  # by selection, as [1, lag, 4, target, source]
    targets: np.ndarray  # with `sources`, the asset pairs that pass the false discovery rate
    sources: np.ndarray

    def null(
        self, name: str, y: Tensor, shortcut: NullEvents | None, pipeline: Pipeline, numbers: np.ndarray
    ) -> dict[str, Tensor]:
        """Each channel's mean lift in some surrogates: over links selected anew, and over the real market's."""
        streams = Streams.of(self.settings.seed, numbers.tolist(), y.device).child(name)
        if shortcut is None:
            flags = pipeline.encode(NULLS[name](y, streams))
        else:
            flags = Encoded(getattr(shortcut, name)(streams), shortcut.observed[None])
        weights, lifts = weights_and_lifts(_fit(flags, pipeline))
        top = top_links(weights, self.rule)
        found = {f"{key} fixed": mean_over(lifts, links.to(y.device)) for key, links in self.links.items()}
        found["top"], found["top links"] = mean_over(lifts, top), top.sum((1, 3, 4))
        found["fdr"], found["fdr links"] = (torch.full_like(found["top"], torch.nan) for _ in range(2))
        # With no significant link in the real market, there is no lift for the surrogates' to be set against.
        if self.links["fdr"].any() and (retests := int((numbers < self.settings.retests).sum())):
            made = NULLS[name](y, streams[:retests])
            found["fdr"][:retests], found["fdr links"][:retests] = _significant_lifts(made, pipeline)
        return found

    def resample(self, y: Tensor, pipeline: Pipeline, numbers: np.ndarray) -> dict[str, Tensor]:
        """Whether each of the real market's links is selected again in some bootstrap resamples."""
        streams = Streams.of(self.settings.seed, numbers.tolist(), y.device).child("bootstrap")
        rows = block_rows(len(y), self.settings.block, streams)
        controls = None if pipeline.controls is None else pipeline.controls[:, rows].transpose(0, 1)
        # Blocks start on any weekday, so the real rows' weekdays say nothing about a resample's.
        pipeline = replace(pipeline, controls=controls, timing=replace(pipeline.timing, slots=None))
        made = y[rows]
        flags = pipeline.encode(made)
        weights, _ = weights_and_lifts(_fit(flags, pipeline))
        top = top_links(weights, self.rule).any(1).cpu()
        return {"top": top[:, self.links["top"][0].any(0)], "fdr": self._found_again(made, flags, pipeline)}

    def _found_again(self, made: Tensor, flags: Encoded, pipeline: Pipeline) -> Tensor:
        """``[run, link]``: which of the significant links pass the false discovery rate in these markets too.

        Only their targets are tested. The pairs into other assets count as tests that found nothing, as they did in
        the real market.
        """
        runs, _, assets = made.shape
        targets, place = np.unique(self.targets, return_inverse=True)
        if len(targets) == 0:
            return torch.zeros(runs, 0, dtype=torch.bool, device="cpu")
        found = pipeline.test(made, torch.tensor(targets, device=made.device), flags)
        p = p_values(found.score, pipeline.tests_per_pair)
        q = q_values(p.flatten(1), assets * (assets - 1)).view_as(p).cpu()
        return q[:, place, self.sources] <= pipeline.options.fdr

    def run(self, kind: str, numbers: np.ndarray) -> dict[str, np.ndarray]:
        """The replicates `numbers` of a null, or of the bootstrap, in batches that fit the memory."""
        device = resolve_device(self.compute.device)
        memory_bytes, y = memory_budget(device, self.compute.memory), self.y.to(device)
        if kind == "bootstrap":
            work = partial(self.resample, y)
        else:
            work = partial(self.null, kind, y, null_events(y, self.pipeline.options, memory_bytes))
        each = 32 * y.numel() + 300 * len(self.pipeline.timing.lags) * y.shape[1] ** 2

        def share(part: slice, memory: int) -> list[dict[str, Tensor]]:
            pipeline, mine = self.pipeline.to(device, memory // 2), numbers[part]
            size = chunk_size(each, memory // 2, device, "one surrogate market")
            return list(in_chunks(lambda batch: work(pipeline, mine[batch]), len(mine), size))

        pieces = list(chain.from_iterable(in_shares(share, len(numbers), memory_bytes, device)))
        return {name: torch.cat([piece[name] for piece in pieces]).cpu().numpy() for name in pieces[0]}

    def run_all(self, kind: str, count: int, pool: Pool) -> dict[str, np.ndarray]:
        """`run` the first `count` replicates, on the pool's workers."""
        # A GPU wants one large batch; elsewhere chunks also pace the progress bar.
        whole = not pool.remote and resolve_device(self.compute.device).type == "cuda"
        chunks = pool.chunks(range(count), count if whole else max(_RETURNS_A_CHUNK // self.y.numel(), 4))
        return run_chunks(partial(self.run, kind), chunks, pool, label=kind.replace("_", " ").capitalize())


def _fit(flags: Encoded, pipeline: Pipeline) -> Fit:
    """The paper's fit of made markets. Their weights are only ranked, so a CPU spares the certificate."""
    events, observed = flags
    if events.device.type == "cpu" and pipeline.options.solver == "newton":
        # Only this work needs numba, so opening a result does not load it.
        from odni_torch.analyses.validation.coordinate_ascent import fit_by_coordinates

        return fit_by_coordinates(events, observed, pipeline.timing)
    observed = None if observed is None else observed.expand(len(events), -1, -1)
    return fit_events(events, observed, pipeline.timing, pipeline.options, pipeline.memory_bytes)


def _significant_lifts(made: Tensor, pipeline: Pipeline) -> tuple[Tensor, Tensor]:
    """``[run, channel]``: the mean lift of the links that the test selects in each market, and their number."""
    chosen = significant_links(pipeline.links(made), pipeline.timing.lags, pipeline.options.fdr)
    lifts = made.new_full((len(made), len(CHANNELS)), torch.nan)
    # Few null markets have any link, so only those are counted.
    if len(linked := chosen.flatten(1).any(1).nonzero()[:, 0]):
        counts = pair_counts(*pipeline.encode(made[linked]), pipeline.timing)
        lifts[linked] = mean_over(counts.lift, chosen[linked])
    return lifts, chosen.sum((1, 3, 4))


def null_table(task: Replicates, lifts: Tensor, pool: Pool) -> pd.DataFrame:
    """Observed lifts against each null, with links selected anew on every surrogate and with them held fixed."""
    if not task.settings.surrogates:
        return pd.DataFrame(columns=_NULL_COLUMNS)
    surrogates = {name: task.run_all(name, task.settings.surrogates, pool) for name in NULLS}
    tables = []
    for selection in SELECTIONS:
        links = task.links[selection].sum((0, 1, 3, 4)).numpy()
        observed = mean_over(lifts, task.links[selection])[0].numpy()
        for name, found in surrogates.items():
            null_links = found[f"{selection} links"]
            if (ran := ~np.isnan(null_links[:, 0])).any():
                # A surrogate in which nothing is selected shows no lift.
                anew = _against(observed, np.nan_to_num(found[selection][ran], nan=1), links)
                tables.append(anew.assign(selection=selection, null=name, null_links=null_links[ran].mean(0)))
            fixed = _against(observed, found[f"{selection} fixed"], links)
            tables.append(fixed.assign(selection=selection, null=f"{name}_fixed", null_links=1.0 * links))
    return pd.concat(tables, ignore_index=True)[_NULL_COLUMNS]


def _against(observed: np.ndarray, drawn: np.ndarray, links: np.ndarray) -> pd.DataFrame:
    """A row per channel: its `observed` lift beside those `drawn` from a null, with the empirical p-value."""
    as_large = (drawn >= observed - 1e-12).sum(0)
    return pd.DataFrame(
        {
            "channel": list(CHANNELS),
            "observed_lift": observed,
            "null_lift": drawn.mean(0),
            "ratio": observed / drawn.mean(0),
            "p_value": np.where(links > 0, (1 + as_large) / (1 + len(drawn)), np.nan),
            "links": links,
            "surrogates": len(drawn),
        }
    )


def stability_table(task: Replicates, assets: pd.Index, pool: Pool) -> pd.DataFrame:
    """The share of resamples in which each link is selected again. Under fdr a link is a pair, in any channel."""
    if not task.settings.bootstrap:
        return pd.DataFrame(columns=["source", "target", "channel", "selection", "stability"])
    found = task.run_all("bootstrap", task.settings.bootstrap, pool)
    channel, *top = task.links["top"][0].any(0).nonzero().numpy().T
    ends = {"fdr": (task.targets, task.sources, "any"), "top": (*top, np.array(list(CHANNELS))[channel])}
    tables = [
        pd.DataFrame(
            {"source": assets[source], "target": assets[target], "channel": label, "selection": name}
        )
        .assign(stability=found[name].mean(0))
        .sort_values("stability", ascending=False, kind="stable")
        for name, (target, source, label) in ends.items()
    ]
    return pd.concat(tables, ignore_index=True)
