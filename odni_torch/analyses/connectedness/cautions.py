"""What makes a total suspect: one huge date, a model that explodes, or a window with no fit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from odni_torch.analyses.connectedness.measures import Measures
from odni_torch.analyses.connectedness.models import Model
from odni_torch.analyses.connectedness.words import where
from odni_torch.data.notes import count, label
from odni_torch.market import Meaning

# So many evenly spaced windows say, to about a tenth, how many of all explode.
_SAMPLED_WINDOWS = 50


def failures(parts: list[Measures], ends: pd.Index) -> list[str]:
    """A sentence on the dates that have no total, if there are any."""
    failed = ends[np.isnan([part.over_time.totals for part in parts]).any(0)]
    if not len(failed):
        return []
    return [
        f"No value for {count(len(failed), 'date')} of {len(ends):,}, from {label(failed[0])} to "
        f"{label(failed[-1])}: a series was constant there or repeated others, or the model overflowed."
    ]


def examined(
    part: Measures, ends: pd.Index, values: pd.DataFrame, model: Model, meaning: Meaning
) -> tuple[Measures, list[str]]:
    """`part` with any doubt about its lasting peak, and notes on its course if it is the one that the finding gives.

    Two dates are examined: that of the highest total, and that of the highest lasting one. An exploding model passes
    every shock to every series, so its total nears the limit whatever the market does.
    """
    totals, options = part.over_time.totals, model.options
    if np.isnan(totals).all():
        return part, []
    highest, lasting = int(np.nanargmax(totals)), part.over_time.lasting_peak(options)
    is_told = part.band is None and part.quantile in (None, *options.levels[:1])
    sampled = range(0, len(ends), 1 + len(ends) // _SAMPLED_WINDOWS) if is_told else ()
    last_rows = values.index.get_indexer(ends).clip(min=options.dates_behind - 1)
    explodes = model.explodes(last_rows[[highest, lasting, *sampled]].tolist(), part.quantile)

    def cause(place: int, is_explosive: bool) -> str:
        stop = last_rows[place] + 1
        return suspect(values.iloc[stop - options.dates_behind : stop], meaning, bool(is_explosive))

    part, notes = replace(part, over_time=replace(part.over_time, peak_cause=cause(lasting, explodes[1]))), []
    if not is_told:
        return part, []
    if highest != lasting and (doubt := cause(highest, explodes[0])):
        notes.append(
            f"{where(part, capital=True)}total reaches {totals[highest]:.1f}% on {label(ends[highest])}, "
            f"which is not counted as the peak: {doubt}."
        )
    if tenths := round(10 * explodes[2:].mean()):
        notes.append(
            f"{where(part, capital=True)}model explodes in about {tenths} of 10 windows: it lets a shock grow for "
            "ever. Single windows' figures are then erratic, the net ones above all. Give a longer window."
        )
    return part, notes


def suspect(values: pd.DataFrame, meaning: Meaning, explodes: bool) -> str:
    """A clause on why the total of these dates cannot be taken at face value; empty if it can.

    It cannot if one date holds most of a series' sum of squares, or if the fitted model `explodes`.
    """
    numbers = values.to_numpy()
    squares = (numbers - np.median(numbers, 0)) ** 2
    shares = squares / squares.sum(0).clip(min=1e-300)
    row, column = np.unravel_index(shares.argmax(), shares.shape)
    value = numbers[row, column]
    size = f"value of {value:.3g}"
    if meaning.is_returns:
        change = meaning.to_simple(value)
        size = f"move of {change:+.0%}" if abs(change) >= 0.1 else f"move of {100 * change:+.2g}%"
    move = f"{label(values.columns[column])}'s {size} on {label(values.index[row])}"
    if shares[row, column] > 0.5:
        return f"{move} outweighs all its other dates" + ", and makes the model explode" * explodes
    return f"the model explodes there, and the most extreme figure is {move}" * explodes
