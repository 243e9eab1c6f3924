"""Measure how often connectedness finds what is not there: `python scripts/calibrate_connectedness.py [TABLE ...]`.

Prints the tables of docs/evidence/connectedness.md. The real panels are read from the folder that ODNI_DATA names.
"""

import numpy as np
import pandas as pd
from benchmarks import DATA
from evidence import print_tables
from scipy.signal import lfilter

import odni_torch as odni

SEED, DATES, SERIES = 2027, 1000, 6
# A true figure is that of this many markets, end to end.
LONG = 200
# Each model's options, and its number of runs.
MODELS = {
    "Mean": ({}, 300),
    "5% quantile": ({"quantile": 0.05}, 200),
    "Time-varying": ({"model": "tvp"}, 100),
}


def normal(rng):
    return rng.normal(size=(DATES, SERIES))


def memory(rng, persistence, columns=SERIES):
    """Autoregressive series of unit variance."""
    shocks = rng.normal(size=(DATES + 500, columns)) * (1 - persistence**2) ** 0.5
    return lfilter([1], [1, -persistence], shocks, axis=0)[500:]


def volatility(rng, columns=SERIES):
    return np.exp(0.5 * memory(rng, 0.98, columns))


def factor(rng):
    """Every correlation is a half, so that no series gives more than it takes."""
    return normal(rng) + rng.normal(size=(DATES, 1))


def with_leaders(rng, leaders, slope):
    """Each of the first series leads one of the last."""
    y = normal(rng)
    y[1:, -leaders:] += slope * y[:-1, :leaders]
    return y


def results(market, model):
    options, runs = MODELS[model]
    rng = np.random.default_rng(SEED)
    return [odni.connectedness(market(rng), seed=run, **options) for run in range(runs)]


def share(flags):
    return f"{np.mean(flags):.0%}"


def names_any(result):
    return result.summary()["role"].ne("unclear").any()


def floors():
    """Totals at three quantiles, with one lag."""
    indices = odni.read_returns(DATA / "panels" / "indices_stooq_11.csv.gz", calendar="common")
    noise = np.random.default_rng(SEED).normal(size=indices.shape)
    real, made = (
        odni.connectedness(each, quantile=[0.05, 0.5, 0.95], bootstrap=0) for each in (indices, noise)
    )
    yield "Total at the quantile", "5%", "50%", "95%"
    yield "11 stock indices", *real.overall.round(1)
    yield "Their floor", *real.floor.round(1)
    yield "11 independent normal series", *made.overall.round(1)
    yield "The indices, centred", *real.quantiles["centred"].round(1)


def published():
    """Totals beside those of R's ConnectednessApproach."""

    def run(name, **options):
        table = pd.read_csv(DATA / "connectedness" / f"{name}.csv.gz", index_col=0)
        return odni.connectedness(table, bootstrap=0, **options)

    rolling = {"quantile": 0.5, "window": 199}
    yield "Data", "R", "Here"
    yield "cgs2021", 20.90, round(run("cgs2021", horizon=20, **rolling).total.mean(), 2)
    yield "example_sim", [1.93, 58.24], run("example_sim", lags=2, bands=4).bands["total"].round(2).tolist()
    yield "gcat2022", [39.34, 11.98], run("gcat2022", bands=5, **rolling).bands["total"].round(2).tolist()
    yield "gg2018", 27.27, round(run("gg2018", model="tvp").overall, 2)


def unrelated():
    """Runs on independent series whose total passes its floor, and that name a giver or taker."""
    markets = {
        "Normal": normal,
        "Tails from t(3) to t(30)": lambda rng: rng.standard_t(np.geomspace(3, 30, SERIES), (DATES, SERIES)),
        "Each with its own volatile spells": lambda rng: normal(rng) * volatility(rng),
        "Autocorrelation of 0.9": lambda rng: memory(rng, 0.9),
    }
    yield "Series", *MODELS
    for name, market in markets.items():
        found = [results(market, model) for model in MODELS]
        passed = [share([each.totals()["p_value"][0] <= 0.05 for each in runs]) for runs in found]
        yield (
            name,
            *(f"{one}, {share(list(map(names_any, runs)))}" for one, runs in zip(passed, found, strict=True)),
        )


def equals():
    """Runs on related series with no net giver that name one, and how often a net interval holds 0."""
    markets = {
        "One factor": factor,
        "One factor and shared volatile spells": lambda rng: factor(rng) * volatility(rng, 1),
        "One factor, and each its own volatile spells": lambda rng: factor(rng) * volatility(rng),
        "One factor and t(4) tails": lambda rng: (
            rng.standard_t(4, (DATES, SERIES)) + rng.standard_t(4, (DATES, 1))
        ),
    }
    yield "Series", *MODELS
    for name, market in markets.items():
        cells = []
        for found in (results(market, model) for model in MODELS):
            nodes = pd.concat([each.nodes() for each in found])
            holds = (nodes["net_low"] <= 0) & (nodes["net_high"] >= 0)
            cells.append(f"{share(list(map(names_any, found)))}, {share(holds)}")
        yield name, *cells


def coverage():
    """The share of intervals that hold the true total, and the true net figures."""
    markets = {
        "One factor": factor,
        "One leader, slope 0.5": lambda rng: with_leaders(rng, 1, 0.5),
        "The same, a factor and shared volatile spells": lambda rng: (
            (with_leaders(rng, 1, 0.5) + rng.normal(size=(DATES, 1))) * volatility(rng, 1)
        ),
        "A factor, and autocorrelation of 0.9": lambda rng: memory(rng, 0.9) + memory(rng, 0.9, 1),
    }
    yield "Series", *MODELS
    for name, market in markets.items():
        rng, cells = np.random.default_rng(SEED + 1), []
        long = np.concatenate([market(rng) for _ in range(LONG)])
        for model, (options, _) in MODELS.items():
            found = results(market, model)
            # No market here drifts, so the time-varying model aims at the fixed one's figures.
            truth = odni.connectedness(
                long, lags=found[0].lags, quantile=options.get("quantile"), bootstrap=0
            )
            totals = pd.concat([each.totals() for each in found])
            nodes, nets = (
                pd.concat([each.nodes() for each in found]),
                np.tile(truth.nodes()["net"], len(found)),
            )
            total_held = (totals["low"] <= truth.overall) & (truth.overall <= totals["high"])
            nets_held = (nodes["net_low"] <= nets) & (nets <= nodes["net_high"])
            cells.append(f"{share(total_held)}, {share(nets_held)}")
        yield name, *cells


def leaders():
    """Runs that name the first series as a giver, and that say some series gives most."""
    markets = {
        "One leader, slope 0.2": lambda rng: with_leaders(rng, 1, 0.2),
        "One leader, slope 0.5": lambda rng: with_leaders(rng, 1, 0.5),
        "Two equal leaders, slope 0.5": lambda rng: with_leaders(rng, 2, 0.5),
    }
    yield "Series", *MODELS
    for name, market in markets.items():
        cells = []
        for found in (results(market, model) for model in MODELS):
            roles = pd.DataFrame([each.tables()["nodes"]["role"] for each in found])
            cells.append(
                f"{share(roles[0].str.startswith('gives'))}, {share(roles.eq('gives most').any(axis=1))}"
            )
        yield name, *cells


if __name__ == "__main__":
    print_tables(__doc__, floors, published, unrelated, equals, coverage, leaders)
