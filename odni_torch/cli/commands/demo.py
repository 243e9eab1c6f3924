from pathlib import Path
from typing import Annotated, Literal

from odni_torch.cli.app import Flags
from odni_torch.cli.market import print_network
from odni_torch.cli.showing import Figures, print_written, write_views
from odni_torch.errors import require
from odni_torch.options.compute import ComputeOptions


def command(
    *,
    out: Path | None = None,
    data: Literal["simulated", "fx"] = "simulated",
    figures: Figures = False,
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Learn a network from built-in data.

    Parameters
    ----------
    out
        Folder for the results. Nothing is written without it.
    data
        simulated is a three-region market with planted links; fx is 12 real currencies per US dollar.
    """
    require(out or not figures, "--figures needs a folder. Add --out DIR.")

    from odni_torch.data import FX_CREDIT, load_fx, to_returns
    from odni_torch.execution.output import staged
    from odni_torch.network import infer
    from odni_torch.simulation import demo_market

    returns, planted = (to_returns(load_fx()), None) if data == "fx" else demo_market()
    about = (
        FX_CREDIT
        if planted is None
        else f"Simulated data: a three-region market with {len(planted)} planted links."
    )
    print(about)
    network = infer(returns, device=compute.device, memory=compute.memory)
    network = network.with_provenance({"inputs": [], "reading_notes": [about]})
    print_network(network)
    if planted is not None:
        edges = network.edges()
        found = len(edges.merge(planted, on=["source", "target"]))
        print(f"\nPlanted links found: {found} of {len(planted)}. False links: {len(edges) - found}.")
    if out is not None:
        with staged(out) as stage:
            network.save(stage)
            write_views(network, stage, figures, returns=returns, planted=planted)
        print_written(out)
    else:
        print("\nAdd --out DIR for the tables and a report to explore.")
