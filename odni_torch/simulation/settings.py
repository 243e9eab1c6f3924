"""Options that differ from run to run, as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from odni_torch.options.simulation import SimulationOptions, TriggerOptions

# Student's t with this many degrees of freedom is the normal to the last bit.
_NORMAL_DF = 2.0**100


@dataclass(frozen=True)
class Settings:
    """The options of each run in a batch."""

    runs: Sequence[TriggerOptions]
    device: torch.device

    def column(self, name: str, axes: int = 0, dtype: torch.dtype = torch.float64) -> Tensor:
        """An option as ``[run]``, followed by `axes` axes of size 1."""
        values = torch.tensor([getattr(run, name) for run in self.runs], dtype=dtype, device=self.device)
        return values.view(-1, *[1] * axes)

    def given_or(self, name: str, default: Tensor) -> Tensor:
        """`default`, overwritten in the runs that give their own array."""
        given = {index: array for index, run in enumerate(self.runs) if (array := getattr(run, name))}
        if given:
            default[list(given)] = default.new_tensor(list(given.values()))
        return default


def degrees_of_freedom(runs: Sequence[SimulationOptions], device: torch.device) -> Tensor:
    """Each run's noise as a t distribution, so that normal and t runs share a batch."""
    values = [run.df if run.noise == "t" else _NORMAL_DF for run in runs]
    return torch.tensor(values, dtype=torch.float64, device=device)
