"""A `Systemic` as earlier releases stored it."""

from odni_torch.results.schemas import Fields


def from_version_2(fields: Fields) -> Fields:
    return fields
