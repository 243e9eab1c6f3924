"""Random numbers that depend on what they are for, never on chunking, workers or the device."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

# SplitMix64's constants, as the signed integers that torch holds. Its products wrap modulo 2**64.
_STEP = 0x9E3779B97F4A7C15 - 2**64
_MULTIPLIERS = (0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64)
# Draws made at once: a CPU wants them in cache, and a GPU wants few launches.
_CPU_PIECE, _GPU_PIECE = 2**15, 2**22


def derive_seed(*labels: Any) -> int:
    """A 63-bit seed that depends on `labels` (anything that JSON holds) and nothing else."""
    digest = hashlib.sha256(json.dumps(labels, sort_keys=True, default=str).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def _mix(state: Tensor) -> Tensor:
    for shift, multiplier in zip((30, 27, 31), (*_MULTIPLIERS, None), strict=True):
        # The mask turns torch's arithmetic shift into a logical one.
        state ^= (state >> shift).bitwise_and_(2 ** (64 - shift) - 1)
        if multiplier:
            state *= multiplier
    return state


def _unit(bits: Tensor) -> Tensor:
    """The low 32 bits as a float64 strictly between 0 and 1."""
    return (bits & 0xFFFFFFFF).double().add_(0.5).mul_(2.0**-32)


@dataclass(frozen=True)
class Streams:
    """One random stream per run, all drawn in one tensor operation on the keys' device.

    Draw ``i`` is a hash of the run's key and ``i`` (SplitMix64), so there is no state: asking twice gives the
    same numbers. Take a `child` for each separate purpose. Every draw has the shape ``[runs, *shape]``.
    """

    keys: Int[Tensor, " run"]

    @classmethod
    def of(cls, seed: int | Iterable[int], runs: Iterable[int], device: torch.device) -> "Streams":
        """The streams of the runs with these numbers, under one seed or a `derive_seed` result for each."""
        seeds = torch.tensor([derive_seed(seed)] if isinstance(seed, int) else list(seed), device=device)
        return cls(_mix(seeds + _STEP * torch.tensor(list(runs), dtype=torch.int64, device=device)))

    def child(self, *labels: Any) -> "Streams":
        """Streams that are independent of these, and of every child with other labels."""
        return Streams(_mix(self.keys ^ derive_seed(*labels)))

    def __getitem__(self, runs: slice | list[int]) -> "Streams":
        return Streams(self.keys[runs])

    def uniform(self, *shape: int) -> Float[Tensor, "run ..."]:
        """Uniform on (0, 1), in float64."""
        return self._draw(_unit, shape, 0)

    def permutation(self, *shape: int) -> Int[Tensor, "run ..."]:
        """Random orders of the last axis."""
        return self._draw(lambda bits: bits, shape, 0, torch.int64).argsort(-1)

    def noise(
        self, *shape: int, df: float | Float[Tensor, " run"] | None = None, skip: int = 0
    ) -> Float[Tensor, "run ..."]:
        """Noise of unit variance, from draw `skip` on: normal, or Student's t with `df` degrees of freedom."""
        freedom = df[:, None] if isinstance(df, Tensor) else df

        def polar(bits: Tensor) -> Tensor:
            # Bailey's polar method, whose limit for large df is Box and Muller's. It never rejects a draw.
            squared_radius = _unit(bits >> 32).log_().mul_(-2)
            if freedom is not None:
                squared_radius.div_(freedom).expm1_().mul_(freedom - 2)
            return squared_radius.sqrt_().mul_(_unit(bits).mul_(2 * math.pi).cos_())

        return self._draw(polar, shape, skip)

    def _draw(
        self,
        transform: Callable[[Tensor], Tensor],
        shape: tuple[int, ...],
        skip: int,
        dtype: torch.dtype = torch.float64,
    ) -> Tensor:
        runs, count, device = len(self.keys), math.prod(shape), self.keys.device
        draws = torch.empty(runs, count, dtype=dtype, device=device)
        width = max(64, (_CPU_PIECE if device.type == "cpu" else _GPU_PIECE) // max(runs, 1))
        for start in range(0, count, width):
            stop = min(start + width, count)
            counters = torch.arange(skip + start + 1, skip + stop + 1, device=device).mul_(_STEP)
            draws[:, start:stop] = transform(_mix(self.keys[:, None] + counters))
        return draws.view(runs, *shape)
