"""A baseline on one real panel, with its names kept and its gaps respected."""

import inspect
import warnings
from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.baselines.batches import Method
from odni_torch.baselines.methods import ESTIMATORS
from odni_torch.data.frames import as_numbers, require_returns
from odni_torch.data.notes import count, listing
from odni_torch.errors import OdniWarning, require
from odni_torch.execution.devices import resolve_device

# One model covers every asset, so a day counts only if all are present.
_JOINT = ("dcc", "var", "diebold_yilmaz")


def baseline(
    returns: Any,
    method: str | Method,
    *,
    min_days: int = 100,
    device: str | torch.device = "auto",
    **options: Any,
) -> pd.DataFrame:
    """Score every ordered pair of assets with a baseline. Rows are targets and columns are sources.

    Nothing is filled. A pair that cannot be scored is NaN, and a warning says so.

    Parameters
    ----------
    returns
        A row per day, in order, and a column per asset; NaN is missing.
    method
        A name in `METHODS`, or your own `Method`.
    min_days
        The fewest days that an asset must have, and that a pair must share.
    device
        auto, cpu, cuda or cuda:N.
    **options
        The method's own, such as ``lag``.
    """
    estimator = _estimator(method, options)
    table = as_numbers(returns, "returns")
    require(table.size, "returns are empty. Give a row per day and a column per asset.")
    require_returns(table)
    names, values = table.columns, table.to_numpy()
    present = ~np.isnan(values)
    kept = (present.sum(0) >= min_days) & (np.fmax.reduce(values) > np.fmin.reduce(values))
    require(
        kept.sum() >= 2,
        f"under two assets have {min_days} days of returns that vary. Give more data, or lower min_days.",
    )
    if not kept.all():
        _warn(f"No scores for {listing(names[~kept])}: under {min_days} days of returns, or all the same.")
    values, present = values[:, kept], present[:, kept].astype(float)
    if method in _JOINT:
        _check_complete_days(present, names[kept], min_days)
    y = torch.as_tensor(values[None], device=resolve_device(device))
    found = estimator(y, **options)[0].detach().cpu().numpy()
    found = np.where(np.isfinite(found) & (present.T @ present >= min_days), found, np.nan)
    pairs, unscored = len(found) * (len(found) - 1), int(np.isnan(found).sum())
    require(
        unscored < pairs,
        "no pair could be scored: the assets share too few days, or one repeats others. "
        "Give more days or fewer assets, and drop duplicates.",
    )
    if unscored:
        _warn(
            f"No score for {count(unscored, 'pair')} of {pairs:,}, with under {min_days} shared days or no fit."
        )
    scores = np.full((len(names), len(names)), np.nan)
    scores[np.ix_(kept, kept)] = found
    np.fill_diagonal(scores, 0)
    return pd.DataFrame(scores, names.rename("target"), names.rename("source"))


def _estimator(method: str | Method, options: dict[str, Any]) -> Method:
    if callable(method):
        return method
    require(method in ESTIMATORS, f"method {method!r} is not known. Use {', '.join(ESTIMATORS)}.")
    known = list(inspect.signature(ESTIMATORS[method]).parameters)[1:]
    for key in options:
        require(key in known, f"{method} has no option '{key}'. It takes {', '.join(known) or 'none'}.")
    return ESTIMATORS[method]


def _check_complete_days(present: np.ndarray, names: pd.Index, min_days: int) -> None:
    complete, traded = int(present.all(1).sum()), int(present.any(1).sum())
    if complete < traded:
        absences = traded - present.sum(0)
        worst = names[np.argsort(-absences, kind="stable")[: (absences > 0).sum()]]
        message = (
            f"A joint model uses only the days on which every asset has a return: {complete:,} of {traded:,}. "
            f"To keep more, drop those most often missing: {listing(worst, 5)}."
        )
        require(complete >= min_days, message)
        _warn(message, stacklevel=4)


def _warn(message: str, stacklevel: int = 3) -> None:
    warnings.warn(message, OdniWarning, stacklevel=stacklevel)
