"""A whole result in one .npz file: plain arrays under a JSON header, never pickled.

The header describes a tree of containers, tables and scalars, whose arrays it names.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.errors import InputError

Arrays = dict[str, np.ndarray]


def write_archive(path: Path, header: dict[str, Any], content: Any) -> None:
    arrays: Arrays = {}
    text = json.dumps(header | {"content": _encode(content, arrays)})
    np.savez(path, header=np.frombuffer(text.encode(), np.uint8), allow_pickle=False, **arrays)


def read_arrays(path: Path) -> Arrays:
    """Every array of an .npz file."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return dict(stored)


def read_archive(path: Path) -> tuple[dict[str, Any], Arrays]:
    """The header, and the arrays that `content_of` needs."""
    arrays = read_arrays(path)
    return json.loads(arrays.pop("header").tobytes()), arrays


def content_of(header: dict[str, Any], arrays: Arrays) -> Any:
    """What `write_archive` was given."""
    return _decode(header["content"], arrays)


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """Turn any failure to read the stored `path` into one message."""
    try:
        yield
    except InputError:
        raise
    # A changed byte can surface as almost any error of zipfile, zlib, NumPy or pandas.
    except Exception as error:
        raise InputError(
            f"{path} is damaged, or odni did not write it. Restore it from a copy, or run the analysis again."
        ) from error


def _encode(value: Any, arrays: Arrays) -> Any:
    def each(values: Any) -> list[Any]:
        return [_encode(item, arrays) for item in values]

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return each(value)
    if isinstance(value, tuple):
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": [each(value), each(value.values())]}
    if isinstance(value, np.ndarray):
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {"array": [name, value.shape, value.dtype.str]}
    if type(value).__module__ == "torch":
        return {"tensor": _encode(value.numpy(), arrays)}
    if isinstance(value, pd.Timestamp):
        return {"timestamp": _encode(pd.DatetimeIndex([value]), arrays)}
    if isinstance(value, pd.DataFrame):
        columns = [_encode_column(column, arrays) for _, column in value.items()]
        return {"table": [*each([value.index, value.columns]), columns]}
    if isinstance(value, pd.Series):
        return {"series": [*each([value.index, value.name]), _encode_column(value, arrays)]}
    if isinstance(value, pd.RangeIndex):
        return {"range": [value.start, value.stop, value.step, value.name]}
    if isinstance(value, pd.MultiIndex):
        return {"levels": each(map(value.get_level_values, range(value.nlevels)))}
    if isinstance(value, pd.Index):
        return {"index": [_encode(value.name, arrays), _encode_column(value, arrays)]}
    # Labels of any other type, such as a row's, read back as they print.
    return str(value)


def _decode(node: Any, arrays: Arrays) -> Any:
    def inner(part: Any) -> Any:
        return _decode(part, arrays)

    def column(part: dict[str, Any]) -> pd.Index:
        return _decode_column({key: inner(item) for key, item in part.items()})

    match node:
        case list():
            return [inner(item) for item in node]
        case {"tuple": items}:
            return tuple(inner(items))
        case {"dict": [keys, values]}:
            return dict(zip(inner(keys), inner(values), strict=True))
        case {"array": [name, shape, dtype]}:
            if (list(arrays[name].shape), arrays[name].dtype.str) != (shape, dtype):
                raise ValueError(f"{name} is not the array that the header describes")
            return arrays[name]
        case {"tensor": array}:
            import torch  # only results that hold tensors wait for it

            return torch.from_numpy(inner(array))
        case {"timestamp": dates}:
            return inner(dates)[0]
        case {"table": [index, names, columns]}:
            table = pd.DataFrame({place: pd.Series(column(part)) for place, part in enumerate(columns)})
            table = table.reindex(range(len(rows := inner(index))))
            return table.set_axis(rows).set_axis(inner(names), axis=1)
        case {"series": [index, name, values]}:
            return pd.Series(column(values), inner(index), name=inner(name))
        case {"range": [start, stop, step, name]}:
            return pd.RangeIndex(start, stop, step, name=name)
        case {"levels": levels}:
            return pd.MultiIndex.from_arrays(inner(levels))
        case {"index": [name, values]}:
            return column(values).rename(inner(name))
        case {"record": [_, fields]}:  # format version 2, which named classes and their private attributes
            return {name.lstrip("_"): value for name, value in inner(fields).items()}
        case dict():
            raise ValueError(f"unknown entry {list(node)}")
    return node


def _encode_column(values: pd.Series | pd.Index, arrays: Arrays) -> dict[str, Any]:
    dtype = values.dtype
    column: dict[str, Any]
    if isinstance(dtype, pd.DatetimeTZDtype):
        column = _zoned(pd.DatetimeIndex(values))
    elif isinstance(dtype, np.dtype) and dtype.kind != "O":
        column = {"values": values.to_numpy()}
    elif isinstance(dtype, pd.CategoricalDtype):
        column = {
            "codes": pd.Categorical(values).codes,
            "categories": dtype.categories,
            "ordered": dtype.ordered,
        }
    else:
        codes, labels = pd.factorize(values)
        column = {"codes": codes.astype(np.int32), "labels": labels.tolist(), "dtype": str(dtype)}
    return {key: _encode(item, arrays) for key, item in column.items()}


def _decode_column(column: dict[str, Any]) -> pd.Index:
    if "zone" in column:
        return pd.DatetimeIndex(column["values"]).tz_localize("UTC").tz_convert(column["zone"])
    if "values" in column:
        return pd.Index(column["values"])
    if "categories" in column:
        return pd.Index(pd.Categorical.from_codes(column["codes"], column["categories"], column["ordered"]))
    # A missing value has the code -1, which takes the last label.
    labels = pd.Index([*column["labels"], np.nan], dtype=object, tupleize_cols=False)
    return labels.astype(column["dtype"]).take(column["codes"])


def _zoned(dates: pd.DatetimeIndex) -> dict[str, Any]:
    """UTC times, and a name under which any machine finds their zone. A zone with no name keeps its clock times."""
    import pyarrow as pa

    clock = dates.tz_localize(None)
    with suppress(pa.ArrowException, TypeError, KeyError):
        name = pa.timestamp("s", dates.tz).tz.rpartition("zoneinfo/")[2]
        if dates.tz_convert(name).tz_localize(None).equals(clock):
            return {"values": dates.tz_convert(None).to_numpy(), "zone": name}
    return {"values": clock.to_numpy()}
