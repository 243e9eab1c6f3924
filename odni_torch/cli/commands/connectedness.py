from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from odni_torch.cli.flags import Flags
from odni_torch.cli.output import Exports, Json, Output, table_text
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.connectedness import ConnectednessOptions
from odni_torch.options.reading import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from odni_torch.analyses.connectedness import Connectedness

# A wider table would wrap in a terminal.
_WIDEST_TABLE = 12
_MOST_ROWS = 40


def command(
    files: list[Path],
    /,
    *,
    out: Path | None = None,
    exports: Exports = None,
    json: Json = False,
    options: Annotated[ConnectednessOptions | None, Flags] = None,
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Measure how connected a market is: in the mean or the tails, by frequency and over time.

    Parameters
    ----------
    files
        Files or folders. Prices become log returns. Returns, volatilities and other series are taken as they are.
    out
        Folder for the tables and the report.
    """
    from odni_torch.analyses.connectedness import Connectedness, connectedness
    from odni_torch.reading import read_panel

    output = Output(out, exports, json)
    output.check(Connectedness)
    dataset = read_panel(files, reading, unsure="values")
    result = connectedness(dataset, **(options or ConnectednessOptions()).keywords(), **compute.keywords())
    output.deliver(result, lambda: _details(result))


def _details(result: "Connectedness") -> list[str]:
    def text(rows: "pd.DataFrame") -> str:
        return table_text(rows.dropna(axis=1, how="all"), _MOST_ROWS, columns=result.columns())

    # The finding, too, names the givers at the lowest quantile alone.
    levels = result.options.levels
    one = result.at(levels[0] if levels else None)
    paragraphs = [text(result.totals()), f"At the quantile {levels[0]:g}:" if len(levels) > 1 else ""]
    if len(one.series) <= _WIDEST_TABLE:
        shares = one.table.to_string(float_format="%.1f")
        paragraphs.append(f"Percent of each target's variance, by source:\n{shares}")
    return [*paragraphs, text(one.summary())]
