"""The user's choice of assets and dates."""

import difflib
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from odni_torch.data.notes import label, listing
from odni_torch.errors import InputError, require
from odni_torch.options.reading import ReadOptions


def _named(entries: Sequence[str], known: Collection[str]) -> list[str]:
    """Entries split at commas, except where a comma is part of a name."""
    parts = ([entry] if entry in known else entry.split(",") for entry in entries)
    return list(dict.fromkeys(name.strip() for names in parts for name in names if name.strip()))


def resolve(entries: Sequence[str], known: Collection[str], flag: str) -> list[str]:
    """The assets that an option names. Each must be `known`."""
    names = _named(entries, known)
    for name in names:
        if name not in known:
            folded = {each.upper(): each for each in known}
            close = [folded[match] for match in difflib.get_close_matches(name.upper(), folded)]
            raise InputError(f"{flag}: no series is named {label(name)!r}. Try {listing(close or known)}.")
    return names


def is_wanted(names: Sequence[str], options: ReadOptions) -> np.ndarray:
    known = set(names)
    wanted = set(_named(options.assets, known)) if options.assets else known
    wanted = wanted - set(_named(options.exclude, known))
    return np.array([name in wanted for name in names], bool)


def in_range(moments: np.ndarray, where: str, options: ReadOptions) -> np.ndarray:
    keep = np.ones(len(moments), bool)
    if options.start or options.end:
        require(
            moments.dtype.kind == "M", f"{where}: there are no dates for --start or --end. Leave them out."
        )
    if options.start:
        keep &= moments >= _moment(options.start)
    if options.end:
        # A date with no time takes in the whole day.
        end = _moment(options.end)
        keep &= (
            moments <= end if end != end.astype("datetime64[D]") else moments < end + np.timedelta64(1, "D")
        )
    return keep


def _moment(text: str) -> np.datetime64:
    moment = pd.Timestamp(text)
    return (moment.tz_convert(None) if moment.tz else moment).to_datetime64()
