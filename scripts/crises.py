"""How soon each monitor notices real crises, and how often it alerts without one.

It prints the tables of docs/evidence/crises.md: python scripts/crises.py [crises] [bayes] [others] [simulated]
"""

from functools import cache

import numpy as np
import pandas as pd
from benchmarks import DATA
from benchmarks.monitor import steady_market
from evidence import print_tables

import odni_torch as odni

CRISES = ["1987-10-16", "1997-10-23", "2001-09-11", "2008-09-15", "2011-08-01", "2015-08-20", "2018-02-02"]
CRISES += ["2020-02-24"]
FILES = {
    "11 indices": "panels/indices_stooq_11.csv.gz",
    "Hang Seng": "chan2023/HSI_constituents.csv.gz",
    "Dow": "chan2023/DJIA_constituents.csv.gz",
    "S&P 500": "panels/stocks_sp500_ragged.csv.gz",
    "12 currencies": "panels/fx_h10_12.csv.gz",
}
MAIN = list(FILES)[:3]
LATEST = 30


@cache
def read(market, calendar="majority"):
    members = (DATA / "chan2023" / "HSI_members.txt").read_text().split() if market == "Hang Seng" else ()
    return odni.read_returns(DATA / FILES[market], assets=members, calendar=calendar)


def alerts(returns, **options):
    """By date, on the dates when an alert was possible. Pairwise weights raise none, so they are skipped."""
    table = odni.monitor(returns, **options or {"pairwise": False}).indicators
    return table.query("alert_possible").set_index("date")["alert"]


def plain_rule(returns):
    """The mean return's volatility, with a half-life of 5 days, is over twice that of the last 500 days."""
    squares = returns.mean(axis=1).dropna() ** 2
    ratio = np.sqrt(squares.ewm(halflife=5).mean() / squares.rolling(500).mean())
    return ratio.dropna() > 2


def delay(alert, start):
    following = alert.loc[start:].head(LATEST + 1)
    return following.argmax() if following.any() else np.nan


def row(market, method, alert):
    cells = []
    for start in CRISES:
        covered, days = alert.index[0] <= pd.Timestamp(start) <= alert.index[-1], delay(alert, start)
        cells.append("" if not covered else "missed" if np.isnan(days) else int(days))
    return [market, method, f"{alert.mean():.1%}", *cells]


def crises():
    yield ["Market", "Method", "Days on alert", *CRISES]
    for market in MAIN:
        yield row(market, "`odni`", alerts(read(market)))
        yield row(market, "Plain rule", plain_rule(read(market)))


def bayes():
    yield ["Market", "Method", "Days on alert", *CRISES]
    for market in MAIN:
        # A Bayesian network needs every day, and the indices keep different holidays.
        returns = read(market, "common") if market == "11 indices" else read(market)
        yield row(market, "`bayes`", alerts(returns, method="bayes"))


def others():
    yield [
        "Market",
        "Panels",
        "Crises",
        "`odni`: within 10 days",
        "Days on alert",
        "Plain rule: within 10 days",
        "Days on alert",
    ]
    stocks, rng = read("S&P 500"), np.random.default_rng(7)
    sectors = pd.read_csv(DATA / "panels" / "sp500_sectors.csv", index_col=0).iloc[:, -1]
    groups = {market: [read(market)] for market in ("S&P 500", "12 currencies")}
    groups["S&P sectors"] = [stocks.filter(names.index) for _, names in sectors.groupby(sectors)]
    for market, size in (("11 indices", 3), ("Hang Seng", 5), ("Hang Seng", 20), ("Dow", 5)):
        full = read(market).dropna(axis=1, thresh=0.9 * len(read(market)))
        groups[f"{market}, {size} at random"] = [
            full.sample(size, axis=1, random_state=rng) for _ in range(5)
        ]
    for name, panels in groups.items():
        cells = []
        for rule in (alerts, plain_rule):
            found = [rule(panel) for panel in panels]
            delays = [
                delay(each, at)
                for each in found
                for at in CRISES
                if each.index[0] <= pd.Timestamp(at) <= each.index[-1]
            ]
            shares = [each.mean() for each in found]
            most = f" (at most {max(shares):.1%})" * (len(panels) > 1)
            cells += [sum(days <= 10 for days in delays), f"{np.mean(shares):.1%}{most}"]
        yield [name, len(panels), len(delays), *cells]


def simulated():
    yield [
        "Assets",
        "Correlation",
        "Days on alert, steady",
        "First crisis: caught, median delay",
        "Second crisis",
    ]
    for assets, correlation in ((2, 0.0), (3, 0.95), (10, 0.0), (10, 0.5), (30, 0.2), (30, 0.8)):
        steady, delays = alerts(steady_market(10_499, assets, correlation)), []
        for seed in range(10):
            returns = steady_market(900, assets, correlation, seed + 1)
            for start in (600, 850):
                returns.iloc[start : start + 40] *= 4
            found = alerts(returns)
            delays.append([delay(found, returns.index[start]) for start in (600, 850)])
        cells = [
            f"{np.isfinite(each).sum()} of 10, {np.nanmedian(each):.0f}" for each in np.transpose(delays)
        ]
        yield [assets, correlation, f"{steady.mean():.2%}", *cells]


if __name__ == "__main__":
    print_tables(__doc__, crises, bayes, others, simulated)
