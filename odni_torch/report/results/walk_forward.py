"""The report of walk-forward scores."""

from typing import Any

import pandas as pd

from odni_torch.analyses.risk import WalkForward
from odni_torch.analyses.risk.backtest.columns import NAMES, percent
from odni_torch.analyses.risk.backtest.verdict import RATE, worst_window
from odni_torch.core.intervals import wilson
from odni_torch.data.names import locate
from odni_torch.market.book import PORTFOLIO
from odni_torch.report.charts import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    RED,
    Axis,
    Chart,
    Layer,
    NoChart,
    Subplot,
    dots,
    rows,
    segments,
    series,
    short,
    times,
    upright,
)
from odni_torch.report.page import Column, Page, Table

_LOOKS: dict[str, dict[str, Any]] = {
    "volatility": {"colour": ORANGE, "symbol": "square", "size": 6},
    "network": {"colour": BLUE, "size": 6},
}
_LEAST_FORECASTS, _MOST_ROWS = 30, 30
_NOT_SCORED = NoChart("No value at risk was scored.")
_RISK_SCORES = ["scope", "level", "model", "breach_rate", "loss_ratio", "loss_t"]
_SCORES = ["model", "log_loss", "log_loss_t", "brier"]
_EXCESS = Column(
    "Loss over value at risk", "How far the loss went: 2 is twice the value at risk.", decimals=2
)


def reliability_chart(result: WalkForward) -> Chart:
    table = result.reliability()
    table = table[table["count"] >= min(_LEAST_FORECASTS, table["count"].max())]
    top = 1.15 * table[["forecast", "frequency"]].max(axis=None)
    reliable = [segments(0, 0, top, top, colour=GREY, dash="dot", name="Perfect reliability")]
    counted = []
    for model, look in _LOOKS.items():
        bins = table[table["model"] == model]
        x, y, colour = bins["forecast"], bins["frequency"], look["colour"]
        low, high = wilson(y, bins["count"])
        reliable += [
            segments(x, low, x, high, colour=colour, size=0.8),
            Layer("line", x, y, colour=colour),
            Layer("points", x, y, name=NAMES[model].capitalize(), **look),
        ]
        counted += [Layer("line", x, bins["count"], colour=colour), Layer("points", x, bins["count"], **look)]
    x = Axis("Forecast probability", (0, top), percent=True)
    subplots = [
        Subplot("How often the event came", reliable, x, Axis("Observed frequency", (0, top), percent=True)),
        Subplot("How often each forecast was made", counted, x, Axis("Forecasts in the bin", log=True)),
    ]
    caption = (
        "A reliable forecast lies on the diagonal. Bars are 95% intervals that take forecasts as independent. "
        f"Bins of under {_LEAST_FORECASTS} forecasts are left out."
    )
    return Chart("Reliability of the probabilities", caption, subplots, 2, 300)


def advantage_chart(result: WalkForward) -> Chart:
    gains, subplots = result.gains(), []
    x, axis = times(gains["date"])
    for model in ("volatility", "constant"):
        layers = [
            segments(x[0], 0, x[-1], 0, colour=GREY, dash="dot"),
            series(x, gains[model], colour=BLUE, size=1.3),
        ]
        subplots.append(Subplot(f"Over {NAMES[model]}", layers, axis, Axis("Cumulative gain in log score")))
    caption = "The line rises while the network's probabilities are the better ones, and falls while they are worse."
    return Chart("When the network helped", caption, subplots, 2, 220)


def breach_rates_chart(result: WalkForward) -> Chart | NoChart:
    coverage, subplots = result.coverage(), []
    for level, table in coverage.groupby("level"):
        shown = table.nsmallest(_MOST_ROWS, "kupiec_p_value").sort_index()
        rate, y = shown["breach_rate"], range(len(shown))
        layers = [
            upright(level, len(shown)),
            *dots(rate, y, *wilson(rate, shown["days"]), colour=RED, size=6),
        ]
        names = rows(list(shown["asset"]), "Asset", 20)
        subplots.append(
            Subplot(f"{percent(level)} value at risk", layers, Axis("Breach rate", percent=True), names)
        )
    if not subplots:
        return _NOT_SCORED
    caption = "The rate should be on the dotted line. Bars are 95% intervals."
    if len(table) > len(shown):
        caption += f" The {len(shown)} of {len(table):,} that miss it most clearly are shown."
    return Chart("How often losses exceeded the value at risk", caption, subplots, 2, 90 + 14 * len(shown))


def breaches_chart(result: WalkForward) -> Chart | NoChart:
    """The running count of breaches, which shows when they came without showing any return."""
    risk, subplots = result.risk, []
    if result.weights is not None:
        risk = risk[risk["asset"] == PORTFOLIO]
    for level, table in risk.groupby("level"):
        shares = (table["realised"] < -table["var"]).groupby(table["date"], sort=False).mean()
        x, axis = times(shares.index.to_series())
        layers = [
            segments(x[0], 0, x[-1], level * len(shares), name="Due", colour=GREY, dash="dot"),
            series(x, shares.cumsum(), name="Came", colour=RED, size=1.3),
        ]
        y = Axis("Breaches so far" if result.weights is not None else "Breaches so far, per asset")
        subplots.append(Subplot(f"{percent(level)} value at risk", layers, axis, y))
    caption = "The line should follow the dotted one. A steep step is a cluster of breaches."
    return Chart("When the breaches came", caption, subplots, 2, 220) if subplots else _NOT_SCORED


def value_at_risk_chart(result: WalkForward, asset: Any = None) -> Chart | NoChart:
    risk = result.risk
    if risk.empty:
        return _NOT_SCORED
    names = pd.Index(risk["asset"].unique())
    if asset is None:
        asset = names[0] if result.weights is None else PORTFOLIO
    asset = names[locate(names, [asset], "asset")[0]]
    level, is_book = result.options.levels[0], result.weights is not None and asset == PORTFOLIO
    what = "Profit" if is_book else "Log return" if result.log_returns else "Return"
    table = risk[(risk["asset"] == asset) & (risk["level"] == level)]
    (x, axis), realised = times(table["date"]), table["realised"].to_numpy()
    breached = realised < -table["var"].to_numpy()
    layers = [
        series(x, realised, name=what, colour=PALE, size=0.6),
        series(x, -table["var"], name=f"{percent(level)} value at risk", colour=BLUE),
        Layer("points", x[breached], realised[breached], name="Breach", colour=RED, size=4),
    ]
    subplot = Subplot(short(asset, 40), layers, axis, Axis(what))
    caption = "Each value at risk was forecast from earlier data alone."
    return Chart("Value at risk, and what happened", caption, [subplot], holds_returns=True)


FIGURES = {
    "breaches": breaches_chart,
    "breach_rates": breach_rates_chart,
    "value_at_risk": value_at_risk_chart,
    "reliability": reliability_chart,
    "advantage": advantage_chart,
}


def page(result: WalkForward) -> Page:
    breaches = result.breaches().iloc[::-1]
    # A ratio gives away no return.
    breaches = breaches.assign(excess=-breaches["realised"] / breaches["var"])
    breaches = breaches.sort_values("asset", key=lambda assets: assets != PORTFOLIO, kind="stable")
    lists = [
        Table(
            f"Breaches of the {percent(level)} value at risk",
            table[["asset", "date", "excess"]],
            columns={"excess": _EXCESS},
        )
        for level, table in breaches.groupby("level")
    ]
    tables = [
        Table("Checks behind the verdict", result.checks()),
        *lists,
        Table("Value at risk", result.risk_scores()[_RISK_SCORES]),
        Table("Probabilities of crashes and surges", result.summary()[_SCORES]),
        Table("Breaches by asset", result.coverage()),
    ]
    return Page("How the forecasts did on past days", tables, figures=_tiles(result))


def _tiles(result: WalkForward) -> dict[str, str]:
    checks = result.checks()
    if checks.empty:
        return {}
    checks = checks[checks["scope"] == checks["scope"].iloc[0]]
    tiles: dict[str, str] = {"Verdict": result.verdict}
    for rate in checks[checks["check"] == RATE].itertuples():
        due = rate.level * rate.forecasts
        tiles[f"Breaches at {percent(rate.level)}, of {due:,.0f} due"] = f"{rate.breaches:,}"
    if result.weights is not None:
        days, _, zone = worst_window(checks)
        tiles[f"Basel zone of the worst {days}"] = zone
    return tiles
