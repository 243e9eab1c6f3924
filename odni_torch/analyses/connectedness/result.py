"""The result of `connectedness`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from odni_torch.analyses.connectedness import words
from odni_torch.analyses.connectedness.columns import COLUMNS
from odni_torch.analyses.connectedness.measures import UNCLEAR, Measures
from odni_torch.autoregression.decomposition import directions
from odni_torch.errors import require
from odni_torch.market import Meaning, Step
from odni_torch.options.connectedness import ConnectednessOptions
from odni_torch.results import Column, Result

ALL_DATES, WINDOWS = "all dates", "windows"
FROM, TO, NET = "From others", "To others", "Net"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Connectedness(Result):
    """Diebold and Yilmaz's measures, in percent.

    With several quantiles, each number becomes a Series by quantile, and each table gains the quantile as its first
    column or level. `at` picks out one quantile, or one band.

    Attributes
    ----------
    series, dates
        Those that were used.
    step, meaning
        What one date spans, and what the numbers are. `unit` and `measured` give them in a word.
    lags
        The lags of the model, as given or as chosen.
    ends
        The date of each total over time: a window's last, or each date of the time-varying model. Else empty.
    """

    kind: ClassVar[str] = "connectedness"
    files: ClassVar[tuple[str, ...]] = (
        *("nodes.csv", "table.csv", "spillovers.csv", "pairs.csv", "totals.csv"),
        *("total.csv", "rolling.csv", "mean_table.csv", "rolling_pairs.csv"),
    )

    options: ConnectednessOptions
    series: pd.Index
    dates: pd.Index
    step: Step
    meaning: Meaning
    lags: int
    ends: pd.Index
    # For each quantile, the whole and then its bands.
    _parts: tuple[Measures, ...]

    @property
    def overall(self) -> Any:
        """The total over all dates: the mean share of a series' variance that goes with the others."""
        return self._number(lambda part: part.total)

    @property
    def corrected(self) -> Any:
        """`overall` times n / (n - 1), so that n series that move as one reach 100."""
        return self.overall * self._correction

    @property
    def floor(self) -> Any:
        """The total of the same series when they are moved out of step, and so unrelated."""
        return self._number(lambda part: part.floor)

    @property
    def window_floor(self) -> Any:
        """The floor of a total over time; None if there is none."""
        return None if self.ends.empty else self._number(lambda part: part.over_time.floor)

    @property
    def total(self) -> Any:
        """`overall`; or over time, a Series by date, and with several quantiles a column for each."""
        if self.ends.empty:
            return self.overall
        totals = pd.DataFrame({part.quantile: part.over_time.totals for part in self._leading}, self.ends)
        return totals.rename_axis(columns="quantile") if self._several else totals.iloc[:, 0].rename("total")

    @property
    def table(self) -> pd.DataFrame:
        """Over all dates, the share of each target's (row's) forecast-error variance that goes with each source."""
        return self._matrix(lambda part: self._square(part.table))

    @property
    def mean_table(self) -> pd.DataFrame | None:
        """The mean of the windows' tables, which papers with a rolling window report; None without one."""
        if np.isnan(self._parts[0].over_time.table).all():
            return None
        return self._matrix(lambda part: self._square(part.over_time.table))

    @property
    def spillovers(self) -> pd.DataFrame:
        """The table as papers print it: `table`, or with a window `mean_table`, and its margins.

        The last column is what each series takes from the others. The last rows are what it gives to them, with
        the total in the corner, and its net figure.
        """
        return self._matrix(self._spillovers)

    @property
    def net_table(self) -> pd.DataFrame:
        """Over all dates, what each source (column) gives each target (row), less what it takes from it."""
        return self._matrix(lambda part: self._square(part.table - part.table.T))

    @property
    def rolling(self) -> pd.DataFrame | None:
        """Over time, what each series gives `to` the others, takes `from` them, and the `net`; else None."""
        return None if self.ends.empty else self._stacked(self._rolling, self._leading)

    @property
    def rolling_pairs(self) -> pd.DataFrame | None:
        """Over time, what a `source` gives a `target` on balance, each pair once; None without `pairwise`."""
        return self._stacked(self._rolling_pairs, self._leading) if self.options.pairwise else None

    @property
    def quantiles(self) -> pd.DataFrame | None:
        """The rows of `totals` for each quantile, lowest first; with a window, the windows' means."""
        return self._totals_of(self._leading) if self.options.levels else None

    @property
    def bands(self) -> pd.DataFrame | None:
        """The rows of `totals` for each band, shortest first; with a window, the windows' means."""
        return self._totals_of([part for part in self._parts if part.band]) if self.options.cuts else None

    @property
    def unit(self) -> str:
        """What one date spans, such as a trading day."""
        return self.step.unit

    @property
    def measured(self) -> str:
        """What the numbers are: log returns, changes, or values where they are taken as they were given."""
        return self.meaning.name if self.meaning.kind in ("log_returns", "levels") else "values"

    @property
    def band(self) -> str | None:
        """The band that `at` has picked out, if any."""
        return self._parts[0].band

    def at(self, quantile: float | None = None, band: str | None = None) -> Self:
        """This result for one of its quantiles, one of its bands (such as ``"1 to 5"``), or both."""
        parts, options = self._parts, self.options
        for name, wanted in (("quantile", quantile), ("band", band)):
            if wanted is not None:
                known = dict.fromkeys(filter(None, (getattr(part, name) for part in parts)))
                choices = f"Use {', '.join(map(repr, known))}." if known else "Leave it out."
                require(wanted in known, f"this result has no {name} {wanted!r}. {choices}")
                parts = tuple(part for part in parts if getattr(part, name) == wanted)
        options = options if quantile is None else replace(options, quantile=(quantile,))
        return replace(self, _parts=parts, options=options)

    def totals(self) -> pd.DataFrame:
        """Every total beside its `floor`: for each quantile and band, over all dates and as the mean of windows.

        Those over all dates have an interval from `low` to `high`, and the `p_value` of their `excess`.
        """
        samples = [ALL_DATES, WINDOWS] if self.options.window else [ALL_DATES]
        return self._stacked(
            lambda part: pd.DataFrame([self._total(part, over) for over in samples]), self._parts
        )

    def nodes(self) -> pd.DataFrame:
        """A row per series, over all dates: what it gives `to` the others, takes `from` them, and the `net`."""
        return self._stacked(lambda part: self._nodes(part).drop(columns="role"), self._leading)

    def pairs(self) -> pd.DataFrame:
        """A row per pair, over all dates: the `net` that `source` gives `target`, and whether that is `clear`."""
        return self._stacked(self._pairs, self._leading)

    def summary(self) -> pd.DataFrame:
        """`nodes`, the largest net giver first, with the `role` that the tests give each series."""
        return self._stacked(
            lambda part: self._nodes(part).sort_values("net", ascending=False), self._leading
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        def flat(table: pd.DataFrame) -> pd.DataFrame:
            return table.rename_axis(columns=None).reset_index(allow_duplicates=True)

        makers = {
            "nodes": self._nodes,
            "table": lambda part: flat(self._square(part.table)),
            "spillovers": lambda part: flat(self._spillovers(part)),
            "pairs": self._pairs,
        }
        if len(self.ends):
            makers["total"] = lambda part: pd.DataFrame({"date": self.ends, "total": part.over_time.totals})
            makers["rolling"] = self._rolling
        if self.options.window and self.mean_table is not None:
            makers["mean_table"] = lambda part: flat(self._square(part.over_time.table))
        if self.options.pairwise:
            makers["rolling_pairs"] = self._rolling_pairs
        return {"totals": self.totals()} | {
            name: self._stacked(make, self._parts) for name, make in makers.items()
        }

    def columns(self) -> dict[str, Column]:
        # In the square tables, each series heads a column.
        return {str(name): Column(str(name), decimals=1) for name in [*self.series, FROM]} | COLUMNS

    def facts(self) -> dict[str, Any]:
        facts = {"total": self.overall, "floor": self.floor, "lags": self.lags}
        facts |= {"totals": self.totals(), "summary": self.summary()}
        if len(self.ends):
            facts["latest"] = {
                "date": self.ends[-1],
                "total": self.total.iloc[-1],
                "floor": self.window_floor,
            }
        return facts

    def finding(self) -> str:
        first = self._parts[0]
        bands = [part for part in self._parts[1:] if part.quantile == first.quantile]
        return words.finding(self, self._leading, bands)

    @property
    def _leading(self) -> list[Measures]:
        """The whole of each quantile; or after `at`, its one band."""
        return [part for part in self._parts if part.band == self.band]

    @property
    def _several(self) -> bool:
        return len(self._leading) > 1

    @property
    def _correction(self) -> float:
        return len(self.series) / (len(self.series) - 1)

    def _number(self, of: Callable[[Measures], float]) -> Any:
        numbers = {part.quantile: of(part) for part in self._leading}
        return pd.Series(numbers).rename_axis("quantile") if self._several else of(self._parts[0])

    def _matrix(self, of: Callable[[Measures], pd.DataFrame]) -> pd.DataFrame:
        tables = {part.quantile: of(part) for part in self._leading}
        return pd.concat(tables, names=["quantile"]) if self._several else tables.popitem()[1]

    def _square(self, table: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(table, self.series.rename("target"), self.series.rename("source"), copy=True)

    def _spillovers(self, part: Measures) -> pd.DataFrame:
        table = part.over_time.table if self.options.window and self.mean_table is not None else part.table
        given, taken = directions(table)
        cells = np.vstack([np.c_[table, taken], [*given, taken.mean()], [*(given - taken), np.nan]])
        rows, columns = pd.Index([*self.series, TO, NET]), pd.Index([*self.series, FROM])
        return pd.DataFrame(cells, rows.rename("target"), columns.rename("source"))

    def _stacked(self, of: Callable[[Measures], pd.DataFrame], parts: Any, always: str = "") -> pd.DataFrame:
        """The parts' tables one below another, after a column for the quantile and the band where those vary."""
        tables = [of(part) for part in parts]
        stacked = pd.concat(tables, ignore_index=True)
        labels = {
            "band": [part.band or "all" for part in parts],
            "quantile": [part.quantile for part in parts],
        }
        for name, own in labels.items():
            if len(set(own)) > 1 or name == always:
                stacked.insert(
                    0, name, np.repeat(own, [len(table) for table in tables]), allow_duplicates=True
                )
        return stacked

    def _totals_of(self, parts: list[Measures]) -> pd.DataFrame:
        over, always = WINDOWS if self.options.window else ALL_DATES, "band" if parts[0].band else "quantile"
        totals = self._stacked(lambda part: pd.DataFrame([self._total(part, over)]), parts, always)
        return totals.drop(columns="over").dropna(axis=1, how="all")

    def _total(self, part: Measures, over: str) -> dict[str, Any]:
        total, floor = part.total, part.floor
        if over == WINDOWS:
            total, floor = pd.Series(part.over_time.totals).mean(), part.over_time.floor
        row = {"over": over, "total": total, "floor": floor, "excess": total - floor}
        row["corrected"] = total * self._correction
        if over == ALL_DATES:
            low, high = part.intervals.total if part.intervals else (np.nan, np.nan)
            row |= {"low": low, "high": high, "p_value": part.p_value}
            row |= zip(("centred", "centred_floor"), part.centred or (), strict=False)
        return row

    def _nodes(self, part: Measures) -> pd.DataFrame:
        nodes, found = _directions(self.series.rename("asset"), *directions(part.table)), part.intervals
        low, high = found.net.T if found else (np.nan, np.nan)
        return nodes.assign(net_low=low, net_high=high, role=found.roles if found else UNCLEAR)

    def _pairs(self, part: Measures) -> pd.DataFrame:
        net, found = part.table - part.table.T, part.intervals
        earlier, later = np.triu_indices(len(net), 1)
        later_gives = net[earlier, later] >= 0
        cells = np.where(later_gives, earlier, later), np.where(later_gives, later, earlier)
        low, high = found.pairs[cells].T if found else (np.nan, np.nan)
        pairs = {"source": self.series[cells[1]], "target": self.series[cells[0]], "net": net[cells]}
        pairs |= {"net_low": low, "net_high": high, "clear": found.clear_pairs[cells] if found else False}
        return pd.DataFrame(pairs).sort_values("net", ascending=False)

    def _rolling(self, part: Measures) -> pd.DataFrame:
        index = pd.MultiIndex.from_product([self.ends, self.series], names=["date", "asset"])
        return _directions(index, *part.over_time.flows.reshape(-1, 2).T)

    def _rolling_pairs(self, part: Measures) -> pd.DataFrame:
        targets, sources = (np.tile(side, len(self.ends)) for side in np.triu_indices(len(self.series), 1))
        pairs = {
            "source": self.series[sources],
            "target": self.series[targets],
            "net": part.over_time.pairs.ravel(),
        }
        return pd.DataFrame({"date": self.ends.repeat(part.over_time.pairs.shape[1]), **pairs})


def _directions(index: pd.Index, given: np.ndarray, taken: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"to": given, "from": taken, "net": given - taken}, index).reset_index()
