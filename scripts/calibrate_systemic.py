"""Measure the systemic screen and the links between groups: `python scripts/calibrate_systemic.py [TABLE ...]`.

Prints the tables of docs/evidence/systemic.md. The real panels are read from the folder that ODNI_DATA names.
"""

import numpy as np
import pandas as pd
import torch
from benchmarks import DATA
from benchmarks.systemic import banks
from evidence import print_tables
from scipy.stats import spearmanr

import odni_torch as odni
from odni_torch.analyses.systemic.measures import TAIL_MEASURES
from odni_torch.simulation import MARKETS

SEED = 2027
PANELS = {
    "S&P 500 members": "panels/stocks_sp500_ragged.csv.gz",
    "Hang Seng members": "chan2023/HSI_constituents.csv.gz",
    "Dow members": "chan2023/DJIA_constituents.csv.gz",
    "11 indices": "panels/indices_stooq_11.csv.gz",
    "12 currencies": "panels/fx_h10_12.csv.gz",
}
BETAS = {
    "Betas from -1 to 2": lambda place: 3 * place - 1,
    "Betas of 1 and -1": lambda place: np.where(place < 0.5, 1, -1),
    "A fifth with beta 2, the rest 0.2": lambda place: np.where(place < 0.2, 2, 0.2),
    "Two with beta 2, the rest 0.3": lambda place: np.where(place <= place[1], 2, 0.3),
}
# From the eve of each of the five largest falls of the S&P 500 in the banks' panel, to its end.
FALLS = (
    ("2007-06-29", "2008-12-31"),
    ("2008-08-29", "2008-12-31"),
    ("2011-06-30", "2011-10-03"),
    ("2015-07-31", "2016-02-11"),
    ("2018-09-20", "2018-12-24"),
)


def markets(name, runs, assets, days):
    return odni.simulate(name, runs=runs, assets=assets, length=days, seed=SEED).returns.numpy()


def edges(returns):
    return odni.systemic(returns, resamples=40).edges()


def banks_on(date):
    returns, values, debts = banks()
    screen = odni.systemic(returns[:date], market="SP500", weights=values, liabilities=debts)
    return screen.nodes().set_index("asset")


def foresight():
    """Rank correlation of each measure with the share of its price that a firm lost in the months after."""
    names = ["srisk_to_value", "leverage", "srisk", "mes", "lrmes", "exposure_covar", "delta_covar"]
    yield "Ranked on", "Losses to", *names
    prices, rows = pd.read_csv(DATA / "banks" / "prices.csv.gz", index_col=0), []
    for start, end in FALLS:
        nodes = banks_on(start).dropna(subset="srisk")
        losses = 1 - prices.loc[end, nodes.index] / prices.loc[start, nodes.index]
        rows.append([spearmanr(nodes[name], losses)[0] for name in names])
        yield start, end, *(f"{each:.2f}" for each in rows[-1])
    yield "Mean", "", *(f"{each:.2f}" for each in np.mean(rows, 0))


def beside_frds():
    """The largest SRISK of June 2007. frds simulates 22 days of a GJR-GARCH-DCC model, fitted to the last 500."""
    from frds.measures import SRISK

    yield "Firm", "SRISK, for a 40% fall", "For a 10% fall", "frds, for a fall of 10% or more"
    date, (returns, values, debts) = FALLS[0][0], banks()
    inputs = {"market": "SP500", "weights": values, "liabilities": debts, "market_fall": 0.1}
    mild = odni.systemic(returns[:date], **inputs).nodes().set_index("asset")["srisk"]
    for name, firm in banks_on(date).nlargest(1, "srisk").iterrows():
        simple = np.expm1(returns.loc[:date, [name, "SP500"]].tail(500)).to_numpy()
        theirs = SRISK(*simple.T, float(firm["market_value"]), float(firm["liabilities"])).estimate()
        yield name, *(f"{each:,.0f}" for each in (firm["srisk"], mild[name], theirs))


def no_pairs():
    """Runs with any pair, on markets with at most one factor."""
    sizes = ((8, 2500, 40), (30, 1250, 40), (30, 10_000, 20), (300, 1250, 10))
    yield "Market", *(f"{assets} assets, {days:,} days" for assets, days, _ in sizes)
    for name in ("independent", "factor_volatility", "skewed", "stale"):
        found = [[len(edges(y)) > 0 for y in markets(name, runs, n, days)] for n, days, runs in sizes]
        yield name, *(f"{sum(each)} of {len(each)}" for each in found)
    rng = np.random.default_rng(SEED)
    for name, betas in BETAS.items():
        cells = []
        for assets, days, runs in sizes:
            factors = markets("common_volatility", runs, 2, days)[..., :1]
            noise = factors.std() * rng.normal(size=(runs, days, assets))
            found = sum(len(edges(y)) > 0 for y in factors * betas(np.arange(assets) / assets) + noise)
            cells.append(f"{found} of {runs}")
        yield name, *cells


def planted():
    """Sector factors added to `factor_volatility`, over 1,250 days."""
    yield "Assets", "Sectors", "Sector factor, in the assets' deviations", "Pairs a run", "Found", "False"
    rng = np.random.default_rng(SEED)
    for assets, sectors, size, runs in (
        (30, 5, 0.5, 20),
        (30, 5, 0.8, 20),
        (300, 10, 0.5, 5),
        (300, 10, 0.8, 5),
    ):
        sector, within = np.arange(assets) % sectors, []
        for y in markets("factor_volatility", runs, assets, 1250):
            found = edges(y + size * y.std() * rng.normal(size=(1250, sectors))[:, sector])
            within += list(sector[found["asset_a"]] == sector[found["asset_b"]])
        true = runs * assets * (assets // sectors - 1) / 2
        yield (
            assets,
            sectors,
            size,
            f"{len(within) / runs:,.0f}",
            f"{sum(within) / true:.0%}",
            f"{1 - np.mean(within):.1%}",
        )


def real():
    """Default options. The halves are run apart."""
    yield (
        "Panel",
        "Pairs",
        "Strongest",
        "First half's pairs",
        "With z > 1.64 in the second",
        "All pairs with it",
    )
    sectors = pd.read_csv(DATA / "panels" / "sp500_sectors.csv", index_col=0)["Sector"]
    for name, path in PANELS.items():
        returns = odni.read_returns(DATA / path)
        found, half = edges(returns), len(returns) // 2
        later = odni.systemic(returns[half:], resamples=40).pairs()
        again = edges(returns[:half])[["asset_a", "asset_b"]].merge(later)
        first = found[~found["twins"]].head(2)
        strongest = "; ".join(first["asset_a"] + " and " + first["asset_b"])
        shares = (f"{(each['z'] > 1.64).mean():.0%}" for each in (again, later))
        yield name, f"{len(found):,}", strongest, len(again), *shares
        a, b = (found[end].map(sectors) for end in ("asset_a", "asset_b"))
        if name.startswith("S&P"):
            known = a.notna() & b.notna()
            note = f"S&P pairs within a sector: {(a == b).mean():.1%} of all, {(a == b)[known].mean():.1%} of known."
    print(f"\n{note}")


def ranks():
    """40 assets with betas from 2 down to 0.2 on a factor with clustered volatility, over 20 runs."""
    measures = (*TAIL_MEASURES, "lrmes")
    yield "Days", *(f"{name}: covered (mean width)" for name in measures), "Equal betas: a leader is named"
    rng, true = np.random.default_rng(SEED), np.arange(1, 41)
    for days in (250, 1250, 5000):
        runs, named = [], 0
        for factor in markets("common_volatility", 20, 2, days)[..., :1]:
            noise = 0.01 * rng.standard_t(5, (days, 40))
            runs.append(odni.systemic(factor * np.linspace(2, 0.2, 40) + noise, market=factor).nodes())
            named += "loses most" in odni.systemic(factor + noise).finding()
        cells = []
        for name in measures:
            low, high = (np.array([nodes[f"{name}_rank_{end}"] for nodes in runs]) for end in ("low", "high"))
            cells.append(f"{((low <= true) & (true <= high)).mean():.0%} ({(high - low).mean():.0f})")
        yield f"{days:,}", *cells, f"{named} of 20"


def movers():
    """Clear changes of rank between two windows of 250 days, in 20 runs of 100 assets whose betas never change."""
    yield "Market", *TAIL_MEASURES, "Runs whose notes name a change"
    for name in ("factor", "factor_volatility", "skewed"):
        results = [odni.systemic(y, window=250, step=250) for y in markets(name, 20, 100, 500)]
        shares = (
            np.mean([each.movers(measure)["clear"].mean() for each in results]) for measure in TAIL_MEASURES
        )
        named = sum("no change in the ranks" not in str(each) for each in results)
        yield name, *(f"{share:.1%}" for share in shares), f"{named} of 20"


def group_links(returns, sector):
    links = odni.infer(returns, groups=dict(enumerate(sector))).group_links()
    return links[links["selected"]]


def no_group_links():
    """Runs with any link between groups, on the markets with no links, over 2,000 days."""
    layouts = {
        "40 assets, 8 interleaved groups": (np.arange(40) % 8, 20),
        "40 assets, 3 blocks": (np.arange(40) // 14, 20),
        "150 assets, 5 blocks": (np.arange(150) // 30, 5),
    }
    yield "Market", *layouts
    for name in MARKETS:
        found = [
            [len(group_links(y, sector)) > 0 for y in markets(name, runs, len(sector), 2000)]
            for sector, runs in layouts.values()
        ]
        yield name, *(f"{sum(each)} of {len(each)}" for each in found)


def group_power():
    """60 assets in 6 groups, 2,000 days, 10 runs. Group 1 follows the share of group 0 that crashed."""
    yield "Market", "Chance", "Group link found", "False group links", "Any pair found"
    rng, sector = np.random.default_rng(SEED), np.arange(60) % 6
    for name in ("independent", "factor_volatility", "regimes"):
        for chance in (0.15, 0.3):
            hits = false = pairs = 0
            for y in markets(name, 10, 60, 2000):
                crashed = (y[:, ::6] < np.quantile(y[:, ::6], 0.05, axis=0)).mean(1, keepdims=True)
                y[1:, 1::6] -= 3 * y[:, 1::6].std(0) * (rng.random((1999, 10)) < chance * crashed[:-1])
                links = group_links(y, sector)
                hit = len(links.query("source == '0' and target == '1'"))
                hits, false = hits + hit, false + len(links) - hit
                pairs += bool(odni.find_links(torch.tensor(y)).selected[1::6, ::6].any())
            yield name, chance, f"{hits} of 10", false, f"{pairs} of 10"


if __name__ == "__main__":
    print_tables(
        __doc__, foresight, beside_frds, no_pairs, planted, real, ranks, movers, no_group_links, group_power
    )
