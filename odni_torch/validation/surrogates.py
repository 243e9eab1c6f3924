"""Markets made from a real one: nulls that break its lagged links, and resamples that keep them."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from odni_torch.execution.seeds import Streams


def shuffle(y: Float[Tensor, "time asset"], streams: Streams) -> Float[Tensor, "run time asset"]:
    """The paper's null: each asset's returns in their own random order. Gaps stay where they are."""
    series, missing = y.T.contiguous(), y.T.isnan()
    order = streams.permutation(*series.shape)
    if missing.any():
        # A stable sort moves the gaps last, and the observed values keep their random order.
        order = order.gather(
            -1, missing.expand_as(order).gather(-1, order).byte().argsort(dim=-1, stable=True)
        )
        order = order.gather(-1, missing.byte().argsort(dim=-1, stable=True).argsort(-1).expand_as(order))
    return series.expand_as(order).gather(-1, order).mT


def sign_flip(y: Float[Tensor, "time asset"], streams: Streams) -> Float[Tensor, "run time asset"]:
    """Each day's signs flipped together by a coin. Volatility and same-day correlation survive."""
    centre = y.nanmedian(0).values
    return centre + (y - centre) * torch.where(streams.uniform(len(y), 1) < 0.5, -1, 1)


NULLS = {"shuffle": shuffle, "sign_flip": sign_flip}


def block_rows(days: int, block: int, streams: Streams) -> Int[Tensor, "run time"]:
    """Rows of a circular block bootstrap."""
    starts = (streams.uniform(-(-days // block), 1) * days).long()
    return (starts + torch.arange(block, device=starts.device)).flatten(1)[:, :days] % days
