"""Choosing a device, and how much memory it has to spare."""

import psutil
import torch

from odni_torch.errors import InputError
from odni_torch.options.compute import parse_size


def resolve_device(device: str | torch.device = "auto") -> torch.device:
    """The device that `device` names, tried in float64. ``auto`` is CUDA where that works, else the CPU."""
    if device == "auto":
        # MPS is never chosen: it has no float64.
        usable = torch.cuda.is_available() and _fault("cuda") is None
        return torch.device("cuda" if usable else "cpu")
    if fault := _fault(device):
        raise InputError(f"device '{device}' cannot be used here ({fault}). Choose auto or cpu.")
    return torch.device(device)


def _fault(device: str | torch.device) -> str | None:
    try:
        torch.ones(1, dtype=torch.float64, device=device).add(1).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        return str(error).splitlines()[0].split(". ")[0][:120]
    return None


def memory_budget(device: torch.device, memory: str | int | None = None) -> int:
    """Bytes of working memory: `memory` if given, else half of what is free on `device`."""
    if memory is not None:
        return parse_size(memory)
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return (torch.cuda.mem_get_info(device)[0] + cached) // 2
    return int(psutil.virtual_memory().available) // 2
