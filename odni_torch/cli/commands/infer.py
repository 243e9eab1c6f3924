"""`odni infer`."""

from pathlib import Path
from typing import Annotated

from odni_torch.cli.flags import Flags
from odni_torch.cli.market import link_keywords, naming, read_dataset
from odni_torch.cli.networks import network_tables
from odni_torch.cli.output import Exports, Json, Output, ShowReturns
from odni_torch.errors import require
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.infer import InferOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.validation import ContextOptions


def command(
    files: list[Path],
    /,
    *,
    out: Path | None = None,
    groups: Path | None = None,
    group_column: str | None = None,
    exports: Exports = None,
    show_returns: ShowReturns = False,
    json: Json = False,
    options: Annotated[InferOptions, Flags] = InferOptions(),
    context: Annotated[ContextOptions, Flags] = ContextOptions(),
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Learn whose extreme moves trigger whose, and whether that is contagion.

    Parameters
    ----------
    files
        Files or folders of prices or returns.
    out
        Folder for the tables and the report. Nothing is written without it.
    groups
        A file that gives each asset's sector or country. Links are totalled, and tested, between the groups.
    group_column
        The column of that file to use, if not its sector column or else its first.
    """
    require(groups or not group_column, "--group-column needs --groups FILE.")

    from odni_torch.market.groups import group_of
    from odni_torch.network import Network, infer

    output = Output(out, exports, json, show_returns)
    output.check(Network)
    dataset = read_dataset(files, reading, context, [groups])
    assets = dataset.returns.columns
    keywords = link_keywords(options, assets)
    membership = None if groups is None else group_of(groups, assets, group_column, reading=dataset.reading)
    with naming(files):
        network = infer(dataset, groups=membership, **keywords, **compute.keywords())
    output.deliver(
        network,
        lambda: network_tables(network),
        choices={"returns": dataset.returns},
    )
