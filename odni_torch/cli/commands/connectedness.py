from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from odni_torch.cli.app import Flags
from odni_torch.cli.output import Figures, Json, Output, table_text
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.connectedness import ConnectednessOptions
from odni_torch.options.reading import ReadOptions

if TYPE_CHECKING:
    from odni_torch.analyses.connectedness import Connectedness

# A wider table would wrap in a terminal.
_WIDEST_TABLE = 12


def command(
    files: list[Path],
    /,
    *,
    out: Path | None = None,
    figures: Figures = False,
    json: Json = False,
    options: Annotated[ConnectednessOptions | None, Flags] = None,
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Measure how connected a market is, by Diebold and Yilmaz's table.

    Parameters
    ----------
    files
        Files or folders. Prices become log returns. Returns, volatilities and other series are taken as they are.
    out
        Folder for the tables and the report.
    """
    from odni_torch.analyses.connectedness import Connectedness, connectedness
    from odni_torch.reading import read_panel

    output = Output(out, figures, json)
    output.check(Connectedness)
    dataset = read_panel(files, reading, unsure="values")
    result = connectedness(dataset, **(options or ConnectednessOptions()).keywords(), **compute.keywords())
    output.deliver(result, lambda: _details(result))


def _details(result: "Connectedness") -> list[str]:
    table, nodes = result.table, table_text(result.summary().round(1), digits=4)
    if len(table) > _WIDEST_TABLE:
        return [nodes]
    return [f"Percent of each target's variance, by source:\n{table.to_string(float_format='%.1f')}", nodes]
