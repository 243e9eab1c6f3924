"""A `Prediction` as earlier releases stored it."""

from pathlib import Path

import numpy as np
import pandas as pd

from odni_torch.results.exports import read_csv
from odni_torch.results.migrations import version_1
from odni_torch.results.schemas import Fields


def from_version_2(fields: Fields) -> Fields:
    unit, log_returns, fractions = (fields.pop(name) for name in ("unit", "log_returns", "fractions"))
    kind = "log_returns" if log_returns else "returns" if fractions else "levels"
    book = None
    if (contributions := fields["contributions"]) is not None:
        remark = (
            "Stored by an earlier release, whose portfolio losses are weights times the returns as given."
        )
        fields["remarks"] = (*fields["remarks"], remark)
        held = contributions.drop_duplicates("asset")
        names, amounts = held["asset"].to_numpy(), held["weight"].to_numpy()
        holdings = pd.DataFrame({"asset": names, "amount": amounts, "status": "priced"}, names)
        is_money = bool(np.abs(amounts).sum() > 10 or kind == "levels")
        book = {"holdings": holdings, "is_money": is_money, "currency": "", "column": None, "remarks": ()}
    return fields | {
        "meaning": {"kind": kind, "assumed": False},
        "step": {"unit": unit, "seconds": None},
        "book": book,
        "estimated": (),
        **dict.fromkeys(["best_trades", "last_row", "on_the_day", "scenarios"]),
    }


def from_version_1(folder: Path, header: Fields) -> Fields:
    named = [(str(name), cause) for cause in ("crash", "surge") for name in header[cause]]
    moves = pd.DataFrame(named, columns=["asset", "cause"]).assign(
        actual=np.nan, assumed=np.nan, threshold=np.nan
    )
    remark = "Stored by release 0.1.0, which forecast no losses"
    remark += ", and whose what-if left the other assets as they were." if named else "."
    date = header["date"]
    if isinstance(date, str) and date[:4].isdigit() and date[4:5] == "-":
        date = pd.Timestamp(date)
    fields = version_1.result(header) | {
        "options": version_1.risk_options(header),
        "remarks": (remark,),
        "date": date,
        "probabilities": read_csv(folder / "probabilities.csv"),
        "sources": read_csv(folder / "sources.csv"),
        "risk": pd.DataFrame(columns=["asset", "level", "horizon", "var", "es"]),
        "contributions": None,
        "risk_actual": None,
        "moves": moves if named else None,
        "history": None,
        "likeness": 1.0,
        "waiting": (),
        "unit": "row",
        "log_returns": False,
        "fractions": False,
    }
    return from_version_2(fields)
