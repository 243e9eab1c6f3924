"""Score the risk forecasts on real markets: `python scripts/calibrate_risk.py [TABLE ...]`.

Prints the tables of docs/evidence/risk.md. The real panels are read from the folder that ODNI_DATA names.
"""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from benchmarks import DATA, ROOT
from benchmarks.risk import garch_value_at_risk
from evidence import print_tables

import odni_torch as odni
from odni_torch.analyses.risk import measures
from odni_torch.analyses.risk.backtest.forecasts import OutOfSample
from odni_torch.analyses.risk.backtest.scores import quantile_loss
from odni_torch.analyses.risk.model import fitting, residuals, timetable
from odni_torch.analyses.risk.model.response import Response

REFIT = 500
LEVELS = (0.01, 0.05)
PEGGED = ["CNY", "HKD"]
FAILED_BANKS = ["LEH", "FMCC", "FNMA"]


def equally(names, total=1.0):
    return dict.fromkeys(names.split(), total / len(names.split()))


# Each book's panel and weights; None is the panel's first five. The model's constants were chosen on the first set.
BOOKS = {
    "60/40": ("ETFs", {"SPY": 0.6, "AGG": 0.4}),
    "All weather": ("ETFs", {"SPY": 0.3, "TLT": 0.4, "IEF": 0.15, "GLD": 0.075, "DBC": 0.075}),
    "Credit, hedged for rates": ("ETFs", {"LQD": 1, "IEF": -0.8}),
    "Bonds": ("ETFs", {"LQD": 0.5, "AGG": 0.3, "TLT": 0.2}),
    "QQQ against SPY": ("ETFs", {"QQQ": 1, "SPY": -1}),
    "Growth against defensives": ("ETFs", equally("XLK XLY") | equally("XLU XLV", -1)),
    "Short equities": ("ETFs", equally("SPY IWM", -1)),
    "World equities": ("ETFs", equally("SPY EFA IWM VNQ")),
    "Macro": ("ETFs", {"GLD": 0.4, "DBC": 0.3, "UUP": 0.5, "FXY": -0.3}),
    "Large banks": ("Banks", equally("BAC C JPM WFC GS")),
    "Brokers against lenders": ("Banks", equally("GS MS") | equally("USB PNC", -1)),
    "Hong Kong": ("30 Hang Seng members", equally("0005.HK 0016.HK 0388.HK 0700.HK 0883.HK 0941.HK")),
    "Dow, long and short": ("30 Dow members", equally("AAPL MSFT CRM V") | equally("KO PG VZ WMT", -1)),
    "Short stocks": ("32 S&P members", equally("ABBV BBY CSX FDX HAL T", -1)),
    "Small against large": ("ETFs", {"IWM": 1, "SPY": -1}),
    "Income": ("ETFs", equally("XLU VNQ LQD TLT")),
    "Energy against the market": ("ETFs", {"XLE": 1, "SPY": -1}),
    "Curve": ("ETFs", {"IEF": 2, "TLT": -1}),
    "Short commodities": ("ETFs", equally("DBC UNG GLD", -1)),
    "Insurers": ("Banks", equally("ALL MET PRU BRK")),
    "Cards, hedged": ("Banks", equally("AXP COF") | {"SP500": -1}),
}
HELD_BACK_BOOKS = {
    "Abroad, hedged for the dollar": ("ETFs", {"EFA": 1, "UUP": 0.8}),
    "Real assets": ("ETFs", equally("GLD DBC VNQ XLE")),
    "Financials against the market": ("ETFs", {"XLF": 1, "SPY": -1}),
    "Short bonds": ("ETFs", equally("TLT LQD", -1)),
    "Carry": ("10 H.10 currencies", equally("JPY CHF") | equally("AUD NZD", -1)),
    "Other stocks": ("31 other S&P members", None),
    "Coins": ("10 coins", None),
}


@cache
def panels():
    """Five that the model was designed on, then four that were held back."""

    def read(name, **options):
        return odni.read_returns(DATA / name, splits="keep", **options)

    members = read("chan2023/HSI_constituents.csv.gz")[
        (DATA / "chan2023/HSI_members.txt").read_text().split()
    ]
    stocks = read("panels/stocks_sp500_ragged.csv.gz")
    stocks = stocks.loc[:, stocks.count() > 1250]
    return {
        "11 indices": read("panels/indices_stooq_11.csv.gz"),
        "30 Hang Seng members": members.loc[:, members.count() > 3800].iloc[:, :30],
        "10 H.10 currencies": read("panels/fx_h10_12.csv.gz", calendar="common").drop(columns=PEGGED),
        "30 Dow members": read("chan2023/DJIA_constituents.csv.gz"),
        "32 S&P members": stocks.iloc[:, ::11],
        "31 other S&P members": stocks.iloc[:, 5::11],
        "10 coins": read("panels/crypto_1min.parquet", frequency="15min"),
        "10 built-in currencies": odni.to_returns(odni.load_fx()).drop(columns=PEGGED),
        "6 built-in indices": odni.load_indices(),
    }


def backtest(returns, side=1, **options):
    equal = pd.Series(side / returns.shape[1], returns.columns)
    return odni.walk_forward(returns, refit=REFIT, portfolio=equal, **options)


@cache
def book_panels():
    banks = odni.read_returns(DATA / "banks/prices.csv.gz", exclude=FAILED_BANKS)
    return panels() | {"ETFs": odni.read_returns(DATA / "panels/etf_22.parquet"), "Banks": banks}


def first_row(returns):
    return 1000 if len(returns) > 2000 else 500


def book_risk(panel, weights, whole_panel=False, **options):
    """The book's rows of a backtest, from its own columns or from all of the panel's."""
    returns = book_panels()[panel]
    data = returns if whole_panel else returns[list(weights)]
    result = odni.walk_forward(data, portfolio=weights, first=first_row(returns), **options)
    return result.risk.query("asset == 'portfolio'")


def mean_loss(risk):
    return quantile_loss(risk["realised"], risk["var"], risk["level"]).groupby(risk["level"]).mean()


def books():
    """A book's quantile loss over that of GJR-GARCH on its own profit. Both are refitted every 250 days."""
    yield "Book", "Own columns, 1%", "5%", "Whole panel, 1%", "5%", "Gap", "Breach rate, 1%", "5%"
    for title, chosen in (("Mean", BOOKS), ("Mean, held back", HELD_BACK_BOOKS)):
        rows = {name: _beside_garch(*book) for name, book in chosen.items()}
        for name, row in (rows | {f"**{title}**": np.mean(list(rows.values()), 0)}).items():
            yield (
                name,
                *(f"{ratio:.3f}" for ratio in row[:4]),
                f"{row[4]:.0%}",
                *(f"{rate:.2f}" for rate in row[5:]),
            )


def _beside_garch(panel, weights):
    returns = book_panels()[panel]
    weights = weights or dict.fromkeys(returns.columns[:5], 0.2)
    profit = np.expm1(returns[list(weights)].fillna(0)) @ pd.Series(weights)
    tables = garch_value_at_risk(profit.to_frame("book"), 250, first_row(returns))
    garch = pd.concat(
        {level: table["book"] for level, table in tables.items()}, names=["level", "date"]
    ).dropna()
    own, whole = (book_risk(panel, weights, each).set_index(["level", "date"]) for each in (False, True))
    shared = garch.index.intersection(own.index).intersection(whole.index)
    own, whole = (each.loc[shared].reset_index() for each in (own, whole))
    rival = mean_loss(own.assign(var=garch[shared].to_numpy()))
    gap = (own["var"] / whole["var"] - 1)[own["level"] == 0.01].abs().quantile(0.95)
    return *mean_loss(own) / rival, *mean_loss(whole) / rival, gap, *_relative_rates(own)


def _relative_rates(risk):
    return ((risk["realised"] < -risk["var"]) / risk["level"]).groupby(risk["level"]).mean()


def parts():
    """Quantile loss with one part of the model left out or put in, over the model's own."""
    yield "Change", "Books, 1%", "5%", "Assets, 1%", "5%", "Indices, 5%"
    changes = {
        "Without the short mean of squares": _constants(short_weight=0.0),
        "Without the long mean of squares": _constants(long_weight=0.0),
        "With falls and rises alike in both": _constants(asymmetry=0.0),
        "Without recent correlations": _constants(recent_share=0.0),
        "Without the limit in turmoil": _constants(turmoil=1e9),
        "With a mean return that may be luck": patch.object(fitting, "_CLEAR_DRIFT", 0.0),
        "With the scale's recent error undone": _constants(error_power=0.5),
        "With half the mean added to the scale": patch.object(
            fitting, "Response", partial(Response, doubt=0.5)
        ),
        "With widened quantiles": patch.object(fitting, "residual_quantiles", _widened_quantiles),
        "With a floor under a book's tail": patch.object(OutOfSample, "_book_losses", _with_tail_floor),
        "With a floor under the value at risk": patch.object(odni.WalkForward, "risk", property(_with_floor)),
    }
    usual = _losses_under(nullcontext())
    for name, change in changes.items():
        of_books, of_assets = (found / base for found, base in zip(_losses_under(change), usual, strict=True))
        yield name, *(f"{ratio:.4f}" for ratio in (*of_books.mean(0), *of_assets.mean(0), of_assets[0, 1]))


def _losses_under(change):
    with change:
        of_books = [mean_loss(book_risk(*book, refit=2 * REFIT)) for book in BOOKS.values()]
        of_assets = [
            mean_loss(odni.walk_forward(returns, refit=REFIT).risk) for returns in list(panels().values())[:5]
        ]
    return np.array(of_books), np.array(of_assets)


def _constants(**changed):
    return patch.object(fitting, "_CONSTANTS", replace(fitting._CONSTANTS, **changed))


def _widened_quantiles(values):
    """Wider by 2% at the 5% level and by 3% at 1%, for errors that fitted rows do not show."""
    return residuals.residual_quantiles(values) * (1 + 0.007 * values.new_tensor(residuals._LOG_ODDS).abs())


def _with_tail_floor(self, amounts, mixtures, usual=OutOfSample._book_losses):
    """Draws a book's losses halfway up to its holdings' own, less what diversification takes off the deviation."""
    days, exposures = self.model.network.days, amounts * self.network.scale
    book, long, short = exposures.T @ days, exposures.clamp(min=0).double(), exposures.clamp(max=0).double()
    apart = measures.losses(days, LEVELS) @ long - measures.losses(-days, LEVELS) @ short
    floor = apart * book.std(-1) / (days.std(-1) @ exposures.abs())
    share = 10 / (10 + torch.tensor(LEVELS)[:, None, None] * days.shape[-1])
    factor = 1 + share * (floor / measures.losses(book, LEVELS) - 1).nan_to_num(0).clamp(min=0)
    return usual(self, amounts, mixtures) * factor


def _with_floor(result):
    """Keeps the value at risk above a tenth of the distance to the shortfall, even where a rise is all but sure."""
    risk = result.rivals
    return risk.assign(var=np.maximum(risk["var"], 0.1 * (risk["es"] - risk["var"])))


def time_of_day():
    """Breaches of the 1% value at risk on five-minute bars of 15 US stocks and funds."""
    times = "Overnight bar", "9:35 to 9:45", "9:45 to 10:00", "Last quarter hour", "All bars"
    yield "Run", *times, "Rises as large, 9:35 to 9:45"
    no_drift = patch.object(timetable, "_recent_change", lambda returns, places, minutes: 1.0)
    no_timetable = patch.object(timetable, "usual_sizes", lambda y, slots, count: y.new_ones(len(y), count))
    runs = {
        "Default": (False, nullcontext()),
        "With `--cross-sessions`": (True, nullcontext()),
        "The same, without the timetable's recent change": (True, no_drift),
        "The same, without a timetable": (True, no_timetable),
    }
    for name, (cross_sessions, change) in runs.items():
        data = odni.read_panel(DATA / "panels/us_5min.parquet", cross_sessions=cross_sessions)
        with change:
            risk = odni.walk_forward(data, levels=0.01).risk
        minute = 60 * risk["date"].dt.hour + risk["date"].dt.minute - 570
        spans = minute == 0, minute.between(5, 10), minute.between(15, 25), minute >= 375, minute >= 0
        rates = [(risk["realised"] < -risk["var"])[span].mean() for span in spans]
        rises = (risk["realised"] > risk["var"])[spans[1]].mean()
        yield name, *(f"{rate:.1%}".replace("nan%", "") for rate in (*rates, rises))


def probabilities():
    """Log loss of the probabilities of crashes and surges."""
    yield "Panel", "Constant rate", "Volatility alone", "With the network", "t, over volatility"
    for name, returns in panels().items():
        scores = odni.walk_forward(returns, refit=REFIT).summary()
        losses = (f"{loss:.4f}" for loss in scores["log_loss"])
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
    yield "Panel", "Days", "Assets, 5%", "1%", "Portfolio, 5%", "1%", "Loss over 5% shortfall", "Verdict"
    for name, returns in panels().items():
        result = backtest(returns)
        risk = result.risk
        beyond = risk.query("asset != 'portfolio' and level == 0.05 and realised < -`var`")
        shortfall = -beyond["realised"].sum() / beyond["es"].sum()
        yield name, f"{risk['date'].nunique():,}", *_rates(risk), f"{shortfall:.2f}", result.verdict


def five_days():
    """Breach rates over their level, on separate spans of five days."""
    yield "Panel", "Spans", "Assets, 5%", "1%", "Long book, 5%", "1%", "Short book, 5%", "1%"
    for name, returns in list(panels().items())[:-1]:
        long, short = (backtest(returns, side, horizon=5).risk for side in (1, -1))
        yield name, f"{long['date'].nunique():,}", *_rates(long), *_rates(short)[2:]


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
    print_tables(
        __doc__,
        books,
        losses,
        breaches,
        five_days,
        time_of_day,
        parts,
        probabilities,
        what_if,
        closes,
        picture,
    )
