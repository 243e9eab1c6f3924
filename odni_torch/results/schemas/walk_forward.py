"""What a `WalkForward` stores."""

import pandas as pd

from odni_torch.results.schemas import RESULT

SCHEMA = {
    **RESULT,
    "forecasts": pd.DataFrame,
    "rivals": pd.DataFrame,
    "weights": pd.Series | None,
    "unit": str,
    "log_returns": bool,
}
