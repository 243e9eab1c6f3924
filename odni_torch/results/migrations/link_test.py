"""The events, effects and scores of a `Network`, as earlier releases stored them."""

from odni_torch.results.schemas import Fields


def from_version_2(fields: Fields) -> Fields:
    return fields | {"scores": fields["scores"] | {"by_size": None}}
