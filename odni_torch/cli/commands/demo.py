"""`odni demo`."""

from pathlib import Path
from typing import Annotated, Literal

from odni_torch.cli.flags import Flags
from odni_torch.cli.networks import network_tables
from odni_torch.cli.output import Exports, Json, Output, ShowReturns
from odni_torch.options.compute import ComputeOptions


def command(
    *,
    out: Path | None = None,
    data: Literal["simulated", "indices", "fx"] = "simulated",
    exports: Exports = None,
    show_returns: ShowReturns = False,
    json: Json = False,
    compute: Annotated[ComputeOptions, Flags] = ComputeOptions(),
) -> None:
    """Learn a network from built-in data.

    Parameters
    ----------
    out
        Folder for the tables and the report. Nothing is written without it.
    data
        simulated is a three-region market with planted links; indices is six real stock markets in 2009 to 2011;
        fx is 12 real currencies per US dollar.
    """
    from odni_torch.data import FX_CREDIT, INDICES_CREDIT, Dataset, load_fx, load_indices, to_returns
    from odni_torch.network import Network, infer
    from odni_torch.report.link_tables import recovered
    from odni_torch.simulation import demo_market

    output = Output(out, exports, json, show_returns)
    output.check(Network)
    planted = None
    if data == "simulated":
        returns, planted = demo_market()
        about = f"Simulated data: a three-region market with {len(planted)} planted links."
    else:
        returns, about = (
            (to_returns(load_fx()), FX_CREDIT) if data == "fx" else (load_indices(), INDICES_CREDIT)
        )
    network = infer(Dataset(returns=returns, table=returns, notes=[about]), **compute.keywords())

    def details() -> list[str]:
        paragraphs = network_tables(network)
        if planted is not None:
            paragraphs.append(recovered(network.edges(), planted))
        return paragraphs if out else [*paragraphs, "Add --out DIR for the tables and a report to explore."]

    output.deliver(network, details, choices={"returns": returns, "planted": planted})
