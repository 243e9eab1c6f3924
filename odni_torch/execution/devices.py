"""Choosing a device, and how much memory it has to spare."""

import os
import shutil
import subprocess
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor

from odni_torch.errors import InputError, OdniWarning, require
from odni_torch.options.compute import parse_size

_INSTALL = "https://pytorch.org/get-started/locally"
# For versions 2 and 1 of Linux's control groups: the limit, the usage, and the file cache that can be given up.
_CONTROL_GROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
_first_use = threading.Lock()


def resolve_device(device: str | torch.device = "auto") -> torch.device:
    """The device that `device` names, tried in float64.

    ``auto`` is CUDA where that works. Else it is the CPU, with a warning if a GPU is there but cannot be used, so
    resolve it once and pass the answer on.
    """
    if str(device) == "cpu":
        return torch.device("cpu")
    if device != "auto":
        if fault := _fault(device):
            raise InputError(f"device '{device}' cannot be used here: {fault}. Choose auto or cpu.")
        return torch.device(device)
    # MPS is never chosen: it has no float64.
    if torch.cuda.is_available() or _has_nvidia_card():
        if not (fault := _fault("cuda")):
            return torch.device("cuda")
        message = f"Using the CPU, though this machine has a GPU: {fault}. Choose device cpu to silence this."
        warnings.warn(message, OdniWarning, stacklevel=2)
    return torch.device("cpu")


def memory_budget(device: torch.device, memory: str | int | None = None) -> int:
    """Bytes of working memory: `memory` if given, else half of what is free on `device`."""
    if memory is not None:
        return parse_size(memory)
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return (torch.cuda.mem_get_info(device)[0] + cached) // 2
    return min([int(psutil.virtual_memory().available), *_room_in_control_groups()]) // 2


def _room_in_control_groups(root: Path = Path("/")) -> Iterator[int]:
    """The bytes left under each Linux limit on this process. psutil sees the host, not a container or a SLURM job."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller not in _CONTROL_GROUP_FILES:
                continue
            limit, usage, cache_entry = _CONTROL_GROUP_FILES[controller]
            # A limit may be set on any ancestor, and a container sees its own group as the top one.
            for level in (PurePosixPath(group), *PurePosixPath(group).parents):
                folder = root / "sys/fs/cgroup" / controller / level.relative_to("/")
                # No limit is written as "max", which is no number.
                with suppress(OSError, ValueError):
                    room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                    statistics = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield max(room + int(statistics.get(cache_entry, 0)), 0)


def to_tensor(values: Any, name: str) -> Tensor:
    """A tensor as it is, if its device has float64; an array, table or list as a float64 tensor on the CPU."""
    if isinstance(values, Tensor):
        require(values.device.type != "mps", f"{name} is on MPS, which has no float64. Move it to the CPU.")
        return values.detach()
    try:
        return torch.from_numpy(np.array(values, dtype=np.float64))
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers only. Drop any text or date column.") from None


def _fault(device: str | torch.device) -> str | None:
    """Why `device` cannot be used, with the remedy; None if it can."""
    if str(device).startswith("mps"):
        return "Apple's MPS has no float64, which the fits need"
    if str(device).startswith("cuda") and not torch.cuda.is_available():
        if torch.version.cuda is None:
            return f"torch {torch.__version__} is a CPU-only build. Install one with CUDA, from {_INSTALL}"
        return (
            f"torch finds no card whose driver runs CUDA {torch.version.cuda}. Update the driver, "
            f"or install torch for an older CUDA, from {_INSTALL}"
        )
    try:
        # CUDA's linear algebra loads on its first call, which fails if two threads make it at once.
        with _first_use:
            one = torch.ones(1, 1, dtype=torch.float64, device=device)
            torch.linalg.cholesky_ex(one + 1).L.item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0][:120]
        if str(device).startswith("cuda"):
            return f"{cause}. If the card is too old for this build, install torch for an older CUDA, from {_INSTALL}"
        return cause
    return None


def _has_nvidia_card() -> bool:
    """Whether the driver lists a card that the user has not hidden. A CPU-only torch cannot tell."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    tool = None if hidden else shutil.which("nvidia-smi")
    return tool is not None and _lists_a_card(tool)


@cache
def _lists_a_card(tool: str) -> bool:
    try:
        listed = subprocess.run([tool, "-L"], capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listed.returncode == 0 and bool(listed.stdout.strip())
