"""A page's tables."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field

import pandas as pd

from odni_torch.results.columns import NAMES, Column, described

# A search must see every row, so only a table that would add about 10 MB to its page is cut.
MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class Table:
    """`columns` add to the page's. `dated` names a row's first and last date, to follow the page's span.

    If `printed_if` names a column, paper gets only the rows that have something in it.
    """

    title: str
    rows: pd.DataFrame
    note: str = ""
    _: KW_ONLY
    columns: Mapping[str, Column] = field(default_factory=dict)
    dated: tuple[str, str] | None = None
    printed_if: str | None = None

    @classmethod
    def of(cls, title: str, rows: pd.DataFrame, columns: Mapping[str, Column], note: str = "") -> "Table":
        """The names in `rows`, and then only those of its columns that `columns` describes, in that order."""
        wanted = dict.fromkeys([*NAMES, *columns])
        return cls(title, rows[[name for name in wanted if name in rows]], note, columns=columns)

    @property
    def held(self) -> pd.DataFrame:
        """The rows that a page holds."""
        return self.rows.head(MOST_CELLS // self.rows.shape[1])

    def described(self, shared: Mapping[str, Column]) -> dict[str, Column]:
        return described(self.rows.columns, {**shared, **self.columns})


def in_words(rows: pd.DataFrame, columns: Mapping[str, Column]) -> pd.DataFrame:
    """`rows` with names as text, and words in place of codes."""
    rows = rows.rename(columns=str)
    for name, column in columns.items():
        if column.words:
            rows[name] = [column.words.get(code, code) for code in rows[name]]
        elif name in NAMES:
            rows[name] = rows[name].astype(object).map(str, na_action="ignore")
    return rows
