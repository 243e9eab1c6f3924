"""What `monitor` returns, and how its folder keeps a history."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from odni_torch.analyses.monitor import words
from odni_torch.analyses.monitor.alerts import NETWORK, STRESS, list_alerts, stressed_periods
from odni_torch.analyses.monitor.columns import columns_for, main_indicators
from odni_torch.analyses.monitor.history import History, conflict, dates_beyond
from odni_torch.analyses.monitor.leaders import leaders
from odni_torch.data.notes import count, label
from odni_torch.errors import InputError, require
from odni_torch.market import Meaning
from odni_torch.options.monitor import MonitorOptions
from odni_torch.results import Column, Result, load
from odni_torch.results.folders import locked
from odni_torch.results.ownership import HEADER, read_header, sha256

# Where finished work waits in a folder, until the result is saved.
CHUNKS = ".chunks"
_START_AFRESH = (
    "Choose another folder, or discard that history with --fresh (in Python, save(folder, fresh=True))."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Monitor(Result):
    """A market's indicators and alerts, day by day.

    Attributes
    ----------
    computed
        How many dates this run computed. The others came from the previous run.
    reuse
        Sentences on what the previous run supplied, and on revised data.
    meaning
        What the numbers were: log returns, simple returns, or changes in yields or other levels.
    stale
        Whether the data were old or frozen when it was computed, so that `state` was not that of the present.
    """

    kind = "monitor"
    files = ("indicators.csv", "ranks.csv", "alerts.csv", "periods.csv")

    options: MonitorOptions
    computed: int
    reuse: tuple[str, ...] = ()
    meaning: Meaning
    stale: bool
    _table: pd.DataFrame
    _ranks: pd.DataFrame
    _fingerprints: np.ndarray
    # The hash of the run.json of a history that the user has chosen to discard.
    _supersedes: str = ""

    @property
    def indicators(self) -> pd.DataFrame:
        """One row per date: ``alert``, ``alert_possible``, and each indicator with its floor and its limit."""
        return self._reported(self._table)

    @property
    def ranks(self) -> pd.DataFrame:
        """One row per date and asset in that date's network: its order (bayes), or what it sent and received (odni)."""
        return self._reported(self._ranks)

    @property
    def leaders(self) -> pd.DataFrame:
        """The rows of `ranks` in which an asset leads by more than noise."""
        return self._reported(leaders(self._table, self._ranks, self.options))

    @property
    def alerts(self) -> pd.DataFrame:
        """One row per alert: date, indicator, value, the limit that it passed, and that day's floor."""
        return list_alerts(self.indicators).reset_index(drop=True)

    @property
    def periods(self) -> pd.DataFrame:
        """One row per run of alerts, the most stressed first: its start, end, peak and days on alert."""
        return stressed_periods(self.indicators)

    @property
    def state(self) -> str:
        """Of the last date: "alert", "no alert" or "no alert possible"."""
        return words.state(self._table)

    def finding(self) -> str:
        """The last date's state, when alerts were possible, the most stressed periods, and who leads."""
        return words.finding(self.indicators, self.leaders, self.options)

    def notes(self) -> list[str]:
        """What to look out for: the problems, the remarks, and what an alert does and does not say."""
        return [*super().notes(), *words.cautions(self.indicators, self.options)]

    def summary(self) -> pd.DataFrame:
        """Per indicator: its latest value and limit, its mean beside its floor's, and its days on alert."""
        table, nothing = self.indicators.dropna(axis=1, how="all"), pd.Series([np.nan])
        rows = [
            (
                name,
                table[name].iloc[-1],
                table.get(f"{name}_limit", nothing).iloc[-1],
                table[name].mean(),
                table.get(f"{name}_floor", nothing).mean(),
                int(table.get(f"{name}_alert", nothing).sum()),
            )
            for name in (*STRESS, *NETWORK)
            if name in table
        ]
        return pd.DataFrame(
            rows, columns=["indicator", "latest", "limit", "mean", "mean_floor", "alert_days"]
        )

    def headline_summary(self) -> pd.DataFrame:
        """The rows of `summary` for the indicators that raise the alerts, and for any count of links."""
        summary = self.summary()
        return summary[summary["indicator"].isin(main_indicators(summary["indicator"].tolist()))]

    def columns(self) -> dict[str, Column]:
        return columns_for(self.headline_summary()["indicator"].tolist())

    def market(self) -> pd.Series:
        """The assets' mean return, compounded from 100 and named ``level``, or else summed and named ``sum``."""
        returns = self.indicators.set_index("date")["market_return"].fillna(0)
        if not self.meaning.is_returns:
            return returns.cumsum().rename("sum")
        growth = self.meaning.to_log(returns).cumsum()
        return (100 * np.exp(growth - growth.iloc[0])).rename("level")

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in ("indicators", "ranks", "alerts", "periods")}

    def facts(self) -> dict[str, Any]:
        today = self._table.iloc[-1]
        return {
            "date": today["date"],
            "state": self.state,
            "alert": today["alert"],
            "stale": self.stale,
            "reasons": words.reasons(self._table, self.options),
            "periods": self.periods,
            "summary": self.summary(),
            "computed": self.computed,
            "reuse": self.reuse,
        }

    def history(self) -> History:
        """What a later run continues."""
        return History(self.options, self._table.copy(), self._ranks.copy(), self._fingerprints.copy())

    def save(self, folder: str | Path, *, fresh: bool = False) -> None:
        """Write the tables, run.json, and the windows.npz that `load` and ``previous`` read.

        A history in `folder` that this result does not continue is replaced only if `fresh` is set.
        """
        Result.save(self.superseding(folder) if fresh else self, folder)

    def superseding(self, folder: str | Path) -> Self:
        """This result, allowed to replace whatever history is now in `folder`."""
        header = Path(folder) / HEADER
        return replace(self, _supersedes=sha256(header)) if header.is_file() else self

    @contextmanager
    def saving(self, folder: str | Path) -> Iterator[Path]:
        with locked(folder):
            self._require_no_loss(folder)
            with super().saving(folder) as stage:
                yield stage
            # What a killed run left goes too: tomorrow's data make another job, which would never take it up.
            shutil.rmtree(Path(folder, CHUNKS), ignore_errors=True)

    def _require_no_loss(self, folder: str | Path) -> None:
        if not read_header(Path(folder)) or sha256(Path(folder, HEADER)) == self._supersedes:
            return
        if earlier := read_history(folder):
            mean_return = self.history().market
            require_continued(folder, earlier, self.options, mean_return)
            lost = dates_beyond(earlier, mean_return.index)
            require(
                not lost,
                f"the history in {folder} has {count(lost, 'date')} that this result lacks. "
                f"To keep them, pass that folder to monitor as previous. {_START_AFRESH}",
            )

    def _reported(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.options.since is None:
            return table
        dates = pd.Index(self._table["date"])
        return table[table["date"].isin(dates_since(dates, self.options.since))].reset_index(drop=True)


def dates_since(dates: pd.Index, since: str) -> pd.Index:
    """Those of `dates` that the option `since` asks for."""
    try:
        if isinstance(dates, pd.DatetimeIndex):
            later = dates.tz_localize(None) >= pd.to_datetime(since, format="ISO8601").tz_localize(None)
        else:
            later = dates >= int(since)
    except (ValueError, TypeError):
        raise InputError(
            f"since is {since!r}. Give a date as YYYY-MM-DD, or for undated rows a number."
        ) from None
    require(later.any(), f"since is {since}, and the data end on {label(dates[-1])}. Give an earlier date.")
    return dates[later]


def read_history(folder: str | Path) -> History | None:
    """The history of the monitor that is saved in `folder`, if there is one."""
    header, archive = read_header(Path(folder)), Path(folder, Monitor.archive_name())
    if not (header["kind"] == Monitor.kind if header else archive.is_file()):
        return None
    try:
        return load(folder).history()
    except InputError as error:
        raise InputError(
            f"{error} To start the history again, add --fresh (in Python, fresh=True to save)."
        ) from error


def require_continued(
    folder: str | Path, earlier: History, options: MonitorOptions, market: pd.Series
) -> None:
    """Refuse a run that would destroy the history in `folder`."""
    reason = conflict(earlier, options, market)
    require(reason is None, f"the history in {folder} {reason}. {_START_AFRESH}")
