"""What a `Systemic` stores."""

import pandas as pd

from odni_torch.results.schemas import MEANING, RESULT, STEP

SCHEMA = {
    **RESULT,
    "tested": int,
    "margin": float,
    "market": str,
    "dates": pd.Index,
    "step": STEP,
    "meaning": MEANING,
    "set_aside": dict,
    "groups": pd.Series | None,
    "rolling": pd.DataFrame | None,
    "pairs": pd.DataFrame,
    "twins": pd.DataFrame,
    "nodes": pd.DataFrame,
}
