"""The formats of amounts and moves, which depend on the book and on the data, and the order of holdings."""

import pandas as pd

from odni_torch.analyses.risk.history.comovement import OWN_PRICES
from odni_torch.market import Meaning
from odni_torch.market.book import Book
from odni_torch.results import Column


def amount_column(book: Book, label: str, meaning: str = "", short: str = "") -> Column:
    """A column of money, or of shares of the book, that reads as `Book.text` does."""
    return Column(label, meaning, short=short, percent=not book.is_money, decimals=book.decimals)


def move_column(numbers: Meaning, label: str, meaning: str = "", short: str = "") -> Column:
    """A column of changes in price, or of changes of level."""
    return Column(label, meaning, short=short, percent=numbers.is_returns)


def largest_first(holdings: pd.DataFrame) -> pd.DataFrame:
    """A table of `profit_by_holding` as a reader sees it. `basis` shows only if some move is not the holding's own."""
    if (holdings["basis"] == OWN_PRICES).all():
        holdings = holdings.drop(columns="basis")
    return holdings.sort_values("pnl", key=abs, ascending=False, kind="stable")
