"""Sums of daily values over each source's active days: the product behind every count, gradient and score."""

from functools import cached_property

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import embedding_bag

# Sparse products beat dense ones on a CPU for a wide, thinly filled matrix, taken a cache-sized block at a time.
_SPARSE_FROM_SOURCES = 128
_SPARSE_UP_TO_FILL = 0.35
_SPARSE_BLOCK = 64
# Widening more flags than this at a time leaves the cache.
_CPU_FLAGS_AT_ONCE = 2**19
_FLOAT32_COUNTS_UP_TO = 2**24


class Indicators:
    """A 0/1 array of sources, held in whichever form multiplies fastest.

    Sums are added in `dtype`, and returned in the values' own. Float32 is exact for counts, even under TF32,
    and otherwise good to about seven digits; a sample too long for it to count is summed in float64.
    """

    def __init__(self, active: Bool[Tensor, "run time source"], dtype: torch.dtype = torch.float32) -> None:
        self.runs, days, self.sources = active.shape
        self.dtype = dtype if days < _FLOAT32_COUNTS_UP_TO else torch.float64
        self.sparse = (
            active.device.type == "cpu"
            and self.runs == 1
            and self.sources >= _SPARSE_FROM_SOURCES
            and int(active.count_nonzero()) <= _SPARSE_UP_TO_FILL * active.numel()
        )
        if self.sparse:
            found = active[0].T.flatten().nonzero()[:, 0]
            starts = torch.searchsorted(found, torch.arange(self.sources, device=found.device) * days)
            # Every block reads the whole list, and a narrow one leaves more of the cache to the values.
            index = torch.int32 if max(len(found), days) < 2**31 else torch.int64
            self._starts, self._days = starts.to(index), (found % days).to(index)
        self._active = active

    @cached_property
    def _matrix(self) -> Float[Tensor, "run time source"]:
        return as_floats(self._active, self.dtype)

    def sums(self, values: Float[Tensor, "run row time"]) -> Float[Tensor, "run row source"]:
        """Sum each row over the days on which each source of its run is active."""
        if not self.sparse:
            with torch.autocast(values.device.type, enabled=False):
                return (self._matrix.mT @ values.to(self.dtype).mT).mT.to(values.dtype).contiguous()
        total = values.new_empty(1, values.shape[1], self.sources)
        for block, out in zip(values[0].split(_SPARSE_BLOCK), total[0].split(_SPARSE_BLOCK), strict=True):
            by_day = block.to(self.dtype).T.contiguous()
            out.copy_(embedding_bag(self._days, by_day, self._starts, mode="sum").T)
        return total

    def counts(self, flags: Bool[Tensor, "run row time"]) -> Float[Tensor, "run row source"]:
        """On how many of each row's flagged days each source is active, exactly, in float64."""
        at_once = max(1, _CPU_FLAGS_AT_ONCE // flags[0].numel())
        if flags.device.type == "cpu" and self.runs > at_once:
            pieces = zip(self._active.split(at_once), flags.split(at_once), strict=True)
            return torch.cat([Indicators(active).counts(part) for active, part in pieces])
        return self.sums(as_floats(flags, self.dtype)).double()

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


def as_floats(flags: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Flags as 0 and 1. A CPU converts bytes ten times as fast as it does bools."""
    return flags.view(torch.uint8).to(dtype)
