"""Sums of daily values over each source's active days: the product behind every count, gradient and score.

It is a product with a matrix of zeros and ones, of which about one in twenty is a one. A GPU does best with the
dense product. A CPU does better to add up the listed days alone, which is what `embedding_bag` does.
"""

import copy
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import channel_shuffle, embedding_bag

# Lists of days beat a dense product on a CPU from this many sources on, and up to this share of ones.
_SPARSE_FROM_SOURCES = 16
_SPARSE_UP_TO_FILL = 0.35
_SPARSE_FROM_TERMS = 200
# Every source reads the same values, so this many rows of them at a time stay in cache.
ROWS_AT_ONCE = 64
_FLOAT32_COUNTS_UP_TO, _HALF_A_FLOAT = 2**24, 2**12
# Rough sums round each value to a whole number of parts. This many parts to a value keep them within about 1%.
_PARTS_A_VALUE = 12


class Indicators:
    """A 0/1 array of sources, held in whichever form multiplies fastest.

    Sums are added in `dtype`, and returned in the values' own. Float32 is exact for counts, even under TF32,
    and otherwise good to about six digits; a sample too long for it to count is summed in float64.
    """

    def __init__(self, active: Bool[Tensor, "run time source"]) -> None:
        self.runs, days, self.sources = active.shape
        self.dtype = torch.float32 if days < _FLOAT32_COUNTS_UP_TO else torch.float64
        self.sparse = (
            active.device.type == "cpu"
            and self.sources >= _SPARSE_FROM_SOURCES
            and np.count_nonzero(active.numpy()) <= _SPARSE_UP_TO_FILL * active.numel()
        )
        if self.sparse:
            self._days, self._starts = _listed(active)
        else:
            self._matrix = as_floats(active, self.dtype)

    def take(self, sources: Int[Tensor, " kept"]) -> "Indicators":
        """Some of the sources, in every run."""
        taken = copy.copy(self)
        taken.sources = len(sources)
        if not self.sparse:
            taken._matrix = self._matrix.index_select(-1, sources)
            return taken
        lists = (np.arange(self.runs)[:, None] * self.sources + sources.numpy()).ravel()
        old_starts = self._starts.numpy()
        lengths = np.diff(old_starts, append=len(self._days))[lists]
        starts = (lengths.cumsum() - lengths).astype(old_starts.dtype)
        positions = np.arange(lengths.sum()) + (old_starts[lists] - starts).repeat(lengths)
        taken._days, taken._starts = torch.from_numpy(self._days.numpy()[positions]), torch.from_numpy(starts)
        return taken

    def sums(self, values: Float[Tensor, "run row time"]) -> Float[Tensor, "run row source"]:
        """Sum each row over the days on which each source of its run is active."""
        if not self.sparse:
            with torch.autocast(values.device.type, enabled=False):
                return (self._matrix.mT @ values.to(self.dtype).mT).mT.to(values.dtype).contiguous()
        sums = []
        for block in values.split(ROWS_AT_ONCE, 1) if self.runs == 1 else [values]:
            by_day = transposed(block.to(self.dtype)).flatten(0, 1)
            by_source = embedding_bag(self._days, by_day, self._starts, mode="sum")
            sums.append(transposed(by_source.view(self.runs, self.sources, -1)))
        return (sums[0] if len(sums) == 1 else torch.cat(sums, 1)).to(values.dtype)

    def counts(
        self, first: Bool[Tensor, "run row time"], second: Bool[Tensor, "run row time"]
    ) -> tuple[Float[Tensor, "run row source"], Float[Tensor, "run row source"]]:
        """The `sums` of two sets of flags, which are exact."""
        first, second = as_floats(first, self.dtype), as_floats(second, self.dtype)
        if not self.sparse or first.shape[-1] >= _HALF_A_FLOAT:
            return self.sums(first), self.sums(second)
        of_first, of_second = self._two_at_once(first, second).chunk(2, 1)
        return of_first, of_second

    def rough_sums(
        self, values: Float[Tensor, "run row time"], terms: int
    ) -> Float[Tensor, "run row source"]:
        """The `sums` to about 1%, at half the cost, of rows that hold up to `terms` positive values among zeros."""
        rows, parts = values.shape[1], _HALF_A_FLOAT - terms
        if not self.sparse or parts < _PARTS_A_VALUE * terms:
            return self.sums(values)
        part = values.sum(-1, keepdim=True).clamp_(min=1e-30).div_(parts)
        whole = torch.nn.functional.pad((values / part).round_(), (0, 0, 0, rows % 2))
        return self._two_at_once(*whole.chunk(2, 1))[:, :rows].mul_(part)

    def _two_at_once(self, first: Tensor, second: Tensor) -> Tensor:
        """The `sums` of `first`, then those of `second`. Each is a whole number that fits in half a float's digits."""
        both = self.sums(first.add_(second, alpha=_HALF_A_FLOAT))
        sums = both.new_empty(self.runs, 2 * both.shape[1], self.sources)
        low, high = sums.chunk(2, 1)
        torch.mul(both, 1 / _HALF_A_FLOAT, out=high).floor_()
        torch.sub(both, high, alpha=_HALF_A_FLOAT, out=low)
        return sums


def _listed(
    active: Bool[Tensor, "run time source"],
) -> tuple[Int[Tensor, " one"], Int[Tensor, " run_source"]]:
    """All sources' active days, numbered on through the runs; and where each source's begin in that list."""
    runs, days, sources = active.shape
    # A narrow list leaves more of the cache to the values.
    index: Any = np.int32 if active.numel() < 2**31 else np.int64
    found = positions(active.mT).numpy().astype(index)
    starts = found.searchsorted(np.arange(runs * sources, dtype=index) * days).astype(index)
    source = np.arange(runs * sources, dtype=index)
    found -= ((source - source // sources) * days).repeat(np.diff(starts, append=len(found)))
    return torch.from_numpy(found), torch.from_numpy(starts)


def positions(flags: Tensor) -> Int[Tensor, " one"]:
    """The flat positions of the flags that are set. On a CPU, NumPy finds them several times as fast."""
    if flags.device.type == "cpu":
        return torch.from_numpy(np.flatnonzero(flags.numpy()))
    return flags.flatten().nonzero()[:, 0]


def sparse_product(
    weights: Float[Tensor, "run row term"], values: Float[Tensor, "run term column"]
) -> Float[Tensor, "run row column"]:
    """``weights @ values``, for weights that are mostly 0."""
    runs, rows, terms = weights.shape
    if weights.device.type != "cpu" or terms < _SPARSE_FROM_TERMS:
        return weights @ values
    used = weights != 0
    listed, starts = _listed(used.mT)
    factors = torch.from_numpy(weights.numpy()[used.numpy()])
    product = embedding_bag(listed, values.flatten(0, 1), starts, mode="sum", per_sample_weights=factors)
    return product.view(runs, rows, -1)


def transposed(matrices: Float[Tensor, "batch row column"]) -> Float[Tensor, "batch column row"]:
    """``matrices.mT.contiguous()``. A channel shuffle is that very move, and four times as fast on a CPU."""
    if matrices.device.type != "cpu":
        return matrices.mT.contiguous()
    batch, rows, columns = matrices.shape
    channels_last = matrices.reshape(batch, 1, 1, -1).permute(0, 3, 1, 2)
    return channel_shuffle(channels_last, rows).view(batch, columns, rows)


def as_words(flags: Bool[Tensor, "*batch time"]) -> np.ndarray:
    """Flags on the CPU as 64-bit words, the first day in the lowest bit."""
    packed = np.packbits(flags.numpy(), axis=-1, bitorder="little")
    words = np.zeros((*packed.shape[:-1], packed.shape[-1] + -packed.shape[-1] % 8), np.uint8)
    words[..., : packed.shape[-1]] = packed
    return words.view(np.uint64)


def as_floats(flags: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Flags as 0 and 1. A CPU converts bytes ten times as fast as it does bools."""
    return flags.view(torch.uint8).to(dtype)
