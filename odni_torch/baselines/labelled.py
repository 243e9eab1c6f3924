"""A baseline on one real panel, with its names kept and its gaps respected."""

import inspect
import warnings
from typing import Any

import numpy as np
import pandas as pd
import torch

from odni_torch.baselines.batches import Method
from odni_torch.baselines.methods import ESTIMATORS
from odni_torch.data.dataset import as_dataset
from odni_torch.data.frames import require_returns
from odni_torch.data.notes import count, listing
from odni_torch.errors import OdniWarning, require
from odni_torch.execution.devices import resolve_device
from odni_torch.execution.verbs import verb
from odni_torch.options.base import Whole, checked

# One model covers every asset, so a day counts only if all are present.
_JOINT = ("dcc", "var", "diebold_yilmaz", "quantile_connectedness")


@verb()
def baseline(
    returns: Any,
    method: str | Method,
    *,
    lag: int | None = None,
    level: float | None = None,
    tail: float | None = None,
    horizon: int | None = None,
    min_days: int = 100,
    device: str | torch.device = "auto",
) -> pd.DataFrame:
    """Score every ordered pair of assets with a baseline. Rows are targets and columns are sources.

    Nothing is filled. A pair that cannot be scored is NaN, and a warning says so.

    Parameters
    ----------
    method
        A name in `METHODS`, or your own `Method`. Bind any further options of yours with `functools.partial`.
    lag
        For var and the two kinds of connectedness the order of the model; for tail_granger and lagged_covar
        the days from source to target. 1 by default.
    level
        The loss quantile of covar and lagged_covar; 0.95 by default.
    tail
        The share of days in the two tails together, for tail_granger and quantile_connectedness; 0.10 by default.
    horizon
        The days over which either kind of connectedness shares out the forecast error; 10 by default.
    min_days
        The fewest days that an asset must have, and that a pair must share.

    Returns
    -------
    DataFrame
        The scores. Higher means more likely a link.

    Examples
    --------
    >>> scores = odni.baseline(odni.demo_market()[0], "var", lag=2)
    """
    given = {"lag": lag, "level": level, "tail": tail, "horizon": horizon}
    options = {name: value for name, value in given.items() if value is not None}
    estimator, min_days = _estimator(method, options), checked("min_days", min_days, Whole)
    table = as_dataset(returns).returns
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
        _warn(message, stacklevel=5)


def _warn(message: str, stacklevel: int = 4) -> None:
    warnings.warn(message, OdniWarning, stacklevel=stacklevel)
