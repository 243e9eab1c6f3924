"""`odni simulate`: returns with known links, as files."""

from pathlib import Path
from typing import Annotated

from odni_torch.cli.flags import Flags
from odni_torch.cli.output import Json, print_json
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.simulation import SimulationOptions


def command(
    *,
    out: Path,
    runs: int = 1,
    seed: int = 0,
    json: Json = False,
    market: Annotated[SimulationOptions | None, Flags] = None,
    compute: Annotated[ComputeOptions | None, Flags] = None,
) -> None:
    """Simulate returns whose true links are known.

    Parameters
    ----------
    out
        Folder for returns.csv (returns-0.csv and so on for several runs), links.csv and run.json.
    runs
        Number of markets.
    seed
        With the options and a run's number, it fixes that run's draws.
    """
    from odni_torch.simulation.files import write_runs

    record = write_runs(market or SimulationOptions(), runs, seed, compute or ComputeOptions(), out)
    if json:
        print_json(record | {"out": out})
    else:
        print(f"{record['finding']}\n\nComputed on {record['device']}. Wrote {out}.")
