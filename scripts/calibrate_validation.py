"""Measure the verdict of validate: `python scripts/calibrate_validation.py [TABLE ...]`.

Prints the tables of docs/evidence/validation.md. The real panels are read from the folder that ODNI_DATA names.
"""

from collections import Counter

import numpy as np
from benchmarks import DATA
from evidence import print_tables

import odni_torch as odni

SEED, RUNS, ASSETS, DAYS, LINKS = 2027, 40, 10, 5000, 8
VERDICTS = ("held", "did not hold", "cannot tell")
TRIGGERS = {
    "Strong triggers": {"trigger_probability": 0.3},
    "Faint triggers": {"trigger_probability": 0.1},
    "Triggers of either sign": {"trigger_probability": 0.2, "jump_sign": "either"},
}
PANELS = {
    "11 indices": ("panels/indices_stooq_11.csv.gz", {}),
    "11 indices, with closing times": ("panels/indices_stooq_11.csv.gz", {"closes": "indices"}),
    "12 currencies": ("panels/fx_h10_12.csv.gz", {}),
    "22 ETFs": ("panels/etf_22.parquet", {}),
}


def hold_out(returns, **keywords):
    return odni.validate(returns, surrogates=0, bootstrap=0, **keywords)


def markets(name, **keywords):
    return odni.simulate(name, runs=RUNS, assets=ASSETS, length=DAYS, seed=SEED, **keywords).returns.numpy()


def with_linear_links(y):
    """The first two assets each pass 0.15 of their move on to four others."""
    linked = y.copy()
    linked[:, 1:, 2:] += 0.15 * np.repeat(y[:, :-1, :2], 4, axis=2)
    return linked


def verdicts():
    """Runs with each verdict, when the last 30% of the days keep the links and when they lose them."""
    yield "Market", "Links", *(f"{fate}: {verdict}" for fate in ("Kept", "Removed") for verdict in VERDICTS)
    cut = round(0.7 * DAYS)
    for name in ("factor_volatility", "regimes"):
        plain = markets(name)
        kinds = {kind: markets(name, links=LINKS, **keywords) for kind, keywords in TRIGGERS.items()}
        for kind, linked in (kinds | {"Linear": with_linear_links(plain)}).items():
            removed = np.concatenate([linked[:, :cut], plain[:, cut:]], axis=1)
            tallies = [Counter(hold_out(y).verdict for y in runs) for runs in (linked, removed)]
            yield name, kind, *(tally[verdict] for tally in tallies for verdict in VERDICTS)


def real():
    """Default options."""
    yield "Panel", "Verdict", "Links tried", *VERDICTS, "Links of the whole sample", "Never tried"
    for name, (path, keywords) in PANELS.items():
        result = hold_out(odni.read_returns(DATA / path), **keywords)
        tally = Counter(result.held["verdict"])
        each = [tally[verdict] for verdict in VERDICTS]
        yield name, result.verdict, sum(each), *each, len(result.network.edges()), len(result.untried())


if __name__ == "__main__":
    print_tables(__doc__, verdicts, real)
