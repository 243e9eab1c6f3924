"""What the link test and the paper's fit leave in a `Network`."""

import numpy as np
from torch import Tensor

PAIRS = {
    "targets": np.ndarray,
    "sources": np.ndarray,
}
HOURS = {
    "venue": np.ndarray,
    "usual": np.ndarray,
    "closes_first": np.ndarray,
    "over_before_open": np.ndarray,
}
EVENTS = {
    "days": int,
    "bits": np.ndarray,
    "observed_bits": np.ndarray,
    "lags": tuple,
    "session": Tensor | None,
    "hours": HOURS,
}
EFFECTS = {
    "pairs": PAIRS,
    "lags": int,
    "epsilon": Tensor,
    "converged": Tensor,
    "index": Tensor,
    "p_eff": Tensor,
    "p_cond": Tensor,
}
SCORES = {
    "pairs": PAIRS,
    "lags": int,
    "depths": int,
    "tests_per_pair": int,
    "tests_per_channel": int,
    "failed": Tensor,
    "best": Tensor,
    "test": Tensor,
    "detailed": Tensor,
    "expected": Tensor,
    "by_channel": Tensor,
    "by_lag": Tensor,
    "days": Tensor | None,
    "twins": Tensor | None,
    "by_size": Tensor | None,
}
