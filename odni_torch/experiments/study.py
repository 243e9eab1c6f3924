"""Running a study: chunks to an executor, and their numbers into tables."""

import hashlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from odni_torch.errors import InputError, OdniWarning, require
from odni_torch.execution.executors import open_executor, run_chunks
from odni_torch.execution.output import require_folder
from odni_torch.execution.stores import Arrays, ChunkStore
from odni_torch.experiments.methods import ODNI_METHODS, Trial, built_in, unknown_method
from odni_torch.experiments.plan import Plan, trials
from odni_torch.experiments.result import MonteCarlo
from odni_torch.experiments.tables import example_table, runs_table
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.config import from_table, read_toml
from odni_torch.options.study import StudyOptions
from odni_torch.options.workers import WorkerOptions

Function = Callable[..., Any]


def monte_carlo(
    config: str | Path | None = None,
    *,
    methods: Sequence[str | Function] | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    memory: str | None = None,
    workers: int | WorkerOptions | None = None,
    **options: Any,
) -> MonteCarlo:
    """Run the study in the TOML file `config`. `options` are the fields of `StudyOptions`, and override the file.

    `methods` may hold your own functions from returns ``[runs, T, n]`` to scores ``[runs, target, source]``.
    With `out`, the result is saved in that folder, and a study that was killed resumes from it.
    `workers` is a number of local workers, or the options for a cluster.
    """
    table = read_toml(config) if config else {}
    kind = table.pop("study", "monte_carlo")
    require(kind == "monte_carlo", f"{config}: this is a {kind} study. Run it with `odni run`.")
    study, functions = study_options(table, str(config or "monte_carlo"), methods, options)
    compute = ComputeOptions(device=str(device), memory=memory)
    cluster = workers if isinstance(workers, WorkerOptions) else WorkerOptions(workers=workers)
    return run_study(study, functions, compute, cluster, Path(out) if out else None)


def study_options(
    table: dict[str, Any], where: str, methods: Sequence[str | Function] | None, changes: Mapping[str, Any]
) -> tuple[StudyOptions, dict[str, Function]]:
    """A config's table with the caller's changes, and the caller's own functions by name."""
    require(not isinstance(methods, str), f"methods must be a list, as in ['{methods}'].")
    functions = {_name(method): method for method in methods or () if callable(method)}
    for name in functions:
        require(not built_in(name), f"{name} is a built-in method. Rename your function.")
    merged = {**table, **changes} | (
        {} if methods is None else {"methods": [_name(each) for each in methods]}
    )
    for key in ("simulation", "odni"):
        if isinstance(table.get(key), dict) and isinstance(changes.get(key), dict):
            merged[key] = table[key] | changes[key]
    study = from_table(StudyOptions, merged, where)
    # A config is data, and often someone else's, so it never names code to run.
    for name in study.methods if methods is None else ():
        if not built_in(name):
            raise InputError(f"{where}: {unknown_method(name)}")
    for name in study.method_options:
        known = name not in ODNI_METHODS and (name in study.methods or built_in(name))
        require(known, f"{where}: unknown key 'method_options.{name}'. ODNI's own options go under [odni].")
    return study, functions


def run_study(
    study: StudyOptions,
    functions: Mapping[str, Function],
    compute: ComputeOptions,
    workers: WorkerOptions,
    out: Path | None,
) -> MonteCarlo:
    """Run a study. With `out`, keep its chunks there until the result is saved there."""
    if out:
        require_folder(out)
    plan, first = Plan.of(study, functions), study.settings[0]
    first_trials = trials(first, study, functions)
    for trial in first_trials:
        if trial.odni is None:
            trial.load()
    with open_executor(workers, compute) as pool:
        # A worker sizes the chunks: on a cluster, its device and memory are not this machine's.
        spans = pool.submit(plan.spans, pool.compute).result()
        example = pool.submit(plan.example, pool.compute, first_trials, first.simulation).result()
        store = ChunkStore(out / "chunks", _identity(study, first_trials, example)) if out else None
        chunks = [chunk for items, size in spans for chunk in pool.chunks(items, size)]
        arrays = run_chunks(partial(plan.run, pool.compute), chunks, pool, store, "Runs")
    result = MonteCarlo(runs_table(study, plan, arrays), example_table(study.methods, example), study)
    if out and store:
        result.save(out)
        store.clear()
    for method, failures in result.runs[result.runs["failed"]].groupby("method", observed=True):
        reason = next((f" ({error})" for error in failures["error"] if error), "")
        message = f"{method} failed in {len(failures):,} of its runs{reason}. Its means leave them out."
        warnings.warn(message, OdniWarning, stacklevel=3)
    return result


def _identity(study: StudyOptions, first_trials: list[Trial], example: Arrays) -> list[Any]:
    """What the numbers depend on. A user's method has no version, so its text and first answer stand in."""
    own = [index for index, name in enumerate(study.methods) if not built_in(name)]
    # Another device or thread count changes the last bits, which must not void finished work.
    mantissa, exponent = np.frexp(np.nan_to_num(example["scores"][own]))
    answers = hashlib.sha256(np.ldexp(mantissa.round(3), exponent).tobytes()).hexdigest()
    # The order of the grids numbers the items, and the store would sort it away.
    order = [(name, list(grid)) for name, grid in study.grids.items()]
    return [asdict(study), order, [first_trials[index].source() for index in own], answers]


def _name(method: str | Function) -> str:
    function = getattr(method, "func", method)  # a functools.partial goes by its function's name
    return getattr(function, "__name__", type(function).__name__) if callable(method) else method
