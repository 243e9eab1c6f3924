"""Walk-forward scores in plain sentences."""

from typing import TYPE_CHECKING

import pandas as pd

from odni_torch.data.notes import count, label, listing
from odni_torch.risk.portfolios import PORTFOLIO

if TYPE_CHECKING:
    from odni_torch.risk.backtest import WalkForward

NAMES = {
    "constant": "a constant rate",
    "historical": "filtered historical simulation",
    "volatility": "volatility alone",
}
_CLEAR_T, _FAILS = 2, 0.05


def finding(result: "WalkForward") -> str:
    """A paragraph a line."""
    scores, dates = result.risk_scores(), result.forecasts["date"]
    lines = [
        _breaches(result, scores, scope)
        for scope in (PORTFOLIO, "assets")
        if (scores["scope"] == scope).any()
    ]
    lines += [_quantile_loss(scores)] if len(scores) else []
    tested = (
        f"The test covers {count(dates.nunique(), result.unit)}, from {label(dates.iloc[0])} to {label(dates.iloc[-1])}. "
        "Each forecast used earlier rows alone. The network's links are predictive, not causal."
    )
    return "\n".join([*lines, _probabilities(result.summary()), tested])


def _breaches(result: "WalkForward", scores: pd.DataFrame, scope: str) -> str:
    horizon, coverage = result.options.horizon, result.coverage()
    low, high = scores.loc[(scores["scope"] == scope) & (scores["model"] == "network"), "breach_rate"]
    occasions = f"{result.unit}s" if horizon == 1 else f"spans of {count(horizon, result.unit)}"
    text = (
        f"{'The portfolio' if scope == PORTFOLIO else 'Assets'} lost more than the 1% value at risk on {low:.2%} of "
        f"{occasions}, and more than the 5% one on {high:.2%}."
    )
    is_portfolio = (coverage["asset"] == PORTFOLIO) & (result.weights is not None)
    if scope == PORTFOLIO:
        tests = coverage[is_portfolio]
        rate, runs = (
            " and ".join(f"{level:.0%}" for level in tests.loc[tests[name] < _FAILS, "level"])
            for name in ("kupiec_p_value", "independence_p_value")
        )
        rate = f"rejects the rate at {rate}" if rate else "rejects neither rate"
        runs = f"that breaches come in runs at {runs}" if runs else "no runs of breaches"
        return f"{text} Kupiec's test {rate}, and Christoffersen's finds {runs}."
    tests = coverage[~is_portfolio & (coverage["level"] == 0.05)]
    rate, runs = (
        tests.loc[tests[name] < _FAILS, "asset"] for name in ("kupiec_p_value", "independence_p_value")
    )
    return (
        f"{text} At the 5% level, Kupiec's test rejects the breach rate for {_some(rate)} of {count(len(tests), 'asset')}, "
        f"and Christoffersen's finds runs of breaches for {_some(runs)}. Chance alone fails about 1 in 20."
    )


def _some(assets: pd.Series) -> str:
    return f"{len(assets):,} ({listing(assets, 3)})" if len(assets) else "none"


def _quantile_loss(scores: pd.DataFrame) -> str:
    rivals = scores.query("scope == 'assets' and level == 0.05 and model != 'network'")
    verdicts = [_verdict(each.model, each.loss_ratio, each.loss_t) for each in rivals.itertuples()]
    return f"By quantile loss, the assets' 5% value at risk {', and '.join(verdicts)}."


def _probabilities(summary: pd.DataFrame) -> str:
    scores = summary.set_index("model")
    ratios = scores.loc["network", "log_loss"] / scores["log_loss"]
    verdicts = [
        _verdict(model, ratios[model], scores.loc[model, "log_loss_t"])
        for model in ("constant", "volatility")
    ]
    return f"By log loss, the network's forecast of crashes and surges {', and '.join(verdicts)}."


def _verdict(model: str, ratio: float, t: float) -> str:
    change = f"(a loss {abs(ratio - 1):.1%} {'lower' if ratio < 1 else 'higher'})"
    if abs(t) > _CLEAR_T:
        return f"clearly {'beats' if t > 0 else 'trails'} {NAMES[model]} {change}"
    return f"does not clearly differ from {NAMES[model]}" + (f" {change}" if abs(ratio - 1) >= 0.0005 else "")
