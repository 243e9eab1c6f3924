"""What a report and the figure files cost, beside the last release."""

import tempfile

from benchmarks import DATA, RELEASE, Row, current, released

STOCKS = DATA / "panels" / "stocks_sp500_ragged.csv.gz"
_DEMO = "returns, planted = odni.demo_market()"
_PLANTED = """
import pandas as pd
made = odni.simulate("independent", assets=640, length=1260, links=1500, trigger_probability=0.5)
returns = pd.DataFrame(made.returns[0].numpy(), pd.bdate_range("2013-01-01", periods=1260))
"""


def drawing_row(job, statement, data, device):
    """`statement` may use `network`, `returns` and `folder`. Its time includes loading the libraries that draw."""
    with tempfile.TemporaryDirectory() as folder:
        setup = f"{data}\nnetwork, folder = odni.infer(returns, device={device!r}), {folder!r}"
        return Row(job, current(statement, setup), RELEASE, released(statement, setup))


def bench_report(device):
    markets = {"the demo's market": _DEMO, "640 simulated stocks with 1,500 planted links": _PLANTED}
    if STOCKS.exists():
        markets["640 S&P stocks"] = f"returns = odni.read_returns({str(STOCKS)!r})"
    for name, data in markets.items():
        yield drawing_row(f"Report, {name}", "network.report(f'{folder}/report.html')", data, device)


def bench_figures(device):
    statement = "network.save_figures(folder, returns=returns, planted=planted)"
    yield drawing_row("The demo's figures as PNG, SVG and PDF", statement, _DEMO, device)
