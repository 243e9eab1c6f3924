"""Where work runs, and how much memory it may take."""

import re
from dataclasses import dataclass

from odni_torch.errors import InputError, require
from odni_torch.options.base import Options

_SMALLEST_BUDGET = 2**20


@dataclass(frozen=True, kw_only=True)
class ComputeOptions(Options):
    """Resources for a job. They never change its result.

    Parameters
    ----------
    device
        auto, cpu, cuda or cuda:N. auto takes a CUDA GPU where one works.
    memory
        Bound on working memory, such as 2GB, above what the imports and the input take.
        The default is half of what is free.
    """

    device: str = "auto"
    memory: str | None = None

    def __post_init__(self) -> None:
        # Python callers may give a torch.device, and a number of bytes.
        object.__setattr__(self, "device", str(self.device))
        if self.memory is not None:
            object.__setattr__(self, "memory", str(self.memory))
            parse_size(str(self.memory))


def parse_size(size: str | int) -> int:
    """Bytes in a size such as ``2GB``, ``512 MiB`` or a plain count."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if not match:
        raise InputError(f"memory {size!r} is not a size. Write it like 2GB or 512MiB.")
    number, unit, binary = match.groups()
    count = int(float(number) * (1024 if binary else 1000) ** " kmgt".index(unit or " "))
    require(count >= _SMALLEST_BUDGET, f"memory {size!r} is under 1MiB. Give a unit, as in 2GB.")
    return count


def format_size(count: float) -> str:
    """A byte count in a form that `parse_size` reads."""
    return f"{count / 1e9:.1f}GB" if count >= 1e9 else f"{count / 1e6:.0f}MB"
