"""A `Validation` as earlier releases stored it."""

from pathlib import Path

from odni_torch.results.exports import read_csv
from odni_torch.results.migrations import network, network_1
from odni_torch.results.schemas import Fields


def from_version_2(fields: Fields) -> Fields:
    return fields | {"network": network.from_version_2(fields["network"])}


def from_version_1(folder: Path, header: Fields) -> Fields:
    fitted, settings = network_1.read_network(folder / "network"), dict(header["validate"])
    rule = next(name for name in ("threshold", "top", "share") if name in settings)
    fields = {
        "weight_rule": {"name": rule, "value": settings.pop(rule)},
        "options": settings,
        "provenance": fitted["provenance"],
        "problems": fitted["problems"],
        "remarks": (),
        "held": None,
        "holdout": read_csv(folder / "holdout.csv"),
        "null": read_csv(folder / "null.csv"),
        "stability": read_csv(folder / "stability.csv"),
        "network": fitted,
    }
    return from_version_2(fields)
