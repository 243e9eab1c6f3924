"""What a `Connectedness` stores."""

import numpy as np
import pandas as pd

from odni_torch.results.schemas import RESULT

SCHEMA = {
    **RESULT,
    "table": pd.DataFrame,
    "floor": float,
    "dates": pd.Index,
    "unit": str,
    "measured": str,
    "window_floor": float | None,
    "ends": pd.Index | None,
    "flows": np.ndarray | None,
}
