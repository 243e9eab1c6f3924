from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from odni_torch.cli.flags import Flags
from odni_torch.cli.market import naming, read_dataset
from odni_torch.cli.output import Exports, Json, Output, table_text
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.systemic import SystemicOptions

if TYPE_CHECKING:
    from odni_torch.analyses.systemic import Systemic


def command(
    files: list[Path],
    /,
    *,
    out: Path | None = None,
    market: str | None = None,
    weights: str | None = None,
    liabilities: str | None = None,
    groups: Path | None = None,
    group_column: str | None = None,
    exports: Exports = None,
    json: Json = False,
    options: Annotated[SystemicOptions | None, Flags] = None,
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Find who would lose most or lack capital in a crash, and who crashes together.

    Parameters
    ----------
    files
        Files or folders of prices or returns.
    out
        Folder for the tables and the report.
    market
        The market that the measures are taken against, if not the assets' mean: a file of its prices, or one
        of the series, which then leaves the analysis.
    weights
        Market values: a file by date or with a row a firm, or A=60,B=40. Without --market, they weight the mean.
    liabilities
        Book liabilities, in the same forms and the same unit of money as --weights. They add leverage and SRISK.
    groups
        A file that gives each asset's sector or country. Pairs are totalled into groups.csv.
    group_column
        The column of that file to use, if not its sector column or else its first.
    """
    from odni_torch.analyses.systemic import Systemic, systemic

    output = Output(out, exports, json)
    output.check(Systemic)
    dataset = read_dataset(files, reading, side_files=[groups, weights, liabilities])
    keywords = (options or SystemicOptions()).keywords() | compute.keywords()
    with naming(files):
        result = systemic(
            dataset,
            market=market,
            weights=weights,
            liabilities=liabilities,
            groups=groups,
            group_column=group_column,
            **keywords,
        )
    output.deliver(result, lambda: _details(result))


def _details(result: "Systemic") -> list[str]:
    from odni_torch.analyses.systemic.words import units

    columns, ranks = result.columns(), result.summary().drop(columns=["short_history", "cluster", "pairs"])
    if "srisk" in ranks:
        ranks = ranks.loc[:, :"lrmes_rank"]
    paragraphs = [
        f"{table_text(ranks, 10, columns=columns)}\n{units(result.options, result.unit, result.meaning)}",
        table_text(result.edges().drop(columns=["z", "p_value", "twins"]), 10, columns=columns),
    ]
    if result.groups is not None:
        paragraphs.append(table_text(result.by_group(result.groups).query("pairs > 0"), 10, columns=columns))
    return paragraphs
