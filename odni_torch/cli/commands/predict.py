import dataclasses
from pathlib import Path
from typing import Annotated, Any

from odni_torch.cli.app import Flags
from odni_torch.cli.market import input_paths, naming, print_table, read_market, split_names
from odni_torch.cli.showing import Figures, print_written, write_views
from odni_torch.errors import require
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.infer import InferOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.validation import ContextOptions


def command(
    files: list[Path],
    /,
    *,
    out: Path | None = None,
    crash: tuple[str, ...] = (),
    surge: tuple[str, ...] = (),
    walk_forward: bool = False,
    first: int | None = None,
    refit: int = 250,
    figures: Figures = False,
    options: Annotated[InferOptions, Flags] = InferOptions(),
    context: Annotated[ContextOptions, Flags] = ContextOptions(),
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Give each asset's probability of a tail event next, or score such probabilities on past days.

    Parameters
    ----------
    files
        Files or folders of prices or returns.
    out
        Folder for the results. Nothing is written without it.
    crash
        What if these assets (A,B) had fallen into their lower tail on the last day.
    surge
        What if these assets (A,B) had risen into their upper tail on the last day.
    walk_forward
        Forecast past days from earlier rows alone, and score the forecasts.
    first
        With walk-forward: rows in the first fit. The default is half.
    refit
        With walk-forward: rows between fits.
    """
    from odni_torch import risk
    from odni_torch.execution.output import require_folder, staged
    from odni_torch.risk.prediction import predict

    require(
        not (walk_forward and (crash or surge)),
        "--crash and --surge concern the last day. Drop --walk-forward.",
    )
    require(
        walk_forward or not context.closes,
        "--closes needs --walk-forward: tomorrow's earlier closes are unknown.",
    )
    require(out or not figures, "--figures needs a folder. Add --out DIR.")
    require_folder(out or ".")
    panel, keywords, facts = read_market(files, reading, options, context)
    keywords |= dataclasses.asdict(compute)
    result: Any
    if walk_forward:
        with naming(files):
            result = risk.walk_forward(**keywords, first=first, refit=refit)
        print(
            f"\n{len(result.forecasts):,} forecasts. Lower is better; t above 2 means that the network wins clearly."
        )
        print_table(result.summary(), digits=5)
    else:
        del keywords["closes"]
        crashes, surges = (split_names(names, panel.returns.columns) for names in (crash, surge))
        with naming(files):
            result = predict(**keywords, crash=crashes, surge=surges)
        print(
            f"\nProbabilities of a tail event on the row after {str(result.date).removesuffix(' 00:00:00')}:"
        )
        print_table(result.summary())
        print_table(result.sources, 10)
    if out is not None:
        result = dataclasses.replace(result, record=result.record | facts)
        with staged(out, keep=input_paths(facts)) as stage:
            result.save(stage)
            write_views(result, stage, figures, health=panel.health)
        print_written(out)
