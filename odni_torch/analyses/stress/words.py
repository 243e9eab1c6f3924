"""A stress test in plain sentences."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from odni_torch.analyses.risk.history.words import (
    amount_text,
    drivers,
    move_text,
    riskier_holding,
    shock_grounds,
    size_text,
)
from odni_torch.analyses.stress.columns import NOTABLE_MEAN
from odni_torch.data.notes import count, label, listing, together

if TYPE_CHECKING:
    from odni_torch.analyses.stress.result import Stress

# Notes on more scenarios than this would bury the rest. The tables have them all.
_MOST_EXPLAINED = 4


def worst(result: "Stress") -> Any:
    """The summary's row of the scenario that loses most."""
    return next(result.scenarios.nsmallest(1, "pnl").itertuples())


def rows_of(table: pd.DataFrame, scenario: Any) -> pd.DataFrame:
    return table[table["scenario"] == scenario.scenario]


def finding(result: "Stress") -> str:
    """Three sentences on the worst scenario: its loss, the holdings behind it, and the next day."""
    scenario, number = worst(result), len(result.scenarios)
    first = _loss(result, scenario)
    if number > 1:
        first = f"The worst of the {number} scenarios is “{label(scenario.scenario)}”: {first}"
    holdings = drivers(rows_of(result.holdings, scenario), result.book, result.meaning)
    second = _chance(result, scenario) if scenario.kind == "reverse" else holdings
    return " ".join(filter(None, [first[0].upper() + first[1:], second, _next_day(result, scenario)]))


def _loss(result: "Stress", scenario: Any) -> str:
    book, moves = result.book, rows_of(result.moves, scenario)
    outcome = (
        f"{'gain' if scenario.pnl > 0 else 'lose'} {amount_text(abs(scenario.pnl), book, result.meaning)}"
    )
    if scenario.kind == "shock":
        shocked = moves[moves["shocked"].astype(bool)]
        events = [
            f"{label(row.asset)} {'fell' if row.move < 0 else 'rose'} by {size_text(row.move, result.meaning)}"
            for row in shocked.itertuples()
        ]
        named = together(events) if len(events) <= 4 else listing(events, 4)
        return f"if {named} in {_one_row(result)}, the book would {outcome}."
    if scenario.kind == "reverse":
        largest = moves[moves["asset"].isin(book.amounts.index)].set_index("asset")["move"]
        order = (largest * book.amounts).nsmallest(3).index
        parts = [f"{label(asset)} {move_text(largest[asset], result.meaning)}" for asset in order]
        return f"the likeliest way for the book to {outcome} in {_one_row(result)} has {together(parts)}."
    if scenario.rows == 1:
        return f"in a repeat of {label(scenario.end)}, today's book would {outcome}."
    text = f"in a repeat of {label(scenario.start)} to {label(scenario.end)}, today's book would {outcome}"
    if scenario.worst_pnl < 0 and scenario.worst_date != scenario.end:
        text += (
            f", and be down {book.text(-scenario.worst_pnl)} at its worst, on {label(scenario.worst_date)}"
        )
    return f"{text}."


def _one_row(result: "Stress") -> str:
    return "a day" if result.step.unit == "trading day" else result.step.span(1)


def _next_day(result: "Stress", scenario: Any) -> str:
    table = rows_of(result.next_day, scenario).set_index("asset")
    if table.empty:
        return ""
    book, when = result.book, result.step.ahead()
    subject = "it would then have"
    if abs(scenario.next_mean) > NOTABLE_MEAN * scenario.next_var:
        outcome = "gain" if scenario.next_mean > 0 else "loss"
        subject = f"the model would then expect a {outcome} of {book.text(abs(scenario.next_mean))}, with"
    text = (
        f"{when[0].upper()}{when[1:]} {subject} a 1 in 100 chance of losing more than "
        f"{book.text(scenario.next_var)} ({book.text(result.var)} today)"
    )
    return f"{text}{riskier_holding(table, book)}."


def grounds(result: "Stress") -> list[str]:
    """What the scenarios rest on, the worst first."""
    notes = []
    for scenario in result.scenarios.nsmallest(_MOST_EXPLAINED, "pnl").itertuples():
        sentences = {"shock": _shock_grounds, "reverse": _reverse_grounds}.get(scenario.kind)
        prefix = f"{label(scenario.scenario)}: " if len(result.scenarios) > 1 else ""
        if sentences:
            notes += [prefix + text for text in sentences(result, scenario)]
    deepest, headline = result.scenarios.dropna(subset="worst_pnl").nsmallest(1, "worst_pnl"), worst(result)
    for row in deepest.itertuples():
        if row.scenario != headline.scenario and row.worst_pnl < headline.pnl:
            notes.insert(
                0,
                f"“{label(row.scenario)}” ends better than the worst scenario, but goes lower on the way: to "
                f"{result.book.text(row.worst_pnl)} on {label(row.worst_date)}.",
            )
    guessed = result.holdings.query("basis == 'estimated'")
    if len(guessed):
        amounts = result.book.holdings.loc[guessed["asset"].unique(), "amount"]
        notes.append(
            f"For want of prices, some moves in {listing(guessed['scenario'].unique(), 4)} are estimated from the "
            f"series that move most alike: {listing(amounts.index)}, {result.book.share(amounts)}. Those holdings' own "
            "news is missing."
        )
    if len(result.next_day):
        notes.append(
            f"The next {result.step.name} is a model's forecast for the same positions, with the scenario in place of "
            f"the last rows of the data. A crash is one of an asset's worst {100 * result.crash_rate:g}% of moves."
        )
    return notes


def _shock_grounds(result: "Stress", scenario: Any) -> list[str]:
    evidence = rows_of(result.moves, scenario).set_index("asset")
    return shock_grounds(evidence, scenario._asdict(), result.book, result.meaning, result.step)


def _chance(result: "Stress", scenario: Any) -> str:
    chance = f"about 1 in {1 / scenario.chance:,.0f}" if scenario.chance >= 0.001 else "under 1 in 1,000"
    days = (
        count(int(scenario.days_as_far), result.step.name)
        if scenario.days_as_far
        else f"no {result.step.name}"
    )
    return (
        f"The model gives such a loss a chance of {chance} {result.step.ahead()}, and today's book would have lost "
        f"as much on {days} in the data."
    )


def _reverse_grounds(result: "Stress", scenario: Any) -> list[str]:
    text = "The moves are the likeliest under today's volatilities and correlations, and many others lose as much."
    return [text if scenario.scenario == worst(result).scenario else f"{text} {_chance(result, scenario)}"]
