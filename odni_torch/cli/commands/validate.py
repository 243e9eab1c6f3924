from pathlib import Path
from typing import Annotated

from odni_torch.cli.app import Flags
from odni_torch.cli.showing import Figures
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
    out: Path,
    figures: Figures = False,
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
        Folder for the results.
    """
    run_study(
        MarketStudy(reading=reading, infer=options, context=context, validate=settings),
        files,
        out,
        compute,
        workers,
        figures,
    )
