"""The moves that a user supposes, read and checked."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd

from odni_torch.data.names import locate
from odni_torch.data.notes import label, listing
from odni_torch.errors import require
from odni_torch.market import Meaning

Shocks: TypeAlias = Mapping[Any, float | str] | pd.Series | str | Sequence[str]

# A plain number may be this many times the asset's largest move, or this many times its mean one.
_TIMES_LARGEST, _TIMES_USUAL = 3, 60
# Names may hold spaces, so a space parts two shocks only after a percentage.
_BETWEEN_SHOCKS = re.compile(r"[,;]|(?<=%)\s+(?=[^\s,;=].*=)")


def read_shocks(shock: Shocks | None, returns: pd.DataFrame, meaning: Meaning) -> pd.Series:
    """Each shock by asset, in the units of the `returns`. A percentage is a change in price."""
    pairs = _pairs(shock)
    assets = returns.columns[locate(returns.columns, [name for name, _ in pairs], "shock")]
    require(
        assets.is_unique, f"{listing(assets[assets.duplicated()])} is named twice in shock. Name it once."
    )
    sizes = [_size(value, returns[asset], meaning) for asset, (_, value) in zip(assets, pairs, strict=True)]
    return pd.Series(sizes, assets, float)


def _pairs(shock: Shocks | None) -> list[tuple[Any, Any]]:
    if isinstance(shock, Mapping | pd.Series):
        return list(shock.items())
    texts = [] if shock is None else shock if isinstance(shock, list | tuple) else [shock]
    entries = [entry.strip() for text in texts for entry in _BETWEEN_SHOCKS.split(str(text))]
    for entry in entries:
        require("=" in entry, f"shock {label(entry)!r} is not an asset and its move. Write it as SPX=-7%.")
    return [(name.strip(), value) for name, _, value in (entry.rpartition("=") for entry in entries)]


def _size(value: Any, returns: pd.Series, meaning: Meaning) -> float:
    what = f"shock {label(returns.name)}={label(value)}"
    text = str(value).strip().replace("\N{MINUS SIGN}", "-")
    try:
        size = float(text.removesuffix("%"))
    except ValueError:
        size = math.nan
    largest, usual = returns.abs().max(), returns.abs().mean()
    remedy = (
        "A fall of seven percent is -7% or -0.07."
        if meaning.is_returns
        else f"Give it as a plain number in the data's units, in which a usual move is {usual:.3g}."
    )
    require(math.isfinite(size), f"{what} is not a move. {remedy}")
    if text.endswith("%"):
        require(
            meaning.is_returns, f"{what} is a percentage, and the data's moves are not fractions. {remedy}"
        )
        require(
            size > -100, f"{what} is beyond sense: a price cannot fall by 100% or more. Give a smaller fall."
        )
        require(size <= 10_000, f"{what} is beyond sense. Give a rise of at most 10000%.")
        return float(meaning.from_simple(size / 100))
    # A percentage says what it is, however large. A plain number may be one that lacks its sign.
    most = max(_TIMES_LARGEST * largest, _TIMES_USUAL * usual)
    if meaning.is_returns and largest < 1:
        most = min(most, 0.999)
    require(
        not abs(size) > most,
        f"{what} is beyond sense: the asset's largest move so far is {largest:.3g} in size. {remedy}",
    )
    return size
