"""What `monitor` returns."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from odni_torch.data.notes import count, label
from odni_torch.display import Viewable
from odni_torch.execution.output import staged, versions, write_csv, write_json
from odni_torch.monitoring.alerts import WATCHED, list_alerts
from odni_torch.monitoring.history import FORMAT, History
from odni_torch.options.monitor import MonitorOptions


@dataclass(frozen=True, kw_only=True, eq=False)
class Monitor(Viewable):
    """A network's indicators, day by day.

    Attributes
    ----------
    indicators
        One row per date: ``density``, ``distance``, the method's other indicators, their floors and alerts.
    ranks
        One row per date and asset in that date's network: its order (bayes), or what it sent and received (odni).
    computed
        How many dates this run computed. The others came from the previous run.
    reuse
        Sentences on what the previous run supplied, and on revised data.
    notes
        Sentences on what was left out.
    """

    _view = "monitor"

    indicators: pd.DataFrame = field(repr=False)
    ranks: pd.DataFrame = field(repr=False)
    options: MonitorOptions
    computed: int
    history: History = field(repr=False)
    reuse: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    inputs: tuple[dict[str, Any], ...] = ()

    @property
    def alerts(self) -> pd.DataFrame:
        """One row per alert: date, indicator, value, the limit that it passed, and that day's floor."""
        return list_alerts(self.indicators)

    def summary(self) -> pd.DataFrame:
        """Per indicator: its latest value and limit, its mean beside its floor's, and its days on alert."""
        table, nothing = self.indicators, pd.Series([float("nan")])
        rows = [
            {
                "indicator": name,
                "latest": table[name].iloc[-1],
                "limit": table.get(f"{name}_limit", nothing).iloc[-1],
                "mean": table[name].mean(),
                "mean_floor": table.get(f"{name}_floor", nothing).mean(),
                "alert_days": int(table.get(f"{name}_alert", nothing).sum()),
            }
            for name in WATCHED
            if name in table
        ]
        return pd.DataFrame(rows)

    def finding(self) -> str:
        """In plain words, whether the last date is on alert."""
        alerts, today = self.alerts, self.indicators["date"].iloc[-1]
        if not self.options.floors:
            return "No alerts without noise floors."
        if pd.isna(self.indicators["density"].iloc[-1]):
            return f"No network on {label(today)}, so no alert can be raised."
        if pd.isna(self.indicators["density_limit"].iloc[-1]):
            return (
                f"Too short a history for alerts: {count(self.indicators['density'].count(), 'date')} so far."
            )
        if alerts.empty:
            return f"No alert on any date up to {label(today)}."
        if raised := alerts.loc[alerts["date"] == today, "indicator"].tolist():
            return f"ALERT on {label(today)}: {' and '.join(raised)} unusually high."
        return f"No alert on {label(today)}. The last was on {label(alerts['date'].iloc[-1])}."

    def write(self, folder: Path) -> None:
        """Write the tables, the history and run.json into a folder that is already staged."""
        for name in ("indicators", "ranks", "alerts"):
            write_csv(getattr(self, name), folder / f"{name}.csv")
        self.history.write(folder)
        options = asdict(self.options) | {"window": self.options.days}
        record = {"format": FORMAT, "kind": "monitor", "options": options, "versions": versions()}
        write_json(record | {"inputs": self.inputs, "notes": self.reuse + self.notes}, folder / "run.json")

    def save(self, folder: str | Path) -> None:
        """Write indicators.csv, ranks.csv, alerts.csv, run.json, and the windows.npz that `previous` reads."""
        with staged(folder, keep=[source["path"] for source in self.inputs]) as stage:
            self.write(stage)
