"""The ordered pairs that a network covers."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every target with every source, both as ascending positions among the assets.

    A pair is known by its number: its flat position in the matrix ``[target, source]``.
    """

    targets: np.ndarray
    sources: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.targets), len(self.sources)

    @property
    def count(self) -> int:
        """How many pairs join two different assets."""
        return len(self.targets) * len(self.sources) - len(np.intersect1d(self.targets, self.sources))

    def ends(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The source and the target of each pair."""
        row, column = divmod(numbers, len(self.sources))
        return self.sources[column], self.targets[row]

    def numbers(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self.targets.searchsorted(target) * len(self.sources) + self.sources.searchsorted(source)

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The numbers of the pairs from any of `sources` to any other of `targets`."""
        return self.numbers(sources, targets[:, None])[sources != targets[:, None]]
