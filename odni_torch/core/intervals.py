"""Confidence intervals, for arrays, series or tensors alike."""

from typing import Any

_Z95 = 1.959964


def wilson(share: Any, count: Any) -> tuple[Any, Any]:
    """A 95% interval for a share of `count` trials. It holds up at small counts, and at a share of 0 or 1."""
    pull = _Z95**2 / count
    centre, half = share + pull / 2, (pull * share * (1 - share) + pull**2 / 4) ** 0.5
    return (centre - half).clip(0) / (1 + pull), (centre + half) / (1 + pull)
