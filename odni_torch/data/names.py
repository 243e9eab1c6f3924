"""Matching the names that a user gives to the assets, for groups, closing times, shocks and weights."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from odni_torch.data.notes import label, listing
from odni_torch.errors import require

# Another country's suffix may mark another company, so only these are dropped.
_US_MARKET = re.compile(
    r"^\^|^(nyse|nasdaq|nysearca|amex): ?|( u[snwpqfr])? (equity|index)$| u[snwpqfr]$|\.us$"
)
_CLASS_MARK = re.compile(r"[-./_ ](?=[a-z]$)")


def positions_of(names: Iterable[Hashable], assets: Iterable[Hashable]) -> np.ndarray:
    """Where each name is among `assets`, or -1.

    An exact match comes first. Otherwise case, spaces, the mark in BRK.B, BRK-B or BRK_B and a number's leading
    zeros are ignored, so long as only one asset fits.
    """
    return _match(names, assets, [str, _loose])


def match_holdings(names: Iterable[Hashable], assets: Iterable[Hashable]) -> np.ndarray:
    """`positions_of`, and for the names that it misses, a match as brokers and vendors spell tickers.

    They drop the mark of a share class (BRKB, BRK B), or add a market (AAPL US Equity, AAPL.US, ^SPX).
    """
    return _match(names, assets, [str, _loose, _bare])


def _match(names: Iterable[Hashable], assets: Iterable[Hashable], spellings: list[Callable]) -> np.ndarray:
    """Match each name under the first of the `spellings` in which exactly one asset has it."""
    wanted, known = list(map(str, names)), list(map(str, assets))
    positions = np.full(len(wanted), -1)
    for spell in spellings:
        if not len(unmatched := np.flatnonzero(positions < 0)):
            break
        places = {"": -1}
        for position, key in enumerate(map(spell, known)):
            places[key] = -1 if key in places else position
        positions[unmatched] = [places.get(spell(wanted[row]), -1) for row in unmatched]
    return positions


def plain(text: str) -> str:
    """Lower case without accents."""
    letters = unicodedata.normalize("NFKD", text.lower())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def plain_words(text: str) -> str:
    """Lower-case words between single spaces."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).replace("&", " and ")
    return " ".join(re.findall(r"[a-z0-9]+", plain(spaced)))


def _loose(name: str) -> str:
    key = "".join(unicodedata.normalize("NFKC", name).casefold().split())
    digits = key.removesuffix(".0")
    return digits.lstrip("0") if digits.isdecimal() else re.sub("[-/_]", ".", key)


def _bare(name: str) -> str:
    return _CLASS_MARK.sub("", _US_MARKET.sub("", name.strip().casefold()))


def locate(assets: pd.Index, names: Iterable[Hashable], what: str) -> np.ndarray:
    """Positions of `names` among `assets`, refusing any that is absent."""
    names = list(names)
    positions = positions_of(names, assets)
    absent = [name for name, position in zip(names, positions, strict=True) if position < 0]
    require(
        not absent, f"{what}: no asset is called {listing(absent)}. The assets are {listing(assets, 12)}."
    )
    return positions


@dataclass(frozen=True)
class Matched:
    """A user's entries beside the assets.

    Attributes
    ----------
    values
        The entries that name an asset, under the assets' own names and in their order.
    unknown
        The user's names that fit no asset.
    absent
        The assets that have no entry.
    """

    values: pd.Series
    unknown: list[Hashable]
    absent: list[Hashable]


def by_asset(entries: Mapping[Any, Any] | pd.Series, assets: pd.Index, what: str) -> Matched:
    """Match the keys of `entries` to `assets`. Refuses entries that name no asset at all, or one twice."""
    pairs = list(entries.items())
    names = [name for name, _ in pairs]
    found: dict[int, Any] = {}
    unknown = []
    spelled = set(map(str, names))
    for (name, value), position in zip(pairs, match_holdings(names, assets).tolist(), strict=True):
        # Beside an entry for AB, one for ab is some other asset's.
        if position < 0 or (str(name) != str(assets[position]) and str(assets[position]) in spelled):
            unknown.append(name)
            continue
        require(position not in found, f"{what} has two entries for {label(assets[position])}. Give it one.")
        found[position] = value
    require(
        found,
        f"{what} names none of the assets: it has {listing(names, 4) or 'no entry'}, "
        f"and the assets are {listing(assets, 4)}. Check the names.",
    )
    order = sorted(found)
    values = pd.Series([found[position] for position in order], assets[order])
    return Matched(values, unknown, assets.delete(order).tolist())
