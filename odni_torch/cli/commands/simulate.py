"""`odni simulate`: returns with known links, as files."""

from pathlib import Path
from typing import Annotated

from odni_torch.cli.app import Flags
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.simulation import SimulationOptions


def command(
    *,
    out: Path,
    runs: int = 1,
    seed: int = 0,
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

    market = market or SimulationOptions()
    links = write_runs(market, runs, seed, compute or ComputeOptions(), out)
    print(
        f"Simulated {runs:,} x {market.length:,} rows of {market.assets:,} assets, with {links:,} links in all."
    )
    print(f"Wrote {out}")
