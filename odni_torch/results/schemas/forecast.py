"""What a `Forecast` stores."""

import pandas as pd

from odni_torch.results.schemas import RESULT

SCHEMA = {
    **RESULT,
    "granger": pd.DataFrame,
    "significant_days": pd.DataFrame,
    "forecasts": pd.DataFrame,
    "outlook": pd.DataFrame,
    "rmse": pd.DataFrame,
    "positive_shares": pd.DataFrame,
    "series": pd.DataFrame,
    "thresholds": pd.DataFrame,
}
