"""The result of `connectedness`."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from odni_torch.data.notes import count, label
from odni_torch.options.connectedness import ConnectednessOptions
from odni_torch.results import Result

# A total must pass its floor by a point, and by this share of the floor or of the room above it, whichever is less.
_CLEAR_OF_FLOOR = 0.25
_HIGH_FLOOR = 10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Connectedness(Result):
    """Diebold and Yilmaz's measures, in percent.

    Attributes
    ----------
    table
        Over all dates, the share of each target's (row's) forecast-error variance that goes with shocks to
        each source (column). A row sums to 100.
    floor
        The total of the same series when they are moved out of step, and so unrelated.
    window_floor
        The same within a window; None without one.
    dates
        The dates that were used.
    unit
        What one date spans, such as a trading day.
    measured
        What the numbers are: log returns, changes or values.
    """

    kind: ClassVar[str] = "connectedness"
    files: ClassVar[tuple[str, ...]] = ("nodes.csv", "table.csv", "total.csv", "rolling.csv")

    options: ConnectednessOptions
    table: pd.DataFrame
    floor: float
    dates: pd.Index
    unit: str
    measured: str
    window_floor: float | None = None
    _ends: pd.Index | None = None
    # [window, asset, 2]: to and from.
    _flows: np.ndarray | None = None

    @property
    def overall(self) -> float:
        """The total over all dates: the mean share of a series' variance that goes with the others."""
        return float(100 - self.table.to_numpy().diagonal().mean())

    @property
    def total(self) -> Any:
        """`overall`; with a window, a Series of each window's total by its last date."""
        if self._flows is None:
            return self.overall
        return pd.Series(self._flows[..., 0].mean(1), self._ends, name="total")

    @property
    def rolling(self) -> pd.DataFrame | None:
        """The columns of `nodes` for each window, by its last `date`; None without a window."""
        if self._flows is None:
            return None
        index = pd.MultiIndex.from_product([self._ends, self.table.columns], names=["date", "asset"])
        return _directions(index, *self._flows.reshape(-1, 2).T)

    def nodes(self) -> pd.DataFrame:
        """A row per series, over all dates: what it gives `to` the others, takes `from` them, and the `net`."""
        table = self.table
        others = table.to_numpy() * (1 - np.eye(len(table)))
        return _directions(table.columns.rename("asset"), others.sum(0), others.sum(1))

    def summary(self) -> pd.DataFrame:
        """`nodes`, the largest net giver first."""
        return self.nodes().sort_values("net", ascending=False, ignore_index=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        table = self.table.rename_axis(columns=None).reset_index(allow_duplicates=True)
        tables = {"nodes": self.nodes(), "table": table}
        if self._flows is not None:
            tables |= {"total": self.total.reset_index(), "rolling": self.rolling}
        return tables

    def facts(self) -> dict[str, Any]:
        facts = {"total": self.overall, "floor": self.floor, "summary": self.summary()}
        if self._flows is not None:
            total = self.total
            facts["latest"] = {"date": total.index[-1], "total": total.iloc[-1], "floor": self.window_floor}
        return facts

    def finding(self) -> str:
        nodes = self.summary()
        share = f"{self.overall:.2f}% of a typical series' surprises are shared with the others"
        floor = f"about {self.floor:.1f}%"
        if self.overall - self.floor > 1 + _CLEAR_OF_FLOOR * min(self.floor, 100 - self.floor):
            giver, taker = nodes.iloc[0], nodes.iloc[-1]
            answer = (
                f"{share}. That is the total connectedness; unrelated series would give {floor}. "
                f"{label(giver['asset'])} gives most on balance ({giver['net']:+.1f} points), and "
                f"{label(taker['asset'])} takes most ({taker['net']:+.1f})."
            )
        else:
            answer = f"There is little sign of spillovers. {share}, but unrelated series would give {floor}."
        if self.floor > _HIGH_FLOOR:
            answer += (
                " So many series on so few dates inflate the total: give fewer series or lags, or more dates."
            )
        scope = (
            f"This covers the {self.measured} of {len(nodes):,} series on {count(len(self.dates), self.unit)}, "
            f"{label(self.dates[0])} to {label(self.dates[-1])}, with forecasts "
            f"{count(self.options.horizon, self.unit)} ahead. Moves on the same date count too, so it shows what "
            "moves together, not a cause."
        )
        return "\n".join([answer, *self._over_time(), scope])

    def _over_time(self) -> list[str]:
        if (window := self.options.window) is None or (total := self.total.dropna()).empty:
            return []
        # One huge day can make the model explode for a window or two, so the peak alone can mislead.
        stretch = 2 * (window // (20 * self.options.step)) + 1
        sustained = total.rolling(stretch, center=True, min_periods=1).median()
        return [
            f"In windows of {count(window, self.unit)} the total was {total.iloc[-1]:.1f}% on "
            f"{label(total.index[-1])}, against a median of {total.median():.1f}% and about "
            f"{self.window_floor:.1f}% for unrelated series. It peaked at {total.max():.1f}% on "
            f"{label(total.idxmax())}, and its highest lasting level was {sustained.max():.1f}%, around "
            f"{label(sustained.idxmax())}."
        ]


def _directions(index: pd.Index, given: np.ndarray, taken: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"to": given, "from": taken, "net": given - taken}, index).reset_index()
