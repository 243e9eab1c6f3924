"""`odni run`: the study that a config file describes."""

import importlib
import inspect
import pkgutil
from pathlib import Path
from typing import Annotated

from odni_torch.cli import studies
from odni_torch.cli.flags import Flags
from odni_torch.cli.output import Json, Output, Switch
from odni_torch.errors import require
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.config import find_config, read_toml
from odni_torch.options.exports import ExportOptions
from odni_torch.options.workers import WorkerOptions


def command(
    config: Path,
    /,
    *files: Path,
    out: Path | None = None,
    runs: int | None = None,
    methods: str | None = None,
    generator: str | None = None,
    seed: int | None = None,
    figures: bool = True,
    bare: Switch = False,
    width: float | None = None,
    latex: Switch = False,
    json: Json = False,
    compute: Annotated[ComputeOptions | None, Flags] = None,
    workers: Annotated[WorkerOptions | None, Flags] = None,
) -> None:
    """Run a shipped study, or the one that a TOML file describes.

    Parameters
    ----------
    config
        A TOML file, whose key `study` is monte_carlo (the default), market or monitor; or the name of a
        shipped study, such as benchmark, tail_only, no_links, robustness or fx.
    files
        Price files, for a market or monitor study.
    out
        Folder for the results; results/CONFIG by default. A killed Monte Carlo study resumes from it.
    runs
        Simulated markets per setting, in place of the config's.
    methods
        Methods in place of the config's, such as odni,var. module:function names one of your own.
    generator
        The market in place of the config's, such as factor. module:function names a model of your own.
    seed
        Seed in place of the config's.
    figures
        Write each figure as PNG, SVG and PDF, into the subfolder figures. The report has them either way.
    bare
        Write the figures for a paper: a column wide, with their titles and captions in captions.txt.
    width
        Width of the figures in millimetres.
    latex
        Also write each table as LaTeX, into the subfolder latex.
    """
    table = read_toml(find_config(config))
    kind = table.pop("study", "monte_carlo")
    kinds = [each.name for each in pkgutil.iter_modules(studies.__path__)]
    require(kind in kinds, f"{config}: unknown study {kind!r}. Use {', '.join(kinds)}.")
    run = importlib.import_module(f"{studies.__name__}.{kind}").run
    flags = {"runs": runs, "methods": methods, "generator": generator, "seed": seed, "workers": workers}
    given = {name: value for name, value in flags.items() if value is not None}
    for name in given:
        require(
            name in inspect.signature(run).parameters,
            f"--{name} does not apply to a {kind} study. Leave it out.",
        )
    exports = ExportOptions(figures=figures, bare=bare, width=width, latex=latex)
    output = Output(out or Path("results", config.stem), exports, json)
    run(table, config, list(files), output, compute or ComputeOptions(), **given)
