"""A `Monitor` as earlier releases stored it."""

from pathlib import Path

import numpy as np

from odni_torch.results.archive import read_arrays
from odni_torch.results.exports import read_csv
from odni_torch.results.migrations import version_1
from odni_torch.results.schemas import Fields

# The fingerprint of a window that must be measured again.
_NOT_COMPARABLE = 1
_LARGEST_FRACTION = 0.1


def from_version_2(fields: Fields) -> Fields:
    # Version 2 kept only whether the numbers were returns, and compounded those that could be fractions.
    is_returns = (
        fields.pop("log_returns") and fields["table"]["market_return"].abs().mean() <= _LARGEST_FRACTION
    )
    meaning = {"kind": "log_returns" if is_returns else "levels", "assumed": False}
    return fields | {"meaning": meaning, "stale": False}


def from_version_1(folder: Path, header: Fields) -> Fields:
    table, stored = read_csv(folder / "indicators.csv"), read_arrays(folder / "windows.npz")
    daily = {name for name, values in stored.items() if values.dtype.kind == "f" and values.ndim == 1}
    if len(stored["fingerprints"]) != len(table) or not {*daily, "market_return", "alert"} <= set(table):
        raise ValueError("indicators.csv and the archive describe different windows")
    fields = version_1.result(header)
    options = fields["options"]
    # Release 0.1.0 let these options stand where they had no effect.
    if not options["significant"]:
        options["fdr"] = 0.05
    if not options["floors"]:
        options["alert_score"] = 3.0
    if options["method"] == "odni":
        # It hashed every bit of the returns, so its fingerprints hold on one kind of processor only.
        stored["fingerprints"] = np.full(len(table), _NOT_COMPARABLE, np.uint64)
    fields |= {
        "options": {"since": None, "pairwise": None} | options,
        "remarks": tuple(header["notes"]),
        "computed": 0,
        "reuse": (),
        "log_returns": True,
        "table": table,
        "ranks": read_csv(folder / "ranks.csv"),
        "fingerprints": stored["fingerprints"],
        "supersedes": "",
    }
    return from_version_2(fields)
