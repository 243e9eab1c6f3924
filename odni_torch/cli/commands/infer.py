import warnings
from pathlib import Path
from typing import Annotated

from odni_torch.cli.app import Flags
from odni_torch.cli.market import input_paths, naming, print_network, print_table, read_market
from odni_torch.cli.showing import Figures, print_written, write_views
from odni_torch.errors import OdniWarning
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.infer import InferOptions
from odni_torch.options.reading import ReadOptions
from odni_torch.options.validation import ContextOptions


def command(
    files: list[Path],
    /,
    *,
    out: Path,
    groups: Path | None = None,
    group_column: str | None = None,
    figures: Figures = False,
    options: Annotated[InferOptions, Flags] = InferOptions(),
    context: Annotated[ContextOptions, Flags] = ContextOptions(),
    reading: Annotated[ReadOptions, Flags] = ReadOptions(),
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Learn the network of tail triggers from price files.

    Parameters
    ----------
    files
        Files or folders of prices or returns.
    out
        Folder for the results.
    groups
        A file that gives each asset's sector or country. Links are totalled into groups.csv.
    group_column
        The column of that file to use, if not its sector column or else its first.
    """
    from odni_torch.execution.output import require_folder, staged, write_csv
    from odni_torch.network import infer
    from odni_torch.network.groups import group_of

    require_folder(out)
    warnings.simplefilter("ignore", OdniWarning)  # the printed summary says the same
    panel, keywords, facts = read_market(files, reading, options, context)
    membership = None if groups is None else group_of(groups, panel.returns.columns, group_column)
    with naming(files):
        network = infer(**keywords, device=compute.device, memory=compute.memory).with_provenance(facts)
    totals = None if membership is None else network.by_group(membership)
    with staged(out, keep=[*input_paths(facts), groups]) as stage:
        network.save(stage)
        if totals is not None:
            write_csv(totals, stage / "groups.csv")
        write_views(network, stage, figures, returns=panel.returns, groups=membership, health=panel.health)
    print_network(network)
    if totals is not None:
        print_table(totals.query("links > 0"), 10)
    print_written(out)
