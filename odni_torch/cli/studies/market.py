"""The real-market study from the command line."""

import dataclasses
from pathlib import Path
from typing import Any

from odni_torch.cli.market import input_paths, naming, print_network, print_table, read_market
from odni_torch.cli.showing import print_written, write_views
from odni_torch.errors import require
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.config import from_table
from odni_torch.options.validation import MarketStudy
from odni_torch.options.workers import WorkerOptions


def run(
    table: dict[str, Any],
    config: Path,
    files: list[Path],
    out: Path,
    compute: ComputeOptions,
    workers: WorkerOptions | None = None,
    seed: int | None = None,
) -> None:
    study = from_table(MarketStudy, table, str(config))
    require(files or study.builtin, f"{config} has no data of its own. Name a price file after it.")
    if seed is not None:
        study = dataclasses.replace(study, validate=dataclasses.replace(study.validate, seed=seed))
    run_study(study, files, out, compute, workers, figures=True)


def run_study(
    study: MarketStudy,
    files: list[Path],
    out: Path,
    compute: ComputeOptions,
    workers: WorkerOptions | None,
    figures: bool,
) -> None:
    """Validate the files, or the built-in panel if there are none."""
    from odni_torch.data import FX_CREDIT, FX_FILE
    from odni_torch.execution.output import require_folder, staged
    from odni_torch.validation import validate

    require_folder(out)
    if not files:
        print(FX_CREDIT)
    panel, keywords, facts = read_market(files or [FX_FILE], study.reading, study.infer, study.context)
    if not files:
        facts["reading_notes"] = [FX_CREDIT, *panel.notes]
    keywords |= dataclasses.asdict(study.validate) | dataclasses.asdict(compute)
    with naming(files or [FX_FILE]):
        result = validate(**keywords, workers=workers)
    result = dataclasses.replace(result, network=result.network.with_provenance(facts))
    with staged(out, keep=input_paths(facts)) as stage:
        result.save(stage)
        write_views(result, stage, figures, returns=panel.returns, health=panel.health)
    print_network(result.network)
    print_table(result.summary())
    print(
        "\nlift is measured on held-out rows; only its excess over all_pairs_lift is owed to the selection."
        "\np_shuffle tests for any dependence, shared volatility included; p_sign_flip for direction."
    )
    print_written(out)
