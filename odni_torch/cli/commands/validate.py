"""`odni validate`."""

from pathlib import Path
from typing import Annotated

from odni_torch.cli.flags import Flags
from odni_torch.cli.output import Exports, Json, Output, ShowReturns
from odni_torch.cli.studies.market import run_study
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.infer import InferOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.validation import ContextOptions, MarketStudy, ValidateOptions
from odni_torch.options.workers import WorkerOptions


def command(
    files: list[Path],
    /,
    *,
    out: Path | None = None,
    exports: Exports = None,
    show_returns: ShowReturns = False,
    json: Json = False,
    settings: Annotated[ValidateOptions, Flags] = ValidateOptions(),
    options: Annotated[InferOptions, Flags] = InferOptions(),
    context: Annotated[ContextOptions, Flags] = ContextOptions(),
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
    workers: Annotated[WorkerOptions | None, Flags] = None,
) -> None:
    """Test a network's links out of sample, against null markets, and under resampling.

    Parameters
    ----------
    files
        Files or folders of prices or returns.
    out
        Folder for the tables and the report. Nothing is written without it.
    """
    study = MarketStudy(reading=reading, infer=options, context=context, validate=settings)
    run_study(study, files, Output(out, exports, json, show_returns), compute, workers)
