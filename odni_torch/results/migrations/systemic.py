"""A `Systemic` as earlier releases stored it."""

from odni_torch.results.schemas import Fields


def from_version_2(fields: Fields) -> Fields:
    step = {"unit": fields.pop("unit"), "seconds": None}
    # What the numbers were was not stored, so the losses stay in the units of the input.
    return fields | {"step": step, "meaning": {"kind": "values", "assumed": False}}
