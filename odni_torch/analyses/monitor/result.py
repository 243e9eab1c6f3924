"""What `monitor` returns, and how its folder keeps a history."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from odni_torch.analyses.monitor import layout, words
from odni_torch.analyses.monitor.alerts import NETWORK, STRESS, list_alerts, stressed_periods
from odni_torch.analyses.monitor.history import History, conflict, dates_beyond
from odni_torch.analyses.monitor.leaders import leaders
from odni_torch.data.notes import count, label
from odni_torch.errors import InputError, require
from odni_torch.options.monitor import MonitorOptions
from odni_torch.results import Provenance, Result, load
from odni_torch.results.archive import read_arrays
from odni_torch.results.exports import read_csv
from odni_torch.results.ownership import HEADER, read_header, sha256

# Returns that are larger on average are not fractions, so they cannot be compounded.
_LARGEST_FRACTION = 0.1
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
    log_returns
        Whether the data were returns, rather than changes in yields or other levels.
    """

    kind = "monitor"
    files = ("indicators.csv", "ranks.csv", "alerts.csv", "periods.csv")

    options: MonitorOptions
    computed: int
    reuse: tuple[str, ...] = ()
    log_returns: bool = True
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

    def market(self) -> pd.Series:
        """The assets' mean return, compounded from 100 and named ``level``, or else summed and named ``sum``."""
        returns = self.indicators.set_index("date")["market_return"].fillna(0)
        if not self.log_returns or returns.abs().mean() > _LARGEST_FRACTION:
            return returns.cumsum().rename("sum")
        return (100 * np.exp(returns.cumsum() - returns.iloc[0])).rename("level")

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in ("indicators", "ranks", "alerts", "periods")}

    def facts(self) -> dict[str, Any]:
        today = self._table.iloc[-1]
        return {
            "date": today["date"],
            "state": self.state,
            "alert": today["alert"],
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
        header = Path(folder) / HEADER
        if (
            read_header(Path(folder))
            and sha256(header) != self._supersedes
            and (earlier := read_history(folder))
        ):
            market = self.history().market
            require_continued(folder, earlier, self.options, market)
            lost = dates_beyond(earlier, market.index)
            require(
                not lost,
                f"the history in {folder} has {count(lost, 'date')} that this result lacks. "
                f"To keep them, pass that folder to monitor as previous. {_START_AFRESH}",
            )
        with super().saving(folder) as stage:
            yield stage

    @classmethod
    def archive_name(cls) -> str:
        return "windows.npz"

    @classmethod
    def from_version_1(cls, folder: Path, header: dict[str, Any]) -> Self:
        table, stored = read_csv(folder / "indicators.csv"), read_arrays(folder / cls.archive_name())
        daily = {name for name, values in stored.items() if values.dtype.kind == "f" and values.ndim == 1}
        if len(stored["fingerprints"]) != len(table) or not {*daily, "market_return", "alert"} <= set(table):
            raise ValueError("indicators.csv and the archive describe different windows")
        # Release 0.1.0 let these options stand where they had no effect.
        used = {"fdr": header["options"]["significant"], "alert_score": header["options"]["floors"]}
        options = MonitorOptions(
            **{name: value for name, value in header["options"].items() if used.get(name, True)}
        )
        if options.method == "odni":
            # It hashed every bit of the returns, so its fingerprints hold on one kind of processor only.
            stored["fingerprints"] = np.full(len(table), layout.UNKNOWN, np.uint64)
        return cls(
            options=options,
            provenance=Provenance.from_version_1(header),
            remarks=tuple(header["notes"]),
            computed=0,
            _table=table,
            _ranks=read_csv(folder / "ranks.csv"),
            _fingerprints=stored["fingerprints"],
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
