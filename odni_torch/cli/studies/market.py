"""``study = "market"``: the paper's tests on a real market, which `odni validate` runs too."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from odni_torch.cli.market import naming, read_dataset
from odni_torch.cli.output import Output, table_text
from odni_torch.errors import require
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.config import from_table
from odni_torch.options.validation import MarketStudy
from odni_torch.options.workers import WorkerOptions


def run(
    table: dict[str, Any],
    config: Path,
    files: list[Path],
    output: Output,
    compute: ComputeOptions,
    workers: WorkerOptions | None = None,
    seed: int | None = None,
) -> None:
    study = from_table(MarketStudy, table, str(config))
    require(files or study.builtin, f"{config} has no data of its own. Name a price file after it.")
    if seed is not None:
        study = replace(study, validate=replace(study.validate, seed=seed))
    run_study(study, files, output, compute, workers)


def run_study(
    study: MarketStudy,
    files: list[Path],
    output: Output,
    compute: ComputeOptions,
    workers: WorkerOptions | None,
) -> None:
    """Validate the files, or the built-in currencies if there are none."""
    from odni_torch.analyses.validation import Validation, validate
    from odni_torch.data import FX_CREDIT, FX_FILE

    study.infer.refuse(("sources", "targets"), "in validate, which tests all pairs")
    output.check(Validation)
    dataset = read_dataset(files or [FX_FILE], study.reading, study.context)
    if not files:
        dataset = replace(dataset, notes=[FX_CREDIT, *dataset.notes])
    keywords = study.infer.keywords() | study.validate.keywords() | compute.keywords()
    del keywords["sources"], keywords["targets"]
    with naming(files or [FX_FILE]):
        result = validate(dataset, **keywords, workers=workers)

    def details() -> list[str]:
        columns, held = result.columns(), result.held
        links = (
            []
            if held is None
            else [held[["source", "target", "channel", "verdict", "score", "expected_score"]]]
        )
        return [table_text(table, columns=columns) for table in (*links, result.summary())]

    output.deliver(result, details, choices={"returns": dataset.returns})
