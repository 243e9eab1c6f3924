"""Sums of daily values over each source's active days: the product behind every count, gradient and score."""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import embedding_bag

# Sparse products beat dense ones on a CPU for a wide, thinly filled matrix, taken a cache-sized block at a time.
_SPARSE_FROM_SOURCES = 128
_SPARSE_UP_TO_FILL = 0.35
_SPARSE_BLOCK = 128
FLOAT32_COUNTS_UP_TO = 2**24


class Indicators:
    """A 0/1 array of sources, held in whichever form multiplies fastest.

    The dense form works in `dtype`. The sparse form adds in float32, which is four times as fast as float64,
    exact for counts, and otherwise good to about seven digits.
    """

    def __init__(self, active: Bool[Tensor, "run time source"], dtype: torch.dtype = torch.float64) -> None:
        self.runs, days, self.sources = active.shape
        self.dtype = dtype
        self.sparse = (
            active.device.type == "cpu"
            and self.runs == 1
            and self.sources >= _SPARSE_FROM_SOURCES
            and days < FLOAT32_COUNTS_UP_TO
            and int(active.count_nonzero()) <= _SPARSE_UP_TO_FILL * active.numel()
        )
        if self.sparse:
            found = active[0].T.flatten().nonzero()[:, 0]
            self._starts = torch.searchsorted(found, torch.arange(self.sources, device=found.device) * days)
            self._days = found % days
        else:
            self._matrix = active.view(torch.uint8).to(dtype)

    def sums(self, values: Float[Tensor, "run row time"]) -> Float[Tensor, "run row source"]:
        """Sum each row over the days on which each source of its run is active."""
        if not self.sparse:
            return values @ self._matrix
        total = values.new_empty(1, values.shape[1], self.sources)
        for block, out in zip(values[0].split(_SPARSE_BLOCK), total[0].split(_SPARSE_BLOCK), strict=True):
            out.copy_(embedding_bag(self._days, block.float().T.contiguous(), self._starts, mode="sum").T)
        return total

    def sums_for(
        self, run: Int[Tensor, " problem"], values: Float[Tensor, "problem row time"]
    ) -> Float[Tensor, "problem row source"]:
        """As `sums`, for any number of problems from each run. `run` is ascending."""
        problems, rows, days = values.shape
        if self.runs == 1:
            return self.sums(values.reshape(1, -1, days)).view(problems, rows, -1)
        slot = torch.arange(problems, device=run.device) - torch.searchsorted(run, run)
        padded = values.new_zeros(self.runs, int(slot.max()) + 1, rows, days)
        padded[run, slot] = values
        return self.sums(padded.flatten(1, 2)).unflatten(1, (-1, rows))[run, slot]
