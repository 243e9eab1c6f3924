"""The formats of amounts and moves, which depend on the book and on the data."""

from odni_torch.market import Meaning
from odni_torch.market.book import Book
from odni_torch.results import Column


def amount_column(book: Book, label: str, meaning: str = "", short: str = "") -> Column:
    """A column of money, or of shares of the book, that reads as `Book.text` does."""
    return Column(label, meaning, short=short, percent=not book.is_money, decimals=book.decimals)


def move_column(numbers: Meaning, label: str, meaning: str = "", short: str = "") -> Column:
    """A column of changes in price, or of changes of level."""
    return Column(label, meaning, short=short, percent=numbers.is_returns)
