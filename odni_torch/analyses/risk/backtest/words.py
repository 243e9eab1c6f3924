"""Walk-forward scores in plain sentences."""

from typing import TYPE_CHECKING

import pandas as pd

from odni_torch.data.notes import count, label, listing
from odni_torch.market.book import PORTFOLIO

if TYPE_CHECKING:
    from odni_torch.analyses.risk.backtest.result import WalkForward

NAMES = {
    "constant": "a constant rate",
    "historical": "filtered historical simulation",
    "volatility": "volatility alone",
}
_OWNERS = {PORTFOLIO: "portfolio's", "assets": "assets'"}
_CLEAR_T, _FAILS, _NEGLIGIBLE = 2, 0.05, 0.001
# A breach rate within this share of its level is good enough to act on.
_TOLERANCE = 0.3


def finding(result: "WalkForward") -> str:
    """A paragraph a line."""
    scores, dates = result.risk_scores(), result.forecasts["date"]
    network = scores[scores["model"] == "network"]
    lines = [_breaches(result, rows, scope) for scope, rows in network[::-1].groupby("scope", sort=False)]
    lines += [_quantile_loss(rows, scope) for scope, rows in scores.groupby("scope")]
    tested = (
        f"The test covers {count(dates.nunique(), result.unit)}, from {label(dates.iloc[0])} to "
        f"{label(dates.iloc[-1])}. Each forecast used earlier data alone. Links are predictive, not causal."
    )
    return "\n".join([*lines, _probabilities(result.summary()), tested])


def _breaches(result: "WalkForward", scores: pd.DataFrame, scope: str) -> str:
    horizon, coverage = result.options.horizon, result.coverage()
    low, high = scores.sort_values("level")["breach_rate"]
    occasions = f"{result.unit}s" if horizon == 1 else f"spans of {count(horizon, result.unit)}"
    text = (
        f"The {_OWNERS[scope]} value at risk {_held(scores)}. Losses exceeded the 1% figure on {low:.2%} of "
        f"{occasions}, and the 5% figure on {high:.2%}."
    )
    is_portfolio = (coverage["asset"] == PORTFOLIO) & (result.weights is not None)
    tests = coverage[is_portfolio if scope == PORTFOLIO else ~is_portfolio & (coverage["level"] == 0.05)]
    rate, runs = (tests[tests[name] < _FAILS] for name in ("kupiec_p_value", "independence_p_value"))
    if scope == PORTFOLIO:
        rejects = f"rejects the rate at {_levels(rate)}" if len(rate) else "rejects neither rate"
        finds = (
            f"rejects independent breaches at {_levels(runs)}" if len(runs) else "finds no runs of breaches"
        )
        return f"{text} Kupiec's test {rejects}, and Christoffersen's {finds}."
    return (
        f"{text} Of {count(len(tests), 'asset')}, {_some(rate['asset'])} failed Kupiec's test of the 5% rate, and "
        f"{_some(runs['asset'])} Christoffersen's test that breaches are independent. Chance alone fails 1 in 20."
    )


def _held(scores: pd.DataFrame) -> str:
    excess = scores["breach_rate"] / scores["level"] - 1
    is_off = excess.abs() > _TOLERANCE
    is_clear = is_off & (scores["breach_t"].abs() > _CLEAR_T)
    if (low := is_clear & (excess > 0)).any():
        return f"was too low at {_levels(scores[low])}"
    if is_clear.any():
        return f"was too cautious at {_levels(scores[is_clear])}"
    return (
        f"missed its rate at {_levels(scores[is_off])}, though that may be chance" if is_off.any() else "held"
    )


def _levels(rows: pd.DataFrame) -> str:
    return " and ".join(f"{level:.0%}" for level in sorted(rows["level"]))


def _some(assets: pd.Series) -> str:
    return f"{len(assets):,} ({listing(assets, 3)})" if len(assets) else "none"


def _quantile_loss(scores: pd.DataFrame, scope: str) -> str:
    rivals = scores.query("level == 0.05 and model != 'network'")
    verdicts = [_verdict(each.model, each.loss_ratio, each.loss_t) for each in rivals.itertuples()]
    return f"By quantile loss, the {_OWNERS[scope]} 5% value at risk {', and '.join(verdicts)}."


def _probabilities(summary: pd.DataFrame) -> str:
    scores = summary.set_index("model")
    ratios = scores.loc["network", "log_loss"] / scores["log_loss"]
    verdicts = [
        _verdict(model, ratios[model], scores.loc[model, "log_loss_t"])
        for model in ("constant", "volatility")
    ]
    return f"By log loss, the network's forecast of crashes and surges {', and '.join(verdicts)}."


def _verdict(model: str, ratio: float, t: float) -> str:
    if abs(ratio - 1) < _NEGLIGIBLE:
        return f"is level with {NAMES[model]}"
    change = f"(a loss {abs(ratio - 1):.1%} {'lower' if ratio < 1 else 'higher'})"
    if abs(t) > _CLEAR_T:
        return f"clearly {'beats' if t > 0 else 'trails'} {NAMES[model]} {change}"
    return f"does not clearly differ from {NAMES[model]} {change}"
