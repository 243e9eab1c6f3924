"""What deserves a look in each series."""

from collections import Counter

import numpy as np
import pandas as pd

from odni_torch.data.calendars import LONGEST_GAP, gaps, row_unit, runs, session_starts
from odni_torch.data.kinds import usable
from odni_torch.data.labels import Doubt
from odni_torch.data.notes import Notes, count, label, listing
from odni_torch.options.reading import Kind, ReadOptions

# Cheap stocks with coarse ticks are unchanged on a tenth of their days.
_STALE_SHARE = 0.2
_FROZEN_RUN = 20
_SMALL_MOVES = 0.1


def report_repeated(dates: pd.Index, notes: Notes) -> None:
    """Warn of the dates that are left out because no price changed on them."""
    if len(dates):
        last = f" The last is {label(dates[-1])}." * (len(dates) > 3)
        notes.warn(
            f"Dropped {count(len(dates), 'date')} on which no price changed: {listing(dates, 3)}.{last}"
        )


def report_dropped(
    table: pd.DataFrame, kept: np.ndarray, kind: Kind, options: ReadOptions, notes: Notes
) -> None:
    """Warn of the dates that have values and that the calendar left out."""
    dropped = np.flatnonzero(~kept)
    dropped = dropped[usable(table.to_numpy()[dropped], kind).any(axis=1)]
    if not len(dropped):
        return
    rule = "some series has no value" if options.calendar == "common" else "under half of the series traded"
    sentence = f"Dropped {count(len(dropped), 'date')} on which {rule}: {listing(table.index[dropped], 2)}."
    dates = np.flatnonzero(kept)
    if len(dates) and dropped[-1] > dates[-1]:
        sentence += f" They include the last, {label(table.index[dropped[-1]])}."
    elif kind != "values" and len(dates) and dropped[-1] > dates[0]:
        sentence += " Their moves count on the next date kept."
    spans = np.diff(np.searchsorted(dropped, dates))
    if options.calendar == "common" and kind != "values" and (spans > LONGEST_GAP).any():
        sentence += f" The longest return spans {spans.max():,} dropped dates."
    notes.warn(sentence)


def report_faults(table: pd.DataFrame, kind: Kind, notes: Notes) -> dict[str, np.ndarray]:
    """Warn of values that would distort a result. Gives the count of each fault by series."""
    values, faults = table.to_numpy(), {}
    for fault, what, is_faulty in (
        ("non_positive", "Prices at or below zero", values <= 0 if kind == "prices" else np.False_),
        ("infinite", "Infinite values", np.isinf(values)),
    ):
        faults[fault] = counts = is_faulty.sum(axis=0) if is_faulty.any() else np.zeros(table.shape[1], int)
        if counts.any():
            named = listing(
                f"{table.columns[column]} ({counts[column]:,})" for column in np.flatnonzero(counts)
            )
            notes.warn(f"{what} count as missing: {named}.")
    return faults


def assess(
    table: pd.DataFrame,
    kind: Kind,
    returns: pd.DataFrame,
    kept: np.ndarray,
    jumps: list[Doubt],
    options: ReadOptions,
    notes: Notes,
) -> pd.DataFrame:
    """One row per series. Adds a sentence to `notes` for each sort of finding.

    `kept` marks the dates used, and `jumps` are the suspected splits.
    """
    suspects = Counter(doubt.series for doubt in jumps)
    splits = np.array([suspects[str(name)] for name in table.columns.tolist()])
    absent = np.isnan(table.to_numpy().T)
    filled = ~absent.all(axis=1)
    first, last = absent.argmin(axis=1), len(table) - 1 - absent[:, ::-1].argmin(axis=1)
    moves = returns.to_numpy().T
    observed = moves.shape[1] - _totals(runs(np.isnan(moves)), len(moves))[0]
    missing, longest_gap, _ = _totals(gaps(absent if kept.all() else absent[:, kept]), len(moves))
    zeros, longest_flat, flat_from = _totals(runs((moves == 0) & (kind != "values")), len(moves))
    health = pd.DataFrame(
        {
            "asset": table.columns,
            "values": len(table) - _totals(runs(absent), len(moves))[0],
            "first": pd.Series(table.index[first]).where(filled),
            "last": pd.Series(table.index[last]).where(filled),
            "returns": observed,
            "missing": missing,
            "longest_gap": longest_gap,
            "zero_share": zeros / np.maximum(observed, 1),
            "longest_flat": longest_flat,
            **report_faults(table, kind, notes),
            "suspected_splits": splits,
        }
    )
    traded = np.flatnonzero(~absent.all(axis=0))
    stale = (zeros >= _STALE_SHARE * observed) & (zeros > 2 * longest_flat)
    findings = {
        "empty": ~filled,
        "non-positive": health.non_positive.to_numpy() > 0,
        "infinite": health.infinite.to_numpy() > 0,
        "split?": splits > 0,
        "stale": stale,
        "frozen": ~stale & (longest_flat >= _FROZEN_RUN),
        "barely moves": _barely_moving(moves) & (kind not in ("levels", "values")),
        "starts late": filled & (np.searchsorted(traded, first) > LONGEST_GAP),
        "ends early": filled & (np.searchsorted(traded, last) < len(traded) - 1 - LONGEST_GAP),
        "gaps": longest_gap > LONGEST_GAP,
    }
    names = np.array(list(findings))
    health["findings"] = [", ".join(names[row]) for row in np.column_stack(list(findings.values()))]

    unit = row_unit(returns.index).removeprefix("trading ")
    details = {
        "stale": lambda c: f"unchanged on {zeros[c] / observed[c]:.0%} of {unit}s",
        "frozen": lambda c: (
            f"unchanged for {longest_flat[c]:,} {unit}s in a row from {label(returns.index[flat_from[c]])}"
        ),
        "barely moves": lambda c: "barely moves",
        "starts late": lambda c: f"starts on {label(table.index[first[c]])}",
        "ends early": lambda c: f"ends on {label(table.index[last[c]])}",
        "gaps": lambda c: f"misses up to {longest_gap[c]:,} {unit}s in a row",
    }
    for opening, sorts in (
        ("Little movement", list(details)[:3]),
        ("Short or broken histories", list(details)[3:]),
    ):
        found = np.flatnonzero(np.any([findings[sort] for sort in sorts], axis=0))
        shown = [
            f"{label(table.columns[c])} ({', '.join(details[sort](c) for sort in sorts if findings[sort][c])})"
            for c in found[:3]
        ]
        if shown:
            more = f" and {len(found) - 3:,} more" * (len(found) > 3)
            notes.say(f"{opening}: {', '.join(shown)}{more}.")
    if (sessions := session_starts(table.index[kept]).sum()) > 1 and kind != "values":
        fate = "kept" if options.cross_sessions else "left out; pass --cross-sessions to keep them"
        notes.say(f"The bars form {count(sessions, 'session')}. The returns across the breaks were {fate}.")
    return health


def _totals(found: tuple[np.ndarray, ...], assets: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each asset, the summed length of its `runs`, and the length and start of the longest."""
    asset, start, stop = found
    longest, begins = np.zeros((2, assets), int)
    np.maximum.at(longest, asset, stop - start)
    is_longest = stop - start == longest[asset]
    begins[asset[is_longest]] = start[is_longest]
    return np.bincount(asset, stop - start, assets).astype(int), longest, begins


def _barely_moving(moves: np.ndarray) -> np.ndarray:
    """Mark the series of `moves` [asset, date] whose mean move is under a tenth of the median series'."""
    sample = np.abs(moves[:, :: max(1, moves.size // 500_000)])
    seen = (~np.isnan(sample)).sum(axis=1)
    size = np.nansum(sample, axis=1) / np.maximum(seen, 1)
    judged = seen >= 10
    return judged & (size < _SMALL_MOVES * np.median(size[judged])) if judged.any() else judged
