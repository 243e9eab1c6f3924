"""A download of many assets has one heading in every file, so its layout needs working out only once."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from odni_torch.data.kinds import is_gross
from odni_torch.options.reading import ReadOptions
from odni_torch.reading.assembly import frame_of
from odni_torch.reading.delimited import arrow_columns
from odni_torch.reading.selection import rows_to_read
from odni_torch.reading.sources import Source
from odni_torch.reading.tables import NEWEST_FIRST, FileTable
from odni_torch.reading.timelines import iso_stamps


@dataclass
class KnownLayouts:
    """Reads the two columns that matter from a file that is laid out like an earlier one, and as clean."""

    options: ReadOptions
    _models: dict[bytes, tuple[Source, FileTable]] = field(default_factory=dict)
    _proven: dict[bytes, bool] = field(default_factory=dict)

    def learn(self, source: Source, table: FileTable) -> None:
        if table.places and table.kind == "prices" and not (self.options.missing or self.options.decimal):
            self._models.setdefault(_heading(source), (source, table))

    def read(self, source: Source) -> FileTable | None:
        """The file's table, or None if it needs the whole reader."""
        heading = _heading(source)
        if heading not in self._models:
            return None
        example, model = self._models[heading]
        if heading not in self._proven:
            # The quick way must give the first file exactly as the whole reader did.
            quick = self._frame(example, model, model.offered)
            self._proven[heading] = quick is not None and quick.equals(model.frame)
        names = model.offered if model.headed else [source.stem]
        if not self._proven[heading] or (frame := self._frame(source, model, names)) is None:
            return None
        return replace(model, where=source.where, stem=source.stem, frame=frame, offered=names)

    def _frame(self, source: Source, model: FileTable, names: list[str]) -> pd.DataFrame | None:
        assert model.places is not None
        date, price, width = model.places
        try:
            cells, numbers = arrow_columns(source.data, ",", 1, width, floats=[price], only=[date, price])
        except pa.ArrowInvalid:
            return None
        is_full = len(cells) > 1 and not cells.null_count and source.data.isascii()
        if not is_full or (stamps := iso_stamps(cells.combine_chunks(), self.options)) is None:
            return None
        step = -1 if NEWEST_FIRST in model.remarks else 1
        dates, prices = stamps.local[::step], numbers.to_numpy()[::step]
        are_days = (dates == dates.astype("datetime64[D]")).all() and (dates[1:] > dates[:-1]).all()
        if not (are_days and np.fmin.reduce(prices) > 0) or is_gross(prices):
            return None
        keep = rows_to_read(pd.Index(dates), source.where, self.options)
        return frame_of(prices[keep][None], dates[keep], names) if keep.any() else None


def _heading(source: Source) -> bytes:
    return source.data[:1000].partition(b"\n")[0]
