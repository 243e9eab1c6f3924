"""What a `Prediction` stores."""

from collections.abc import Hashable

import pandas as pd
from torch import Tensor

from odni_torch.results.schemas import MEANING, RESULT, STEP
from odni_torch.results.schemas.book import BOOK

SCENARIOS = {
    "assets": pd.Index,
    "meaning": MEANING,
    "count": int,
    "seed": int,
    "joint": dict.fromkeys(["mean", "scale", "quantiles", "recent", "on_day", "days"], Tensor),
    "paths": Tensor | None,
}
SCHEMA = {
    **RESULT,
    "date": Hashable,
    "probabilities": pd.DataFrame,
    "sources": pd.DataFrame,
    "risk": pd.DataFrame,
    "contributions": pd.DataFrame | None,
    "best_trades": pd.DataFrame | None,
    "last_row": pd.DataFrame | None,
    "on_the_day": pd.DataFrame | None,
    "risk_actual": pd.DataFrame | None,
    "moves": pd.DataFrame | None,
    "history": pd.DataFrame | None,
    "likeness": float,
    "waiting": tuple,
    "meaning": MEANING,
    "step": STEP,
    "book": BOOK,
    "estimated": tuple,
    "scenarios": SCENARIOS,
}
