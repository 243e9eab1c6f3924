"""What a report costs: beside the inference that it shows, and `odni demo` beside importing its libraries."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd

import odni_torch as odni
from benchmarks import DATA, Row, seconds

STOCKS = DATA / "panels" / "stocks_sp500_ragged.csv.gz"


def report_row(job, returns, device):
    found = []
    with warnings.catch_warnings(action="ignore"):
        fit = seconds(lambda: found.append(odni.infer(returns, device=device)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        ours = seconds(lambda: found[0].report(path, returns=returns))
        note = f"{path.stat().st_size / 1e6:.1f} MB, {len(found[0].edges()):,} links"
    return Row(job, ours, "the inference", fit, note)


def bench_report(device):
    if STOCKS.exists():
        yield report_row("Report, 640 S&P stocks", odni.read_panel(STOCKS).returns, device)
    made = odni.simulate("independent", assets=640, length=1260, links=1500, trigger_probability=0.5)
    returns = pd.DataFrame(made.returns[0].cpu().numpy(), pd.bdate_range("2013-01-01", periods=1260))
    yield report_row("Report, 640 simulated stocks with planted links", returns, device)


def bench_figures(device):
    returns, planted = odni.demo_market()
    network = odni.infer(returns, device=device)
    with tempfile.TemporaryDirectory() as folder:
        ours = seconds(lambda: network.save_figures(folder, returns=returns, planted=planted))
        yield Row(
            f"The demo's figures, {len(list(Path(folder).iterdir()))} files", ours, note="PNG, SVG and PDF"
        )


def bench_demo(device):
    def python(*arguments):
        return seconds(
            lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True), 3
        )

    imports = python("-c", "import torch, pandas, scipy.sparse, pyarrow.parquet, networkx, cyclopts, jinja2")
    with tempfile.TemporaryDirectory() as folder:
        ours = python("-m", "odni_torch", "demo", "--out", folder, "--device", device)
    yield Row(
        "odni demo --out, with its report", ours, "importing its libraries", imports, "target: 0.5x or more"
    )
