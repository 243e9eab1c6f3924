"""Measured windows, kept so that a later run computes only what is new or revised."""

import json
import warnings
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from odni_torch import __version__
from odni_torch.errors import OdniWarning
from odni_torch.execution.stores import Arrays
from odni_torch.monitoring.windows import Windows
from odni_torch.options.monitor import MonitorOptions

FORMAT = 1
FILE = "windows.npz"


@dataclass(frozen=True)
class History:
    """What each window gave, beside a fingerprint of the data that it came from."""

    settings: str
    assets: np.ndarray
    stamps: np.ndarray
    fingerprints: np.ndarray
    measured: Arrays  # [window] or [window, asset]

    @classmethod
    def blank(cls, windows: Windows) -> "History":
        names = np.array([str(asset) for asset in windows.assets])
        return cls(
            _settings(windows.options), names, windows.stamps[windows.ends], windows.fingerprints(), {}
        )

    def put(self, rows: np.ndarray, measured: Arrays) -> None:
        for name, values in measured.items():
            shape = (len(self.stamps), *values.shape[1:])
            self.measured.setdefault(name, np.full(shape, np.nan))[rows] = values

    def take_over(self, earlier: "History") -> np.ndarray:
        """Copy the windows of `earlier` whose data are unchanged, and mark them."""
        source = pd.Index(earlier.fingerprints).get_indexer(self.fingerprints)
        column, kept = pd.Index(earlier.assets).get_indexer(self.assets), source >= 0
        for name, values in earlier.measured.items():
            values = values[source[kept]]
            self.put(
                kept, {name: values if values.ndim == 1 else np.where(column < 0, np.nan, values[:, column])}
            )
        return kept

    def write(self, folder: Path) -> None:
        head = {name: value for name, value in vars(self).items() if name != "measured"}
        np.savez(folder / FILE, allow_pickle=False, **head, **self.measured)


def read_history(folder: str | Path) -> History | None:
    """The history saved in `folder`, if there is one."""
    path = Path(folder) / FILE
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        settings, *head = (arrays.pop(name) for name in ("settings", "assets", "stamps", "fingerprints"))
        return History(str(settings), *head, arrays)  # type: ignore[call-arg]
    except (OSError, ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile):
        warnings.warn(f"{path} is damaged, so every day is computed again.", OdniWarning, stacklevel=2)
        return None


def _settings(options: MonitorOptions) -> str:
    """Everything but the data that a window's figures depend on. Alerts are always worked out afresh."""
    used = asdict(options) | {"window": options.days, "alert_score": None}
    # 1 and 1.0 are one setting, and str keeps every digit of a seed.
    values = {name: str(value).removesuffix(".0") for name, value in used.items()}
    return json.dumps([FORMAT, __version__, values])
