"""The reverse stress test: the likeliest moves of one day that lose a given amount."""

import numpy as np
import pandas as pd

from odni_torch.errors import InputError, require
from odni_torch.market import Meaning
from odni_torch.market.book import Book

_MOST_STEPS, _TOLERANCE = 2000, 1e-10
# In log returns. A longer step could leap past the answer, where the book's profit is far from linear.
_LONGEST_STEP = 0.25
# A short can lose any amount, but a price that rises by more than 1,000% in a day is no scenario.
_LARGEST_RISE = 10


def require_reachable(loss: float, book: Book, meaning: Meaning) -> None:
    """A book without shorts cannot lose more than it holds."""
    amounts = book.amounts
    if meaning.is_returns and (amounts > 0).all():
        advice = "" if book.is_money else " The book is in weights, so write it as 0.1 or 10%."
        require(
            loss < amounts.sum(),
            f"a loss of {book.text(loss) if book.is_money else f'{loss:,g}'} cannot be reached: the book loses "
            f"{book.text(amounts.sum())} if every price falls to 0. Give a smaller loss.{advice}",
        )


def likeliest_moves(scenarios: pd.DataFrame, book: Book, loss: float, meaning: Meaning) -> pd.Series:
    """The log moves r, of all assets, that are nearest to a flat day among those that lose `loss`.

    Distance is Mahalanobis's, r' C^-1 r, where C holds the second moments of the model's `scenarios` for the next
    day, as log moves. Under any elliptical law the nearest point is the likeliest. If profit were linear in r, with
    the gradient g, the answer would be a multiple of C g. Profit is amounts times (e^r - 1), so that formula is
    applied again at each new point until it settles, as in Hasofer and Lind's method. C is never formed or inverted.
    """
    amounts = book.amounts.to_numpy()
    draws = np.nan_to_num(scenarios.to_numpy(float))
    held = scenarios.columns.get_indexer(book.amounts.index)
    own = np.ascontiguousarray(draws[:, held])
    # The moves are always a weighted sum of the scenarios, which carries the answer to the assets that are not held.
    weights, moves = np.zeros(len(draws)), np.zeros(len(held))
    pace, last_step = 1.0, np.zeros(len(held))
    for _ in range(_MOST_STEPS):
        changes = meaning.log_to_simple(moves)
        gradient = amounts * (1 + changes) if meaning.is_returns else amounts
        shortfall = changes @ amounts + loss
        profits = own @ gradient
        if not profits.any():
            break
        target = profits * (gradient @ moves - shortfall) / (profits @ profits)
        step = target @ own - moves
        if abs(shortfall) <= _TOLERANCE * loss and np.abs(step).max() <= 1e-6 * np.abs(moves).max():
            if meaning.is_returns and changes.max() > _LARGEST_RISE:
                break
            return pd.Series(weights @ draws, scenarios.columns)
        # A step that turns back has overshot, so the steps after it are shorter.
        pace = pace / 2 if step @ last_step < 0 else min(1.2 * pace, 1)
        damping = min(pace, _LONGEST_STEP / np.abs(step).max()) if meaning.is_returns else 1
        last_step = step
        weights += damping * (target - weights)
        moves += damping * step
    raise InputError(
        f"a loss of {book.text(loss)} cannot be reached by any moves that resemble the market's. Give a smaller loss."
    )
