"""``study = "monitor"``: Bayesian monitors of an index's stocks, each tested against the index."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from odni_torch.analyses.monitor.study import MonitorStudy, StudyRun
from odni_torch.cli.output import Output, table_text
from odni_torch.data.dataset import as_dataset
from odni_torch.errors import require
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.config import from_table
from odni_torch.options.monitor import MonitorStudyOptions
from odni_torch.options.workers import WorkerOptions
from odni_torch.reading import read_panel


def run(
    table: dict[str, Any],
    config: Path,
    files: list[Path],
    output: Output,
    compute: ComputeOptions,
    workers: WorkerOptions | None = None,
    seed: int | None = None,
) -> None:
    options = from_table(MonitorStudyOptions, table, str(config))
    if seed is not None:
        options = replace(options, monitor=replace(options.monitor, seed=seed))
    require(
        len(files) > 1,
        f"{config}: give the stocks' prices and then the index's: odni run CONFIG STOCKS INDEX.",
    )
    output.check(MonitorStudy)
    stocks, index = (
        as_dataset(read_panel(files[:-1], options.stocks)),
        as_dataset(read_panel(files[-1], options.index)),
    )
    study = StudyRun(stocks, index, options, compute, WorkerOptions.of(workers), output.out or Path())
    result = study.result()
    output.deliver(result, lambda: [table_text(result.summary(), most=30, digits=4)])
    study.clear()
