"""A Monte Carlo study from the command line."""

import sys
from pathlib import Path
from typing import Any

from odni_torch.cli.showing import print_written, write_views
from odni_torch.errors import require
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.workers import WorkerOptions

_SHOWN_ROWS = 60


def run(
    table: dict[str, Any],
    config: Path,
    files: list[Path],
    out: Path,
    compute: ComputeOptions,
    workers: WorkerOptions | None = None,
    methods: str | None = None,
    runs: int | None = None,
    seed: int | None = None,
) -> None:
    require(not files, f"{config} is a Monte Carlo study, which simulates its data. Give it no files.")
    from odni_torch.execution.output import staged
    from odni_torch.experiments.study import run_study, study_options
    from odni_torch.experiments.tables import setting_columns

    names = None if methods is None else [name.strip() for name in methods.split(",")]
    if methods and ":" in methods:
        # Last, so that a file here never stands in for a library.
        sys.path.append(str(Path.cwd()))
    changes = {key: value for key, value in {"runs": runs, "seed": seed}.items() if value is not None}
    study, functions = study_options(table, str(config), names, changes)
    result = run_study(study, functions, compute, workers or WorkerOptions(), out)
    with staged(out) as stage:
        write_views(result, stage, figures=True)
    summary = result.summary()

    shown = summary[[*(["grid"] if study.grids else []), *setting_columns(study).values()]].astype(str)
    shown["method"] = summary["method"] + summary["uses_true_graph"].map({True: "*", False: ""})
    shown[["precision", "recall", "f1"]] = summary[["precision", "recall", "f1"]]
    shown["f1 +/-"] = (summary["f1_high"] - summary["f1_low"]) / 2
    shown[["links", "false links"]] = summary[["links", "false_links"]].map(
        "{:.2f}".format, na_action="ignore"
    )
    print(shown.to_string(index=False, float_format="{:.3f}".format, na_rep="-", max_rows=_SHOWN_ROWS))
    print(f"\nRuns per setting: {study.runs:,}. Figures are means; +/- spans a 95% Monte Carlo interval.")
    if summary["uses_true_graph"].any():
        print("* At the threshold with the best F1, which is chosen using the true graph.")
    print_written(out)
