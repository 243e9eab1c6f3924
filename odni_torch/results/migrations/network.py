"""A `Network` as earlier releases stored it."""

from pathlib import Path

import numpy as np

from odni_torch.results.migrations import network_1
from odni_torch.results.schemas import Fields


def from_version_2(fields: Fields) -> Fields:
    # Pass-through is measured on the returns, which were never stored.
    unmeasured = {"numbers": np.empty(0, int), "contrasts": np.empty((0, 2, 7))}
    scores = fields["scores"] | {"by_size": None}
    return fields | {"scores": scores, "meaning": None, "pass_through": unmeasured}


def from_version_1(folder: Path, header: Fields) -> Fields:
    return from_version_2(network_1.read_network(folder))
