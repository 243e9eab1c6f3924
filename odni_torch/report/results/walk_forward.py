"""The report of walk-forward scores."""

from typing import Any

import pandas as pd

from odni_torch.analyses.risk import WalkForward
from odni_torch.analyses.risk.backtest.scores import rate_interval
from odni_torch.analyses.risk.backtest.words import NAMES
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
    Subplot,
    dots,
    rows,
    segments,
    series,
    short,
    times,
    upright,
)
from odni_torch.report.page import Column, Page, Table, sentences

_LOOKS: dict[str, dict[str, Any]] = {
    "volatility": {"colour": ORANGE, "symbol": "square", "size": 6},
    "network": {"colour": BLUE, "size": 6},
}
_LEAST_FORECASTS, _MOST_ROWS = 30, 30
_MODEL = Column(
    "Model",
    "Filtered historical simulation is the usual method: past returns, rescaled to today's volatility.",
    words={name: words.capitalize() for name, words in (NAMES | {"network": "with the network"}).items()},
)
_LEVEL = Column(
    "Level",
    "The share of days on which the loss should exceed the value at risk.",
    words={0.01: "1%", 0.05: "5%"},
)
_BREACH_RATE = Column(
    "Breach rate", "The share of days on which the loss exceeded the value at risk.", percent=True
)
_RISK_SCORES = {
    "scope": Column("Scored on", "All assets together, or the portfolio."),
    "level": _LEVEL,
    "model": _MODEL,
    "breach_rate": _BREACH_RATE,
    "loss_ratio": Column(
        "Loss ratio", "The network's quantile loss over this model's. Below 1, the network does better."
    ),
    "loss_t": Column(
        "t of quantile loss", "Above 2, the network is clearly better; below -2, clearly worse."
    ),
}
_SCORES = {
    "model": _MODEL,
    "log_loss": Column(
        "Log loss", "How surprising the crashes and surges were to the model. Lower is better."
    ),
    "log_loss_t": Column("t of log loss", "Above 2, the network is clearly better; below -2, clearly worse."),
    "brier": Column("Brier score", "The mean squared error of the probabilities. Lower is better."),
}
_COVERAGE = {
    "level": _LEVEL,
    "days": Column("Forecasts", "The days, or spans of days, that were scored."),
    "breach_rate": _BREACH_RATE,
    "kupiec_p_value": Column("Kupiec's p-value", "Below 0.05, the breach rate is unlikely to be the level."),
    "independence_p_value": Column(
        "Christoffersen's p-value", "Below 0.05, a breach seems to depend on the one before."
    ),
    "shortfall_ratio": Column(
        "Loss over shortfall", "The mean loss on breach days over their expected shortfall. 1 is right."
    ),
}


def reliability_chart(result: WalkForward) -> Chart:
    table = result.reliability()
    table = table[table["count"] >= min(_LEAST_FORECASTS, table["count"].max())]
    top = 1.15 * table[["forecast", "frequency"]].max(axis=None)
    reliable = [segments(0, 0, top, top, colour=GREY, dash="dot", name="Perfect reliability")]
    counted = []
    for model, look in _LOOKS.items():
        bins = table[table["model"] == model]
        x, y, colour = bins["forecast"], bins["frequency"], look["colour"]
        low, high = rate_interval(y, bins["count"])
        reliable += [
            segments(x, low, x, high, colour=colour, size=0.8),
            Layer("line", x, y, colour=colour),
            Layer("points", x, y, name=_MODEL.words[model], **look),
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


def breach_rates_chart(result: WalkForward) -> Chart | None:
    """No value at risk was scored."""
    coverage, subplots = result.coverage(), []
    for level, table in coverage.groupby("level"):
        shown = table.nsmallest(_MOST_ROWS, "kupiec_p_value").sort_index()
        rate, y = shown["breach_rate"], range(len(shown))
        layers = [
            upright(level, len(shown)),
            *dots(rate, y, *rate_interval(rate, shown["days"]), colour=RED, size=6),
        ]
        names = rows(list(shown["asset"]), "Asset", 20)
        subplots.append(
            Subplot(f"{level:.0%} value at risk", layers, Axis("Breach rate", percent=True), names)
        )
    if not subplots:
        return None
    caption = "The rate should be on the dotted line. Bars are 95% intervals."
    if len(table) > len(shown):
        caption += f" The {len(shown)} of {len(table):,} that miss it most clearly are shown."
    return Chart("How often losses exceeded the value at risk", caption, subplots, 2, 90 + 14 * len(shown))


def value_at_risk_chart(result: WalkForward, asset: Any = None) -> Chart | None:
    """No value at risk was scored."""
    risk = result.risk
    if risk.empty:
        return None
    names = pd.Index(risk["asset"].unique())
    if asset is None:
        asset = names[0] if result.weights is None else PORTFOLIO
    asset = names[locate(names, [asset], "asset")[0]]
    table = risk[(risk["asset"] == asset) & (risk["level"] == 0.01)]
    (x, axis), realised = times(table["date"]), table["realised"].to_numpy()
    breached = realised < -table["var"].to_numpy()
    layers = [
        series(x, realised, name="Return", colour=PALE, size=0.6),
        series(x, -table["var"], name="1% value at risk", colour=BLUE),
        Layer("points", x[breached], realised[breached], name="Breach", colour=RED, size=4),
    ]
    subplot = Subplot(short(asset, 40), layers, axis, Axis("Log return" if result.log_returns else "Return"))
    caption = "Each value at risk was forecast from earlier data alone."
    return Chart("Value at risk, and what happened", caption, [subplot], holds_returns=True)


FIGURES = {
    "reliability": reliability_chart,
    "advantage": advantage_chart,
    "breach_rates": breach_rates_chart,
    "value_at_risk": value_at_risk_chart,
}


def page(result: WalkForward) -> Page:
    tables = [
        Table.of("Value at risk", result.risk_scores(), _RISK_SCORES),
        Table.of("Probabilities of crashes and surges", result.summary(), _SCORES),
        Table.of("Breaches by asset", result.coverage(), _COVERAGE),
    ]
    return Page("How the forecasts did on past days", sentences(result.finding()), tables)
