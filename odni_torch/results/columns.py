"""What a table's columns are called, what they mean and how their values read.

A result describes each column once, in `Result.columns`. Its sentences, its tables in a terminal, its page and
its LaTeX all take headings, meanings and formats from there.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

# Columns of names. A ticker such as 7203 is no number, and gets no thousands separator.
NAMES = ("scenario", "asset", "source", "target", "asset_a", "asset_b")
MISSING = "-"
_MIDNIGHT = re.compile(r" 00:00:00([+-][\d:]+)?$")


@dataclass(frozen=True)
class Column:
    """One column of a result's tables.

    Attributes
    ----------
    label
        Its heading.
    meaning
        A sentence for the page's glossary, and for the key under a terminal's table.
    short
        A narrower heading, for a terminal.
    percent
        Whether it holds fractions that read as percentages.
    decimals
        Digits after the point. By default a number has three significant digits.
    words
        What stands in place of each code that it holds.
    """

    label: str
    meaning: str = ""
    _: KW_ONLY
    short: str = ""
    percent: bool = False
    decimals: int | None = None
    words: Mapping[Any, str] = field(default_factory=dict)

    def text(self, value: Any, digits: int = 3) -> str:
        """A value as a reader sees it. `format` in report/assets/base.js does the same on a page."""
        if pd.isna(value) is True:
            return MISSING
        if self.words and value in self.words:
            return self.words[value]
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        if not isinstance(value, Real):
            return day(value)
        number = float(value)
        if not math.isfinite(number):
            return MISSING
        if self.percent:
            return _percentage(number, self.decimals)
        if self.decimals is not None:
            return f"{number:z,.{self.decimals}f}"
        if number.is_integer() or abs(number) >= 10 ** (digits - 1):
            return f"{number:z,.0f}"
        return f"{number:.1e}" if abs(number) < 1e-4 else f"{number:#.{digits}g}".removesuffix(".")


def day(label: Any) -> str:
    """A row's label as text. Midnight is left off a date, and with it the offset of its time zone."""
    return _MIDNIGHT.sub("", str(label))


def described(names: pd.Index, columns: Mapping[str, Column]) -> dict[str, Column]:
    """Every column by name, including those that nobody described."""
    return {name: columns.get(name) or _undescribed(name, columns) for name in map(str, names)}


def cells(rows: pd.DataFrame, columns: Mapping[str, Column], digits: int = 3) -> pd.DataFrame:
    """`rows` with every value as text. Two columns may share a name, as when a series is called target."""
    columns, texts = described(rows.columns, columns), {}
    for place, (name, values) in enumerate(rows.items()):
        if name in NAMES and not holds_numbers(values):
            values = values.astype(object).map(str, na_action="ignore")
        texts[place] = [columns[str(name)].text(value, digits) for value in values.tolist()]
    return pd.DataFrame(texts, dtype=object).set_axis(rows.columns.map(str), axis=1)


def holds_numbers(values: pd.Series) -> bool:
    """Whether a column is set as numbers are. Whole numbers in a column of names are tickers."""
    return values.dtype.kind in ("f" if values.name in NAMES else "iuf")


def _undescribed(name: str, columns: Mapping[str, Column]) -> Column:
    """An end of an interval, such as lift_low, reads as its figure does. Any other is headed by its name."""
    figure, _, end = name.rpartition("_")
    if end in ("low", "high") and figure in columns:
        return replace(columns[figure], label=f"{columns[figure].label}, {end}", meaning="", short="")
    if name in ("p_value", "q_value"):
        return Column(name.replace("_", "-"))
    # A name in small letters is a code. Any other, such as a ticker, stands as it is.
    return Column(name.replace("_", " ").capitalize() if name.islower() else name)


def _percentage(share: float, decimals: int | None) -> str:
    if decimals is None and 0 < share < 5e-5:
        return "<0.01%"
    if decimals is None:
        decimals = 2 if abs(share) < 0.1 else 1 if abs(share) < 10 else 0
    return f"{100 * share:z,.{decimals}f}%"
