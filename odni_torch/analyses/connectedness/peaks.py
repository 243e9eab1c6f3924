"""The high point of a total over time, and what makes a high total suspect."""

import numpy as np
import pandas as pd

from odni_torch.data.notes import label
from odni_torch.market import Meaning
from odni_torch.options.connectedness import ConnectednessOptions


def dates_behind(options: ConnectednessOptions) -> int:
    """How many dates a total over time mostly rests on."""
    return options.window or options.prior


def lasting_peak(totals: np.ndarray, options: ConnectednessOptions) -> int:
    """The place of the highest total that lasted: the largest moving median over a tenth of a window.

    One huge day can make a window or two explode, but moves no median.
    """
    reach = dates_behind(options) // (20 * options.step)
    medians = pd.Series(totals).rolling(2 * reach + 1, center=True, min_periods=1).median()
    start = max(medians.idxmax() - reach, 0)
    return start + int(np.nanargmin(np.abs(totals[start : medians.idxmax() + reach + 1] - medians.max())))


def suspect(values: pd.DataFrame, meaning: Meaning, explodes: bool) -> str:
    """A clause on why the total of these dates cannot be taken at face value; empty if it can.

    It cannot if one date holds most of a series' sum of squares, or if the fitted model `explodes`.
    """
    numbers = values.to_numpy()
    squares = (numbers - np.median(numbers, 0)) ** 2
    shares = squares / squares.sum(0).clip(min=1e-300)
    row, column = np.unravel_index(shares.argmax(), shares.shape)
    value = numbers[row, column]
    size = f"move of {meaning.to_simple(value):+.0%}" if meaning.is_returns else f"value of {value:.3g}"
    move = f"{label(values.columns[column])}'s {size} on {label(values.index[row])}"
    if shares[row, column] > 0.5:
        return f"{move} outweighs all its other dates" + ", and makes the model explode" * explodes
    return f"the model explodes there, and the most extreme figure is {move}" * explodes
