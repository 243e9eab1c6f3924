"""What a network is made of, and its stored form."""

import dataclasses
import json
import zipfile
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.errors import InputError, require
from odni_torch.options.infer import InferOptions

FORMAT, FORMAT_VERSION = "odni_torch.network", 1
FILE = "network.npz"


@dataclass(frozen=True, eq=False)
class Record:
    """Everything from which a network's tables derive. Only `score` and `test` grow with all pairs.

    Channels and sources are numbered over all assets; "target" and "source" axes run over the chosen ones.
    """

    assets: pd.Index
    dates: pd.Index
    options: InferOptions
    set_aside: dict[Hashable, str]
    provenance: dict[str, Any]

    targets: np.ndarray
    sources: np.ndarray
    session: np.ndarray  # [time], or empty
    hours: np.ndarray  # [asset, open and close], or empty
    tied: np.ndarray  # [asset]: share of returns that are exactly 0
    observed: np.ndarray  # [asset, time as bits]
    events: np.ndarray  # [depth, channel, time as bits]

    epsilon: np.ndarray  # [channel]; NaN where not fitted
    converged: np.ndarray  # [channel]
    effect_index: np.ndarray  # [effect, (target channel, lag position, source channel)], where P_eff > 0
    effect_values: np.ndarray  # [effect, (P_eff, P_cond)]

    failed: np.ndarray  # [target]
    score: np.ndarray  # [target, source]: the best test's normal score
    test: np.ndarray  # [target, source]: its (lag, depth, channel) positions as one number
    detailed: np.ndarray  # ascending flat positions in `score` of the pairs that have the three below
    expected: np.ndarray  # [detailed]: events that the baseline predicts in the best channel
    by_channel: np.ndarray  # [detailed, 4]
    by_lag: np.ndarray  # [detailed, lag]

    def header(self) -> dict[str, Any]:
        """The part that reads as JSON."""
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "options": dataclasses.asdict(self.options),
            **self.provenance,
            "assets": self.assets.tolist(),
            "set_aside": [{"asset": name, "reason": reason} for name, reason in self.set_aside.items()],
        }

    def write(self, folder: Path) -> None:
        """One file holds it all, so that no crash or later command can pair it with the wrong header."""
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        dated = isinstance(self.dates, pd.DatetimeIndex)
        labels = self.dates.tz_convert(None) if dated and self.dates.tz else self.dates
        arrays["dates"] = labels.to_numpy(None if dated or labels.dtype.kind in "if" else str)
        about = {"name": self.dates.name, "timezone": self.dates.tz if dated else None}
        header = json.dumps({**self.header(), "dates": about}, default=str).encode()
        np.savez(folder / FILE, header=np.frombuffer(header, np.uint8), allow_pickle=False, **arrays)

    @staticmethod
    def read(folder: str | Path) -> "Record":
        path = Path(folder) / FILE
        require(path.is_file(), f"{folder} holds no {FILE}. Give a folder that odni infer or save wrote.")
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                header = json.loads(stored["header"].tobytes())
                version = header.pop("format_version")
                require(
                    header.pop("format") == FORMAT and version == FORMAT_VERSION,
                    f"{path} has format version {version}, and this release reads {FORMAT_VERSION}. "
                    "Upgrade odni_torch.",
                )
                arrays = {name: stored[name] for name in stored.files if name != "header"}
            about = header.pop("dates")
            dates = pd.Index(arrays.pop("dates"), name=about["name"])
            return Record(
                assets=pd.Index(header.pop("assets")),
                dates=dates.tz_localize("UTC").tz_convert(about["timezone"]) if about["timezone"] else dates,
                options=InferOptions(**header.pop("options")),
                set_aside={item["asset"]: item["reason"] for item in header.pop("set_aside")},
                provenance=header,
                **arrays,
            )
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path} is damaged, or is not a saved network. Run odni infer again."
            ) from error
