"""The columns of a prediction's tables, and the views of them that the terminal and the page share."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from odni_torch.analyses.risk.history.columns import amount_column, largest_first, move_column
from odni_torch.market.book import PORTFOLIO
from odni_torch.results import Column

if TYPE_CHECKING:
    from odni_torch.analyses.risk.forecast.result import Prediction

EVENTS = {"lower": "crash", "upper": "surge"}
_PROBABILITIES = {
    name: Column(
        label.format(event.capitalize()), meaning.format(event), short=short.format(event), percent=True
    )
    for tail, event in EVENTS.items()
    for name, label, short, meaning in (
        (tail, "{}", "", "The probability of a {} on the next row."),
        (
            f"{tail}_actual",
            "{}, without the shock",
            "No shock",
            "The probability of a {} after the day as it really was.",
        ),
        (
            f"{tail}_history",
            "{}, in history",
            "History",
            "How often a {} followed days like the supposed one.",
        ),
        (
            f"{tail}_volatility",
            "{}, from volatility alone",
            "",
            "The probability of a {} without the other assets' moves.",
        ),
        (
            f"{tail}_added",
            f"Adds to a {event}",
            "",
            "What the source's day adds to the chance of a {}, in percentage points, against a flat day.",
        ),
    )
}


def odds(level: float) -> str:
    """A level as a sentence gives it: "1 in 100"."""
    return f"1 in {1 / level:,.0f}" if abs(1 / level - round(1 / level)) < 1e-6 else f"{100 * level:g}%"


def at_level(name: str, level: float) -> str:
    """The column of `overview` that holds `var` or `es` at a level: var_1, es_2.5."""
    return f"{name}_{100 * level:g}"


def columns(result: "Prediction") -> dict[str, Column]:
    """Those of `overview` and `holdings` too. Where an asset's and the book's figures share a column, it is plain."""
    move, when = partial(move_column, result.meaning), result.step.ahead(result.options.horizon)
    described = {
        **_PROBABILITIES,
        "lower": Column("Crash", f"The probability of a crash {result.step.ahead()}.", percent=True),
        "upper": Column("Surge", f"The probability of a surge {result.step.ahead()}.", percent=True),
        "level": Column(
            "Level",
            "The share of outcomes beyond the value at risk.",
            percent=True,
            words={level: f"{100 * level:g}%" for level in result.options.levels},
        ),
        "var": Column("Value at risk"),
        "es": Column("Expected shortfall"),
        "lag": Column("Lag", f"From the source's move to the target's, in {result.step.name}s."),
        "state": Column(
            "Source's day", "Whether the source was in a tail.", words={"NEG": "crash", "POS": "surge"}
        ),
        "actual": move("Real move"),
        "assumed": move("Assumed move"),
        "share": Column(
            "Share of the risk", "The holding's part of the expected shortfall.", short="Share", percent=True
        ),
        "adverse_move": move(
            "Adverse move",
            f"The fall, or for a short the rise, that has a {odds(result.options.levels[0])} chance {when}.",
        ),
        "adverse_chance": Column(
            "Chance of an adverse tail",
            "The probability of a crash, or of a surge if the position is short.",
            short="Tail chance",
            percent=True,
        ),
        "move": move("Move"),
        "pnl": Column("Profit"),
        "es_after": Column("Shortfall after the trade"),
        "marginal_es": Column(
            "Marginal shortfall", "What one more unit of the holding adds to the shortfall."
        ),
    }
    for level in result.options.levels:
        percent = f"{100 * level:g}%"
        described[at_level("var", level)] = move(
            f"Value at risk, {percent}", f"The loss {when} that has a {odds(level)} chance.", f"VaR {percent}"
        )
        described[at_level("es", level)] = move(
            f"Expected shortfall, {percent}",
            f"The mean loss beyond the {percent} value at risk.",
            f"ES {percent}",
        )
        described[at_level("var", level) + "_actual"] = move(
            f"{percent}, without the shock",
            "The value at risk after the day as it really was.",
            "VaR, no shock",
        )
    return described


def book_columns(result: "Prediction") -> dict[str, Column]:
    """`columns` for the tables of the book alone, whose figures are all amounts."""
    assert result.book is not None
    amount = partial(amount_column, result.book)
    return columns(result) | {
        "weight": amount("Amount"),
        "amount": amount("Amount"),
        "pnl": amount("Profit on the day"),
        "var": amount("Value at risk", "The loss that is exceeded at that level.", "VaR"),
        "es": amount("Expected shortfall", "The mean loss beyond the value at risk.", "ES"),
        "var_actual": amount("Value at risk, without the shock", short="VaR, no shock"),
        "trade": amount("Trade", "The change in one holding that cuts the expected shortfall most."),
        "es_after": amount("Shortfall after it"),
    }


def holding_columns(result: "Prediction") -> dict[str, Column]:
    """`book_columns` for the table of holdings, whose losses are parts of the book's."""
    assert result.book is not None
    amount, level = partial(amount_column, result.book), f"{100 * result.options.levels[0]:g}%"
    return book_columns(result) | {
        "var": amount(
            "Part of the value at risk", f"The parts add up to the book's, at {level}.", "Part of VaR"
        ),
        "es": amount("Part of the shortfall", short="Part of ES"),
    }


def book_view(result: "Prediction") -> pd.DataFrame:
    """The book's losses, a row a level."""
    table = result.risk.loc[result.risk["asset"] == PORTFOLIO, ["level", "var", "es"]]
    if (actual := result.risk_actual) is not None:
        table["var_actual"] = actual.loc[actual["asset"] == PORTFOLIO, "var"].to_numpy()
    return table


def day_view(result: "Prediction") -> pd.DataFrame:
    """A what-if's profit on the day, the largest profit or loss first."""
    return pd.DataFrame() if result.on_the_day is None else largest_first(result.on_the_day)


def asset_view(result: "Prediction") -> pd.DataFrame:
    """Each asset's main figures, the likeliest to reach the leading tail first. Assets that are not held come last."""
    tail, table = result.leading_tail(), result.overview()
    table = table.sort_values(tail, ascending=False, kind="stable")
    if result.book is not None:
        table = result.book.held_first(table)
    first, *others = result.options.levels
    losses = [at_level("var", first), at_level("var", first) + "_actual", at_level("es", first)]
    if result.moves is None:
        losses += [at_level(name, level) for level in others for name in ("var", "es")]
    wanted = ["asset", "actual", "assumed", tail, f"{tail}_actual", f"{tail}_history", *EVENTS, *losses]
    return table[[name for name in dict.fromkeys(wanted) if name in table]]


def link_view(result: "Prediction") -> pd.DataFrame:
    """The links, by how much they add to either tail. A source need not be in a tail to move its target."""
    table = result.sources
    size = table[["upper_added", "lower_added"]].max(axis=1)
    first = ["source", "target", f"{result.leading_tail()}_added"]
    order = size.sort_values(ascending=False, kind="stable").index
    return table.loc[order, [*first, *table.columns.drop(first)]]
