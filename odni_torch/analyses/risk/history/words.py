"""The sentences on a shock and its loss that `stress` and `predict`'s what-if share."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from odni_torch.analyses.risk.history.comovement import EXTREME_DAYS, OWN_PRICES, RECENT_HALF_LIFE
from odni_torch.data.notes import count, label, together
from odni_torch.market import Meaning, Step
from odni_torch.market.book import Book

_MOST_NAMED = 3


def size_text(move: float, meaning: Meaning) -> str:
    """The size of a simple return as a percentage, or that of a change of level as it is."""
    size = abs(move)
    if not meaning.is_returns:
        return f"{size:,.0f}" if size >= 100 else f"{size:.3g}"
    return f"{size:.1%}" if size >= 0.00995 else f"{size:.2%}"


def move_text(move: float, meaning: Meaning) -> str:
    return f"{'-' if move < 0 else '+'}{size_text(move, meaning)}"


def amount_text(amount: float, book: Book, meaning: Meaning) -> str:
    """A profit or a loss, with its share of the book and what it omits: "6,400 (5.2% of its net value)"."""
    asides = []
    # The net value of a book that is about as short as it is long says nothing of its size.
    if book.is_money and meaning.is_returns and book.net >= 0.2 * book.gross:
        asides.append(f"{amount / book.net:.1%} of its net value")
    if len(absent := book.left_out):
        asides.append(f"leaving out {book.share(absent)}")
    return f"{book.text(amount)} ({', '.join(asides)})" if asides else book.text(amount)


def drivers(holdings: pd.DataFrame, book: Book, meaning: Meaning) -> str:
    """The holdings that lose most, and the one that gains most. `holdings` is what `profit_by_holding` gives."""

    def named(rows: pd.DataFrame) -> list[str]:
        return [
            f"{'the short in ' * (row.amount < 0)}{label(row.asset)} ({book.text(abs(row.pnl))}, as it "
            f"{'falls' if row.move < 0 else 'rises'} {'' if row.basis == OWN_PRICES else 'an estimated '}"
            f"{size_text(row.move, meaning)})"
            for row in rows.itertuples()
        ]

    least = 0.05 * holdings["pnl"].abs().max()
    losers = named(holdings[holdings["pnl"] < -least].nsmallest(_MOST_NAMED, "pnl"))
    winners = named(holdings[holdings["pnl"] > least].nlargest(1 if losers else _MOST_NAMED, "pnl"))
    if losers:
        offset = f", and gains most on {winners[0]}" if winners else ""
        return f"It loses most on {together(losers)}{offset}."
    return f"It gains most on {together(winners)}." if winners else ""


def riskier_holding(probabilities: pd.DataFrame, book: Book) -> str:
    """A clause on the holding whose chance of a bad day rises most, by its size. `probabilities` are by asset."""
    held, is_long = probabilities.reindex(book.amounts.index), book.amounts > 0
    # A crash hurts a long position, and a surge a short one.
    after = held["lower"].where(is_long, held["upper"])
    before = held["lower_actual"].where(is_long, held["upper_actual"])
    asset = ((after - before) * book.amounts.abs()).idxmax()
    if after[asset] < before[asset] + 0.02:
        return ""
    event = "crash" if is_long[asset] else "surge"
    usual = f"{before[asset]:.0%}" if before[asset] >= 0.01 else "under 1%"
    return f", and {label(asset)}'s chance of a {event} would go from {usual} to {after[asset]:.0%}"


def shock_grounds(
    evidence: pd.DataFrame, facts: Mapping[str, Any], book: Book | None, meaning: Meaning, step: Step
) -> list[str]:
    """On which days the other assets' moves rest, and what they really did. The inputs are a `Comovement`'s."""
    amounts = pd.Series(1.0, evidence.index) if book is None else book.amounts
    held = evidence.loc[amounts.index]
    others = held[~held["shocked"].astype(bool)]
    if others.empty or not facts["like_days"]:
        return []
    text = (
        f"The other assets' moves are the mean of two estimates: from the {count(int(facts['like_days']), step.name)} "
        f"since {label(facts['since'])} that went furthest in the shock's direction, and from recent correlations, "
        f"which rest half on the last {step.span(RECENT_HALF_LIFE)}."
    )
    if book is not None:
        by_history, by_recent = (
            book.text(amounts @ held[name], signed=True) for name in ("historical", "recent")
        )
        text += f" The book's profit is {by_history} by the first, and {by_recent} by the second."
    row = others.loc[((others["historical"] - others["recent"]) * amounts).abs().idxmax()]
    contrast = (
        f"The two estimates differ most on {label(row.name)}: {move_text(row['historical'], meaning)} against "
        f"{move_text(row['recent'], meaning)}."
    )
    if row["extreme_days"]:
        contrast += (
            f" On the {row['extreme_days']:.0f} most extreme {step.name}s of that kind it really rose on "
            f"{int(row['extreme_rose']) or 'none'}, and moved {move_text(row['extreme_mean'], meaning)} on average."
        )
    if (as_far := int(facts["days_as_far"])) >= EXTREME_DAYS:
        return [text, contrast]
    seen = f"Only {count(as_far, step.name)}" if as_far else f"No {step.name}"
    return [f"{seen} in the data went as far as the shock, so this is an extrapolation.", text, contrast]
