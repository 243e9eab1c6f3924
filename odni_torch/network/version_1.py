"""A network.npz of format version 1, as the fields of today's `Network`."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.market import Reason, describe
from odni_torch.market.hours import Hours
from odni_torch.network.effects import Effects
from odni_torch.network.events import Events
from odni_torch.network.pairs import Pairs
from odni_torch.network.scores import Scores
from odni_torch.options.infer import InferOptions
from odni_torch.results import Provenance
from odni_torch.results.archive import Arrays, read_archive

# That release's test, whose p-values the stored scores must give again.
_TESTS_PER_DEPTH = 9
_AS_STORED = ("failed", "detailed", "expected", "by_channel", "by_lag")


def network_fields(path: Path) -> dict[str, Any]:
    header, arrays = read_archive(path)
    options, assets = InferOptions(**header["options"]), pd.Index(header["assets"])
    dates, pairs = _dates(arrays["dates"], **header["dates"]), Pairs(arrays["targets"], arrays["sources"])
    hours = _hours(arrays["hours"]) if len(arrays["hours"]) else None
    lags, depths = len(options.lags) + (hours is not None), len(options.depths)
    _require_shapes(arrays, len(assets), len(dates), pairs, lags, depths)

    def tensors(*names: str) -> list[torch.Tensor]:
        return [torch.from_numpy(arrays[name]) for name in names]

    session, values, best = tensors("session", "effect_values", "score")
    set_aside = {item["asset"]: item["reason"] for item in header["set_aside"]}
    reasons = {name: Reason(*text.split(": ", 1)) for name, text in set_aside.items()}
    return {
        "options": options,
        "provenance": Provenance.from_version_1(header),
        "problems": (f"Set aside: {describe(reasons)}.",) if set_aside else (),
        "assets": assets,
        "dates": dates,
        "_set_aside": set_aside,
        "_zero_share": arrays["tied"],
        "_events": Events(
            len(dates),
            arrays["events"],
            arrays["observed"],
            options.lags,
            session if len(session) else None,
            hours,
        ),
        "_effects": Effects(
            pairs, lags, *tensors("epsilon", "converged", "effect_index"), *values.unbind(-1)
        ),
        "_scores": Scores(
            pairs,
            lags,
            depths,
            _TESTS_PER_DEPTH * lags * depths,
            lags * depths,
            best=best.flatten(),
            test=torch.from_numpy(arrays["test"].astype(np.int16)).flatten(),
            **{name: torch.from_numpy(arrays[name]) for name in _AS_STORED},
        ),
    }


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


def _hours(times: np.ndarray) -> Hours:
    """That release let any earlier close be a source on the same date."""
    usual, venue = np.unique(times, axis=0, return_inverse=True)
    closes_first = usual[:, 1] < usual[:, 1, None]
    return Hours(venue.ravel(), usual, closes_first, closes_first)


def _require_shapes(arrays: Arrays, assets: int, days: int, pairs: Pairs, lags: int, depths: int) -> None:
    width, effects, detailed = -(-days // 8), len(arrays["effect_index"]), len(arrays["detailed"])
    shapes = {
        "tied": (assets,),
        "observed": (assets, width),
        "events": (depths, 2 * assets, width),
        "epsilon": (2 * assets,),
        "converged": (2 * assets,),
        "effect_values": (effects, 2),
        "failed": pairs.shape[:1],
        "score": pairs.shape,
        "test": pairs.shape,
        "expected": (detailed,),
        "by_channel": (detailed, 4),
        "by_lag": (detailed, lags),
    }
    if wrong := [name for name, shape in shapes.items() if arrays[name].shape != shape]:
        raise ValueError(f"{wrong} do not fit the header")
    if np.unpackbits(arrays["observed"], -1)[:, days:].any():
        raise ValueError("there are more days than dates")
