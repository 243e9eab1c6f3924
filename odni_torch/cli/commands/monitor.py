"""`odni monitor`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from odni_torch.cli.flags import Flags
from odni_torch.cli.market import naming, read_dataset
from odni_torch.cli.output import Exports, Json, Output, Switch, table_text
from odni_torch.errors import require
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.monitor import MonitorOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.workers import WorkerOptions

if TYPE_CHECKING:
    import pandas as pd

    from odni_torch.analyses.monitor import Monitor

# Status 1 is a crash, and 2 is bad input.
_ALERT_STATUS, _BLIND_STATUS = 3, 4
# Diebold and Yilmaz's window, which holds enough dates for their four lags if an asset has this many.
_CONNECTEDNESS_WINDOW, _DATES_AN_ASSET = 200, 15
_LEAST_COVERAGE = 0.9


def command(
    *files: Path,
    out: Path | None = None,
    fresh: Switch = False,
    exit_on_alert: Switch = False,
    connectedness: Switch = False,
    exports: Exports = None,
    json: Json = False,
    options: Annotated[MonitorOptions | None, Flags] = None,
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
    workers: Annotated[WorkerOptions | None, Flags] = None,
) -> None:
    """Follow a market's stress day by day, and raise an alert when it is unusual.

    Parameters
    ----------
    files
        Prices or returns.
    out
        Folder for the history and the report. A rerun keeps every date, and computes only new and revised ones.
    fresh
        Discard the history in that folder, and start again.
    exit_on_alert
        End with status 3 if the last date is on alert, and 4 if no alert was possible on it or the data are
        old or frozen.
    connectedness
        Also draw Diebold and Yilmaz's total connectedness in the report.
    """
    require(files, "give at least one file of prices or returns.")
    require(out or not fresh, "--fresh discards a folder's history. Add --out DIR, or leave it out.")
    require(out or not connectedness, "--connectedness draws in the report. Add --out DIR.")

    from odni_torch.analyses.monitor import Monitor, monitor, words
    from odni_torch.results.folders import locked

    output, options = Output(out, exports, json), options or MonitorOptions()
    # From reading the history to saving it, or another run's newer day could be lost in between.
    with locked(out) if out else nullcontext():
        output.check(Monitor)
        dataset = read_dataset(files, reading)
        with naming(files):
            choices = {"connectedness": _connectedness(dataset.returns, compute)} if connectedness else {}
            keywords = options.keywords() | compute.keywords()
            result = monitor(
                dataset, previous=None if fresh else out, destination=out, workers=workers, **keywords
            )
        result = result.superseding(out) if out and fresh else result
        output.deliver(result, lambda: _details(result), choices=choices)
    if exit_on_alert and (result.stale or result.state != words.QUIET):
        sys.exit(_ALERT_STATUS if result.state == words.ALERT and not result.stale else _BLIND_STATUS)


def _connectedness(returns: "pd.DataFrame", compute: ComputeOptions) -> Any:
    from odni_torch.analyses.connectedness import connectedness

    # It uses only complete dates, so one late listing would cut off all the years before it.
    counts = returns.count()
    complete = returns.loc[:, counts >= _LEAST_COVERAGE * counts.nlargest(2).min()]
    assets = complete.shape[1]
    lags = 4 if assets * _DATES_AN_ASSET <= _CONNECTEDNESS_WINDOW else 1
    window = max(_CONNECTEDNESS_WINDOW, 3 * assets)
    return connectedness(complete, lags=lags, window=window, bootstrap=0, **compute.keywords())


def _details(result: "Monitor") -> list[str]:
    columns = result.columns()
    periods = table_text(result.periods, most=8, columns=columns)
    return [
        table_text(result.headline_summary(), columns=columns),
        periods and f"The most stressed periods:\n{periods}",
        "\n".join(result.reuse),
    ]
