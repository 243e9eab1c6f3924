"""What every verb analyses: returns, with all else that is known about them."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from odni_torch.data.calendars import repeated_rows
from odni_torch.data.frames import as_numbers
from odni_torch.data.health import report_repeated
from odni_torch.data.kinds import doubt_unit, without_crsp_codes
from odni_torch.data.labels import Label, label_of, labelled
from odni_torch.data.names import locate
from odni_torch.data.notes import Notes
from odni_torch.data.offsets import describe_offsets, find_offsets
from odni_torch.errors import require
from odni_torch.options.reading import Kind, ReadOptions

Closes: TypeAlias = str | Path | Mapping[Hashable, str] | pd.DataFrame
_DECLARE_UNIT = (
    "It is taken as a fraction. If 1 means 1%, pass the table through to_returns with kind='percent'; "
    "if not, with kind='returns'."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dataset:
    """Returns, with an account of where they came from. Every verb takes one in place of a table.

    Attributes
    ----------
    returns
        The returns on the chosen calendar, without the series that have no value at all.
    table
        The values as they were given, a row per date and a column per asset. Percentages are fractions.
    kind
        What `table` holds: "prices", whose `returns` are log returns; "log_returns"; "returns", which are simple
        ones; "levels", whose `returns` are differences in the file's units; or "values", taken as they are.
    kind_assumed
        Whether nobody said if the returns are simple or log returns. They are then taken as simple.
    repeated_dates
        The rows on which no price changed. They are no trading days, and are not in `returns`.
    loss_doubts
        For each series whose losses cannot be trusted, a sentence with the cause and the remedy.
    failures
        For each series whose price dropped to 0 for good, that date, without a time zone.
    inverted
        The series that were turned over on reading, or None for a table that does not come from files.
    controls
        Series that links must beat as well as volatility.
    closes
        The assets' trading hours.
    cross_sessions
        Whether lags of intraday data reach across session breaks.
    notes
        Sentences on how each file was read, what was set aside and what deserves a look.
    warnings
        Those of the notes that bear on a result.
    doubts
        Why every analysis refuses the dataset, with the options that settle it. Usually empty.
    health
        A row per series: its span, gaps, flat runs, faults and findings.
    inputs
        The path, sha256 and bytes of each file.
    reading
        The options that the files were read with.
    checked
        Whether `as_dataset` has looked for series whose dates are a row apart.
    """

    returns: pd.DataFrame
    table: pd.DataFrame
    kind: Kind = "returns"
    kind_assumed: bool = False
    repeated_dates: pd.Index = field(default_factory=lambda: pd.Index([]))
    loss_doubts: dict[Hashable, str] = field(default_factory=dict)
    failures: dict[Hashable, pd.Timestamp] = field(default_factory=dict)
    inverted: tuple[str, ...] | None = None
    controls: pd.DataFrame | None = None
    closes: Closes | None = None
    cross_sessions: bool = False
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    health: pd.DataFrame | None = None
    inputs: list[dict[str, Any]] = field(default_factory=list)
    reading: ReadOptions | None = None
    checked: bool = False

    @property
    def log_returns(self) -> bool:
        """Whether `returns` are log returns."""
        return self.kind in ("prices", "log_returns")

    @property
    def unit_doubt(self) -> str | None:
        """A sentence if this is a bare table in memory whose returns may be percentages.

        A table with values below -1 holds no fractions, and is analysed in its own units.
        """
        if not self.kind_assumed or self.inverted is not None or (self.returns < -1).any(axis=None):
            return None
        return doubt_unit(self.returns, as_percent=False, remedy=_DECLARE_UNIT)

    def __repr__(self) -> str:
        rows, assets = self.returns.shape
        return f"Dataset({assets:,} assets, {rows:,} rows of returns)"


def as_dataset(
    data: Any,
    *,
    controls: Any = None,
    closes: Closes | None = None,
    cross_sessions: bool = False,
    unsure: Kind = "returns",
) -> Dataset:
    """Check what a verb was given. The keywords override a dataset's own.

    `controls` is a table, or the names of columns of the returns, which then leave them. A dataset from files
    is refused if it has `doubts` or dates that are a row apart; a table in memory warns of such dates.
    `unsure` is the kind of a table that does not remember its own.
    """
    notes = Notes()
    if isinstance(data, Dataset):
        confirmed = list(data.reading.shifts()) if data.reading else []
        data = replace(data, returns=as_numbers(data.returns, "returns"))
    else:
        table = as_numbers(data, "returns")
        remembered = label_of(data, table)
        if remembered.kind is None and unsure != "returns":
            remembered = replace(remembered, kind=unsure)
        data, confirmed = _of_table(table, remembered, notes), remembered.dated
    if data.kind in ("levels", "values"):
        labelled(data.returns, Label(data.kind))
    require(not data.doubts, " ".join(data.doubts))
    if not data.checked and (offset := doubt_dates(data, confirmed)):
        require(data.reading is None, offset)
        notes.warn(offset)
    # The verb and its decorator lie between here and the caller.
    notes.issue(depth=3)
    returns = data.returns
    if isinstance(controls, str | list | tuple):
        names = [controls] if isinstance(controls, str) else controls
        controls = returns.iloc[:, locate(returns.columns, names, "controls")]
        returns = returns.drop(columns=controls.columns)
    return replace(
        data,
        returns=returns,
        controls=data.controls if controls is None else as_numbers(controls, "controls"),
        closes=data.closes if closes is None else closes,
        cross_sessions=cross_sessions or data.cross_sessions,
        notes=data.notes + notes.sentences,
        warnings=data.warnings + notes.warnings,
        checked=True,
    )


def doubt_dates(dataset: Dataset, confirmed: Collection[str]) -> str | None:
    """A sentence on the series whose dates seem a row apart, if there are any that nobody has `confirmed`."""
    offsets = find_offsets(dataset.returns, confirmed)
    from_files = dataset.reading is not None
    return describe_offsets(offsets, dataset.returns.index, from_files=from_files) if offsets else None


def _of_table(table: pd.DataFrame, remembered: Label, notes: Notes) -> Dataset:
    """The dataset of a table of returns in memory, with what it `remembered` of the rows that it still has."""
    kind, index = remembered.kind or "returns", table.index
    if remembered.kind is None:
        table = without_crsp_codes(table, notes)
    repeated = repeated_rows(table, "values" if kind == "values" else "returns")
    report_repeated(index[repeated], notes)
    return Dataset(
        returns=table[~repeated] if repeated.any() else table,
        table=table,
        kind=kind,
        kind_assumed=remembered.kind is None,
        repeated_dates=index[repeated].union(remembered.repeated_within(index)),
        loss_doubts=remembered.doubts_within(table),
        failures=remembered.failures(table),
        inverted=None if remembered.inverted is None else tuple(remembered.inverted),
    )
