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

_KEY = (
    "mes: its mean loss when the market is in distress. delta_covar: what its distress adds to the market's loss.\n"
    "exposure_covar: what the market's distress adds to its loss. Cluster 0 is none."
)


def command(
    files: list[Path],
    /,
    *,
    out: Path | None = None,
    market: str | None = None,
    weights: str | None = None,
    groups: Path | None = None,
    group_column: str | None = None,
    figures: Figures = False,
    json: Json = False,
    options: Annotated[SystemicOptions | None, Flags] = None,
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Find who crashes together, who is systemic and who is exposed.

    Parameters
    ----------
    files
        Files or folders of prices or returns.
    out
        Folder for the tables and the report.
    market
        The market that MES and CoVaR are taken against, if not the assets' mean: a file of its prices, or one
        of the series, which then leaves the analysis.
    weights
        Take the market as the mean with these weights, such as market values: a file, or A=0.6,B=0.4.
    groups
        A file that gives each asset's sector or country. Pairs are totalled into groups.csv.
    group_column
        The column of that file to use, if not its sector column or else its first.
    """
    from odni_torch.analyses.systemic import Systemic, systemic

    output = Output(out, figures, json)
    output.check(Systemic)
    dataset = read_dataset(files, reading, side_files=[groups, weights])
    keywords = (options or SystemicOptions()).keywords() | compute.keywords()
    with naming(files):
        result = systemic(
            dataset, market=market, weights=weights, groups=groups, group_column=group_column, **keywords
        )
    output.deliver(result, lambda: _details(result))


def _details(result: "Systemic") -> list[str]:
    from odni_torch.analyses.systemic.words import units

    ranks = result.summary().iloc[:, :-1].convert_dtypes(convert_string=False, convert_floating=False)
    ranks.columns = ["rank" if name.endswith("_rank") else name for name in ranks]
    paragraphs = [f"{table_text(ranks, 10)}\n{_KEY}\n{units(result)}"]
    paragraphs.append(table_text(result.edges().drop(columns=["z", "p_value", "twins"]), 10, 4))
    if result.groups is not None:
        paragraphs.append(table_text(result.by_group(result.groups).query("pairs > 0"), 10))
    return paragraphs
