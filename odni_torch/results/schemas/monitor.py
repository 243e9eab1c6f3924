"""What a `Monitor` stores."""

import numpy as np
import pandas as pd

from odni_torch.results.schemas import MEANING, RESULT

SCHEMA = {
    **RESULT,
    "computed": int,
    "reuse": tuple,
    "meaning": MEANING,
    "stale": bool,
    "table": pd.DataFrame,
    "ranks": pd.DataFrame,
    "fingerprints": np.ndarray,
    "supersedes": str,
}
