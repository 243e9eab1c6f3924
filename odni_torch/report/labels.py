"""Naming the points of a scatter plot without overlaps. assets/marks.js does the same on a page."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from odni_torch.report.charts import FONT, Layer

_ANGLES = (0, 90, 270, 180, 45, 135, 315, 225)
_GAP, _MARK = 6, 3.5
_LEADING = 5


def text_width(text: str) -> float:
    """In points, with a little to spare. East Asian letters are square."""
    return FONT * sum(1 if ord(c) > 0x2E80 else 0.72 if c.isupper() or c.isdigit() else 0.58 for c in text)


def place_labels(
    x: np.ndarray,
    y: np.ndarray,
    texts: Sequence[Sequence[str]],
    limits: np.ndarray,
    size: tuple[float, float],
) -> Layer:
    """Give each point in turn the first of its texts that fits beside it. Axes span `limits[end, axis]` and `size`."""
    spots = (np.c_[x, y] - limits[0]) / (limits[1] - limits[0]) * size
    centres, halves, placed = spots, np.full_like(spots, _MARK), {}
    for point, choices in enumerate(texts):
        # A leading point's name may cover other points, rather than be lost.
        obstacles = (0, len(spots)) if point < _LEADING else (0,)
        for first, text, angle in product(obstacles, choices, _ANGLES):
            half = np.array([text_width(text), FONT + 2]) / 2
            way = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
            centre = spots[point] + _GAP * way + half * np.sign(way.round(1))
            inside = (centre > half).all() and (centre + half < size).all()
            if inside and not (abs(centres - centre) < halves + half)[first:].all(1).any():
                centres, halves = np.r_[centres, [centre]], np.r_[halves, [half]]
                placed[point] = text, angle
                break
    kept = list(placed)
    chosen, angles = ([each[part] for each in placed.values()] for part in (0, 1))
    return Layer("labels", x[kept], y[kept], text=chosen, angle=angles, size=FONT)
