"""Checking the arrays that the tensor-level functions are given."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from odni_torch.errors import InputError, require
from odni_torch.execution.devices import to_tensor


def as_tensor(values: Any, name: str) -> Tensor:
    """`values` as a tensor [..., T, columns] on a device that has float64."""
    # Flags would take eight times the room as numbers.
    flags = isinstance(values, np.ndarray) and values.dtype == bool
    values = torch.from_numpy(values.copy()) if flags else to_tensor(values, name)
    require(values.ndim >= 2, f"{name} has shape {tuple(values.shape)}, and must be [..., time, column].")
    require(values.numel() > 0, f"{name} has shape {tuple(values.shape)}, so it is empty.")
    return values


def as_returns(values: Any) -> Tensor:
    """Floating-point returns in which NaN is missing."""
    y = as_tensor(values, "y")
    y = y if y.dtype in (torch.float32, torch.float64) else y.double()
    # A finite sum rules infinities out in one cheap pass.
    if not y.nansum().isfinite() and (infinite := y.isinf()).any():
        *_, row, column = infinite.nonzero()[0].tolist()
        raise InputError(f"y is infinite at row {row}, column {column}. Mark missing values as NaN.")
    return y


def as_flags(values: Any, name: str) -> Tensor:
    flags = as_tensor(values, name)
    if flags.dtype != torch.bool:
        require(
            ((flags == 0) | (flags == 1)).all(),
            f"{name} must be true or false. Pass returns to encode first.",
        )
    return flags.bool()


def require_rows(rows: int, lag: int) -> None:
    require(lag < rows, f"lag {lag} needs more than the {rows} rows given. Use a shorter lag or more rows.")
