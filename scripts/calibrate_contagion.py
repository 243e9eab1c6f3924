"""Measure how well links are classified and changes found: `python scripts/calibrate_contagion.py [TABLE ...]`.

Prints the tables of docs/evidence/contagion.md. The real panel is read from the folder that ODNI_DATA names.
"""

import numpy as np
import pandas as pd
from benchmarks import DATA
from evidence import print_tables
from scipy import stats

import odni_torch as odni

SEED, ASSETS = 2027, 10
# Asset i passes its moves on to asset i + LINKS.
LINKS = 5
KINDS = ("tails", "all moves", "size", "unclear")


def markets(generator, runs, length, **options):
    return odni.simulate(generator, runs=runs, assets=ASSETS, length=length, seed=SEED, **options)


def with_effect(generator, effect, runs=100, length=5000):
    """Markets in which each target's return gains `effect` of its source's last one, with their true graphs."""
    graph = np.eye(ASSETS, k=-LINKS, dtype=bool)
    for y in markets(generator, runs, length).returns.cpu().numpy():
        x = y[:-1, :LINKS]
        y[1:, LINKS:] += effect(x, x <= np.quantile(x, 0.05, 0), x >= np.quantile(x, 0.95, 0))
        yield y, graph


def with_jumps(probability, sign):
    found = markets(
        "factor_volatility", 40, 5000, links=LINKS, trigger_probability=probability, jump_sign=sign
    )
    return zip(found.returns.cpu().numpy(), found.graph.cpu().numpy(), strict=True)


def thin_stocks(runs=100, bars=5000, steps=60):
    """Last-trade prices of an index and of stocks with 5 to 10 trades a bar, under fat-tailed common news."""
    rng = np.random.default_rng(SEED)
    for _ in range(runs):
        news = rng.standard_t(4, (bars, 1)) * rng.normal(size=(bars, steps))
        prices = np.cumsum(news.reshape(-1, 1) + 0.5 * rng.normal(size=(bars * steps, ASSETS)), 0)
        traded = rng.random(prices.shape) < np.r_[steps, rng.uniform(5, 10, ASSETS - 1)] / steps
        last = np.maximum.accumulate(np.arange(len(prices))[:, None] * traded)[steps - 1 :: steps]
        yield np.diff(np.take_along_axis(prices, last, 0), axis=0) / 1000, None


def kinds():
    """Kinds of link"""
    yield "Links", "Found", *(kind.capitalize() for kind in KINDS), "Asymmetric", "Runs with a tail link"
    hidden = "factor_volatility"
    cases = {
        "Linear, slope 0.3, independent assets": with_effect("independent", lambda x, low, high: 0.3 * x),
        "Linear, slope 0.3": with_effect(hidden, lambda x, low, high: 0.3 * x),
        "Linear, slope 0.1": with_effect(hidden, lambda x, low, high: 0.1 * x),
        "Last-trade prices": ((y, None) for y in markets("last_trade", 200, 5000).returns),
        "Last-trade prices, with an index and fat-tailed news": thin_stocks(),
        "Tails only, slope 0.3": with_effect(hidden, lambda x, low, high: 0.3 * x * (low | high)),
        "Tails only, slope 0.15": with_effect(hidden, lambda x, low, high: 0.15 * x * (low | high)),
        "Falls only, slope 0.3": with_effect(hidden, lambda x, low, high: 0.3 * x * low),
        **{f"Jumps the same way, probability {each}": with_jumps(each, "same") for each in (0.2, 0.1, 0.06)},
        "Jumps either way, probability 0.2": with_jumps(0.2, "either"),
    }
    for name, runs in cases.items():
        tables = []
        for y, graph in runs:
            edges = odni.infer(y).edges()
            tables.append(edges if graph is None else edges[graph[edges["target"], edges["source"]]])
        links = pd.concat(tables)
        shares = [(links["transmission"] == kind).mean() for kind in KINDS]
        shares.append((links["stronger_after"] != "neither").mean())
        shares.append(np.mean([(table["transmission"] == "tails").any() for table in tables]))
        yield name, len(links), *(f"{share:.0%}" for share in shares)


def changes():
    """Changes between two periods"""
    yield (
        "What happens",
        "Days before, during",
        "Runs with a change",
        "Changes found",
        "False share",
        "By correlations",
    )
    cases = [
        ("Volatility triples", (2500, 2500), (0.3, 0.3), 3, 0),
        ("Volatility triples", (1250, 1250), (0.3, 0.3), 3, 0),
        ("Volatility triples", (500, 60), (0.3, 0.3), 3, 0),
        ("Volatility triples", (60, 60), (0.3, 0.3), 3, 0),
        ("Only the sources' volatility triples", (1250, 1250), (0.3, 0.3), np.repeat([3, 1], LINKS), 0),
        ("Common news grows three times as volatile", (1250, 1250), (0.3, 0.3), 1, 0.03),
        ("Slopes go from 0.1 to 0.4", (2500, 2500), (0.1, 0.4), 1, 0),
        ("Slopes go from 0.1 to 0.4", (1250, 1250), (0.1, 0.4), 1, 0),
        ("Slopes go from 0.1 to 0.4, and volatility triples", (1250, 1250), (0.1, 0.4), 3, 0),
        ("Slopes go from 0 to 0.4, and volatility triples", (2250, 250), (0, 0.4), 3, 0),
    ]
    for name, days, slopes, volatility, common in cases:
        runs, rng = 200 if slopes[0] == slopes[1] else 50, np.random.default_rng(SEED)
        counts, by_correlation = [], []
        for y in markets("factor_volatility", runs, sum(days)).returns.cpu().numpy():
            y[days[0] :] = volatility * y[days[0] :] + rng.normal(0, common, (days[1], 1))
            y[1:, LINKS:] += np.repeat(slopes, days)[1:, None] * y[:-1, :LINKS]
            edges = odni.compare(y, before=(0, days[0] - 1), during=(days[0], None)).edges()
            counts.append([len(edges), (edges["target"] - edges["source"] == LINKS).sum()])
            by_correlation.append(correlations_differ(y[: days[0]], y[days[0] :]))
        found, planted = np.array(counts).T
        quality = [f"{planted.mean() / LINKS:.0%}", f"{1 - planted.sum() / found.sum():.0%}"]
        figures = quality if slopes[0] != slopes[1] else ["", ""]
        yield (
            name,
            f"{days[0]:,}, {days[1]:,}",
            f"{(found > 0).mean():.0%}",
            *figures,
            f"{np.mean(by_correlation):.0%}",
        )


def correlations_differ(before, during):
    """Whether Fisher's test finds a change in any lagged correlation, at a 5% false discovery rate."""
    z = [np.arctanh(np.corrcoef(y[1:].T, y[:-1].T)[:ASSETS, ASSETS:]) for y in (before, during)]
    scores = (z[1] - z[0])[~np.eye(ASSETS, dtype=bool)] / np.sqrt(
        1 / (len(before) - 4) + 1 / (len(during) - 4)
    )
    return stats.false_discovery_control(2 * stats.norm.sf(abs(scores))).min() <= 0.05


def read_indices(**options):
    return odni.read_panel(DATA / "panels" / "indices_stooq_11.csv.gz", **options)


def indices():
    """The indices' links"""
    yield (
        "Link",
        "Big moves",
        "Ordinary moves",
        "Tail p-value",
        "Falls",
        "Rises",
        "Asymmetry p-value",
        "Plain",
        "By hand",
        "Kind",
    )
    panel = read_indices()
    for link in odni.infer(panel).edges().itertuples():
        x, y = panel.returns[link.source].shift(), panel.returns[link.target]
        big = ((x <= x.quantile(0.05)) | (x >= x.quantile(0.95))) & y.notna()
        yield (
            f"{link.source} to {link.target}",
            f"{link.pass_through:.2f} ({link.pass_through_low:.2f} to {link.pass_through_high:.2f})",
            f"{link.pass_through_ordinary:.2f}",
            f"{link.tail_p_value:.2f}",
            f"{link.pass_through_fall:.2f}",
            f"{link.pass_through_rise:.2f}",
            f"{link.asymmetry_p_value:.3f}" + "*" * (link.stronger_after != "neither"),
            f"{link.pass_through_plain:.2f}",
            f"{(y * np.sign(x))[big].mean() / x[big].abs().mean():.2f}",
            link.transmission,
        )


def least_squares():
    """SPX to NKX beside plain least squares"""
    yield "Days", "Fit", "Tail falls", "Ordinary days", "Tail rises"
    for days, options in (("All", {}), ("Common to all 11", {"calendar": "common"})):
        panel = read_indices(**options)
        link = odni.infer(panel).pairs(source="SPX", target="NKX").iloc[0]
        x, y = panel.returns["SPX"].shift(), panel.returns["NKX"]
        falls, rises = x <= x.quantile(0.05), x >= x.quantile(0.95)
        rows = np.c_[x * falls, x * ~(falls | rises), x * rises, y.shift(), np.ones(len(y)), y]
        rows = rows[np.isfinite(rows).all(1)]
        fits = {
            "Pass-through": link[["pass_through_fall", "pass_through_ordinary", "pass_through_rise"]],
            "Least squares": np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0][:3],
        }
        for name, slopes in fits.items():
            yield f"{days} ({len(y):,})", name, *(f"{slope:.2f}" for slope in slopes)


def index_changes():
    """The indices' changes"""
    yield "Before", "During", "Volatility ratio", "Detectable change", "Changed", "Only alone"
    panel = read_indices()
    for before, during in (
        (("1991", "2006"), ("2007", "2023")),
        (("2004-01", "2007-06"), ("2007-07", "2009-06")),
        (("2017", "2019"), ("2020-02-15", "2020-06-30")),
    ):
        result = odni.compare(panel, before=before, during=during)
        changed = [
            f"{pair.source} to {pair.target}, {pair.before:.2f} to {pair.during:.2f}"
            for pair in result.edges().itertuples()
        ]
        figures = f"{result.volatility_ratio:.1f}", f"{result.detectable_change():.2f}"
        yield (
            " to ".join(before),
            " to ".join(during),
            *figures,
            "; ".join(changed) or "none",
            len(result.echoes()),
        )


if __name__ == "__main__":
    print_tables(__doc__, kinds, changes, indices, least_squares, index_changes)
