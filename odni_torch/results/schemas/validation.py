"""What a `Validation` stores."""

import pandas as pd

from odni_torch.results.schemas import RESULT, network

SCHEMA = {
    **RESULT,
    "held": pd.DataFrame | None,
    "holdout": pd.DataFrame,
    "null": pd.DataFrame,
    "stability": pd.DataFrame,
    "network": network.SCHEMA,
    "weight_rule": {"name": str, "value": float},
}
