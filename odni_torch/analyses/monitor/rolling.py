"""`monitor`: keep the dates that are known, measure the rest, and raise the alerts."""

import hashlib
import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from odni_torch.analyses.monitor import layout, spread
from odni_torch.analyses.monitor.alerts import with_alerts
from odni_torch.analyses.monitor.history import History, conflict, locate
from odni_torch.analyses.monitor.result import Monitor, dates_since, read_history
from odni_torch.analyses.monitor.windows import PRESENT_SHARE, Windows, trailing_sum
from odni_torch.data import Dataset
from odni_torch.data.calendars import LONGEST_GAP
from odni_torch.data.dataset import as_dataset
from odni_torch.data.frames import require_returns
from odni_torch.data.notes import count, label, listing
from odni_torch.errors import InputError, listed, require
from odni_torch.execution.stores import ChunkStore
from odni_torch.execution.verbs import verb
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.dag import MAX_NODES
from odni_torch.options.monitor import MonitorOptions
from odni_torch.options.workers import WorkerOptions
from odni_torch.results import Provenance


@verb(MonitorOptions)
def monitor(
    returns: Any,
    *,
    previous: Monitor | str | Path | None = None,
    method: Literal["odni", "bayes"] = MonitorOptions.method,
    window: int | None = MonitorOptions.window,
    since: Any = MonitorOptions.since,
    floors: bool = MonitorOptions.floors,
    alert_score: float = MonitorOptions.alert_score,
    seed: int = MonitorOptions.seed,
    tail: float = MonitorOptions.tail,
    lag: int = MonitorOptions.lag,
    pairwise: bool | None = MonitorOptions.pairwise,
    significant: bool = MonitorOptions.significant,
    fdr: float = MonitorOptions.fdr,
    ess: float = MonitorOptions.ess,
    max_parents: int = MonitorOptions.max_parents,
    arc_penalty: float | None = MonitorOptions.arc_penalty,
    effort: float = MonitorOptions.effort,
    graphs: int = MonitorOptions.graphs,
    device: Any = "auto",
    memory: Any = None,
    workers: int | WorkerOptions | None = None,
    progress: bool | None = None,
) -> Monitor:
    """Follow a market's stress on a rolling window, and raise an alert when it is unusual.

    Parameters
    ----------
    previous
        An earlier result, or the folder that it was saved in. If it has these options and this market, all its
        dates are kept, and only new and revised ones are computed.

    Returns
    -------
    Monitor
        `state` is the last date's, `periods` lists the runs of alerts, and `indicators` has a row per date.

    Examples
    --------
    >>> result = odni.monitor(odni.load_indices(), window=250)
    >>> on_alert = result.indicators.query("alert")[["date", "breadth", "triggered_share"]]
    """
    options = MonitorOptions.among(locals())
    run = Run(
        as_dataset(returns), options, ComputeOptions(device=device, memory=memory), WorkerOptions.of(workers)
    )
    require(
        isinstance(previous, Monitor | str | Path | None),
        f"previous is a {type(previous).__name__}. Give an earlier Monitor, or the folder that it was saved in.",
    )
    if previous is None:
        return run.result()
    try:
        earlier = previous.history() if isinstance(previous, Monitor) else read_history(previous)
    except InputError as error:
        result = run.result()
        return replace(result, problems=(f"Every date was computed again: {error}", *result.problems))
    if earlier and (reason := conflict(earlier, options, run.market)):
        return replace(run.result(), reuse=(f"Every date was computed, since the previous run {reason}.",))
    return run.result(earlier)


class Run:
    """Checked data and options, ready to be measured. With `folder`, finished work waits there until it is saved."""

    def __init__(
        self,
        dataset: Dataset,
        options: MonitorOptions,
        compute: ComputeOptions,
        workers: WorkerOptions,
        folder: Path | None = None,
    ) -> None:
        require(
            options.method == "odni" or compute.device in ("auto", "cpu"),
            f"device is {compute.device}, and method bayes runs on CPUs. Leave device out, or use workers.",
        )
        where = listed([each["path"] for each in dataset.inputs], 3) or "returns"
        _require_usable(dataset, options, where)
        self.dataset, self.options, self.compute, self.workers = dataset, options, compute, workers
        self.windows = Windows.of(dataset.returns, options)
        self.problems = _coverage(self.windows, where) + _frozen(dataset.returns)
        self.market = dataset.returns[self.windows.assets].mean(axis=1)
        self.fingerprints = self.windows.fingerprints()
        job = [
            options.measuring(),
            self.windows.assets.tolist(),
            hashlib.sha256(self.fingerprints.data).hexdigest(),
        ]
        self._store = ChunkStore(folder / ".chunks", job) if folder else None

    def result(self, earlier: History | None = None) -> Monitor:
        """The monitor that continues `earlier`, which must not conflict with this run."""
        dates = self.market.index
        reuse: list[str] = []
        if earlier is None:
            history, computed = self._measured(self.windows.ends), len(self.windows.ends)
        else:
            history, computed, reuse = self._continued(layout.relabelled(earlier, dates, self.windows.assets))
        table, problems = history.table, list(self.problems)
        if unconverged := int(np.count_nonzero(table.get("unconverged", 0) > 0)):
            problems.append(
                f"Some fits did not converge on {count(unconverged, 'date')}; see column unconverged."
            )
        if unmeasured := int((history.fingerprints == layout.UNMEASURED).sum()):
            problems.append(
                f"No window covers {count(unmeasured, 'date')} after the previous run. Give a longer history."
            )
        return Monitor(
            options=self.options,
            provenance=Provenance.of(self.dataset, device=self._device if computed else "cpu"),
            problems=tuple(problems),
            computed=computed,
            reuse=tuple(reuse),
            log_returns=self.dataset.kind in ("prices", "returns"),
            _table=layout.in_order(with_alerts(table, self.options), self.options),
            _ranks=history.ranks,
            _fingerprints=history.fingerprints,
        )

    def clear(self) -> None:
        """Remove the work that waited in the folder, once the result is saved."""
        # What a killed run left goes too: tomorrow's data make another job, which would never take it up.
        if self._store:
            shutil.rmtree(self._store.folder.parent, ignore_errors=True)

    def _continued(self, earlier: History) -> tuple[History, int, list[str]]:
        ends, dates, places = self.windows.ends, self.market.index, locate(earlier, self.market.index)
        earlier = earlier._replace(fingerprints=self._inferred_fingerprints(earlier, places))
        trusted_from = ends[0] + self._doubtful_windows(earlier, places)
        measured = earlier.fingerprints != layout.UNMEASURED
        beyond = (places < trusted_from) & (measured | (places < ends[0])) | (places == len(dates))
        kept = beyond | np.isin(earlier.fingerprints, self.fingerprints)
        new = ends[~np.isin(ends, places[kept])]
        skipped = np.arange(int(np.nanmax(places)) + 1, ends[0])
        parts = [self._with_stress(layout.taken(earlier, kept), places[kept]), self._measured(new)]
        parts.append(layout.unmeasured(self.options, self.market.iloc[skipped]))
        history = layout.joined(parts, np.r_[places[kept], new, skipped])

        reuse = [f"Took {count(int(kept.sum()), 'date')} from the previous run, and computed {len(new):,}."]
        # The first stored window also changes when the data merely start earlier.
        if len(revised := dates[np.intersect1d(new, places[1:][measured[1:]]).astype(int)]):
            span = f"{label(revised[0])} to {label(revised[-1])}"
            reuse.append(
                f"Revised data changed the windows of {count(len(revised), 'earlier date')}, {span}."
            )
            if "alert_possible" not in earlier.table:
                reuse.append("A file that release 0.1.0 read in another way counts as revised too.")
        if len(removed := earlier.table["date"][np.isnan(places)]):
            reuse.append(f"Removed what these data no longer hold: {listing(removed)}.")
        if places[-1] == len(dates):
            reuse.append(f"These data end on {label(dates[-1])}. The later dates are the previous run's.")
        return history, len(new), reuse

    def _inferred_fingerprints(self, earlier: History, places: np.ndarray) -> np.ndarray:
        """Unknown fingerprints become these data's, where no stored market return in their window has changed."""
        inside = np.flatnonzero((places >= 0) & (places < len(self.market)))
        rows = places[inside].astype(int)
        unchanged = np.isclose(
            earlier.market.iloc[inside], self.market.iloc[rows], atol=1e-12, equal_nan=True
        )
        changed = np.zeros(len(self.market), int)
        changed[rows[0] : rows[-1]] = True  # a date among the stored ones that they lack
        after_removed = np.diff(inside, prepend=inside[0]) > 1
        changed[rows] = ~unchanged | after_removed
        in_changed_window = trailing_sum(changed, self.options.days + 1)[rows] > 0
        first, fingerprints = self.windows.ends[0], earlier.fingerprints.copy()
        adopted = (fingerprints[inside] == layout.UNKNOWN) & (rows >= first) & ~in_changed_window
        fingerprints[inside[adopted]] = self.fingerprints[rows[adopted] - first]
        return fingerprints

    def _doubtful_windows(self, earlier: History, places: np.ndarray) -> int:
        """How many of the first windows the history knows better, since a shorter download lacks earlier prices."""
        first, edge = self.windows.ends[0], LONGEST_GAP + 1
        inside = (places >= edge) & (places < min(first + edge, len(self.market)))
        now = self.market.to_numpy()[places[inside].astype(int)]
        unrevised = np.allclose(earlier.market.to_numpy()[inside], now, equal_nan=True)
        return edge if places[0] < first and unrevised else 0

    def _measured(self, ends: np.ndarray) -> History:
        windows, networks = self.windows, {}
        with_network = ends[windows.have_network(ends)]
        if len(with_network):
            # Workers choose their own devices.
            here = self.workers == WorkerOptions()
            compute = replace(self.compute, device=str(self._device)) if here else self.compute
            networks = spread.measure(windows, with_network, compute, self.workers, self._store)
        market = self.market.iloc[ends]
        table = layout.table(
            market, windows.members[ends].sum(1), networks, np.searchsorted(ends, with_network)
        )
        ranks = layout.ranks(self.market.index[with_network], windows.assets, networks, self.options)
        fingerprints = self.fingerprints[ends - windows.ends[0]]
        return self._with_stress(History(self.options, table, ranks, fingerprints), ends)

    def _with_stress(self, history: History, ends: np.ndarray) -> History:
        """Add the market-wide indicators to the dates that lack them, where the data hold their window."""
        table = history.table.reindex(
            columns=history.table.columns.union(layout.measured(self.options), sort=False)
        )
        if self.options.method == "odni":
            lacking = (table["breadth"].isna() & (table["assets"] > 0)).to_numpy() & np.isin(
                ends, self.windows.ends
            )
            if lacking.any():
                from odni_torch.analyses.monitor import stress

                found = stress.measure(
                    self.windows, ends[lacking].astype(int), self._device, self.compute.memory
                )
                table.loc[lacking, list(found)] = np.column_stack(list(found.values()))
        return history._replace(table=table)

    @cached_property
    def _device(self) -> Any:
        # torch loads only once there is work for it.
        if self.options.method == "bayes":
            return "cpu"
        from odni_torch.execution.devices import resolve_device

        return resolve_device(self.compute.device)


def _require_usable(dataset: Dataset, options: MonitorOptions, where: str) -> None:
    table = dataset.returns
    rows, assets = table.shape
    require(
        2 <= assets <= MAX_NODES, f"{where}: {count(assets, 'asset')}. A monitor takes 2 to {MAX_NODES:,}."
    )
    require(
        rows >= options.days,
        f"{where}: {count(rows, 'return')} an asset, and a window takes {options.days:,}. Give a longer history, "
        "or a shorter window (--window). To report from a date, use --since rather than --start.",
    )
    require(table.index.is_unique, f"{where}: two rows have one label. Index the rows by date.")
    if dataset.kind != "levels":
        require_returns(table)
    if options.since is not None:
        dates_since(table.index, options.since)


def _coverage(windows: Windows, where: str) -> list[str]:
    """Refuse a panel that gives no window, and say so when gaps keep many assets out."""
    options, members = windows.options, windows.members[windows.ends]
    rule = f"{PRESENT_SHARE[options.method]:.0%} of a window's {options.days:,} days"
    remedy = "Keep only complete dates (--calendar common), or shorten the window."
    require(members.any(), f"{where}: no two assets have returns on {rule}. {remedy}")
    trading = ~np.isnan(windows.values[windows.ends])
    notes = []
    if empty := int((~members.any(1)).sum()):
        notes.append(
            f"No indicators on {count(empty, 'date')}: fewer than two assets have returns on {rule}."
        )
    if (absent := (trading & ~members).sum() / trading.sum()) > 0.2:
        notes.append(
            f"On average {absent:.0%} of the traded assets are left out, for want of {rule}. {remedy}"
        )
    return notes


def _frozen(returns: pd.DataFrame) -> list[str]:
    names = returns.columns[(returns.max() == returns.min()) & (returns.count() > 1)]
    return [f"These series never change, and carry no information: {listing(names)}."] * bool(len(names))
