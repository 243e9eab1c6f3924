"""A `RiskModel` as earlier releases stored it."""

from collections.abc import Hashable, Iterable, Sequence

import torch

from odni_torch.results.schemas import Fields

# What format version 2 left to the code of its release.
_CONSTANTS = {
    "half_lives": {"own": (3.0, 25.0, 150.0), "group": (3.0, 25.0), "falls": 10.0},
    "skips_unchanged": False,
    "error_half_life": 100.0,
    "error_power": 0.5,
    "turmoil": 5.0,
    "short_weight": 0.0,
    "short_half_life": 2.0,
    "long_weight": 0.0,
    "long_half_life": 20.0,
    "asymmetry": 0.0,
    "largest_move": 12.0,
    "bend": 6.0,
    "recent_share": 0.9,
    "persistence": 0.0,
}
_SIZE_WEIGHT = _DOUBT = 0.5


def from_version_2(fields: Fields) -> Fields:
    model = fields["model"]
    model["volatility"]["constants"] = _CONSTANTS
    # It had no covariate for an asset's own falls, which now comes last but one.
    fitted = model["volatility"]["coefficients"]
    model["volatility"]["coefficients"] = torch.cat([fitted[:, :-1], 0 * fitted[:, :1], fitted[:, -1:]], -1)
    no_slots = model["volatility"]["unit"][:, :0]
    model["timetable"] = {"slots": no_slots[0].long(), "sizes": no_slots}
    for name in ("alone", "network"):
        response = model[name]["response"]
        response["mean"]["size_weight"] = _SIZE_WEIGHT
        response |= {"widenings": response.pop("stretches"), "doubt": _DOUBT}
    # It knew only whether the numbers came from prices, and converted none.
    meaning = {"kind": "log_returns", "assumed": False} if fields.pop("log_returns") else None
    reading = fields["provenance"]["reading"]
    return fields | {
        "meaning": meaning,
        "inverted": _inverted(reading["invert"], fields["assets"]) if reading else None,
    }


def _inverted(entries: Sequence[str], assets: Iterable[Hashable]) -> tuple[Hashable, ...]:
    """The assets that the option --invert named."""
    named = {*entries, *(name.strip() for entry in entries for name in entry.split(","))}
    return tuple(asset for asset in assets if asset in named or named == {"all"})
