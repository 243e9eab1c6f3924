"""Time the product beside its yardsticks and peers in one run: `python scripts/bench.py [GROUP ...]`.

Each module of scripts/benchmarks is a group, and each of its `bench_*` functions yields rows.
GROUP or GROUP.NAME picks some. Every function runs in its own process, so that its peak memory is its own.
"""

import argparse
import importlib
import multiprocessing
import pkgutil
from concurrent.futures import ProcessPoolExecutor

import benchmarks


def run(group, name, device):
    benchmarks.warm_up(device)
    peak = benchmarks.PeakMemory()
    for row in getattr(importlib.import_module(f"benchmarks.{group}"), f"bench_{name}")(device):
        print(row.line(peak.megabytes), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--here", action="store_true", help="run in this process, and compile nothing first")
    arguments = parser.parse_args()
    if not arguments.here:
        benchmarks.current(benchmarks.COMPILE + benchmarks.COMPILE_NEWER)
    print(benchmarks.machine(arguments.device), benchmarks.HEADER, sep="\n\n", flush=True)
    everything = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    for choice in arguments.groups or everything:
        group, _, name = choice.partition(".")
        module = importlib.import_module(f"benchmarks.{group}")
        for each in [name] if name else [key[6:] for key in vars(module) if key.startswith("bench_")]:
            if arguments.here:
                run(group, each, arguments.device)
                continue
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(run, group, each, arguments.device).result()


if __name__ == "__main__":
    main()
