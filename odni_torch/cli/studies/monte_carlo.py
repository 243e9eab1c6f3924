"""A Monte Carlo study from the command line."""

import sys
from pathlib import Path
from typing import Any

from odni_torch.cli.output import Output, table_text
from odni_torch.errors import require
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.workers import WorkerOptions

_SHOWN_ROWS = 60


def run(
    table: dict[str, Any],
    config: Path,
    files: list[Path],
    output: Output,
    compute: ComputeOptions,
    workers: WorkerOptions | None = None,
    methods: str | None = None,
    generator: str | None = None,
    runs: int | None = None,
    seed: int | None = None,
) -> None:
    require(not files, f"{config} is a Monte Carlo study, which simulates its data. Give it no files.")
    from odni_torch.analyses.studies.result import MonteCarlo
    from odni_torch.analyses.studies.study import planned, running
    from odni_torch.analyses.studies.words import brief_table

    if ":" in f"{methods}{generator}":
        # Last, so that a file here never stands in for a library.
        sys.path.append(str(Path.cwd()))
    names = None if methods is None else [name.strip() for name in methods.split(",")]
    plan = planned(table, str(config), {"methods": names, "generator": generator, "runs": runs, "seed": seed})
    output.check(MonteCarlo)
    with running(plan, compute, WorkerOptions.of(workers), output.out) as result:
        means = table_text(
            brief_table(result.summary(), result.options), _SHOWN_ROWS, columns=result.columns()
        )
        output.deliver(result, lambda: [f"Means over the runs:\n{means}"])
