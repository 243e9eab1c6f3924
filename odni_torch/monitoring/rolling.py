"""`monitor`: reuse the windows that are known, measure the rest, and lay out the tables."""

import hashlib
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.frames import as_numbers, require_returns
from odni_torch.data.notes import count, label
from odni_torch.errors import OdniWarning, require
from odni_torch.execution.stores import Arrays, ChunkStore
from odni_torch.monitoring.alerts import with_alerts
from odni_torch.monitoring.history import History, read_history
from odni_torch.monitoring.result import Monitor
from odni_torch.monitoring.spread import measure
from odni_torch.monitoring.windows import PRESENT_SHARE, Windows
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.config import from_keywords, take_keywords
from odni_torch.options.dag import MAX_NODES
from odni_torch.options.monitor import MonitorOptions
from odni_torch.options.workers import WorkerOptions


def monitor(returns: Any, *, previous: Monitor | str | Path | None = None, **options: Any) -> Monitor:
    """Learn a network on each rolling window of `returns`, and follow its indicators.

    Parameters
    ----------
    returns
        DataFrame or array with a row per date and a column per asset. NaN is missing.
    previous
        An earlier result, or the folder that it was saved in. Days whose data and options are unchanged are
        taken from it.
    **options
        The fields of `MonitorOptions`, such as method and window; of `ComputeOptions`; and of `WorkerOptions`.
    """
    compute, workers = take_keywords(ComputeOptions, options), take_keywords(WorkerOptions, options)
    return run_monitor(returns, from_keywords(MonitorOptions, options), compute, workers, previous)


def run_monitor(
    returns: Any,
    options: MonitorOptions,
    compute: ComputeOptions,
    workers: WorkerOptions | None = None,
    previous: Monitor | str | Path | None = None,
    out: Path | None = None,
    inputs: list[dict[str, Any]] | None = None,
) -> Monitor:
    """`monitor` with its options built. With `out`, save there, and keep finished chunks there until then."""
    where = ", ".join(str(source["path"]) for source in (inputs or [])[:3]) or "returns"
    table = _checked(returns, options, where)
    windows = Windows.of(table, options)
    notes = _coverage(windows, where)
    history, dates = History.blank(windows), table.index[windows.ends]
    known, reuse = _reuse(history, previous, dates)
    digest = hashlib.sha256(history.fingerprints.tobytes()).hexdigest()
    job = [history.settings, history.assets.tolist(), digest]
    store = ChunkStore(out / ".chunks", job) if out else None
    if not known.all():
        history.put(~known, measure(windows, windows.ends[~known], compute, workers, store))
    if unconverged := int(np.count_nonzero(history.measured.get("unconverged", 0) > 0)):
        notes.append(f"Some fits did not converge on {count(unconverged, 'date')}; see column unconverged.")
    for note in notes:
        warnings.warn(note, OdniWarning, stacklevel=3)
    result = Monitor(
        indicators=with_alerts(_indicators(table, windows, history.measured), options),
        ranks=_ranks(dates, windows, history.measured),
        options=options,
        computed=int((~known).sum()),
        history=history,
        reuse=tuple(reuse),
        notes=tuple(notes),
        inputs=tuple(inputs or [{"path": where, "sha256": digest, "bytes": table.size * 8}]),
    )
    if out and store:
        result.save(out)
        store.clear()
    return result


def _checked(returns: Any, options: MonitorOptions, where: str) -> pd.DataFrame:
    table = as_numbers(returns, where)
    rows, assets = table.shape
    require(
        2 <= assets <= MAX_NODES, f"{where}: {count(assets, 'asset')}. A monitor takes 2 to {MAX_NODES:,}."
    )
    require(
        rows >= options.days,
        f"{where}: {count(rows, 'return')} an asset, and a window takes {options.days:,}. "
        "Give a longer history, or a shorter window (--window).",
    )
    require(table.index.is_unique, f"{where}: two rows have one label. Index the rows by date.")
    require_returns(table)
    return table


def _coverage(windows: Windows, where: str) -> list[str]:
    """Refuse a panel that gives no network, and say so when gaps keep many assets out."""
    options, members = windows.options, windows.members[windows.ends]
    rule = f"{PRESENT_SHARE[options.method]:.0%} of a window's {options.days:,} days"
    remedy = "Keep only complete dates (--calendar common), or shorten the window."
    require(members.any(), f"{where}: no two assets have returns on {rule}. {remedy}")
    trading = ~np.isnan(windows.values[windows.ends])
    notes = []
    if empty := int((~members.any(1)).sum()):
        notes.append(f"No network on {count(empty, 'date')}: fewer than two assets have returns on {rule}.")
    if (absent := (trading & ~members).sum() / trading.sum()) > 0.2:
        notes.append(
            f"On average {absent:.0%} of the traded assets are left out, for want of {rule}. {remedy}"
        )
    return notes


def _reuse(
    history: History, previous: Monitor | str | Path | None, dates: pd.Index
) -> tuple[np.ndarray, list[str]]:
    """Fill `history` from the previous run; give the windows that it covered, and what to tell the user."""
    none = np.zeros(len(dates), dtype=bool)
    earlier = (
        previous.history if isinstance(previous, Monitor) else read_history(previous) if previous else None
    )
    if earlier is None:
        return none, []
    if earlier.settings != history.settings:
        return none, ["The previous run had other options or another version, so every date was computed."]
    known = history.take_over(earlier)
    notes = [
        f"Took {count(int(known.sum()), 'date')} from the previous run, and computed {(~known).sum():,}."
    ]
    if len(revised := dates[~known & np.isin(history.stamps, earlier.stamps)]):
        span = f"{label(revised[0])} to {label(revised[-1])}"
        notes.append(f"Revised data changed the windows of {count(len(revised), 'earlier date')}, {span}.")
    return known, notes


def _indicators(table: pd.DataFrame, windows: Windows, measured: Arrays) -> pd.DataFrame:
    ends = windows.ends
    daily = {name: values for name, values in measured.items() if values.ndim == 1}
    front = {
        "date": table.index[ends],
        "assets": windows.members[ends].sum(1),
        "density": None,
        "distance": None,
    }
    market = {"market_return": table[windows.assets].iloc[ends].mean(axis=1).to_numpy()}
    return pd.DataFrame(front | daily | market)


def _ranks(dates: pd.Index, windows: Windows, measured: Arrays) -> pd.DataFrame:
    by_asset = {name: values for name, values in measured.items() if values.ndim == 2}
    for name, role in (("sent", "sender"), ("received", "receiver")):
        if name in by_asset:
            # Rounded, so that twins tie however their sums were batched.
            ranks = pd.DataFrame(by_asset[name].round(6)).rank(axis=1, method="min", ascending=False)
            by_asset[f"{role}_rank"] = ranks.fillna(0).to_numpy(int)
    row, asset = np.nonzero(windows.members[windows.ends])
    columns = {name: values[row, asset] for name, values in by_asset.items()}
    return pd.DataFrame({"date": dates[row], "asset": windows.assets[asset], **columns})
