"""What a `MonitorStudy` stores."""

import pandas as pd

from odni_torch.results.schemas import RESULT, forecast, monitor

SCHEMA = {
    **RESULT,
    # One of each for every equivalent sample size.
    "monitors": monitor.SCHEMA,
    "forecasts": forecast.SCHEMA,
    "rmse": pd.DataFrame,
}
