"""What a `Dag` stores."""

import numpy as np
import pandas as pd

from odni_torch.results.schemas import RESULT

SCHEMA = {
    **RESULT,
    "adjacency": np.ndarray,
    "score": float,
    "median_order": np.ndarray,
    "names": pd.Index,
}
