"""The rows of a vector autoregression, and the products of their columns.

A least-squares fit needs nothing but those products, and they are most of its cost. So each is found here without
multiplying the same numbers twice. Give series whose means are near 0, or the products lose digits.
"""

import math

import torch
from jaxtyping import Float
from torch import Tensor

Panels = Float[Tensor, "run time asset"]
Rows = Float[Tensor, "run row column"]
Products = Float[Tensor, "fit column column"]


def with_lags(y: Panels, lags: int) -> Rows:
    """A row for each date after the first `lags`: 1, the values 1 to `lags` dates before, then its own."""
    dates = y.shape[1]
    shifted = [y[:, lags - back : dates - back] for back in _column_lags(lags)]
    return torch.cat([torch.ones_like(y[:, lags:, :1]), *shifted], -1)


def _column_lags(lags: int) -> list[int]:
    return [*range(1, lags + 1), 0]


def lagged_products(y: Panels, lags: int) -> Products:
    """``rows.mT @ rows`` for the rows of `with_lags`, in ``lags + 1`` times fewer operations.

    Join the last date to the first. On that ring, the product of two lags depends only on their distance. The ring
    has `lags` rows too many, those that reach across the join, and their products are taken off again.
    """
    runs, dates, _ = y.shape
    ring = torch.cat([y.mT[..., -lags:], y.mT], -1).mT
    with_earlier = [ring[:, lags:].mT @ ring[:, lags - back :][:, :dates] for back in range(lags + 1)]

    def block(row_lag: int, column_lag: int) -> Tensor:
        product = with_earlier[abs(column_lag - row_lag)]
        return product if column_lag >= row_lag else product.mT

    order, sums = _column_lags(lags), y.sum(1, keepdim=True)
    strips = [torch.cat([y.new_full((runs, 1, 1), dates), *[sums] * len(order)], 2)]
    for row_lag in order:
        strips.append(torch.cat([sums.mT, *(block(row_lag, column_lag) for column_lag in order)], 2))
    # A row of zeros changes no sum, and spares CUDA a product of inner size 1, which it must compile.
    across = torch.nn.functional.pad(with_lags(ring[:, : 2 * lags], lags), (0, 0, 0, 1))
    return torch.cat(strips, 1).baddbmm_(across.mT, across, alpha=-1)


def windows(rows: Rows, length: int, step: int) -> Float[Tensor, "fit length column"]:
    """Every run's windows of `length` rows, one after another."""
    return rows.unfold(1, length, step).mT.flatten(0, 1)


def window_products(rows: Float[Tensor, "row column"], length: int, step: int) -> Products:
    """``window.mT @ window`` for each window of `length` rows.

    A group of successive windows shares all but a few rows at either end, so the shared ones are multiplied once.
    A running sum would be no faster, and one huge value would spoil its digits long after it had left the window.
    """
    count, group = (len(rows) - length) // step + 1, math.isqrt(length // step)
    if group < 3:
        stacks = windows(rows[None], length, step)
        return stacks.mT @ stacks
    slide = (group - 1) * step
    filled = torch.nn.functional.pad(rows, (0, 0, 0, -count % group * step))
    groups = windows(filled[None], length + slide, group * step)
    shared = groups[:, slide:length]
    own = windows(torch.cat([groups[:, :slide], groups[:, length:]], 1), slide, step)
    products = (own.mT @ own).unflatten(0, (-1, group)).add_((shared.mT @ shared)[:, None])
    return products.flatten(0, 1)[:count]
