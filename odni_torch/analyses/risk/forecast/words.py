"""A prediction in plain sentences."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from odni_torch.data.notes import count, label, listing, together
from odni_torch.market.book import PORTFOLIO

if TYPE_CHECKING:
    from odni_torch.analyses.risk.forecast.result import Prediction

_MOST_NAMED = 4
_PAST = {"crash": "crashed", "surge": "surged"}


def finding(result: "Prediction") -> str:
    """A paragraph a line. The first sentence is the answer: for the portfolio, if there is one."""
    table = result.probabilities.dropna(subset="lower").set_index("asset")
    if table.empty:
        return "No asset has a recent return, so there is no forecast. Check the last rows of the data."
    answers = [
        each for each in (_portfolio(result), _likeliest(result, table), _largest_loss(result)) if each
    ]
    if (moves := result.moves) is not None:
        named = [
            _shock(result, *each)
            for each in moves.loc[moves["cause"] != "", ["asset", "cause", "assumed"]].to_numpy()
        ]
        first = answers[0].replace("The portfolio", "the portfolio", result.contributions is not None)
        answers[:1] = [
            f"Had {_together(named)} on {label(result.date)}, {first}",
            _what_if(result, moves),
        ]
    return "\n".join(filter(None, [*answers, _morning(result), _sources(result)]))


def _together(events: list[str]) -> str:
    return together(events) if 1 < len(events) <= _MOST_NAMED else listing(events, _MOST_NAMED)


def span(result: "Prediction") -> str:
    """The horizon, such as "on the next trading day"."""
    horizon = result.options.horizon
    return _next(result) if horizon == 1 else f"over the next {count(horizon, result.unit)}"


def units(result: "Prediction") -> str:
    """What a loss is measured in, where it cannot be given as a change in price."""
    return "on a scale where 0.01 is about 1%" if result.fractions else "in the data's units"


def _next(result: "Prediction") -> str:
    return f"{'on' if result.unit in ('trading day', 'bar', 'row') else 'in'} the next {result.unit}"


def _size(result: "Prediction", move: float) -> str:
    """The size of a return: as a change in price where that is known, and otherwise as it is."""
    return f"{abs(math.expm1(move)):.1%}" if result.log_returns else _number(abs(move))


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _move(result: "Prediction", move: float) -> str:
    size = _size(result, move)
    return "flat" if size in ("0", "0.0%") else f"{'-' if move < 0 else '+'}{size}"


def _shock(result: "Prediction", asset: object, cause: str, size: float) -> str:
    if cause == "shock":
        return f"{label(asset)} {'fallen' if size < 0 else 'risen'} by {_size(result, size)}"
    return f"{label(asset)} {_PAST[cause]}"


def _what_if(result: "Prediction", moves: pd.DataFrame) -> str:
    moves = moves.dropna(subset="assumed")
    named, others = moves[moves["cause"] != ""], moves[moves["cause"] == ""]
    sentences = ["This is a what-if, not a forecast."]
    sentences += [_supposed(result, *each) for each in named[:_MOST_NAMED].itertuples(index=False)]
    change = (others["assumed"] - others["actual"].fillna(0)).abs()
    if (change > 0).any():
        most = others.loc[change.nlargest(_MOST_NAMED).index]
        moved = ", ".join(_moved(result, each.asset, each.actual, each.assumed) for each in most.itertuples())
        sentences.append(
            f"The other assets move too, as they usually do on the same date, above all {moved}."
        )
    return " ".join(filter(None, sentences))


def _moved(result: "Prediction", asset: object, actual: float, assumed: float) -> str:
    real = "" if math.isnan(actual) else f" (really {_move(result, actual)})"
    return f"{label(asset)} {_move(result, assumed)}{real}"


def _supposed(
    result: "Prediction", asset: object, cause: str, actual: float, assumed: float, threshold: float
) -> str:
    if cause == "shock":
        text = f"The shock to {label(asset)} is a log return of {assumed:.3g}." if result.log_returns else ""
        if actual * assumed > 0 and abs(assumed) < abs(actual):
            text += f" {label(asset)} really moved {_move(result, actual)}, so the shock is milder than the day was."
        return text.strip()
    direction = "fall" if cause == "crash" else "rise"
    meaning = f"A {cause} in {label(asset)} is a {direction} of {_size(result, threshold)} or more"
    if assumed == actual:
        return f"{meaning}. It really moved {_move(result, actual)}, beyond its mean {cause}, so that move stands."
    return f"{meaning}, and its mean {cause} of {_move(result, assumed)} is assumed."


def _likeliest(result: "Prediction", table: pd.DataFrame) -> str:
    tail, (usual_surge, usual_crash) = result.leading_tail(), result.options.usual_rates()
    event, end, usual = ("surge", "best", usual_surge) if tail == "upper" else ("crash", "worst", usual_crash)
    leaders = table.nlargest(_MOST_NAMED, tail)
    asset, first = leaders.index[0], leaders.iloc[0]
    when = "at its next close" if result.waiting else _next(result)
    if result.moves is None:
        when += "" if result.waiting else f" after {label(result.date)}"
        text = (
            f"{label(asset)} is the likeliest to {event} {when}: a probability of {first[tail]:.1%}, against a "
            f"usual {100 * usual:g}%."
        )
    else:
        text = (
            f"{label(asset)} would be the likeliest to {event} {when}: a probability of {first[tail]:.1%}, against "
            f"{first[f'{tail}_actual']:.1%} without the shock.{_history(result, asset, tail, event)}"
        )
    if others := ", ".join(f"{label(name)} ({value:.1%})" for name, value in leaders[tail].iloc[1:].items()):
        text += f" Next come {others}."
    if result.moves is not None:
        text += _most_raised(table.drop(asset), tail, first[tail] - first[f"{tail}_actual"])
    beside = ", beside its recent volatility" if result.options.adaptive else ""
    return f"{text} A {event} is a move among an asset's {end} {100 * usual:g}%{beside}."


def _most_raised(table: pd.DataFrame, tail: str, least: float) -> str:
    """The asset that the shock affects most, if it adds more than `least`. It need not be the riskiest."""
    actual = table[f"{tail}_actual"]
    added = table[tail] - actual
    if not added.max() > max(least, 0.001):
        return ""
    asset = added.idxmax()
    return f" The shock adds most for {label(asset)}: from {actual[asset]:.1%} to {table[tail][asset]:.1%}."


def _history(result: "Prediction", asset: object, tail: str, event: str) -> str:
    # In a morning run the forecast is for the shock's own date, which the next row's record says nothing of.
    if (history := result.history) is None or asset in result.waiting:
        return ""
    days, share = history.set_index("asset").loc[asset, ["days", tail]]
    if not days:
        return " History has no such day to compare with."
    happened = f"it {_PAST[event]} after {round(share * days)} of {days:,.0f}"
    if result.likeness < 1:
        return (
            f" Fewer than ten days in history went so far, so this is an extrapolation: {happened} days that went at "
            f"least {result.likeness:.0%} of the way."
        )
    return f" In history {happened} such days ({share:.0%})."


def _portfolio(result: "Prediction") -> str:
    if (held := result.holdings()) is None:
        return ""
    is_invested = result.is_invested()

    def amount(loss: float) -> str:
        return f"{loss:.1%}" if is_invested else _number(loss)

    def rows(risk: pd.DataFrame) -> np.ndarray:
        return risk.loc[risk["asset"] == PORTFOLIO, ["var", "es"]].to_numpy()

    (var_1, es_1), odds = rows(result.risk)[0], f"1 in {1 / result.options.levels[0]:.4g}"
    actual = result.risk_actual
    without = "" if actual is None else f" ({amount(rows(actual)[0, 0])} without the shock)"
    text = (
        f"The portfolio {'has' if actual is None else 'would have'} a {odds} chance of losing more than "
        f"{amount(var_1)} {span(result)}{without}. Such losses average {amount(es_1)}."
    )
    if len(held) > 1:
        text += f" {label(held['asset'][0])} contributes most: {held['share'][0]:.0%} of that average."
    return text


def _largest_loss(result: "Prediction") -> str:
    if result.risk.empty:
        return ""
    first = result.overview().set_index("asset")[f"var_{100 * result.options.levels[0]:g}"].nlargest(1)
    loss = f"{first.iloc[0]:.1%}" if result.log_returns else _number(first.iloc[0])
    suffix = "" if result.log_returns else f", {units(result)}"
    verb = "has" if result.moves is None else "would have"
    return (
        f"{label(first.index[0])} {verb} the largest value at risk: a 1 in "
        f"{1 / result.options.levels[0]:.4g} chance of losing more than {loss} "
        f"{span(result)}{suffix}."
    )


def _morning(result: "Prediction") -> str:
    if not result.waiting:
        return ""
    return (
        f"{listing(result.waiting)} had yet to close on {label(result.date)}, so their figures are for that date, "
        f"given the markets that had closed. The other assets' figures are for their next {result.unit}."
    )


def _sources(result: "Prediction") -> str:
    active = result.sources.query("state != 'quiet'")
    text = "The figures are a model's estimates, which walk_forward (--walk-forward) tests on past days."
    if active.empty:
        return text
    links = [f"{label(each.source)} to {label(each.target)}" for each in active.itertuples()]
    return f"Links whose source is in a tail: {listing(links, _MOST_NAMED)}. A link is predictive, not causal. {text}"
