"""What deserves a look in each series."""

from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.calendars import LONGEST_GAP, session_starts
from odni_torch.data.notes import Notes, count, label, listing
from odni_torch.options.reading import Kind, ReadOptions

_STALE_SHARE = 0.08
_STALE_RUN = 20
_PEG_SIZE = 0.1
_SPLITS = np.log([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 25, 30, 40, 50, 100, 1000])
_SPLIT_SLACK = 0.04
_SPLIT_SIZE = 12


def report_faults(
    table: pd.DataFrame, kind: Kind, returns: pd.DataFrame, notes: Notes
) -> dict[str, np.ndarray]:
    """Warn of values that would distort a result. Gives the count of each fault by series."""
    values = table.to_numpy()
    none = np.zeros(table.shape[1], int)
    faults = {"non_positive": none, "infinite": none, "suspected_splits": none.copy()}
    if np.fmax.reduce(values, axis=None) == np.inf or np.fmin.reduce(values, axis=None) <= 0:
        faults["infinite"] = np.isinf(values).sum(axis=0)
        faults["non_positive"] = (values <= 0).sum(axis=0) if kind == "prices" else none
    for fault, what in (("non_positive", "Prices at or below zero"), ("infinite", "Infinite values")):
        if len(found := np.flatnonzero(faults[fault])):
            named = listing(f"{table.columns[column]} ({faults[fault][column]:,})" for column in found)
            notes.warn(f"{what} count as missing: {named}.")
    splits = _suspected_splits(returns) if kind == "prices" else {}
    for column, rows in splits.items():
        faults["suspected_splits"][column] = len(rows)
    if splits:
        named = listing(f"{table.columns[c]} ({label(returns.index[rows[0]])})" for c, rows in splits.items())
        notes.warn(
            f"Suspected unadjusted splits, kept as returns: {named}. If they are splits, use adjusted prices."
        )
    return faults


def _suspected_splits(returns: pd.DataFrame) -> dict[int, np.ndarray]:
    """By column, the rows whose move is near a usual split ratio and far beyond the series' own moves."""
    values = returns.to_numpy()
    largest = np.fmax(np.fmax.reduce(values, axis=0, initial=0), -np.fmin.reduce(values, axis=0, initial=0))
    found = {}
    for column in np.flatnonzero(largest > _SPLITS[0] - _SPLIT_SLACK):
        sizes = np.abs(values[:, column])
        rows = np.flatnonzero(sizes > max(_SPLITS[0] - _SPLIT_SLACK, _SPLIT_SIZE * np.nanmedian(sizes)))
        rows = rows[np.abs(sizes[rows, None] - _SPLITS).min(axis=1) < _SPLIT_SLACK]
        if len(rows) and values.shape[1] > 2:
            # A fall of a third on a day when everything moves is a crash, not three shares for two.
            rows = rows[(sizes[rows] > 0.5) | (np.nanmedian(np.abs(values[rows]), axis=1) < 0.03)]
        if len(rows):
            found[int(column)] = rows
    return found


def assess(
    table: pd.DataFrame,
    kind: Kind,
    returns: pd.DataFrame,
    kept: np.ndarray,
    options: ReadOptions,
    notes: Notes,
) -> pd.DataFrame:
    """One row per series. Adds a sentence to `notes` for each sort of finding. `kept` marks the dates used."""
    present = ~np.isnan(table.to_numpy().T)
    filled = present.any(axis=1)
    first, last = present.argmax(axis=1), present.shape[1] - 1 - present[:, ::-1].argmax(axis=1)
    rows = np.flatnonzero(kept)
    absent = ~present.take(rows, axis=1) & (rows > first[:, None]) & (rows < last[:, None]) & filled[:, None]
    moves = returns.to_numpy().T
    flat, observed = moves == 0, (~np.isnan(moves)).sum(axis=1)
    size = np.array([np.fmax(np.abs(series), 0).sum() for series in moves]) / np.maximum(observed, 1)
    _report_dates(table, kept, present.any(axis=0), kind, options, notes)
    health = pd.DataFrame(
        {
            "asset": table.columns,
            "values": present.sum(axis=1),
            "first": pd.Series(table.index[first]).where(filled),
            "last": pd.Series(table.index[last]).where(filled),
            "returns": observed,
            "missing": absent.sum(axis=1),
            "longest_gap": _longest_runs(absent),
            "zero_share": flat.sum(axis=1) / np.maximum(observed, 1),
            "longest_flat": _longest_runs(flat),
            **report_faults(table, kind, returns, notes),
        }
    )
    traded = np.flatnonzero(present.any(axis=0))
    stale = (health.zero_share >= _STALE_SHARE) | (health.longest_flat >= _STALE_RUN)
    findings = {
        "empty": ~filled,
        "non-positive": health.non_positive > 0,
        "infinite": health.infinite > 0,
        "split?": health.suspected_splits > 0,
        "stale or pegged": stale | (filled & (size < _PEG_SIZE * np.median(size[filled]))),
        "starts late": filled & (np.searchsorted(traded, first) > LONGEST_GAP),
        "ends early": filled & (np.searchsorted(traded, last) < len(traded) - 1 - LONGEST_GAP),
        "gaps": health.longest_gap > LONGEST_GAP,
    }
    flags = np.column_stack(list(findings.values()))
    health["findings"] = [
        ", ".join(name for name, on in zip(findings, row, strict=True) if on) for row in flags
    ]
    sentences: dict[str, tuple[str, str, Any]] = {
        "stale or pegged": (
            "Stale or pegged",
            "zero_share",
            lambda share: f"{share:.0%} unchanged" if share >= _STALE_SHARE else "barely moves",
        ),
        "starts late": ("Starting late", "first", label),
        "ends early": ("Ending early", "last", label),
        "gaps": (f"Gaps of more than {LONGEST_GAP} dates", "longest_gap", "up to {:,}".format),
    }
    for finding, (opening, column, spell) in sentences.items():
        if len(found := health[np.asarray(findings[finding])]):
            named = listing(
                f"{name} ({spell(value)})" for name, value in zip(found.asset, found[column], strict=True)
            )
            notes.say(f"{opening}: {named}.")
    return health


def _longest_runs(marks: np.ndarray) -> np.ndarray:
    """The longest run of True in each row."""
    longest = np.zeros(len(marks), int)
    for row in np.flatnonzero(marks.any(axis=1)):
        edges = np.flatnonzero(np.diff(marks[row], prepend=False, append=False))
        longest[row] = (edges[1::2] - edges[::2]).max()
    return longest


def _report_dates(
    table: pd.DataFrame, kept: np.ndarray, traded: np.ndarray, kind: Kind, options: ReadOptions, notes: Notes
) -> None:
    rule = "some series has no value" if options.calendar == "common" else "under half of the series traded"
    for dropped, reason in ((~kept & traded, rule), (~traded, "no series has a value")):
        if dropped.any():
            notes.say(
                f"Dropped {count(dropped.sum(), 'date')} on which {reason}: {listing(table.index[dropped], 4)}."
            )
    if options.calendar == "common" and kind == "prices":
        spans = np.diff(np.flatnonzero(kept[traded])) - 1
        if (spans > LONGEST_GAP).any():
            number = count((spans > LONGEST_GAP).sum(), "return")
            notes.say(
                f"The common calendar keeps {number} across more than {LONGEST_GAP} dropped dates "
                f"(up to {spans.max():,})."
            )
    if (sessions := session_starts(table.index[kept]).sum()) > 1:
        fate = "kept" if options.cross_sessions else "left out; pass --cross-sessions to keep them"
        notes.say(f"The bars form {count(sessions, 'session')}. The returns across the breaks were {fate}.")
