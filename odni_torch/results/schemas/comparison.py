"""What a `Comparison` stores."""

import pandas as pd

from odni_torch.results.schemas import RESULT, network

SCHEMA = {
    **RESULT,
    "before": network.SCHEMA,
    "during": network.SCHEMA,
    "tests": int,
    "volatility_ratio": float,
    "set_aside": dict,
    "pairs": pd.DataFrame,
}
