"""A page's tables, and how their columns are headed, shown and explained."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import pandas as pd

MOST_ROWS = 5000
# A ticker such as 7203 is a name, and gets no thousands separator.
_NAMES = ("asset", "source", "target", "asset_a", "asset_b")


@dataclass(frozen=True)
class Column:
    """`label` heads the column, and `meaning` enters the glossary.

    A `percent` column holds fractions, such as probabilities. `words` replace the codes that a column holds.
    Numbers have three significant digits, unless `decimals` is given.
    """

    label: str
    meaning: str = ""
    _: KW_ONLY
    percent: bool = False
    decimals: int | None = None
    words: Mapping[Any, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    """`columns` add to the page's. `dated` names a row's first and last date, to follow the page's span."""

    title: str
    rows: pd.DataFrame
    note: str = ""
    _: KW_ONLY
    columns: Mapping[str, Column] = field(default_factory=dict)
    dated: tuple[str, str] | None = None

    @classmethod
    def of(cls, title: str, rows: pd.DataFrame, columns: Mapping[str, Column], note: str = "") -> "Table":
        """The names in `rows`, and then only those of its columns that `columns` describes, in that order."""
        wanted = dict.fromkeys([*_NAMES, *columns])
        return cls(title, rows[[name for name in wanted if name in rows]], note, columns=columns)

    def described(self, shared: Mapping[str, Column]) -> dict[str, Column]:
        """Every column by name. One that nobody described is headed by its name."""
        known = {**shared, **self.columns}
        return {name: known.get(name, Column(name)) for name in map(str, self.rows.columns)}


def in_words(rows: pd.DataFrame, columns: Mapping[str, Column]) -> pd.DataFrame:
    """`rows` with names as text, and words in place of codes."""
    rows = rows.rename(columns=str)
    for name, column in columns.items():
        if column.words:
            rows[name] = [column.words.get(code, code) for code in rows[name]]
        elif name in _NAMES:
            rows[name] = rows[name].astype(object).map(str, na_action="ignore")
    return rows
