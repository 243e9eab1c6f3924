"""A portfolio's rows before they are matched to prices, and those of a mapping or of typed text."""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from odni_torch.data.names import plain_words
from odni_torch.data.notes import label
from odni_torch.errors import InputError, require
from odni_torch.options.book import BookOptions, PositionKind

_CASH = re.compile(
    r"((us|[a-z]{3}|net|total|free|core|settled|other|cad|eur) )?"
    r"(cash|sweep|unsettled|pending activity|margin balance|money market|liquidity|u ?s dollars?)"
    r"((( (and|or))+| ) ?(cash|equivalents?|investments?|balance|sweep|money market|other|derivatives|funds?"
    r"|collateral|margins?|account|usd|eur|gbp|chf|ftx|activity|trades?))*"
    r"|.*\b(money market|bank sweep|deposit sweep|cash sweep|bank ?account)\b.*"
)
# Nasdaq gives five letters that end in XX to money-market funds alone. Fidelity stars its cash accounts.
_CASH_TICKER = re.compile(r"[A-Z]{3}XX|\w+\*\*")


@dataclass
class Lot:
    """One row of a portfolio.

    Attributes
    ----------
    amount
        Signed money, weight or count of units. It is NaN where the file has no value for a holding.
    is_cash
        Whether the file calls it cash.
    price, rate, currency
        The file's own price, its exchange rate, and its currency, where it gives them.
    status, place
        What becomes of it, and the position of the asset whose returns it takes. Matching it to the data sets these.
    """

    name: Hashable
    amount: float
    is_cash: bool
    price: float = math.nan
    rate: float = math.nan
    currency: str = ""
    status: str = ""
    place: int = -1


@dataclass(frozen=True)
class Positions:
    """The rows of a portfolio, before they are matched to prices.

    Attributes
    ----------
    lots
        A name repeats where a holding has several.
    where
        The file, for messages.
    column
        The heading of the positions.
    kind
        What they are, where that is known.
    notes
        What else was read off the table.
    """

    lots: list[Lot]
    where: str
    column: str | None = None
    kind: PositionKind | None = None
    notes: tuple[str, ...] = ()


def positions_written(text: str, where: str, options: BookOptions) -> Positions:
    """The positions of text such as ``SPX=0.6,NKX=40%``. A comma inside a number groups its thousands."""
    entries = re.split(r",(?!\d{3}(?:\.\d*)?\s*(?:,|$))", text)
    pairs = [entry.rpartition("=") for entry in entries if entry.strip()]
    for name, _, value in pairs:
        require(
            name.strip(), f"{where}: {label(value)!r} is not an asset and its position. Write it as SPX=0.6."
        )
    return positions_given(
        [(name.strip(), value.replace(",", "")) for name, _, value in pairs], where, options
    )


def positions_given(pairs: list[tuple[Any, Any]], where: str, options: BookOptions) -> Positions:
    """The positions of a mapping's items. A value is a number, or text such as "25%"."""
    require(pairs, f"{where} is empty. Give each asset a position, such as SPX=0.6.")
    options.refuse(["position_column"], "on positions that are no table")
    lots = [Lot(name, _number(name, value, where), names_cash(str(name))) for name, value in pairs]
    in_percent = all(isinstance(value, str) and "%" in value for _, value in pairs)
    return Positions(lots, where, kind=options.position_kind or ("weights" if in_percent else None))


def _number(name: Hashable, value: Any, where: str) -> float:
    try:
        is_percent = isinstance(value, str) and value.strip().endswith("%")
        number = float(value.strip()[:-1]) / 100 if is_percent else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise not_a_number(name, value, where)
    return number


def not_a_number(name: Hashable, value: Any, where: str, *, has_count: bool = False) -> InputError:
    return InputError(
        f"{where}: the position in {label(name)} is {repr(text) if (text := label(value)) else 'missing'}. Write it as "
        f"a number, such as 5000, 0.25 or 25%{', or use the counts with --position-kind counts' * has_count}."
    )


def says_cash(text: str) -> bool:
    """Whether a description is that of cash, as "USD CASH" is and "US Cash Cows ETF" is not."""
    return bool(_CASH.fullmatch(plain_words(text)))


def names_cash(name: str) -> bool:
    """Whether a name in the column of tickers stands for cash. Another currency's code may be a bet on it."""
    return says_cash(name) or name == "USD" or bool(_CASH_TICKER.fullmatch(name))
