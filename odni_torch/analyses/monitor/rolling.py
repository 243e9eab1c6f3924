"""One run of a monitor: keep the dates that are known, measure the rest, and raise the alerts."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.analyses.monitor import layout, scheduling
from odni_torch.analyses.monitor.alerts import with_alerts
from odni_torch.analyses.monitor.history import History, locate
from odni_torch.analyses.monitor.result import CHUNKS, Monitor, dates_since
from odni_torch.analyses.monitor.windows import PRESENT_SHARE, Windows, trailing_sum
from odni_torch.data import Dataset
from odni_torch.data.calendars import LONGEST_GAP
from odni_torch.data.notes import count, label, listing
from odni_torch.errors import require
from odni_torch.execution.stores import ChunkStore
from odni_torch.market import Market, Needs, prepare
from odni_torch.market.usable import CONSTANT
from odni_torch.options.compute import ComputeOptions
from odni_torch.options.dag import MAX_NODES
from odni_torch.options.monitor import MonitorOptions
from odni_torch.options.workers import WorkerOptions
from odni_torch.results import Provenance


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
        self.market = prepare(dataset, Needs(analysis="a monitor"), compute.device, compute.memory)
        _require_measurable(self.market.returns, options)
        self.options, self.compute, self.workers = options, compute, workers
        self.windows = Windows.of(self.market, options)
        self.problems = [*self.market.problems, *_coverage(self.windows)]
        self.mean_return = _mean_return(self.market)
        self.fingerprints = self.windows.fingerprints()
        job = [
            options.measuring(),
            self.windows.assets.tolist(),
            hashlib.sha256(self.fingerprints.data).hexdigest(),
        ]
        self._store = ChunkStore(folder / CHUNKS, job) if folder else None

    def result(self, earlier: History | None = None) -> Monitor:
        """The monitor that continues `earlier`, which must not conflict with this run."""
        dates = self.mean_return.index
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
        stale, aged = self.market.freshness()
        return Monitor(
            options=self.options,
            provenance=Provenance.of(
                replace(self.market.dataset, controls=None), device=self._device if computed else "cpu"
            ),
            problems=(*stale, *problems),
            remarks=(*aged, *self.market.remarks),
            stale=self.market.staleness() is not None,
            computed=computed,
            reuse=tuple(reuse),
            meaning=self.market.meaning,
            _table=layout.in_order(with_alerts(table, self.options), self.options),
            _ranks=history.ranks,
            _fingerprints=history.fingerprints,
        )

    def _continued(self, earlier: History) -> tuple[History, int, list[str]]:
        ends, dates = self.windows.ends, self.mean_return.index
        places = locate(earlier, dates)
        earlier = earlier._replace(fingerprints=self._inferred_fingerprints(earlier, places))
        trusted_from = ends[0] + self._doubtful_windows(earlier, places)
        measured = earlier.fingerprints != layout.UNMEASURED
        beyond = (places < trusted_from) & (measured | (places < ends[0])) | (places == len(dates))
        kept = beyond | np.isin(earlier.fingerprints, self.fingerprints)
        new = ends[~np.isin(ends, places[kept])]
        skipped = np.arange(int(np.nanmax(places)) + 1, ends[0])
        parts = [self._with_stress(layout.taken(earlier, kept), places[kept]), self._measured(new)]
        parts.append(layout.unmeasured(self.options, self.mean_return.iloc[skipped]))
        history = layout.joined(parts, np.r_[places[kept], new, skipped])

        reuse = [f"Took {count(int(kept.sum()), 'date')} from the previous run, and computed {len(new):,}."]
        # The first stored window also changes when the data merely start earlier.
        if len(revised := dates[np.intersect1d(new, places[1:][measured[1:]]).astype(int)]):
            span = f"{label(revised[0])} to {label(revised[-1])}"
            reuse.append(
                f"Revised data changed the windows of {count(len(revised), 'earlier date')}, {span}."
            )
        if len(removed := earlier.table["date"][np.isnan(places)]):
            reuse.append(f"Removed what these data no longer hold: {listing(removed)}.")
        if places[-1] == len(dates):
            reuse.append(f"These data end on {label(dates[-1])}. The later dates are the previous run's.")
        return history, len(new), reuse

    def _inferred_fingerprints(self, earlier: History, places: np.ndarray) -> np.ndarray:
        """Unknown fingerprints become these data's, where no stored market return in their window has changed."""
        inside = np.flatnonzero((places >= 0) & (places < len(self.mean_return)))
        rows = places[inside].astype(int)
        unchanged = np.isclose(
            earlier.market.iloc[inside], self.mean_return.iloc[rows], atol=1e-12, equal_nan=True
        )
        changed = np.zeros(len(self.mean_return), int)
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
        first, edge = self.windows.ends[0], LONGEST_GAP + 1 + self.windows.warm_up
        inside = (places >= edge) & (places < min(first + edge, len(self.mean_return)))
        now = self.mean_return.to_numpy()[places[inside].astype(int)]
        unrevised = np.allclose(earlier.market.to_numpy()[inside], now, equal_nan=True)
        return edge if places[0] < first and unrevised else 0

    def _measured(self, ends: np.ndarray) -> History:
        windows, networks = self.windows, {}
        with_network = ends[windows.have_network(ends)]
        if len(with_network):
            # Workers choose their own devices.
            here = self.workers == WorkerOptions()
            compute = replace(self.compute, device=str(self._device)) if here else self.compute
            networks = scheduling.measure(windows, with_network, compute, self.workers, self._store)
        market = self.mean_return.iloc[ends]
        table = layout.table(
            market, windows.members[ends].sum(1), networks, np.searchsorted(ends, with_network)
        )
        ranks = layout.ranks(self.mean_return.index[with_network], windows.assets, networks, self.options)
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
                    self.windows, ends[lacking].astype(int), self._device, self.market.memory_bytes
                )
                table.loc[lacking, list(found)] = np.column_stack(list(found.values()))
        return history._replace(table=table)

    @property
    def _device(self) -> Any:
        # The Bayesian search never loads torch.
        return "cpu" if self.options.method == "bayes" else self.market.device


def _mean_return(market: Market) -> pd.Series:
    """Each date's mean over the assets. A constant one counts, so that its first move revises no earlier date."""
    constant = [name for name, reason in market.set_aside.items() if reason == CONSTANT]
    names = sorted([*market.returns.columns, *constant], key=str)
    return market.dataset.returns[names].mean(axis=1)


def _require_measurable(table: pd.DataFrame, options: MonitorOptions) -> None:
    rows, assets = table.shape
    require(assets <= MAX_NODES, f"there are {assets:,} assets, and a monitor takes up to {MAX_NODES:,}.")
    require(
        rows >= options.days,
        f"each asset has {count(rows, 'return')}, and a window takes {options.days:,}. Give a longer history, "
        "or a shorter window (--window). To report from a date, use --since rather than --start.",
    )
    require(table.index.is_unique, "two rows have one label. Index the rows by date.")
    if options.since is not None:
        dates_since(table.index, options.since)


def _coverage(windows: Windows) -> list[str]:
    """Refuse a panel that gives no window, and say so when gaps keep many assets out."""
    options, members = windows.options, windows.members[windows.ends]
    rule = f"{PRESENT_SHARE[options.method]:.0%} of a window's {options.days:,} days"
    remedy = "Keep only complete dates (--calendar common), or shorten the window."
    require(members.any(), f"no two assets have returns on {rule}. {remedy}")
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
