"""``study = "monitor"``: Bayesian monitors of an index's stocks, each tested against the index."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from odni_torch.cli.showing import print_written, write_views
from odni_torch.errors import require
from odni_torch.execution.output import require_folder, staged
from odni_torch.monitoring.study import run_study
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.config import from_table
from odni_torch.options.monitor import MonitorStudyOptions
from odni_torch.options.workers import WorkerOptions
from odni_torch.reading import read_panel


def run(
    table: dict[str, Any],
    config: Path,
    files: list[Path],
    out: Path,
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
    require_folder(out)
    stocks, index = read_panel(files[:-1], options.stocks), read_panel(files[-1], options.index)
    print(*stocks.notes, *index.notes, sep="\n")
    study = run_study(stocks, index, options, compute, workers, out)
    with staged(out, keep=files) as stage:
        write_views(study, stage, figures=True, health=stocks.health, reading=[*stocks.notes, *index.notes])
    print(study.summary().to_string(index=False, float_format="{:.4g}".format))
    print_written(out)
