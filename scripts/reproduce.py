"""Make both papers' tables and figures.

    python scripts/reproduce.py [PART ...] [--data FOLDER] [--out FOLDER] [--runs N]

Each part is one odni command, whose results and report stay in OUT/PART. What a paper shows is copied to
OUT/odni_paper and OUT/monitor_paper. docs/evidence/method-comparison.md lists the parts and the files that they read.
"""

import argparse
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from odni_torch.cli.app import main as odni


class Part(NamedTuple):
    """A config, the data files that it needs, and the paper's name for each of its results."""

    config: str | None
    files: tuple[str, ...]
    results: dict[str, str]


def market(config, file, networks, degrees):
    tables = {"holdout": f"table_1_{config}", "null": f"table_2_{config}"}
    figures = {"channels": f"figure_{networks}", "channel_degrees": f"figure_{degrees}"}
    return Part(config, (f"panels/{file}",), tables | figures)


def monitor(config, index):
    results = ("summary", "rmse", "networks", "indicators", "orders", "granger")
    files = f"chan2023/{index}_constituents.csv.gz", f"chan2023/{index}_index.csv"
    return Part(config, files, {name: f"{config}_{name}" for name in results})


ODNI_PAPER = {
    "illustration": Part(None, (), {"returns": "figure_1_events", "link": "figure_1_pairs"}),
    "representative": Part("representative", (), {"recovery": "figure_3"}),
    "benchmark": Part(
        "benchmark", (), {"comparison": "figure_4a", "precision_recall": "figure_4b", "summary": "figure_4"}
    ),
    "robustness": Part("robustness", (), {"robustness": "figures_5_and_6", "summary": "figures_5_and_6"}),
    "fx": market("fx", "fx_h10_12.csv.gz", 7, 8),
    "indices": market("indices", "indices_stooq_11.csv.gz", 9, 10),
}
PARTS = ODNI_PAPER | {"hang_seng": monitor("hang_seng", "HSI"), "dow": monitor("dow", "DJIA")}


def reproduce(name, data, out, runs):
    part, folder = PARTS[name], out / name
    files = [data / file for file in part.files]
    if absent := [str(file) for file in files if not file.is_file()]:
        if name != "fx":
            return f"skipped, for want of {' and '.join(absent)}"
        files = []
    command = ["run", part.config, *files] if part.config else ["demo", "--figures"]
    if runs and name in ("benchmark", "robustness"):
        command += ["--runs", runs]
    odni([*map(str, command), "--out", str(folder)])
    paper = out / ("odni_paper" if name in ODNI_PAPER else "monitor_paper")
    paper.mkdir(exist_ok=True)
    for result, title in part.results.items():
        for file in (*folder.glob(f"{result}.csv"), *folder.glob(f"figures/{result}.*")):
            shutil.copyfile(file, paper / f"{title}{file.suffix}")
    return f"in {paper}" + f", from the built-in currencies for want of {''.join(absent)}" * bool(absent)


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all by default")
    parser.add_argument("--data", type=Path, default=os.environ.get("ODNI_DATA", "data"))
    parser.add_argument("--out", type=Path, default="results/papers")
    parser.add_argument("--runs", type=int, help="simulated markets per setting, in place of 100")
    given = parser.parse_args(arguments)
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"unknown part {', '.join(sorted(unknown))}. Use {', '.join(PARTS)}.")
    outcomes = {name: reproduce(name, given.data, given.out, given.runs) for name in given.parts or PARTS}
    print("", *(f"{name}: {outcome}" for name, outcome in outcomes.items()), sep="\n")


if __name__ == "__main__":
    main()
