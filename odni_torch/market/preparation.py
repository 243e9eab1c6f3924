"""`prepare`: a dataset made into the market that every verb analyses."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from odni_torch.data import Dataset
from odni_torch.data.names import locate
from odni_torch.data.notes import count, label, listing
from odni_torch.errors import require
from odni_torch.market import usable
from odni_torch.market.clock import Clock
from odni_torch.market.controls import aligned
from odni_torch.market.hours import Hours, trading_hours
from odni_torch.market.meaning import Meaning
from odni_torch.market.reasons import Reason, describe
from odni_torch.market.usable import Needs
from odni_torch.results import Provenance

if TYPE_CHECKING:
    import torch

    from odni_torch.core.timing import Timing

MAX_ASSETS = 20_000
_DOUBTS_EXPLAINED = 5


class _Placement:
    """The device and its working memory, chosen once and on first use: some results need no torch at all."""

    def __init__(self, device: Any, memory: str | int | None) -> None:
        self._asked, self._memory = device, memory

    @cached_property
    def device(self) -> "torch.device":
        from odni_torch.execution.devices import resolve_device

        return resolve_device(self._asked)

    @cached_property
    def memory_bytes(self) -> int:
        from odni_torch.execution.devices import memory_budget

        return memory_budget(self.device, self._memory)


@dataclass(frozen=True, kw_only=True, eq=False)
class Market:
    """The usable series of a dataset, with all that an analysis may know about them.

    Attributes
    ----------
    dataset
        What was given, with every series.
    returns
        The usable series, in the dataset's own units.
    meaning
        What those numbers are.
    clock
        What a row spans, and its session and slot.
    set_aside
        Why each other series was left out.
    controls, hours
        The control series on the same rows, and the assets' trading hours, if the analysis uses them.
    """

    dataset: Dataset
    needs: Needs
    returns: pd.DataFrame
    meaning: Meaning
    clock: Clock
    set_aside: dict[Hashable, Reason]
    controls: pd.DataFrame | None = None
    hours: Hours | None = None
    _placement: _Placement

    @property
    def device(self) -> "torch.device":
        return self._placement.device

    @property
    def memory_bytes(self) -> int:
        """The working memory that an analysis may take on the device."""
        return self._placement.memory_bytes

    @cached_property
    def y(self) -> "torch.Tensor":
        """`returns` on the device, ``[time, asset]``. On a CPU it shares the table's memory, so only read it."""
        import torch

        return torch.from_dlpack(np.asfortranarray(self.returns.to_numpy())).to(self.device)

    @property
    def provenance(self) -> Provenance:
        return Provenance.of(replace(self.dataset, controls=self.controls), device=self.device)

    @property
    def problems(self) -> tuple[str, ...]:
        """What a result must warn of: the series that were left out, and any context that went unused."""
        set_aside = (f"Set aside: {describe(self.set_aside)}.",) if self.set_aside else ()
        return (*set_aside, *self.unused)

    @property
    def unused(self) -> tuple[str, ...]:
        """A sentence on the controls or closing times that were given, and that the analysis has no use for."""
        unused = []
        if self.dataset.controls is not None and not self.needs.controls:
            unused.append("controls")
        if self.dataset.closes is not None and not self.needs.closes:
            unused.append("closing times")
        return tuple(f"The {what} are not used: {self.needs.analysis} takes none." for what in unused)

    @property
    def remarks(self) -> tuple[str, ...]:
        """What a result must say of how the numbers were taken."""
        return (*self.meaning.remarks, *filter(None, [self.dataset.unit_doubt]))

    @property
    def stopped(self) -> dict[Hashable, Reason]:
        """The usable series that no longer trade at the end of the data."""
        return usable.stopped(self.returns)

    def trading(self, rows: np.ndarray) -> np.ndarray:
        """``[row, asset]``: whether each series had not `stopped` as of each of these row positions."""
        is_absent, is_frozen = usable.stopped_on(self.returns.to_numpy(), rows)
        return ~(is_absent | is_frozen)

    @property
    def loss_doubts(self) -> dict[Hashable, str]:
        """The usable series whose losses cannot be trusted, each with a sentence that names the remedy."""
        return {name: doubt for name, doubt in self.dataset.loss_doubts.items() if name in self.returns}

    def require_sound_losses(self, held: Iterable[Hashable] = ()) -> None:
        """Refuse to give losses if a `held` asset's are in doubt, or if every series' are."""
        doubts = self.loss_doubts
        names = doubts if len(doubts) == self.returns.shape[1] else [name for name in held if name in doubts]
        require(not names, self.explain_doubts(names))

    def explain_doubts(self, names: Iterable[Hashable]) -> str:
        """Why the first few of these series are in doubt. A remedy that they share is given once."""
        doubts = self.loss_doubts
        distinct = list(dict.fromkeys(doubts[name] for name in names if name in doubts))
        causes_by_remedy: dict[str, list[str]] = {}
        for doubt in distinct[:_DOUBTS_EXPLAINED]:
            cause, stop, remedy = doubt.rpartition(". ")
            causes_by_remedy.setdefault(remedy, []).append(cause + stop)
        return " ".join("".join(causes) + remedy for remedy, causes in causes_by_remedy.items())

    def staleness(self, now: pd.Timestamp | None = None) -> str | None:
        """A sentence if the data do not describe `now`: the feed has frozen, or newer rows should exist.

        By default `now` is today, or the earlier date on which the user asked the data to end.
        """
        return self._frozen_feed() or self._overdue(now)

    def freshness(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The problems and the remarks that a result about the last date must add, on stale data and frozen series.

        A table in memory is often cut short on purpose, to look at a past day, so its age is only remarked on.
        """
        if feed := self._frozen_feed():
            return (feed,), ()
        names = usable.just_frozen(self.returns)
        frozen = (f"These prices have stopped changing, which is no sign of calm: {listing(names)}.",)
        problems, overdue = frozen * bool(len(names)), tuple(filter(None, [self._overdue(None)]))
        return (problems + overdue, ()) if self.dataset.inputs else (problems, overdue)

    def _frozen_feed(self) -> str | None:
        dates, repeated = self.clock.dates, self.dataset.repeated_dates
        later = (
            repeated[repeated > dates[-1]]
            if len(repeated) and dates.is_monotonic_increasing
            else repeated[:0]
        )
        if isinstance(later, pd.DatetimeIndex) and not self.clock.is_intraday and dates.day_of_week.max() < 5:
            later = later[later.day_of_week < 5]  # a filled weekend is no frozen feed
        if len(later):
            return (
                f"The data are stale: no price has changed since {label(dates[-1])}, though the rows go on "
                f"to {label(later[-1])}. The figures are those of {label(dates[-1])}. Check the feed."
            )
        names = usable.just_frozen(self.returns)
        if 2 * len(names) > self.returns.iloc[-1].count():
            return (
                f"The data are stale: most prices have stopped changing ({listing(names)}). Check the feed."
            )
        return None

    def _overdue(self, now: pd.Timestamp | None) -> str | None:
        end = self.dataset.reading and self.dataset.reading.end
        if now is None and end:
            now = min(pd.Timestamp(end).tz_localize(None), pd.Timestamp.now())
        if (days := self.clock.days_overdue(now)) is None:
            return None
        return (
            f"The data are stale: they end on {label(self.clock.dates[-1])}, {count(days, 'day')} ago, "
            "so the figures are for the past. Update them for today's."
        )

    def timing(self, lags: tuple[int, ...]) -> "Timing":
        """The clock and the trading hours as tensors, for a test at these lags."""
        import torch

        from odni_torch.core.timing import Timing

        closes_earlier = None if self.hours is None else self.hours.earlier()
        session, earlier, slots = (
            None if part is None else torch.tensor(part, device=self.device)
            for part in (self.clock.sessions, closes_earlier, self.clock.slots)
        )
        return Timing(lags, session=session, earlier=earlier, slots=slots)

    def positions(self, names: Iterable[Hashable] | None, what: str) -> np.ndarray:
        """Ascending positions of the assets `names`, or of all, less any that were set aside."""
        if names is None:
            return np.arange(self.returns.shape[1])
        wanted = [name for name in names if name not in self.set_aside]
        require(wanted, f"every one of the {what} was set aside: {describe(self.set_aside)}.")
        return np.unique(locate(self.returns.columns, wanted, what))


def prepare(dataset: Dataset, needs: Needs, device: Any = "auto", memory: str | int | None = None) -> Market:
    """Check what `as_dataset` gave against an analysis' `needs`, and set aside the series that fall short."""
    table = dataset.returns
    _require_size(table, needs)
    market = Market(
        dataset=dataset,
        needs=needs,
        returns=table,
        meaning=Meaning.of(dataset),
        clock=Clock(table.index, dataset.cross_sessions),
        set_aside={},
        _placement=_Placement(device, memory),
    )
    events = None
    if needs.tails and needs.tail_events:
        events = usable.count_tail_events(market.y, needs.tails, needs.adaptive, market.memory_bytes)
    if set_aside := usable.unusable(table, needs, events):
        table = table.loc[:, ~table.columns.isin(list(set_aside))]
    fewest = (
        "two usable assets remain" if needs.assets == 2 else f"{count(needs.assets, 'usable asset')} remain"
    )
    require(table.shape[1] >= needs.assets, f"fewer than {fewest}: {describe(set_aside)}.")

    hours = controls = None
    if needs.closes and dataset.closes is not None:
        hours = trading_hours(dataset.closes, table.columns, table.index, dataset.reading)
    if needs.controls and dataset.controls is not None:
        controls = aligned(dataset.controls, table.index)
    return replace(market, returns=table, set_aside=set_aside, hours=hours, controls=controls)


def _require_size(table: pd.DataFrame, needs: Needs) -> None:
    rows, assets = table.shape
    fewest = "two assets" if needs.assets == 2 else count(needs.assets, "asset")
    require(
        assets >= needs.assets,
        f"{needs.analysis} needs at least {fewest}, and the data have {count(assets, 'asset')}. Give more series.",
    )
    require(
        assets <= MAX_ASSETS, f"{assets:,} columns is past the limit of {MAX_ASSETS:,} assets. Rows are days."
    )
    require(rows, "the table has no rows. Give a row per date and a column per series.")
    require(
        rows >= needs.rows,
        f"{rows} rows are too few: {needs.tail_events} tail events per asset need {needs.rows}. "
        "Give more rows, or a larger tail.",
    )
