"""`validate`: the paper's tests on real markets, with the comparisons that it lacks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import torch

from odni_torch.analyses.validation.holdout import hold_out, training_rows
from odni_torch.analyses.validation.replicates import Replicates, null_table, stability_table
from odni_torch.analyses.validation.result import Validation
from odni_torch.analyses.validation.selection import links_of, weight_rule
from odni_torch.core.lifts import pair_counts
from odni_torch.data import as_dataset
from odni_torch.data.dataset import Closes
from odni_torch.execution.executors import open_executor
from odni_torch.execution.verbs import verb
from odni_torch.market import Needs, prepare
from odni_torch.network.inference import infer_market
from odni_torch.network.pipeline import Pipeline
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.infer import InferOptions
from odni_torch.options.validation import ValidateOptions
from odni_torch.options.workers import WorkerOptions

_SMALL_PANEL, _MANY_SURROGATES, _FEW_SURROGATES = 30, 1000, 39


@verb(ValidateOptions, InferOptions)
def validate(
    returns: Any,
    *,
    split: float = ValidateOptions.split,
    surrogates: int | None = None,
    retests: int = ValidateOptions.retests,
    bootstrap: int = ValidateOptions.bootstrap,
    block: int = ValidateOptions.block,
    seed: int = ValidateOptions.seed,
    tail: float | str | Sequence[float] = InferOptions.tail,
    upper: float | None = None,
    lower: float | None = None,
    adaptive: bool = False,
    lag: int | str | Sequence[int] = InferOptions.lag,
    fdr: float = InferOptions.fdr,
    threshold: float | None = None,
    top: int | None = None,
    share: float | None = None,
    min_events: int = InferOptions.min_events,
    solver: Literal["newton", "em"] = InferOptions.solver,
    em_steps: int = InferOptions.em_steps,
    em_tolerance: float = InferOptions.em_tolerance,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    workers: int | WorkerOptions | None = None,
    progress: bool | None = None,
) -> Validation:
    """Test the links of `returns` out of sample, against null markets, and under resampling.

    Links are judged under two selections: at the false discovery rate, and by weight as in the paper.
    `threshold`, `top` or `share` sets the second, which is otherwise 15% of the pairs in each channel.

    Parameters
    ----------

    Returns
    -------
    Validation
        Its `verdict` says whether the links held on later data, and `held` has each link's own.

    Examples
    --------
    >>> checks = odni.validate(odni.load_indices(), surrogates=19, bootstrap=5)
    >>> verdict, each_link = checks.verdict, checks.held
    """
    settings, options = ValidateOptions.among(locals()), InferOptions.among(locals())
    options.require_solver_options_apply()
    compute, rule = ComputeOptions.among(locals()), weight_rule(options)
    dataset = as_dataset(returns, controls=controls, closes=closes, cross_sessions=cross_sessions)
    options = replace(options, threshold=None, top=None, share=None)
    market = prepare(dataset, Needs.of_links(options), device, memory)
    cut = training_rows(market, options, settings.split)
    if settings.surrogates is None:
        small = market.y.shape[1] <= _SMALL_PANEL
        settings = replace(settings, surrogates=_MANY_SURROGATES if small else _FEW_SURROGATES)

    with open_executor(WorkerOptions.of(workers), compute) as pool:
        holdout, held = hold_out(market, options, rule, cut)
        network = infer_market(market, options)
        pipeline = Pipeline.of(market, options).to(torch.device("cpu"), market.memory_bytes)
        events, observed = (
            torch.from_numpy(t.to_numpy(copy=True))[None] for t in (network.events, network.observed)
        )
        lifts = pair_counts(events, observed, pipeline.timing).lift
        edges = network.edges()
        ends = [network.assets.get_indexer(edges[end]) for end in ("target", "source")]
        task = Replicates(
            market.y.cpu(), pipeline, rule, settings, pool.compute, links_of(network, rule), *ends
        )
        null, stability = null_table(task, lifts, pool), stability_table(task, network.assets, pool)
    return Validation(
        options=settings,
        provenance=market.provenance,
        problems=network.problems,
        held=held,
        holdout=holdout,
        null=null,
        stability=stability,
        network=network,
        weight_rule=rule,
    )
