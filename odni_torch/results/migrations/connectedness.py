"""A `Connectedness` as earlier releases stored it."""

import numpy as np

from odni_torch.results.schemas import Fields

_KINDS = {"log returns": "log_returns", "changes": "levels", "values": "values"}


def from_version_2(fields: Fields) -> Fields:
    """Version 2 held the mean's table alone, with one surrogate for its floor, and no test or interval."""
    table, floor, flows, window_floor = (
        fields.pop(name) for name in ("table", "floor", "flows", "window_floor")
    )
    total = 100 - table.to_numpy().diagonal().mean()
    ends = fields["dates"][:0] if flows is None else fields["ends"]
    over_time = {
        "flows": np.empty((0, len(table), 2)) if flows is None else flows,
        "floor": np.nan if flows is None else window_floor,
        "table": np.full(table.shape, np.nan),
        "pairs": np.empty((len(ends), 0)),
        "peak_cause": "",
    }
    part = {
        "quantile": None,
        "band": None,
        "table": table.to_numpy(),
        "floor": floor,
        "p_value": np.nan,
        # The rule by which that version judged the total.
        "above_floor": bool(total - floor > 1 + min(floor, 100 - floor) / 4),
        "centred": None,
        "intervals": None,
        "over_time": over_time,
    }
    unit, measured = fields.pop("unit"), fields.pop("measured")
    return fields | {
        "options": fields["options"] | {"bootstrap": 0},
        "series": table.columns.rename(None),
        "step": {"unit": unit, "seconds": None},
        "meaning": {"kind": _KINDS[measured], "assumed": False},
        "lags": fields["options"]["lags"],
        "parts": (part,),
        "ends": ends,
    }
