"""A prediction in plain sentences: three that lead, and the notes that explain them."""

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from odni_torch.analyses.risk.forecast.columns import EVENTS, at_level, book_view, odds
from odni_torch.analyses.risk.history.words import amount_text, drivers, move_text, riskier_holding, size_text
from odni_torch.data.notes import label, listing, together
from odni_torch.market.book import Book

if TYPE_CHECKING:
    from odni_torch.analyses.risk.forecast.result import Prediction

_MOST_NAMED = 4
_PAST = {"crash": "crashed", "surge": "surged"}
# A link that adds less to a probability is not worth a sentence.
_LEAST_ADDED = 0.005


def finding(result: "Prediction") -> str:
    """Three sentences. With a portfolio they are about the book, and a what-if leads with the loss on the day."""
    table = result.probabilities.dropna(subset="lower").set_index("asset")
    if table.empty:
        return "No asset has a recent return, so there is no forecast. Check the last rows of the data."
    book, on_the_day = result.book, result.on_the_day
    if book is None and result.moves is None:
        sentences = [_likeliest(result, table), _runners_up(result, table), _largest_loss(result)]
    elif book is None:
        sentences = [f"{_had(result)}, {_likeliest(result, table)}", _driver(result), _history(result, table)]
    elif result.moves is None:
        sentences = [f"The {_book_risk(result, book)}.", _contributions(result), _last_row(result, book)]
    elif on_the_day is None:
        sentences = [f"{_had(result)}, the {_book_risk(result, book)}.", _contributions(result)]
    else:
        profit = on_the_day["pnl"].sum()
        outcome = f"{'gained' if profit > 0 else 'lost'} {amount_text(abs(profit), book, result.meaning)}"
        when = "on the day" if result.step.unit == "trading day" else f"in that {result.step.name}"
        sentences = [
            f"{_had(result)}, the book would have {outcome} {when}.",
            drivers(on_the_day, book, result.meaning),
            f"After this what-if, the {_book_risk(result, book)}{riskier_holding(table, book)}.",
        ]
    return " ".join(filter(None, sentences))


def explanations(result: "Prediction") -> list[str]:
    """What the finding leaves unsaid."""
    table, book = result.probabilities.dropna(subset="lower").set_index("asset"), result.book
    if table.empty:
        return []
    notes = [] if book is None else [*book.notes(), _best_trade(result, book)]
    if result.moves is not None:
        notes.append(_assumptions(result, result.moves))
    if result.moves is None or book is not None:
        notes += [_driver(result), _history(result, table)]
    if result.waiting:
        notes.append(
            f"{listing(result.waiting)} had yet to close on {label(result.date)}, so their figures are for that date, "
            f"given the markets that had closed. The other assets' figures are for their next {result.step.name}."
        )
    surges, crashes = result.options.usual_rates()
    beside = ", beside its recent volatility" if result.options.adaptive else ""
    notes.append(
        f"A crash is a move among an asset's worst {100 * crashes:g}%, and a surge among its best {100 * surges:g}%"
        f"{beside}. The figures are a model's estimates, which a walk-forward run tests on past days."
    )
    return list(filter(None, notes))


def _concerns(result: "Prediction", assets: pd.Index | pd.Series) -> np.ndarray:
    """Which of the `assets` the words may speak of: with a book, only those that it holds."""
    return np.asarray(assets.isin(assets if result.book is None else result.book.amounts.index))


def _size(result: "Prediction", move: float) -> str:
    """The size of a move in the data's units, as a change in price where it is one."""
    return size_text(result.meaning.to_simple(move), result.meaning)


def _move(result: "Prediction", move: float) -> str:
    return move_text(result.meaning.to_simple(move), result.meaning)


def _had(result: "Prediction") -> str:
    assert result.moves is not None
    events = [
        f"{label(row.asset)} {'fallen' if row.assumed < 0 else 'risen'} by {_size(result, row.assumed)}"
        if row.cause == "shock"
        else f"{label(row.asset)} {_PAST[row.cause]}"
        for row in result.moves.query("cause != ''").itertuples()
    ]
    named = together(events) if len(events) <= _MOST_NAMED else listing(events, _MOST_NAMED)
    return f"Had {named} on {label(result.date)}"


def _book_risk(result: "Prediction", book: Book) -> str:
    """A clause that starts with "book"."""
    row, when = book_view(result).iloc[0], result.step.ahead(result.options.horizon)
    chance = f"{'has' if result.moves is None else 'would have'} a {odds(row['level'])} chance"
    if row["var"] < 0:
        return f"book {chance} of gaining less than {book.text(-row['var'])} {when}"
    if result.moves is not None:
        without = f"{book.text(row['var_actual'])} without the shock"
        return f"book {chance} of losing more than {book.text(row['var'])} {when} ({without})"
    loss = amount_text(row["var"], book, result.meaning)
    return (
        f"book {chance} of losing more than {loss} {when} after {label(result.date)}, and "
        f"such losses average {book.text(row['es'])}"
    )


def _contributions(result: "Prediction") -> str:
    held = result.holdings()
    assert held is not None

    def named(row: pd.Series) -> str:
        is_estimate = row["asset"] in result.estimated
        return f"{'the short in ' if row['weight'] < 0 else ''}{label(row['asset'])}{' (an estimate)' * is_estimate}"

    first, last = held.iloc[0], held.iloc[-1]
    if len(held) > 1:
        text = f"{named(first)} contributes most, with {first['share']:.0%} of that risk"
    else:
        text = f"{named(first)} carries all the risk"
    if pd.notna(hurts := first.get("adverse_move")):
        text += (
            f", and has a {odds(result.options.levels[0])} chance of {'rising' if hurts > 0 else 'falling'} by more "
            f"than {size_text(hurts, result.meaning)}"
        )
    if last["share"] <= -0.01:
        text += f", while {named(last)} hedges {-last['share']:.0%}"
    return f"{'T' + text[1:] if first['weight'] < 0 else text}."


def _last_row(result: "Prediction", book: Book) -> str:
    if (last := result.last_row) is None:
        return ""
    profit, var = last["pnl"].iloc[0], last["var"].iloc[0]
    return (
        f"On {label(last['date'].iloc[0])} these positions {'gained' if profit > 0 else 'lost'} "
        f"{book.text(abs(profit))}, {'which broke' if profit < -var else 'against'} the value at risk of "
        f"{book.text(var)} for that {result.step.name}."
    )


def _best_trade(result: "Prediction", book: Book) -> str:
    if result.best_trades is None or len(book.amounts) < 2:
        return ""
    row = result.best_trades.iloc[0]
    if not row["trade"]:
        return f"No trade in one holding cuts the mean {odds(row['level'])} loss."
    return (
        f"The one trade that cuts the mean {odds(row['level'])} loss most is to "
        f"{'buy' if row['trade'] > 0 else 'sell'} {book.text(abs(row['trade']))} of {label(row['asset'])}: from "
        f"{book.text(row['es'])} to {book.text(row['es_after'])}."
    )


def _likeliest(result: "Prediction", table: pd.DataFrame) -> str:
    tail = result.leading_tail()
    asset, event = table[tail].idxmax(), EVENTS[tail]
    when, chance = "at its next close" if result.waiting else result.step.ahead(), f"{table[tail][asset]:.1%}"
    if result.moves is not None:
        return (
            f"{label(asset)} would be the likeliest to {event} {when}: a probability of {chance}, against "
            f"{table[f'{tail}_actual'][asset]:.1%} without the shock."
        )
    when += "" if result.waiting else f" after {label(result.date)}"
    rate = f"{100 * result.options.usual_rates()[1]:g}%"
    # An opening bar is in the tail several times as often as the average bar.
    usual = (
        f"against {rate} over all times of day" if result.step.unit == "bar" else f"against a usual {rate}"
    )
    if len(table) == 1:
        return f"{label(asset)} has a probability of {chance} of a crash {when}, {usual}."
    return f"{label(asset)} is the likeliest to crash {when}: a probability of {chance}, {usual}."


def _runners_up(result: "Prediction", table: pd.DataFrame) -> str:
    chances = table[result.leading_tail()].nlargest(_MOST_NAMED).iloc[1:]
    named = [f"{label(asset)} ({chance:.1%})" for asset, chance in chances.items()]
    return f"Next come{'s' * (len(named) == 1)} {together(named)}." if named else ""


def _largest_loss(result: "Prediction") -> str:
    if result.risk.empty:
        return ""
    level = result.options.levels[0]
    losses = result.overview().set_index("asset")[at_level("var", level)].dropna()
    subject = f"{label(losses.idxmax())} has the largest value at risk:" if len(losses) > 1 else "It has"
    units = "" if result.meaning.is_returns else ", in the data's units"
    return (
        f"{subject} a {odds(level)} chance of losing more than {size_text(losses.max(), result.meaning)} "
        f"{result.step.ahead(result.options.horizon)}{units}."
    )


def _driver(result: "Prediction") -> str:
    """The links that add most to the leading tail, whether or not their sources are in a tail."""
    tail, links = result.leading_tail(), result.sources[_concerns(result, result.sources["target"])]
    links = links[links[f"{tail}_added"] >= _LEAST_ADDED].nlargest(3, f"{tail}_added")
    is_in_finding = result.moves is not None and result.book is None
    lead = "In this what-if the other assets move too, and"
    if links.empty:
        return f"{lead} no one link adds much to that chance." if is_in_finding else ""
    opening = f"{lead} the" if is_in_finding else "The"
    named = [
        f"{label(source)} to {label(target)} ({100 * added:+.1f} points)"
        for source, target, added in links[["source", "target", f"{tail}_added"]].to_numpy()
    ]
    verb = "links that add most" if len(named) > 1 else "link that adds most"
    return f"{opening} {verb} to the chance of a {EVENTS[tail]} {'are' if len(named) > 1 else 'is'} {together(named)}."


def _history(result: "Prediction", table: pd.DataFrame) -> str:
    """The model beside what followed such days: for the likeliest asset, and for that on which they differ most."""
    if result.history is None:
        return ""
    tail = result.leading_tail()
    # In a morning run the forecast is for the shock's own date, which the next row's record says nothing of.
    history = result.history.set_index("asset").drop(list(result.waiting), errors="ignore").query("days > 0")
    history = history[_concerns(result, history.index)]
    if history.empty:
        return "History has no such day to compare with."
    chances = table[tail].reindex(history.index)

    def record(asset: Hashable) -> str:
        days, share = history.loc[asset, ["days", tail]]
        return f"after {round(share * days)} of {days:,.0f} ({share:.0%}, where the model says {chances[asset]:.0%})"

    first, furthest = chances.idxmax(), (history[tail] - chances).abs().idxmax()
    days = "such days in history" if result.likeness >= 1 else "the most similar days in history, some milder"
    text = f"Of {days}, {label(first)} {_PAST[EVENTS[tail]]} {record(first)}"
    if furthest != first:
        return f"{text}, and the model is furthest off for {label(furthest)}, which did {record(furthest)}."
    return f"{text}{', and no other asset is further from the model' * (len(history) > 1)}."


def _assumptions(result: "Prediction", moves: pd.DataFrame) -> str:
    moves = moves.dropna(subset="assumed")
    sentences = ["This is a what-if, not a forecast."]
    for row in moves.query("cause != ''").head(_MOST_NAMED).itertuples():
        asset, real = label(row.asset), "" if math.isnan(row.actual) else _move(result, row.actual)
        if row.cause != "shock":
            direction = "fall" if row.cause == "crash" else "rise"
            sentences.append(
                f"A {row.cause} in {asset} is a {direction} of {_size(result, row.threshold)} or more."
            )
            sentences.append(
                f"It really moved {real}, beyond its mean {row.cause}, so that move stands."
                if row.assumed == row.actual
                else f"Its mean {row.cause} of {_move(result, row.assumed)} is assumed."
            )
        elif row.actual * row.assumed > 0 and abs(row.assumed) < abs(row.actual):
            sentences.append(f"{asset} really moved {real}, so the shock is milder than the day was.")
    others = moves[_concerns(result, moves["asset"])].query("cause == '' and assumed != actual")
    if len(others):
        most = others.loc[others["assumed"].abs().nlargest(_MOST_NAMED).index]
        moved = [f"{label(row.asset)} {_move(result, row.assumed)}" for row in most.itertuples()]
        sentences.append(f"The largest other moves are {together(moved)}.")
    return " ".join(sentences)
