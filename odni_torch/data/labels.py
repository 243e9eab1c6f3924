"""What a frame of returns remembers, since its numbers cannot tell a verb: its kind, and what reading found.

The label lives in the frame's `attrs`, which pandas passes on through slices, and also through arithmetic that
makes it false. So it holds a sample of the values, and the kind counts only while the frame still holds them.
"""

import base64
import json
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from odni_torch.options.reading import Kind

_KEY = "odni"
# One value in 16 is sampled, chosen by its last bits, so that every slice of the frame has its share.
_SAMPLE_BITS = 15
# Pieces of this many values stay in the cache.
_PIECE = 2**16
_MOST_SEARCHED, _MOST_COMPARED = 100_000, 25


class Doubt(NamedTuple):
    """Why the losses of `series` cannot be trusted in a table that reaches `date`, or in any if that is None."""

    series: str
    date: str | None
    sentence: str


@dataclass(frozen=True)
class Label:
    """`kind` is None where nobody said it. `dated` names the series whose dates a user confirmed.

    `repeated` holds the dates on which no price changed, in ISO form, and `last` the frame's last row.
    `inverted` names the series that were turned over on reading, and `failed` the date on which each price
    dropped to 0 for good.
    """

    kind: Kind | None = None
    dated: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    last: str | None = None
    doubts: list[Doubt] = field(default_factory=list)
    inverted: tuple[str, ...] | None = None
    failed: dict[str, str] = field(default_factory=dict)

    def failures(self, returns: pd.DataFrame) -> dict[Hashable, pd.Timestamp]:
        """The date of each failure among the series of a slice."""
        names = returns.columns.tolist() if self.failed else []
        return {name: pd.Timestamp(self.failed[str(name)]) for name in names if str(name) in self.failed}

    def doubts_within(self, returns: pd.DataFrame) -> dict[Hashable, str]:
        """The doubt on each series of a slice, if the slice still has the row in question."""
        names = {str(name): name for name in returns.columns.tolist()} if self.doubts else {}
        is_dated = isinstance(returns.index, pd.DatetimeIndex)
        rows = returns.index if is_dated or not names else returns.index.astype(str)
        return {
            names[series]: sentence
            for series, date, sentence in self.doubts
            if series in names and (date is None or date in rows)
        }

    def repeated_within(self, index: pd.Index) -> pd.Index:
        """The repeated dates among the rows of a slice, and those after them if it still has the last row."""
        if not (self.repeated and isinstance(index, pd.DatetimeIndex) and len(index)):
            return index[:0]
        dates = pd.to_datetime(self.repeated, utc=True).tz_convert(index.tz).as_unit(index.unit)
        return dates[(dates > index[0]) & ((dates < index[-1]) | (str(index[-1]) == self.last))]


def labelled(returns: pd.DataFrame, label: Label) -> pd.DataFrame:
    """Attach `label` to `returns`, as text: pandas copies `attrs` at every step, and writes them to Parquet."""
    is_checked = label.kind in ("returns", "log_returns")
    sample = base64.b64encode(_sample(returns.to_numpy()).tobytes()).decode() if is_checked else ""
    returns.attrs[_KEY] = f"{json.dumps(vars(label))}\n{sample}"
    return returns


def label_of(values: Any, table: pd.DataFrame) -> Label:
    """The label of a caller's `values`, of which `table` is the checked form."""
    text = values.attrs.get(_KEY) if isinstance(values, pd.DataFrame | pd.Series) else None
    if not isinstance(text, str):
        return Label()
    facts, _, sample = text.partition("\n")
    label = Label(**json.loads(facts))
    label = replace(label, doubts=[Doubt(*doubt) for doubt in label.doubts])
    if not sample:
        return label if label.kind in (None, "levels", "values") else replace(label, kind=None)
    now = np.unique(_sample(table.to_numpy()[:: table.size // _MOST_SEARCHED + 1]))
    now, then = now[:: len(now) // _MOST_COMPARED + 1], np.frombuffer(base64.b64decode(sample), np.uint32)
    is_unchanged = 2 * sum(bits in then for bits in now) > len(now)
    return label if is_unchanged else replace(label, kind=None)


def _sample(values: np.ndarray) -> np.ndarray:
    """The bits of the sampled values' sizes. Single precision, so that a cast changes nothing."""
    cells, chosen = values.ravel("K"), []
    for start in range(0, max(len(cells), 1), _PIECE):
        piece = cells[start : start + _PIECE].astype(np.float32)
        last_bits = piece.view(np.uint32).astype(np.uint8) & _SAMPLE_BITS
        chosen.append(piece[np.flatnonzero(last_bits == 1)])
    sample = np.abs(np.concatenate(chosen))
    return sample[np.isfinite(sample)].view(np.uint32)
