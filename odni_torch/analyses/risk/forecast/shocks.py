"""What-ifs: the moves that a user supposes, those that go with them, and what followed such days."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch

from odni_torch.analyses.risk.model.closed_markets import Dependence
from odni_torch.analyses.risk.model.parts import Model
from odni_torch.data import Dataset
from odni_torch.data.names import locate
from odni_torch.data.notes import label, listing
from odni_torch.errors import require

Names: TypeAlias = Hashable | Sequence[Hashable]
Shocks: TypeAlias = Mapping[Any, float | str] | pd.Series | str | Sequence[str]

# A shock may be this many times the asset's largest move, or this many times its mean one.
_TIMES_LARGEST, _TIMES_USUAL = 3, 60
_FEWEST_PRECEDENTS = 10
# Names may hold spaces, so a space parts two shocks only after a percentage.
_BETWEEN_SHOCKS = re.compile(r"[,;]|(?<=%)\s+(?=[^\s,;=].*=)")


def named_shocks(shock: Shocks | None, crash: Names, surge: Names, dataset: Dataset) -> pd.DataFrame:
    """By asset: `cause` (shock, crash or surge), and a shock's `size` in the units of the returns."""
    entries = [(name, "shock", value) for name, value in _pairs(shock)]
    for cause, names in (("crash", crash), ("surge", surge)):
        many = isinstance(names, list | tuple | set | pd.Index | np.ndarray)
        entries += [(name, cause, None) for name in (names if many else [names]) if name is not None]  # type: ignore[union-attr]
    returns = dataset.returns
    assets = returns.columns[[locate(returns.columns, [name], cause)[0] for name, cause, _ in entries]]
    twice = assets[assets.duplicated()]
    require(twice.empty, f"{listing(twice)} is named twice among shock, crash and surge. Name it once.")
    sizes = [
        _size(value, returns[asset], dataset.kind) if cause == "shock" else math.nan
        for asset, (_, cause, value) in zip(assets, entries, strict=True)
    ]
    return pd.DataFrame({"cause": [cause for _, cause, _ in entries], "size": np.array(sizes, float)}, assets)


def _pairs(shock: Shocks | None) -> list[tuple[Any, Any]]:
    if isinstance(shock, Mapping | pd.Series):
        return list(shock.items())
    texts = [] if shock is None else shock if isinstance(shock, list | tuple) else [shock]
    entries = [entry.strip() for text in texts for entry in _BETWEEN_SHOCKS.split(str(text))]
    for entry in entries:
        require("=" in entry, f"shock {label(entry)!r} is not an asset and its move. Write it as SPX=-7%.")
    return [(name.strip(), value) for name, _, value in (entry.rpartition("=") for entry in entries)]


def in_fractions(usual_move: float, kind: str) -> bool:
    """Whether returns of this mean size are fractions, in which 0.01 is about 1%."""
    # Daily fractions are far below this, and returns in percent seldom are.
    return kind in ("prices", "log_returns") or (kind == "returns" and not usual_move > 0.25)


def _size(value: Any, returns: pd.Series, kind: str) -> float:
    """A number is in the units of the returns. A percentage is a change in price."""
    what = f"shock {label(returns.name)}={label(value)}"
    text = str(value).strip().replace("\N{MINUS SIGN}", "-")
    try:
        size = float(text.removesuffix("%"))
    except ValueError:
        size = math.nan
    largest, usual = returns.abs().max(), returns.abs().mean()
    are_fractions = in_fractions(usual, kind)
    remedy = (
        "A fall of seven percent is -7% or -0.07."
        if are_fractions
        else f"Give it as a plain number in the data's units, in which a usual move is {usual:.3g}."
    )
    require(math.isfinite(size), f"{what} is not a move. {remedy}")
    if text.endswith("%"):
        require(are_fractions, f"{what} is a percentage, and the data's moves are not fractions. {remedy}")
        require(
            size > -100, f"{what} is beyond sense: a price cannot fall by 100% or more. Give a smaller fall."
        )
        size = size / 100 if kind == "returns" else math.log1p(size / 100)
    most = max(_TIMES_LARGEST * largest, _TIMES_USUAL * usual)
    if largest < 1 and are_fractions and not text.endswith("%"):
        most = min(most, 0.999)
    require(
        not abs(size) > most,
        f"{what} is beyond sense: the asset's largest move so far is {largest:.3g} in size. {remedy}",
    )
    return size


def assumed_moves(
    shocks: pd.DataFrame, actual: pd.Series, model: Model, units: np.ndarray, waiting: pd.Index
) -> pd.DataFrame:
    """A row per asset of the model: its `actual` move, the `assumed` one, and the `threshold` of a crash or surge.

    `units` are what the thresholds are multiplied by on that row. An asset that did not trade stays missing, if
    the named ones did.
    """
    moves = shocks.reindex(actual.index)
    cause, real = moves["cause"].fillna("").to_numpy(), actual.to_numpy()
    (high, low), (rise, fall) = (
        each[..., 0].cpu().numpy() * units for each in (model.tails.thresholds, model.tails.typical)
    )
    tails = [cause == "crash", cause == "surge"]
    # A crash is never milder than the day really was, and nor is a surge.
    supposed = np.select(tails, [np.fmin(fall, real), np.fmax(rise, real)], moves["size"].to_numpy())

    assumed, is_open = real.copy(), actual.index.isin(waiting)
    # Each asset moves by its regression on the named ones. A market that is still `waiting` cannot move closed ones.
    named = np.flatnonzero((cause != "") & ~is_open)
    if np.isnan(real[named]).any():
        # To suppose a move on a holiday is to suppose that there was none.
        assumed[np.isnan(real) & ~is_open] = 0
    if len(named):
        unit = model.volatility.unit
        dependence = Dependence.of(model.network.days, torch.tensor(named, device=unit.device))
        both = unit.new_tensor(np.c_[supposed, np.nan_to_num(real)][named]) / unit[dependence.known]
        with_supposed, with_real = dependence.carried(both, unit.expand(-1, 2)).T.cpu().numpy()
        assumed += with_supposed - with_real
    columns = {
        "cause": cause,
        "actual": real,
        "assumed": np.where(cause == "", assumed, supposed),
        "threshold": np.select(tails, [low, high], np.nan),
    }
    return pd.DataFrame(columns, actual.index)


def precedents(shocks: pd.DataFrame, returns: pd.DataFrame, bounds: np.ndarray) -> tuple[pd.DataFrame, float]:
    """How often each asset surged and crashed right after days like the supposed one, and how like it they were.

    Such a day has every named asset in its tail, or moving at least as far as its shock. Where fewer than ten did,
    the ten that came nearest count; the number returned is the least share of the supposed moves that they reached.
    `bounds` are the thresholds ``[2, asset, time]``.
    """
    values, named = returns.to_numpy().T, returns.columns.get_indexer(shocks.index)
    cause = shocks["cause"].to_numpy()[:, None]
    wanted = np.select(
        [cause == "surge", cause == "crash"], list(bounds[:, named]), shocks[["size"]].to_numpy()
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        reached = np.where(wanted == 0, np.inf, values[named] / wanted).min(0)[:-1]
    reached = np.where(np.isfinite(reached), reached, 0)
    likeness = min(np.sort(reached)[-_FEWEST_PRECEDENTS:][0], 1.0)
    after = np.flatnonzero((reached >= likeness) & (reached > 0)) + 1
    following, (high, low) = values[:, after], bounds[..., after]
    days = (~np.isnan(following)).sum(-1)
    with np.errstate(invalid="ignore"):
        columns = {
            "days": days,
            "upper": (following >= high).sum(-1) / days,
            "lower": (following <= low).sum(-1) / days,
        }
    return pd.DataFrame(columns, returns.columns), float(reached[after - 1].min(initial=1))
