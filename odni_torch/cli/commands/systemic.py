from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from odni_torch.cli.app import Flags
from odni_torch.cli.market import naming, read_dataset
from odni_torch.cli.output import Figures, Json, Output, table_text
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.systemic import SystemicOptions

if TYPE_CHECKING:
    from odni_torch.analyses.systemic import Systemic

_KEY = {
    "srisk": "srisk: the capital that it would lack after the market's fall. leverage: assets over market value.",
    "mes": "mes: its mean loss when the market is in distress.",
    "lrmes": "lrmes: the share of its value that the market's fall would take, at its recent beta.",
    "exposure_covar": "exposure_covar: what the market's distress adds to its loss.",
    "delta_covar": "delta_covar: what its distress adds to the market's loss.",
}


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
    figures: Figures = False,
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

    output = Output(out, figures, json)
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
    from odni_torch.analyses.systemic.words import money, units

    ranks = result.summary().drop(columns=["short_history", "cluster", "pairs"])
    ranks = ranks.convert_dtypes(convert_string=False, convert_floating=False)
    shown = result.measures
    if "srisk" in ranks:
        shown = shown[:3]
        ranks = ranks.loc[:, :"lrmes_rank"].assign(srisk=ranks["srisk"].map(money, na_action="ignore"))
    ranks.columns = ["rank" if name.endswith("_rank") else name for name in ranks]
    key = [*(_KEY[measure] for measure in shown), units(result.options, result.step, result.meaning)]
    paragraphs = ["\n".join([table_text(ranks, 10), *key])]
    paragraphs.append(table_text(result.edges().drop(columns=["z", "p_value", "twins"]), 10, 4))
    if result.groups is not None:
        paragraphs.append(table_text(result.by_group(result.groups).query("pairs > 0"), 10))
    return paragraphs
