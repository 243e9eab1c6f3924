"""What a `RiskModel` stores."""

import pandas as pd
from torch import Tensor

from odni_torch.results.schemas import RESULT

TAILS = {
    "thresholds": Tensor,
    "typical": Tensor,
    "rates": Tensor,
    "adaptive": bool,
}
VOLATILITY = {
    "centre": Tensor,
    "unit": Tensor,
    "market_unit": Tensor,
    "peers": Tensor,
    "coefficients": Tensor,
    "longest_lag": int,
}
RESPONSE = {
    "mean": {"loadings": Tensor, "slopes": Tensor},
    "parents": {"target": Tensor, "source": Tensor, "lag": Tensor},
    "shifts": Tensor,
    "stretches": Tensor,
}
FORECASTER = {
    "response": RESPONSE,
    "quantiles": Tensor,
    "days": Tensor,
}
MODEL = {
    "tails": TAILS,
    "volatility": VOLATILITY,
    "alone": FORECASTER,
    "network": FORECASTER,
}
SCHEMA = {
    **RESULT,
    "assets": pd.Index,
    "set_aside": dict,
    "dates": pd.Index,
    "log_returns": bool,
    "model": MODEL,
    "controls": pd.DataFrame | None,
}
