"""Simulated runs as files that the other commands read."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from odni_torch.errors import require
from odni_torch.execution.chunks import in_chunks
from odni_torch.execution.devices import memory_budget, resolve_device
from odni_torch.execution.output import staged, versions, write_csv, write_json
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.simulation import SimulationOptions
from odni_torch.simulation.batch import asset_names, batch_size, simulate_batch

FORMAT = 1


def write_runs(market: SimulationOptions, runs: int, seed: int, compute: ComputeOptions, folder: Path) -> int:
    """Write each run's returns, links.csv and run.json, one batch at a time. Gives the number of links."""
    device = resolve_device(compute.device)
    size = batch_size(market, runs, memory_budget(device, compute.memory), device)
    names = np.array(asset_names(market.assets))
    files = (
        ["returns.csv"] if runs == 1 else [f"returns-{run:0{len(str(runs - 1))}}.csv" for run in range(runs)]
    )
    # returns.csv is a common name for real data, which a simulation must never replace.
    earlier = _earlier_files(folder)
    for path in (folder / file for file in files):
        require(path in earlier or not path.exists(), f"{path} is not a simulation's. Choose another folder.")
    with staged(folder) as stage:

        def write(piece: slice) -> pd.DataFrame:
            numbers = range(runs)[piece]
            returns, graph = simulate_batch([market] * len(numbers), numbers, seed, device)
            for file, series in zip(files[piece], returns, strict=True):
                # Arrow prints exact floats ten times as fast as pandas, and these names are ours.
                columns = [pa.array(column, from_pandas=True) for column in series.cpu().numpy().T]
                csv.write_csv(pa.table(columns, names=names.tolist()), stage / file)
            run, target, source = graph.cpu().numpy().nonzero()
            return pd.DataFrame(
                {"run": run + numbers.start, "source": names[source], "target": names[target]}
            )

        links = pd.concat(in_chunks(write, runs, size, "Simulating"))
        write_csv(links, stage / "links.csv")
        record = {
            "format": FORMAT,
            "seed": seed,
            "options": asdict(market),
            "files": files,
            "versions": versions(),
        }
        write_json(record, stage / "run.json")
    for stale in earlier - {folder / file for file in files}:
        stale.unlink()
    return len(links)


def _earlier_files(folder: Path) -> set[Path]:
    """The returns that an earlier simulation wrote here, and that nobody has changed since."""
    record = folder / "run.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        listed, written = set(json.loads(record.read_bytes())["files"]), record.stat().st_mtime
        return {
            path
            for path in folder.glob("returns*.csv")
            if path.name in listed and path.stat().st_mtime <= written
        }
    return set()
