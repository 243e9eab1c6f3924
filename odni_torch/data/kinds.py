"""Telling prices from returns."""

import numpy as np

_SAMPLE = 500


def series_kinds(values: np.ndarray) -> np.ndarray:
    """For each column of `values`: "prices", "returns", or "" where too little is known.

    Returns change sign all the time. A price that adjustment has pushed below zero does so only rarely.
    """
    kinds = np.full(values.shape[1], "", "U7")
    kinds[(values > 0).any(axis=0)] = "prices"
    for column in np.flatnonzero((values < 0).any(axis=0)):
        series = values[:, column]
        negative = series[np.isfinite(series) & (series != 0)] < 0
        flips = np.mean(negative[1:] != negative[:-1]) if len(negative) > 1 else 0
        kinds[column] = "returns" if flips > 0.2 else "prices" if not negative.all() else ""
    return kinds
