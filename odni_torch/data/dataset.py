"""What every verb analyses: returns, with all else that is known about them."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from odni_torch.data.frames import REMEMBERED, as_numbers
from odni_torch.data.kinds import without_crsp_codes
from odni_torch.data.names import locate
from odni_torch.data.notes import Notes
from odni_torch.data.offsets import describe_offsets, find_offsets
from odni_torch.errors import require
from odni_torch.options.reading import Kind, ReadOptions

Closes: TypeAlias = str | Path | Mapping[Hashable, str] | pd.DataFrame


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
        What `table` holds: "prices", whose `returns` are log returns; "returns"; "levels", whose `returns`
        are differences in the file's units; or "values", which are taken as they are.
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

    def __repr__(self) -> str:
        rows, assets = self.returns.shape
        return f"Dataset({assets:,} assets, {rows:,} rows of returns)"


def as_dataset(
    data: Any, *, controls: Any = None, closes: Closes | None = None, cross_sessions: bool = False
) -> Dataset:
    """Check what a verb was given. The keywords override a dataset's own.

    `controls` is a table, or the names of columns of the returns, which then leave them. A dataset from files
    is refused if it has `doubts` or dates that are a row apart; a table in memory warns of such dates.
    """
    notes = Notes()
    if isinstance(data, Dataset):
        data = replace(data, returns=remembering(as_numbers(data.returns, "returns"), data.kind))
    else:
        data = _of_table(data, notes)
    require(not data.doubts, " ".join(data.doubts))
    if not data.checked and (offset := doubt_dates(data)):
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


def remembering(returns: pd.DataFrame, kind: Kind, confirmed: Collection[str] = ()) -> pd.DataFrame:
    """`returns` with what its numbers cannot tell a verb: that they are no returns, and whose dates are right."""
    if kind in ("levels", "values") or confirmed:
        returns.attrs[REMEMBERED] = {
            "kind": kind if kind != "prices" else "returns",
            "dated": list(confirmed),
        }
    return returns


def doubt_dates(dataset: Dataset) -> str | None:
    """A sentence on the series whose dates seem a row apart, if there are any that nobody has confirmed."""
    confirmed = dataset.reading.shifts() if dataset.reading else _remembered(dataset.table).get("dated", ())
    offsets = find_offsets(dataset.returns, confirmed)
    from_files = dataset.reading is not None
    return describe_offsets(offsets, dataset.returns.index, from_files=from_files) if offsets else None


def _remembered(values: Any) -> dict[str, Any]:
    return values.attrs.get(REMEMBERED, {}) if isinstance(values, pd.DataFrame | pd.Series) else {}


def _of_table(values: Any, notes: Notes) -> Dataset:
    table, kind = as_numbers(values, "returns"), _remembered(values).get("kind", "returns")
    if kind == "returns":
        table = without_crsp_codes(table, notes)
    return Dataset(
        returns=table, table=remembering(table, kind, _remembered(values).get("dated", ())), kind=kind
    )
