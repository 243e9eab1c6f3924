"""What a `RiskModel` stores."""

import pandas as pd
from torch import Tensor

from odni_torch.results.schemas import MEANING, RESULT

TAILS = {
    "thresholds": Tensor,
    "typical": Tensor,
    "rates": Tensor,
    "adaptive": bool,
}
CONSTANTS = {
    "half_lives": {"own": tuple, "group": tuple, "falls": float},
    "skips_unchanged": bool,
    "error_half_life": float,
    "error_power": float,
    "turmoil": float,
    "short_weight": float,
    "short_half_life": float,
    "long_weight": float,
    "long_half_life": float,
    "asymmetry": float,
    "largest_move": float,
    "bend": float,
    "recent_share": float,
    "persistence": float,
}
VOLATILITY = {
    "centre": Tensor,
    "unit": Tensor,
    "market_unit": Tensor,
    "peers": Tensor,
    "coefficients": Tensor,
    "longest_lag": int,
    "constants": CONSTANTS,
}
RESPONSE = {
    "mean": {"loadings": Tensor, "slopes": Tensor, "size_weight": float},
    "parents": {"target": Tensor, "source": Tensor, "lag": Tensor},
    "shifts": Tensor,
    "widenings": Tensor,
    "doubt": float,
}
FORECASTER = {
    "response": RESPONSE,
    "quantiles": Tensor,
    "days": Tensor,
}
MODEL = {
    "tails": TAILS,
    "timetable": {"slots": Tensor, "sizes": Tensor},
    "volatility": VOLATILITY,
    "alone": FORECASTER,
    "network": FORECASTER,
}
SCHEMA = {
    **RESULT,
    "assets": pd.Index,
    "set_aside": dict,
    "dates": pd.Index,
    "meaning": MEANING,
    "inverted": tuple | None,
    "model": MODEL,
    "controls": pd.DataFrame | None,
}
