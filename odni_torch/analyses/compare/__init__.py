"""Whether the network changed: each pair's pass-through in two periods."""

from odni_torch.analyses.compare.analysis import compare
from odni_torch.analyses.compare.result import Comparison

__all__ = ["Comparison", "compare"]
