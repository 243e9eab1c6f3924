"""What a page says about whichever dates its reader picks. assets/span.js reads it off the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from odni_torch.report.charts import times
from odni_torch.report.tables import Table


@dataclass(frozen=True)
class Measure:
    """One figure of a column over the picked dates.

    `count` counts the true values among those that are known, and dates the first and last. `highest`
    comes with its date. `change` and `fall` are for a price level: its change from first to last, and
    its deepest fall from an earlier peak. `commonest` gives the three most frequent names.
    """

    label: str
    column: str
    how: Literal["count", "highest", "change", "fall", "commonest"]
    _: KW_ONLY
    percent: bool = False


@dataclass(frozen=True)
class Span:
    """A choice of dates that the page's time axes and dated tables follow.

    `rows` has a row per date, in order, and a column `date`. `shortcuts` offer named spans: a first and last date.
    """

    rows: pd.DataFrame
    measures: Sequence[Measure]
    shortcuts: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)

    def data(self) -> dict[str, Any]:
        return {
            "dates": times(self.rows["date"])[0],
            "values": {each.column: self.rows[each.column] for each in self.measures},
            "measures": self.measures,
            "shortcuts": [[label, *self._places(list(ends))] for label, ends in self.shortcuts.items()],
        }

    def extents(self, table: Table) -> list[np.ndarray] | None:
        """The positions of the first and of the last date of each row, if the table is dated."""
        if table.dated is None:
            return None
        return [self._places(table.rows[end]) for end in table.dated]

    def _places(self, dates: Any) -> np.ndarray:
        """A date that is not among the rows, such as the end of an open episode, counts as the last."""
        return pd.Index(self.rows["date"]).get_indexer(dates) % len(self.rows)
