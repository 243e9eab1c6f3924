"""`odni forecast`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from odni_torch.cli.flags import Flags
from odni_torch.cli.output import Exports, Json, Output, ShowReturns, table_text
from odni_torch.errors import require
from odni_torch.options.forecast import ForecastOptions
from odni_torch.options.reading import ReadOptions

if TYPE_CHECKING:
    from odni_torch.analyses.forecast_index import Forecast


def command(
    indicators: Path,
    index_file: Path,
    /,
    *,
    out: Path | None = None,
    exports: Exports = None,
    json: Json = False,
    show_returns: ShowReturns = False,
    options: Annotated[ForecastOptions | None, Flags] = None,
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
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
    from odni_torch.analyses.forecast_index import Forecast, forecast_index
    from odni_torch.reading import read_panel

    output = Output(out, exports, json, show_returns)
    output.check(Forecast)
    index = read_panel(index_file, reading)
    series = index.returns.shape[1]
    require(series == 1, f"{index_file}: holds {series} series. Choose the index with --assets NAME.")
    result = forecast_index(indicators, index, **(options or ForecastOptions()).keywords())
    output.deliver(result, lambda: [_errors(result)])


def _errors(result: "Forecast") -> str:
    errors = result.summary()[["response", "model", "change_vs_H0", "change_vs_ewma"]]
    return table_text(errors, columns=result.columns())
