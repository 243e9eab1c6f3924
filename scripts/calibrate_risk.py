"""Score the risk forecasts on real markets: `python scripts/calibrate_risk.py [TABLE ...]`.

Prints the tables of docs/evidence/risk.md. The real panels are read from the folder that ODNI_DATA names.
"""

import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks import DATA, ROOT, release_tree
from benchmarks.risk import FEWEST_RETURNS, garch_value_at_risk
from evidence import print_tables

import odni_torch as odni
from odni_torch.analyses.risk.backtest.scores import quantile_loss

REFIT = 500
PEGGED = ["CNY", "HKD"]


@cache
def panels():
    """The three that the model was designed on, then four that were held back."""

    def read(name, **options):
        return odni.read_returns(DATA / name, **options)

    members = read("chan2023/HSI_constituents.csv.gz")[
        (DATA / "chan2023/HSI_members.txt").read_text().split()
    ]
    stocks = read("panels/stocks_sp500_ragged.csv.gz")
    return {
        "11 indices": read("panels/indices_stooq_11.csv.gz"),
        "30 Hang Seng members": members.loc[:, members.count() > 3800].iloc[:, :30],
        "10 H.10 currencies": read("panels/fx_h10_12.csv.gz", calendar="common").drop(columns=PEGGED),
        "30 Dow members": read("chan2023/DJIA_constituents.csv.gz"),
        "32 S&P members": stocks.loc[:, stocks.count() > 1250].iloc[:, ::11],
        "10 built-in currencies": odni.to_returns(odni.load_fx()).drop(columns=PEGGED),
        "6 built-in indices": odni.load_indices(),
    }


def backtest(returns, **options):
    equal = pd.Series(1 / returns.shape[1], returns.columns)
    return odni.walk_forward(returns, refit=REFIT, portfolio=equal, **options)


def released_log_loss(returns):
    code = "import sys, pandas, odni_torch as odni; returns = pandas.read_parquet(sys.argv[1]);"
    code += f"print(odni.walk_forward(returns, refit={REFIT}).summary().log_loss.iloc[-1])"
    with tempfile.TemporaryDirectory() as folder:
        returns.to_parquet(path := Path(folder, "returns.parquet"))
        return float(subprocess.check_output([sys.executable, "-c", code, path], cwd=release_tree()))


def probabilities():
    """Log loss of the probabilities of crashes and surges."""
    yield (
        "Panel",
        "Constant rate",
        "Release 0.1.0",
        "Volatility alone",
        "With the network",
        "t, over volatility",
    )
    for name, returns in panels().items():
        scores = backtest(returns).summary()
        constant, alone, network = scores["log_loss"]
        losses = (f"{loss:.4f}" for loss in (constant, released_log_loss(returns), alone, network))
        yield name, *losses, f"{scores['log_loss_t'][1]:.1f}".replace("nan", "")


def losses():
    """Quantile loss of each asset's value at risk, over each rival's."""
    yield "Panel", "GJR-GARCH, 5%", "1%", "Historical simulation, 5%", "1%", "Volatility alone, 5%", "1%"
    for name, returns in panels().items():
        result, garch = backtest(returns), garch_value_at_risk(returns, REFIT)
        ratios = []
        for level in (0.05, 0.01):
            ours = result.risk.query("asset != 'portfolio' and level == @level")
            both = ours.join(garch[level].stack().dropna().rename("garch"), on=["date", "asset"], how="inner")
            loss = [quantile_loss(both["realised"], both[model], level).mean() for model in ("var", "garch")]
            ratios.append(loss[0] / loss[1])
        scores = result.risk_scores().query("scope == 'assets'").set_index(["model", "level"])["loss_ratio"]
        ratios += [scores[model, level] for model in ("historical", "volatility") for level in (0.05, 0.01)]
        yield name, *(f"{ratio:.3f}" for ratio in ratios)


def breaches():
    """Breach rates over their level, one day ahead."""
    yield "Panel", "Days", "Assets, 5%", "1%", "Portfolio, 5%", "1%", "Loss over 5% shortfall"
    for name, returns in panels().items():
        risk = backtest(returns).risk
        beyond = risk.query("asset != 'portfolio' and level == 0.05 and realised < -`var`")
        shortfall = -beyond["realised"].sum() / beyond["es"].sum()
        yield name, f"{risk['date'].nunique():,}", *_rates(risk), f"{shortfall:.2f}"


def five_days():
    """Breach rates over their level, five days ahead, from every day."""
    yield "Panel", "Held", "Separate spans", "Assets, 5%", "1%", "Portfolio, 5%", "1%"
    for name, returns in list(panels().items())[:6]:
        first = max(len(returns) // 2, FEWEST_RETURNS)
        for held, gains in (("Long", returns), ("Short", -returns)):
            risk = pd.concat([backtest(gains, horizon=5, first=first + day).risk for day in range(5)])
            yield name, held, f"{risk['date'].nunique() // 5:,}", *_rates(risk)


def _rates(risk):
    relative = (risk["realised"] < -risk["var"]) / risk["level"]
    rates = relative.groupby([risk["asset"] == "portfolio", -risk["level"]]).mean()
    return [f"{rate:.2f}" for rate in rates]


def what_if():
    """The probability of a crash in NKX the day after one in New York, over the second half of the indices."""
    returns, sources = panels()["11 indices"], ["SPX", "DJI", "NDQ"]
    half, low = len(returns) // 2, returns.quantile(0.05)
    forecasts = {source: [] for source in sources}
    for known in range(half, len(returns), REFIT):
        model = odni.fit_risk(returns[:known])
        for stop in range(known, min(known + REFIT, len(returns)), 25):
            for source in sources:
                forecasts[source].append(_tokyo(odni.predict(returns[:stop], model=model, crash=source)))
    yield (
        "Crash in",
        "What-if on the last day",
        "Mean what-if",
        "Least",
        "Realised, second half",
        "Realised, all years",
    )
    for source, found in forecasts.items():
        after = returns["NKX"].shift(-1)[returns[source] <= low[source]].dropna() <= low["NKX"]
        figures = _tokyo(odni.predict(returns, crash=source)), np.mean(found), min(found)
        yield (
            source,
            *(f"{each:.0%}" for each in (*figures, after[returns.index[half] :].mean(), after.mean())),
        )


def _tokyo(prediction):
    return prediction.probabilities.set_index("asset").loc["NKX", "lower"]


def closes():
    """Log loss on the 11 indices, once the markets that closed before each opened are known."""
    yield "Closing times", "Log loss", "Breach rate, 5%", "1%"
    for hours in (None, "indices"):
        result = backtest(panels()["11 indices"], closes=hours)
        yield (
            "Given" if hours else "None",
            f"{result.summary()['log_loss'].iloc[-1]:.4f}",
            *_rates(result.risk)[:2],
        )


def picture():
    """docs/pictures/reliability.png"""
    axes = backtest(panels()["11 indices"]).plot("reliability")
    np.ravel(axes)[0].figure.savefig(ROOT / picture.__doc__, dpi=110)
    yield from ()


if __name__ == "__main__":
    print_tables(__doc__, probabilities, losses, breaches, five_days, what_if, closes, picture)
