"""`odni stress`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from odni_torch.cli.flags import Flags
from odni_torch.cli.market import naming, read_dataset
from odni_torch.cli.output import Exports, Json, Output, table_text
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.stress import StressOptions
from odni_torch.options.validation import ContextOptions

if TYPE_CHECKING:
    from odni_torch.analyses.stress import Stress

_MOST_SCENARIOS, _MOST_HOLDINGS = 50, 12


def command(
    files: list[Path],
    /,
    *,
    portfolio: str,
    shock: tuple[str, ...] = (),
    replay: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = (),
    loss: str | None = None,
    scenarios: Path | None = None,
    model: Path | None = None,
    out: Path | None = None,
    exports: Exports = None,
    json: Json = False,
    options: Annotated[StressOptions | None, Flags] = None,
    context: Annotated[ContextOptions, Flags] = ContextOptions(),
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Stress a portfolio with a shock, a replay of past dates, or the likeliest way to lose a given amount.

    With no scenario, it replays the portfolio's worst past day, week and month.

    Parameters
    ----------
    files
        Files or folders of prices or returns.
    portfolio
        A broker's or a fund's file of positions, or the positions themselves (SPY=60000,TLT=40000).
    shock
        Moves of some assets in one day (SPY=-10%,TLT=-2%). The others move as they do on such days.
    replay
        Hold the portfolio from one date's close to another's (2020-02-19..2020-03-23), or over one day or month.
    loss
        Find the likeliest moves of one day that lose this amount, or this share of the net value (10%).
    scenarios
        A TOML file of named scenarios, each with a shock, a replay or a loss.
    model
        Forecast the next day with the model saved in this folder, and fit none.
    out
        Folder for the tables and the report. Nothing is written without it.
    """
    from odni_torch.analyses.stress import Stress, stress

    output = Output(out, exports, json)
    output.check(Stress)
    dataset = read_dataset(files, reading, context, [portfolio, scenarios])
    with naming(files):
        result = stress(
            dataset,
            portfolio=portfolio,
            shock=shock or None,
            replay=replay[0] if len(replay) == 1 else replay or None,
            loss=loss,
            scenarios=scenarios,
            model=model,
            **(options or StressOptions()).keywords(),
            **compute.keywords(),
        )
    output.deliver(result, lambda: _tables(result))


def _tables(result: "Stress") -> list[str]:
    from odni_torch.analyses.stress.columns import holding_view, scenario_view
    from odni_torch.analyses.stress.words import worst
    from odni_torch.data.notes import label

    name, columns = worst(result).scenario, result.columns()
    holdings = table_text(holding_view(result, name), _MOST_HOLDINGS, columns=columns)
    return [
        table_text(scenario_view(result), _MOST_SCENARIOS, columns=columns),
        f"By holding, in {label(name)}:\n{holdings}",
    ]
