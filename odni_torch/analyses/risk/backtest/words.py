"""Walk-forward scores in plain sentences."""

from typing import Any

import pandas as pd

from odni_torch.analyses.risk.backtest import verdict
from odni_torch.analyses.risk.backtest.columns import percent
from odni_torch.data.notes import count, label, listing, together
from odni_torch.market.book import PORTFOLIO

_OWNERS = {PORTFOLIO: "portfolio's", "assets": "assets'"}
_RIVALS = {
    "historical": "filtered historical simulation (past returns, rescaled to each day's volatility)",
    "volatility": "the same model without the network",
}
_CLEAR_T, _FAILS, _NEGLIGIBLE = 2, 0.05, 0.001
_MOST_FAULTS = 2
_SAME = "no different"


def on_breaches(checks: pd.DataFrame, occasions: str) -> str:
    """Three sentences on one scope's `checks`: the verdict, the breach rates, and the reason for the verdict."""
    rates = checks[checks["check"] == verdict.RATE]
    shares = [
        f"the {percent(each.level)} figure on {each.breaches / each.forecasts:.2%}{f' of {occasions}' * (place == 0)}"
        for place, each in enumerate(rates.itertuples())
    ]
    return f"{_answer(checks)} Losses exceeded {together(shares)}. {_faults(checks) or _no_fault(checks, occasions)}"


def in_brief(checks: pd.DataFrame) -> str:
    """The verdict on a second scope, with any faults."""
    return f"{_answer(checks)} {_faults(checks)}".strip()


def _answer(checks: pd.DataFrame) -> str:
    owner, found = _OWNERS[checks["scope"].iloc[0]], verdict.verdict_of(checks)
    if found == "cannot tell":
        return f"The test cannot tell whether the {owner} value at risk held."
    return f"The {owner} value at risk {found}."


def _faults(checks: pd.DataFrame) -> str:
    """The clearest of the checks that failed, or else of those in doubt."""
    for result, ending in ((verdict.FAILED, "."), (verdict.DOUBTFUL, ", though that may be chance.")):
        faults = checks[checks["result"] == result].sort_values("p_value").drop_duplicates("check")
        if len(faults):
            text = "; and ".join(map(_fault, faults.head(_MOST_FAULTS).itertuples()))
            return f"{text[0].upper()}{text[1:]}{ending}"
    return ""


def _no_fault(checks: pd.DataFrame, occasions: str) -> str:
    if len(few := checks[checks["result"] == verdict.TOO_FEW]):
        level = percent(few["level"].iloc[0])
        return f"So few forecasts cannot rule out that the {level} figure is exceeded twice as often as it should be."
    text = "No clear fault showed in when the breaches came or in how large they were"
    if checks["scope"].iloc[0] != PORTFOLIO:
        return f"{text}."
    (days, breaches, zone), level = verdict.worst_window(checks), percent(checks["level"].min())
    return f"{text}; the worst {days} {occasions} had {breaches} at {level}, in {_zone(zone)}."


def _zone(colour: str) -> str:
    return f"the {colour} zone of bank supervisors' Basel traffic light"


def _fault(check: Any) -> str:
    figure = f"the {percent(check.level)} figure"
    if check.check == verdict.RATE:
        return f"{figure} was too {'low' if check.ratio > 1 else 'cautious'}"
    if check.check == verdict.SHORTFALL:
        return f"losses beyond {figure} were {check.ratio - 1:.0%} larger than the expected shortfall"
    zone = f", which is in {_zone('red')}" * (check.check == verdict.WORST)
    return f"{check.where}, {figure} was exceeded {check.ratio:.1f} times as often as it should be{zone}"


def on_each_asset(coverage: pd.DataFrame) -> str:
    """Which assets' own tests reject, at the highest level, where they have most power."""
    level = coverage["level"].max()
    tests = coverage[coverage["level"] == level]
    rate, runs = (
        tests.loc[tests[name] < _FAILS, "asset"] for name in ("kupiec_p_value", "independence_p_value")
    )
    return (
        f"Of {count(len(tests), 'asset')}, {_some(rate)} failed the test of the {percent(level)} rate, and "
        f"{_some(runs)} the test that breaches are independent. Chance alone fails 1 in 20."
    )


def _some(assets: pd.Series) -> str:
    return f"{len(assets):,} ({listing(assets, 3)})" if len(assets) else "none"


def on_quantile_loss(scores: pd.DataFrame) -> list[str]:
    """One scope's value at risk beside each rival's, at every level."""
    owner, notes = _OWNERS[scores["scope"].iloc[0]], []
    for model, rival in _RIVALS.items():
        rows = scores[scores["model"] == model].itertuples()
        by_level = {percent(each.level): _beside(each.loss_ratio, each.loss_t) for each in rows}
        if set(by_level.values()) == {_SAME}:
            outcome = _SAME
        else:
            outcome = together([f"{beside} at {level}" for level, beside in by_level.items()])
        notes.append(f"Beside {rival}, the {owner} value at risk is {outcome}.")
    notes[0] += " This is by quantile loss, a score that the true value at risk makes lowest."
    return notes


def on_probabilities(summary: pd.DataFrame) -> str:
    scores = summary.set_index("model")
    ratios = scores.loc["network", "log_loss"] / scores["log_loss"]
    constant, volatility = (
        _beside(ratios[model], scores.loc[model, "log_loss_t"]) for model in ("constant", "volatility")
    )
    return (
        f"The probabilities of crashes and surges are {constant} beside a constant rate, and {volatility} beside "
        "volatility alone. This is by log loss, which measures how surprising those events were to each model."
    )


def on_dates(dates: pd.Series, unit: str) -> str:
    return (
        f"The test covers {count(dates.nunique(), unit)}, from {label(dates.iloc[0])} to {label(dates.iloc[-1])}. "
        "Each forecast used earlier data alone. Links are predictive, not causal."
    )


def _beside(ratio: float, t: float) -> str:
    """How a loss of `ratio` times a rival's compares with it. `t` tests the difference."""
    if abs(ratio - 1) < _NEGLIGIBLE:
        return _SAME
    change = f"(a loss {abs(ratio - 1):.1%} {'lower' if ratio < 1 else 'higher'})"
    if abs(t) > _CLEAR_T:
        return f"clearly {'better' if t > 0 else 'worse'} {change}"
    return f"not clearly different {change}"
