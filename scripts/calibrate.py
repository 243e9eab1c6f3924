"""Measure the default selection's error rates and power: `python scripts/calibrate.py [TABLE ...]`.

Prints the tables of docs/evidence/calibration.md. The real panels are read from the folder that ODNI_DATA names.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
import torch
from benchmarks import DATA

import odni_torch as odni
from odni_torch.core.power import detectable_lift
from odni_torch.core.significance import TESTS_PER_DEPTH
from odni_torch.core.timing import Timing
from odni_torch.network.pipeline import Pipeline
from odni_torch.simulation import MARKETS

SEED = 2027
INDICES, STOCKS = (DATA / "panels" / f"{name}.csv.gz" for name in ("indices_stooq_11", "stocks_sp500_ragged"))
NORTH_AMERICA = ["SPX", "NDQ", "DJI", "TSX"]


def select(y, closes=False, **keywords):
    options, close = odni.InferOptions(**keywords), torch.arange(y.shape[-1]) % 3
    timing = Timing(options.lags, earlier=close < close[:, None] if closes else None)
    return Pipeline(options, timing, 2**31).links(y).selected


def any_link(market, runs, assets, length, **options):
    y = odni.simulate(market, runs=runs, assets=assets, length=length, seed=SEED).returns
    return f"{select(y, **options).flatten(1).any(1).double().mean():.0%}"


def quality(selected, graph, excused=None):
    graph = (graph != 0) & ~torch.eye(graph.shape[-1], dtype=torch.bool)
    wrong = selected & ~graph if excused is None else selected & ~graph & ~excused
    found, true, hits, false = (
        part.sum((1, 2)).double() for part in (selected, graph, selected & graph, wrong)
    )
    figures = {
        "False": false.sum() / found.sum(),
        "Recall": hits.sum() / true.sum(),
        "F1": (2 * hits / (found + true)).mean(),
    }
    return {"Runs": len(graph), "Links": f"{found.mean():.1f}"} | {
        name: f"{value:.3f}" for name, value in figures.items()
    }


def table_null():
    sizes = ((200, 10, 5000), (50, 30, 5000), (20, 300, 2520), (200, 10, 500))
    for market in MARKETS:
        yield {"Market": market} | {
            f"n={n}, T={days:,} ({runs} runs)": any_link(market, runs, n, days) for runs, n, days in sizes
        }


def table_modes():
    modes = {"scan": {"tail": "scan"}, "five lags": {"lag": "1-5"}, "adaptive": {"adaptive": True}}
    modes |= {"uneven tails": {"upper": 0.02, "lower": 0.08}, "closing times": {"closes": True}}
    for market in MARKETS:
        # Same-day correlation is a real lag-0 link once one market is said to close before another.
        correlated = market not in ("independent", "common_volatility")
        yield {"Market": market} | {
            name: "n/a" if correlated and "closes" in options else any_link(market, 50, 15, 2520, **options)
            for name, options in modes.items()
        }


def table_planted():
    for market in MARKETS[:6]:
        y, graph = odni.simulate(market, runs=30, assets=30, length=5000, links=30, seed=SEED)
        yield {"Market": market, **quality(select(y), graph)}
    for name, path in (
        ("S&P 500 stocks", STOCKS),
        ("Hang Seng stocks", DATA / "chan2023" / "HSI_constituents.csv.gz"),
    ):
        returns, rng = odni.read_returns(path), np.random.default_rng(SEED)
        full = returns.loc[:, returns.count() > 0.9 * len(returns)].to_numpy()
        y = torch.tensor(np.stack([full[:, rng.permutation(full.shape[1])[:30]] for _ in range(30)]))
        planted, graph = odni.plant(y, links=30, seed=SEED)
        yield {"Market": f"{name}, T={len(full):,}", **quality(select(planted), graph, select(y))}


def table_scan():
    triggers = {"generator": "independent", "links": 22, "trigger_probability": 0.1}
    for name, market, lag in (
        ("The paper's", {}, 1),
        ("The paper's, 2,000 days", {"length": 2000}, 1),
        ("Tail only, same sign", triggers, 1),
        ("Tail only, either sign", triggers | {"jump_sign": "either"}, 1),
        ("Tail only at lag 3, five lags searched", triggers | {"trigger_lag": 3}, "1-5"),
    ):
        y, graph = odni.simulate(runs=30 if "links" in market else 100, seed=SEED, **market)
        for tail in (0.1, "scan"):
            yield {"Generator": name, "Tail": tail, **quality(select(y, tail=tail, lag=lag), graph)}


def table_rare():
    for market, probability in product(("independent", "factor_volatility", "regimes"), (0.04, 0.06)):
        triggers = {"links": 22, "trigger_probability": probability, "jump_sign": "either"}
        y, graph = odni.simulate(market, runs=30, seed=SEED, **triggers)
        scan = quality(select(y, tail="scan"), graph)
        yield {
            "Market": market,
            "Probability": probability,
            **quality(select(y), graph),
            "F1, scan": scan["F1"],
        }


def table_windows():
    returns = odni.read_returns(INDICES)
    for year in range(1991, 2023, 2):
        edges = odni.infer(returns.loc[str(year) : str(year + 1)]).edges()
        sources = edges.loc[edges["target"] == "NKX", "source"]
        yield {
            "Years": f"{year}-{year + 1}",
            "Links": len(edges),
            "Sources of NKX": ", ".join(sources),
            "North American": "yes" if sources.isin(NORTH_AMERICA).any() else "no",
        }


def table_power():
    random = np.random.default_rng(SEED)
    for days, assets in ((250, 10), (500, 10), (1250, 10), (1250, 50), (5000, 10)):
        lift = detectable_lift(days, TESTS_PER_DEPTH * assets * (assets - 1), 0.1, 0.05)
        y = random.normal(size=(100, days, assets))
        cause = np.sign(y[:, :-1, 0]) * (abs(y[:, :-1, 0]) > 1.645)
        # The tails hold 5% each, so triggered days leave fewer for chance.
        spontaneous = 0.05 * (1 - 0.05 * lift) / 0.95
        fires = (random.random(cause.shape) < (0.05 * lift - spontaneous) / (1 - spontaneous)) & (cause != 0)
        y[:, 1:, 1] = np.where(fires, cause * (2 + random.exponential(0.35, cause.shape)), y[:, 1:, 1])
        found = select(torch.tensor(y))[:, 1, 0].double().mean()
        yield {"Days": f"{days:,}", "Assets": assets, "Stated lift": f"{lift:.1f}", "Found": f"{found:.0%}"}


def main():
    tables = {name[6:]: table for name, table in globals().items() if name.startswith("table_")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(tables))
    warnings.simplefilter("ignore", odni.OdniWarning)
    for name in parser.parse_args().tables or tables:
        table = pd.DataFrame(tables[name]()).astype(str)
        lines = [list(table), ["---"] * table.shape[1], *table.to_numpy()]
        print(f"{name}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
