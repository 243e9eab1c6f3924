"""What other columns say of the prices: splits, changes of futures contract, and returns on delisting."""

import numpy as np
import pandas as pd

from odni_torch.data.kinds import CRSP_CODES
from odni_torch.data.notes import Notes, count, label
from odni_torch.options.reading import ReadOptions
from odni_torch.reading import words
from odni_torch.reading.layouts import SeriesColumns
from odni_torch.reading.structure import Block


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

    `keys` are each row's date and asset. Earlier prices are rescaled, so that an asset's last price is as quoted.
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
    delistings = (
        [f"delisting {field}"] if field in words.RETURNS else ["delisting price return", "delisting return"]
    )
    if role := next((role for role in delistings if role in columns), ""):
        last = numbers(role)
        ends = last >= -1
        say(role, ends.sum(), "delisting return")
        if field in words.RETURNS:
            ordinary = np.where(np.isnan(values) | np.isin(values, CRSP_CODES), 0, values)
            return np.where(ends, (1 + ordinary) * (1 + last) - 1, values)
        by_date = pd.Series(np.where(values > 0, values, np.nan)).take(np.argsort(keys[0], kind="stable"))
        last_price = by_date.groupby(keys[1][by_date.index]).ffill().sort_index()
        values = np.where(ends, last_price * (1 + last), values)
    role = next((role for role in ("divisor", "multiplier", "split", "contract") if role in columns), "")
    if not role or field in ("adjusted", *words.RETURNS) or options.held not in (None, "prices"):
        return values
    order = np.lexsort(keys)
    order = order[values[order] > 0]
    prices, assets = pd.Series(values[order]), keys[1][order]
    before = prices.groupby(assets).shift()
    # Each row's `step` is the factor by which the event on it changed the price.
    if role == "contract":
        contracts = pd.Series(block.distinct(columns[role], fill=True)[0][rows][order])
        rolled = before.notna() & (contracts != contracts.groupby(assets).shift())
        following = pd.Series(numbers("next")[order] if "next" in columns else np.nan, prices.index)
        new = following.where(following > 0).groupby(assets).shift()
        step = (new.fillna(prices) / before).where(rolled)
        # Without the new contract's last close, the move on that date is unknown.
        prices = prices.mask(rolled & new.isna())
    else:
        factor = pd.Series(numbers(role)[order])
        factor = factor.where(factor.between(0, np.inf, inclusive="neither"))
        if role == "split":
            # yfinance lists splits beside prices that allow for them already.
            step = (1 / factor).where(np.log(prices / before * factor).abs() < np.log(prices / before).abs())
        else:
            change = factor / factor.groupby(assets).ffill().groupby(assets).shift()
            step = change if role == "divisor" else 1 / change
    step = step.fillna(1)
    say(role, (step != 1).sum(), "contract roll" if role == "contract" else "price adjustment")
    later_steps = step[::-1].groupby(assets[::-1]).cumprod()[::-1] / step
    values = values.copy()
    values[order] = prices * later_steps
    return values
