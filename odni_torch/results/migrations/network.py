"""A `Network` as earlier releases stored it."""

from pathlib import Path

from odni_torch.results.migrations import link_test, network_1
from odni_torch.results.schemas import Fields


def from_version_2(fields: Fields) -> Fields:
    return link_test.from_version_2(fields)


def from_version_1(folder: Path, header: Fields) -> Fields:
    return from_version_2(network_1.read_network(folder))
