"""The files of Stata and R, each by one library call, and the other programs' files by name."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd
import pyarrow as pa

from odni_torch.data.notes import label, listing
from odni_torch.errors import InputError, require
from odni_torch.reading.grids import NoTable
from odni_torch.reading.sources import Source

_UNREAD = {
    "a MATLAB": rb"MATLAB \d",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a NumPy": rb"\x93NUMPY",
    "an HDF5": rb"\x89HDF",
    "a SAS": rb"\x00{12}\xc2\xea\x81\x60",
    "an SPSS": rb"\$FL[23]",
    "an SQLite": rb"SQLite format",
    "a Feather": rb"ARROW1|FEA1",
    "a PDF": rb"%PDF-",
}


def stored_frame(source: Source) -> tuple[pa.Table, str] | None:
    """The table in a statistical program's file, and the program's name; None for any other file."""
    for name, signature in _UNREAD.items():
        if re.match(signature, source.data):
            raise NoTable(f"{source.where}: this is {name} file. Export its table as CSV, Excel or Parquet.")
    for name, (signature, read) in _READERS.items():
        if re.match(signature, source.data, re.DOTALL):
            try:
                frame = read(source)
                # R's row names may be the dates.
                named = not pd.api.types.is_integer_dtype(frame.index)
                return pa.Table.from_pandas(frame.rename(columns=str), preserve_index=named), name
            except InputError:
                raise
            except Exception as error:  # These libraries raise whatever a damaged file leads them to.
                raise InputError(
                    f"{source.where}: cannot read this {name} file ({label(error)}). Export it as CSV."
                ) from None
    return None


def _r_frame(source: Source) -> pd.DataFrame:
    import rdata

    def moments(unit: Any) -> Callable[[Any, Any], Any]:
        def convert(numbers: Any, attributes: Any) -> Any:
            stamps = pd.to_datetime(
                pd.array(numbers, "Float64").to_numpy(float, na_value=float("nan")), unit=unit
            )
            zone = str(attributes.get("tzone", [""])[0])
            return stamps if unit == "D" else stamps.tz_localize("UTC").tz_convert(zone or "UTC")

        return convert

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": moments("D"), "POSIXct": moments("s")}
    with warnings.catch_warnings(action="ignore"):
        stored = rdata.conversion.convert(rdata.parser.parse_data(source.data), classes)
    objects = stored if isinstance(stored, dict) else {source.stem: stored}
    frames = {str(name): each for name, each in objects.items() if isinstance(each, pd.DataFrame)}
    require(
        len(frames) == 1,
        f"{source.where}: this R file holds {listing(frames) or 'no data frame'}. Save one data frame alone.",
    )
    return frames.popitem()[1]


_READERS: dict[str, tuple[bytes, Callable[[Source], pd.DataFrame]]] = {
    "Stata": (
        rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
        lambda source: pd.read_stata(io.BytesIO(source.data)),
    ),
    "R": (rb"RDX[23]\n|X\n\x00\x00\x00[\x02\x03]", _r_frame),
}
