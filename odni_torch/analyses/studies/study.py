"""`monte_carlo`: a study's chunks to an executor, and their numbers into a result."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import torch

from odni_torch.analyses.studies.methods import ODNI_METHODS, built_in, unknown_method
from odni_torch.analyses.studies.own_code import Function, imported, is_importable_name, name_of
from odni_torch.analyses.studies.plan import EXAMPLE, Plan
from odni_torch.analyses.studies.result import MonteCarlo
from odni_torch.analyses.studies.tables import example_table, runs_table
from odni_torch.analyses.studies.words import failures
from odni_torch.errors import InputError, require
from odni_torch.execution.executors import open_executor, run_chunks
from odni_torch.execution.stores import ChunkStore
from odni_torch.execution.verbs import verb
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.config import find_config, from_table, read_toml
from odni_torch.options.infer import InferOptions
from odni_torch.options.simulation import Generator, SimulationOptions
from odni_torch.options.study import StudyOptions
from odni_torch.options.workers import WorkerOptions
from odni_torch.results import Provenance
from odni_torch.results.folders import require_writable

_STUDY_OPTIONS = [field.name for field in fields(StudyOptions)]


@verb(StudyOptions)
def monte_carlo(
    config: str | Path | None = None,
    *,
    runs: int | None = None,
    seed: int | None = None,
    methods: Sequence[str | Function] | None = None,
    generator: str | Function | None = None,
    simulation: Mapping[str, Any] | SimulationOptions | None = None,
    odni: Mapping[str, Any] | InferOptions | None = None,
    method_options: Mapping[str, Mapping[str, Any]] | None = None,
    grids: Mapping[str, Mapping[str, Sequence[Any]]] | None = None,
    threshold_grid: int | None = None,
    out: str | Path | None = None,
    device: str | torch.device = "auto",
    memory: str | int | None = None,
    workers: int | WorkerOptions | None = None,
    progress: bool | None = None,
) -> MonteCarlo:
    """Simulate markets whose links are known, and score how well each method recovers them.

    Parameters
    ----------
    config
        A TOML file, or the name of a shipped study such as ``"benchmark"``. The keywords override it.
    runs
        Simulated markets per setting; 100 by default.
    methods
        odni (the paper's score) and odni_fdr (what `infer` selects) by default. Add baselines by name, or
        your own functions from returns ``[runs, T, n]`` to scores ``[runs, target, source]``.
    generator
        The name of one of `simulate`'s markets, or your own model: a function of a number of runs and a CPU
        `torch.Generator`, which gives returns ``[runs, T, n]`` and their true graph ``[runs, target, source]``.
    out
        A folder to save the result in. A study that was killed resumes from it.

    Returns
    -------
    MonteCarlo
        Each run's accuracy, with means, paired differences and their intervals.

    Examples
    --------
    >>> study = odni.monte_carlo(runs=10, methods=["odni", "var"], simulation={"length": 2000})
    >>> gaps = study.differences()
    """
    changes = {name: value for name, value in locals().items() if name in _STUDY_OPTIONS}
    table = read_toml(find_config(config)) if config else {}
    kind = table.pop("study", "monte_carlo")
    require(kind == "monte_carlo", f"{config}: this is a {kind} study. Run it with `odni run`.")
    plan = planned(table, str(config or "monte_carlo"), changes)
    compute = ComputeOptions.among(locals())
    if out:
        require_writable(out, MonteCarlo.kind, [*MonteCarlo.files, MonteCarlo.archive_name()])
    with running(plan, compute, WorkerOptions.of(workers), out) as result:
        if out:
            result.save(out)
    return result


def planned(table: Mapping[str, Any], where: str, changes: Mapping[str, Any]) -> Plan:
    """The study of a config's table, under those of the caller's `changes` that are not None.

    A config is data, and often someone else's, so only `changes` can name code to run.
    """
    changes = {name: value for name, value in changes.items() if value is not None}
    merged = {**table, **changes}
    for key in ("simulation", "odni"):
        if isinstance(table.get(key), dict) and isinstance(changes.get(key), Mapping):
            merged[key] = {**table[key], **changes[key]}
    methods = changes.get("methods", ())
    require(not isinstance(methods, str), f"methods must be a list, as in ['{methods}'].")
    if "methods" in changes:
        merged["methods"] = [name_of(method) for method in methods]
    require(
        "generator" not in table,
        f"{where}: unknown key 'generator'. Name a built-in one under [simulation], or your own with --generator.",
    )
    generator = _choose_generator(merged)

    study = from_table(StudyOptions, merged, where) if merged else StudyOptions()
    functions = _own_methods(methods)
    for name in study.methods:
        if name not in functions and not built_in(name):
            raise InputError(f"{where}: {unknown_method(name)}")
    for name in study.method_options:
        known = name not in ODNI_METHODS and (name in study.methods or built_in(name))
        require(known, f"{where}: unknown key 'method_options.{name}'. ODNI's own options go under [odni].")
    return Plan.of(study, functions, generator)


@contextmanager
def running(
    plan: Plan, compute: ComputeOptions, workers: WorkerOptions, out: str | Path | None
) -> Iterator[MonteCarlo]:
    """Run a study and yield its result. Its chunks stay in `out` until the block, which saves it, has succeeded."""
    with open_executor(workers, compute) as pool:
        # A worker sizes the chunks: on a cluster, its device and memory are not this machine's.
        device, spans = pool.submit(plan.survey, pool.compute).result()
        compute = replace(pool.compute, device=device)
        store = None
        if out:
            store = ChunkStore(
                Path(out, "chunks"), _identity(plan, pool.submit(plan.versions, compute).result())
            )
        chunks = [chunk for items, size in spans for chunk in pool.chunks(items, size)]
        arrays = run_chunks(partial(plan.run, compute), chunks, pool, store, "Runs", apart=EXAMPLE)
    runs = runs_table(plan, arrays)
    yield MonteCarlo(
        options=plan.study,
        runs=runs,
        example=example_table(plan, arrays),
        example_assets=len(arrays["graph"]),
        problems=(*(plan.generator.problems if plan.generator else ()), *failures(runs)),
        provenance=Provenance(device=device),
    )
    if store:
        store.clear()


def _own_methods(methods: Sequence[str | Function]) -> dict[str, Function]:
    functions = {}
    for method in methods:
        name = name_of(method)
        if callable(method):
            require(not built_in(name), f"{name} is a built-in method. Rename your function.")
            functions[name] = method
        elif is_importable_name(name):
            functions[name] = imported(name, "method")
    return functions


def _choose_generator(table: dict[str, Any]) -> Function | None:
    """The user's own generator, whose name stays in `table`. A built-in one moves among the simulator's options."""
    generator = table.pop("generator", None)
    if generator is None:
        return None
    name = name_of(generator)
    if callable(generator) or is_importable_name(name):
        table["generator"] = name
        return generator if callable(generator) else imported(name, "generator")
    choices = get_args(Generator)
    require(
        name in choices, f"unknown generator {generator!r}. Use {', '.join(choices)}, or module:function."
    )
    market = table.get("simulation", {})
    market = market.changed() if isinstance(market, SimulationOptions) else market
    table["simulation"] = {**market, "generator": name} if isinstance(market, Mapping) else market
    return None


def _identity(plan: Plan, own_code: list[str]) -> list[Any]:
    """What the numbers depend on."""
    # The order of the grids numbers the items, and the store would sort it away.
    order = [(name, list(grid)) for name, grid in plan.study.grids.items()]
    return [asdict(plan.study), order, own_code]
