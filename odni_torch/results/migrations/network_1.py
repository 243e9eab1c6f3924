"""A network.npz of format version 1, as the fields that version 2 stored."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.data.notes import label, listing
from odni_torch.options.infer import InferOptions
from odni_torch.results.archive import Arrays, read_archive, reporting_damage
from odni_torch.results.migrations import version_1
from odni_torch.results.schemas import Fields

# That release's test, whose p-values the stored scores must give again.
_TESTS_PER_DEPTH = 9
_AS_STORED = ("failed", "detailed", "expected", "by_channel", "by_lag")


def read_network(folder: Path) -> Fields:
    with reporting_damage(folder / "network.npz"):
        return _fields(*read_archive(folder / "network.npz"))


def _fields(header: Fields, arrays: Arrays) -> Fields:
    def tensor(name: str) -> torch.Tensor:
        return torch.from_numpy(arrays[name])

    options, assets = InferOptions(**header["options"]), pd.Index(header["assets"])
    dates = _dates(arrays["dates"], **header["dates"])
    pairs = {"targets": arrays["targets"], "sources": arrays["sources"]}
    hours = _hours(arrays["hours"]) if len(arrays["hours"]) else None
    lags, depths = len(options.lags) + (hours is not None), len(options.depths)
    _require_shapes(arrays, len(assets), len(dates), lags, depths)
    set_aside = {item["asset"]: item["reason"] for item in header["set_aside"]}
    return version_1.result(header) | {
        "problems": _problems(set_aside, assets, arrays),
        "assets": assets,
        "dates": dates,
        "groups": None,
        "group_links": None,
        "set_aside": set_aside,
        "zero_share": arrays["tied"],
        "events": {
            "days": len(dates),
            "bits": arrays["events"],
            "observed_bits": arrays["observed"],
            "lags": options.lags,
            "session": tensor("session") if len(arrays["session"]) else None,
            "hours": hours,
        },
        "effects": {
            "pairs": pairs,
            "lags": lags,
            "epsilon": tensor("epsilon"),
            "converged": tensor("converged"),
            "index": tensor("effect_index"),
            "p_eff": tensor("effect_values")[:, 0],
            "p_cond": tensor("effect_values")[:, 1],
        },
        "scores": {
            "pairs": pairs,
            "lags": lags,
            "depths": depths,
            "tests_per_pair": _TESTS_PER_DEPTH * lags * depths,
            "tests_per_channel": lags * depths,
            "best": tensor("score").flatten(),
            "test": torch.from_numpy(arrays["test"].astype(np.int16)).flatten(),
            "days": None,
            "twins": None,
            **{name: tensor(name) for name in _AS_STORED},
        },
    }


def _problems(set_aside: Fields, assets: pd.Index, arrays: Arrays) -> tuple[str, ...]:
    problems = []
    if set_aside:
        reasons = ", ".join(f"{label(name)} ({reason})" for name, reason in set_aside.items())
        problems.append(f"Set aside: {reasons}.")
    if len(untested := assets[arrays["targets"][arrays["failed"]]]):
        problems.append(f"{listing(untested)} could not be tested as a target.")
    if len(unconverged := assets[~arrays["converged"].reshape(2, -1).all(0)]):
        problems.append(
            f"The fit did not converge for {listing(unconverged)}, so weights into them are approximate."
        )
    return tuple(problems)


def _dates(labels: np.ndarray, name: Any, timezone: str | None) -> pd.Index:
    dates = pd.Index(labels, name=name)
    if not timezone:
        return dates
    # That release wrote a dateutil zone as its repr, such as tzfile('/usr/share/zoneinfo/Asia/Tokyo').
    if file := re.fullmatch(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)", timezone):
        timezone = file[1]
    elif offset := re.fullmatch(r"tzoffset\(.*, (-?\d+)\)", timezone):
        timezone = int(offset[1])  # type: ignore[assignment]
    return dates.tz_localize("UTC").tz_convert("UTC" if timezone == "tzutc()" else timezone)


def _hours(times: np.ndarray) -> Fields:
    """That release let any earlier close be a source on the same date."""
    usual, venue = np.unique(times, axis=0, return_inverse=True)
    closes_first = usual[:, 1] < usual[:, 1, None]
    return {
        "venue": venue.ravel(),
        "usual": usual,
        "closes_first": closes_first,
        "over_before_open": closes_first,
    }


def _require_shapes(arrays: Arrays, assets: int, days: int, lags: int, depths: int) -> None:
    width, effects, detailed = -(-days // 8), len(arrays["effect_index"]), len(arrays["detailed"])
    pairs = (len(arrays["targets"]), len(arrays["sources"]))
    shapes = {
        "tied": (assets,),
        "observed": (assets, width),
        "events": (depths, 2 * assets, width),
        "epsilon": (2 * assets,),
        "converged": (2 * assets,),
        "effect_values": (effects, 2),
        "failed": pairs[:1],
        "score": pairs,
        "test": pairs,
        "expected": (detailed,),
        "by_channel": (detailed, 4),
        "by_lag": (detailed, lags),
    }
    if wrong := [name for name, shape in shapes.items() if arrays[name].shape != shape]:
        raise ValueError(f"{wrong} do not fit the header")
    if np.unpackbits(arrays["observed"], -1)[:, days:].any():
        raise ValueError("there are more days than dates")
