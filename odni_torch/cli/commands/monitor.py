"""`odni monitor`."""

from pathlib import Path
from typing import Annotated

from odni_torch.cli.app import Flags
from odni_torch.cli.showing import Figures, print_written, write_views
from odni_torch.errors import require
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.monitor import MonitorOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.workers import WorkerOptions


def command(
    *files: Path,
    out: Path,
    figures: Figures = False,
    options: Annotated[MonitorOptions | None, Flags] = None,
    reading: Annotated[ReadOptions | None, Flags] = None,
    compute: Annotated[ComputeOptions | None, Flags] = None,
    workers: Annotated[WorkerOptions | None, Flags] = None,
) -> None:
    """Follow a market's network day by day, and alert when it is unusual.

    Parameters
    ----------
    files
        Prices or returns.
    out
        Folder for indicators.csv, ranks.csv and alerts.csv. A rerun computes only new and revised days.
    """
    require(files, "give at least one file of prices or returns.")

    from odni_torch.execution.output import require_folder, staged
    from odni_torch.monitoring import run_monitor
    from odni_torch.reading import read_panel

    require_folder(out)
    panel = read_panel(files, reading)
    for note in panel.notes:
        print(note)
    settings = options or MonitorOptions(), compute or ComputeOptions(), workers
    result = run_monitor(panel.returns, *settings, previous=out, out=out, inputs=panel.inputs)
    with staged(out, keep=[each["path"] for each in panel.inputs]) as stage:
        write_views(result, stage, figures, health=panel.health, reading=panel.notes)
    print(result.summary().to_string(index=False, float_format="{:.4g}".format, na_rep="-"))
    print(*result.reuse, result.finding(), sep="\n")
    print_written(out)
