"""Stress tests of a book: shocks, replays of the past, and the likeliest way to lose a given amount."""

from odni_torch.analyses.stress.analysis import stress
from odni_torch.analyses.stress.result import Stress

__all__ = ["Stress", "stress"]
