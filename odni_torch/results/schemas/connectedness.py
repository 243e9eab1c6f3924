"""What a `Connectedness` stores."""

import numpy as np
import pandas as pd

from odni_torch.results.schemas import MEANING, RESULT, STEP

_INTERVALS = {
    "total": np.ndarray,
    "net": np.ndarray,
    "pairs": np.ndarray,
    "roles": list,
    "clear_pairs": np.ndarray,
}
_OVER_TIME = {
    "flows": np.ndarray,
    "floor": float,
    "table": np.ndarray,
    "pairs": np.ndarray,
    "peak_cause": str,
}
_MEASURES = {
    "quantile": float | None,
    "band": str | None,
    "table": np.ndarray,
    "floor": float,
    "p_value": float,
    "above_floor": bool,
    "centred": list | None,
    "intervals": _INTERVALS,
    "over_time": _OVER_TIME,
}
SCHEMA = {
    **RESULT,
    "series": pd.Index,
    "dates": pd.Index,
    "step": STEP,
    "meaning": MEANING,
    "lags": int,
    "parts": _MEASURES,
    "ends": pd.Index,
}
