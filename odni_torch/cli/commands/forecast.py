"""`odni forecast`."""

from pathlib import Path
from typing import Annotated

from odni_torch.cli.app import Flags
from odni_torch.cli.showing import Figures, print_written, write_views
from odni_torch.options.forecast import ForecastOptions
from odni_torch.options.reading import ReadOptions


def command(
    indicators: Path,
    index_file: Path,
    /,
    *,
    out: Path,
    figures: Figures = False,
    options: Annotated[ForecastOptions | None, Flags] = None,
    reading: Annotated[ReadOptions | None, Flags] = None,
) -> None:
    """Test whether a monitor's indicators help to forecast an index's loss and absolute return.

    Parameters
    ----------
    indicators
        The indicators.csv that `odni monitor` wrote, or its folder.
    index_file
        Prices or returns of the index. The reading options apply to this file.
    out
        Folder for granger.csv, forecasts.csv, rmse.csv and the other results.
    """
    from dataclasses import asdict, replace

    from odni_torch.errors import require
    from odni_torch.execution.output import require_folder, staged
    from odni_torch.forecast import forecast_index
    from odni_torch.reading import read_panel

    require_folder(out)
    # run.json would replace the monitor's own.
    require(
        (out / "granger.csv").exists() or not (out / "run.json").exists(),
        f"{out} holds another command's results. Give the forecasts a folder of their own, such as {out / 'forecast'}.",
    )
    panel = read_panel(index_file, reading)
    for note in panel.notes:
        print(note)
    require(
        panel.returns.shape[1] == 1,
        f"{index_file}: holds {panel.returns.shape[1]} series. Choose the index with --assets NAME.",
    )
    result = forecast_index(indicators, panel.returns, **asdict(options or ForecastOptions()))
    result = replace(result, inputs=(result.inputs[0], *panel.inputs))
    with staged(out, keep=[each.get("path") for each in result.inputs]) as stage:
        result.write(stage)
        write_views(result, stage, figures, health=panel.health, reading=panel.notes)
    print(result.summary().to_string(index=False, float_format="{:.4g}".format, na_rep="-"))
    print(result.finding())
    print_written(out)
