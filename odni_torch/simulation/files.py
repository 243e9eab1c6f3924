"""Simulated runs as files that the other commands read."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from odni_torch.data.notes import count
from odni_torch.execution.chunks import in_chunks
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.options.base import Count, Seed, checked
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.simulation import SimulationOptions
from odni_torch.results.exports import write_csv
from odni_torch.results.folders import replacing, require_writable
from odni_torch.results.provenance import versions
from odni_torch.simulation.batch import asset_names, batch_size, simulate_batch

KIND, FORMAT_VERSION = "simulation", 2


def write_runs(
    market: SimulationOptions, runs: int, seed: int, compute: ComputeOptions, folder: Path
) -> dict[str, Any]:
    """Write each run's returns, links.csv and run.json, one batch at a time. Gives what run.json says."""
    runs, seed = checked("runs", runs, Count), checked("seed", seed, Seed)
    device = resolve_device(compute.device)
    size = batch_size(market, memory_budget(device, compute.memory), device)
    names = np.array(asset_names(market.assets))
    files = (
        [f"returns-{run:0{len(str(runs - 1))}}.csv" for run in range(runs)] if runs > 1 else ["returns.csv"]
    )
    require_writable(folder, KIND, [*files, "links.csv"])
    record: dict[str, Any] = {"kind": KIND, "format_version": FORMAT_VERSION}
    with replacing(folder, record) as stage:

        def write(piece: slice) -> pd.DataFrame:
            numbers = range(runs)[piece]
            returns, graph = (
                part.cpu().numpy() for part in simulate_batch([market] * len(numbers), numbers, seed, device)
            )
            for file, series in zip(files[piece], returns, strict=True):
                # Arrow prints exact floats ten times as fast as pandas, and these names are ours.
                columns = [pa.array(column, from_pandas=True) for column in series.T]
                csv.write_csv(pa.table(columns, names=names.tolist()), stage / file)
            run, target, source = graph.nonzero()
            return pd.DataFrame(
                {"run": run + numbers.start, "source": names[source], "target": names[target]}
            )

        links = pd.concat(in_chunks(write, runs, size, "Simulating"))
        write_csv(links, stage / "links.csv")
        record["finding"] = (
            f"Simulated {count(runs, 'market')} of {market.assets:,} assets over {market.length:,} days. "
            f"links.csv lists the {count(len(links), 'true link')}."
        )
        record |= {
            "runs": runs,
            "seed": seed,
            "options": market,
            "device": str(device),
            "versions": versions(),
        }
    return record
