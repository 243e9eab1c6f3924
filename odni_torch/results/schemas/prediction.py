"""What a `Prediction` stores."""

from collections.abc import Hashable

import pandas as pd

from odni_torch.results.schemas import RESULT

SCHEMA = {
    **RESULT,
    "date": Hashable,
    "probabilities": pd.DataFrame,
    "sources": pd.DataFrame,
    "risk": pd.DataFrame,
    "contributions": pd.DataFrame | None,
    "risk_actual": pd.DataFrame | None,
    "moves": pd.DataFrame | None,
    "history": pd.DataFrame | None,
    "likeness": float,
    "waiting": tuple,
    "unit": str,
    "log_returns": bool,
    "fractions": bool,
}
