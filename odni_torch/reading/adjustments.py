"""What other columns say of the prices: splits, changes of futures contract, and returns on delisting."""

import numpy as np
import pandas as pd

from odni_torch.data.kinds import CRSP_CODES, usable
from odni_torch.data.notes import Notes, count, label
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.layouts import SeriesColumns
from odni_torch.reading.structure import Block

# As in 3:2, 3/2 or 3-for-2.
_RATIO = r"^ *(\d+\.?\d*) ?(?:[:/]|-?for-?) ?(\d+\.?\d*) *$"


def adjusted(
    block: Block,
    layout: SeriesColumns,
    values: np.ndarray,
    rows: np.ndarray,
    keys: tuple[np.ndarray, np.ndarray],
    options: ReadOptions,
    notes: Notes,
) -> np.ndarray:
    """The one column of `values` of these `rows`, with what the file explains taken out of its moves.

    `keys` are each row's date and asset. Each row's step is the factor by which an event on it changed the price.
    A price is multiplied by all the steps that follow it, so that an asset's last price is as quoted.
    """
    field = layout.field(block)
    others = (c for c in range(len(block.columns)) if c != layout.ticker and c not in layout.columns)
    columns = {words.ADJUSTMENTS.get(words.key(block.headings[column])): column for column in others}

    def numbers(role: str) -> np.ndarray:
        return block.numbers([columns[role]], [block.title(columns[role])], options).values[0, rows]

    def say(role: str, number: int, what: str) -> None:
        if number:
            notes.say(f"{block.where}: used {label(block.title(columns[role]))} for {count(number, what)}.")

    # A price leaves dividends out, so it goes with the delisting return that does too, if the file has both.
    is_return = field in words.RETURNS
    delistings = [f"delisting {field}"] if is_return else ["delisting price return", "delisting return"]
    if role := next((role for role in delistings if role in columns), ""):
        last = numbers(role)
        say(role, (last >= -1).sum(), "delisting return")
        values = _delisted(values, last, keys, is_return)
    role = next((role for role in ("divisor", "multiplier", "split", "contract") if role in columns), "")
    if not role or is_return or field == "adjusted" or options.held not in (None, "prices"):
        return values

    order = np.lexsort(keys)
    order = order[values[order] > 0]
    prices, assets = pd.Series(values[order]), keys[1][order]
    before = prices.groupby(assets).shift()
    if role == "contract":
        contracts = pd.Series(block.distinct(columns[role], fill=True)[0][rows][order])
        rolled = before.notna() & (contracts != contracts.groupby(assets).shift())
        following = numbers("next")[order] if "next" in columns else np.zeros(len(order))
        new = _positive(following).groupby(assets).shift()
        steps = (new.fillna(prices) / before).where(rolled)
        # Without the new contract's last close, the move on that date is unknown.
        prices = prices.mask(rolled & new.isna())
    elif role == "split":
        codes, cells = block.distinct(columns[role])
        shares = pd.Series(cells, dtype=str).str.extract(_RATIO).astype(float)
        ratios = np.fmax(numbers(role), (shares[0] / shares[1]).to_numpy()[codes[rows]])
        steps = _splits(_positive(ratios[order]), prices / before)
    else:
        factors = _positive(numbers(role)[order])
        changes = factors / factors.groupby(assets).ffill().groupby(assets).shift()
        steps = changes if role == "divisor" else 1 / changes
    steps = steps.fillna(1)
    say(role, (steps != 1).sum(), "contract roll" if role == "contract" else "price adjustment")
    later_steps = steps[::-1].groupby(assets[::-1]).cumprod()[::-1] / steps
    values = values.copy()
    values[order] = prices * later_steps
    return values


def _positive(numbers: np.ndarray) -> pd.Series:
    return pd.Series(numbers).where(usable(numbers, "prices"))


def _delisted(
    values: np.ndarray, last: np.ndarray, keys: tuple[np.ndarray, np.ndarray], is_return: bool
) -> np.ndarray:
    """`values` with each `last` return compounded with its row's own, or applied to the asset's latest price."""
    if is_return:
        ordinary = np.where(np.isnan(values) | np.isin(values, CRSP_CODES), 0, values)
        return np.where(last >= -1, (1 + ordinary) * (1 + last) - 1, values)
    by_date = _positive(values).take(np.argsort(keys[0], kind="stable"))
    latest = by_date.groupby(keys[1][by_date.index]).ffill().sort_index()
    return np.where(last >= -1, latest * (1 + last), values)


def _splits(ratios: pd.Series, moves: pd.Series) -> pd.Series:
    """The steps of a column of split `ratios`, read in the one way that best explains the prices' `moves`.

    Vendors write two for one as 2 or as 0.5, and yfinance lists splits beside prices that allow for them already.
    """
    readings = [1 / ratios, ratios, ratios / ratios]
    return min(readings, key=lambda steps: np.log(moves / steps).abs().sum())
